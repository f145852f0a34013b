//! The writes that all three kinds share.

use std::fmt::Debug;

use anyhow::Result;
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{Patch, PatchParams},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::resources::{Cluster, GROUP_LABEL, InstanceGroup, Machine};

pub const MANAGER: &str = "cloudup-operator";
pub const FINALIZER: &str = "cloudup.dev/operator";

pub trait Object:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
    /// The instance group that it is, or is part of.
    fn instance_group(&self) -> String {
        self.labels().get(GROUP_LABEL).cloned().unwrap_or_default()
    }
}

impl Object for Cluster {}
impl Object for Machine {}
impl Object for InstanceGroup {
    fn instance_group(&self) -> String {
        self.group_name()
    }
}

pub fn api_of<K: Object>(client: &Client, object: &K) -> Api<K> {
    Api::namespaced(client.clone(), &object.namespace().unwrap_or_default())
}

/// An object that has gone needs no more writes.
fn unless_gone<K>(result: kube::Result<K>) -> Result<()> {
    match result {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        other => Ok(other.map(drop)?),
    }
}

pub async fn write_status<K: Object>(
    client: &Client,
    object: &K,
    status: &impl Serialize,
) -> Result<()> {
    let patch = json!({"apiVersion": K::api_version(&()), "kind": K::kind(&()), "status": status});
    let (api, params) = (api_of(client, object), PatchParams::apply(MANAGER).force());
    unless_gone(api.patch_status(&object.name_any(), &params, &Patch::Apply(patch)).await)
}

/// Fails if the object has changed since it was read, so that others' finalizers are never lost.
pub async fn set_finalizer<K: Object>(client: &Client, object: &K, wanted: bool) -> Result<()> {
    let mut finalizers = object.finalizers().to_vec();
    if finalizers.iter().any(|name| name == FINALIZER) == wanted {
        return Ok(());
    }
    finalizers.retain(|name| name != FINALIZER);
    finalizers.extend(wanted.then(|| FINALIZER.to_owned()));
    let metadata = json!({"finalizers": finalizers, "resourceVersion": object.resource_version()});
    let patch = Patch::Merge(json!({"metadata": metadata}));
    let api = api_of(client, object);
    unless_gone(api.patch(&object.name_any(), &PatchParams::default(), &patch).await)
}

/// Deletes an object on the operator's own account, without waiting for its finalizer.
pub async fn discard<K: Object>(client: &Client, object: &K) -> Result<()> {
    set_finalizer(client, object, false).await?;
    unless_gone(api_of(client, object).delete(&object.name_any(), &Default::default()).await)
}
