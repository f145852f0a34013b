//! The steps that contact machines or Kubernetes.
//!
//! They are listed from a [`Record`] in the ledger, not from the cluster, so a preview is quick,
//! needs no keys, and works while the cluster is down. Repeating any of them is harmless.

mod admission;
mod home;
mod keys;
mod link;
mod record;
pub mod secrets;
mod settings;
mod ssh;

use std::sync::Arc;

use cloudup_engine::Finder;

pub use admission::Admission;
pub use home::{Edit, Home};
pub use keys::Keys;
pub use link::{Link, Route};
pub use record::{Record, Revisions};
pub use settings::Settings;
pub use ssh::{Shell, Target};

pub fn find(link: &Arc<Link>, finder: &mut Finder) {
    finder.kind::<Keys>(link).kind::<Settings>(link).kind::<Admission>(link);
}
