//! What cluster-autoscaler reads about each group.
//!
//! An empty group has no Node to learn from, so its labels, taints and resources are published on
//! the cloud's own resource: in a template's `kube-env` on GCP, and in a scale set's tags on Azure.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use cloudup_api::{Architecture, Cloud, Config, Duration, Group, Role, StringMap};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::spread;
use crate::bootstrap::{self, Scalable};

const TAG: &str = "k8s.io_cluster-autoscaler_node-template";

pub fn is_autoscaled(group: &Group) -> bool {
    group.role == Role::Node
        && group.spec.autoscale != Some(false)
        && group.min_size < group.max_size
}

/// The group's bounds in each of these zones. They add up to the group's own.
pub fn bounds(group: &Group, zones: &[String]) -> BTreeMap<String, (u32, u32)> {
    let most = spread(group.max_size, zones).into_values();
    spread(group.min_size, zones)
        .into_iter()
        .zip(most)
        .map(|((zone, min), max)| (zone, (min, max)))
        .collect()
}

/// The value of a GCP template's `kube-env` metadata.
pub fn kube_env(group: &Group) -> Option<String> {
    let pairs = |map: &StringMap| map.iter().map(|(key, value)| format!("{key}={value}")).join(",");
    let taints = group.taints.iter().map(|it| format!("{}={}:{}", it.key, it.value, it.effect));
    let reserved = group.node.kubelet.get("kubeReserved").and_then(Value::as_object);
    let reserved =
        reserved.into_iter().flatten().map(|(name, it)| (name.clone(), plain(it))).collect();
    let variables = [
        ("os", "linux".to_owned()),
        // The autoscaler knows only Google's own system and this one.
        ("os_distribution", "ubuntu".to_owned()),
        (
            "arch",
            if group.architecture == Architecture::Arm64 { "arm64" } else { "amd64" }.to_owned(),
        ),
        ("node_labels", pairs(&bootstrap::node_labels(group))),
        ("node_taints", taints.format(",").to_string()),
        ("kube_reserved", pairs(&reserved)),
        ("extended_resources", pairs(&group.spec.cluster_autoscaler.capacity)),
        ("autoscaling_options", pairs(&options(group))),
    ];
    let given = variables.iter().filter(|(_, value)| !value.is_empty());
    let text = given.map(|(name, value)| format!("{name}={value}")).join(";");
    is_autoscaled(group).then(|| format!("AUTOSCALER_ENV_VARS: {}\n", json!(text)))
}

/// Tags for an Azure scale set, whose names cannot hold a slash.
pub fn scale_set_tags(group: &Group) -> StringMap {
    if !is_autoscaled(group) {
        return StringMap::new();
    }
    let taints =
        group.taints.iter().map(|it| (it.key.clone(), format!("{}:{}", it.value, it.effect)));
    let kinds = [
        ("label", bootstrap::node_labels(group)),
        ("taint", taints.collect()),
        ("resources", group.spec.cluster_autoscaler.capacity.clone()),
        ("autoscaling-options", options(group)),
    ];
    let tags = |(kind, entries): (&'static str, StringMap)| {
        let escaped = |key: String| key.replace('_', "~2").replace('/', "_");
        entries
            .into_iter()
            .map(move |(key, value)| (format!("{TAG}_{kind}_{}", escaped(key)), value))
    };
    kinds.into_iter().flat_map(tags).collect()
}

/// The autoscaler's `--nodes` and other flags, and its priorities, as values of its Helm chart.
/// Absent when it is off or has nothing to resize.
pub fn chart_values(config: &Config, scalable: &[Scalable]) -> Option<Value> {
    let settings = &config.spec.cluster_autoscaler;
    let with_group = scalable.iter().filter_map(|it| Some((it, config.group(&it.group)?)));
    let scaled = with_group.filter(|(it, group)| is_autoscaled(group) && it.max > 0).collect_vec();
    if !settings.enabled || scaled.is_empty() {
        return None;
    }
    let has_priorities = scaled.iter().any(|(_, group)| group.spec.autoscale_priority.is_some());
    let expander = match settings.expander.as_deref() {
        Some(given) if has_priorities && !given.contains("priority") => {
            Some(format!("priority,{given}"))
        }
        None if has_priorities => Some("priority,least-waste".to_owned()),
        given => given.map(str::to_owned),
    };
    let flags = json!({
        "expander": expander,
        "balance-similar-node-groups": settings.balance_similar_node_groups,
        "scale-down-utilization-threshold": settings.scale_down_utilization_threshold,
        "scale-down-delay-after-add": settings.scale_down_delay_after_add.map(seconds),
        "scale-down-unneeded-time": settings.scale_down_unneeded_time.map(seconds),
        "scale-down-unready-time": settings.scale_down_unready_time.map(seconds),
        "new-pod-scale-up-delay": settings.new_pod_scale_up_delay.map(seconds),
        "max-node-provision-time": settings.max_node_provision_time.map(seconds),
        "skip-nodes-with-local-storage": settings.skip_nodes_with_local_storage,
        "skip-nodes-with-system-pods": settings.skip_nodes_with_system_pods,
    });
    let flags = flags.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let flags: Map<_, _> = flags.map(|(name, value)| (name.clone(), plain(value).into())).collect();
    let node_group =
        |(it, _): &(&Scalable, _)| json!({"name": it.name, "minSize": it.min, "maxSize": it.max});
    let mut values = json!({
        "cloudProvider": if config.cloud == Cloud::Azure { "azure" } else { "gce" },
        "autoscalingGroups": scaled.iter().map(node_group).collect_vec(),
        "extraArgs": flags,
    });
    if expander.is_some_and(|expander| expander.contains("priority")) {
        values["expanderPriorities"] = priorities(&scaled).into();
    }
    Some(values)
}

/// YAML with numbers as keys, and under each the patterns that its groups' ids match.
fn priorities(scaled: &[(&Scalable, &Group)]) -> String {
    let mut ranks: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    for (scalable, group) in scaled {
        let name = scalable.name.rsplit('/').next().unwrap_or_default();
        let rank = Reverse(group.spec.autoscale_priority.unwrap_or(0));
        ranks.entry(rank).or_default().insert(format!("(^|/){name}$"));
    }
    ranks.iter().map(|(Reverse(rank), patterns)| format!("{rank}: {}", json!(patterns))).join("\n")
}

fn options(group: &Group) -> StringMap {
    let own = &group.spec.cluster_autoscaler;
    let share = |share: Option<f64>| share.map(|share| share.to_string());
    let all = [
        ("scaledownutilizationthreshold", share(own.scale_down_utilization_threshold)),
        ("scaledowngpuutilizationthreshold", share(own.scale_down_gpu_utilization_threshold)),
        ("scaledownunneededtime", own.scale_down_unneeded_time.map(seconds)),
        ("scaledownunreadytime", own.scale_down_unready_time.map(seconds)),
        ("maxnodeprovisiontime", own.max_node_provision_time.map(seconds)),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

fn seconds(duration: Duration) -> String {
    format!("{}s", duration.0.as_secs_f64())
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
