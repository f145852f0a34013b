//! `upgrade cluster`: a new Kubernetes version in the stored Cluster.

use anyhow::{Context, Result};
use cloudup_api::{Document, Kind};
use cloudup_state::{Manifest, State, Writer};
use semver::Version;

use crate::{
    Session,
    manifests::{parse_stored, storable},
    update::{Intent, Planned, Request},
};

/// A change of version that the running machines can take.
pub struct Upgrade {
    pub from: Version,
    pub to: Version,
    pub planned: Planned,
}

impl Upgrade {
    /// Writes nothing.
    pub async fn plan(session: &Session, cluster: &str, state: &State, to: &str) -> Result<Self> {
        let mut request = Request::stored(cluster);
        let from = Intent::new(session, &request, state)?.config.kubernetes_version;
        request.documents = with_version(state, to)?;
        let planned = Intent::new(session, &request, state)?.plan(session).await?;
        Ok(Self { from, to: planned.intent.config.kubernetes_version.clone(), planned })
    }

    pub fn pinned_groups(&self) -> impl Iterator<Item = (&str, &str)> {
        let groups = self.planned.intent.config.groups.iter();
        groups.filter_map(|group| {
            Some((group.name.as_str(), group.spec.kubernetes_version.as_deref()?))
        })
    }

    /// Changes only the store.
    pub async fn save(&self, writer: &Writer) -> Result<()> {
        let manifests = &self.planned.intent.manifests;
        writer.save_manifests(manifests.to_store(|_| true), writer.purpose()).await.map(drop)
    }
}

fn with_version(state: &State, version: &str) -> Result<Vec<Document>> {
    let stored =
        parse_stored(state.manifests().iter().filter(|it| it.kind == Kind::Cluster.as_str()))?;
    let cluster = stored.first().context("the cluster has no stored manifest")?;
    let text = cluster.changed(&[format!("spec.kubernetesVersion={version}")], &[])?;
    parse_stored([&Manifest { text, ..storable(cluster) }])
}
