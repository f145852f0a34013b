//! What a cluster consumes, for the totals under a preview.

use std::{iter::Sum, ops::Add};

use serde::Serialize;

use crate::{Graph, Kind, Ref, Snapshot};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub machines: u64,
    pub vcpus: u64,
    pub gpus: u64,
    pub disk_gb: u64,
    pub balancers: u64,
    /// US cents a month, for the resources whose cloud publishes a price.
    pub monthly_cents: u64,
}

impl Usage {
    #[must_use]
    pub fn times(self, count: u64) -> Self {
        self.zip(self, |each, _| each.saturating_mul(count))
    }

    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            machines: combine(self.machines, other.machines),
            vcpus: combine(self.vcpus, other.vcpus),
            gpus: combine(self.gpus, other.gpus),
            disk_gb: combine(self.disk_gb, other.disk_gb),
            balancers: combine(self.balancers, other.balancers),
            monthly_cents: combine(self.monthly_cents, other.monthly_cents),
        }
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}

/// Lets [`Kind::usage`] follow references and read facts.
pub struct Lookup<'a> {
    /// Absent while adding up what exists.
    pub(crate) graph: Option<&'a Graph>,
    pub snapshot: &'a Snapshot,
}

impl<'a> Lookup<'a> {
    pub fn spec<T: Kind>(&self, reference: &Ref<T>) -> Option<&'a T> {
        let wanted = self.graph.and_then(|graph| graph.get(reference));
        wanted.or_else(|| self.snapshot.get(reference.name()).map(|found| &found.spec))
    }
}
