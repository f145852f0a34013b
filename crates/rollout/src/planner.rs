//! Decides what to start next. Pure: no network, clock or randomness.
//!
//! There are no batches. Each call fills whatever room the budget has, so a machine starts as soon
//! as another has made way.

use std::collections::{BTreeMap, HashMap};

use crate::{
    Health, Member, Policy, Progress, Stage, Strategy, View,
    census::{ZoneCensus, census, count, is_broken},
    progress::Leaving,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Grow { zone: String, by: u32 },
    Withdraw { zone: String, by: u32 },
    Drain(Member),
    Renew(Member),
    Remove { zone: String, members: Vec<Member> },
    Release { id: String, name: String },
    Forget { id: String, name: String },
}

/// Something outside the roll's hands that has to happen.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    /// For the machine with this id to be ready.
    Ready(String),
    /// For the machine with this id to be gone.
    Gone(String),
    /// For this zone to reach its target.
    Machines(String),
}

#[derive(Debug)]
pub struct Next {
    /// To be stored before any action starts.
    pub progress: Progress,
    pub actions: Vec<Action>,
    pub waits: Vec<Wait>,
    pub is_done: bool,
}

pub fn next(view: &View, progress: &Progress, policy: &Policy) -> Next {
    let mut progress = progress.clone();
    progress.follow(view, &policy.bounds);
    let mut actions = see_off(view, &mut progress, policy);
    let zones = census(view, &progress);
    let mut planner = Planner::new(zones, progress, policy);
    let is_done = planner.is_done();
    planner.drain_what_may_go(&mut actions);
    planner.grow(&mut actions);
    planner.withdraw(&mut actions);
    let waits = planner.waits(view);
    Next { progress: planner.progress, actions, waits, is_done }
}

/// Takes each machine that is out of service to its next stage.
fn see_off(view: &View, progress: &mut Progress, policy: &Policy) -> Vec<Action> {
    let members: HashMap<&str, &Member> = view.members.iter().map(|it| (&*it.id, it)).collect();
    let mut actions = Vec::new();
    // Another member may have failed during the drain.
    let (size, is_quorum) = (i64::from(progress.total()), policy.strategy == Strategy::Quorum);
    let voters =
        count(view.members.iter().filter(|it| !is_broken(it) && !progress.is_leaving(&it.id)));
    let needs_every_vote = is_quorum && voters <= size / 2 && voters < size - 1;
    let mut removals: BTreeMap<&str, Vec<Member>> = BTreeMap::new();
    for (id, leaving) in &mut progress.leaving {
        let (id, name) = (id.clone(), leaving.name.clone());
        let Some(&member) = members.get(&*id) else {
            // The name may have passed to its replacement.
            let is_reused = view.members.iter().any(|it| it.name == name);
            actions.push(if is_reused {
                Action::Release { id, name }
            } else {
                Action::Forget { id, name }
            });
            continue;
        };
        let is_in_place = policy.strategy == Strategy::InPlace;
        let is_moving = progress.zones.get(&member.zone).is_some_and(|it| it.from.is_some());
        match leaving.stage {
            _ if member.health == Health::Deleting => {}
            // It goes back into service, and is chosen again if the budget still allows.
            Stage::Interrupted => actions.push(Action::Release { id, name }),
            Stage::Drained if needs_every_vote && member.health != Health::Down => {
                actions.push(Action::Release { id, name });
            }
            Stage::Drained if is_in_place && member.stale => {
                leaving.stage = Stage::Renewing;
                actions.push(Action::Renew(member.clone()));
            }
            Stage::Drained if !is_moving => {
                leaving.stage = Stage::Removing;
                removals.entry(&member.zone).or_default().push(member.clone());
            }
            _ => {}
        }
    }
    for (zone, members) in removals {
        if let Some(tally) = progress.zones.get_mut(zone) {
            let fewer = u32::try_from(members.len()).unwrap_or(u32::MAX);
            tally.move_to(tally.target.saturating_sub(fewer));
        }
        actions.push(Action::Remove { zone: zone.to_owned(), members });
    }
    actions
}

struct Planner<'a> {
    zones: BTreeMap<&'a str, ZoneCensus<'a>>,
    progress: Progress,
    strategy: Strategy,
    size: i64,
    surge: i64,
    unavailable: i64,
    /// Whether a machine has worked with the new configuration.
    is_proven: bool,
}

impl<'a> Planner<'a> {
    fn new(zones: BTreeMap<&'a str, ZoneCensus<'a>>, progress: Progress, policy: &Policy) -> Self {
        let size = progress.total();
        let is_proven = zones.values().flat_map(|zone| &zone.fresh).any(|it| !is_broken(it));
        let (surge, unavailable) = match policy.budget(size) {
            budget if is_proven => budget,
            (0, _) => (0, 1),
            _ => (1, 0),
        };
        let (size, surge, unavailable) = (size.into(), surge.into(), unavailable.into());
        Self { zones, progress, strategy: policy.strategy, size, surge, unavailable, is_proven }
    }

