//! A store in a local folder, readable only by its owner.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use async_trait::async_trait;
use bytes::Bytes;

use super::{Backend, Entry, Listing, Object, Version};
use crate::lock::{self, Attempt, Holder};

const UNFINISHED: &str = ".unfinished-";
const ANY_VERSION: Version = Version { e_tag: None, version: None };

pub struct Folder(pub PathBuf);

impl Folder {
    async fn run<T: Send + 'static>(
        &self,
        verb: &str,
        key: &str,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let path = self.0.join(key);
        let context = format!("cannot {verb} {}", path.display());
        tokio::task::spawn_blocking(move || work(&path)).await?.context(context)
    }
}

#[async_trait]
impl Backend for Folder {
    async fn read(&self, key: &str) -> Result<Option<Object>> {
        let bytes = self.run("read", key, |path| if_present(fs::read(path))).await?;
        Ok(bytes.map(|bytes| Object { bytes: bytes.into(), version: ANY_VERSION }))
    }

    async fn list(&self, key: &str) -> Result<Listing> {
        self.run("list", key, list).await
    }

    async fn write(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.run("write", key, move |path| write(path, &bytes)).await
    }

    /// A file lock cannot be lost, so its holder has nobody to race.
    async fn swap(&self, key: &str, bytes: Bytes, _: Option<&Version>) -> Result<Option<Version>> {
        self.write(key, bytes).await?;
        Ok(Some(ANY_VERSION))
    }

    async fn remove(&self, key: &str) -> Result<()> {
        self.run("remove", key, |path| if_present(fs::remove_file(path)).map(drop)).await
    }

    async fn remove_folder(&self, key: &str) -> Result<()> {
        self.run("remove", key, |path| if_present(fs::remove_dir_all(path)).map(drop)).await
    }

    async fn try_lock(&self, key: &str, holder: &Holder) -> Result<Attempt> {
        let claim = crate::document::encode(holder)?;
        self.run("lock", key, move |path| {
            let attempt = lock::file::try_lock(path, &claim)?;
            if matches!(attempt, Attempt::Won(_)) {
                remove_unfinished(parent(path)?)?;
            }
            Ok(attempt)
        })
        .await
    }
}

pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn parent(path: &Path) -> io::Result<&Path> {
    path.parent().ok_or_else(|| ErrorKind::InvalidInput.into())
}

pub fn create_parent(path: &Path) -> io::Result<&Path> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(parent(path)?)?;
    parent(path)
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = create_parent(path)?;
    // tempfile creates files with mode 0600.
    let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

/// A killed writer can leave a half-written copy of the secrets.
fn remove_unfinished(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_unfinished(&entry.path())?;
        } else if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

fn list(path: &Path) -> io::Result<Listing> {
    let mut listing = Listing::default();
    for entry in if_present(fs::read_dir(path))?.into_iter().flatten() {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some(metadata) = if_present(fs::metadata(entry.path()))? else { continue };
        if metadata.is_dir() {
            listing.folders.push(name);
        } else if !name.starts_with('.') {
            let modified = metadata.modified()?.try_into().unwrap_or_default();
            listing.files.push(Entry { name, size: metadata.len(), modified });
        }
    }
    listing.folders.sort();
    listing.files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(listing)
}
