//! Subnets and address ranges.

use std::net::Ipv4Addr;

use ipnet::{IpNet, Ipv4Net};
use itertools::Itertools;

use super::{Check, each, syntax::*};
use crate::{resolve::overlap, *};

/// The private addresses that all Linodes in a region share.
const LINODE_SHARED: IpNet = IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(192, 168, 128, 0), 17));

pub fn check(config: &Config, check: &mut Check) {
    let spec = &config.spec;
    check.refuse_if(
        spec.subnets.is_empty(),
        "subnets",
        "a cluster needs a subnet",
        "add one, such as `{name: main, region: us-central1}`",
    );
    let names = each("subnets", &spec.subnets).map(|(at, own)| (format!("{at}.name"), &own.name));
    check.distinct(names);
    let own_cloud = spec.cloud_provider.unwrap_or_default();
    let name_on = |cloud| match cloud {
        Cloud::Gce => &GCE_NETWORK,
        Cloud::Linode => &WORD,
        Cloud::Azure => &AZURE_NETWORK,
    };
    check.text("networkID", &spec.network_id, name_on(own_cloud));
    check.refuse_if(
        own_cloud == Cloud::Linode && spec.network_id.is_some() && spec.network_cidr.is_some(),
        "networkCIDR",
        "an existing Linode VPC has no range of its own",
        "remove `networkCIDR` or `networkID`",
    );
    for subnet in &config.subnets {
        check.text(&at(subnet, "id"), &subnet.id, name_on(subnet.cloud));
        placement(config, subnet, check);
        secondary_ranges(config, subnet, check);
        if subnet.cidr_given {
            range(config, subnet, check);
        }
    }
    ranges_apart(config, check);
    pod_network(config, check);
}

fn at(subnet: &Subnet, field: &str) -> String {
    format!("subnets[{}].{field}", subnet.index)
}

fn placement(config: &Config, subnet: &Subnet, check: &mut Check) {
    check.text(&at(subnet, "name"), &subnet.name, &WORD);
    check.text(&at(subnet, "region"), Some(&subnet.region).filter(|it| !it.is_empty()), &PLACE);
    if subnet.cloud == Cloud::Gce {
        check.forbid(
            &[&at(subnet, "zone")],
            "a GCP subnet spans its region",
            "give `region` here, and `zones` in each group",
        );
    } else if let Some(first) = config.subnets_in(subnet.cloud).min_by_key(|first| first.index) {
        check.refuse_if(
            first.region != subnet.region && !subnet.region.is_empty(),
            &at(subnet, "region"),
            &format!("a network on {} lies in one region", subnet.cloud),
            &format!("use {}, as the subnet {} does", first.region, first.name),
        );
    }
    check.refuse_if(
        subnet.id.is_some() && config.network_id(subnet.cloud).is_none(),
        &at(subnet, "id"),
        "an existing subnet must be in an existing network of the cluster's own cloud",
        "name its network in `networkID`",
    );
    check.refuse_if(
        subnet.external_egress && subnet.kind.is_public(),
        &at(subnet, "egress"),
        "machines in a public subnet go out through their own addresses",
        "remove `egress`, or set `type: Private`",
    );
}

fn range(config: &Config, subnet: &Subnet, check: &mut Check) {
    let (path, cidr) = (at(subnet, "cidr"), subnet.cidr);
    let IpNet::V4(range) = cidr else { return };
    check.refuse_if(
        range.prefix_len() > 29,
        &path,
        &format!("{cidr} is too small for a subnet"),
        "use /29 or a larger range",
    );
    if let Some(network) = config.network_cidr(subnet.cloud) {
        check.refuse_if(
            !network.contains(&cidr),
            &path,
            &format!("{cidr} is outside the network's range {network}"),
            "move the subnet, or widen `networkCIDR`",
        );
    }
    let is_private = range.network().is_private() && range.broadcast().is_private();
    check.refuse_if(
        subnet.cloud == Cloud::Linode && (!is_private || overlap(&cidr, &LINODE_SHARED)),
        &path,
        &format!("a Linode subnet is a private range outside {LINODE_SHARED}"),
        "use part of 10.0.0.0/8 or 172.16.0.0/12",
    );
}

