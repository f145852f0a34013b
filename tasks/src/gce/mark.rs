//! The evidence that a resource is a cluster's. It goes in the description, which every kind has
//! and which is set by the call that creates it.

use std::collections::BTreeMap;

use cloudup_engine::Owner;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::owners::{other_cluster, stranger};

/// Starts the keys of the labels that cloudup sets for itself.
pub const LABEL_PREFIX: &str = "cloudup-";
pub(super) const CLUSTER_LABEL: &str = "cloudup-cluster";
pub(super) const ID_LABEL: &str = "cloudup-id";
pub(super) const ROLL_LABEL: &str = "cloudup-roll";
pub(super) const TEMPLATE_LABEL: &str = "cloudup-template";

const VERSION: u32 = 1;
/// A service account's description has room for 256 bytes.
const LONGEST_CLUSTER: usize = 150;

#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub cluster: String,
    /// The random id in the ledger.
    pub id: String,
    /// Starts the name of everything but machines, and differs between clusters.
    pub prefix: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Mark {
    cloudup: u32,
    cluster: String,
    prefix: String,
    id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// What a reader needs and Google does not give back.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub notes: BTreeMap<String, String>,
}

impl Mark {
    /// Any other description gives a mark that is nobody's.
    pub fn read(description: &str) -> Self {
        serde_json::from_str(description).unwrap_or_default()
    }

    pub fn of_group(self, group: &str) -> Self {
        Self { group: Some(group.to_owned()), ..self }
    }

    pub fn with(mut self, key: &str, note: impl Into<String>) -> Self {
        self.notes.insert(key.to_owned(), note.into());
        self
    }

    pub fn note(&self, key: &str) -> &str {
        self.notes.get(key).map_or("", String::as_str)
    }

    pub fn written(&self) -> String {
        json!(self).to_string()
    }
}

impl Identity {
    pub(super) fn mark(&self) -> Mark {
        Mark {
            cloudup: VERSION,
            cluster: self.cluster.chars().take(LONGEST_CLUSTER).collect(),
            prefix: self.prefix.clone(),
            id: self.id.clone(),
            ..Mark::default()
        }
    }

    pub(super) fn owner(&self, mark: &Mark) -> Owner {
        if mark.cloudup == 0 {
            stranger()
        } else if mark.prefix == self.prefix && mark.id == self.id {
            Owner::Ours
        } else {
            other_cluster(&mark.cluster, &mark.id)
        }
    }

    /// For machines and disks, which a managed group makes without a description.
    pub(super) fn labels(&self) -> [(String, String); 2] {
        [(CLUSTER_LABEL.into(), self.prefix.clone()), (ID_LABEL.into(), self.id.clone())]
    }
}
