//! The network, its subnets and the way out of them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};
use cloudup_api::{Cloud, Group, PodNetwork};
use cloudup_engine::{Graph, Ref, Snapshot};
use cloudup_tasks::gce::{Instance, Mig, Name, Network, POD_RANGE, Router, Subnet, Template};
use ipnet::IpNet;

use super::names::{self, LIMIT};
use crate::Context;

pub struct Networking {
    pub network: Ref<Network>,
    subnets: BTreeMap<String, Ref<Subnet>>,
    /// The secondary range of pods' addresses, when they are alias IPs.
    pub pod_range: Option<String>,
}

impl Networking {
    pub fn subnet(&self, group: &Group) -> Result<Ref<Subnet>> {
        let subnet = self.subnets.get(&group.subnet).cloned();
        subnet.with_context(|| format!("group {} has no subnet on Google Cloud", group.name))
    }
}

pub fn build(context: &Context<'_>, graph: &mut Graph) -> Result<Networking> {
    let Context { config, names: cluster, .. } = context;
    let name = names::network(config, cluster);
    let network = match config.network_id(Cloud::Gce) {
        Some(_) => graph.existing(&name),
        None => graph.add(&name, Network { auto_create_subnetworks: false }),
    };
    let pods = (config.pod_network == PodNetwork::Gce).then_some(config.pod_cidr);
    let mut pod_range = pods.map(|_| POD_RANGE.to_owned());
    let still_private = with_private_machines(context.snapshot);
    let mut subnets = BTreeMap::new();
    let mut behind_nat = BTreeMap::<&str, BTreeSet<Ref<Subnet>>>::new();
    for subnet in config.subnets_in(Cloud::Gce) {
        let name = names::subnet(config, cluster, subnet);
        if subnet.id.is_some() {
            pod_range = check_existing(context, subnet, &name, &network)?.or(pod_range);
            subnets.insert(subnet.name.clone(), graph.existing(&name));
            continue;
        }
        let cidr = range(context, subnet, &name);
        let mut other_ranges = subnet.secondary_ranges.clone();
        let task = Subnet {
            network: network.clone(),
            cidr,
            pod_range: other_ranges.remove(POD_RANGE).or(pods),
            other_ranges,
            private_google_access: true,
        };
        let made = graph.add(&name, task);
        let mut groups = config.groups_in(Cloud::Gce).filter(|group| group.subnet == subnet.name);
        let needs_nat = !subnet.kind.is_public()
            || groups.any(|group| !group.public_ip)
            || still_private.contains(&made);
        if needs_nat && !subnet.external_egress {
            behind_nat.entry(&subnet.region).or_default().insert(made.clone());
        }
        subnets.insert(subnet.name.clone(), made);
    }
    // A subnet that has left the manifests stays behind the NAT for as long as its machines do.
    let served = context.snapshot.ours::<Router>().flat_map(|router| &router.spec.nat_subnets);
    for old in served.filter(|it| still_private.contains(it)) {
        if let Some(found) = context.snapshot.get::<Subnet>(old.name())
            && !graph.contains(old.key())
            && found.spec.network == network
        {
            let region = Name::parse(old.name()).location.unwrap_or_default();
            behind_nat.entry(region).or_default().insert(graph.add(old.name(), found.spec.clone()));
        }
    }
    for (region, nat_subnets) in behind_nat {
        let name = names::beside_network(config, Some(region), &cluster.resource("nat", LIMIT));
        graph.add(&name, Router { network: network.clone(), nat_subnets });
    }
    Ok(Networking { network, subnets, pod_range })
}

/// Default ranges are handed out in name order, so a new subnet would move the others. Instead they
/// keep theirs, and new ones share out the default ranges that are left.
fn range(context: &Context<'_>, subnet: &cloudup_api::Subnet, name: &str) -> IpNet {
    let Context { config, names: cluster, snapshot, .. } = context;
    if subnet.cidr_given {
        return subnet.cidr;
    }
    if let Some(found) = snapshot.get::<Subnet>(name) {
        return found.spec.cidr;
    }
    let defaulted = || config.subnets_in(Cloud::Gce).filter(|it| !it.cidr_given && it.id.is_none());
    let is_new = |it: &&cloudup_api::Subnet| {
        snapshot.get::<Subnet>(&names::subnet(config, cluster, it)).is_none()
    };
    let place =
        defaulted().filter(is_new).position(|it| it.name == subnet.name).unwrap_or_default();
    let is_free =
        |range: &IpNet| snapshot.ours::<Subnet>().all(|it| !overlap(range, &it.spec.cidr));
    defaulted().map(|it| it.cidr).filter(is_free).nth(place).unwrap_or(subnet.cidr)
}

/// Machines that are held, or not yet rolled, must not lose their way out.
fn with_private_machines(snapshot: &Snapshot) -> BTreeSet<&Ref<Subnet>> {
    let used = snapshot.ours::<Mig>().flat_map(|mig| &mig.uses);
    let templates = used.filter_map(|key| snapshot.get::<Template>(key.name()));
    let instances = snapshot.ours::<Instance>().map(|found| &found.spec.machine);
    let machines = templates.map(|found| &found.spec.machine).chain(instances);
    let interfaces = machines.filter_map(|machine| machine.interfaces.first());
    interfaces.filter(|it| !it.public_ip).map(|it| &it.subnet).collect()
}

fn overlap(one: &IpNet, other: &IpNet) -> bool {
    one.contains(other) || other.contains(one)
}

/// Checks that an existing subnet suits the manifests, and gives the name of its range for pods.
fn check_existing(
    context: &Context<'_>,
    subnet: &cloudup_api::Subnet,
    name: &str,
    network: &Ref<Network>,
) -> Result<Option<String>> {
    let config = context.config;
    let Some(found) = context.snapshot.get::<Subnet>(name) else { return Ok(None) };
    let refuse = |field: &str, cause: String, help: &str| {
        let path = format!("spec.subnets[{}].{field}", subnet.index);
        Err(config.origin.problem(&path, cause).help(help).into())
    };
    let (actual, cidr) = (&found.spec.network, found.spec.cidr);
    if actual != network {
        let cause = format!("{name} is in the network {}, not {}", actual.name(), network.name());
        return refuse("id", cause, "name a subnet of the network in `networkID`");
    }
    if subnet.cidr_given && cidr != subnet.cidr {
        let cause = format!("{name} has the range {cidr}, and cloudup never changes it");
        return refuse("cidr", cause, "give that range, or none");
    }
    let overlaps = |other: &&IpNet| overlap(other, &cidr);
    if let Some(other) = [&config.pod_cidr, &config.service_cidr].into_iter().find(overlaps) {
        let cause = format!("{name} has the range {cidr}, which overlaps the cluster's {other}");
        return refuse("id", cause, "choose another `podCIDR` or `serviceClusterIPRange`");
    }
    if config.pod_network != PodNetwork::Gce {
        return Ok(None);
    }
    match found.live.iter().find(|(_, range)| **range == config.pod_cidr) {
        Some((range_name, _)) => Ok(Some(range_name.clone())),
        None => {
            let cause = format!("{name} has no secondary range {} for pods", config.pod_cidr);
            refuse("id", cause, "add that range to the subnet, or set `podCIDR` to one that it has")
        }
    }
}
