//! What has been given to the cluster so far. It holds no secret.

use std::collections::BTreeMap;

use cloudup_pki::Keyring;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// Absent until the cluster has keys.
    pub revisions: Option<Revisions>,
    /// The one disk that may found the cluster. Written before that disk is told.
    pub founder: Option<String>,
    pub founded: bool,
    /// By machine.
    pub keys: BTreeMap<String, Delivery>,
    pub host_keys: BTreeMap<String, HostKeys>,
    /// The id of each machine that has had a join token.
    pub admitted: BTreeMap<String, String>,
    pub settings: Option<Applied>,
}

/// How often each part of the keyring has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Revisions {
    pub authority: u32,
    pub control_plane: u32,
    pub join: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub disk: String,
    pub revision: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostKeys {
    pub machine: String,
    pub keys: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Applied {
    pub network: BTreeMap<String, String>,
    pub nodes: BTreeMap<String, String>,
    pub addons: BTreeMap<String, String>,
    pub join_token: Option<u32>,
}

impl Revisions {
    pub fn of(keyring: &Keyring) -> Self {
        Self {
            authority: keyring.kubernetes.revision,
            control_plane: keyring.control_plane_revision(),
            join: keyring.join.revision,
        }
    }
}

impl Record {
    /// After a restore the cluster holds older settings, so the next update writes them again.
    pub fn forget_settings(&mut self) {
        if let Some(applied) = &mut self.settings {
            *applied = Applied { network: applied.network.clone(), ..Applied::default() };
        }
    }
}
