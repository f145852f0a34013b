//! A cluster's machines and fleets, sorted into their groups once.

use std::collections::BTreeMap;

use cloudup_api::Group;
use cloudup_models::pools::{Fleet, Machine, MachineState};

/// What one group has in the clouds.
#[derive(Default)]
pub struct Roster {
    /// In the order of their names.
    pub machines: Vec<Machine>,
    pub fleets: Vec<Fleet>,
}

impl Roster {
    pub fn staying(&self) -> impl Iterator<Item = &Machine> + Clone {
        self.machines.iter().filter(|machine| machine.state != MachineState::Deleting)
    }

    pub fn running(&self) -> usize {
        self.machines.iter().filter(|machine| machine.state == MachineState::Running).count()
    }

    /// How many machines should be running. An autoscaler may have raised that above `minSize`.
    pub fn due(&self, group: &Group) -> usize {
        self.fleets.iter().map(|fleet| fleet.target).sum::<u32>().max(group.min_size) as usize
    }
}

pub struct Rosters(BTreeMap<String, Roster>);

impl Rosters {
    pub fn new(mut machines: Vec<Machine>, fleets: Vec<Fleet>) -> Self {
        let mut groups = BTreeMap::<String, Roster>::new();
        machines.sort_by(|one, other| one.name.cmp(&other.name));
        for machine in machines {
            groups.entry(machine.group.clone()).or_default().machines.push(machine);
        }
        for fleet in fleets {
            groups.entry(fleet.group.clone()).or_default().fleets.push(fleet);
        }
        Self(groups)
    }

    pub fn of(&self, group: &str) -> &Roster {
        static EMPTY: Roster = Roster { machines: Vec::new(), fleets: Vec::new() };
        self.0.get(group).unwrap_or(&EMPTY)
    }

    /// Group by group.
    pub fn machines(&self) -> impl Iterator<Item = &Machine> {
        self.0.values().flat_map(|roster| &roster.machines)
    }

    pub fn fleets(&self) -> impl Iterator<Item = &Fleet> {
        self.0.values().flat_map(|roster| &roster.fleets)
    }
}
