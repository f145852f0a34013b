//! Compares each task with what was found, under its lifecycle and its fields' rules.
//!
//! Tasks arrive in dependency order, so a replacement has been decided before its dependents are.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Action, Decision, Existing, Planner, Refusal, Stale, wanted::Task};
use crate::{FieldChange, Holds, Key, Lifecycle, Owner, Rule, diff::Differ, erased::Spec, value};

const MOST_BLOCKERS_NAMED: usize = 5;

/// A task's differences, sorted by what it takes to make them.
#[derive(Default)]
struct Differences {
    update: Vec<FieldChange>,
    replace: Vec<FieldChange>,
    roll: Vec<FieldChange>,
    refused: Vec<(&'static str, Vec<FieldChange>)>,
    /// What the found resource refers to in fields that no update will rewrite.
    still_used: Vec<Key>,
}

impl Differences {
    fn into_all(self) -> Vec<FieldChange> {
        let refused = self.refused.into_iter().flat_map(|(_, changes)| changes);
        self.replace.into_iter().chain(refused).chain(self.update).chain(self.roll).collect()
    }
}

impl Planner<'_> {
    pub(super) fn decide(&mut self, task: &Task<'_>) {
        let node = task.node;
        let lifecycle = self.lifecycle(&node.kind, node.group.as_deref());
        if lifecycle == Lifecycle::Ignore {
            return;
        }
        if let Some(why) = self.snapshot.unread(node.kind.name) {
            self.warnings.insert(format!("{} is assumed to be correct: {why}", node.kind.name));
            return;
        }
        match (node.spec.as_deref(), lifecycle) {
            (None, _) => self.require(&node.key),
            (Some(spec), Lifecycle::Sync | Lifecycle::WarnIfInsufficientAccess) => {
                self.sync(task, spec, lifecycle);
            }
            (Some(spec), _) => self.compare_only(task, spec, lifecycle),
        }
    }

    fn require(&mut self, key: &Key) {
        let was_listed = self.snapshot.driver(key.kind()).is_some();
        if was_listed && !self.existing.contains_key(key) {
            self.refusals.push(Refusal::new(
                format!("{key} does not exist"),
                "the manifests name it as an existing resource: check its name, project and region",
            ));
        }
    }

    fn compare_only(&mut self, task: &Task<'_>, spec: &dyn Spec, lifecycle: Lifecycle) {
        let key = &task.node.key;
        let found = self.existing.get(key);
        let (problem, changes) = match found.map(|it| self.differences(task, spec, it).into_all()) {
            None => ("does not exist", Vec::new()),
            Some(changes) if changes.is_empty() => return,
            Some(changes) => ("differs from the manifests", changes),
        };
        let problem = format!("{key} {problem}, and its lifecycle is {lifecycle:?}");
        if lifecycle == Lifecycle::ExistsAndValidates {
            let help = "apply it first, or run without --phase and --lifecycle-overrides";
            self.refusals.push(Refusal::new(problem, help).with(changes));
        } else {
            let lines = changes.iter().map(|change| format!("\n  {change}")).join("");
            self.warnings.insert(problem + &lines);
        }
    }

    fn sync(&mut self, task: &Task<'_>, spec: &dyn Spec, lifecycle: Lifecycle) {
        let key = &task.node.key;
        let Some(found) = self.existing.get(key) else {
            let decision = self.creation(task, spec);
            self.decisions.insert(key.clone(), decision);
            return;
        };
        if let Owner::Foreign(owner) = found.seen.owner {
            self.refusals.push(Refusal::new(
                format!("{key} already exists and is not this cluster's: it belongs to {owner}"),
                "cloudup never takes over a resource. Use the state store that made it, \
                 choose another name, or delete it yourself",
            ));
            return;
        }
        let differences = self.differences(task, spec, found);
        let is_precious = found.seen.holds != Holds::Nothing || lifecycle != Lifecycle::Sync;
        let replaced = found
            .uses
            .intersection(&task.references)
            .find_map(|used| Some((used.clone(), self.decisions.get(used)?.root.clone()?)));
        let releases = self.releases(task, found, &differences);
        let root = match replaced {
            Some((used, root)) => Some((root, format!("it uses {used}, which is replaced"))),
            None if !differences.refused.is_empty() => {
                self.refusals.extend(differences.refused.into_iter().map(|(help, changes)| {
                    Refusal::new(format!("{key} cannot change in place"), help).with(changes)
                }));
                return;
            }
            None => differences
                .replace
                .first()
                .map(|first| (key.clone(), format!("{} cannot change in place", first.path))),
        };
        match root {
            Some((root, reason)) => {
                if is_precious || self.graph.held.contains_key(key) {
                    self.blockers.entry(root.clone()).or_default().insert(key.clone());
                }
                let mut decision = decision(Action::Replace, task, differences.into_all());
                decision.change.reason = Some(reason);
                self.decisions.insert(key.clone(), Decision { root: Some(root), ..decision });
            }
            None => self.update(task, differences, releases),
        }
    }

