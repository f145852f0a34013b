//! Field types that compare in their own way.
//!
//! Every field is diffed as a JSON tree. These types appear in it as an object with one key that
//! starts with NUL, which no cloud allows in a label or a name. Order never matters in a
//! `BTreeSet` or `BTreeMap`, so sets need no type of their own.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::Key;

pub(crate) const REF: &str = "\0ref";
pub(crate) const AUTO: &str = "\0auto";
pub(crate) const LABELS: &str = "\0labels";
pub(crate) const TEXT: &str = "\0text";
pub(crate) const WRITE_ONLY: &str = "\0write-only";

pub(crate) fn mark<S: Serializer>(
    serializer: S,
    marker: &str,
    inner: &impl Serialize,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map([(marker, inner)])
}

pub(crate) fn marked(value: &Value) -> Option<(&str, &Value)> {
    let (marker, inner) = value.as_object().filter(|map| map.len() == 1)?.iter().next()?;
    marker.starts_with('\0').then_some((marker.as_str(), inner))
}

/// Calls `visit` with each marker in the tree and the value under it.
pub(crate) fn walk<'a>(value: &'a Value, visit: &mut impl FnMut(&str, &'a Value)) {
    if let Some((marker, inner)) = marked(value) {
        visit(marker, inner);
    }
    match value {
        Value::Array(items) => items.iter().for_each(|item| walk(item, visit)),
        Value::Object(map) => map.values().for_each(|item| walk(item, visit)),
        _ => {}
    }
}

pub(crate) fn collect_references(value: &Value, into: &mut Vec<Key>) {
    walk(value, &mut |marker, inner| {
        if marker == REF {
            into.extend(inner.as_str().map(Key::parse));
        }
    });
}

/// A value that may be left to the cloud.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Auto<T> {
    /// Whatever the cloud chose is no difference.
    #[default]
    Any,
    Is(T),
}

impl<T> Auto<T> {
    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Any => None,
            Self::Is(value) => Some(value),
        }
    }
}

impl<T> From<Option<T>> for Auto<T> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Any, Self::Is)
    }
}

impl<T: Serialize> Serialize for Auto<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Any => mark(serializer, AUTO, &()),
            Self::Is(value) => value.serialize(serializer),
        }
    }
}

/// Labels that others also write to. A found label is ours to remove only if cloudup once set
/// that key; see [`crate::Step::labels`].
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labels(pub BTreeMap<String, String>);

impl Labels {
    pub(crate) fn over(&self, found: &Self, ours: &BTreeSet<String>) -> BTreeMap<String, String> {
        let foreign = found.0.iter().filter(|(key, _)| !ours.contains(*key));
        foreign.chain(&self.0).map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        mark(serializer, LABELS, &self.0)
    }
}
