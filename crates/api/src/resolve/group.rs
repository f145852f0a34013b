//! A group's place, size and node settings.

use itertools::Itertools;
use serde_json::Value;

use super::{machine, version_at};
use crate::{spelling::nearest, *};

pub fn resolve(
    config: &Config,
    document: &Document,
    spec: &GroupSpec,
    problems: &mut Vec<Problem>,
) -> Option<Group> {
    let origin = document.origin.clone();
    let subnet = subnet(config, spec, &origin).map_err(|problem| problems.push(problem)).ok()?;
    let (cloud, role) = (subnet.cloud, spec.role.unwrap_or_default());
    let usual_size = if role == Role::Node { 2 } else { 1 };
    let min_size = spec.min_size.unwrap_or(spec.max_size.unwrap_or(usual_size).min(usual_size));
    let machine_type =
        spec.machine_type.clone().unwrap_or_else(|| machine::default_type(cloud, role).into());
    let architecture = machine::architecture(cloud, &machine_type, spec.image.as_deref());
    let pinned =
        spec.kubernetes_version.as_ref().and_then(|text| version_at(&origin, text, problems));
    let mut group = Group {
        name: document.name.clone(),
        role,
        cloud,
        region: subnet.region.clone(),
        subnet: subnet.name.clone(),
        zones: zones(config, spec, subnet),
        min_size,
        max_size: spec.max_size.unwrap_or(min_size),
        image: machine::image(cloud, spec.image.as_deref(), architecture, &config.project),
        architecture,
        root_volume: machine::root_volume(cloud, role, &machine_type, spec),
        etcd_volume: (role == Role::ControlPlane)
            .then(|| machine::etcd_volume(config, cloud, &document.name, &machine_type)),
        machine_type,
        public_ip: match (spec.associate_public_ip, cloud) {
            (Some(given), Cloud::Gce) => given,
            (given, _) => subnet.kind.is_public() && given != Some(false),
        },
        spot: spec.gcp_provisioning_model == Some(ProvisioningModel::Spot)
            || spec.azure.as_ref().is_some_and(|azure| azure.spot.is_some()),
        cloud_labels: config
            .spec
            .cloud_labels
            .clone()
            .into_iter()
            .chain(spec.cloud_labels.clone())
            .collect(),
        node_labels: spec.node_labels.clone(),
        taints: spec.taints.iter().cloned().sorted().dedup().collect(),
        kubernetes_version: pinned.unwrap_or_else(|| config.kubernetes_version.clone()),
        rolling_update: rolling_update(&config.spec.rolling_update, &spec.rolling_update, role),
        node: node_settings(&config.spec, spec, role),
        gce: GceOptions::default(),
        linode: LinodeOptions::default(),
        azure: AzureOptions::default(),
        spec: spec.clone(),
        origin,
    };
    match cloud {
        Cloud::Gce => group.gce = machine::gce_options(&group, config),
        Cloud::Linode => group.linode = machine::linode_options(spec),
        Cloud::Azure => group.azure = machine::azure_options(spec),
    }
    Some(group)
}

fn subnet<'a>(
    config: &'a Config,
    spec: &GroupSpec,
    origin: &Origin,
) -> Result<&'a Subnet, Problem> {
    let known = || config.subnets.iter().map(|subnet| subnet.name.as_str());
    let choices = || format!("name one of the cluster's subnets: {}", known().take(20).join(", "));
    match (spec.subnets.iter().unique().collect_vec().as_slice(), config.subnets.as_slice()) {
        ([], [only]) => Ok(only),
        ([name], _) => config.subnet(name).ok_or_else(|| {
            let help = nearest(name, known())
                .map_or_else(choices, |meant| format!("did you mean {meant}?"));
            origin
                .problem("spec.subnets[0]", format!("the cluster has no subnet {name:?}"))
                .help(help)
        }),
        _ => {
            Err(origin.problem("spec.subnets", "a group needs exactly one subnet").help(choices()))
        }
    }
}

