//! Turns decisions into steps, each with its own prerequisites.
//!
//! Creates and updates follow the wanted graph. Deletes follow the found graph in reverse, after
//! the updates that let go of them.

use std::collections::{BTreeMap, HashMap};

use super::{Action, Operation, PlannedStep, Planner, Refusal, order, wanted::Task};
use crate::{Holds, Key};

struct Schedule<'a> {
    planner: &'a Planner<'a>,
    steps: Vec<PlannedStep>,
    writes: HashMap<&'a Key, usize>,
    deletes: BTreeMap<&'a Key, usize>,
}

pub(super) fn schedule<'a>(
    planner: &'a Planner<'a>,
    tasks: &[Task<'_>],
) -> Result<Vec<PlannedStep>, Refusal> {
    let mut schedule = Schedule::new(planner);
    schedule.follow_wanted_graph(tasks);
    schedule.follow_found_graph();
    // A replacement that must delete first can contradict the wish to create first.
    let mut cautious = schedule.steps.clone();
    for (delete, create) in schedule.creations_before_deletions() {
        cautious[delete].after.push(create);
    }
    with_chains(cautious).or_else(|_| with_chains(schedule.steps))
}

impl<'a> Schedule<'a> {
    fn new(planner: &'a Planner<'a>) -> Self {
        let mut this =
            Self { planner, steps: Vec::new(), writes: HashMap::new(), deletes: BTreeMap::new() };
        for (change, (key, decision)) in planner.decisions.iter().enumerate() {
            let operations: &[Operation] = match decision.change.action {
                Action::Create => &[Operation::Create],
                Action::Update => &[Operation::Update],
                Action::Replace => &[Operation::Delete, Operation::Create],
                Action::Delete => &[Operation::Delete],
                Action::Held => &[],
            };
            operations.iter().for_each(|operation| this.add(*operation, key, change));
        }
        this
    }

    fn add(&mut self, operation: Operation, key: &'a Key, change: usize) {
        let after = self.deletes.get(key).into_iter().copied().collect();
        let (seconds, lock) = if operation == Operation::Delete {
            self.deletes.insert(key, self.steps.len());
            let found = self.planner.existing.get(key);
            found.map(|found| (found.seen.kind.seconds.1, found.seen.spec.lock()))
        } else {
            self.writes.insert(key, self.steps.len());
            let node = self.planner.graph.node(key);
            node.map(|node| (node.kind.seconds.0, node.spec.as_ref().and_then(|it| it.lock())))
        }
        .unwrap_or_default();
        let (key, chain) = (key.clone(), seconds.max(1));
        self.steps.push(PlannedStep { operation, key, change, after, chain, lock });
    }

    fn follow_wanted_graph(&mut self, tasks: &[Task<'_>]) {
        // The steps after which each task is settled: its own, or else those that it waits for.
        let mut settled: Vec<Vec<usize>> = vec![Vec::new(); tasks.len()];
        for task in tasks {
            let mut waits: Vec<usize> =
                task.needs.iter().flat_map(|need| &settled[*need]).copied().collect();
            waits.sort_unstable();
            waits.dedup();
            if let Some(step) = self.writes.get(&task.node.key) {
                self.steps[*step].after.append(&mut waits);
                waits.push(*step);
            }
            for delete in task.node.before.iter().filter_map(|later| self.deletes.get(later)) {
                self.steps[*delete].after.extend(&waits);
            }
            settled[task.index] = waits;
        }
    }

    fn follow_found_graph(&mut self) {
        for (user, found) in &self.planner.existing {
            let Some(lets_go) = self.deletes.get(user).or(self.writes.get(user)) else { continue };
            for delete in found.uses.iter().filter_map(|used| self.deletes.get(used)) {
                self.steps[*delete].after.push(*lets_go);
            }
        }
    }

    /// A successor comes before its predecessor goes, and a group that moves gains its new
    /// machines before it loses the old.
    fn creations_before_deletions(&self) -> Vec<(usize, usize)> {
        let mut pairs = Vec::new();
        let mut by_group: HashMap<&str, Vec<usize>> = HashMap::new();
        for node in &self.planner.graph.nodes {
            let Some(write) = self.writes.get(&node.key) else { continue };
            let old = node.succeeds.as_ref().and_then(|old| self.deletes.get(old));
            pairs.extend(old.map(|delete| (*delete, *write)));
            if let Some(group) =
                node.group.as_deref().filter(|_| node.kind.holds == Holds::Machines)
            {
                by_group.entry(group).or_default().push(*write);
            }
        }
        for (key, delete) in &self.deletes {
            let seen = self.planner.existing.get(*key).map(|found| &found.seen);
            let group = seen.filter(|seen| seen.holds == Holds::Machines).and_then(|it| it.group);
            let writes = group.and_then(|group| by_group.get(group)).into_iter().flatten();
            let grows = |write: &&usize| self.steps[**write].operation == Operation::Create;
            pairs.extend(writes.filter(grows).map(|write| (*delete, *write)));
        }
        pairs
    }
}

/// Adds to each step's own time that of the longest chain behind it.
fn with_chains(mut steps: Vec<PlannedStep>) -> Result<Vec<PlannedStep>, Refusal> {
    for step in &mut steps {
        step.after.sort_unstable();
        step.after.dedup();
    }
    let needs = steps.iter().map(|step| step.after.as_slice());
    let order = order::sorted(needs, |at| format!("{:?} {}", steps[at].operation, steps[at].key))?;
    let mut behind = vec![0; steps.len()];
    for at in order.into_iter().rev() {
        let step = &mut steps[at];
        step.chain = step.chain.saturating_add(behind[at]);
        step.after.iter().for_each(|first| behind[*first] = step.chain.max(behind[*first]));
    }
    Ok(steps)
}
