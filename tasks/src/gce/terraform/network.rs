//! Networks, balancers and DNS.

use super::*;
use crate::gce::router::NAT;

impl From<Scheme> for Value {
    fn from(scheme: Scheme) -> Self {
        match scheme {
            Scheme::External => "EXTERNAL".into(),
            Scheme::Internal => "INTERNAL".into(),
        }
    }
}

impl Render for Network {
    const TYPE: &str = "google_compute_network";

    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { auto_create_subnetworks } = self;
        Ok(vec![
            out.marked(resource, name).set("auto_create_subnetworks", *auto_create_subnetworks),
        ])
    }
}

impl Render for Subnet {
    const TYPE: &str = "google_compute_subnetwork";

    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { network, cidr, pod_range, other_ranges, private_google_access } = self;
        let others = other_ranges.iter().map(|(name, range)| (name.as_str(), *range));
        let ranges = pod_range.map(|range| (POD_RANGE, range)).into_iter().chain(others);
        let ranges = ranges.map(|(name, range)| {
            Block::new("secondary_ip_range")
                .set("range_name", name)
                .set("ip_cidr_range", range.to_string())
        });
        Ok(vec![
            out.marked(resource, name)
                .set("network", out.link(network))
                .set("ip_cidr_range", cidr.to_string())
                .set("private_ip_google_access", *private_google_access)
                .with(ranges),
        ])
    }
}

impl Render for Router {
    const TYPE: &str = "google_compute_router";

    fn render(&self, name: &str, router: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { network, nat_subnets } = self;
        let subnet = |subnet| {
            Block::new("subnetwork")
                .set("name", out.link(subnet))
                .set("source_ip_ranges_to_nat", Value::list(["ALL_IP_RANGES"]))
        };
        let Name { location, project, .. } = Name::parse(name);
        let nat = resource("google_compute_router_nat", name)
            .set("name", NAT)
            .set("project", project)
            .set("region", location)
            .set("router", out.attribute(&Key::new(Self::KIND, name), "name")?)
            .set("nat_ip_allocate_option", "AUTO_ONLY")
            .set("source_subnetwork_ip_ranges_to_nat", "LIST_OF_SUBNETWORKS")
            .with(nat_subnets.iter().map(subnet));
        Ok(vec![out.marked(router, name).set("network", out.link(network)), nat])
    }
}

impl Render for Firewall {
    const TYPE: &str = "google_compute_firewall";

    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        // Service accounts are a field only so that a hand edit shows; no rule asks for any.
        let Self {
            network,
            allowed,
            source_ranges,
            source_tags,
            target_tags,
            destination_ranges,
            service_accounts: _,
            direction,
            priority,
            disabled,
        } = self;
        let allow = |entry: &String| {
            let (protocol, ports) =
                entry.split_once(':').map_or((&**entry, None), |(it, ports)| (it, Some(ports)));
            Block::new("allow").set("protocol", protocol).set("ports", Value::list(ports))
        };
        Ok(vec![
            out.marked(resource, name)
                .set("network", out.link(network))
                .set("direction", direction)
                .set("priority", *priority)
                .set("disabled", *disabled)
                .set("source_ranges", out.texts(source_ranges)?)
                .set("source_tags", Value::list(source_tags))
                .set("target_tags", Value::list(target_tags))
                .set("destination_ranges", Value::list(destination_ranges))
                .with(allowed.iter().map(allow)),
        ])
    }
}

impl Render for Address {
    const TYPE: &str = "google_compute_address";

    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { subnet, labels } = self;
        Ok(vec![
            out.marked(resource, name)
                .set("address_type", if subnet.is_some() { "INTERNAL" } else { "EXTERNAL" })
                .set("subnetwork", subnet.as_ref().map(|subnet| out.link(subnet)))
                .set("labels", Value::map(&labels.0)),
        ])
    }
}

impl Render for HealthCheck {
    const TYPE: &str = "google_compute_region_health_check";

    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { port, path } = self;
        let probe = Block::new("https_health_check").set("port", *port).set("request_path", path);
        Ok(vec![out.marked(resource, name).with([probe])])
    }
}

impl Render for InstanceGroup {
    const TYPE: &str = "google_compute_instance_group";

    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { network } = self;
        Ok(vec![out.marked(resource, name).set("network", out.link(network))])
    }
}

impl Render for GroupMember {
    const TYPE: &str = "google_compute_instance_group_membership";

    fn render(&self, _name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { group, instance } = self;
        Ok(vec![
            resource
                .set("zone", Name::parse(group.name()).location)
                .set("instance_group", out.attribute(group.key(), "name")?)
                .set("instance", out.link(instance)),
        ])
    }
}

impl Render for BackendService {
    const TYPE: &str = "google_compute_region_backend_service";

    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { scheme, network, health_checks, groups } = self;
        let backend = |group| {
            Block::new("backend").set("group", out.link(group)).set("balancing_mode", "CONNECTION")
        };
        Ok(vec![
            out.marked(resource, name)
                .set("load_balancing_scheme", *scheme)
                .set("protocol", "TCP")
                .set("network", network.as_ref().map(|network| out.link(network)))
                .set("health_checks", Value::list(health_checks.iter().map(|it| out.link(it))))
                // The provider's default is not the API's.
                .set("connection_draining_timeout_sec", 0_u32)
                .with(groups.iter().map(backend)),
        ])
    }
}

impl Render for ForwardingRule {
    const TYPE: &str = "google_compute_forwarding_rule";

    fn render(&self, name: &str, resource: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { scheme, address, ports, service, subnet, labels } = self;
        Ok(vec![
            out.marked(resource, name)
                .set("load_balancing_scheme", *scheme)
                .set("ip_address", out.text(address)?)
                .set("ip_protocol", "TCP")
                .set("ports", Value::list(ports.iter().map(u16::to_string)))
                .set("backend_service", out.link(service))
                .set("subnetwork", subnet.as_ref().map(|subnet| out.link(subnet)))
                .set("allow_global_access", (*scheme == Scheme::Internal).then_some(true))
                .set("labels", Value::map(&labels.0)),
        ])
    }
}

impl Render for DnsRecord {
    const TYPE: &str = "google_dns_record_set";

    fn render(&self, name: &str, addresses_set: Block, out: &Writer<'_>) -> Result<Vec<Block>> {
        let Self { addresses, ttl } = self;
        let (zone, domain) = name.split_once('/').unwrap_or_default();
        let set = |block: Block, kind, data| {
            let named = block.set("managed_zone", zone).set("name", format!("{domain}."));
            named.set("type", kind).set("ttl", *ttl).set("rrdatas", data)
        };
        let mark = Value::list([Self::mark(out.identity)]);
        Ok(vec![
            set(addresses_set, "A", out.texts(addresses)?),
            set(resource(Self::TYPE, &format!("{name}/mark")), "TXT", mark),
        ])
    }
}
