//! Decides what to do. Pure: no network, clock or randomness.
//!
//! Each pass has its own file: `wanted` orders the tasks, `decide` compares each with what was
//! found, `unwanted` picks what to delete and what to hold, and `steps` schedules the result.

mod decide;
mod error;
mod order;
mod part;
mod steps;
mod unwanted;
mod wanted;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub use error::{PlanError, Refusal};

use crate::{
    Field, FieldChange, Graph, Key, Lifecycle, Lifecycles, Lookup, Owner, Snapshot, Usage,
    digest_of,
    erased::{self, KindInfo, Seen},
};

#[derive(Clone, Debug, Default)]
pub struct PlanOptions {
    pub lifecycles: Lifecycles,
    /// The groups in the manifests. The resources of any other group are held.
    pub groups: BTreeSet<String>,
    /// Leaves the resources of all other groups alone.
    pub only_groups: Option<BTreeSet<String>>,
    /// Label keys that cloudup has ever set, and so may remove.
    pub label_keys: BTreeSet<String>,
    pub prune: bool,
    /// The whole cluster is going: only users' data is held.
    pub teardown: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Replace,
    Delete,
    /// Shown, but not done.
    Held,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub action: Action,
    pub kind: &'static str,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// See [`crate::Kind::headline`]. Left out of the digest, as it can follow an autoscaler.
    #[serde(skip)]
    pub headline: String,
    pub fields: Vec<FieldChange>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The resource that a new one takes over from; `fields` then compares the two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub succeeds: Option<String>,
}

impl Change {
    pub fn key(&self) -> Key {
        Key::new(self.kind, &self.name)
    }
}

/// A machine whose differences only a new machine can take.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stale {
    /// The machine's own resource, or the one that runs it.
    pub key: Key,
    pub machine: String,
    pub group: Option<String>,
    pub fields: Vec<FieldChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Create,
    Update,
    Delete,
}

/// One call of a task. A replacement is two.
#[derive(Clone, Debug, Serialize)]
pub struct PlannedStep {
    pub operation: Operation,
    pub key: Key,
    /// Its index in [`Plan::changes`].
    pub change: usize,
    /// Its prerequisites, as indexes in [`Plan::steps`].
    pub after: Vec<usize>,
    /// Estimated seconds for this step and the longest chain that waits for it.
    pub chain: u32,
    #[serde(skip)]
    pub(crate) lock: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub create: usize,
    pub update: usize,
    pub replace: usize,
    pub delete: usize,
    pub held: usize,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Plan {
    /// In the order of their keys.
    pub changes: Vec<Change>,
    pub steps: Vec<PlannedStep>,
    pub stale: Vec<Stale>,
    pub warnings: Vec<String>,
    pub before: Usage,
    pub after: Usage,
    /// The label keys to record before applying: those given, and those that the tasks set.
    pub label_keys: BTreeSet<String>,
}

impl Plan {
    pub fn summary(&self) -> Summary {
        let count = |action| self.changes.iter().filter(|change| change.action == action).count();
        Summary {
            create: count(Action::Create),
            update: count(Action::Update),
            replace: count(Action::Replace),
            delete: count(Action::Delete),
            held: count(Action::Held),
        }
    }

    pub fn held(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.action == Action::Held)
    }

    /// Equal for two plans that make the same changes.
    pub fn digest(&self) -> String {
        digest_of(&self.changes)
    }

    /// The chain of steps that is expected to take longest, first step first.
    pub fn critical_path(&self) -> Vec<usize> {
        let dependents = self.dependents();
        let longest = |among: &mut dyn Iterator<Item = usize>| {
            among.max_by_key(|at| self.steps.get(*at).map(|step| step.chain))
        };
        let first = longest(&mut (0..self.steps.len()));
        std::iter::successors(first, |at| longest(&mut dependents.get(*at)?.iter().copied()))
            .collect()
    }

    pub(crate) fn dependents(&self) -> Vec<Vec<usize>> {
        let mut dependents = vec![Vec::new(); self.steps.len()];
        for (at, step) in self.steps.iter().enumerate() {
            step.after.iter().for_each(|first| dependents[*first].push(at));
        }
        dependents
    }
}

