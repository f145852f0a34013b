//! A cluster's connection to Linode.

use anyhow::Result;
use cloudup_api::Cloud;
use cloudup_clouds::linode::Client;
use cloudup_engine::{Finder, Found, Key, Kind, Snapshot};
use cloudup_tasks::linode::{self, Account, Instance, Interests, Mark};

use super::{SHORT_LABEL, dns};
use crate::{
    Connection, Provider, Scope,
    names::Names,
    pools::{Machine, MachineState},
};

pub(super) struct Link {
    client: Client,
    mark: Mark,
    interests: Interests,
}

impl Link {
    pub fn new(connection: &Connection<'_>, scope: &Scope) -> Result<Self> {
        let (config, names) = (connection.config, Names::new(connection.cluster));
        let groups = || config.into_iter().flat_map(|config| config.groups_in(Cloud::Linode));
        let cluster_labels = config.into_iter().flat_map(|config| &config.spec.cloud_labels);
        let labels = cluster_labels.chain(groups().flat_map(|group| &group.cloud_labels));
        let spelling = |(key, value): (&String, &String)| {
            (format!("{key}:{value}").to_lowercase(), (key.clone(), value.clone()))
        };
        let mark = Mark {
            cluster: connection.cluster.to_owned(),
            prefix: names.prefix().to_owned(),
            id: connection.ledger.id.clone(),
            spellings: labels.map(spelling).collect(),
        };
        let start_of_names = |group: &cloudup_api::Group| {
            Some(names.machine(&group.name, 0, SHORT_LABEL).rsplit_once('-')?.0.to_owned())
        };
        let dns_names = scope.places.iter().filter_map(|place| place.strip_prefix(dns::PLACE));
        let interests = Interests {
            labels: groups().filter_map(start_of_names).collect(),
            images: groups().map(|group| group.image.clone()).collect(),
            shared_vpc: config.and_then(|it| it.network_id(Cloud::Linode)).map(str::to_owned),
            dns_names: dns_names.map(str::to_owned).collect(),
            ssh_keys: config.is_some_and(|config| !config.ssh_keys.is_empty()),
            made_by_kubernetes: config.is_none(),
        };
        Ok(Self {
            client: Client::new(connection.environment, connection.limiters)?,
            mark,
            interests,
        })
    }

    fn account(&self) -> Account {
        Account::new(self.client.clone(), self.mark.clone(), self.interests.clone())
    }
}

impl Provider for Link {
    fn cloud(&self) -> Cloud {
        Cloud::Linode
    }

    fn login(&self) -> Option<&str> {
        self.client.customer()
    }

    fn find(&self, finder: &mut Finder) {
        linode::find(self.account(), finder);
    }

    fn find_machines(&self, finder: &mut Finder) {
        finder.kind::<Instance>(&self.account().into());
    }

    fn machines(&self, snapshot: &Snapshot) -> Vec<Machine> {
        machines(snapshot)
    }
}

pub(super) fn machines(snapshot: &Snapshot) -> Vec<Machine> {
    let describe = |Found { name, spec, live, .. }: &Found<Instance>| Machine {
        name: name.clone(),
        id: live.id.to_string(),
        group: spec.group.clone(),
        cloud: Cloud::Linode,
        zone: spec.region.clone(),
        provider_id: format!("linode://{}", live.id),
        machine_type: spec.machine_type.clone(),
        state: match live.status.as_str() {
            "running" => MachineState::Running,
            "offline" | "stopped" | "shutting_down" | "billing_suspension" => MachineState::Stopped,
            "deleting" => MachineState::Deleting,
            _ => MachineState::Starting,
        },
        internal_address: spec.address.get().map(|address| (*address).into()),
        public_address: live.public_address.map(Into::into),
        roll_hash: spec.roll_hash.clone(),
        resource: Key::new(Instance::KIND, name),
    };
    snapshot.ours().map(describe).collect()
}
