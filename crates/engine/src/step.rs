//! What a task can ask for while it runs.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;

use crate::{FieldChange, Graph, Key, Kind, Labels, Part, Ref, Snapshot, Text, erased::Assigned};

/// The source of the named secrets in a [`Text`]. Only an apply asks for them.
#[async_trait]
pub trait Secrets: Send + Sync {
    async fn get(&self, name: &str) -> Result<String>;
}

pub struct NoSecrets;

#[async_trait]
impl Secrets for NoSecrets {
    async fn get(&self, name: &str) -> Result<String> {
        bail!("there is no secret named {name}")
    }
}

/// What all the steps of one apply share.
pub(crate) struct Run<'a> {
    pub graph: &'a Graph,
    pub snapshot: &'a Snapshot,
    pub secrets: &'a dyn Secrets,
    pub label_keys: &'a BTreeSet<String>,
    pub written: Mutex<HashMap<Key, Arc<dyn Assigned>>>,
}

impl Run<'_> {
    pub fn record(&self, key: &Key, assigned: Arc<dyn Assigned>) {
        self.written.lock().unwrap_or_else(PoisonError::into_inner).insert(key.clone(), assigned);
    }

    fn read<V>(&self, key: &Key, read: impl FnOnce(&dyn Assigned) -> Option<V>) -> Option<V> {
        match self.written.lock().unwrap_or_else(PoisonError::into_inner).get(key) {
            Some(written) => read(written.as_ref()),
            None => read(self.snapshot.observed(key)?),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub run: &'a Run<'a>,
    pub key: &'a Key,
    pub changed: &'a [FieldChange],
}

pub struct Step<'a, T: Kind> {
    pub cloud: &'a T::Cloud,
    pub name: &'a str,
    work: Work<'a>,
}

impl<'a, T: Kind> Step<'a, T> {
    pub(crate) fn new(cloud: &'a T::Cloud, work: Work<'a>) -> Self {
        Self { cloud, name: work.key.name(), work }
    }

    /// What the cloud assigned to a resource that this task refers to.
    pub fn live<U: Kind>(&self, reference: &Ref<U>) -> Result<U::Live> {
        let key = reference.key();
        let live = self.work.run.read(key, |assigned| assigned.live().downcast_ref().cloned());
        live.with_context(|| format!("{key} does not exist"))
    }

    /// Fills in outputs and secrets. The result must not be logged.
    pub async fn resolve(&self, text: &Text) -> Result<String> {
        let run = self.work.run;
        let mut resolved = String::new();
        for part in text.parts() {
            match part {
                Part::Literal(literal) | Part::Stock(literal) => resolved.push_str(literal),
                Part::Output { key, output } => {
                    let value = run.read(key, |assigned| assigned.output(output));
                    resolved.push_str(&value.with_context(|| format!("{key} has no {output}"))?);
                }
                Part::Secret { name, max_len } => {
                    let secret = run.secrets.get(name).await?;
                    ensure!(secret.len() <= *max_len, "secret {name} is over {max_len} bytes");
                    resolved.push_str(&secret);
                }
            }
        }
        Ok(resolved)
    }

    /// Whether the plan changes this field, named as in the struct.
    pub fn changed(&self, field: &str) -> bool {
        self.work.changed.iter().any(|change| change.field == field)
    }

    /// The labels to write: the wanted ones, and those found that cloudup never set.
    pub fn labels(&self, wanted: &Labels, found: &Labels) -> BTreeMap<String, String> {
        wanted.over(found, self.work.run.label_keys)
    }

    pub fn snapshot(&self) -> &'a Snapshot {
        self.work.run.snapshot
    }
}
