//! Small plans, for a roll that makes or deletes a few machines and must touch nothing else.

use std::collections::{BTreeMap, BTreeSet};

use super::{Action, Change, Operation, Plan, PlannedStep};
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

    /// Deletes one of our resources, and leaves whatever uses it.
    pub fn deleting(snapshot: &Snapshot, key: &Key) -> Self {
        let seen = snapshot.observed(key).map(|found| found.seen());
        let Some(seen) = seen.filter(|seen| *seen.owner == Owner::Ours) else {
            return Self::default();
        };
        let change = Change {
            action: Action::Delete,
            kind: seen.kind.name,
            name: key.name().to_owned(),
            group: None,
            headline: String::new(),
            fields: Vec::new(),
            reason: None,
            succeeds: None,
        };
        let (operation, key) = (Operation::Delete, key.clone());
        let step =
            PlannedStep { operation, key, change: 0, after: Vec::new(), chain: 1, lock: None };
        Self { changes: vec![change], steps: vec![step], ..Self::default() }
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
