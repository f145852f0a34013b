//! A store in GCS, S3 or Azure Blob.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::client::{HttpError, HttpErrorKind};
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode};

use super::{Backend, Entry, Listing, Object, Version};
use crate::lock::{self, Attempt, Holder};

#[derive(Clone)]
pub struct Bucket {
    pub objects: Arc<dyn ObjectStore>,
    pub prefix: Path,
    pub url: String,
}

impl Bucket {
    fn path(&self, key: &str) -> Path {
        self.prefix.parts().chain(Path::from(key).parts()).collect()
    }

    fn cannot(&self, verb: &str, key: &str) -> String {
        format!("cannot {verb} {}/{key}", self.url)
    }

    /// A conditional write, and nothing else. `None` means that the condition did not hold.
    pub async fn put_if(
        &self,
        key: &str,
        bytes: Bytes,
        version: Option<&Version>,
    ) -> Result<Option<Version>> {
        let mode = version.cloned().map_or(PutMode::Create, PutMode::Update);
        let path = self.path(key);
        let put = || self.objects.put_opts(&path, bytes.clone().into(), mode.clone().into());
        // object_store does not repeat a conditional write whose connection broke. Here that is
        // safe, because `swap` recognises its own bytes.
        let soon = ConstantBuilder::new().with_delay(Duration::from_millis(50));
        match put.retry(soon).when(is_cut_off).await {
            Ok(written) => Ok(Some(written.into())),
            Err(Error::AlreadyExists { .. } | Error::Precondition { .. }) => Ok(None),
            Err(error) if is_unimplemented(&error) => Err(crate::Error::NoConditionalWrites.into()),
            Err(error) => Err(error).context(self.cannot("write", key)),
        }
    }

    async fn get(&self, key: &str) -> object_store::Result<Object> {
        let reply = self.objects.get(&self.path(key)).await?;
        let version =
            Version { e_tag: reply.meta.e_tag.clone(), version: reply.meta.version.clone() };
        Ok(Object { bytes: reply.bytes().await?, version })
    }
}

fn is_cut_off(error: &Error) -> bool {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
    let mut kinds = causes.filter_map(|it| it.downcast_ref::<HttpError>()).map(HttpError::kind);
    kinds.any(|kind| matches!(kind, HttpErrorKind::Interrupted | HttpErrorKind::Unknown))
}

fn is_unimplemented(error: &Error) -> bool {
    matches!(error, Error::NotImplemented { .. })
        || error.to_string().contains("501 Not Implemented")
}

#[async_trait]
impl Backend for Bucket {
    async fn read(&self, key: &str) -> Result<Option<Object>> {
        match self.get(key).await {
            Err(Error::NotFound { source, .. }) => {
                // A misspelt bucket must not look like an empty store.
                let reply = source.to_string();
                let missing =
                    ["NoSuchBucket", "ContainerNotFound"].iter().any(|code| reply.contains(code));
                ensure!(
                    !missing,
                    "the bucket of {} does not exist\nhelp: create it, or correct --state",
                    self.url
                );
                Ok(None)
            }
            other => other.map(Some).with_context(|| self.cannot("read", key)),
        }
    }

    async fn list(&self, key: &str) -> Result<Listing> {
        let found = self.objects.list_with_delimiter(Some(&self.path(key))).await;
        let found = found.with_context(|| self.cannot("list", key))?;
        let name = |path: &Path| path.filename().unwrap_or_default().to_owned();
        let files = found.objects.iter().map(|object| Entry {
            name: name(&object.location),
            size: object.size,
            modified: Timestamp::from_second(object.last_modified.timestamp()).unwrap_or_default(),
        });
        Ok(Listing {
            files: files.collect(),
            folders: found.common_prefixes.iter().map(name).collect(),
        })
    }

    async fn write(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.objects
            .put(&self.path(key), bytes.into())
            .await
            .with_context(|| self.cannot("write", key))?;
        Ok(())
    }

    async fn swap(
        &self,
        key: &str,
        bytes: Bytes,
        version: Option<&Version>,
    ) -> Result<Option<Version>> {
        let outcome = self.put_if(key, bytes.clone(), version).await;
        if matches!(outcome, Ok(Some(_))) {
            return outcome;
        }
        // When a reply is lost the write may have happened, and its retry then conflicts with it.
        match self.read(key).await {
            Ok(Some(stored)) if stored.bytes == bytes => Ok(Some(stored.version)),
            _ => outcome,
        }
    }

    async fn remove(&self, key: &str) -> Result<()> {
        match self.objects.delete(&self.path(key)).await {
            Err(Error::NotFound { .. }) => Ok(()),
            other => other.with_context(|| self.cannot("remove", key)),
        }
    }

    async fn remove_folder(&self, key: &str) -> Result<()> {
        let files = stream::iter(self.list(key).await?.files).map(Ok);
        files
            .try_for_each_concurrent(16, |file| async move {
                self.remove(&format!("{key}/{}", file.name)).await
            })
            .await
    }

    async fn try_lock(&self, key: &str, holder: &Holder) -> Result<Attempt> {
        lock::lease::try_lock(self, key, holder).await
    }
}
