//! A local copy of one kind, which can also be asked for one cluster's or group's objects.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::{Stream, StreamExt, future::ready};
use kube::{
    Api, ResourceExt,
    runtime::{
        WatchStreamExt,
        reflector::{ObjectRef, Store, store::Writer},
        watcher::{self, Event},
    },
};

use crate::{
    objects::Object,
    resources::{Cluster, cluster_of},
};

pub enum Change<K> {
    /// Made (no `old`), changed, or deleted (no `new`).
    One { old: Option<Arc<K>>, new: Option<Box<K>> },
    /// The watch has started again, so anything may have changed.
    Everything,
}

/// An object's instance group, and its name.
type Entry = (String, String);

fn entry(object: &impl Object) -> Entry {
    (object.instance_group(), object.name_any())
}

#[derive(Clone)]
pub struct Cache<K: Object> {
    pub store: Store<K>,
    /// Can still name an object that has left the cluster or the group, so readers check.
    names: Arc<Mutex<HashMap<ObjectRef<Cluster>, BTreeSet<Entry>>>>,
}

impl<K: Object> Cache<K> {
    /// The cache is filled as the stream is read.
    pub fn watch(
        api: Api<K>,
        config: watcher::Config,
    ) -> (Self, impl Stream<Item = Change<K>> + Send) {
        let mut writer = Writer::default();
        let cache = Self { store: writer.as_reader(), names: Arc::default() };
        let own = cache.clone();
        let events = watcher::watcher(api, config).default_backoff().modify(|object| {
            object.meta_mut().managed_fields = None;
            object.meta_mut().annotations = None;
        });
        let changes = events.filter_map(move |event| {
            let event = event
                .inspect_err(|error| tracing::warn!("cannot watch {}: {error}", K::plural(&())));
            ready(event.ok().and_then(|event| own.absorb(&mut writer, event)))
        });
        (cache, changes)
    }

    fn absorb(&self, writer: &mut Writer<K>, event: Event<K>) -> Option<Change<K>> {
        let old = match &event {
            Event::Apply(object) | Event::InitApply(object) => {
                if let Some(cluster) = cluster_of(object) {
                    lock(&self.names).entry(cluster).or_default().insert(entry(object));
                }
                self.store.get(&ObjectRef::from_obj(object))
            }
            _ => None,
        };
        writer.apply_watcher_event(&event);
        match event {
            Event::Apply(new) => Some(Change::One { old, new: Some(Box::new(new)) }),
            Event::Delete(old) => {
                if let Some(cluster) = cluster_of(&old) {
                    lock(&self.names)
                        .entry(cluster)
                        .and_modify(|names| _ = names.remove(&entry(&old)));
                }
                Some(Change::One { old: Some(Arc::new(old)), new: None })
            }
            Event::InitDone => Some(Change::Everything),
            Event::Init | Event::InitApply(_) => None,
        }
    }

    /// The objects whose label names this cluster, by group and name.
    pub fn of(&self, cluster: &ObjectRef<Cluster>) -> Vec<Arc<K>> {
        self.find(cluster, None)
    }

    pub fn of_group(&self, cluster: &ObjectRef<Cluster>, group: &str) -> Vec<Arc<K>> {
        self.find(cluster, Some(group))
    }

    fn find(&self, cluster: &ObjectRef<Cluster>, only: Option<&str>) -> Vec<Arc<K>> {
        let namespace = cluster.namespace.as_deref().unwrap_or_default();
        let names = lock(&self.names);
        let Some(entries) = names.get(cluster) else { return Vec::new() };
        let entries = entries.range((only.unwrap_or_default().to_owned(), String::new())..);
        let entries = entries.take_while(|(group, _)| only.is_none_or(|only| only == group));
        let current = |(group, name): &Entry| {
            let object = self.store.get(&ObjectRef::new(name).within(namespace))?;
            let is_in_cluster = cluster_of(&*object).as_ref() == Some(cluster);
            (is_in_cluster && object.instance_group() == *group).then_some(object)
        };
        entries.filter_map(current).collect()
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
