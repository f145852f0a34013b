//! Reads the clusters that kops keeps in the same store. Nothing here writes.

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};

use crate::store::PARALLEL;
use crate::{Store, layout};

/// One of kops's files.
#[derive(Clone, Debug)]
pub struct KopsFile {
    pub url: String,
    pub text: String,
}

impl Store {
    /// The names of kops's clusters, sorted.
    pub async fn kops_clusters(&self) -> Result<Vec<String>> {
        self.folders_where("", |name| async move { self.has_kops_cluster(&name).await }).await
    }

    pub async fn has_kops_cluster(&self, name: &str) -> Result<bool> {
        Ok(self.kops_file(config(name)?).await?.is_some())
    }

    /// The Cluster and then each InstanceGroup, as YAML. Empty if kops has no such cluster.
    pub async fn kops_manifests(&self, name: &str) -> Result<Vec<KopsFile>> {
        let Some(cluster) = self.kops_file(config(name)?).await? else { return Ok(Vec::new()) };
        let mut files = self.kops_folder(&format!("{name}/instancegroup")).await?;
        files.insert(0, cluster);
        Ok(files)
    }

    /// Each in the form of a line of `authorized_keys`.
    pub async fn kops_ssh_keys(&self, name: &str) -> Result<Vec<KopsFile>> {
        self.kops_folder(&format!("{}/pki/ssh/public/admin", layout::checked("cluster", name)?))
            .await
    }

    async fn kops_folder(&self, key: &str) -> Result<Vec<KopsFile>> {
        let files = self.backend.list(key).await?.files;
        let reads = stream::iter(files).map(|file| self.kops_file(format!("{key}/{}", file.name)));
        let found: Vec<_> = reads.buffered(PARALLEL).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    async fn kops_file(&self, key: String) -> Result<Option<KopsFile>> {
        let Some(object) = self.backend.read(&key).await? else { return Ok(None) };
        let url = format!("{}/{key}", self.location());
        let text =
            String::from_utf8(object.bytes.into()).with_context(|| format!("cannot read {url}"))?;
        Ok(Some(KopsFile { url, text }))
    }
}

fn config(name: &str) -> Result<String> {
    Ok(format!("{}/config", layout::checked("cluster", name)?))
}
