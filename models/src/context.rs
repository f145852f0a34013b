use cloudup_api::{Cloud, Config, Role};
use cloudup_engine::Snapshot;

use crate::{
    Ledger,
    names::Names,
    pools::{Machine, Move},
};

/// Everything that a builder may look at.
pub struct Context<'a> {
    pub config: &'a Config,
    pub ledger: &'a Ledger,
    /// Empty in an offline check, where a missing fact is no error.
    pub snapshot: &'a Snapshot,
    pub names: Names,
    /// Leave out every step that contacts a machine or Kubernetes.
    pub cloud_only: bool,
    /// Set while a roll adds or removes machines.
    pub roll: Option<&'a Move>,
    /// Machines that the manifests no longer want, and that the plan leaves running.
    pub held: &'a [Machine],
}

impl<'a> Context<'a> {
    pub fn new(
        config: &'a Config,
        ledger: &'a Ledger,
        snapshot: &'a Snapshot,
        cloud_only: bool,
    ) -> Self {
        let names = Names::new(&config.name);
        Self { config, ledger, snapshot, names, cloud_only, roll: None, held: &[] }
    }

    pub(crate) fn held_in(&self, cloud: Cloud, role: Role) -> impl Iterator<Item = &Machine> {
        self.held.iter().filter(move |it| it.cloud == cloud && self.ledger.rolls.runs_as(it, role))
    }

    /// A held bastion counts, so that a forgotten file does not open SSH to every machine.
    pub(crate) fn has_bastion(&self, cloud: Cloud) -> bool {
        self.config.groups_in(cloud).any(|group| group.role == Role::Bastion)
            || self.held_in(cloud, Role::Bastion).next().is_some()
    }
}
