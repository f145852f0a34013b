//! The few operations that the store needs from a folder or a bucket.
//!
//! A folder does not go through object_store, whose local backend cannot set file modes and has no
//! lock that the system frees when its holder dies.

pub mod bucket;
pub mod credentials;
pub mod folder;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
pub use object_store::UpdateVersion as Version;

use crate::lock::{Attempt, Holder};

pub struct Object {
    pub bytes: Bytes,
    pub version: Version,
}

pub struct Entry {
    pub name: String,
    pub size: u64,
    pub modified: Timestamp,
}

#[derive(Default)]
pub struct Listing {
    pub files: Vec<Entry>,
    pub folders: Vec<String>,
}

/// Keys are `/`-separated paths from the top of the store.
#[async_trait]
pub trait Backend: Send + Sync {
    async fn read(&self, key: &str) -> Result<Option<Object>>;

    /// One level. A folder that does not exist is empty.
    async fn list(&self, key: &str) -> Result<Listing>;

    /// Writes the whole file or none of it.
    async fn write(&self, key: &str, bytes: Bytes) -> Result<()>;

    /// Writes if the file is still at `version`, or still absent. `None` means that it was not.
    async fn swap(
        &self,
        key: &str,
        bytes: Bytes,
        version: Option<&Version>,
    ) -> Result<Option<Version>>;

    /// Removes a file, if it is there.
    async fn remove(&self, key: &str) -> Result<()>;

    /// Removes a folder of files, if it is there.
    async fn remove_folder(&self, key: &str) -> Result<()>;

    async fn try_lock(&self, key: &str, holder: &Holder) -> Result<Attempt>;
}
