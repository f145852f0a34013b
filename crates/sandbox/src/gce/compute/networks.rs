//! Networks, subnets, firewall rules, routers and routes.

use ipnet::{IpNet, Ipv4Net};
use serde_json::{Value, json};

use super::{
    catalog, paths,
    projects::charge,
    store::{Resource, State},
};
use crate::gce::{
    Gce,
    error::{Error, Result, require},
    json::{fill, find, list, list_mut, number, set, text},
};

const VERB_SECONDS: f64 = 5.0;

pub fn network(_: &mut Gce, path: &str, resource: &mut Resource) -> Result<()> {
    let body = &mut resource.body;
    let why = "Creation of legacy mode networks is deprecated.";
    require(body["autoCreateSubnetworks"].is_boolean(), body, "autoCreateSubnetworks", why)?;
    let by_id = format!("{}/networks/{}", paths::scope(path), text(&body["id"]));
    let defaults = json!({"routingConfig": {"routingMode": "REGIONAL", "bgpBestPathSelectionMode": "LEGACY"},
        "selfLinkWithId": paths::link(&by_id),
        "networkFirewallPolicyEnforcementOrder": "AFTER_CLASSIC_FIREWALL"});
    fill(body, defaults);
    resource.charges.push(charge(path, "NETWORKS", 1));
    Ok(())
}

fn ranges(subnet: &Value) -> Vec<&Value> {
    [find(subnet, "ipCidrRange"), find(subnet, "secondaryIpRanges.ipCidrRange")].concat()
}

pub fn range(cidr: &Value) -> Option<Ipv4Net> {
    text(cidr).parse().ok().filter(|range: &Ipv4Net| range.trunc() == *range)
}

pub fn subnet(gce: &mut Gce, path: &str, resource: &mut Resource) -> Result<()> {
    let body = &mut resource.body;
    require(body["network"].is_string(), body, "network", "A network must be specified.")?;
    let primary =
        range(&body["ipCidrRange"]).filter(|range| (4..=29).contains(&range.prefix_len()));
    require(primary.is_some(), body, "ipCidrRange", "Invalid IPv4 range.")?;
    let siblings = gce.store.under("subnetworks", "").filter(|(other, _)| *other != path);
    let siblings = siblings.filter(|(_, other)| other.body["network"] == body["network"]);
    let mut taken: Vec<_> =
        siblings.flat_map(|(_, it)| ranges(&it.body)).filter_map(range).collect();
    for cidr in ranges(body) {
        let refuse = |why| Error::invalid("resource.ipCidrRange", cidr, why);
        let new = range(cidr).ok_or_else(|| refuse("Invalid IPv4 range."))?;
        if taken.iter().any(|other| other.contains(&new) || new.contains(other)) {
            return Err(refuse("It conflicts with an existing subnetwork."));
        }
        taken.push(new);
    }
    for name in find(body, "secondaryIpRanges.rangeName") {
        paths::check_name("secondaryIpRanges.rangeName", name)?;
    }
    let defaults = json!({"privateIpGoogleAccess": false, "purpose": "PRIVATE",
        "allowSubnetCidrRoutesOverlap": false, "enableFlowLogs": false,
        "privateIpv6GoogleAccess": "DISABLE_GOOGLE_ACCESS", "stackType": "IPV4_ONLY"});
    fill(body, defaults);
    set(body, "gatewayAddress", primary.and_then(|it| it.hosts().next()).map(|it| it.to_string()));
    resource.charges.push(charge(path, "SUBNETWORKS", 1));
    Ok(())
}

/// Puts a resource that names no network into the project's default one.
fn default_network(gce: &Gce, path: &str, resource: &mut Resource) -> Result<()> {
    if resource.body["network"].is_null() {
        let network = format!("projects/{}/global/networks/default", paths::project(path));
        gce.store.ready(&network)?;
        set(&mut resource.body, "network", paths::link(&network));
        resource.uses.insert(network);
    }
    Ok(())
}

pub fn is_port_range(ports: &str) -> bool {
    let (first, last) = ports.split_once('-').unwrap_or((ports, ports));
    first.parse::<u16>().is_ok_and(|first| last.parse().is_ok_and(|last| first <= last))
}

