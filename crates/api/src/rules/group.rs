//! What holds for a group on any cloud.

use super::{Check, each, syntax::*};
use crate::*;

pub fn check(config: &Config, group: &Group, check: &mut Check) {
    check.text("metadata.name", &group.name, &GROUP_NAME);
    check.text("machineType", &group.machine_type, &WORD);
    check.text("rootVolumeType", &group.spec.root_volume_type, &WORD);
    size(group, check);
    place(config, group, check);
    version(config, group, check);
    rolling(group, check);
    labels(group, check);
    unused(config, group, check);
}

/// Fields that are valid, but that nothing reads for this group.
fn unused(config: &Config, group: &Group, check: &mut Check) {
    let mut warn = |applies: bool, fields: &[&str], message: &str, help: &str| {
        for field in fields {
            check.warn_if(applies && check.is_set(field), field, message, help);
        }
    };
    warn(
        group.role == Role::Bastion,
        &["containerd", "kubelet", "nodeAnnotations", "taints"],
        "this has no effect on a bastion, which is not a Node",
        "remove it",
    );
    warn(
        !config.spec.cluster_autoscaler.enabled,
        &["autoscalePriority"],
        "only the autoscaler that cloudup installs is given priorities",
        "set `clusterAutoscaler.enabled: true` in the Cluster",
    );
}

fn size(group: &Group, check: &mut Check) {
    let Group { min_size, max_size, .. } = *group;
    check.refuse_if(
        min_size > max_size,
        "minSize",
        &format!("{min_size} is above maxSize, which is {max_size}"),
        "lower `minSize` or raise `maxSize`",
    );
    check.refuse_if(
        max_size > limits::MACHINES,
        if group.spec.max_size.is_some() { "maxSize" } else { "minSize" },
        &format!("{max_size} is over the limit of {} machines", limits::MACHINES),
        "use a smaller size",
    );
    check.refuse_if(
        group.role == Role::ControlPlane && min_size < max_size,
        "maxSize",
        "the control plane does not autoscale, because each machine is a member of etcd",
        "make `maxSize` equal to `minSize`",
    );
}

fn place(config: &Config, group: &Group, check: &mut Check) {
    for cloud in Cloud::ALL.iter().filter(|cloud| **cloud != group.cloud) {
        let fields: &[&str] = match cloud {
            Cloud::Gce => &["gce", "gcpProvisioningModel", "guestAccelerators"],
            Cloud::Linode => &["linode"],
            Cloud::Azure => &["azure"],
        };
        let message =
            format!("this is for {cloud}, but the subnet {} is on {}", group.subnet, group.cloud);
        check.forbid(fields, &message, "remove it, or move the group to another subnet");
    }
    check.refuse_if(
        group.role == Role::ControlPlane && group.cloud != config.cloud,
        "subnets",
        &format!("the rest of the control plane is on {}", config.cloud),
        "keep the control plane in one cloud; only nodes can be in another",
    );
    check.warn_if(
        group.spec.associate_public_ip == Some(true) && !group.public_ip,
        "associatePublicIp",
        &format!("machines in a private subnet on {} get no public address", group.cloud),
        "remove this, or move the group to a Public subnet",
    );
    check.warn_if(
        group.role == Role::ControlPlane && (group.spot || group.gce.preemptible),
        "role",
        "the cloud can take these control-plane machines away at any time",
        "use regular machines for a cluster that must stay up",
    );
}

fn version(config: &Config, group: &Group, check: &mut Check) {
    let (own, cluster) = (&group.kubernetes_version, &config.kubernetes_version);
    // The cluster's version is zero when it could not be read.
    if own == cluster || cluster.major == 0 {
        return;
    }
    let (message, help) = if group.role == Role::ControlPlane {
        ("the control plane runs the cluster's version", "remove this field")
    } else if own > cluster {
        ("a kubelet must not be newer than the API server", "upgrade the cluster first")
    } else if own.minor.saturating_add(3) < cluster.minor {
        ("a kubelet is at most three minor versions behind the API server", "upgrade this group")
    } else {
        return;
    };
    check.refuse_if(true, "kubernetesVersion", &format!("{message}, {cluster}"), help);
}

fn rolling(group: &Group, check: &mut Check) {
    let RollingUpdate { max_surge, max_unavailable, .. } = group.rolling_update;
    check.refuse_if(
        max_surge.is_zero() && max_unavailable.is_zero(),
        "rollingUpdate.maxUnavailable",
        "with maxSurge and maxUnavailable both zero, no machine can ever be replaced",
        "raise one of them, here or in the cluster",
    );
    check.refuse_if(
        matches!(max_unavailable, Amount::Percent(101..)),
        "rollingUpdate.maxUnavailable",
        "no more than all machines can be unavailable",
        "use at most 100%",
    );
    let own = &group.spec.rolling_update;
    check.warn_if(
        group.role == Role::ControlPlane
            && (own.max_surge.is_some_and(|surge| !surge.is_zero())
                || own.max_unavailable.is_some_and(|most| most != Amount::Count(1))),
        "rollingUpdate",
        "control-plane machines are always replaced one at a time, with no surge",
        "remove `maxSurge` and `maxUnavailable`",
    );
}

fn labels(group: &Group, check: &mut Check) {
    let spec = &group.spec;
    for (key, value) in &spec.node_labels {
        let path = format!("nodeLabels.{key}");
        check.text(&path, key, &LABEL_KEY);
        check.text(&path, value, &LABEL_VALUE);
    }
    for key in spec.node_annotations.keys() {
        check.text(&format!("nodeAnnotations.{key}"), key, &LABEL_KEY);
    }
    for (path, taint) in each("taints", &spec.taints) {
        check.text(&path, &taint.key, &LABEL_KEY);
        check.text(&path, &taint.value, &LABEL_VALUE);
    }
    // The taints are sorted and distinct, so two that clash differ only in their values.
    let slots = group.taints.iter().map(|taint| format!("{}:{}", taint.key, taint.effect));
    check.distinct(slots.map(|slot| ("taints".to_owned(), slot)));
    for (resource, quantity) in &spec.cluster_autoscaler.capacity {
        let path = format!("clusterAutoscaler.capacity.{resource}");
        check.text(&path, resource, &LABEL_KEY);
        check.text(&path, quantity, &QUANTITY);
    }
}
