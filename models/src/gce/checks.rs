//! Checks the manifests against what Google offers, before anything is spent.

use anyhow::{Result, bail};
use cloudup_api::{Architecture, Cloud, Group, Problems, Role};
use cloudup_engine::Graph;
use cloudup_tasks::gce::{Catalog, Members, Subnet};
use itertools::Itertools;

use super::{iam, machine, names, reach};
use crate::Context;

pub fn before_spending(context: &Context<'_>, graph: &mut Graph) -> Result<()> {
    let (config, snapshot) = (context.config, context.snapshot);
    if let Some(machine) = snapshot.fact::<Members>().and_then(|it| it.built_by_kops.as_ref()) {
        bail!(
            "the machine {machine} belongs to the kops cluster {}, which cloudup leaves alone\n\
             help: give the new cluster another name, or delete the old one with kops",
            config.name
        );
    }
    for group in config.groups_in(Cloud::Gce) {
        let reads_token = group.role == Role::Node && group.spec.user_data.is_none();
        if reads_token && !iam::scopes(group).contains(&iam::cloud_platform_scope()) {
            graph.warn(format!(
                "group {} lacks the scope cloud-platform, so its machines cannot read their join \
                 token from Secret Manager",
                group.name
            ));
        }
    }
    let Some(catalog) = snapshot.fact::<Catalog>() else { return Ok(()) };
    let mut problems = Vec::new();
    for subnet in config.subnets_in(Cloud::Gce) {
        if !catalog.regions.contains_key(&subnet.region) {
            let path = format!("spec.subnets[{}].region", subnet.index);
            let problem =
                config.origin.problem(&path, format!("there is no region {}", subnet.region));
            problems.push(problem.help("see `gcloud compute regions list`"));
        }
    }
    for group in config.groups_in(Cloud::Gce) {
        let mut refuse = |field: &str, cause: String, help: String| {
            problems.push(group.origin.problem(&format!("spec.{field}"), cause).help(help));
        };
        hardware(group, catalog, &mut refuse);
        images(group, catalog, &mut refuse);
        borrowed(context, group, catalog, &mut refuse);
        for variable in
            machine::key_variables(group).filter(|it| !catalog.key_variables.contains(*it))
        {
            graph.warn(format!(
                "{variable} is not set, and group {} needs the key in it to make a machine",
                group.name
            ));
        }
    }
    Ok(Problems::or(problems, ())?)
}

fn hardware(group: &Group, catalog: &Catalog, refuse: &mut impl FnMut(&str, String, String)) {
    let Some(region) = catalog.regions.get(&group.region) else { return };
    let (zones, unknown): (Vec<_>, Vec<_>) =
        group.zones.iter().partition(|zone| region.zones.contains(*zone));
    for zone in unknown {
        let help = format!("use one of {}", region.zones.iter().join(", "));
        refuse("zones", format!("there is no zone {zone}"), help);
    }
    // Custom types are in no list.
    let name = &group.machine_type;
    if name.split('-').any(|part| part == "custom") {
        return;
    }
    let Some(known) = catalog.machine_types.get(name) else {
        let help = "see `gcloud compute machine-types list`".into();
        return refuse("machineType", format!("there is no machine type {name}"), help);
    };
    let lacking = zones.into_iter().filter(|zone| !known.zones.contains(*zone)).join(", ");
    if !lacking.is_empty() {
        let help = match known.zones.intersection(&region.zones).join(", ") {
            none if none.is_empty() => "choose another type or region".into(),
            zones => format!("choose another type, or use {zones}"),
        };
        refuse("machineType", format!("{name} is not offered in {lacking}"), help);
    }
}

fn images(group: &Group, catalog: &Catalog, refuse: &mut impl FnMut(&str, String, String)) {
    let boot =
        ("image".to_owned(), &group.image, "rootVolumeSize".to_owned(), group.root_volume.size_gb);
    let others = group.gce.disks.iter().enumerate().filter_map(|(at, disk)| {
        let [image, size] = ["image", "size"].map(|field| format!("gce.disks[{at}].{field}"));
        Some((image, disk.image.as_ref()?, size, disk.size))
    });
    for (field, path, size_field, size_gb) in others.chain([boot]) {
        match catalog.images.get(path) {
            None => {
                let help = "write `project/name` or `project/family/name`; see `gcloud compute images list`";
                refuse(&field, format!("there is no image {path}"), help.into());
            }
            Some(image) if image.size_gb > size_gb => {
                let help = format!("give it at least {} GB", image.size_gb);
                refuse(&size_field, format!("{size_gb} GB cannot hold the image {path}"), help);
            }
            Some(_) => {}
        }
    }
    let wanted = match group.architecture {
        Architecture::Amd64 => "X86_64",
        Architecture::Arm64 => "ARM64",
    };
    let built_for = catalog.images.get(&group.image).and_then(|it| it.architecture.as_deref());
    if let Some(other) = built_for.filter(|it| ["X86_64", "ARM64"].contains(it) && *it != wanted) {
        let cause = format!("this image is for {other}, and {} is {wanted}", group.machine_type);
        refuse("image", cause, "choose an image or a machine type that matches".into());
    }
}

/// What the group uses and someone else made.
fn borrowed(
    context: &Context<'_>,
    group: &Group,
    catalog: &Catalog,
    refuse: &mut impl FnMut(&str, String, String),
) {
    let config = context.config;
    let help = || "create it first, or correct the name".to_owned();
    for pool in reach::target_pools(group).filter(|pool| !catalog.target_pools.contains(pool)) {
        refuse("gce.targetPools", format!("there is no target pool {pool}"), help());
    }
    let exists = |email: &str| match email {
        iam::DEFAULT => catalog.default_account.is_some(),
        email => catalog.accounts.contains(email),
    };
    if let Some(email) = iam::given_account(config, group).filter(|email| !exists(email)) {
        refuse("gce.serviceAccount.email", format!("there is no service account {email}"), help());
    }
    for (at, interface) in group.gce.additional_network_interfaces.iter().enumerate() {
        let (network, subnet) = names::interface(config, group, interface);
        let found = context.snapshot.get::<Subnet>(&subnet).map(|found| found.spec.network.name());
        if let Some(actual) = found.filter(|actual| *actual != network) {
            let field = format!("gce.additionalNetworkInterfaces[{at}].network");
            refuse(&field, format!("{subnet} is not in {network}"), format!("it is in {actual}"));
        }
    }
}
