//! What a roll says of each group and machine: whether it is stale, and why.

use std::collections::BTreeMap;

use cloudup_api::{Group, Role};
use cloudup_engine::FieldChange;
use cloudup_kubernetes::{
    nodes::{self, Node},
    objects::CERTIFICATES_EXPIRE,
};
use cloudup_models::{
    Ledger,
    pools::{CONTROL_PLANE, Inputs, Machine, guards},
};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{selection::Selection, watch::Nodes};
use crate::roster::Roster;

/// Machines renew their own certificates well before this.
const NEAR_EXPIRY: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupStatus {
    pub name: String,
    pub role: &'static str,
    pub min_size: u32,
    pub max_size: u32,
    pub in_place: bool,
    /// False when the stored manifests are ahead of the cloud.
    #[serde(rename = "applied")]
    pub is_applied: bool,
    /// An earlier roll left work unfinished.
    #[serde(rename = "interrupted")]
    pub is_interrupted: bool,
    pub machines: Vec<MachineStatus>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineStatus {
    #[serde(flatten)]
    pub machine: Machine,
    /// Whether this roll replaces it.
    pub stale: bool,
    /// How it differs from the manifests.
    pub changes: Vec<FieldChange>,
    /// Any other reason to replace it.
    pub reason: Option<String>,
    /// Absent when Kubernetes was not asked.
    pub ready: Option<bool>,
    /// The version that its kubelet reports.
    pub version: Option<String>,
}

impl GroupStatus {
    pub fn stale(&self) -> impl Iterator<Item = &MachineStatus> {
        self.machines.iter().filter(|machine| machine.stale)
    }

    pub fn has_work(&self) -> bool {
        self.is_interrupted || self.stale().next().is_some()
    }
}

/// What a status is judged by.
pub(super) struct Facts<'a> {
    pub ledger: &'a Ledger,
    /// Each group's roll hash at its last update. Planning has overwritten those in `ledger`.
    pub applied: BTreeMap<String, String>,
    pub nodes: Option<&'a Nodes>,
    pub selection: &'a Selection,
}

impl Facts<'_> {
    pub fn group(&self, group: &Group, roster: &Roster, wanted: &Inputs) -> GroupStatus {
        let (rolls, hash, machines) = (&self.ledger.rolls, wanted.hash(), roster.staying());
        let pool = if group.role == Role::ControlPlane { CONTROL_PLANE } else { &group.name };
        let mut nodes = machines.clone().filter_map(|machine| self.nodes?.of(machine));
        let is_marked = group.rolling_update.drain_and_terminate && nodes.any(nodes::is_marked);
        // A member that is made before its disk has the latest keys would never take them up.
        let record = &self.ledger.cluster;
        let revision = record.revisions.unwrap_or_default().control_plane;
        let mut deliveries = machines.clone().filter_map(|machine| record.keys.get(&machine.name));
        let has_keys = deliveries.all(|delivery| delivery.revision == revision);
        GroupStatus {
            name: group.name.clone(),
            role: group.role.slug(),
            min_size: group.min_size,
            max_size: group.max_size,
            in_place: guards::updates_in_place(group),
            is_applied: self.applied.get(&group.name) == Some(&hash)
                && has_keys
                && roster.fleets.iter().all(|fleet| fleet.roll_hash.as_ref() == Some(&hash)),
            is_interrupted: is_marked
                || rolls.progress.contains_key(pool)
                || rolls.forced.contains_key(&group.name)
                || (pool == CONTROL_PLANE && rolls.unproven.is_some()),
            machines: machines.map(|machine| self.machine(group, machine, wanted)).collect(),
        }
    }

    fn machine(&self, group: &Group, machine: &Machine, wanted: &Inputs) -> MachineStatus {
        let nodes = self.nodes.filter(|_| group.role != Role::Bastion);
        let node = nodes.and_then(|nodes| nodes.of(machine));
        let changes = self.ledger.rolls.differences(machine, wanted);
        let is_single = self.selection.is_single();
        let reason = self.selection.reason(machine).map(str::to_owned);
        let reason = reason.or_else(|| own_reason(node.filter(|_| !is_single)?));
        MachineStatus {
            machine: machine.clone(),
            stale: reason.is_some() || (!is_single && !changes.is_empty()),
            changes,
            reason,
            version: node.and_then(nodes::kubelet_version).map(str::to_owned),
            ready: nodes.map(|_| node.is_some_and(cloudup_kubernetes::validate::is_ready)),
        }
    }
}

fn own_reason(node: &Node) -> Option<String> {
    if nodes::needs_update(node) {
        return Some("annotated needs-update".to_owned());
    }
    let expires = node.metadata.annotations.as_ref()?.get(CERTIFICATES_EXPIRE)?;
    let expires: Timestamp = expires.parse().ok()?;
    (Timestamp::now().duration_until(expires) < NEAR_EXPIRY)
        .then(|| format!("certificates expire at {expires}"))
}
