//! The objects that cloudup keeps in a cluster.

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_pki::JoinToken;
use jiff::Timestamp;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
};
use serde_json::{Value, json};

pub const NAMESPACE: &str = "kube-system";
/// Exported certificates belong to this group. Deleting its binding withdraws their rights.
pub const ADMIN_GROUP: &str = "cloudup:admins";
/// The ConfigMap in which the control plane reports add-ons that it could not install.
pub const STATUS: &str = "cloudup-status";
/// Labels of a Node: the cloud and the group that its kubelet claims, and that the group's labels
/// have been set.
pub const CLOUD: &str = "cloudup.dev/cloud";
pub const GROUP: &str = "cloudup.dev/group";
pub const APPLIED: &str = "cloudup.dev/applied";
/// Annotations that each control-plane machine keeps on its Node.
pub const LAST_SNAPSHOT: &str = "cloudup.dev/last-snapshot";
pub const CERTIFICATES_EXPIRE: &str = "cloudup.dev/certificates-expire";

/// What the control plane keeps in step: the groups' labels and taints, and the add-ons.
pub fn settings(settings: &Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "cloudup-settings", "namespace": NAMESPACE},
        "data": {"settings.json": settings.to_string()},
    })
}

pub fn admin_binding() -> Value {
    let rbac = "rbac.authorization.k8s.io";
    json!({
        "apiVersion": format!("{rbac}/v1"),
        "kind": "ClusterRoleBinding",
        "metadata": {"name": ADMIN_GROUP},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"apiGroup": rbac, "kind": "Group", "name": ADMIN_GROUP}],
    })
}

/// Kubernetes removes a token that expires. The control plane removes a lasting one when the
/// settings stop listing it.
pub fn join_token(token: &JoinToken, expires: Option<Timestamp>) -> Value {
    let mut fields = vec![
        ("token-id", token.id.clone()),
        ("token-secret", token.secret.clone()),
        ("usage-bootstrap-authentication", "true".into()),
        ("auth-extra-groups", "system:bootstrappers:kubeadm:default-node-token".into()),
    ];
    fields.extend(expires.map(|expires| ("expiration", format!("{expires:.0}"))));
    let data: Value =
        fields.into_iter().map(|(key, value)| (key, BASE64_STANDARD.encode(value))).collect();
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "bootstrap.kubernetes.io/token",
        "metadata": {
            "name": format!("bootstrap-token-{}", token.id),
            "namespace": NAMESPACE,
            "labels": {"cloudup.dev/join": if expires.is_some() { "machine" } else { "lasting" }},
        },
        "data": data,
    })
}

/// Creates or updates an object by server-side apply.
pub async fn apply(client: &Client, object: &Value) -> Result<()> {
    let object: DynamicObject = serde_json::from_value(object.clone())?;
    let kind = GroupVersionKind::try_from(object.types.as_ref().context("an object has no kind")?)?;
    let resource = ApiResource::from_gvk(&kind);
    let api: Api<DynamicObject> = match &object.metadata.namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    };
    let name = object.metadata.name.as_deref().context("an object has no name")?;
    let params = PatchParams::apply("cloudup").force();
    let applied = api.patch(name, &params, &Patch::Apply(&object)).await;
    applied.map(drop).with_context(|| format!("cannot write {} {name}", kind.kind))
}

/// Whether the API server answered that it will never take the object.
pub fn was_refused(error: &anyhow::Error) -> bool {
    let answer = error.downcast_ref();
    matches!(answer, Some(kube::Error::Api(status)) if [400, 403, 413, 422].contains(&status.code))
}
