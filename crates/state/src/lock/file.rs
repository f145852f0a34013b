//! A lock that the system frees the moment its holder dies.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::{Attempt, Lock};
use crate::backend::folder::{create_parent, if_present};
use crate::document;

pub struct FileLock {
    path: PathBuf,
    _open: File,
}

pub fn try_lock(path: &Path, claim: &[u8]) -> io::Result<Attempt> {
    let mut file = match open(path) {
        // The last holder was removing the empty folder.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) => {
            return if path.parent().is_some_and(Path::is_file) {
                Err(error)
            } else {
                Ok(Attempt::Held(None))
            };
        }
        other => other?,
    };
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::Error(error)) => return Err(error),
        Err(TryLockError::WouldBlock) => {
            return Ok(Attempt::Held(
                fs::read(path).ok().and_then(|bytes| document::decode("", &bytes).ok()),
            ));
        }
    }
    file.set_len(0)?;
    file.write_all(claim)?;
    // The last holder may have removed the file between our opening and locking it.
    if if_present(fs::read(path))?.as_deref() != Some(claim) {
        return Ok(Attempt::Held(None));
    }
    Ok(Attempt::Won(Lock::File(FileLock { path: path.to_owned(), _open: file })))
}

fn open(path: &Path) -> io::Result<File> {
    create_parent(path)?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Only tidying: closing the file is what frees the lock.
        let _ = fs::remove_file(&self.path);
        let _ = self.path.parent().map(fs::remove_dir);
    }
}
