//! Which change wakes which objects. Status is compared only where a rule names its fields, so
//! that the operator's own writes do not come back to it.

use kube::{Resource, runtime::reflector::ObjectRef};

use crate::{
    objects::Object,
    resources::{Cluster, InstanceGroup, Machine, cluster_of, is_deleting},
};

/// The fields of a group that change no machine that it already has.
const NOT_THE_MODEL: [&str; 6] =
    ["minSize", "maxSize", "rollingUpdate", "autoscale", "autoscalePriority", "clusterAutoscaler"];

type ClusterRef = ObjectRef<Cluster>;

#[derive(Clone, Debug, PartialEq)]
pub enum Wake {
    Cluster(ClusterRef),
    Group(ObjectRef<InstanceGroup>),
    Machine(ObjectRef<Machine>),
    GroupsOf(ClusterRef),
    /// The groups and machines of a cluster that has gone.
    OrphansOf(ClusterRef),
    /// A cluster's group, by the name that it has in the cluster.
    GroupNamed(ClusterRef, String),
    MachinesOf(ClusterRef, String),
}

/// Whether a user made, edited or deleted the object.
fn is_touched<K: Resource>(old: Option<&K>, new: Option<&K>) -> bool {
    let seen = |it: &K| (it.meta().generation, is_deleting(it), it.meta().labels.clone());
    old.map(seen) != new.map(seen)
}

pub fn after_cluster(old: Option<&Cluster>, new: Option<&Cluster>) -> Vec<Wake> {
    let Some(cluster) = new.or(old).filter(|_| is_touched(old, new)) else { return Vec::new() };
    let it = ObjectRef::from_obj(cluster);
    match new {
        Some(new) if is_deleting(new) => vec![Wake::Cluster(it)],
        Some(_) => vec![Wake::Cluster(it.clone()), Wake::GroupsOf(it)],
        None => vec![Wake::OrphansOf(it)],
    }
}

pub fn after_group(old: Option<&InstanceGroup>, new: Option<&InstanceGroup>) -> Vec<Wake> {
    if !is_touched(old, new) {
        return Vec::new();
    }
    let mut clusters: Vec<_> = old.into_iter().chain(new).filter_map(cluster_of).collect();
    clusters.dedup();
    let itself = new.map(|new| Wake::Group(ObjectRef::from_obj(new)));
    let remodelled = old.zip(new).filter(|(old, new)| model(old) != model(new));
    let machines =
        remodelled.and_then(|(_, it)| Some(Wake::MachinesOf(cluster_of(it)?, it.group_name())));
    clusters.into_iter().map(Wake::Cluster).chain(itself).chain(machines).collect()
}

/// A digest of all that a group says about its machines.
pub fn model(group: &InstanceGroup) -> String {
    let fields =
        group.spec.manifest.iter().filter(|(name, _)| !NOT_THE_MODEL.contains(&name.as_str()));
    cloudup_engine::digest_of(&(fields.collect::<Vec<_>>(), group.bootstrap_secret()))
}

pub fn after_machine(old: Option<&Machine>, new: Option<&Machine>) -> Vec<Wake> {
    let Some(machine) = new.or(old) else { return Vec::new() };
    let Some(cluster) = cluster_of(machine) else { return Vec::new() };
    let counted = |machine: Option<&Machine>| {
        let it = machine?.status.clone()?;
        Some((it.latest_model, it.version, it.provisioning_state, it.ready))
    };
    let mut woken = Vec::new();
    if counted(old) != counted(new) {
        woken.push(Wake::GroupNamed(cluster.clone(), machine.instance_group()));
    }
    match new {
        Some(new) if is_deleting(new) && is_touched(old, Some(new)) => {
            woken.push(Wake::Cluster(cluster))
        }
        Some(new) if is_touched(old, Some(new)) => {
            woken.push(Wake::Machine(ObjectRef::from_obj(new)))
        }
        _ => {}
    }
    woken
}

/// For a Secret, given the clusters and groups of its namespace.
pub fn after_secret<'a>(
    name: &str,
    clusters: impl Iterator<Item = &'a Cluster>,
    groups: impl Iterator<Item = &'a InstanceGroup>,
) -> Vec<Wake> {
    let logging_in = clusters.filter(|cluster| cluster.spec.operator.credentials_secret == name);
    let booting = groups.filter(|group| group.bootstrap_secret().is_some_and(|it| it.name == name));
    let booting = booting.flat_map(|group| {
        cluster_of(group)
            .map(Wake::Cluster)
            .into_iter()
            .chain([Wake::Group(ObjectRef::from_obj(group))])
    });
    logging_in.map(|cluster| Wake::Cluster(ObjectRef::from_obj(cluster))).chain(booting).collect()
}

#[cfg(test)]
mod tests;
