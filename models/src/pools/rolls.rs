//! What the ledger remembers about rolls.

use std::collections::{BTreeMap, BTreeSet};

use cloudup_api::{Config, Group, Role};
use cloudup_engine::FieldChange;
use cloudup_rollout::Progress;
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Fleet, Inputs, Machine, MachineState};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rolls {
    /// What is behind each hash that is in use.
    inputs: BTreeMap<String, Inputs>,
    /// Each group's hash at its last update.
    pub applied: BTreeMap<String, String>,
    /// How many stages of credential rotation each group has been asked to follow.
    credentials: BTreeMap<String, u32>,
    /// A stage of a credential rotation has begun and not ended.
    pub is_rotating: bool,
    /// Rolls that have not finished, by group.
    pub progress: BTreeMap<String, Progress>,
    /// The hashes of machines that were updated in place, by id. Their labels are out of date.
    pub renewed: BTreeMap<String, String>,
    /// For each group whose forced roll has not finished, the ids of the machines that it began with.
    pub forced: BTreeMap<String, BTreeSet<String>>,
    /// From the start of a control-plane roll until its members are seen healthy: the version
    /// that they ran before.
    pub unproven: Option<Version>,
    /// The control-plane groups at the last update, each with its size and zones.
    pub(super) members: BTreeMap<String, (u32, Vec<String>)>,
}

impl Rolls {
    pub fn inputs_of(&self, config: &Config, group: &Group) -> Inputs {
        Inputs::new(config, group, self.credentials.get(&group.name).copied().unwrap_or(0))
    }

    pub fn hash_of<'a>(&'a self, machine: &'a Machine) -> Option<&'a str> {
        self.renewed.get(&machine.id).or(machine.roll_hash.as_ref()).map(String::as_str)
    }

    pub fn built_from(&self, machine: &Machine) -> Option<&Inputs> {
        self.inputs.get(self.hash_of(machine)?)
    }

    /// Whether a machine was made for this role, and is not on its way out.
    pub fn runs_as(&self, machine: &Machine, role: Role) -> bool {
        machine.state != MachineState::Deleting
            && self.built_from(machine).is_some_and(|it| it.has_role(role))
    }

    /// What has changed in a group since its last update.
    pub(super) fn unapplied(&self, config: &Config, group: &Group) -> Vec<FieldChange> {
        let applied = self.applied.get(&group.name).and_then(|hash| self.inputs.get(hash));
        applied.map(|it| it.changes_to(&self.inputs_of(config, group))).unwrap_or_default()
    }

    /// How a machine differs from what is wanted. Empty if it is up to date.
    pub fn differences(&self, machine: &Machine, wanted: &Inputs) -> Vec<FieldChange> {
        match self.built_from(machine) {
            Some(inputs) => inputs.changes_to(wanted),
            None if self.hash_of(machine) == Some(&wanted.hash()) => Vec::new(),
            None => {
                let old = json!(self.hash_of(machine));
                vec![FieldChange::new("rollHash", old, wanted.hash().into())]
            }
        }
    }

    /// Asks the groups to follow the keys' latest revision, except those that postpone it.
    pub fn follow_rotation(&mut self, config: &Config, revision: u32) {
        self.credentials.retain(|name, _| config.group(name).is_some());
        for group in &config.groups {
            let followed = self.credentials.entry(group.name.clone()).or_insert(revision);
            if !group.rolling_update.postpone_rotation {
                *followed = revision;
            }
        }
    }

    /// Whether a machine was made before this revision of the keys.
    pub fn predates(&self, machine: &Machine, revision: u32) -> bool {
        self.built_from(machine).map_or(0, Inputs::credentials) < u64::from(revision)
    }

    /// Notes that an update is about to apply this group.
    pub fn record(&mut self, config: &Config, group: &Group) {
        let inputs = self.inputs_of(config, group);
        self.applied.insert(group.name.clone(), inputs.hash());
        self.inputs.insert(inputs.hash(), inputs);
    }

    /// Drops what no longer speaks of any group or machine.
    pub fn tidy(&mut self, config: &Config, machines: &[Machine], fleets: &[Fleet]) {
        let ids: BTreeSet<&String> = machines.iter().map(|machine| &machine.id).collect();
        self.renewed.retain(|id, _| ids.contains(id));
        self.forced.retain(|name, _| config.group(name).is_some());
        self.applied.retain(|name, _| config.group(name).is_some());
        let groups: BTreeSet<&String> = machines.iter().map(|machine| &machine.group).collect();
        self.progress.retain(|name, _| {
            name == super::CONTROL_PLANE || config.group(name).is_some() || groups.contains(name)
        });
        let carried = machines.iter().filter_map(|machine| machine.roll_hash.as_ref());
        let used = carried.chain(self.applied.values()).chain(self.renewed.values());
        let used: BTreeSet<&str> = used
            .map(String::as_str)
            .chain(fleets.iter().filter_map(|it| it.roll_hash.as_deref()))
            .collect();
        self.inputs.retain(|hash, _| used.contains(hash.as_str()));
    }
}
