//! Changing one cluster, under its lock.
//!
//! Each change takes effect in one write of one file, so a run can stop anywhere. A revision is
//! copied to the archive just before the next replaces it, so the archive never holds one that did
//! not happen.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use jiff::Timestamp;
use secrecy::ExposeSecret;
use serde::Serialize;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::cluster::{Files, Head, Stored};
use crate::lock::{self, Lock};
use crate::secrets::SecretsFile;
use crate::{
    Cluster, Error, LockOptions, Manifest, Revision, Stamp, State, document, encryption, layout,
};

/// What becomes of a removed cluster's backups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backups {
    Keep,
    Remove,
}

/// The holder of a cluster's lock. End with [`Writer::release`], also after an error: a bucket's
/// lock that is merely dropped may last until its lease runs out.
pub struct Writer {
    pub(crate) cluster: Cluster,
    pub(crate) files: Mutex<Files>,
    lock: Lock,
    who: String,
    purpose: String,
}

impl Cluster {
    /// Takes the lock and reads the cluster under it.
    pub async fn lock(&self, options: &LockOptions) -> Result<Writer> {
        let writer = self.lock_even_if_moved(options).await?;
        let usable = self.refuse_if_moved(&writer.files.lock().await.head.body);
        let ready = async { usable.and(Ok(&writer))?.adopt_recipients().await }.await;
        match ready {
            Ok(()) => Ok(writer),
            Err(error) => writer.finish(Err(error)).await,
        }
    }

    pub(crate) async fn lock_even_if_moved(&self, options: &LockOptions) -> Result<Writer> {
        let lock = lock::acquire(self, options).await?;
        match self.files().await {
            Ok(files) => Ok(Writer {
                cluster: self.clone(),
                files: Mutex::new(files),
                lock,
                who: options.who.clone(),
                purpose: options.purpose.clone(),
            }),
            Err(error) => {
                let _ = lock.release(false).await;
                Err(error)
            }
        }
    }
}

impl Writer {
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The command that the lock was taken for.
    pub fn purpose(&self) -> &str {
        &self.purpose
    }

    /// Cancelled when the lock is lost. Whoever is changing the cloud must then start nothing new.
    pub fn lost(&self) -> CancellationToken {
        self.lock.lost()
    }

    /// The cluster with this writer's changes. Sends no request.
    pub async fn state(&self) -> State {
        self.cluster.state(&*self.files.lock().await)
    }

    /// Makes these the cluster's manifests, and returns the revision's number. Saving the same
    /// ones again writes nothing, as with the ledger.
    pub async fn save_manifests(&self, mut manifests: Vec<Manifest>, reason: &str) -> Result<u64> {
        manifests.sort();
        let head = &mut self.files.lock().await.head;
        let mut number = 1;
        if let Some(current) = &head.body.revision {
            if current.manifests == manifests {
                return Ok(current.number);
            }
            self.write(&layout::revision(current.number), document::encode(current)?).await?;
            number = current.number.saturating_add(1);
        }
        let revision = Revision {
            number,
            saved: self.stamp(),
            reason: reason.to_owned(),
            applied: None,
            manifests,
        };
        self.swap(layout::HEAD, head, Head { revision: Some(revision), ..head.body.clone() })
            .await?;
        Ok(number)
    }

    /// Records that an apply of the current revision finished.
    pub async fn mark_applied(&self) -> Result<()> {
        let head = &mut self.files.lock().await.head;
        let mut next = head.body.clone();
        if let Some(revision) = &mut next.revision {
            revision.applied.get_or_insert_with(|| self.stamp());
        }
        self.swap(layout::HEAD, head, next).await
    }

    pub async fn save_ledger<L: Serialize + Sync>(&self, ledger: &L) -> Result<()> {
        let ledger = Some(serde_json::to_value(ledger)?);
        let head = &mut self.files.lock().await.head;
        self.swap(layout::HEAD, head, Head { ledger, ..head.body.clone() }).await
    }

    /// Changes the stored ledger in one step, so that jobs that run side by side lose nothing.
    pub async fn edit_ledger<L>(&self, change: impl FnOnce(&mut L)) -> Result<()>
    where
        L: Serialize + serde::de::DeserializeOwned,
    {
        let head = &mut self.files.lock().await.head;
        let stored = head.body.ledger.clone().context("the cluster has no ledger")?;
        let ledger = {
            let mut ledger: L = serde_json::from_value(stored)?;
            change(&mut ledger);
            Some(serde_json::to_value(ledger)?)
        };
        self.swap(layout::HEAD, head, Head { ledger, ..head.body.clone() }).await
    }