    fn creation(&self, task: &Task<'_>, spec: &dyn Spec) -> Decision {
        let old = task.node.succeeds.as_ref().and_then(|old| self.existing.get(old));
        let fields = match old {
            Some(old) => self.differences(task, spec, old).into_all(),
            None => self.with_differ(|differ| {
                task.fields.iter().filter_map(|field| differ.addition(field)).collect()
            }),
        };
        let mut decision = decision(Action::Create, task, fields);
        decision.change.headline = spec.describe();
        decision.change.succeeds = old.map(|old| old.seen.name.to_owned());
        decision
    }

    fn update(&mut self, task: &Task<'_>, differences: Differences, releases: BTreeSet<Key>) {
        let (key, group) = (task.node.key.clone(), task.node.group.clone());
        if !differences.roll.is_empty() {
            self.stale.push(Stale {
                key: key.clone(),
                machine: key.name().to_owned(),
                group,
                fields: differences.roll,
            });
        }
        if !differences.update.is_empty() {
            let update = decision(Action::Update, task, differences.update);
            let mut decision = Decision { releases, ..update };
            if let Some(reason) = self.graph.held.get(&key) {
                decision.hold(reason.clone());
            }
            self.decisions.insert(key, decision);
        }
    }

    fn releases(&self, task: &Task<'_>, found: &Existing<'_>, of: &Differences) -> BTreeSet<Key> {
        let stays = |key: &Key| of.still_used.contains(key) || found.seen.uses.contains(key);
        found.uses.difference(&task.references).filter(|key| !stays(key)).cloned().collect()
    }

    fn differences(&self, task: &Task<'_>, spec: &dyn Spec, found: &Existing<'_>) -> Differences {
        let mut all = Differences::default();
        for (wanted, old) in task.fields.iter().zip(&found.fields) {
            let changes = self.with_differ(|differ| differ.changes(wanted, old));
            let rule = match changes.is_empty() {
                true => Rule::AtCreation,
                false => spec.rule_against(found.seen.spec, wanted.name).unwrap_or(wanted.rule),
            };
            if rule != Rule::Update {
                value::collect_references(&old.value, &mut all.still_used);
            }
            match rule {
                Rule::Update => all.update.extend(changes),
                Rule::Replace => all.replace.extend(changes),
                Rule::Roll => all.roll.extend(changes),
                Rule::Refuse(help) => all.refused.push((help, changes)),
                Rule::AtCreation => {}
            }
        }
        all
    }

    fn with_differ<R>(&self, run: impl FnOnce(&Differ<'_>) -> R) -> R {
        let output = |key: &Key, output: &str| match self.action(key) {
            Some(Action::Create | Action::Replace) => None,
            _ => self.snapshot.output(key, output),
        };
        run(&Differ { output: &output, label_keys: &self.options.label_keys })
    }

    pub(super) fn refuse_blocked_replacements(&mut self) {
        for (root, blockers) in &self.blockers {
            let fields = self.decisions.get(root).into_iter().flat_map(|it| &it.change.fields);
            let mut named = blockers.iter().take(MOST_BLOCKERS_NAMED).join(", ");
            if let more @ 1.. = blockers.len().saturating_sub(MOST_BLOCKERS_NAMED) {
                named += &format!(" and {more} more");
            }
            let help = "keep the old value; or add a new one under another name, move its users \
                        there, and then remove the old one";
            let refusal = Refusal::new(format!("{root} cannot change in place"), help);
            let cost = format!("replacing it would destroy {named}");
            self.refusals.push(refusal.with(fields).with([cost]));
        }
    }
}

fn decision(action: Action, task: &Task<'_>, fields: Vec<FieldChange>) -> Decision {
    let node = task.node;
    let mut decision = Decision::new(action, node.kind, &node.key, node.group.as_deref());
    decision.change.fields = fields;
    decision
}
