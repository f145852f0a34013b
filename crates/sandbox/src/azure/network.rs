//! The rules and defaults of Microsoft.Network.

use std::{collections::BTreeSet, net::Ipv4Addr};

use ipnet::{IpNet, Ipv4Net};
use serde_json::{Value, json};

use super::{
    Azure,
    documents::{at, items, items_mut, key, set, set_default, take, text},
    failure::{Answer, Failure, require},
    route::{Type, leading},
    writes::check_name,
};

const CHILDREN: [&str; 7] = [
    "subnets",
    "securityRules",
    "ipConfigurations",
    "frontendIPConfigurations",
    "backendAddressPools",
    "probes",
    "loadBalancingRules",
];
const ENDPOINTS: [&str; 2] =
    ["/properties/ipConfigurations", "/properties/frontendIPConfigurations"];

impl Azure {
    pub(super) fn admit_network(&mut self, new: &mut Value, old: &Value) -> Answer<()> {
        let guid = old.pointer("/properties/resourceGuid").cloned();
        set(new, "/properties/resourceGuid", guid.unwrap_or_else(|| json!(self.guid())));
        let kind = Type::of(new);
        if kind == Type::Network {
            set_default(new, "/properties/subnets", json!(items(old, "/properties/subnets")));
        }
        self.name_children(new, old)?;
        if matches!(kind, Type::Address | Type::Balancer | Type::Nat) {
            let is_standard = text(new, "/sku/name") == "Standard";
            require(is_standard, "BasicSkuRetired", "Only the Standard SKU can be created.")?;
            set_default(new, "/sku/tier", json!("Regional"));
        }
        match kind {
            Type::Network => check_subnets(new)?,
            Type::SecurityGroup => admit_rules(new)?,
            Type::Address => admit_address(new, old)?,
            Type::Nat => set_default(new, "/properties/idleTimeoutInMinutes", json!(4)),
            Type::Balancer => self.check_balancer(new)?,
            Type::Interface => {
                set_default(new, "/properties/enableAcceleratedNetworking", json!(false))
            }
            _ => {}
        }
        self.assign_private_addresses(new)
    }

    /// A child that a PUT leaves out is deleted.
    fn name_children(&self, new: &mut Value, old: &Value) -> Answer<()> {
        let id = text(new, "/id").to_owned();
        for children in CHILDREN {
            let (path, mut ids) = (format!("/properties/{children}"), BTreeSet::new());
            for child in items_mut(new, &path) {
                let name = text(child, "/name").to_owned();
                check_name(Type::Other, &name)?;
                set(child, "/id", json!(format!("{id}/{children}/{name}")));
                set(child, "/properties/provisioningState", json!("Succeeded"));
                require(
                    ids.insert(key(child, "/id")),
                    "DuplicateResourceName",
                    format!("{name} is used twice."),
                )?;
            }
            let old_ids = items(old, &path).iter().map(|child| key(child, "/id"));
            old_ids.filter(|id| !ids.contains(id)).try_for_each(|gone| self.check_unused(&gone))?;
        }
        for subnet in items(old, "/properties/subnets") {
            let same = items(new, "/properties/subnets").iter().find(|it| it["id"] == subnet["id"]);
            if same.is_some_and(|same| range(same) != range(subnet)) {
                let in_use =
                    |it: Failure| Failure::new(400, "InUseSubnetCannotBeUpdated", it.message);
                self.check_unused(&key(subnet, "/id")).map_err(in_use)?;
            }
        }
        Ok(())
    }