/// These may lie in the pod range, which is what they are usually for.
fn secondary_ranges(config: &Config, subnet: &Subnet, check: &mut Check) {
    const MOST: usize = 170;
    let path = at(subnet, "secondaryRanges");
    if subnet.cloud != Cloud::Gce || subnet.id.is_some() {
        let message = "cloudup adds secondary ranges only to subnets that it makes on GCP";
        return check.forbid(&[&path], message, "remove this field");
    }
    if subnet.secondary_ranges.len() > MOST {
        let message = format!("a subnet has at most {MOST} secondary ranges");
        return check.refuse_if(true, &path, &message, "use fewer, larger ranges");
    }
    for (name, range) in &subnet.secondary_ranges {
        let path = format!("{path}.{name}");
        check.text(&path, name, &GCE_NAME);
        check.refuse_if(
            name == "pods" && config.pod_network == PodNetwork::Gce,
            &path,
            "cloudup makes this range itself, from `podCIDR`",
            "use another name",
        );
        let earlier = subnet.secondary_ranges.range(..name.clone()).map(|(_, range)| range);
        let mut others = config.subnets.iter().map(|subnet| &subnet.cidr).chain(earlier);
        if let Some(other) = others.find(|other| overlap(range, other)) {
            let message = format!("{range} overlaps {other}");
            check.refuse_if(true, &path, &message, "give each a range of its own");
        }
    }
}

fn ranges_apart(config: &Config, check: &mut Check) {
    // A default range is picked to avoid the others, and an existing subnet's may be unknown.
    let subnets = config.subnets.iter().filter(|subnet| subnet.cidr_given);
    let subnets = subnets
        .sorted_by_key(|subnet| subnet.index)
        .map(|subnet| (at(subnet, "cidr"), subnet.cidr, format!("the subnet {}", subnet.name)));
    let cluster = [
        ("serviceClusterIPRange".to_owned(), config.service_cidr, "Services".to_owned()),
        ("podCIDR".to_owned(), config.pod_cidr, "pods".to_owned()),
    ];
    let (defaults, given): (Vec<_>, Vec<_>) =
        cluster.into_iter().partition(|(path, ..)| !check.is_set(path));
    let defaults = defaults.into_iter().filter(|(_, range, _)| *range != IpNet::default());
    let ranges = defaults.chain(subnets).chain(given).collect_vec();
    for (index, (path, range, _)) in ranges.iter().enumerate() {
        check.refuse_if(
            matches!(range, IpNet::V6(_)),
            path,
            "cloudup builds IPv4 clusters",
            "use an IPv4 range; only the access lists take IPv6",
        );
        let mut earlier = ranges.iter().take(index);
        if let Some((_, other, owner)) = earlier.find(|(_, other, _)| overlap(range, other)) {
            let message = format!("{range} overlaps {other}, the range of {owner}");
            check.refuse_if(true, path, &message, "give each a range of its own");
        }
    }
}

fn pod_network(config: &Config, check: &mut Check) {
    check.refuse_if(
        config.pod_network == PodNetwork::Gce
            && (config.subnets.len() != 1 || config.clouds() != [Cloud::Gce]),
        "networking.gce",
        "alias IP ranges need exactly one subnet, on GCP",
        "use one subnet, or choose `cilium: {}`",
    );
    check.refuse_if(
        config.pod_network == PodNetwork::Kubenet && config.clouds().len() > 1,
        "networking.kubenet",
        "kubenet uses one cloud's routes, so pods cannot reach another cloud",
        "choose `cilium: {}`",
    );
}
