//! The pod network, the subnets and their address ranges, with kops's defaults.

use std::net::Ipv4Addr;

use ipnet::{IpNet, Ipv4Net};
use itertools::Itertools;

use crate::*;

const PRIVATE: IpNet = IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 8));
const AZURE_NETWORK: IpNet = IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 16));
const SHARED_SPACE: IpNet = IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(100, 64, 0, 0), 10));

pub struct Addresses {
    pub subnets: Vec<Subnet>,
    pub pods: IpNet,
    pub services: IpNet,
    pub non_masquerade: IpNet,
}

pub fn pod_network(spec: &ClusterSpec, origin: &Origin, problems: &mut Vec<Problem>) -> PodNetwork {
    let Networking { cilium, calico, flannel, kubenet, gce, cni } = &spec.networking;
    let chosen = [
        (cilium.is_some(), PodNetwork::Cilium),
        (calico.is_some(), PodNetwork::Calico),
        (flannel.is_some(), PodNetwork::Flannel),
        (kubenet.is_some(), PodNetwork::Kubenet),
        (gce.is_some(), PodNetwork::Gce),
        (cni.is_some(), PodNetwork::Cni),
    ];
    let written = origin.root.get("spec.networking").map(|node| node.entries()).unwrap_or_default();
    // kops reads `cilium:` as no choice at all, which is never what was meant.
    for (name, _) in written.iter().filter(|(_, node)| node.is_null()) {
        let problem = origin.problem(&format!("spec.networking.{name}"), "this has no value");
        problems.push(problem.help(format!("write `{name}: {{}}` to choose it")));
    }
    if written.len() > 1 {
        let names = written.iter().map(|(name, _)| name).join(" and ");
        let problem = origin.problem("spec.networking", format!("{names} are each a pod network"));
        problems.push(problem.help("keep one"));
    }
    let mut clouds =
        spec.subnets.iter().map(|subnet| subnet.cloud_provider.or(spec.cloud_provider));
    let default = if clouds.all_equal() { PodNetwork::Cilium } else { PodNetwork::Flannel };
    let fallback = if written.is_empty() { default } else { PodNetwork::Cni };
    chosen.into_iter().find(|(given, _)| *given).map_or(fallback, |(_, network)| network)
}

pub fn addresses(
    spec: &mut ClusterSpec,
    pod_network: PodNetwork,
    origin: &Origin,
    problems: &mut Vec<Problem>,
) -> Addresses {
    if spec.cloud_provider == Some(Cloud::Azure) && spec.network_id.is_none() {
        spec.network_cidr.get_or_insert(AZURE_NETWORK);
    }
    let secondary = spec.subnets.iter().flat_map(|it| it.secondary_ranges.values().copied());
    let given = spec.subnets.iter().map(|subnet| subnet.cidr);
    let given = given.chain([spec.pod_cidr, spec.service_cluster_ip_range]).flatten();
    let allocator = Allocator { taken: given.chain(secondary).collect() };
    let alias_ips = pod_network == PodNetwork::Gce;
    let usual = if alias_ips { PRIVATE } else { SHARED_SPACE };
    let non_masquerade = spec.non_masquerade_cidr.unwrap_or(usual);
    let mut ranges = Ranges { spec, origin, problems, allocator, alias_ips, non_masquerade };

    let pods = ranges.inner("spec.podCIDR", spec.pod_cidr, 14, (1, 1));
    let services =
        ranges.inner("spec.serviceClusterIPRange", spec.service_cluster_ip_range, 16, (3, 0));
    ranges.allocator.taken.extend([pods, services]);
    let by_name = spec.subnets.iter().enumerate().sorted_by_key(|(_, subnet)| &subnet.name);
    let subnets = by_name.map(|(index, subnet)| ranges.subnet(index, subnet)).collect();
    Addresses { subnets, pods, services, non_masquerade }
}

/// Finds the ranges that the manifest leaves out.
struct Ranges<'a> {
    spec: &'a ClusterSpec,
    origin: &'a Origin,
    problems: &'a mut Vec<Problem>,
    allocator: Allocator,
    alias_ips: bool,
    non_masquerade: IpNet,
}

