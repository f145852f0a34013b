//! Which machines a group has, when each is a task of its own.

use std::collections::{BTreeMap, BTreeSet};

use cloudup_api::Group;
use itertools::Itertools;

use super::{Machine, MachineState, ZoneSizes, wanted_sizes};
use crate::Context;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub name: String,
    pub zone: String,
}

/// One move of a roll. Apart from it, every group keeps exactly the machines that it has.
#[derive(Clone, Debug)]
pub enum Move {
    Add { group: String, zone: String, count: u32 },
    Remove { names: BTreeSet<String> },
}

/// The values of [`Slot::zone`]: a group without zones has its region as the only one.
pub fn zones_of(group: &Group) -> &[String] {
    if group.zones.is_empty() { std::slice::from_ref(&group.region) } else { &group.zones }
}

/// The machines that the group should have. `existing` may hold those of any group.
pub fn slots(
    context: &Context<'_>,
    group: &Group,
    existing: &[Machine],
    name_limit: usize,
) -> Vec<Slot> {
    let own = existing.iter().filter(|it| it.group == group.name && it.is_standalone());
    let mut staying = own.clone().filter(|it| it.state != MachineState::Deleting).collect_vec();
    let (zones, mut to_add) = (zones_of(group), ZoneSizes::new());
    match context.roll {
        Some(Move::Remove { names }) => staying.retain(|machine| !names.contains(&machine.name)),
        Some(Move::Add { group: name, zone, count }) => {
            to_add.extend((*name == group.name).then(|| (zone.clone(), *count)));
        }
        None => {
            let mut live: ZoneSizes = zones.iter().map(|zone| (zone.clone(), 0)).collect();
            staying.iter().for_each(|it| *live.entry(it.zone.clone()).or_default() += 1);
            to_add = wanted_sizes(context, group, zones, live);
            staying = in_order_of_leaving(context, group, staying);
            staying.reverse();
            staying.retain(|machine| {
                let room = to_add.get_mut(&machine.zone).filter(|room| **room > 0);
                room.map(|room| *room -= 1).is_some()
            });
        }
    }
    // A machine that is gone keeps its name until its Node has gone too.
    let progress = context.ledger.rolls.progress.get(&group.name);
    let leaving = progress.into_iter().flat_map(|progress| progress.leaving_names());
    let taken: BTreeSet<&str> = own.map(|machine| machine.name.as_str()).chain(leaving).collect();
    let mut slots = staying
        .iter()
        .map(|it| Slot { name: it.name.clone(), zone: it.zone.clone() })
        .collect_vec();
    for (zone, count) in to_add {
        // Each zone draws its own numbers, because a roll adds to several zones at once.
        let first = (0..).zip(zones).find(|(_, it)| **it == zone).map_or(0, |(at, _)| at);
        let numbers = (first..).step_by(zones.len());
        let names = numbers.map(|number| context.names.machine(&group.name, number, name_limit));
        let free = names.filter(|name| !taken.contains(name.as_str())).take(count as usize);
        slots.extend(free.map(|name| Slot { name, zone: zone.clone() }));
    }
    slots.sort_by(|one, other| one.name.cmp(&other.name));
    slots
}

/// Who goes first when a group shrinks: the broken, those that a roll has begun on, the stale,
/// and then one from each zone in turn, the fullest first.
pub fn in_order_of_leaving<'a>(
    context: &Context<'_>,
    group: &Group,
    mut machines: Vec<&'a Machine>,
) -> Vec<&'a Machine> {
    let (rolls, wanted) = (&context.ledger.rolls, super::roll_hash(context, group));
    let progress = rolls.progress.get(&group.name);
    machines.sort_by_key(|machine| &machine.name);
    let mut seen: BTreeMap<&str, i64> = BTreeMap::new();
    let ranked = machines.into_iter().map(|machine| {
        let place_in_zone = seen.entry(&machine.zone).or_default();
        *place_in_zone += 1;
        let is_running = machine.state == MachineState::Running;
        let is_untouched = !progress.is_some_and(|it| it.is_leaving(&machine.id));
        let is_current = rolls.hash_of(machine) == Some(&wanted);
        ((is_running, is_untouched, is_current, -*place_in_zone), machine)
    });
    ranked.sorted_by_key(|(rank, _)| *rank).map(|(_, machine)| machine).collect()
}
