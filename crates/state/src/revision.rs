use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One YAML document, as its author wrote it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Manifest {
    pub kind: String,
    pub name: String,
    pub text: String,
}

/// Who did something, and when.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub by: String,
    pub at: Timestamp,
}

/// All of a cluster's manifests at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// Counts from 1, without gaps.
    pub number: u64,
    pub saved: Stamp,
    pub reason: String,
    /// The first apply of this revision that finished.
    pub applied: Option<Stamp>,
    /// Sorted by kind and name.
    pub manifests: Vec<Manifest>,
}

impl Revision {
    pub fn manifest(&self, kind: &str, name: &str) -> Option<&Manifest> {
        self.manifests.iter().find(|manifest| manifest.kind == kind && manifest.name == name)
    }
}