impl Ranges<'_> {
    /// The pods' or the Services' range: a free one for alias IPs, otherwise a fixed part.
    fn inner(
        &mut self,
        path: &str,
        given: Option<IpNet>,
        alias_size: u8,
        (bits, index): (u8, usize),
    ) -> IpNet {
        let cut = given.or_else(|| match self.alias_ips {
            true => self.allocator.take(PRIVATE, alias_size, 1),
            false => part_of(self.non_masquerade, bits, index),
        });
        cut.unwrap_or_else(|| {
            let message = format!("no default can be cut from {}", self.non_masquerade);
            self.problems.push(self.origin.problem(path, message).help("give the range yourself"));
            IpNet::default()
        })
    }

    fn subnet(&mut self, index: usize, subnet: &SubnetSpec) -> Subnet {
        let Self { spec, origin, problems, allocator, alias_ips, .. } = self;
        let cloud = subnet.cloud_provider.or(spec.cloud_provider).unwrap_or_default();
        let mut missing = |field, help| {
            let path = format!("spec.subnets[{index}].{field}");
            problems.push(origin.problem(&path, "this field is required here").help(help));
        };
        let region =
            subnet.region.clone().or_else(|| Some(region_of(cloud, subnet.zone.as_ref()?)));
        if region.is_none() {
            missing("region", "name the cloud's region, such as us-central1, us-ord or eastus");
        }
        let cidr = subnet.cidr.or_else(|| default_cidr(spec, subnet, cloud, *alias_ips, allocator));
        if cidr.is_none() {
            missing("cidr", "give a free private range, such as 10.1.0.0/24");
        }
        Subnet {
            name: subnet.name.clone(),
            cloud,
            region: region.unwrap_or_default(),
            kind: subnet.r#type.unwrap_or_default(),
            cidr: cidr.unwrap_or_default(),
            cidr_given: subnet.cidr.is_some(),
            secondary_ranges: subnet.secondary_ranges.clone(),
            id: subnet.id.clone(),
            external_egress: subnet.egress == Some(Egress::External),
            index,
        }
    }
}

/// Linode has no zones, so a region stands for itself.
pub fn region_of(cloud: Cloud, zone: &str) -> String {
    match (cloud, zone.rsplit_once('-')) {
        (Cloud::Gce | Cloud::Azure, Some((region, _))) => region.to_owned(),
        _ => zone.to_owned(),
    }
}

fn default_cidr(
    spec: &ClusterSpec,
    subnet: &SubnetSpec,
    cloud: Cloud,
    alias_ips: bool,
    allocator: &mut Allocator,
) -> Option<IpNet> {
    let network = spec.network_cidr.filter(|_| spec.cloud_provider == Some(cloud));
    match (cloud, network) {
        (Cloud::Linode, _) if subnet.id.is_none() => None,
        (Cloud::Azure, Some(network)) => {
            let on_azure =
                |subnet: &&SubnetSpec| subnet.cloud_provider.is_none_or(|own| own == cloud);
            let parts = spec.subnets.iter().filter(on_azure).count().next_power_of_two();
            allocator.take(network, network.prefix_len() + u8::try_from(parts.ilog2()).ok()?, 0)
        }
        (Cloud::Gce, Some(network)) if subnet.id.is_none() => {
            allocator.take(network, network.prefix_len().max(20), 0)
        }
        _ => allocator.take(PRIVATE, if alias_ips { 19 } else { 20 }, 1),
    }
}

/// One of the equal parts that `bits` more bits of prefix cut a range into.
fn part_of(range: IpNet, bits: u8, index: usize) -> Option<IpNet> {
    range.subnets(range.prefix_len().checked_add(bits)?).ok()?.nth(index)
}

struct Allocator {
    taken: Vec<IpNet>,
}

impl Allocator {
    /// The first free block of a size. On GCP, kops skips block zero.
    fn take(&mut self, within: IpNet, prefix: u8, skip: usize) -> Option<IpNet> {
        let mut blocks = within.subnets(prefix).ok()?.skip(skip);
        let free = blocks.find(|block| !self.taken.iter().any(|taken| overlap(taken, block)))?;
        self.taken.push(free);
        Some(free)
    }
}

pub fn overlap(one: &IpNet, other: &IpNet) -> bool {
    one.contains(other) || other.contains(one)
}
