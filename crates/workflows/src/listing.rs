//! `get`: the manifests in a store, cloudup's and kops's alike.

use anyhow::{Context, Result};
use cloudup_api::{
    ApiVersion, Config, Document, Kind, Manifest, Source, Spec, SshCredentialSpec, yaml,
};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde_json::Value;

use crate::{Session, manifests::parse_stored};

const CLUSTERS_AT_ONCE: usize = 16;

pub struct Listing {
    pub name: String,
    pub is_kops: bool,
    /// The Cluster, its groups, then its keys.
    pub entries: Vec<Entry>,
    /// Absent when the manifests do not make a valid cluster, such as kops's for another cloud.
    pub config: Option<Config>,
}

/// One manifest, as v1alpha2.
pub struct Entry {
    pub kind: Kind,
    pub name: String,
    pub yaml: String,
    pub value: Value,
}

impl Listing {
    pub async fn all(session: &Session) -> Result<Vec<Self>> {
        let store = session.require_store()?;
        let (ours, kops) = tokio::try_join!(store.clusters(), store.kops_clusters())?;
        let names = ours.into_iter().chain(kops).sorted().dedup();
        let read = |name: String| async move {
            Self::read(session, &name).await.with_context(|| format!("cannot list {name}"))
        };
        stream::iter(names).map(read).buffered(CLUSTERS_AT_ONCE).try_collect().await
    }

    pub async fn read(session: &Session, name: &str) -> Result<Self> {
        let store = session.require_store()?;
        let state = store.cluster(name)?.read().await?;
        if state.exists() {
            let documents = parse_stored(state.manifests())?;
            let (entries, config) = (
                documents.iter().map(Entry::from).collect(),
                cloudup_api::resolve(&documents).ok(),
            );
            return Ok(Self { name: name.to_owned(), is_kops: false, entries, config });
        }
        let (files, keys) =
            tokio::try_join!(store.kops_manifests(name), store.kops_ssh_keys(name))?;
        if files.is_empty() {
            return Err(session.not_found(name));
        }
        let keys = keys.into_iter().map(|key| {
            let spec =
                Spec::SshCredential(SshCredentialSpec { public_key: key.text.trim().to_owned() });
            let manifest = Manifest { name: "admin".into(), cluster: Some(name.to_owned()), spec };
            Source::new(key.url, manifest.to_yaml(ApiVersion::V1Alpha2))
        });
        let sources = files
            .into_iter()
            .map(|file| Source::new(file.url, file.text))
            .chain(keys)
            .collect_vec();
        let entries = sources.iter().map(kops_entry).try_collect()?;
        Ok(Self {
            name: name.to_owned(),
            is_kops: true,
            entries,
            config: cloudup_api::load(&sources).ok(),
        })
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.kind == kind)
    }
}

impl From<&Document> for Entry {
    fn from(document: &Document) -> Self {
        let version = ApiVersion::V1Alpha2;
        let keeps_comments =
            document.version() == version && !document.text.trim_start().starts_with('{');
        let yaml = if keeps_comments { document.text.clone() } else { document.to_yaml(version) };
        Entry {
            kind: document.kind,
            name: document.name.clone(),
            yaml,
            value: document.to_value(version),
        }
    }
}

/// kops's files are shown as they are, whatever fields and clouds they use.
fn kops_entry(source: &Source) -> Result<Entry> {
    let parsed = yaml::read(std::slice::from_ref(source), &mut Vec::new());
    let entry = parsed.first().and_then(|yaml::Parsed { root, .. }| {
        let kind =
            Kind::ALL.into_iter().find(|kind| Some(kind.as_str()) == root.text_at("kind"))?;
        let name = root.text_at("metadata.name")?.to_owned();
        Some(Entry { kind, name, yaml: source.text.clone(), value: root.to_value() })
    });
    entry.with_context(|| format!("{} is not a kops manifest", source.name))
}