    fn check_balancer(&self, new: &mut Value) -> Answer<()> {
        let frontends = items(new, "/properties/frontendIPConfigurations");
        let is_public = |it: &Value| !it["properties"]["publicIPAddress"].is_null();
        let is_of_one_kind = frontends.iter().all(is_public) || !frontends.iter().any(is_public);
        require(
            is_of_one_kind,
            "LoadBalancerCannotMixFrontends",
            "Frontends must be all public or all private.",
        )?;
        let children = CHILDREN.iter().flat_map(|it| items(&new["properties"][it], ""));
        let ids: BTreeSet<String> = children.map(|child| key(child, "/id")).collect();
        for rule in items_mut(new, "/properties/loadBalancingRules") {
            for part in ["frontendIPConfiguration", "backendAddressPool", "probe"] {
                let id = key(rule, &format!("/properties/{part}/id"));
                let message = format!("Resource {id} referenced by a rule was not found.");
                require(id.is_empty() || ids.contains(&id), "InvalidResourceReference", message)?;
            }
            set_default(rule, "/properties/idleTimeoutInMinutes", json!(4));
            set_default(rule, "/properties/loadDistribution", json!("Default"));
            set_default(rule, "/properties/enableFloatingIP", json!(false));
        }
        Ok(())
    }

    fn assign_private_addresses(&self, new: &mut Value) -> Answer<()> {
        let owner = key(new, "/id");
        for path in ENDPOINTS {
            for endpoint in items_mut(new, path) {
                let subnet = key(endpoint, "/properties/subnet/id");
                if subnet.is_empty() {
                    continue;
                }
                let mut free = self.free_addresses(&subnet, &owner);
                let asked = text(endpoint, "/properties/privateIPAddress").parse::<Ipv4Addr>().ok();
                let address = free.find(|free| asked.is_none_or(|asked| asked == *free));
                let message = format!("The address is in use, reserved, or outside {subnet}.");
                let address = address.ok_or(Failure::new(400, "PrivateIPAddressInUse", message))?;
                set(endpoint, "/properties/privateIPAddress", json!(address));
                set_default(endpoint, "/properties/privateIPAllocationMethod", json!("Dynamic"));
            }
        }
        Ok(())
    }

    /// From the lowest up. Azure keeps the first four addresses of a subnet, and the last.
    pub(super) fn free_addresses(
        &self,
        subnet: &str,
        except: &str,
    ) -> impl Iterator<Item = Ipv4Addr> + use<> {
        let subscription = leading(subnet, 2);
        let others = self.within(&subscription).filter(|it| key(it, "/id") != except);
        let lists = |it| {
            [ENDPOINTS[0], ENDPOINTS[1], super::scale_set::ENDPOINTS].map(|path| items(it, path))
        };
        let taken: BTreeSet<Ipv4Addr> = others
            .flat_map(lists)
            .flatten()
            .filter(|endpoint| text(endpoint, "/properties/subnet/id").eq_ignore_ascii_case(subnet))
            .filter_map(|endpoint| text(endpoint, "/properties/privateIPAddress").parse().ok())
            .collect();
        let hosts =
            self.lookup(subnet).and_then(range).into_iter().flat_map(|it| it.hosts().skip(3));
        hosts.filter(move |address| !taken.contains(address))
    }

    /// From the range that is set aside for benchmarks, which nobody routes.
    pub(super) fn public_address(&mut self) -> Ipv4Addr {
        let number = u32::try_from(self.next_serial() % (1 << 15)).unwrap_or_default();
        Ipv4Addr::from_bits(Ipv4Addr::new(198, 19, 128, 0).to_bits() + number)
    }
}

fn range(subnet: &Value) -> Option<Ipv4Net> {
    let listed = subnet.pointer("/properties/addressPrefixes/0");
    subnet.pointer("/properties/addressPrefix").or(listed)?.as_str()?.parse().ok()
}

fn check_subnets(network: &Value) -> Answer<()> {
    let space = items(network, "/properties/addressSpace/addressPrefixes").iter();
    let space: Vec<Ipv4Net> = space.filter_map(|it| it.as_str()?.parse().ok()).collect();
    require(!space.is_empty(), "InvalidAddressPrefixFormat", "The address space is invalid.")?;
    let mut seen: Vec<Ipv4Net> = Vec::new();
    for subnet in items(network, "/properties/subnets") {
        let range = range(subnet).filter(|it| it.prefix_len() <= 29 && *it == it.trunc());
        let range = range.filter(|range| space.iter().any(|space| space.contains(range)));
        let message = format!("Subnet {} is not valid in this virtual network.", subnet["name"]);
        let range = range.ok_or(Failure::new(400, "NetcfgSubnetRangeOutsideVnet", &message))?;
        let overlaps = seen.iter().any(|other| other.contains(&range) || range.contains(other));
        require(!overlaps, "NetcfgSubnetRangesOverlap", message)?;
        seen.push(range);
    }
    Ok(())
}

