//! What the reconcilers share.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::channel::mpsc::UnboundedSender;
use kube::{
    Client,
    runtime::{events::Recorder, reflector::ObjectRef},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Options,
    cache::{Cache, lock},
    conditions::Verdict,
    health::Metrics,
    objects::Object,
    resources::{Cluster, InstanceGroup, Machine, MachineStatus},
    wake::Wake,
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);

pub struct Kept<K: Object> {
    pub cache: Cache<K>,
    pub queue: UnboundedSender<ObjectRef<K>>,
}

impl<K: Object> Kept<K> {
    fn wake(&self, object: ObjectRef<K>) {
        // The queue closes only when the operator stops.
        let _ = self.queue.unbounded_send(object);
    }

    pub fn wake_each(&self, objects: impl IntoIterator<Item = Arc<K>>) {
        objects.into_iter().for_each(|object| self.wake(ObjectRef::from_obj(&object)));
    }
}

pub struct Fleet {
    pub client: Client,
    pub options: Options,
    pub recorder: Recorder,
    pub metrics: Metrics,
    pub clusters: Kept<Cluster>,
    pub groups: Kept<InstanceGroup>,
    pub machines: Kept<Machine>,
    pub memory: Mutex<HashMap<ObjectRef<Cluster>, Memory>>,
}

/// What is known of a cluster between its passes. A new leader learns it again.
#[derive(Default)]
pub struct Memory {
    pub seen: Option<Arc<Seen>>,
    /// Passes in a row that did not end with the cluster ready.
    pub attempts: u32,
    /// Stops the pass that is running.
    pub stop: Option<CancellationToken>,
}

/// One look at a cluster's clouds.
#[derive(PartialEq)]
pub struct Seen {
    pub groups: BTreeMap<String, SeenGroup>,
    /// By the machine's name in the cloud.
    pub machines: BTreeMap<String, SeenMachine>,
}

#[derive(PartialEq)]
pub struct SeenGroup {
    /// The generation and the model that were planned.
    pub generation: i64,
    pub model: String,
    pub least_machines: usize,
    pub pending_changes: usize,
    /// It is being deleted, and nothing of it is left.
    pub is_gone: bool,
}

#[derive(PartialEq)]
pub struct SeenMachine {
    pub id: String,
    pub group: String,
    /// Without conditions.
    pub status: MachineStatus,
    pub latest: Verdict,
    /// False once its group is no longer wanted.
    pub is_replaceable: bool,
}

impl Fleet {
    pub fn wake(&self, wake: Wake) {
        match wake {
            Wake::Cluster(it) => {
                lock(&self.memory).entry(it.clone()).and_modify(|memory| memory.attempts = 0);
                self.clusters.wake(it);
            }
            Wake::Group(it) => self.groups.wake(it),
            Wake::Machine(it) => self.machines.wake(it),
            Wake::GroupsOf(cluster) => self.groups.wake_each(self.groups.cache.of(&cluster)),
            Wake::OrphansOf(cluster) => {
                lock(&self.memory).remove(&cluster);
                self.groups.wake_each(self.groups.cache.of(&cluster));
                self.machines.wake_each(self.machines.cache.of(&cluster));
            }
            Wake::GroupNamed(cluster, name) => self.groups.wake_each(self.group(&cluster, &name)),
            Wake::MachinesOf(cluster, name) => {
                self.machines.wake_each(self.machines.cache.of_group(&cluster, &name))
            }
        }
    }

    pub fn group(&self, cluster: &ObjectRef<Cluster>, name: &str) -> Option<Arc<InstanceGroup>> {
        self.groups.cache.of_group(cluster, name).into_iter().next()
    }

    pub fn seen(&self, cluster: &ObjectRef<Cluster>) -> Option<Arc<Seen>> {
        lock(&self.memory).get(cluster)?.seen.clone()
    }

    pub fn remember<T>(
        &self,
        cluster: &ObjectRef<Cluster>,
        change: impl FnOnce(&mut Memory) -> T,
    ) -> T {
        change(lock(&self.memory).entry(cluster.clone()).or_default())
    }

    /// The time until the next pass: doubling while a cluster is unsettled, up to the drift
    /// interval, and jittered so that a fleet does not move in step.
    pub fn pause(&self, cluster: &ObjectRef<Cluster>, is_settled: bool) -> Duration {
        let longest = self.options.drift_interval;
        let pause = self.remember(cluster, |memory| {
            let doubled = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(memory.attempts));
            memory.attempts = if is_settled { 0 } else { memory.attempts.saturating_add(1) };
            if is_settled { longest } else { doubled.min(longest) }
        });
        pause.mul_f64(0.75 + fastrand::f64() / 4.0)
    }
}
