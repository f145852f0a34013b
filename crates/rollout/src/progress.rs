//! What a roll has to remember across a crash.
//!
//! A zone's target moves for two reasons: the roll, and an autoscaler. The roll writes down each of
//! its own moves first, so any other difference is the autoscaler's and becomes part of the size.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

use serde::{Deserialize, Serialize};

use crate::{Health, Member, View};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    pub(crate) zones: BTreeMap<String, Tally>,
    /// Machines taken out of service, by id.
    pub(crate) leaving: BTreeMap<String, Leaving>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// Where the target must end up.
    pub size: u32,
    /// Where the roll has put the target.
    pub target: u32,
    /// Where it was before, until the move is known to have happened.
    pub from: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Leaving {
    pub name: String,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// Left by an earlier run or a failed step, and perhaps still cordoned.
    Interrupted,
    Draining,
    Drained,
    Renewing,
    Removing,
}

impl Tally {
    fn size_at(&self, live: u32) -> u32 {
        let from = self.from.unwrap_or(self.target);
        let added = live.saturating_sub(from.max(self.target));
        let removed = from.min(self.target).saturating_sub(live);
        self.size.saturating_add(added).saturating_sub(removed)
    }

    pub fn move_to(&mut self, target: u32) {
        self.from.get_or_insert(self.target);
        self.target = target;
    }
}

impl Progress {
    pub fn is_empty(&self) -> bool {
        self.zones.is_empty() && self.leaving.is_empty()
    }

    /// A zone's live target, without what the roll added or took away.
    pub fn size(&self, zone: &str, live: u32) -> u32 {
        self.zones.get(zone).map_or(live, |tally| tally.size_at(live))
    }

    pub fn is_leaving(&self, id: &str) -> bool {
        self.leaving.contains_key(id)
    }

    /// The names of the machines that are out of service, or gone and not yet forgotten.
    pub fn leaving_names(&self) -> impl Iterator<Item = &str> {
        self.leaving.values().map(|leaving| leaving.name.as_str())
    }

    /// Notes that an update is about to move a zone's target from `live` to `size`.
    pub fn hand_over(&mut self, zone: &str, live: u32, size: u32) {
        if let Some(tally) = self.zones.get_mut(zone) {
            *tally = Tally { size, target: size, from: Some(live) };
        }
    }

    /// Notes that an update has brought every zone to its size.
    pub fn forget_sizes(&mut self) {
        self.zones.clear();
    }

    /// Notes that the last move of a zone's target has happened.
    pub fn settle(&mut self, zone: &str) {
        self.zones.get_mut(zone).into_iter().for_each(|tally| tally.from = None);
    }

    /// Notes that the last move lowered a zone's target by this much less than it meant to.
    pub(crate) fn fell_short(&mut self, zone: &str, by: u32) {
        self.zones.get_mut(zone).into_iter().for_each(|tally| tally.target += by);
    }

    pub fn advance(&mut self, id: &str, stage: Stage) {
        self.leaving.get_mut(id).into_iter().for_each(|leaving| leaving.stage = stage);
    }

    /// Notes that a machine has been released or forgotten.
    pub fn dismiss(&mut self, id: &str) {
        self.leaving.remove(id);
    }

    /// Takes stock when nothing that was started is still running, and may or may not have happened.
    pub fn resume(&mut self, view: &View) {
        self.zones.retain(|zone, _| view.zones.contains_key(zone));
        for (zone, tally) in &mut self.zones {
            let live = view.zones.get(zone).map_or(0, |zone| zone.target);
            let from = tally.from.take().unwrap_or(tally.target);
            tally.target = live.clamp(from.min(tally.target), from.max(tally.target));
        }
        // A cloud can take a deletion off the target well before the machine shows it.
        let mut uncounted: BTreeMap<&str, u32> = BTreeMap::new();
        let listed = view.members.iter().filter(|member| member.health != Health::Deleting);
        listed.clone().for_each(|member| *uncounted.entry(&member.zone).or_default() += 1);
        for (zone, count) in &mut uncounted {
            *count = count.saturating_sub(view.zones.get(*zone).map_or(0, |zone| zone.target));
        }
        let mut going = BTreeSet::new();
        for member in listed.filter(|member| self.stage(member) == Some(Stage::Removing)) {
            if let Some(count @ 1..) = uncounted.get_mut(member.zone.as_str()) {
                *count -= 1;
                going.insert(&member.id);
            }
        }
        for (_, leaving) in self.leaving.iter_mut().filter(|(id, _)| !going.contains(id)) {
            leaving.stage = Stage::Interrupted;
        }
    }

    /// Takes in what others have done to the targets.
    pub(crate) fn follow(&mut self, view: &View, bounds: &RangeInclusive<u32>) {
        for (name, zone) in &view.zones {
            let tally = Tally { size: zone.size, target: zone.target, from: None };
            self.zones.entry(name.clone()).or_insert(tally);
        }
        let mut total = self.total();
        for (name, tally) in &mut self.zones {
            let Some(live) = view.zones.get(name).map(|zone| zone.target) else { continue };
            if tally.from.is_some() && live != tally.target {
                continue;
            }
            let others = total.saturating_sub(tally.size);
            let least = bounds.start().saturating_sub(others).min(tally.size);
            let most = bounds.end().saturating_sub(others).max(tally.size);
            let size = tally.size_at(live).clamp(least, most);
            *tally = Tally { size, target: live, from: None };
            total = others.saturating_add(size);
        }
    }

    pub(crate) fn total(&self) -> u32 {
        self.zones.values().fold(0, |sum, tally| sum.saturating_add(tally.size))
    }

    pub(crate) fn stage(&self, member: &Member) -> Option<Stage> {
        self.leaving.get(&member.id).map(|leaving| leaving.stage)
    }

    /// Whether a machine no longer counts towards its zone's target.
    pub(crate) fn is_going(&self, member: &Member) -> bool {
        member.health == Health::Deleting || self.stage(member) == Some(Stage::Removing)
    }
}
