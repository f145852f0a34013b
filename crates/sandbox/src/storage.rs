//! Keeps the clouds' contents between runs, one file for each cloud.

use std::{
    fs::{self, File},
    io::{BufWriter, ErrorKind, IntoInnerError},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::emulator::Hosted;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Saved<T> {
    pub format_version: u32,
    pub contents: T,
}

pub(crate) struct Storage {
    directory: PathBuf,
    /// Two sandboxes on one directory would overwrite each other's resources.
    _lock: File,
}

impl Storage {
    pub fn open(directory: PathBuf) -> Result<Self> {
        let shown = directory.display();
        let lock = fs::create_dir_all(&directory)
            .and_then(|()| File::create(directory.join("lock")))
            .with_context(|| format!("cannot use {shown} for the sandbox"))?;
        lock.try_lock().with_context(|| {
            format!(
                "another process is using the sandbox in {shown}; wait for it, or share one with \
                 `cloudup sandbox serve`"
            )
        })?;
        Ok(Self { directory, _lock: lock })
    }

    fn file_of(&self, cloud: &dyn Hosted) -> PathBuf {
        self.directory.join(cloud.name()).with_extension("json")
    }

    pub fn load(&self, cloud: &mut dyn Hosted) -> Result<()> {
        let path = self.file_of(cloud);
        let mut read = || {
            let text = match fs::read_to_string(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
                text => text?,
            };
            let Saved::<&RawValue> { format_version, contents } = serde_json::from_str(&text)?;
            let known = cloud.format();
            ensure!(format_version == known, "its format is {format_version}, not {known}");
            Ok(cloud.load(contents.get())?)
        };
        read().with_context(|| {
            let (path, directory) = (path.display(), self.directory.display());
            format!("cannot read {path}; delete {directory} to start with an empty sandbox")
        })
    }

    pub fn save(&self, cloud: &dyn Hosted) -> Result<()> {
        let path = self.file_of(cloud);
        let write = || -> Result<()> {
            let file = tempfile::NamedTempFile::new_in(&self.directory)?;
            let mut buffered = BufWriter::with_capacity(1 << 18, file.as_file());
            cloud.save(&mut buffered)?;
            buffered.into_inner().map_err(IntoInnerError::into_error)?;
            file.persist(&path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot save the sandbox to {}", path.display()))
    }
}