fn zones(config: &Config, spec: &GroupSpec, subnet: &Subnet) -> Vec<String> {
    let subnet_zone = config.spec.subnets.get(subnet.index).and_then(|subnet| subnet.zone.clone());
    match subnet.cloud {
        Cloud::Linode => vec![subnet.region.clone()],
        _ if spec.zones.is_empty() => {
            subnet_zone.filter(|zone| *zone != subnet.region).into_iter().collect()
        }
        Cloud::Gce => spec.zones.iter().cloned().sorted().dedup().collect(),
        Cloud::Azure => {
            let in_full = |zone: &String| match zone.parse::<u8>() {
                Ok(number) => format!("{}-{number}", subnet.region),
                Err(_) => zone.clone(),
            };
            spec.zones.iter().map(in_full).sorted().dedup().collect()
        }
    }
}

fn rolling_update(
    cluster: &RollingUpdateSpec,
    group: &RollingUpdateSpec,
    role: Role,
) -> RollingUpdate {
    let is_member = role == Role::ControlPlane;
    let max_surge =
        group.max_surge.or(cluster.max_surge).filter(|_| !is_member).unwrap_or(Amount::Count(0));
    let max_unavailable = group.max_unavailable.or(cluster.max_unavailable).filter(|_| !is_member);
    RollingUpdate {
        max_surge,
        max_unavailable: max_unavailable.unwrap_or(Amount::Count(max_surge.is_zero().into())),
        drain_and_terminate: group
            .drain_and_terminate
            .or(cluster.drain_and_terminate)
            .unwrap_or(true),
        strategy: group.strategy.or(cluster.strategy).unwrap_or_default(),
        postpone_rotation: group.postpone_rotation.or(cluster.postpone_rotation).unwrap_or(false),
    }
}

fn node_settings(cluster: &ClusterSpec, group: &GroupSpec, role: Role) -> NodeSettings {
    let applies = |roles: &[Role]| roles.is_empty() || roles.contains(&role);
    let mut kubelet = cluster.kubelet.clone();
    if role == Role::ControlPlane {
        overlay(&mut kubelet, &cluster.master_kubelet);
    }
    overlay(&mut kubelet, &group.kubelet);
    let hook_replaced =
        |hook: &Hook| hook.name.is_some() && group.hooks.iter().any(|own| own.name == hook.name);
    let hooks = cluster.hooks.iter().filter(|hook| !hook_replaced(hook)).chain(&group.hooks);
    let file_replaced =
        |file: &FileAsset| group.file_assets.iter().any(|own| own.name == file.name);
    let files =
        cluster.file_assets.iter().filter(|file| !file_replaced(file)).chain(&group.file_assets);
    NodeSettings {
        kubelet,
        containerd: containerd(&cluster.containerd, &group.containerd),
        hooks: hooks.filter(|hook| applies(&hook.roles)).cloned().collect(),
        file_assets: files.filter(|file| applies(&file.roles)).cloned().collect(),
        sysctl_parameters: [&cluster.sysctl_parameters[..], &group.sysctl_parameters].concat(),
        packages: cluster
            .packages
            .iter()
            .chain(&group.packages)
            .cloned()
            .sorted()
            .dedup()
            .collect(),
    }
}

/// As in kops, maps are merged by key and anything else is replaced.
fn overlay(base: &mut Kubelet, over: &Kubelet) {
    for (name, value) in &over.0 {
        match (base.0.get_mut(name), value) {
            (Some(Value::Object(merged)), Value::Object(more)) => merged.extend(more.clone()),
            _ => _ = base.0.insert(name.clone(), value.clone()),
        }
    }
}

fn containerd(cluster: &Containerd, group: &Containerd) -> Containerd {
    let (cluster, group) = (cluster.clone(), group.clone());
    Containerd {
        version: group.version.or(cluster.version),
        config_override: group.config_override.or(cluster.config_override),
        log_level: group.log_level.or(cluster.log_level),
        registry_mirrors: cluster
            .registry_mirrors
            .into_iter()
            .chain(group.registry_mirrors)
            .collect(),
        sandbox_image: group.sandbox_image.or(cluster.sandbox_image),
        skip_install: group.skip_install.or(cluster.skip_install),
        runc: group.runc.or(cluster.runc),
    }
}
