//! Gathers the steps that do the same to one kind after the same things, so that a plan for 100
//! groups looks like a plan for one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cloudup_engine::{Action, Change, Operation, Plan};

use super::{Edge, Node, printable};

const LONGEST_LINE: usize = 30;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    /// The folds that it waits for.
    after: BTreeSet<usize>,
    kind: &'static str,
    action: Action,
    /// The first half of a replacement.
    deletes: bool,
}

#[derive(Default)]
struct Folds<'a> {
    positions: BTreeMap<Shape, usize>,
    all: Vec<(Shape, Vec<&'a Change>)>,
    /// For each fold, all that come before it.
    ancestors: Vec<BTreeSet<usize>>,
}

impl<'a> Folds<'a> {
    fn add(&mut self, change: &'a Change, deletes: bool, mut after: BTreeSet<usize>) -> usize {
        // An arrow that a longer way already implies only adds clutter.
        let implied = after.iter().filter_map(|fold| self.ancestors.get(*fold));
        let implied: BTreeSet<usize> = implied.flatten().copied().collect();
        after.retain(|fold| !implied.contains(fold));
        let shape = Shape { after, kind: change.kind, action: change.action, deletes };
        let at = *self.positions.entry(shape.clone()).or_insert(self.all.len());
        if let Some((_, members)) = self.all.get_mut(at) {
            members.push(change);
        } else {
            self.ancestors.push(&implied | &shape.after);
            self.all.push((shape, vec![change]));
        }
        at
    }
}

pub(super) fn fold(plan: &Plan) -> (Vec<Node>, Vec<Edge>) {
    // A step's chain is longer than that of any step which waits for it.
    let mut steps: Vec<_> = plan.steps.iter().enumerate().collect();
    steps.sort_by_key(|(_, step)| std::cmp::Reverse(step.chain));
    let (mut folds, mut fold_of) = (Folds::default(), HashMap::new());
    for (at, step) in steps {
        let Some(change) = plan.changes.get(step.change) else { continue };
        let after = step.after.iter().filter_map(|first| fold_of.get(first)).copied().collect();
        fold_of.insert(at, folds.add(change, step.operation == Operation::Delete, after));
    }
    for change in plan.held() {
        folds.add(change, false, BTreeSet::new());
    }

    let critical: Vec<usize> =
        plan.critical_path().iter().filter_map(|at| fold_of.get(at)).copied().collect();
    let critical_edges: BTreeSet<_> =
        critical.iter().copied().zip(critical.iter().copied().skip(1)).collect();
    let (mut nodes, mut edges) = (Vec::new(), critical_edges.clone());
    for (at, (shape, members)) in folds.all.iter().enumerate() {
        nodes.push(Node {
            action: shape.action,
            lines: lines(shape, members),
            is_critical: critical.contains(&at),
        });
        edges.extend(shape.after.iter().map(|first| (*first, at)));
    }
    let edge = |(from, to)| Edge { from, to, is_critical: critical_edges.contains(&(from, to)) };
    (nodes, edges.into_iter().map(edge).collect())
}

fn lines(shape: &Shape, members: &[&Change]) -> [String; 2] {
    let sign = match shape.action {
        Action::Create | Action::Replace if !shape.deletes => "+",
        Action::Update => "~",
        Action::Held => "!",
        _ => "-",
    };
    let groups: BTreeSet<&str> = members.iter().filter_map(|it| it.group.as_deref()).collect();
    let groups = Vec::from_iter(groups);
    let subject = match (members, groups.as_slice()) {
        (_, [group]) if members.iter().all(|it| it.group.is_some()) => (*group).to_owned(),
        ([one], _) => one.name.rsplit('/').next().unwrap_or_default().to_owned(),
        _ if members.iter().any(|it| it.group.is_none()) => "whole cluster".to_owned(),
        _ if groups.join(", ").len() <= LONGEST_LINE => groups.join(", "),
        _ => format!("{} groups", groups.len()),
    };
    let count = if members.len() > 1 { format!(" ×{}", members.len()) } else { String::new() };
    [format!("{sign} {}{count}", shape.kind), shortened(&printable(&subject))]
}

/// Keeps the end, where a resource's name says what it is for.
fn shortened(text: &str) -> String {
    match text.chars().count().saturating_sub(LONGEST_LINE) {
        0 => text.to_owned(),
        excess => std::iter::once('…').chain(text.chars().skip(excess + 1)).collect(),
    }
}
