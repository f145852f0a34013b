//! Hands a cluster that the command line manages to the operator.

use anyhow::{Context, Result};
use cloudup_api::{ApiVersion, CLUSTER_LABEL, Document, Spec};
use cloudup_state::{Location, LockOptions};
use cloudup_workflows::{Session, manifests::parse_stored, open_store};
use kube::{Resource, ResourceExt};
use serde_json::{Map, Value, json};

use crate::{
    resources::{Cluster, ClusterControls, ClusterSpec, GroupSpec, InstanceGroup},
    tenant::store_of,
};

/// Gives the cluster's resources. With `operator_state`, also moves its state to where the
/// operator will look for it. No cloud is asked anything.
pub async fn adopt(
    session: &Session,
    name: &str,
    namespace: &str,
    operator_state: Option<&Location>,
) -> Result<Vec<Value>> {
    let state = session.read(name).await?;
    if !state.exists() {
        return Err(session.not_found(name));
    }
    let resources = resources(name, namespace, &parse_stored(state.manifests())?)?;
    if let Some(root) = operator_state {
        let to = open_store(store_of(root, namespace)?, &session.environment)?;
        let lock = LockOptions {
            timeout: session.lock_timeout,
            ..LockOptions::new(&session.who, "operator adopt")
        };
        session.require_store()?.cluster(name)?.move_to(&to, &lock).await?;
    }
    Ok(resources)
}

fn resources(name: &str, namespace: &str, documents: &[Document]) -> Result<Vec<Value>> {
    let mut operator = ClusterControls {
        credentials_secret: format!("{name}-credentials"),
        // So that the operator's first look can be read before it does anything.
        manual_approval: true,
        ..ClusterControls::default()
    };
    let (mut manifest, mut groups) = (None, Vec::new());
    for document in documents {
        match &document.spec {
            Spec::Cluster(_) => manifest = Some(spec_of(document)),
            Spec::SshCredential(key) => operator.ssh_public_keys.push(key.public_key.clone()),
            Spec::InstanceGroup(_) => {
                let spec = GroupSpec { manifest: spec_of(document), ..GroupSpec::default() };
                let mut group = InstanceGroup::new(&format!("{}.{name}", document.name), spec);
                group.labels_mut().insert(CLUSTER_LABEL.into(), name.into());
                group.meta_mut().namespace = Some(namespace.into());
                groups.push(json!(group));
            }
        }
    }
    let manifest = manifest.context("the stored manifests hold no Cluster")?;
    let mut cluster = Cluster::new(name, ClusterSpec { operator, manifest });
    cluster.meta_mut().namespace = Some(namespace.into());
    // The Cluster comes last, so that its first pass sees all of its groups.
    groups.push(json!(cluster));
    Ok(groups)
}

fn spec_of(document: &Document) -> Map<String, Value> {
    document.to_value(ApiVersion::V1Alpha2)["spec"].as_object().cloned().unwrap_or_default()
}