    fn sum(&self, of: impl Fn(&ZoneCensus<'a>) -> i64) -> i64 {
        self.zones.values().map(of).sum()
    }

    fn is_done(&self) -> bool {
        let is_settled = |zone: &ZoneCensus<'_>| {
            zone.stale.is_empty() && zone.missing() == 0 && zone.unsettled() == 0 && !zone.is_moving
        };
        self.progress.leaving.is_empty() && self.zones.values().all(is_settled)
    }

    fn drain_what_may_go(&mut self, actions: &mut Vec<Action>) {
        // A machine on its way back into service would be miscounted.
        if actions.iter().any(|action| matches!(action, Action::Release { .. })) {
            return;
        }
        while let Some(member) = self.take_next() {
            let leaving = Leaving { name: member.name.clone(), stage: Stage::Draining };
            self.progress.leaving.insert(member.id.clone(), leaving);
            actions.push(Action::Drain(member.clone()));
        }
    }

    /// Broken machines go first, then those of the zone that can best spare one.
    fn take_next(&mut self) -> Option<&'a Member> {
        let candidates = self.zones.values().filter_map(|zone| Some((zone, candidate(zone)?)));
        let (zone, member) = candidates
            .filter(|(_, member)| self.strategy != Strategy::InPlace || !is_broken(member))
            .max_by_key(|(zone, it)| (is_broken(it), zone.ready - zone.size, zone.stale.len()))?;
        if !self.may_take(zone, member) {
            return None;
        }
        let zone = self.zones.get_mut(member.zone.as_str())?;
        zone.ready -= i64::from(!is_broken(member));
        zone.leaving += 1;
        if member.stale { zone.stale.pop() } else { zone.fresh.pop() }
    }

    fn may_take(&self, zone: &ZoneCensus<'_>, member: &Member) -> bool {
        let ready = self.sum(|zone| zone.ready);
        if !is_broken(member) {
            return ready > self.size - self.unavailable;
        }
        // A machine that only looks broken may still be voting.
        let may_vote = self.strategy == Strategy::Quorum && member.health != Health::Down;
        if may_vote && self.size > 1 && ready <= self.size / 2 {
            return false;
        }
        // Taking a broken machine costs no capacity, but a fault that makes them all look broken
        // must not cost them all.
        zone.surplus() > 0 || self.sum(ZoneCensus::unsettled) < self.surge + self.unavailable
    }

    fn grow(&mut self, actions: &mut Vec<Action>) {
        let mut growth: BTreeMap<&str, u32> = BTreeMap::new();
        while self.sum(ZoneCensus::machines) < self.size + self.surge {
            let may_surge = self.is_proven || self.sum(ZoneCensus::unsettled) == 0;
            let neediest = self.zones.iter_mut().filter(|(_, zone)| {
                let is_short = zone.surplus() + zone.leaving < 0;
                zone.missing() > 0 && (is_short || (may_surge && self.surge > 0))
            });
            // Waiting for a zone that is moving keeps its slot from going to another.
            let neediest = neediest.min_by_key(|(_, zone)| (zone.surplus(), -zone.missing()));
            let Some((name, zone)) = neediest else { break };
            zone.pending += 1;
            if !zone.is_moving {
                *growth.entry(name).or_default() += 1;
            }
        }
        for (zone, by) in growth {
            let Some(tally) = self.progress.zones.get_mut(zone) else { continue };
            tally.move_to(tally.target.saturating_add(by));
            actions.push(Action::Grow { zone: zone.to_owned(), by });
        }
    }

    /// Takes back requests for machines that never came, once their zone is full without them.
    fn withdraw(&mut self, actions: &mut Vec<Action>) {
        for (name, zone) in self.zones.iter().filter(|(_, zone)| !zone.is_moving) {
            let Ok(by @ 1..) = u32::try_from(zone.pending.min(-zone.missing())) else { continue };
            let Some(tally) = self.progress.zones.get_mut(*name) else { continue };
            tally.move_to(tally.target.saturating_sub(by));
            actions.push(Action::Withdraw { zone: (*name).to_owned(), by });
        }
    }

    fn waits(&self, view: &View) -> Vec<Wait> {
        let short = self.zones.iter().filter(|(_, zone)| zone.pending > 0);
        let going = view.members.iter().filter(|member| self.progress.is_going(member));
        let is_stuck = self.strategy != Strategy::Replace && self.sum(ZoneCensus::unsettled) == 0;
        let broken = self.zones.values().flat_map(|zone| {
            let stale = zone.stale.iter().filter(move |_| is_stuck);
            zone.fresh.iter().chain(stale).filter(|member| is_broken(member))
        });
        (broken.map(|member| Wait::Ready(member.id.clone())))
            .chain(short.map(|(name, _)| Wait::Machines((*name).to_owned())))
            .chain(going.map(|member| Wait::Gone(member.id.clone())))
            .collect()
    }
}

/// A stale machine, or else one that the zone has no room for.
fn candidate<'a>(zone: &ZoneCensus<'a>) -> Option<&'a Member> {
    let has_extra = count(&zone.fresh) > zone.size;
    zone.stale.last().or(zone.fresh.last().filter(|_| has_extra)).copied()
}
