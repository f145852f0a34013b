use std::sync::Arc;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStore;
use object_store::path::Path;

use crate::backend::bucket::Bucket;
use crate::backend::folder::Folder;
use crate::backend::{Backend, credentials};
use crate::encryption::Keys;
use crate::{Access, Cluster, Location, layout};

/// How many files are read at once.
pub(crate) const PARALLEL: usize = 16;

/// A folder or bucket of clusters. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    location: Location,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) keys: Arc<Keys>,
}

impl Store {
    /// Sends no request and creates nothing.
    pub fn open(location: Location, access: &Access) -> Result<Self> {
        let (objects, prefix) = match &location {
            Location::Local(path) => {
                return Self::new(Arc::new(Folder(path.clone())), location, access);
            }
            Location::Gcs { bucket, prefix } => (credentials::gcs(bucket, access), prefix),
            Location::S3 { bucket, prefix } => (credentials::s3(bucket, access), prefix),
            Location::Linode { bucket, prefix } => (credentials::linode(bucket, access), prefix),
            Location::Azure { account, container, prefix } => {
                (credentials::azure(account, container, access), prefix)
            }
        };
        let objects = objects.with_context(|| format!("cannot open the state store {location}"))?;
        Self::in_bucket(objects, prefix.clone(), location, access)
    }

    pub(crate) fn in_bucket(
        objects: Arc<dyn ObjectStore>,
        prefix: Path,
        location: Location,
        access: &Access,
    ) -> Result<Self> {
        Self::new(Arc::new(Bucket { objects, prefix, url: location.to_string() }), location, access)
    }

    fn new(backend: Arc<dyn Backend>, location: Location, access: &Access) -> Result<Self> {
        Ok(Self { location, backend, keys: Arc::new(Keys::new(access)?) })
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// How many age recipients this run names.
    pub fn recipients(&self) -> usize {
        self.keys.recipients.len()
    }

    /// The place for a cluster, whether or not it exists.
    pub fn cluster(&self, name: &str) -> Result<Cluster> {
        Ok(Cluster { store: self.clone(), name: layout::checked("cluster", name)?.to_owned() })
    }

    /// The names of cloudup's clusters, sorted.
    pub async fn clusters(&self) -> Result<Vec<String>> {
        self.folders_where(layout::ROOT, |name| async move { self.cluster(&name)?.is_here().await })
            .await
    }

    pub(crate) async fn folders_where<F: Future<Output = Result<bool>>>(
        &self,
        key: &str,
        test: impl Fn(String) -> F,
    ) -> Result<Vec<String>> {
        let mut names = self.backend.list(key).await?.folders;
        names.retain(|name| layout::is_name(name));
        names.sort();
        let tests: Vec<F> = names.iter().cloned().map(test).collect();
        let passed: Vec<bool> = stream::iter(tests).buffered(PARALLEL).try_collect().await?;
        Ok(names
            .into_iter()
            .zip(passed)
            .filter_map(|(name, passed)| passed.then_some(name))
            .collect())
    }
}
