use crate::Holder;
use crate::document::FORMAT_VERSION;

/// The failures that callers branch on. They arrive inside `anyhow::Error`.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cluster {cluster} is locked by {}\nhelp: wait for it with --lock-timeout; the lock of a run that died frees itself",
        holder.as_deref().map_or("another run".to_owned(), Holder::to_string)
    )]
    Locked { cluster: String, holder: Option<Box<Holder>> },
    #[error(
        "this run no longer holds the cluster's lock, so it has stopped writing\nhelp: run it again"
    )]
    LockLost,
    #[error(
        "this state store does not honour conditional writes, so it cannot keep two writers apart\n\
         help: use a store that does, such as GCS, S3, Azure Blob or a local folder"
    )]
    NoConditionalWrites,
    #[error(
        "{file} has format {found}, and this cloudup knows formats up to {FORMAT_VERSION}\nhelp: upgrade cloudup"
    )]
    NewerFormat { file: String, found: u32 },
    #[error(
        "cluster {cluster} was moved to {to}\nhelp: pass --state {to}; to use the name here again, remove {file}"
    )]
    Moved { cluster: String, to: String, file: String },
}
