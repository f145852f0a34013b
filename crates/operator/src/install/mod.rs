//! What `cloudup operator manifests` prints.

mod definitions;

use cloudup_state::Location;
use serde_json::{Value, json};

use crate::{objects::MANAGER, resources::API_GROUP};

const PORT: u16 = 8080;

pub struct Installation {
    pub namespace: String,
    pub image: String,
    pub state: Location,
    pub selector: Option<String>,
}

pub fn installation(options: &Installation) -> anyhow::Result<Vec<Value>> {
    let namespace = &options.namespace;
    let metadata = json!({"name": MANAGER, "namespace": namespace});
    let mut objects = definitions::all()?;
    objects.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}));
    objects.push(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    objects.extend(grant("ClusterRole", json!({"name": MANAGER}), namespace, fleet_rules()));
    let lease = rule("coordination.k8s.io", &["leases"], &["get", "create", "patch"]);
    objects.extend(grant("Role", metadata, namespace, vec![lease]));
    objects.push(deployment(options));
    Ok(objects)
}

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

fn fleet_rules() -> Vec<Value> {
    vec![
        rule(
            API_GROUP,
            &["clusters", "instancegroups", "machines"],
            &["get", "list", "watch", "patch"],
        ),
        rule(API_GROUP, &["machines"], &["create", "delete"]),
        rule(
            API_GROUP,
            &["clusters/status", "instancegroups/status", "machines/status"],
            &["patch"],
        ),
        rule("", &["secrets"], &["get", "list", "watch"]),
        rule("events.k8s.io", &["events"], &["create", "patch"]),
    ]
}

fn grant(kind: &str, metadata: Value, namespace: &str, rules: Vec<Value>) -> [Value; 2] {
    let version = "rbac.authorization.k8s.io/v1";
    [
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "rules": rules}),
        json!({
            "apiVersion": version, "kind": format!("{kind}Binding"), "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": MANAGER},
            "subjects": [{"kind": "ServiceAccount", "name": MANAGER, "namespace": namespace}],
        }),
    ]
}

/// The Deployment and the Lease of a shard are named after its selector.
pub fn shard_name(selector: Option<&str>) -> String {
    selector.map_or(MANAGER.to_owned(), |it| format!("{MANAGER}-{:.8}", cloudup_engine::digest(it)))
}

fn deployment(Installation { namespace, image, state, selector }: &Installation) -> Value {
    let name = shard_name(selector.as_deref());
    let labels = json!({"app.kubernetes.io/name": MANAGER, "app.kubernetes.io/instance": name});
    let mut args = vec!["operator".to_owned(), "run".to_owned(), format!("--state={state}")];
    args.push(format!("--listen=0.0.0.0:{PORT}"));
    args.extend(selector.iter().map(|selector| format!("--selector={selector}")));
    let probe = |path| json!({"httpGet": {"path": path, "port": "http"}});
    let container = json!({
        "name": "operator", "image": image, "args": args,
        "envFrom": [{"secretRef": {"name": MANAGER, "optional": true}}],
        "ports": [{"name": "http", "containerPort": PORT}],
        "livenessProbe": probe("/healthz"), "readinessProbe": probe("/readyz"),
        "resources": {"requests": {"cpu": "100m", "memory": "300Mi"}},
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
        "securityContext": {
            "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
    });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "spec": {
            "replicas": 2,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {
                "serviceAccountName": MANAGER,
                // Long enough for the cloud operations in flight to finish.
                "terminationGracePeriodSeconds": 180,
                "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
                "containers": [container],
                "volumes": [{"name": "tmp", "emptyDir": {"medium": "Memory"}}],
            }},
        },
    })
}
