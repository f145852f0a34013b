//! Taking Nodes out of service, and putting them back.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
pub use k8s_openapi::api::core::v1::Node;
use k8s_openapi::api::core::v1::{Pod, Taint};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams, Preconditions},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    list_all,
    objects::{CLOUD, GROUP, NAMESPACE},
    patiently,
};

const STALE_TAINT: &str = "cloudup.dev/scheduled-for-update";
const CORDON: &str = "cloudup.dev/cordon";
const NO_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const NEEDS_UPDATE: [&str; 2] = ["cloudup.dev/needs-update", "kops.k8s.io/needs-update"];

/// What a cordon changed, so that lifting it leaves someone else's cordon in place.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cordon {
    was_unschedulable: bool,
    was_excluded: bool,
}

pub async fn list(client: &Client) -> kube::Result<Vec<Node>> {
    list_all(&Api::all(client.clone()), ListParams::default()).await
}

pub fn name(node: &Node) -> &str {
    node.metadata.name.as_deref().unwrap_or_default()
}

/// Whether someone has asked, by an annotation, for the machine to be replaced.
pub fn needs_update(node: &Node) -> bool {
    NEEDS_UPDATE.iter().any(|key| node.annotations().contains_key(*key))
}

/// Whether cloudup has cordoned or tainted it.
pub fn is_marked(node: &Node) -> bool {
    node.annotations().contains_key(CORDON) || taints(node).any(|taint| taint.key == STALE_TAINT)
}

/// The cloud and the group that its kubelet names, if cloudup's user data set that up.
pub fn origin(node: &Node) -> Option<(&str, &str)> {
    Some((node.labels().get(CLOUD)?, node.labels().get(GROUP)?))
}

/// Whether Kubernetes has stopped hearing from its kubelet.
pub fn is_silent(node: &Node) -> bool {
    let mut conditions = node.status.iter().flat_map(|it| it.conditions.iter().flatten());
    conditions.any(|it| it.type_ == "Ready" && it.status == "Unknown")
}

pub fn kubelet_version(node: &Node) -> Option<&str> {
    Some(&node.status.as_ref()?.node_info.as_ref()?.kubelet_version)
}

/// Steers new pods away from a Node that is soon to go, so that they do not move twice.
pub async fn taint_stale(client: &Client, name: &str) -> Result<()> {
    let stale =
        Taint { key: STALE_TAINT.into(), effect: "PreferNoSchedule".into(), ..Taint::default() };
    let change = |node: &Node| {
        let all: Vec<_> = other_taints(node).chain([&stale]).collect();
        json!({"metadata": {}, "spec": {"taints": all}})
    };
    edit(client, name, change).await.with_context(|| format!("cannot taint {name}"))
}

pub async fn cordon(client: &Client, name: &str) -> Result<()> {
    let change = |node: &Node| {
        let before = cordon_of(node).unwrap_or_else(|| Cordon {
            was_unschedulable: node.spec.as_ref().and_then(|it| it.unschedulable) == Some(true),
            was_excluded: node.labels().contains_key(NO_BALANCERS),
        });
        let exclusion = node.labels().get(NO_BALANCERS).cloned().unwrap_or_default();
        json!({
            "metadata": {
                "annotations": {CORDON: json!(before).to_string()},
                "labels": {NO_BALANCERS: exclusion},
            },
            "spec": {"unschedulable": true},
        })
    };
    edit(client, name, change).await.context("cannot cordon it")
}

/// Undoes [`taint_stale`] and [`cordon`].
pub async fn release(client: &Client, name: &str) -> Result<()> {
    let change = |node: &Node| {
        let mut patch = json!({
            "metadata": {"annotations": {CORDON: null}},
            "spec": {"taints": other_taints(node).collect::<Vec<_>>()},
        });
        if let Some(before) = cordon_of(node) {
            patch["spec"]["unschedulable"] = before.was_unschedulable.into();
            if !before.was_excluded {
                patch["metadata"]["labels"] = json!({NO_BALANCERS: null});
            }
        }
        patch
    };
    Ok(edit(client, name, change).await?)
}

pub async fn delete(client: &Client, name: &str) -> Result<()> {
    let (api, params) = (Api::<Node>::all(client.clone()), DeleteParams::default());
    match patiently(|| api.delete(name, &params)).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        other => Ok(other.map(drop)?),
    }
}

/// Leaves alone a newer Node of the same name.
pub async fn delete_exactly(client: &Client, node: &Node) -> Result<()> {
    let same = Preconditions { uid: node.uid(), resource_version: None };
    let params = DeleteParams::default().preconditions(same);
    match Api::<Node>::all(client.clone()).delete(name(node), &params).await {
        Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => Ok(()),
        other => Ok(other.map(drop)?),
    }
}

/// Waits until the Node reports this release, as in `1.34.1`.
pub async fn wait_for_kubelet(
    client: &Client,
    name: &str,
    version: &str,
    timeout: Duration,
) -> Result<()> {
    let (api, start) = (Api::<Node>::all(client.clone()), Instant::now());
    let release =
        |text: &str| text.trim_start_matches('v').split(['-', '+']).next().map(str::to_owned);
    loop {
        let node = patiently(|| api.get(name)).await?;
        let reported = kubelet_version(&node).unwrap_or("no version");
        if release(reported) == release(version) {
            return Ok(());
        }
        ensure!(
            start.elapsed() < timeout,
            "after {timeout:?}, its kubelet reports {reported}, not {version}"
        );
        sleep(Duration::from_millis(500)).await;
    }
}

/// The control plane's pods that are ready, as pairs of Node and component. etcd's pod is ready
/// only while its member can serve a read, which takes a quorum.
pub async fn ready_components(client: &Client) -> kube::Result<HashSet<(String, String)>> {
    let api = Api::<Pod>::namespaced(client.clone(), NAMESPACE);
    let pods = list_all(&api, ListParams::default().labels("component")).await?;
    let ready = pods.iter().filter(|pod| {
        let mut conditions = pod.status.iter().flat_map(|it| it.conditions.iter().flatten());
        conditions.any(|it| it.type_ == "Ready" && it.status == "True")
    });
    let pair = |pod: &Pod| {
        Some((pod.spec.as_ref()?.node_name.clone()?, pod.labels().get("component")?.clone()))
    };
    Ok(ready.filter_map(pair).collect())
}

/// The names of the images that a Node already has.
pub(crate) fn images(node: &Node) -> BTreeSet<&str> {
    let images = node.status.iter().flat_map(|status| status.images.iter().flatten());
    images.flat_map(|image| image.names.iter().flatten()).map(String::as_str).collect()
}

fn cordon_of(node: &Node) -> Option<Cordon> {
    serde_json::from_str(node.annotations().get(CORDON)?).ok()
}

fn taints(node: &Node) -> impl Iterator<Item = &Taint> {
    node.spec.iter().flat_map(|spec| spec.taints.iter().flatten())
}

fn other_taints(node: &Node) -> impl Iterator<Item = &Taint> {
    taints(node).filter(|taint| taint.key != STALE_TAINT)
}

/// Patches the Node as it was read, because a list of taints is written whole. A Node that does
/// not exist needs no change.
async fn edit(client: &Client, name: &str, change: impl Fn(&Node) -> Value) -> kube::Result<()> {
    let api = Api::<Node>::all(client.clone());
    let attempt = || async {
        let node = api.get(name).await?;
        let mut patch = change(&node);
        patch["metadata"]["resourceVersion"] = json!(node.resource_version());
        api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await
    };
    match patiently(attempt).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        other => other.map(drop),
    }
}
