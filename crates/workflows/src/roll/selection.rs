//! The groups and machines that a request picks out.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use cloudup_api::{Config, Group};
use cloudup_kubernetes::nodes;
use cloudup_models::pools::Machine;

use super::{Choice, Request, watch::Nodes};
use crate::{
    roster::Rosters,
    update::{Intent, selected_groups},
};

pub(super) struct Selection {
    /// Absent for all of them.
    groups: Option<BTreeSet<String>>,
    /// The id of the one machine to replace.
    only: Option<String>,
    /// The ids of each group's machines that this roll or an unfinished one forces.
    pub forced: BTreeMap<String, BTreeSet<String>>,
}

impl Selection {
    pub fn new(
        request: &Request,
        intent: &Intent,
        rosters: &Rosters,
        nodes: Option<&Nodes>,
    ) -> Result<Self> {
        let Intent { config, ledger, .. } = intent;
        let groups = selected_groups(config, &request.groups, &request.roles)?;
        let mut selection = Self { groups, only: None, forced: ledger.rolls.forced.clone() };
        match &request.choice {
            Choice::Stale => {}
            Choice::One { machine, .. } => {
                let machine = find(machine, config, rosters, nodes)?;
                selection.groups = Some(BTreeSet::from([machine.group.clone()]));
                selection.only = Some(machine.id.clone());
            }
            Choice::All => selection.force(config, rosters),
        }
        Ok(selection)
    }

    /// An unfinished roll's ids are kept, so that running it again spares the new machines.
    fn force(&mut self, config: &Config, rosters: &Rosters) {
        for Group { name, .. } in self.groups(config) {
            let ids: BTreeSet<_> = rosters.of(name).staying().map(|it| it.id.clone()).collect();
            if !ids.is_empty() {
                self.forced.entry(name.clone()).or_insert(ids);
            }
        }
    }

    /// In the order in which they roll.
    pub fn groups<'a>(&self, config: &'a Config) -> Vec<&'a Group> {
        let mut groups: Vec<&Group> = config.groups.iter().collect();
        groups.retain(|group| self.groups.as_ref().is_none_or(|only| only.contains(&group.name)));
        groups.sort_by_key(|group| group.role);
        groups
    }

    pub fn is_single(&self) -> bool {
        self.only.is_some()
    }

    /// Why the machine goes whatever it was built from, if it does.
    pub fn reason(&self, machine: &Machine) -> Option<&'static str> {
        match &self.only {
            Some(id) => (*id == machine.id).then_some("chosen by name"),
            None => self.forced.get(&machine.group)?.contains(&machine.id).then_some("forced"),
        }
    }
}

fn find<'a>(
    named: &str,
    config: &Config,
    rosters: &'a Rosters,
    nodes: Option<&Nodes>,
) -> Result<&'a Machine> {
    let is_named = |machine: &&Machine| {
        let node = nodes.and_then(|nodes| nodes.of(machine)).map(nodes::name);
        [&machine.name, &machine.id, &machine.provider_id].iter().any(|it| *it == named)
            || node == Some(named)
    };
    let mut machines = config.groups.iter().flat_map(|group| rosters.of(&group.name).staying());
    machines.find(is_named).with_context(|| {
        format!("{} has no machine {named}\nhelp: `cloudup get instances` lists them", config.name)
    })
}
