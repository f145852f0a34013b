//! What Azure would refuse half way through an apply.

use anyhow::Result;
use cloudup_api::{Cloud, Origin, Problem, Problems, Role, StringMap, Subnet};
use cloudup_clouds::azure::Id;
use cloudup_engine::Graph;
use cloudup_tasks::azure::{Catalog, ScaleSet, Tagged, VirtualMachine, VirtualNetwork};
use itertools::Itertools;

use super::{existing_network, hardware, network::network_name, resource_group, tags};
use crate::{Context, pools::autoscaler};

/// Azure allows 50, and cloudup's notes take up to 8.
const MOST_TAGS: usize = 42;
const LONGEST_TAG_NAME: usize = 512;
const LONGEST_TAG_VALUE: usize = 256;
const LARGEST_SCALE_SET: u32 = 1000;

pub fn refuse(context: &Context<'_>) -> Result<()> {
    let config = context.config;
    let mut problems = existing(context);
    problems.extend(labels(&config.spec.cloud_labels, 0, &config.origin));
    let catalog = context.snapshot.fact::<Catalog>();
    for group in config.groups_in(Cloud::Azure) {
        if problems.is_empty() {
            let generated = autoscaler::scale_set_tags(group).len();
            problems.extend(labels(&group.cloud_labels, generated, &group.origin));
        }
        if catalog.is_some_and(|catalog| catalog.lacks(&group.machine_type)) {
            let message = format!("{} has no size {}", group.region, group.machine_type);
            let help = format!("`az vm list-skus --location {}` shows the sizes", group.region);
            problems.push(group.origin.problem("spec.machineType", message).help(help));
        }
        if group.role == Role::ControlPlane && lacks_scsi(&group.machine_type) {
            let problem = group.origin.problem(
                "spec.machineType",
                "a member could not find its etcd disk on this size, which has only NVMe",
            );
            problems.push(problem.help("use a size up to v5, such as Standard_D2s_v5"));
        }
        if group.max_size > LARGEST_SCALE_SET {
            let message = format!("a scale set holds at most {LARGEST_SCALE_SET} machines");
            problems.push(group.origin.problem("spec.maxSize", message).help("add another group"));
        }
    }
    Ok(Problems::or(problems, ())?)
}

/// From the sixth generation on, disks are NVMe devices, whose names do not tell their LUNs.
fn lacks_scsi(size: &str) -> bool {
    let generation = size.rsplit_once("_v").and_then(|(_, number)| number.parse::<u32>().ok());
    generation.is_some_and(|generation| generation >= 6)
}

fn existing(context: &Context<'_>) -> Vec<Problem> {
    let config = context.config;
    let Some(network) = existing_network(config) else { return Vec::new() };
    let problem =
        |path: &str, message: String, help| config.origin.problem(path, message).help(help);
    let is_usable = network.name_in("virtualNetworks") == Some(network.name())
        && network.as_str().split('/').count() == 9
        && network.is_within(&Id::subscription(resource_group(config).subscription_id()));
    if !is_usable {
        let message = "this is not a virtual network in the cluster's subscription".to_owned();
        return vec![problem(
            "spec.networkID",
            message,
            "write its name, `resource-group/name`, or its whole id",
        )];
    }
    let name = network_name(config, &network);
    let found = context.snapshot.get::<Tagged<VirtualNetwork>>(&name).map(|found| &found.spec);
    let check = |subnet: &Subnet| {
        let at = |field| format!("spec.subnets[{}].{field}", subnet.index);
        let id = subnet.id.as_ref().filter(|id| id.contains('/')).map(Id::new);
        if id.is_some_and(|id| id != network.child("subnets", id.name())) {
            let message = format!("this is not a subnet of {name}");
            return Some(problem(&at("id"), message, "write its name, or its whole id"));
        }
        let Tagged { common, part } = found?;
        if common.region != subnet.region {
            return Some(problem(
                &at("region"),
                format!("{name} is in {}", common.region),
                "use that region",
            ));
        }
        let fits =
            subnet.id.is_some() || part.ranges.iter().any(|range| range.contains(&subnet.cidr));
        let message = format!(
            "{} is outside {name}, which has {}",
            subnet.cidr,
            part.ranges.iter().join(", ")
        );
        (!fits).then(|| problem(&at("cidr"), message, "give a free range within the network"))
    };
    config.subnets_in(Cloud::Azure).filter_map(check).collect()
}

fn labels(labels: &StringMap, generated: usize, origin: &Origin) -> Option<Problem> {
    let written = tags(labels).0;
    let is_bad_name = |name: &&String| {
        name.len() > LONGEST_TAG_NAME || name.contains(['<', '>', '%', '&', '\\', '?'])
    };
    let is_reserved = |name: &&String| {
        name.to_lowercase().starts_with("cloudup-")
            || name.eq_ignore_ascii_case("KubernetesCluster")
    };
    let is_long = |(_, value): &(&String, &String)| value.chars().count() > LONGEST_TAG_VALUE;
    let mut folded = labels.keys().map(|name| name.replace('/', "_").to_lowercase()).duplicates();
    let (message, help) = if let Some(name) = written.keys().find(is_bad_name) {
        (
            format!("{name:?} cannot name an Azure tag"),
            "use up to 512 characters, and none of `<>%&\\?`",
        )
    } else if let Some(name) = written.keys().find(is_reserved) {
        (format!("the tag {name:?} tells who owns a resource"), "choose another name")
    } else if let Some((name, _)) = written.iter().find(is_long) {
        (format!("the value of {name:?} is too long for an Azure tag"), "use up to 256 characters")
    } else if let Some(name) = folded.next() {
        (
            format!("two labels would both be the Azure tag {name:?}"),
            "Azure ignores case, and `/` becomes `_`: rename one",
        )
    } else if written.len() + generated > MOST_TAGS {
        let message = format!(
            "Azure has room for {MOST_TAGS} tags, and the autoscaler needs {generated} of them"
        );
        (message, "remove some cloud labels, node labels or taints")
    } else {
        return None;
    };
    Some(origin.problem("spec.cloudLabels", message).help(help))
}

pub fn warn(context: &Context<'_>, graph: &mut Graph) {
    if context.config.ssh_keys.iter().any(|key| !hardware::is_accepted(key)) {
        graph.warn(
            "Azure takes only RSA and Ed25519 SSH keys, so its machines do not get the others",
        );
    }
    let (snapshot, Some(catalog)) = (context.snapshot, context.snapshot.fact::<Catalog>()) else {
        return;
    };
    // Spot machines count against a quota of their own.
    let cores = |machine: &cloudup_tasks::azure::Hardware, count: u32| {
        let each = catalog.cores(&machine.size).filter(|_| machine.spot.is_none());
        u64::from(each.unwrap_or_default()) * u64::from(count)
    };
    let sets = graph.tasks::<ScaleSet>().map(|(name, set)| {
        let now = snapshot.get::<ScaleSet>(name).map_or(0, |found| found.spec.size);
        cores(&set.machine, set.size.saturating_sub(now))
    });
    let new = graph
        .tasks::<VirtualMachine>()
        .filter(|(name, _)| snapshot.get::<VirtualMachine>(name).is_none());
    let needed: u64 = sets.chain(new.map(|(_, it)| cores(&it.machine, 1))).sum();
    if let Some(free) = catalog.free_cores.filter(|free| needed > u64::from(*free)) {
        graph.warn(format!(
            "this needs {needed} more vCPUs on Azure, and the region's quota has {free} left"
        ));
    }
}
