//! The virtual network, its subnets, and their way out.

use std::{collections::BTreeSet, net::Ipv4Addr};

use cloudup_api::{Cloud, Config, SubnetType};
use cloudup_clouds::azure::Id;
use cloudup_engine::{Graph, Ref};
use cloudup_tasks::azure::{NatGateway, PublicIp, ScaleSet, Subnet, Tagged, VirtualNetwork};
use ipnet::IpNet;

use super::{Place, existing_network, firewall::Firewall, resource_group};

pub struct Network {
    pub network: Ref<Tagged<VirtualNetwork>>,
}

impl Network {
    /// The task for one of the manifest's subnets.
    pub fn subnet(&self, place: &Place<'_>, name: &str) -> Ref<Subnet> {
        let existing = place.config.subnet(name).and_then(|subnet| subnet.id.as_ref());
        let existing = existing.map(|id| Id::new(id.as_str()).name().to_lowercase());
        let name = existing.unwrap_or_else(|| place.name(name));
        Ref::named(&format!("{}/{name}", self.network.name()))
    }
}

pub fn build(place: &Place<'_>, graph: &mut Graph) -> Network {
    let config = place.config;
    let network = Network {
        network: match existing_network(config) {
            Some(id) => graph.existing(&network_name(config, &id)),
            None => place.add("network", VirtualNetwork { ranges: ranges(place) }, graph),
        },
    };
    let mut nat = None;
    for subnet in config.subnets_in(Cloud::Azure) {
        let reference = network.subnet(place, &subnet.name);
        if subnet.id.is_some() {
            graph.existing::<Subnet>(reference.name());
            continue;
        }
        let is_private = subnet.kind == SubnetType::Private
            || config.groups.iter().any(|group| group.subnet == subnet.name && !group.public_ip)
            || still_needs_nat(place, &reference);
        let nat_gateway = (is_private && !subnet.external_egress).then(|| {
            let gateway = nat.get_or_insert_with(|| {
                let address = Some(place.add("nat", PublicIp {}, graph));
                place.add("nat", NatGateway { address }, graph)
            });
            gateway.clone()
        });
        let task = Subnet {
            network: network.network.clone(),
            cidr: Some(subnet.cidr),
            security_group: Some(Firewall::of(place).group),
            nat_gateway,
            provisioned: true,
        };
        graph.add(reference.name(), task);
    }
    network
}

/// Held and stale machines keep their way out until they are gone.
fn still_needs_nat(place: &Place<'_>, subnet: &Ref<Subnet>) -> bool {
    let snapshot = place.context.snapshot;
    let found = snapshot.get::<Subnet>(subnet.name()).filter(|it| it.spec.nat_gateway.is_some());
    let Some(range) = found.and_then(|found| found.spec.cidr) else { return false };
    let machines = snapshot.ours::<ScaleSet>().flat_map(|set| set.live.iter());
    let private = machines.filter(|machine| machine.public_address.is_none());
    private.filter_map(|machine| machine.internal_address).any(|address| range.contains(&address))
}

/// The name under which an existing network is found.
pub fn network_name(config: &Config, id: &Id) -> String {
    match id.is_within(&resource_group(config)) {
        true => id.name().to_lowercase(),
        false => format!("{}/{}", id.resource_group(), id.name()).to_lowercase(),
    }
}

/// Keeps the other ranges that the network has: they may hold subnets, or be someone else's.
fn ranges(place: &Place<'_>) -> BTreeSet<IpNet> {
    let subnets = place.config.subnets_in(Cloud::Azure).map(|subnet| subnet.cidr);
    let found = place.context.snapshot.get::<Tagged<VirtualNetwork>>(&place.name("network"));
    let found = found.into_iter().flat_map(|found| found.spec.part.ranges.iter().copied());
    let all: BTreeSet<IpNet> =
        subnets.chain(place.config.network_cidr(Cloud::Azure)).chain(found).collect();
    let is_outermost =
        |range: &&IpNet| !all.iter().any(|other| other != *range && other.contains(*range));
    all.iter().filter(is_outermost).copied().collect()
}

/// Addresses for fixed use, from the top of a subnet that cloudup makes, since Azure hands out
/// its own from the bottom. In an existing subnet nothing is known to be free.
pub fn fixed_addresses(place: &Place<'_>, subnet: &str) -> impl Iterator<Item = Ipv4Addr> + use<> {
    let own = place.config.subnet(subnet).filter(|subnet| subnet.id.is_none());
    let range = own.and_then(|subnet| match subnet.cidr {
        IpNet::V4(range) => Some(range),
        IpNet::V6(_) => None,
    });
    range.into_iter().flat_map(|range| range.hosts().rev())
}
