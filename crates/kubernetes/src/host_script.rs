//! Runs a script as root on a Node's own system, through a privileged pod.
//!
//! The pod borrows the host's programs and uses the pause image, which every Node already has.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ListParams, PostParams},
};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{nodes, objects::NAMESPACE, patiently};

const LABEL: &str = "cloudup.dev/host-script";
const USUAL_PAUSE_IMAGE: &str = "registry.k8s.io/pause:3.10";
/// The image's own need not lead to the host's programs.
const HOST_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const POLL: Duration = Duration::from_millis(500);

/// The script must hold no secret, and must be safe to run again.
pub async fn run_on_host(
    client: &Client,
    name: &str,
    script: &str,
    timeout: Duration,
) -> Result<()> {
    let (all_nodes, pods) =
        (Api::<Node>::all(client.clone()), Api::<Pod>::namespaced(client.clone(), NAMESPACE));
    let node = patiently(|| all_nodes.get(name)).await?;
    let own = ListParams::default().labels(LABEL).fields(&format!("spec.nodeName={name}"));
    let params = DeleteParams::default();
    let clear = || patiently(|| pods.delete_collection(&params, &own));
    clear().await.context("cannot delete the pod of an earlier run")?;
    let created = pods.create(&PostParams::default(), &pod(&node, script)?).await;
    let pod = created.context("cannot create the pod that updates it")?.name_any();
    // After a failure the pod stays, for its log.
    let ran = wait(&pods, &pod, timeout).await;
    ran.with_context(|| format!("pod {NAMESPACE}/{pod} did not succeed"))?;
    Ok(clear().await.map(drop)?)
}

async fn wait(pods: &Api<Pod>, name: &str, timeout: Duration) -> Result<()> {
    let start = Instant::now();
    loop {
        let status = patiently(|| pods.get(name)).await?.status.unwrap_or_default();
        let phase = status.phase.as_deref().unwrap_or("Pending");
        if phase == "Succeeded" {
            return Ok(());
        }
        if phase == "Failed" {
            let mut containers = status.container_statuses.into_iter().flatten();
            let last_words = containers.find_map(|it| it.state?.terminated?.message);
            bail!("{}", last_words.or(status.message).as_deref().unwrap_or("it failed").trim());
        }
        ensure!(start.elapsed() < timeout, "it is still {phase} after {timeout:?}");
        sleep(POLL).await;
    }
}

fn pod(node: &Node, script: &str) -> Result<Pod> {
    let image = nodes::images(node).into_iter().rfind(|image| image.contains("/pause:"));
    // Where the host's programs and their loader are, on a system with a merged /usr.
    let architecture = node.labels().get("kubernetes.io/arch").map(String::as_str);
    let folders: &[&str] =
        if architecture == Some("arm64") { &["usr", "lib"] } else { &["usr", "lib", "lib64"] };
    let volume = |name| json!({"name": name, "hostPath": {"path": format!("/{name}")}});
    let mount = |name| json!({"name": name, "mountPath": format!("/{name}"), "readOnly": true});
    // Kubernetes expands `$(NAME)` in a command, and turns `$$` into `$`.
    let script = script.replace('$', "$$");
    Ok(serde_json::from_value(json!({
        "metadata": {
            "generateName": "cloudup-update-",
            "labels": {LABEL: ""},
            "ownerReferences": [{
                "apiVersion": "v1", "kind": "Node", "controller": true,
                "name": node.name_any(), "uid": node.uid(),
            }],
        },
        "spec": {
            "nodeName": node.name_any(),
            "restartPolicy": "Never",
            "hostPID": true,
            "hostNetwork": true,
            "automountServiceAccountToken": false,
            "tolerations": [{"operator": "Exists"}],
            "volumes": folders.iter().map(volume).collect::<Vec<_>>(),
            "containers": [{
                "name": "update",
                "image": image.unwrap_or(USUAL_PAUSE_IMAGE),
                "command": ["/usr/bin/nsenter", "-t", "1", "-m", "-u", "-i", "/bin/bash", "-c", script],
                "env": [{"name": "PATH", "value": HOST_PATH}],
                "securityContext": {"privileged": true, "runAsUser": 0, "runAsGroup": 0},
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "volumeMounts": folders.iter().map(mount).collect::<Vec<_>>(),
            }],
        },
    }))?)
}
