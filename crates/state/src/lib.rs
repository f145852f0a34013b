//! The state store: each cluster's manifests, ledger, secrets, backups and lock.
//!
//! ```text
//! <store>/_cloudup/<cluster>/
//!     cluster.json     the current revision and the ledger
//!     secrets.json
//!     revisions/<n>.json
//!     backups/<name>
//!     lock.json
//! ```
//!
//! `_cloudup` is not a legal cluster name, so a store can be shared with kops. A [`Cluster`] only
//! reads. Every write goes through a [`Writer`], which exists only while the lock is held.

mod backend;
mod cluster;
mod document;
mod encryption;
mod error;
mod kops;
mod layout;
mod location;
mod lock;
mod revision;
mod secrets;
mod store;
#[cfg(test)]
mod tests;
mod transfer;
mod writer;

pub use backend::credentials::{Access, TokenSource};
pub use cluster::{Backup, Cluster, State};
pub use error::Error;
pub use kops::KopsFile;
pub use location::Location;
pub use lock::{Holder, LockOptions};
pub use revision::{Manifest, Revision, Stamp};
pub use secrets::Secrets;
pub use store::Store;
pub use writer::{Backups, Writer};
