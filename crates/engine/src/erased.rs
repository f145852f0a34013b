//! Kinds with their types erased, so that one planner and one executor serve them all.

use std::{any::Any, sync::Arc};

use anyhow::{Context, Result};
use async_trait::async_trait;

use crate::{
    Field, Found, Holds, Key, Kind, Lookup, Owner, Phase, Rule, Step, Usage, step::Work, value,
};

#[derive(Clone, Copy)]
pub(crate) struct KindInfo {
    pub name: &'static str,
    aliases: &'static [&'static str],
    pub phase: Phase,
    pub holds: Holds,
    pub seconds: (u32, u32),
}

impl KindInfo {
    pub fn of<T: Kind>() -> Self {
        Self {
            name: T::KIND,
            aliases: T::ALIASES,
            phase: T::PHASE,
            holds: T::HOLDS,
            seconds: T::SECONDS,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        let short = self.name.split_once('.').map(|(_, short)| short);
        [self.name].into_iter().chain(short).chain(self.aliases.iter().copied())
    }
}

pub(crate) trait Spec: Any + Send + Sync {
    fn all_fields(&self) -> Vec<Field>;
    fn rule_against(&self, found: &dyn Spec, field: &str) -> Option<Rule>;
    fn describe(&self) -> String;
    fn lock(&self) -> Option<String>;
    fn uses(&self, lookup: &Lookup<'_>) -> Usage;
}

impl<T: Kind> Spec for T {
    fn all_fields(&self) -> Vec<Field> {
        self.fields()
    }

    fn rule_against(&self, found: &dyn Spec, field: &str) -> Option<Rule> {
        self.rule(found.downcast()?, field)
    }

    fn describe(&self) -> String {
        self.headline()
    }

    fn lock(&self) -> Option<String> {
        self.lock_key()
    }

    fn uses(&self, lookup: &Lookup<'_>) -> Usage {
        self.usage(lookup)
    }
}

impl dyn Spec {
    pub fn downcast<T: Kind>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}

pub(crate) fn references(fields: &[Field]) -> Vec<Key> {
    let mut keys = Vec::new();
    fields.iter().for_each(|field| value::collect_references(&field.value, &mut keys));
    keys
}

/// What the cloud assigned to a resource that was found or just written.
pub(crate) trait Assigned: Send + Sync {
    fn live(&self) -> &dyn Any;
    fn output(&self, output: &str) -> Option<String>;
}

struct Written<T: Kind>(T::Live);

impl<T: Kind> Assigned for Written<T> {
    fn live(&self) -> &dyn Any {
        &self.0
    }

    fn output(&self, output: &str) -> Option<String> {
        T::output(&self.0, output)
    }
}

impl<T: Kind> Assigned for Found<T> {
    fn live(&self) -> &dyn Any {
        &self.live
    }

    fn output(&self, output: &str) -> Option<String> {
        T::output(&self.live, output)
    }
}

/// The parts of a [`Found`] that do not depend on its type.
pub(crate) struct Seen<'a> {
    pub kind: KindInfo,
    pub name: &'a str,
    pub spec: &'a dyn Spec,
    pub owner: &'a Owner,
    pub group: Option<&'a str>,
    pub holds: Holds,
    pub uses: &'a [Key],
    pub evidence: Option<&'a str>,
    pub protection: Option<&'a str>,
}

pub(crate) trait Observed: Assigned + Any {
    fn seen(&self) -> Seen<'_>;
}

impl<T: Kind> Observed for Found<T> {
    fn seen(&self) -> Seen<'_> {
        Seen {
            kind: KindInfo::of::<T>(),
            name: &self.name,
            spec: &self.spec,
            owner: &self.owner,
            group: self.group.as_deref(),
            holds: self.holds,
            uses: &self.uses,
            evidence: self.evidence.as_deref(),
            protection: self.protection.as_deref(),
        }
    }
}

impl dyn Observed {
    pub fn downcast<T: Kind>(&self) -> Option<&Found<T>> {
        (self as &dyn Any).downcast_ref()
    }
}

/// A kind together with its cloud.
#[async_trait]
pub(crate) trait Driver: Send + Sync {
    fn kind(&self) -> KindInfo;
    async fn list(&self) -> Result<Vec<Box<dyn Observed>>>;
    async fn create(&self, work: Work<'_>) -> Result<Arc<dyn Assigned>>;
    async fn update(&self, work: Work<'_>) -> Result<Arc<dyn Assigned>>;
    async fn delete(&self, work: Work<'_>) -> Result<()>;
}

pub(crate) struct DriverOf<T: Kind>(pub Arc<T::Cloud>);

impl<T: Kind> DriverOf<T> {
    fn wanted<'a>(work: Work<'a>) -> Result<&'a T> {
        let spec = work.run.graph.spec(work.key);
        spec.and_then(|spec| spec.downcast()).context("the plan was made from another graph")
    }

    fn found<'a>(work: Work<'a>) -> Result<&'a Found<T>> {
        work.run.snapshot.get(work.key.name()).context("the plan was made from another snapshot")
    }
}

#[async_trait]
impl<T: Kind> Driver for DriverOf<T> {
    fn kind(&self) -> KindInfo {
        KindInfo::of::<T>()
    }

    async fn list(&self) -> Result<Vec<Box<dyn Observed>>> {
        let found = T::list(&self.0).await?;
        Ok(found.into_iter().map(|found| Box::new(found) as Box<dyn Observed>).collect())
    }

    async fn create(&self, work: Work<'_>) -> Result<Arc<dyn Assigned>> {
        let live = Self::wanted(work)?.create(&Step::new(&*self.0, work)).await?;
        Ok(Arc::new(Written::<T>(live)))
    }

    async fn update(&self, work: Work<'_>) -> Result<Arc<dyn Assigned>> {
        let step = Step::new(&*self.0, work);
        let live = Self::wanted(work)?.update(Self::found(work)?, &step).await?;
        Ok(Arc::new(Written::<T>(live)))
    }

    async fn delete(&self, work: Work<'_>) -> Result<()> {
        T::delete(Self::found(work)?, &Step::new(&*self.0, work)).await
    }
}
