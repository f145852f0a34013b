//! One cluster's connection to its project.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use async_trait::async_trait;
use cloudup_api::Cloud;
use cloudup_clouds::gce::Client;
use cloudup_engine::{Finder, Found, Graph, Key, Kind, Snapshot};
use cloudup_tasks::gce::*;
use itertools::Itertools;

use super::{names::located, reach};
use crate::{
    Connection, Provider, Scope,
    names::Names,
    pools::{Fleet, Machine, MachineState},
};

pub struct Google {
    project: Project,
    /// Absent while the cluster is being deleted.
    questions: Option<Questions>,
}

impl Google {
    pub fn new(connection: &Connection<'_>, scope: &Scope) -> Result<Self> {
        let Connection { cluster, ledger, config, environment, limiters } = *connection;
        let names = Names::new(cluster);
        let project = Project::new(
            Client::new(environment, limiters)?,
            scope.account.clone(),
            super::identity(cluster, ledger),
            reach::reach(scope, &names, config),
            environment.clone(),
        );
        Ok(Self { project, questions: config.map(reach::questions) })
    }
}

#[async_trait]
impl Provider for Google {
    fn cloud(&self) -> Cloud {
        Cloud::Gce
    }

    fn find(&self, finder: &mut Finder) {
        let project = &Arc::new(self.project.afresh());
        find_all(project, finder);
        if let Some(questions) = self.questions.clone() {
            let (for_catalog, for_zones) = (project.clone(), project.clone());
            finder.fact(async move { Catalog::read(&for_catalog, &questions).await });
            finder.fact(async move { DnsZones::read(&for_zones).await });
        }
    }

    fn find_machines(&self, finder: &mut Finder) {
        find_machines(&Arc::new(self.project.afresh()), finder);
    }

    fn machines(&self, snapshot: &Snapshot) -> Vec<Machine> {
        let mut machines = standalone_machines(snapshot, &self.project.id);
        for mig in snapshot.ours::<Mig>() {
            let members = snapshot.fact::<Members>().into_iter().flat_map(|it| it.of(&mig.spec));
            machines.extend(members.map(|vm| machine(&self.project.id, vm, mig)));
        }
        machines
    }

    fn fleets(&self, snapshot: &Snapshot) -> Vec<Fleet> {
        let fleet = |mig: &Found<Mig>| {
            let template = snapshot.get::<Template>(mig.spec.template.name());
            Fleet {
                resource: Key::new(Mig::KIND, &mig.name),
                group: mig.spec.group.0.clone(),
                zone: Name::parse(&mig.name).location.unwrap_or_default().to_owned(),
                target: mig.spec.size,
                roll_hash: template.map(|found| found.spec.machine.roll_hash.clone()),
            }
        };
        snapshot.ours::<Mig>().map(fleet).collect()
    }

    async fn grow(&self, _snapshot: &Snapshot, fleet: &Fleet, by: u32) -> Result<()> {
        Mig::grow(&self.project, fleet.resource.name(), by).await
    }

    async fn withdraw(&self, fleet: &Fleet, most: u32) -> Result<u32> {
        Mig::withdraw(&self.project, fleet.resource.name(), most).await
    }

    async fn delete_machines(
        &self,
        _: &Snapshot,
        fleet: &Fleet,
        machines: &[Machine],
    ) -> Result<()> {
        let names = machines.iter().map(|machine| located(&machine.zone, &machine.name)).collect();
        Mig::delete_instances(&self.project, fleet.resource.name(), &names).await
    }

    async fn host_keys(&self, machine: &Machine) -> Result<Option<Vec<String>>> {
        Instance::host_keys(&self.project, &located(&machine.zone, &machine.name)).await.map(Some)
    }

    async fn refused(
        &self,
        before: &Snapshot,
        graph: &Graph,
        written: &BTreeSet<&Key>,
    ) -> Result<Vec<(Key, String)>> {
        let mut grown = graph.tasks::<Mig>().collect_vec();
        grown.retain(|(name, mig)| {
            written.contains(&Key::new(Mig::KIND, name))
                && mig.size > before.get::<Mig>(name).map_or(0, |found| found.spec.size)
        });
        if grown.is_empty() {
            return Ok(Vec::new());
        }
        let refused = Mig::refused(&self.project.afresh(), &grown).await?.into_iter();
        let explained = |(name, mig, error): (&str, &Mig, String)| {
            let error = placed(name, graph.get(&mig.template), &error);
            (
                Key::new(Mig::KIND, name),
                format!("Google refused a machine, and keeps trying: {error}"),
            )
        };
        Ok(refused.map(explained).collect())
    }

    async fn group_errors(&self, snapshot: &Snapshot, group: &str) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for mig in snapshot.ours::<Mig>().filter(|mig| mig.spec.group.0 == group) {
            let template = snapshot.get::<Template>(mig.spec.template.name()).map(|it| &it.spec);
            let errors = Mig::errors(&self.project, &mig.name).await?.into_iter().unique();
            all.extend(errors.map(|error| placed(&mig.name, template, &error)));
        }
        Ok(all)
    }
}

/// A managed group's error, with its machine type and its zone or region.
fn placed(mig: &str, template: Option<&Template>, error: &str) -> String {
    let machine_type = template.map_or("machine", |it| &it.machine.machine_type);
    format!("{machine_type} in {}: {error}", Name::parse(mig).location.unwrap_or_default())
}

pub fn standalone_machines(snapshot: &Snapshot, project: &str) -> Vec<Machine> {
    snapshot.ours::<Instance>().map(|found| machine(project, &found.live, found)).collect()
}

fn machine<T: Kind>(project: &str, vm: &Vm, resource: &Found<T>) -> Machine {
    let state = match vm.status.as_str() {
        "RUNNING" => MachineState::Running,
        // A single machine that only stops must keep its place.
        _ if vm.is_stopping() && vm.template.is_some() => MachineState::Deleting,
        "DEPROVISIONING" => MachineState::Deleting,
        "STOPPING" | "PENDING_STOP" | "TERMINATED" | "STOPPED" | "SUSPENDING" | "SUSPENDED" => {
            MachineState::Stopped
        }
        "REPAIRING" => MachineState::Failed,
        _ => MachineState::Starting,
    };
    Machine {
        name: vm.name.clone(),
        id: vm.id.clone(),
        group: resource.group.clone().unwrap_or_default(),
        cloud: Cloud::Gce,
        zone: vm.zone.clone(),
        provider_id: format!("gce://{project}/{}/{}", vm.zone, vm.name),
        machine_type: vm.machine_type.clone(),
        state,
        internal_address: vm.internal_address,
        public_address: vm.public_address,
        roll_hash: vm.roll_hash.clone(),
        resource: Key::new(T::KIND, &resource.name),
    }
}