    /// Adds or replaces secrets, all in one write.
    pub async fn save_secrets(&self, secrets: &[(&str, &[u8])]) -> Result<()> {
        let stored = &mut self.files.lock().await.secrets;
        let mut next = stored.body.clone();
        for (name, value) in secrets {
            next.insert(name, value)?;
        }
        self.swap(layout::SECRETS, stored, next).await
    }

    /// Encrypted like the secrets.
    pub async fn save_backup(&self, name: &str, content: &[u8]) -> Result<()> {
        let sealed =
            encryption::encrypt(&self.files.lock().await.secrets.body.recipients, content)?;
        self.write(&layout::backup(name)?, sealed.into()).await
    }

    /// Removes the cluster from the store. If this stops half way, the cluster is still listed.
    pub async fn remove_cluster(&self, backups: Backups) -> Result<()> {
        let files = &mut *self.files.lock().await;
        self.remove_all_but_head(files, backups).await?;
        self.cluster.backend().remove(&self.writable(layout::HEAD)?).await?;
        files.head = Stored::default();
        Ok(())
    }

    pub async fn release(self) -> Result<()> {
        let forget = self.files.into_inner().head.version.is_none();
        self.lock.release(forget).await
    }

    /// Releases the lock and passes on the outcome of the work. Failing to release is only a
    /// warning, because the lease runs out anyway.
    pub async fn finish<T>(self, outcome: Result<T>) -> Result<T> {
        if let Err(error) = self.release().await {
            tracing::warn!(
                "the lock was not given back, and frees itself when its lease ends: {error:#}"
            );
        }
        outcome
    }

    pub(crate) async fn remove_all_but_head(
        &self,
        files: &mut Files,
        backups: Backups,
    ) -> Result<()> {
        let backend = self.cluster.backend();
        if backups == Backups::Remove {
            backend.remove_folder(&self.writable(layout::BACKUPS)?).await?;
        }
        backend.remove_folder(&self.writable(layout::REVISIONS)?).await?;
        backend.remove(&self.writable(layout::SECRETS)?).await?;
        files.secrets = Stored::default();
        Ok(())
    }

    /// Encrypts everything again when the recipients named are not the stored ones.
    async fn adopt_recipients(&self) -> Result<()> {
        let recipients = &self.cluster.store.keys.recipients;
        let secrets = self.state().await.secrets;
        if recipients.is_empty() || *recipients == secrets.file.recipients {
            return Ok(());
        }
        let mut next = SecretsFile { recipients: recipients.clone(), ..SecretsFile::default() };
        for name in secrets.names() {
            let value = secrets.get(name).context("cannot change the age recipients")?;
            next.insert(name, value.unwrap_or_default().expose_secret())?;
        }
        for backup in self.cluster.backups().await? {
            let content = self.cluster.backup(&backup.name).await?.unwrap_or_default();
            self.write(
                &layout::backup(&backup.name)?,
                encryption::encrypt(recipients, &content)?.into(),
            )
            .await?;
        }
        for dropped in secrets.file.recipients.difference(recipients) {
            tracing::warn!(
                "{} is not in CLOUDUP_AGE_RECIPIENTS, so it can no longer read the secrets",
                dropped.escape_debug()
            );
        }
        self.swap(layout::SECRETS, &mut self.files.lock().await.secrets, next).await
    }

    fn stamp(&self) -> Stamp {
        Stamp { by: self.who.clone(), at: Timestamp::now() }
    }

    /// The file's key, as long as the lock is held.
    fn writable(&self, file: &str) -> Result<String> {
        ensure!(self.lock.is_held(), Error::LockLost);
        Ok(self.cluster.key(file))
    }

    pub(crate) async fn write(&self, file: &str, bytes: Bytes) -> Result<()> {
        self.cluster.backend().write(&self.writable(file)?, bytes).await
    }

    pub(crate) async fn swap<T: Serialize + PartialEq>(
        &self,
        file: &str,
        stored: &mut Stored<T>,
        next: T,
    ) -> Result<()> {
        if stored.body != next {
            let bytes = document::encode(&next)?;
            let version = self
                .cluster
                .backend()
                .swap(&self.writable(file)?, bytes, stored.version.as_ref())
                .await?;
            *stored = Stored { body: next, version: Some(version.ok_or(Error::LockLost)?) };
        }
        Ok(())
    }
}