fn admit_address(new: &mut Value, old: &Value) -> Answer<()> {
    let is_static = text(new, "/properties/publicIPAllocationMethod") == "Static";
    require(
        is_static,
        "StandardSkuPublicIPAddressesMustBeStatic",
        "A Standard address must be static.",
    )?;
    take(new, "/properties/ipAddress");
    if let Some(address) = old.pointer("/properties/ipAddress") {
        set(new, "/properties/ipAddress", address.clone());
    }
    set_default(new, "/properties/publicIPAddressVersion", json!("IPv4"));
    set_default(new, "/properties/idleTimeoutInMinutes", json!(4));
    set_default(new, "/properties/ipTags", json!([]));
    Ok(())
}

fn admit_rules(group: &mut Value) -> Answer<()> {
    set_default(group, "/properties/securityRules", json!([]));
    let mut priorities = BTreeSet::new();
    for rule in items_mut(group, "/properties/securityRules") {
        let name = text(rule, "/name").to_owned();
        let priority = at(rule, "/properties/priority").as_u64().unwrap_or_default();
        let message =
            format!("Rule {name} has the priority {priority}, which is taken or out of range.");
        require((100..=4096).contains(&priority), "SecurityRuleInvalidPriority", &message)?;
        let direction = key(rule, "/properties/direction");
        require(priorities.insert((direction, priority)), "SecurityRuleConflict", message)?;
        let is_short = text(rule, "/properties/description").len() <= 140;
        require(is_short, "SecurityRuleDescriptionTooLong", "A description holds 140 characters.")?;
        for end in ["source", "destination"] {
            let forms = ["AddressPrefix", "AddressPrefixes", "ApplicationSecurityGroups"];
            require_one(rule, end, &forms)?;
            require_one(rule, end, &["PortRange", "PortRanges"])?;
            check_prefixes(items(rule, &format!("/properties/{end}AddressPrefixes")))?;
            set_default(rule, &format!("/properties/{end}AddressPrefixes"), json!([]));
            set_default(rule, &format!("/properties/{end}PortRanges"), json!([]));
        }
    }
    Ok(())
}

fn require_one(rule: &Value, end: &str, forms: &[&str]) -> Answer<()> {
    let given = forms.iter().map(|form| &rule["properties"][format!("{end}{form}")]);
    let given = given.filter(|it| !text(it, "").is_empty() || !items(it, "").is_empty());
    let message = format!("Rule {} needs exactly one {end} of {}.", rule["name"], forms.join(", "));
    require(given.count() == 1, "SecurityRuleParametersMissing", message)
}

/// A list takes no service tags, no overlaps, and only one address family.
fn check_prefixes(prefixes: &[Value]) -> Answer<()> {
    let mut seen: Vec<IpNet> = Vec::new();
    for prefix in prefixes.iter().map(|it| text(it, "")) {
        let parsed = prefix.parse().or_else(|_| format!("{prefix}/32").parse::<IpNet>());
        let invalid = |_| {
            Failure::new(400, "SecurityRuleInvalidAddressPrefix", format!("{prefix} is invalid."))
        };
        let range = parsed.map_err(invalid)?;
        let mixes = seen.iter().any(|other| other.max_prefix_len() != range.max_prefix_len());
        require(
            !mixes,
            "ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies",
            prefix,
        )?;
        let overlaps = seen.iter().any(|other| other.contains(&range) || range.contains(other));
        require(!overlaps, "OverlappingSubnetsNotPermittedInSecurityRule", prefix)?;
        seen.push(range);
    }
    Ok(())
}