pub fn firewall(gce: &mut Gce, path: &str, resource: &mut Resource) -> Result<()> {
    default_network(gce, path, resource)?;
    let body = &mut resource.body;
    let defaults = json!({"description": "", "direction": "INGRESS", "priority": 1000,
        "disabled": false, "logConfig": {"enable": false}});
    fill(body, defaults);
    let has = |field: &str| !body[field].is_null();
    require(has("allowed") != has("denied"), body, "allowed", "Give either allowed or denied.")?;
    let is_priority = number(&body["priority"]).is_some_and(|it| (0..=65535).contains(&it));
    require(is_priority, body, "priority", "Must be between 0 and 65535.")?;
    let mixes = (has("sourceTags") || has("targetTags"))
        && (has("sourceServiceAccounts") || has("targetServiceAccounts"));
    require(!mixes, body, "targetTags", "Tags and service accounts cannot be used together.")?;
    for rule in list(&body["allowed"]).iter().chain(list(&body["denied"])) {
        let protocol = text(&rule["IPProtocol"]);
        let has_ports = ["tcp", "udp", "sctp", "6", "17", "132"].contains(&protocol);
        let is_known = ["all", "icmp", "esp", "ah", "ipip"].contains(&protocol);
        let is_known = has_ports || is_known || protocol.parse::<u8>().is_ok();
        require(is_known, rule, "IPProtocol", "Invalid IP protocol specification.")?;
        let fits = list(&rule["ports"]).iter().all(|it| has_ports && is_port_range(text(it)));
        require(fits, rule, "ports", "Ports must be ranges of TCP, UDP or SCTP.")?;
    }
    for field in ["sourceRanges", "destinationRanges"] {
        let ranges = list(&body[field]).iter().map(text);
        let parse = |it: &str| it.parse().or(it.parse::<std::net::IpAddr>().map(IpNet::from)).ok();
        let parsed: Option<Vec<IpNet>> = ranges.map(parse).collect();
        require(parsed.is_some(), body, field, "Must be a CIDR address range.")?;
        let versions: Vec<_> = parsed.iter().flatten().map(|it| it.addr().is_ipv4()).collect();
        let is_mixed = versions.contains(&true) && versions.contains(&false);
        require(!is_mixed, body, field, "IPv4 and IPv6 ranges cannot be mixed in one rule.")?;
    }
    for field in ["sourceTags", "targetTags"] {
        list(&body[field]).iter().try_for_each(|tag| paths::check_name(field, tag))?;
    }
    let has_source = ["sourceRanges", "sourceTags", "sourceServiceAccounts"].into_iter().any(has);
    if body["direction"] == "INGRESS" && !has_source {
        set(body, "sourceRanges", json!(["0.0.0.0/0"]));
    }
    resource.charges.push(charge(path, "FIREWALLS", 1));
    Ok(())
}

pub fn router(_: &mut Gce, _: &str, resource: &mut Resource) -> Result<()> {
    let body = &mut resource.body;
    require(body["network"].is_string(), body, "network", "A network must be specified.")?;
    fill(body, json!({"encryptedInterconnectRouter": false}));
    for nat in list_mut(body, "nats") {
        paths::check_name("nats.name", &nat["name"])?;
        let which = "sourceSubnetworkIpRangesToNat";
        require(nat[which].is_string(), nat, which, "It must be specified.")?;
        let agrees = (nat[which] == "LIST_OF_SUBNETWORKS") == nat["subnetworks"].is_array();
        require(agrees, nat, "subnetworks", "They go with LIST_OF_SUBNETWORKS, and only with it.")?;
        let agrees = (nat["natIpAllocateOption"] == "MANUAL_ONLY") == nat["natIps"].is_array();
        require(agrees, nat, "natIps", "They go with MANUAL_ONLY, and only with it.")?;
        let defaults = json!({"type": "PUBLIC", "endpointTypes": ["ENDPOINT_TYPE_VM"],
            "enableEndpointIndependentMapping": false, "effectiveTcpTimeWaitTimeoutSec": 120});
        fill(nat, defaults);
    }
    Ok(())
}

pub fn route(gce: &mut Gce, path: &str, resource: &mut Resource) -> Result<()> {
    default_network(gce, path, resource)?;
    let body = &mut resource.body;
    fill(body, json!({"description": "", "priority": 1000}));
    let is_range = text(&body["destRange"]).parse::<IpNet>().is_ok();
    require(is_range, body, "destRange", "Must be a CIDR address range.")
}

impl Gce {
    pub(super) fn add_automatic_subnets(&mut self, network: &str) -> Result<()> {
        let Some(made) = self.store.edit(network) else { return Ok(()) };
        if made.body["autoCreateSubnetworks"] != true {
            return Ok(());
        }
        let (given, created, state) = (made.given, made.created, std::mem::take(&mut made.state));
        let (project, name) = (paths::project(network), paths::name(network));
        for (index, (region, _)) in catalog::REGIONS.iter().enumerate() {
            let path = format!("projects/{project}/regions/{region}/subnetworks/{name}");
            let cidr = format!("10.{}.0.0/20", 128 + 2 * index);
            let subnet = self.draft(&path, json!({"network": network, "ipCidrRange": cidr}))?;
            self.store.put(&path, Resource { given, created, ..subnet });
        }
        if let Some(made) = self.store.edit(network) {
            made.state = state;
        }
        Ok(())
    }

    pub(super) fn subnet_verb(&mut self, path: &str, verb: &str, sent: &Value) -> Result<f64> {
        self.change(path, |body| {
            let field = match verb {
                "expandIpCidrRange" => {
                    let ranges = range(&sent["ipCidrRange"]).zip(range(&body["ipCidrRange"]));
                    let grows = ranges.is_some_and(|(new, old)| new != old && new.contains(&old));
                    require(grows, sent, "ipCidrRange", "It must be a superset of the old range.")?;
                    "ipCidrRange"
                }
                "setPrivateIpGoogleAccess" => "privateIpGoogleAccess",
                _ => return Err(Error::unknown_call()),
            };
            set(body, field, sent[field].clone());
            Ok(())
        })?;
        Ok(self.occupy(path, State::Changing, VERB_SECONDS))
    }
}
