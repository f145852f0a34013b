//! The tasks that builders emit. Edges come from the references in their fields.

use std::collections::{HashMap, HashSet};

use crate::{
    Key, Kind, Ref,
    erased::{KindInfo, Spec},
};

pub(crate) struct Node {
    pub key: Key,
    pub kind: KindInfo,
    /// Absent for a resource that must exist and is otherwise left alone.
    pub spec: Option<Box<dyn Spec>>,
    pub group: Option<String>,
    pub after: Vec<Key>,
    pub before: Vec<Key>,
    pub succeeds: Option<Key>,
}

#[derive(Default)]
pub struct Graph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) index: HashMap<Key, usize>,
    pub(crate) repeated: Vec<Key>,
    pub(crate) kept: HashSet<Key>,
    pub(crate) held: HashMap<Key, String>,
    pub(crate) retired: HashMap<Key, String>,
    pub(crate) warnings: Vec<String>,
}

impl Graph {
    /// Adds a task that serves the whole cluster.
    pub fn add<T: Kind>(&mut self, name: &str, task: T) -> Ref<T> {
        self.insert(name, Some(Box::new(task)), None)
    }

    /// Adds a task that serves one instance group.
    pub fn add_to<T: Kind>(&mut self, group: &str, name: &str, task: T) -> Ref<T> {
        self.insert(name, Some(Box::new(task)), Some(group.to_owned()))
    }

    /// Refers to a resource that someone else made. It must exist, and is never changed.
    pub fn existing<T: Kind>(&mut self, name: &str) -> Ref<T> {
        let reference = Ref::named(name);
        if self.index.contains_key(reference.key()) {
            return reference;
        }
        self.insert(name, None, None)
    }

    /// Makes `task` wait for another task, without referring to it.
    pub fn after<T>(&mut self, task: &Ref<T>, first: &Key) {
        self.edit(task, |node| node.after.push(first.clone()));
    }

    /// Makes any step on `later`, its deletion included, wait for `task`. If all that it comes
    /// before is held, `task` is left out: nothing is drained for a deletion that will not happen.
    pub fn before<T>(&mut self, task: &Ref<T>, later: &Key) {
        self.edit(task, |node| node.before.push(later.clone()));
    }

    /// Says that `task` takes over from a found resource with another name, so that the preview
    /// shows only the fields in which they differ.
    pub fn succeeds<T: Kind>(&mut self, task: &Ref<T>, old_name: &str) {
        self.edit(task, |node| node.succeeds = Some(Key::new(T::KIND, old_name)));
    }

    /// Leaves a found resource that has no task as it is, without a word in the plan.
    pub fn keep(&mut self, found: &Key) {
        self.kept.insert(found.clone());
    }

    /// Shows the update or deletion of a resource but does not do it, even with `--prune`.
    pub fn hold(&mut self, found: &Key, reason: impl Into<String>) {
        self.held.insert(found.clone(), reason.into());
    }

    /// Holds the deletion of a resource, and of what is attached to it, until `--prune`.
    pub fn retire(&mut self, found: &Key, reason: impl Into<String>) {
        self.retired.insert(found.clone(), reason.into());
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn get<T: Kind>(&self, reference: &Ref<T>) -> Option<&T> {
        self.spec(reference.key())?.downcast()
    }

    /// The tasks of one kind with their names, in the order they were added.
    pub fn tasks<T: Kind>(&self) -> impl Iterator<Item = (&str, &T)> {
        self.nodes
            .iter()
            .filter_map(|node| Some((node.key.name(), node.spec.as_ref()?.downcast()?)))
    }

    /// Every task, without the resources that are only referred to.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.nodes.iter().filter(|node| node.spec.is_some()).map(|node| &node.key)
    }

    /// The resources that were added with [`Graph::existing`].
    pub fn shared(&self) -> impl Iterator<Item = &Key> {
        self.nodes.iter().filter(|node| node.spec.is_none()).map(|node| &node.key)
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.index.contains_key(key)
    }

    pub(crate) fn node(&self, key: &Key) -> Option<&Node> {
        self.nodes.get(*self.index.get(key)?)
    }

    pub(crate) fn spec(&self, key: &Key) -> Option<&dyn Spec> {
        self.node(key)?.spec.as_deref()
    }

    fn edit<T>(&mut self, task: &Ref<T>, change: impl FnOnce(&mut Node)) {
        if let Some(node) = self.index.get(task.key()).and_then(|at| self.nodes.get_mut(*at)) {
            change(node);
        }
    }

    fn insert<T: Kind>(
        &mut self,
        name: &str,
        spec: Option<Box<dyn Spec>>,
        group: Option<String>,
    ) -> Ref<T> {
        let reference = Ref::named(name);
        let key = reference.key().clone();
        if self.index.insert(key.clone(), self.nodes.len()).is_some() {
            self.repeated.push(key.clone());
        }
        let kind = KindInfo::of::<T>();
        let (after, before) = (Vec::new(), Vec::new());
        self.nodes.push(Node { key, kind, spec, group, after, before, succeeds: None });
        reference
    }
}
