//! What a group's Nodes are labelled and tainted with.
//!
//! A kubelet exits when given most labels under `kubernetes.io` and `k8s.io`, so it registers with
//! its place and its group, and the control plane adds the rest.

use cloudup_api::{Config, Group, Role, StringMap};
use serde_json::{Value, json};

use super::network;

const NO_BALANCER: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
pub(super) const CLOUD: &str = "cloudup.dev/cloud";
pub(super) const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

pub(super) fn at_registration(config: &Config, group: &Group) -> String {
    let mut labels = format!(
        "cloudup.dev/group={},{CLOUD}={},topology.kubernetes.io/region=__REGION__,\
         topology.kubernetes.io/zone=__ZONE__,node.kubernetes.io/instance-type=__MACHINE_TYPE__",
        group_value(&group.name),
        group.cloud,
    );
    if network::is_abroad(config, group) {
        // The second keeps Azure's controllers off a Node.
        labels += &format!(",{NO_BALANCER}=true,kubernetes.azure.com/managed=false");
    }
    labels
}

/// The group's name, if that fits in a label.
pub(super) fn group_value(group: &str) -> String {
    if group.len() <= 63 { group.to_owned() } else { crate::names::fit(group, 63) }
}

/// Every label that is the same on all of a group's Nodes.
pub(crate) fn node_labels(group: &Group) -> StringMap {
    let mut labels = added(group);
    labels.insert("cloudup.dev/group".into(), group_value(&group.name));
    labels.insert(CLOUD.into(), group.cloud.to_string());
    labels
}

pub(super) fn wanted(group: &Group) -> Value {
    json!({"labels": added(group), "annotations": group.spec.node_annotations, "taints": taints(group)})
}

fn added(group: &Group) -> StringMap {
    let mut labels = group.node_labels.clone();
    labels.entry("kops.k8s.io/instancegroup".into()).or_insert_with(|| group_value(&group.name));
    labels.insert(role_label(group.role).into(), String::new());
    if group.role != Role::Node {
        labels.entry(NO_BALANCER.into()).or_default();
    }
    labels
}

pub(super) fn taints(group: &Group) -> Vec<Value> {
    let role = role_label(group.role);
    let own = group
        .taints
        .iter()
        .map(|it| json!({"key": it.key, "value": it.value, "effect": it.effect}));
    let reserved = group.role != Role::Node && group.taints.iter().all(|taint| taint.key != role);
    own.chain(reserved.then(|| json!({"key": role, "effect": "NoSchedule"}))).collect()
}

fn role_label(role: Role) -> &'static str {
    match role {
        Role::ControlPlane => CONTROL_PLANE,
        Role::ApiServer => "node-role.kubernetes.io/api-server",
        Role::Node | Role::Bastion => "node-role.kubernetes.io/node",
    }
}
