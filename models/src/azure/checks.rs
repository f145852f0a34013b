//! What Azure would refuse half way through an apply.

use anyhow::Result;
use cloudup_api::{Cloud, Config, Origin, Problem, Problems, StringMap};
use cloudup_engine::Graph;
use cloudup_tasks::azure::{Catalog, ScaleSet, VirtualMachine};
use itertools::Itertools;

use super::{existing_network, hardware, resource_group, tags};
use crate::{Context, pools::autoscaler};

/// Azure allows 50, and cloudup's notes take up to 8.
const MOST_TAGS: usize = 42;
const LONGEST_TAG_NAME: usize = 512;
const LONGEST_TAG_VALUE: usize = 256;
const LARGEST_SCALE_SET: u32 = 1000;

pub fn refuse(context: &Context<'_>) -> Result<()> {
    let config = context.config;
    let mut problems = network(config);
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
        if group.max_size > LARGEST_SCALE_SET {
            let message = format!("a scale set holds at most {LARGEST_SCALE_SET} machines");
            problems.push(group.origin.problem("spec.maxSize", message).help("add another group"));
        }
    }
    Ok(Problems::or(problems, ())?)
}

fn network(config: &Config) -> Vec<Problem> {
    let mut problems = Vec::new();
    let network = existing_network(config);
    let subscription = resource_group(config).subscription_id().to_owned();
    let is_usable = |id: &cloudup_clouds::azure::Id| {
        id.name_in("virtualNetworks") == Some(id.name())
            && id.as_str().split('/').count() == 9
            && id.subscription_id().eq_ignore_ascii_case(&subscription)
    };
    if network.as_ref().is_some_and(|id| !is_usable(id)) {
        let problem = config.origin.problem(
            "spec.networkID",
            "this is not a virtual network in the cluster's subscription",
        );
        problems.push(problem.help("write its name, `resource-group/name`, or its whole id"));
    }
    let first = config.subnets_in(Cloud::Azure).next().map(|subnet| &subnet.region);
    for subnet in config.subnets_in(Cloud::Azure) {
        let at = |field| format!("spec.subnets[{}].{field}", subnet.index);
        if Some(&subnet.region) != first {
            let problem =
                config.origin.problem(&at("region"), "an Azure network lies in one region");
            problems
                .push(problem.help("put all of the cluster's Azure subnets in the same region"));
        }
        if subnet.id.is_some() && network.is_none() {
            let problem = config.origin.problem(&at("id"), "an existing subnet needs its network");
            problems.push(
                problem.help("set `networkID`, which works when the cluster's own cloud is Azure"),
            );
        }
    }
    problems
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
