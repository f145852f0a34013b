//! A machine's status. Its cluster's pass makes the object, and replaces a deleted one.

use std::sync::Arc;

use anyhow::Result;

use crate::{
    conditions::Verdict,
    fleet::Fleet,
    objects::{discard, write_status},
    resources::{Machine, MachineStatus, cluster_of, generation},
    wake,
};

/// Returns whether it wrote the status.
pub async fn reconcile(machine: Arc<Machine>, fleet: &Fleet) -> Result<bool> {
    let machine = &*machine;
    let Some(cluster) =
        cluster_of(machine).filter(|it| fleet.clusters.cache.store.get(it).is_some())
    else {
        return discard(&fleet.client, machine).await.map(|()| false);
    };
    let Some(seen) = fleet.seen(&cluster) else { return Ok(false) };
    let found = seen.machines.get(&machine.spec.machine_name);
    let Some(found) = found.filter(|found| found.id == machine.spec.machine_id) else {
        return Ok(false);
    };

    let group = fleet.group(&cluster, &found.group).zip(seen.groups.get(&found.group));
    let latest = match group.is_some_and(|(group, planned)| wake::model(&group) != planned.model) {
        true => Verdict::no("NotPlanned", "the group has changed since it was last planned"),
        false => found.latest.clone(),
    };
    let ready = match found.status.ready {
        true => Verdict::yes("Ready"),
        false => Verdict::no("NotReady", "the machine is not running, or its Node is not Ready"),
    };
    let old = machine.status.clone().unwrap_or_default();
    let conditions = [("Ready", &ready), ("LatestModel", &latest)]
        .map(|(kind, verdict)| verdict.condition(kind, generation(machine), &old.conditions));
    let status = MachineStatus {
        observed_generation: generation(machine),
        conditions: conditions.into(),
        latest_model: latest.holds,
        ..found.status.clone()
    };
    if status != old {
        write_status(&fleet.client, machine, &status).await?;
    }
    Ok(status != old)
}
