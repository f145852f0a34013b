//! How resources are named and referred to.

use std::{cmp::Ordering, fmt, marker::PhantomData, sync::Arc};

use serde::{Serialize, Serializer};

use crate::{Kind, Part, Text, value};

/// A resource's identity, written `kind/name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Key(Arc<str>);

impl Key {
    pub fn new(kind: &str, name: &str) -> Self {
        Self(format!("{kind}/{name}").into())
    }

    pub(crate) fn parse(written: &str) -> Self {
        Self(written.into())
    }

    pub fn kind(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(kind, _)| kind)
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, name)| name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A reference to another resource. In a task's field it is also an edge of the graph, and in a
/// found resource's field it orders deletion.
pub struct Ref<T> {
    key: Key,
    kind: PhantomData<fn() -> T>,
}

impl<T: Kind> Ref<T> {
    /// Builders get references from the graph; readers name them from the cloud's reply.
    pub fn named(name: &str) -> Self {
        Self { key: Key::new(T::KIND, name), kind: PhantomData }
    }
}

impl<T> Ref<T> {
    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn name(&self) -> &str {
        self.key.name()
    }

    /// A value that the cloud assigns, as given by [`Kind::output`].
    pub fn output(&self, output: &'static str) -> Text {
        Part::Output { key: self.key.clone(), output }.into()
    }
}

impl<T> Serialize for Ref<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        value::mark(serializer, value::REF, &self.key)
    }
}

// Written out because deriving would demand the same traits of `T`.
impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        Self { key: self.key.clone(), kind: PhantomData }
    }
}

impl<T> fmt::Debug for Ref<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.key, f)
    }
}

impl<T> PartialEq for Ref<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T> Eq for Ref<T> {}

impl<T> PartialOrd for Ref<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Ref<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}
