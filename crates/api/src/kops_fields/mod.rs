//! kops's fields that are not in cloudup's types: those with no effect, and those not supported.

mod table;

use table::TABLE;

use crate::{
    Kind,
    yaml::{Content, Node},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    NoEffect,
    Unsupported(&'static str),
}

/// Fields of one parent that are treated alike, each with everything under it.
pub(crate) struct Entry {
    /// The kind in lower case and a v1alpha2 path, with `[]` for any item of a list.
    pub parent: &'static str,
    /// Names with spaces between. `name=value` has no effect at that value.
    pub names: &'static str,
    /// Whether the fields have no effect at any value.
    pub harmless: bool,
    pub reason: &'static str,
}

impl Entry {
    /// Each name, and the value at which it has no effect.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, Option<&'static str>)> + use<> {
        self.names.split_whitespace().map(|field| match field.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (field, None),
        })
    }
}

/// `None` for a field that kops does not have either.
pub(crate) fn treatment(kind: Kind, parent: &str, key: &str, node: &Node) -> Option<Treatment> {
    // A place to define anchors, as in Compose files.
    if parent.is_empty() && key.starts_with("x-") {
        return Some(Treatment::NoEffect);
    }
    entries(kind, parent).find_map(|entry| {
        let (_, harmless) = entry.fields().find(|(name, _)| *name == key)?;
        let is_harmless = harmless.zip(node.text()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b));
        Some(if entry.harmless || is_harmless || asks_for_nothing(node) {
            Treatment::NoEffect
        } else {
            Treatment::Unsupported(entry.reason)
        })
    })
}

pub(crate) fn names(kind: Kind, parent: &str) -> impl Iterator<Item = &'static str> + use<> {
    entries(kind, parent).flat_map(Entry::fields).map(|(name, _)| name)
}

fn asks_for_nothing(node: &Node) -> bool {
    match &node.content {
        Content::Null => true,
        Content::List(items) => items.is_empty(),
        Content::Plain(text) | Content::Text(text) => text.is_empty(),
        Content::Map(_) => node.text_at("enabled") == Some("false"),
    }
}

pub(crate) fn entries(kind: Kind, parent: &str) -> impl Iterator<Item = &'static Entry> + use<> {
    let parent = match without_indexes(parent).as_str() {
        "" => "*".to_owned(),
        "metadata" => "*.metadata".to_owned(),
        "spec.kubelet" | "spec.masterKubelet" => "*.spec.kubelet".to_owned(),
        shared @ ("spec.containerd" | "spec.containerd.runc") => format!("*.{shared}"),
        own => format!("{}.{own}", kind.as_str().to_lowercase()),
    };
    TABLE.iter().filter(move |entry| entry.parent == parent)
}

/// `a[3].b` as `a[].b`.
pub(crate) fn without_indexes(path: &str) -> String {
    let mut inside = false;
    let keep = |character: &char| {
        let was_inside = inside;
        inside = *character == '[' || (inside && *character != ']');
        !(was_inside && inside)
    };
    path.chars().filter(keep).collect()
}
