//! One cluster's connection to Azure.

use std::{net::IpAddr, sync::Arc};

use anyhow::{Context, Result};
use async_trait::async_trait;
use cloudup_api::Cloud;
use cloudup_clouds::azure::{Client, Id};
use cloudup_engine::{Finder, Found, Key, Kind, Snapshot};
use cloudup_tasks::azure::{
    self as tasks, Azure, Cluster, Instance, NetworkInterface, Power, PublicIp, ScaleSet, Tagged,
    VirtualMachine,
};
use itertools::Itertools;

use super::{NETWORK, TENANT};
use crate::{
    Connection, Provider, Scope,
    names::Names,
    pools::{Fleet, Machine, MachineState},
};

const PROVIDER: &str = "azure://";

pub struct AzureProvider {
    client: Client,
    cluster: Cluster,
}

impl AzureProvider {
    pub fn new(connection: &Connection<'_>, scope: &Scope) -> Result<Self> {
        let places = |kind| scope.places.iter().filter_map(move |place| place.strip_prefix(kind));
        let config = connection.config;
        let tenant = match config.and_then(|config| config.azure.as_ref()) {
            Some(azure) => azure.tenant_id.as_deref(),
            None => places(TENANT).next(),
        };
        let subnet = config.and_then(|config| config.subnets_in(Cloud::Azure).next());
        let cluster = Cluster {
            name: connection.cluster.to_owned(),
            id: connection.ledger.id.clone(),
            prefix: Names::new(connection.cluster).prefix().to_owned(),
            group: Id::new(&scope.account),
            existing_networks: places(NETWORK).map(Id::new).collect(),
            region: subnet.map(|subnet| subnet.region.clone()),
            is_being_deleted: config.is_none(),
        };
        Ok(Self {
            client: Client::new(connection.environment, tenant, connection.limiters)?,
            cluster,
        })
    }

    fn afresh(&self) -> Arc<Azure> {
        Arc::new(Azure::new(self.client.clone(), self.cluster.clone()))
    }
}

#[async_trait]
impl Provider for AzureProvider {
    fn cloud(&self) -> Cloud {
        Cloud::Azure
    }

    fn find(&self, finder: &mut Finder) {
        tasks::find_all(&self.afresh(), finder);
    }

    fn find_machines(&self, finder: &mut Finder) {
        tasks::find_machines(&self.afresh(), finder);
    }

    fn machines(&self, snapshot: &Snapshot) -> Vec<Machine> {
        machines(snapshot)
    }

    fn fleets(&self, snapshot: &Snapshot) -> Vec<Fleet> {
        let fleet = |set: &Found<ScaleSet>| Fleet {
            resource: Key::new(ScaleSet::KIND, &set.name),
            group: set.group.clone().unwrap_or_default(),
            zone: set.spec.common.region.clone(),
            target: set.spec.size,
            roll_hash: set.spec.roll_hash.clone(),
        };
        snapshot.ours().map(fleet).collect()
    }

    async fn grow(&self, _snapshot: &Snapshot, fleet: &Fleet, by: u32) -> Result<()> {
        ScaleSet::grow(&self.afresh(), fleet.resource.name(), by).await
    }

    async fn delete_machines(
        &self,
        _snapshot: &Snapshot,
        _fleet: &Fleet,
        machines: &[Machine],
    ) -> Result<()> {
        let ids: Vec<Id> = machines.iter().map(id_of).try_collect()?;
        ScaleSet::delete_instances(&self.afresh(), &ids).await
    }

    async fn host_keys(&self, machine: &Machine) -> Result<Option<Vec<String>>> {
        Ok(self.client.boot_log(&id_of(machine)?).await?.and_then(|log| host_keys(&log)))
    }

    async fn group_errors(&self, snapshot: &Snapshot, group: &str) -> Result<Vec<String>> {
        let failed =
            machines_with_instances(snapshot).filter(|(machine, _)| machine.group == group);
        let mut errors = failed
            .filter_map(|(it, instance)| {
                Some(format!("{} in {}: {}", it.machine_type, it.zone, instance.failure.as_ref()?))
            })
            .collect_vec();
        let sets = snapshot.ours::<ScaleSet>().filter(|set| set.group.as_deref() == Some(group));
        for set in sets.filter(|set| !set.spec.common.provisioned).collect_vec() {
            errors.extend(ScaleSet::failure(&self.afresh(), &set.name).await?);
        }
        Ok(errors.into_iter().unique().collect())
    }
}

