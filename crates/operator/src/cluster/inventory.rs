//! Publishes what a pass saw, and keeps one Machine object for each machine.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use anyhow::Result;
use cloudup_api::CLUSTER_LABEL;
use cloudup_models::pools::{self, MachineState};
use cloudup_workflows::{
    roll::{self, Inspection},
    update::Planned,
};
use futures::{TryStreamExt, stream};
use itertools::Itertools;
use kube::{Resource, ResourceExt, api::PostParams};

use super::Pass;
use crate::{
    conditions::Verdict,
    fleet::{Seen, SeenGroup, SeenMachine},
    objects::{FINALIZER, api_of, discard},
    resources::{
        GROUP_LABEL, InstanceGroup, Machine, MachineSpec, MachineStatus, generation, is_deleting,
    },
    wake::{self, Wake},
};

const WRITES_AT_ONCE: usize = 16;

impl Pass<'_> {
    /// Returns how many machines the groups are short of their least sizes.
    pub(super) async fn take_inventory(
        &mut self,
        groups: &[Arc<InstanceGroup>],
        inspection: &Inspection,
    ) -> Result<usize> {
        let machines = seen_machines(inspection);
        let sizes = machines.values().counts_by(|machine| machine.group.clone());
        let groups = seen_groups(groups, inspection.planned(), &sizes);
        let short = |(name, group): (&String, &SeenGroup)| {
            group.least_machines.saturating_sub(sizes.get(name).copied().unwrap_or_default())
        };
        let missing = groups.iter().map(short).sum();
        self.status.machines = machines.len();
        self.status.ready_machines =
            machines.values().filter(|machine| machine.status.ready).count();

        let seen = Arc::new(Seen { groups, machines });
        let before =
            self.fleet.remember(&self.reference, |memory| memory.seen.replace(seen.clone()));
        self.keep_objects(&seen).await?;
        if before.is_none_or(|before| before != seen) {
            self.fleet.wake(Wake::GroupsOf(self.reference.clone()));
            self.fleet.machines.wake_each(self.fleet.machines.cache.of(&self.reference));
        }
        Ok(missing)
    }

    async fn keep_objects(&self, seen: &Seen) -> Result<()> {
        let client = &self.fleet.client;
        let mut unrepresented: BTreeMap<_, _> = seen.machines.iter().collect();
        let mut gone = self.fleet.machines.cache.of(&self.reference);
        gone.retain(|object| {
            let MachineSpec { machine_name, machine_id } = &object.spec;
            let exists = seen.machines.get(machine_name).is_some_and(|it| it.id == *machine_id);
            !(exists && unrepresented.remove(machine_name).is_some())
        });
        let discard = async |object: Arc<Machine>| discard(client, &*object).await;
        stream::iter(gone.into_iter().map(Ok))
            .try_for_each_concurrent(WRITES_AT_ONCE, discard)
            .await?;

        let new =
            unrepresented.into_iter().map(|(name, machine)| Ok(self.object_for(name, machine)));
        let create = async |object: Machine| {
            match api_of(client, &object).create(&PostParams::default(), &object).await {
                // The cache has not shown it yet.
                Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
                created => Ok(created.map(drop)?),
            }
        };
        stream::iter(new.collect_vec()).try_for_each_concurrent(WRITES_AT_ONCE, create).await
    }

    /// It has no owner reference, because a cascading deletion would read as an order to replace.
    fn object_for(&self, name: &str, machine: &SeenMachine) -> Machine {
        let cluster = &self.reference.name;
        let spec = MachineSpec { machine_name: name.to_owned(), machine_id: machine.id.clone() };
        let mut object = Machine::new(&format!("{name}.{cluster}"), spec);
        object.meta_mut().namespace = self.cluster.namespace();
        object.finalizers_mut().push(FINALIZER.to_owned());
        // Only the shard's labels are inherited: a GitOps tool would prune what bears its own.
        let selector = self.fleet.options.selector.as_deref().unwrap_or_default();
        let shard = self
            .cluster
            .labels()
            .iter()
            .filter(|(key, _)| selector.split([',', '=', '!', ' ']).contains(&key.as_str()));
        let own = [(CLUSTER_LABEL, cluster), (GROUP_LABEL, &machine.group)];
        let labels = shard.map(|(key, value)| (key.as_str(), value)).chain(own);
        object.labels_mut().extend(labels.map(|(key, value)| (key.to_owned(), value.clone())));
        object
    }
}

fn seen_groups(
    groups: &[Arc<InstanceGroup>],
    planned: &Planned,
    sizes: &HashMap<String, usize>,
) -> BTreeMap<String, SeenGroup> {
    let changes = planned.plan.changes.iter().filter_map(|change| change.group.as_deref()).counts();
    let seen = |group: &Arc<InstanceGroup>| {
        let name = group.group_name();
        let pending_changes = changes.get(name.as_str()).copied().unwrap_or_default();
        let seen = SeenGroup {
            generation: generation(&**group),
            model: wake::model(group),
            least_machines: planned.intent.config.group(&name).map_or(0, |it| it.min_size as usize),
            pending_changes,
            is_gone: is_deleting(&**group) && pending_changes == 0 && !sizes.contains_key(&name),
        };
        (name, seen)
    };
    groups.iter().map(seen).collect()
}

fn seen_machines(inspection: &Inspection) -> BTreeMap<String, SeenMachine> {
    let inspected = inspection.groups.iter().flat_map(|group| &group.machines);
    let inspected: HashMap<&str, _> = inspected.map(|it| (it.machine.id.as_str(), it)).collect();
    let machines = inspection.planned().survey.machines().into_iter();
    let machines = machines.filter(|machine| machine.state != MachineState::Deleting);
    let seen = |machine: pools::Machine| {
        let inspected = inspected.get(machine.id.as_str()).copied();
        let latest = latest(inspected);
        let wanted = inspection.config().group(&machine.group).filter(|_| latest.holds);
        let wanted_version = wanted.map(|group| format!("v{}", group.kubernetes_version));
        let node_is_ready =
            inspected.and_then(|it| it.ready).unwrap_or(inspection.unreachable.is_none());
        let status = MachineStatus {
            provider_id: machine.provider_id,
            zone: machine.zone,
            provisioning_state: format!("{:?}", machine.state),
            version: inspected
                .and_then(|it| it.version.clone())
                .or(wanted_version)
                .unwrap_or_default(),
            ready: machine.state == MachineState::Running && node_is_ready,
            ..MachineStatus::default()
        };
        let is_replaceable = inspected.is_some();
        (
            machine.name,
            SeenMachine { id: machine.id, group: machine.group, status, latest, is_replaceable },
        )
    };
    machines.map(seen).collect()
}

fn latest(inspected: Option<&roll::MachineStatus>) -> Verdict {
    match inspected {
        None => Verdict::no("GroupRemoved", "its group is no longer wanted"),
        Some(it) if it.stale => {
            let changes = it.changes.iter().map(ToString::to_string);
            Verdict::no("Stale", changes.chain(it.reason.clone()).join("; "))
        }
        Some(_) => Verdict::yes("Latest"),
    }
}
