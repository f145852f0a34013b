//! Reading one cluster. Nothing here writes or takes the lock.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::backend::{Backend, Version};
use crate::secrets::SecretsFile;
use crate::store::PARALLEL;
use crate::{Error, Manifest, Revision, Secrets, Store, document, encryption, layout};

/// The current revision and the ledger share a file, so that a reader sees them together.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Head {
    pub revision: Option<Revision>,
    pub ledger: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
}

/// A file's content, and the version that a write must still find.
#[derive(Default)]
pub(crate) struct Stored<T> {
    pub body: T,
    pub version: Option<Version>,
}

pub(crate) struct Files {
    pub head: Stored<Head>,
    pub secrets: Stored<SecretsFile>,
}

/// A cluster as it was when read. The default is a cluster that does not exist yet.
#[derive(Clone, Debug, Default)]
pub struct State {
    pub revision: Option<Revision>,
    pub secrets: Secrets,
    ledger: Option<serde_json::Value>,
}

impl State {
    pub fn exists(&self) -> bool {
        self.revision.is_some() || self.ledger.is_some()
    }

    pub fn manifests(&self) -> &[Manifest] {
        self.revision.as_ref().map_or(&[], |revision| &revision.manifests)
    }

    pub fn ledger<L: DeserializeOwned>(&self) -> Result<Option<L>> {
        self.ledger
            .as_ref()
            .map(L::deserialize)
            .transpose()
            .context("cannot read the cluster's ledger")
    }
}

#[derive(Clone, Debug)]
pub struct Backup {
    pub name: String,
    pub size: u64,
    pub time: Timestamp,
}

/// One cluster's place in a store. Cheap to clone.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) store: Store,
    pub(crate) name: String,
}

impl Cluster {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Takes one round of two requests.
    pub async fn read(&self) -> Result<State> {
        let files = self.files().await?;
        self.refuse_if_moved(&files.head.body)?;
        Ok(self.state(&files))
    }

    /// Every revision, oldest first.
    pub async fn history(&self) -> Result<Vec<Revision>> {
        let Some(current) = self.read().await?.revision else { return Ok(Vec::new()) };
        // Listed, because counting up to a damaged number might never end.
        let files = self.backend().list(&self.key(layout::REVISIONS)).await?.files;
        let numbers = files.iter().filter_map(|file| layout::revision_number(&file.name));
        let earlier: Vec<u64> = numbers.filter(|number| *number < current.number).collect();
        let mut revisions = self.archived_in(earlier).await?;
        revisions.push(current);
        Ok(revisions)
    }

    pub async fn revision(&self, number: u64) -> Result<Option<Revision>> {
        match self.read().await?.revision {
            Some(current) if number < current.number => self.archived(number).await,
            current => Ok(current.filter(|current| current.number == number)),
        }
    }

    /// Earlier revisions, oldest first, without reading the current one.
    pub async fn archived_in(
        &self,
        numbers: impl IntoIterator<Item = u64>,
    ) -> Result<Vec<Revision>> {
        let reads = stream::iter(numbers).map(|number| self.archived(number)).buffered(PARALLEL);
        reads.try_filter_map(|found| async { Ok(found) }).try_collect().await
    }

    async fn archived(&self, number: u64) -> Result<Option<Revision>> {
        Ok(self.load(&layout::revision(number)).await?.body)
    }

    /// Sorted by name.
    pub async fn backups(&self) -> Result<Vec<Backup>> {
        let files = self.backend().list(&self.key(layout::BACKUPS)).await?.files;
        Ok(files
            .into_iter()
            .map(|file| Backup { name: file.name, size: file.size, time: file.modified })
            .collect())
    }

    pub async fn backup(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let stored = self.backend().read(&self.key(&layout::backup(name)?)).await?;
        let plain = stored.map(|stored| encryption::reveal(&self.store.keys, &stored.bytes));
        plain.transpose().with_context(|| format!("cannot read the backup {name}"))
    }

    pub(crate) async fn is_here(&self) -> Result<bool> {
        // A damaged or newer cluster is still listed. Reading it says what is wrong.
        let stored = self.backend().read(&self.key(layout::HEAD)).await?;
        let moved =
            |bytes| document::decode::<Head>("", bytes).is_ok_and(|head| head.moved_to.is_some());
        Ok(stored.as_ref().is_some_and(|stored| !moved(&stored.bytes)))
    }

    pub(crate) fn refuse_if_moved(&self, head: &Head) -> Result<()> {
        let to = head.moved_to.as_deref().unwrap_or_default().escape_debug().to_string();
        ensure!(
            to.is_empty(),
            Error::Moved { cluster: self.name.clone(), to, file: self.url(layout::HEAD) }
        );
        Ok(())
    }

    pub(crate) async fn files(&self) -> Result<Files> {
        let (head, secrets) =
            tokio::try_join!(self.load(layout::HEAD), self.load(layout::SECRETS))?;
        Ok(Files { head, secrets })
    }

    pub(crate) fn state(&self, files: &Files) -> State {
        State {
            revision: files.head.body.revision.clone(),
            ledger: files.head.body.ledger.clone(),
            secrets: Secrets { file: files.secrets.body.clone(), keys: self.store.keys.clone() },
        }
    }

    async fn load<T: DeserializeOwned + Default>(&self, file: &str) -> Result<Stored<T>> {
        let Some(object) = self.backend().read(&self.key(file)).await? else {
            return Ok(Stored::default());
        };
        Ok(Stored {
            body: document::decode(&self.url(file), &object.bytes)?,
            version: Some(object.version),
        })
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        self.store.backend.as_ref()
    }

    pub(crate) fn key(&self, file: &str) -> String {
        format!("{}/{}/{file}", layout::ROOT, self.name)
    }

    fn url(&self, file: &str) -> String {
        format!("{}/{}", self.store.location(), self.key(file))
    }
}
