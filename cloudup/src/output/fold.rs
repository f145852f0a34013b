//! Folds like changes together, so that a plan for 100 groups reads like a plan for one.

use std::collections::{BTreeMap, HashMap, HashSet};

use cloudup_engine::{Action, Change};
use itertools::Itertools;
use serde_json::Value;

/// Changes that differ only in names. The first stands for them all.
pub type Row<'a> = Vec<&'a Change>;

pub struct Section<'a> {
    /// The groups that change in this way; none for the cluster's own resources.
    pub groups: Vec<&'a str>,
    /// The changes of the first group.
    pub rows: Vec<Row<'a>>,
}

pub fn sections(changes: &[Change], fold: bool) -> Vec<Section<'_>> {
    let mut by_group: BTreeMap<Option<&str>, Vec<&Change>> = BTreeMap::new();
    for change in changes {
        by_group.entry(change.group.as_deref()).or_default().push(change);
    }
    let sections = by_group.into_iter().map(|(group, mut changes)| {
        changes.sort_by_key(|change| change.action);
        let shapes = shapes(group, &changes);
        // The cluster's own resources each have a purpose that only their name tells.
        let rows = alike(shapes.iter().zip(changes), fold && group.is_some());
        ((group.is_some(), shapes.into_iter().sorted().collect_vec()), (group, rows))
    });
    let section = |same: Vec<(Option<_>, _)>| Section {
        groups: same.iter().filter_map(|(group, _)| *group).collect(),
        rows: same.into_iter().next().map(|(_, rows)| rows).unwrap_or_default(),
    };
    alike(sections, fold).into_iter().map(section).collect()
}

/// Gathers the items that have the same shape, in the order of their first appearance.
fn alike<S: Eq + std::hash::Hash, T>(
    items: impl Iterator<Item = (S, T)>,
    fold: bool,
) -> Vec<Vec<T>> {
    let mut positions = HashMap::new();
    let mut gathered: Vec<Vec<T>> = Vec::new();
    for (shape, item) in items {
        let at =
            if fold { *positions.entry(shape).or_insert(gathered.len()) } else { gathered.len() };
        match gathered.get_mut(at) {
            Some(same) => same.push(item),
            None => gathered.push(vec![item]),
        }
    }
    gathered
}

/// All that the preview says of each change, less the names of the group and its resources.
fn shapes(group: Option<&str>, changes: &[&Change]) -> Vec<String> {
    let names = changes.iter().flat_map(|it| [Some(&it.name), it.succeeds.as_ref()]).flatten();
    let names: HashSet<&str> = names.map(String::as_str).collect();
    let value = |value: &Value| match value.as_str() {
        Some(name) if names.contains(name) => String::new(),
        _ => value.to_string(),
    };
    let word = |word: &&str| {
        let name = word.split_once('/').map_or(*word, |(_, name)| name);
        Some(name) != group && !names.contains(name)
    };
    let shape = |change: &&Change| {
        let fields = change.fields.iter().filter(|_| shows_fields(change));
        let fields = fields.map(|it| format!("{} {} {}", it.path, value(&it.old), value(&it.new)));
        let reason = change.reason.iter().flat_map(|it| it.split(' ')).filter(word).join(" ");
        let Change { action, kind, headline, .. } = change;
        format!("{action:?}\0{kind}\0{headline}\0{reason}\0{}", fields.format("\0"))
    };
    changes.iter().map(shape).collect()
}

/// A new resource is summed up by its headline, unless it takes over from another.
pub fn shows_fields(change: &Change) -> bool {
    change.action != Action::Create || change.succeeds.is_some()
}