pub fn plan(graph: &Graph, snapshot: &Snapshot, options: &PlanOptions) -> Result<Plan, PlanError> {
    let tasks = wanted::in_order(graph)?;
    let mut planner = Planner::new(graph, snapshot, options);
    planner.check_overrides();
    tasks.iter().for_each(|task| planner.decide(task));
    planner.remove_unwanted();
    planner.refuse_blocked_replacements();
    if !planner.refusals.is_empty() {
        return Err(PlanError(planner.refusals));
    }
    let steps = steps::schedule(&planner, &tasks)?;
    let (before, after) = planner.usage();
    Ok(Plan {
        changes: planner.decisions.into_values().map(|decision| decision.change).collect(),
        steps,
        stale: planner.stale,
        warnings: graph.warnings.iter().cloned().chain(planner.warnings).collect(),
        before,
        after,
        label_keys: wanted::label_keys(&tasks).chain(options.label_keys.iter().cloned()).collect(),
    })
}

struct Existing<'a> {
    seen: Seen<'a>,
    fields: Vec<Field>,
    uses: BTreeSet<Key>,
}

struct Decision {
    change: Change,
    /// What an update lets go of.
    releases: BTreeSet<Key>,
    /// For a replacement: the resource whose own change set it off.
    root: Option<Key>,
}

impl Decision {
    fn new(action: Action, kind: KindInfo, key: &Key, group: Option<&str>) -> Self {
        let change = Change {
            action,
            kind: kind.name,
            name: key.name().to_owned(),
            group: group.map(str::to_owned),
            headline: String::new(),
            fields: Vec::new(),
            reason: None,
            succeeds: None,
        };
        Self { change, releases: BTreeSet::new(), root: None }
    }

    fn hold(&mut self, reason: String) {
        self.change.action = Action::Held;
        self.change.reason = Some(reason);
        self.releases.clear();
    }
}

struct Planner<'a> {
    graph: &'a Graph,
    snapshot: &'a Snapshot,
    options: &'a PlanOptions,
    existing: BTreeMap<Key, Existing<'a>>,
    decisions: BTreeMap<Key, Decision>,
    /// For each replacement that cannot go ahead, what stands in its way.
    blockers: BTreeMap<Key, BTreeSet<Key>>,
    stale: Vec<Stale>,
    warnings: BTreeSet<String>,
    refusals: Vec<Refusal>,
}

impl<'a> Planner<'a> {
    fn new(graph: &'a Graph, snapshot: &'a Snapshot, options: &'a PlanOptions) -> Self {
        let existing = snapshot.everything().map(|(key, found)| {
            let seen = found.seen();
            let fields = seen.spec.all_fields();
            let uses = erased::references(&fields).into_iter().chain(seen.uses.to_vec()).collect();
            (key, Existing { seen, fields, uses })
        });
        Self {
            graph,
            snapshot,
            options,
            existing: existing.collect(),
            decisions: BTreeMap::new(),
            blockers: BTreeMap::new(),
            stale: Vec::new(),
            warnings: BTreeSet::new(),
            refusals: Vec::new(),
        }
    }

    fn check_overrides(&mut self) {
        let kinds: Vec<KindInfo> = self.snapshot.kinds().collect();
        if let Err(refusal) = self.options.lifecycles.check(&kinds) {
            self.refusals.push(refusal);
        }
    }

    fn lifecycle(&self, kind: &KindInfo, group: Option<&str>) -> Lifecycle {
        match (&self.options.only_groups, group) {
            (Some(only), Some(group)) if !only.contains(group) => Lifecycle::Ignore,
            _ => self.options.lifecycles.of(kind),
        }
    }

    fn action(&self, key: &Key) -> Option<Action> {
        self.decisions.get(key).map(|decision| decision.change.action)
    }

    /// The totals now, and once the plan is applied and stale machines are rolled.
    fn usage(&self) -> (Usage, Usage) {
        let now = Lookup { graph: None, snapshot: self.snapshot };
        let then = Lookup { graph: Some(self.graph), snapshot: self.snapshot };
        let ours = || self.existing.iter().filter(|(_, found)| *found.seen.owner == Owner::Ours);
        let remaining = ours().filter_map(|(key, found)| {
            let is_managed = self.lifecycle(&found.seen.kind, found.seen.group) == Lifecycle::Sync;
            match (self.action(key), self.graph.spec(key)) {
                (Some(Action::Delete), _) => None,
                (action, Some(spec)) if is_managed && action != Some(Action::Held) => {
                    Some(spec.uses(&then))
                }
                _ => Some(found.seen.spec.uses(&now)),
            }
        });
        let created = self.decisions.iter().filter(|(_, it)| it.change.action == Action::Create);
        let created = created.filter_map(|(key, _)| Some(self.graph.spec(key)?.uses(&then)));
        (ours().map(|(_, found)| found.seen.spec.uses(&now)).sum(), remaining.chain(created).sum())
    }
}
