//! Refuses what Linode would refuse, or what could not work there, before anything is spent.

use cloudup_api::{
    Cloud, Config, Group, InterfaceGeneration, LoadBalancerType, Origin, Problem, Problems,
};
use cloudup_engine::Graph;
use cloudup_tasks::linode::{Catalog, LONGEST_TAG, is_reserved_tag};
use itertools::Itertools;

use super::machines::placement_name;
use crate::Context;

pub(super) fn check(context: &Context<'_>, graph: &mut Graph) -> Result<(), Problems> {
    let config = context.config;
    let mut problems = tags(&config.origin, &config.spec.cloud_labels);
    problems.extend(balancer(config));
    for group in config.groups_in(Cloud::Linode) {
        problems.extend(tags(&group.origin, &group.spec.cloud_labels));
        problems.extend(way_out(config, group, graph));
    }
    if let Some(catalog) = context.snapshot.fact::<Catalog>() {
        problems
            .extend(config.subnets_in(Cloud::Linode).filter_map(|it| region(config, catalog, it)));
        for group in config.groups_in(Cloud::Linode) {
            problems.extend(machine_type(catalog, group).into_iter().chain(image(catalog, group)));
            problems.extend(capabilities(catalog, group));
        }
        problems.extend(placements(config, catalog));
    }
    Problems::or(problems, ())
}

fn tags<'a>(
    origin: &Origin,
    labels: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> Vec<Problem> {
    let problem = |(key, value): (&String, &String)| {
        let (tag, path) = (format!("{key}:{value}"), format!("spec.cloudLabels.{key}"));
        let length = tag.chars().count();
        if is_reserved_tag(&tag) {
            let problem = origin.problem(&path, "tags that start with cloudup- are cloudup's own");
            return Some(problem.help("choose another key"));
        }
        (!(3..=LONGEST_TAG).contains(&length)).then(|| {
            let message = format!(
                "the tag {tag} has {length} characters, and a Linode tag has 3 to {LONGEST_TAG}"
            );
            origin.problem(&path, message).help("change the key or the value")
        })
    };
    labels.into_iter().filter_map(problem).collect()
}

fn balancer(config: &Config) -> Option<Problem> {
    let is_internal = config.load_balancer == Some(LoadBalancerType::Internal);
    (config.cloud == Cloud::Linode && is_internal).then(|| {
        let message = "a NodeBalancer always has a public address";
        let problem = config.origin.problem("spec.api.loadBalancer.type", message);
        problem.help("make it Public, and limit it with kubernetesApiAccess")
    })
}

fn way_out(config: &Config, group: &Group, graph: &mut Graph) -> Option<Problem> {
    let subnet = config.subnet(&group.subnet)?;
    let is_provided = subnet.external_egress
        || config.spec.egress_proxy.is_some()
        || group.spec.user_data.is_some();
    if group.public_ip || is_provided {
        return None;
    }
    let message = "Linode has no NAT gateway, so machines without a public interface cannot download Kubernetes";
    // A public subnet has no `egress` with which to say that a way out exists.
    if subnet.kind.is_public() {
        graph.warn(format!("group {}: {message} unless you give them a way out", group.name));
        return None;
    }
    Some(group.origin.problem("spec.subnets", message).help(
        "use a Public subnet, whose firewall admits only what you list; or provide a way out \
         yourself, and set egressProxy or the subnet's `egress: External`",
    ))
}

fn offers(catalog: &Catalog, region: &str, capability: &str) -> Option<bool> {
    Some(catalog.region(region)?.capabilities.iter().any(|one| one == capability))
}

fn regions_with(catalog: &Catalog, capability: &str) -> String {
    let ids = catalog.regions.iter().map(|region| &region.id);
    ids.filter(|id| offers(catalog, id, capability) == Some(true)).sorted().join(", ")
}

fn region(config: &Config, catalog: &Catalog, subnet: &cloudup_api::Subnet) -> Option<Problem> {
    let message = match offers(catalog, &subnet.region, "VPCs") {
        Some(true) => return None,
        Some(false) => format!("{} has no VPCs", subnet.region),
        None => format!("Linode has no region {}", subnet.region),
    };
    let problem = config.origin.problem(&format!("spec.subnets[{}].region", subnet.index), message);
    Some(problem.help(format!("use one of {}", regions_with(catalog, "VPCs"))))
}

fn machine_type(catalog: &Catalog, group: &Group) -> Option<Problem> {
    catalog.machine_type(&group.machine_type).is_none().then(|| {
        let message = format!("Linode has no type {}", group.machine_type);
        group
            .origin
            .problem("spec.machineType", message)
            .help("`linode-cli linodes types` lists them")
    })
}

fn image(catalog: &Catalog, group: &Group) -> Option<Problem> {
    let (message, help) = match catalog.images.get(&group.image) {
        Some(image) if image.capabilities.iter().any(|one| one == "cloud-init") => return None,
        Some(_) => (
            format!(
                "{} is not marked as running cloud-init, so nothing would read the user data",
                group.image
            ),
            "use linode/ubuntu24.04, or make the image with `--cloud_init true`",
        ),
        None => (
            format!("this account has no image {}", group.image),
            "`linode-cli images list` lists them",
        ),
    };
    Some(group.origin.problem("spec.image", message).help(help))
}

fn capabilities(catalog: &Catalog, group: &Group) -> Vec<Problem> {
    let options = &group.linode;
    let has_encrypted_volume = options.volumes.iter().any(|volume| volume.encrypted == Some(true));
    let needs = [
        (true, "Metadata", "subnets"),
        (
            options.interface_generation == InterfaceGeneration::Linode,
            "Linode Interfaces",
            "linode.interfaceGeneration",
        ),
        (options.placement_group.is_some(), "Placement Group", "linode.placementGroup"),
        (options.backups, "Backups", "linode.backups"),
        (
            group.etcd_volume.is_some() || !options.volumes.is_empty(),
            "Block Storage",
            "linode.volumes",
        ),
        (has_encrypted_volume, "Block Storage Encryption", "linode.volumes"),
    ];
    // A region without VPCs has been refused already.
    let is_usable = offers(catalog, &group.region, "VPCs") == Some(true);
    let lacks = |capability| is_usable && offers(catalog, &group.region, capability) == Some(false);
    let lacking =
        needs.into_iter().filter(|(is_needed, capability, _)| *is_needed && lacks(capability));
    let problem = |(_, capability, field)| {
        let message = format!("{} does not offer {capability}", group.region);
        let help =
            format!("change this setting, or use one of {}", regions_with(catalog, capability));
        group.origin.problem(&format!("spec.{field}"), message).help(help)
    };
    lacking.map(problem).collect()
}

fn placements(config: &Config, catalog: &Catalog) -> Vec<Problem> {
    let named = config.groups_in(Cloud::Linode).filter_map(|it| Some((placement_name(it)?, it)));
    let shared = named.into_group_map().into_values();
    shared.filter_map(|groups| placement(catalog, &groups)).sorted().collect()
}

/// For the groups that share one placement group.
fn placement(catalog: &Catalog, sharing: &[&Group]) -> Option<Problem> {
    let group = sharing.first()?;
    let limit =
        catalog.region(&group.region)?.placement_group_limits.as_ref()?.maximum_linodes_per_pg?;
    let members: u32 = sharing.iter().map(|group| group.min_size).sum();
    (members > limit).then(|| {
        let message = format!(
            "a placement group in {} holds {limit} machines, and this one needs {members}",
            group.region
        );
        group
            .origin
            .problem("spec.linode.placementGroup", message)
            .help("split the machines among more groups")
    })
}
