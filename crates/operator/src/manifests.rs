//! Resources as the manifests that the workflows read.

use std::sync::Arc;

use anyhow::Result;
use cloudup_api::{CLUSTER_LABEL, Document, Kind, Source};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use crate::{
    resources::{Cluster, InstanceGroup, is_deleting},
    tenant,
};

/// The cluster, its keys, and the groups that are not being deleted.
pub async fn documents(
    client: &Client,
    cluster: &Cluster,
    groups: &[Arc<InstanceGroup>],
) -> Result<Vec<Document>> {
    let (name, namespace) = (cluster.name_any(), cluster.namespace().unwrap_or_default());
    let source = |kind: Kind, own_name: &str, spec: Value| -> Result<Source> {
        let mut metadata = json!({"name": own_name});
        if kind != Kind::Cluster {
            metadata["labels"] = json!({CLUSTER_LABEL: name});
        }
        let document = json!({
            "apiVersion": "kops.k8s.io/v1alpha2", "kind": kind.as_str(), "metadata": metadata, "spec": spec,
        });
        Ok(Source::new(format!("{kind}/{own_name}"), serde_saphyr::to_string(&document)?))
    };
    let mut sources = vec![source(Kind::Cluster, &name, cluster.spec.manifest.clone().into())?];
    for key in &cluster.spec.operator.ssh_public_keys {
        sources.push(source(Kind::SshCredential, "admin", json!({"publicKey": key}))?);
    }
    for group in groups.iter().filter(|group| !is_deleting(&***group)) {
        let mut spec = group.spec.manifest.clone();
        if let Some(replicas) = group.spec.replicas {
            spec.extend(["minSize", "maxSize"].map(|field| (field.to_owned(), replicas.into())));
        }
        if let Some(secret) = group.bootstrap_secret() {
            spec.insert(
                "userData".into(),
                tenant::bootstrap_data(client, &namespace, secret).await?.into(),
            );
        }
        sources.push(source(Kind::InstanceGroup, &group.group_name(), spec.into())?);
    }
    Ok(cloudup_api::parse(&sources)?)
}
