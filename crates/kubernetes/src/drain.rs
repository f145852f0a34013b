//! Moves the pods off a Node through the Eviction API, so that disruption budgets hold.

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, EvictParams, ListParams, Preconditions},
};
use tokio::time::{Instant, sleep};

use crate::{list_all, nodes, patiently, retry::may_pass, validate::is_ready};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const EVICTIONS_AT_ONCE: usize = 16;
const MOST_PODS_NAMED: usize = 5;

/// Cordons the Node and returns once its pods have gone. The cordon stays, even after a failure.
pub async fn drain(client: &Client, name: &str, timeout: Duration) -> Result<()> {
    nodes::cordon(client, name).await?;
    let start = Instant::now();
    let mut first_seen: Option<HashSet<Option<String>>> = None;
    let mut pause = FIRST_PAUSE;
    loop {
        let mut pods =
            patiently(|| movable_pods(client, name)).await.context("cannot list pods")?;
        let first = first_seen.get_or_insert_with(|| pods.iter().map(Pod::uid).collect());
        // A pod that tolerates the cordon could come back for ever.
        pods.retain(|pod| first.contains(&pod.uid()) || !tolerates_cordon(pod));
        if pods.is_empty() {
            return Ok(());
        }
        let evictions = stream::iter(pods).map(|pod| evict(client, pod));
        let mut reasons: Vec<String> = evictions.buffered(EVICTIONS_AT_ONCE).try_collect().await?;
        if start.elapsed() >= timeout {
            let more = reasons.len().saturating_sub(MOST_PODS_NAMED);
            reasons.truncate(MOST_PODS_NAMED);
            reasons.extend((more > 0).then(|| format!("{more} more pods remain")));
            bail!("after {timeout:?}, {}", reasons.join("; "));
        }
        sleep(pause.min(timeout.saturating_sub(start.elapsed()))).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

async fn movable_pods(client: &Client, name: &str) -> kube::Result<Vec<Pod>> {
    let node = Api::<Node>::all(client.clone()).get_opt(name).await?;
    // Only a working kubelet can confirm that a pod has ended.
    let can_confirm = node.is_some_and(|node| is_ready(&node));
    let here = ListParams::default().fields(&format!("spec.nodeName={name}"));
    let mut pods = list_all(&Api::<Pod>::all(client.clone()), here).await?;
    pods.retain(|pod| !stays(pod) && (can_confirm || pod.metadata.deletion_timestamp.is_none()));
    Ok(pods)
}

/// Pods that belong to the machine itself, or have finished.
fn stays(pod: &Pod) -> bool {
    let controller = pod.owner_references().iter().find(|owner| owner.controller == Some(true));
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    pod.annotations().contains_key("kubernetes.io/config.mirror")
        || controller.is_some_and(|owner| matches!(&*owner.kind, "DaemonSet" | "Node"))
        || matches!(phase, Some("Succeeded" | "Failed"))
}

fn tolerates_cordon(pod: &Pod) -> bool {
    let mut tolerations = pod.spec.iter().flat_map(|spec| spec.tolerations.iter().flatten());
    tolerations.any(|it| {
        matches!(it.key.as_deref(), None | Some("" | "node.kubernetes.io/unschedulable"))
            && matches!(it.effect.as_deref(), None | Some("" | "NoSchedule"))
    })
}

/// Returns why the pod may still be there.
async fn evict(client: &Client, pod: Pod) -> Result<String> {
    let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name_any());
    let label = format!("pod {namespace}/{name}");
    let terminating = format!("{label} has not terminated");
    if pod.metadata.deletion_timestamp.is_some() {
        return Ok(terminating);
    }
    // A StatefulSet's next pod has the same name.
    let preconditions = Some(Preconditions { uid: pod.uid(), resource_version: None });
    let delete_options = Some(DeleteParams { preconditions, ..DeleteParams::default() });
    let params = EvictParams { delete_options, ..EvictParams::default() };
    match Api::<Pod>::namespaced(client.clone(), &namespace).evict(&name, &params).await {
        Ok(_) => Ok(terminating),
        // A namespace that is being deleted forbids evictions, and removes its pods itself.
        Err(kube::Error::Api(status))
            if status.is_not_found() || has_cause(&status, "NamespaceTerminating") =>
        {
            Ok(terminating)
        }
        Err(error) if !may_pass(&error) => Err(error).context(format!("cannot evict {label}")),
        Err(kube::Error::Api(status)) => {
            let cause = status.details.iter().flat_map(|details| &details.causes).next();
            let why = cause.map_or(&status.message, |cause| &cause.message);
            Ok(format!("{label} cannot be evicted: {why}"))
        }
        Err(error) => Ok(format!("{label} cannot be evicted: {error}")),
    }
}

fn has_cause(status: &kube::core::Status, reason: &str) -> bool {
    status.details.iter().flat_map(|details| &details.causes).any(|cause| cause.reason == reason)
}
