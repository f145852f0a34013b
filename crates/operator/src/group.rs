//! A group's status and finalizer.

use std::sync::Arc;

use anyhow::Result;
use kube::ResourceExt;

use crate::{
    conditions::Verdict,
    fleet::{Fleet, SeenGroup},
    objects::{set_finalizer, write_status},
    resources::{GroupStatus, InstanceGroup, MachineStatus, cluster_of, generation, is_deleting},
    tenant,
};

/// Returns whether it wrote the status.
pub async fn reconcile(group: Arc<InstanceGroup>, fleet: &Fleet) -> Result<bool> {
    let (group, name) = (&*group, group.group_name());
    let cluster = cluster_of(group).filter(|it| fleet.clusters.cache.store.get(it).is_some());
    let seen = cluster.as_ref().and_then(|cluster| fleet.seen(cluster));
    let planned = seen.as_ref().and_then(|seen| seen.groups.get(&name));
    let planned = planned.filter(|planned| planned.generation == generation(group));
    if !is_deleting(group) {
        set_finalizer(&fleet.client, group, true).await?;
    } else if cluster.is_none() || planned.is_some_and(|planned| planned.is_gone) {
        return set_finalizer(&fleet.client, group, false).await.map(|()| false);
    }

    let old = group.status.clone().unwrap_or_default();
    let machines = cluster.as_ref().map(|it| fleet.machines.cache.of_group(it, &name));
    let machines = machines.unwrap_or_default();
    let statuses = || machines.iter().filter_map(|machine| machine.status.as_ref());
    let count = |test: fn(&MachineStatus) -> bool| statuses().filter(|it| test(it)).count();
    let mut status = GroupStatus {
        observed_generation: generation(group),
        conditions: Vec::new(),
        replicas: statuses().count(),
        ready_replicas: count(|machine| machine.ready),
        latest_replicas: count(|machine| machine.latest_model),
    };
    let verdict = match (missing_bootstrap(group, fleet).await?, planned) {
        (Some(missing), _) => missing,
        _ if cluster.is_none() => Verdict::no(
            "NoCluster",
            "the label kops.k8s.io/cluster must name a Cluster in this namespace",
        ),
        // After a restart, what the last leader wrote holds until the cluster has been looked at.
        (_, None) if seen.is_none() && old.observed_generation == generation(group) => {
            return Ok(false);
        }
        (_, None) => Verdict::no("NotPlanned", "the Cluster's status says what it waits for"),
        (_, Some(planned)) => readiness(group, planned, &status),
    };
    status.conditions = vec![verdict.condition("Ready", generation(group), &old.conditions)];
    if status != old {
        write_status(&fleet.client, group, &status).await?;
    }
    Ok(status != old)
}

async fn missing_bootstrap(group: &InstanceGroup, fleet: &Fleet) -> Result<Option<Verdict>> {
    let Some(secret) = group.bootstrap_secret().filter(|_| !is_deleting(group)) else {
        return Ok(None);
    };
    let namespace = group.namespace().unwrap_or_default();
    let error = tenant::bootstrap_data(&fleet.client, &namespace, secret).await.err();
    error.map(anyhow::Error::downcast).transpose()
}

fn readiness(group: &InstanceGroup, planned: &SeenGroup, status: &GroupStatus) -> Verdict {
    let GroupStatus { replicas, ready_replicas, latest_replicas, .. } = *status;
    let wanted = planned.least_machines.max(replicas);
    if is_deleting(group) {
        Verdict::no("Deleting", "its machines go once the Cluster has operator.prune: true")
    } else if planned.pending_changes > 0 {
        Verdict::no("ChangesPending", "the Cluster's status.plan lists them")
    } else if latest_replicas < replicas {
        Verdict::no(
            "Rolling",
            format!("{latest_replicas} of {replicas} machines are on the latest model"),
        )
    } else if ready_replicas < wanted {
        Verdict::no(
            "WaitingForMachines",
            format!("{ready_replicas} of {wanted} machines are ready"),
        )
    } else {
        Verdict::yes("Ready")
    }
}
