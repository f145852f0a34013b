//! Small plans, for a roll that makes or deletes a few machines and must touch nothing else.

use std::collections::{BTreeMap, BTreeSet};

use super::{Action, Change, Decision, Operation, Plan, PlannedStep};
use crate::{Key, Owner, Snapshot};

impl Plan {
    /// The chosen steps, the steps that follow from them and pass `follows`, and all that those
    /// need first.
    pub fn part(
        &self,
        chosen: impl Fn(&PlannedStep, &Change) -> bool,
        follows: impl Fn(&PlannedStep) -> bool,
    ) -> Self {
        let dependents = self.dependents();
        let steps = &self.steps;
        let seeds =
            (0..steps.len()).filter(|at| chosen(&steps[*at], &self.changes[steps[*at].change]));
        let later =
            |at: usize| dependents[at].iter().copied().filter(|it| follows(&steps[*it])).collect();
        let kept = closure(closure(seeds, later), |at| steps[at].after.clone());
        let place: BTreeMap<usize, usize> = kept.iter().copied().zip(0..).collect();
        let renumbered = |at: &usize| {
            let after = steps[*at].after.iter().map(|first| place[first]).collect();
            PlannedStep { after, change: place[at], ..steps[*at].clone() }
        };
        Self {
            changes: kept.iter().map(|at| self.changes[steps[*at].change].clone()).collect(),
            steps: kept.iter().map(renumbered).collect(),
            label_keys: self.label_keys.clone(),
            ..Self::default()
        }
    }

    /// Deletes those of these resources that are ours, and leaves whatever uses them.
    pub fn deleting(snapshot: &Snapshot, keys: &[&Key]) -> Self {
        let mut plan = Self::default();
        for &key in keys {
            let seen = snapshot.observed(key).map(|found| found.seen());
            let Some(seen) = seen.filter(|seen| *seen.owner == Owner::Ours) else { continue };
            let (operation, change) = (Operation::Delete, plan.changes.len());
            plan.changes.push(Decision::new(Action::Delete, seen.kind, key, seen.group).change);
            plan.steps.push(PlannedStep {
                operation,
                key: key.clone(),
                change,
                after: Vec::new(),
                chain: 1,
                lock: None,
            });
        }
        plan
    }
}

fn closure(
    seeds: impl IntoIterator<Item = usize>,
    neighbours: impl Fn(usize) -> Vec<usize>,
) -> BTreeSet<usize> {
    let mut open: Vec<usize> = seeds.into_iter().collect();
    let mut reached = BTreeSet::new();
    while let Some(at) = open.pop() {
        if reached.insert(at) {
            open.extend(neighbours(at));
        }
    }
    reached
}