pub fn machines(snapshot: &Snapshot) -> Vec<Machine> {
    machines_with_instances(snapshot).map(|(machine, _)| machine).collect()
}

fn machines_with_instances(snapshot: &Snapshot) -> impl Iterator<Item = (Machine, &Instance)> {
    let standalone = snapshot.ours::<VirtualMachine>().map(|found| {
        let (internal_address, public_address) = addresses(&found.spec, snapshot);
        let machine = machine(found, &found.spec.common.region, &found.live);
        (Machine { internal_address, public_address, ..machine }, found.live.as_ref())
    });
    let scaled = snapshot.ours::<ScaleSet>().flat_map(|set| {
        set.live
            .iter()
            .map(move |instance| (machine(set, &set.spec.common.region, instance), instance))
    });
    standalone.chain(scaled)
}

fn machine<T: Kind>(resource: &Found<T>, region: &str, instance: &Instance) -> Machine {
    // Azure's own controllers write the resource group in lower case.
    let group = format!("/{}/providers/", instance.id.resource_group());
    let path = instance.id.as_str().replacen(&group, &group.to_lowercase(), 1);
    Machine {
        name: instance.name.clone(),
        id: instance.unique_id.clone(),
        group: resource.group.clone().unwrap_or_default(),
        cloud: Cloud::Azure,
        zone: instance.zone.as_ref().map_or(region.to_owned(), |zone| format!("{region}-{zone}")),
        provider_id: format!("{PROVIDER}{path}"),
        machine_type: instance.size.clone(),
        state: match instance.power {
            Power::Starting => MachineState::Starting,
            Power::Running => MachineState::Running,
            Power::Stopped => MachineState::Stopped,
            Power::Deleting => MachineState::Deleting,
            Power::Failed => MachineState::Failed,
        },
        internal_address: instance.internal_address,
        public_address: instance.public_address,
        roll_hash: instance.roll_hash.clone(),
        resource: Key::new(T::KIND, &resource.name),
    }
}

fn addresses(machine: &VirtualMachine, snapshot: &Snapshot) -> (Option<IpAddr>, Option<IpAddr>) {
    let address = |key: &Key| snapshot.output(key, "address")?.parse().ok();
    let Some(interface) = &machine.interface else { return (None, None) };
    let found = snapshot.get::<Tagged<NetworkInterface>>(interface.name());
    let public: Option<&cloudup_engine::Ref<Tagged<PublicIp>>> =
        found.and_then(|it| it.spec.part.public_ip.as_ref());
    (address(interface.key()), public.and_then(|public| address(public.key())))
}

fn id_of(machine: &Machine) -> Result<Id> {
    let path = machine.provider_id.strip_prefix(PROVIDER);
    path.map(Id::new).with_context(|| format!("{} is not on Azure", machine.name))
}

/// cloud-init prints the keys on the first boot. Once it has finished without them, they will not come.
fn host_keys(log: &str) -> Option<Vec<String>> {
    let block = log.split_once("-----BEGIN SSH HOST KEY KEYS-----");
    let Some((block, _)) =
        block.and_then(|(_, rest)| rest.split_once("-----END SSH HOST KEY KEYS-----"))
    else {
        let has_finished =
            log.lines().any(|line| line.contains("Cloud-init") && line.contains("finished at"));
        return (!has_finished).then(Vec::new);
    };
    let key = |line: &str| {
        let is_type = |word: &&str| word.starts_with("ssh-") || word.starts_with("ecdsa-");
        let (kind, data) =
            line.split_whitespace().skip_while(|word| !is_type(word)).next_tuple()?;
        Some(format!("{kind} {data}"))
    };
    Some(block.lines().filter_map(key).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn host_keys_are_read_from_the_boot_log_once_they_are_whole() {
        let begun = "[ 9.1] boot\r\n-----BEGIN SSH HOST KEY KEYS-----\r\n[ 9.2] ssh-ed25519 AAAA root@a\r\n";
        assert_eq!(host_keys(begun), Some(Vec::new()));
        let whole = format!(
            "{begun}ecdsa-sha2-nistp256 BBBB\r\n-----END SSH HOST KEY KEYS-----\r\nssh-rsa CCCC"
        );
        assert_eq!(host_keys(&whole).unwrap(), ["ssh-ed25519 AAAA", "ecdsa-sha2-nistp256 BBBB"]);
        assert_eq!(host_keys("Cloud-init v. 25.1 finished at Mon"), None);
    }
}
