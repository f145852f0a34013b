//! A machine. Linode has no groups, so each is a task of its own.

mod read;
mod request;

use std::net::Ipv4Addr;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::linode::wire;
use cloudup_engine::{
    Auto, Found, Holds, Kind, Labels, Lookup, Ref, Rule, Step, Usage, WriteOnly, fields,
};
use serde_json::json;

use super::{
    Account, Catalog, Firewall, PlacementGroup, Subnet,
    account::INSTANCES,
    firewall::{Device, protect},
    mark::own_tag,
};

const NEWER_INTERFACES: &str = "linode";

pub struct Instance {
    pub group: String,
    pub region: String,
    pub machine_type: String,
    pub image: String,
    pub interface_generation: String,
    pub public_interface: bool,
    pub subnet: Option<Ref<Subnet>>,
    pub address: Auto<Ipv4Addr>,
    pub firewall: Option<Ref<Firewall>>,
    pub placement_group: Option<Ref<PlacementGroup>>,
    pub disk_encryption: Auto<bool>,
    pub backups: bool,
    pub ssh_keys: Vec<String>,
    pub user_data: WriteOnly,
    /// Stands for all that a running machine cannot change, whether Linode gives it back or not.
    pub roll_hash: Option<String>,
    pub labels: Labels,
}

fields!(Instance {
    group: AtCreation,
    region: Roll,
    machine_type: Roll,
    image: Roll,
    interface_generation: Roll,
    public_interface: Roll,
    subnet: Roll,
    address: Roll,
    firewall: Update,
    placement_group: Roll,
    disk_encryption: Roll,
    backups: Update,
    ssh_keys: AtCreation,
    user_data: AtCreation,
    roll_hash: Roll,
    labels: Update,
});

#[derive(Clone)]
pub struct LiveInstance {
    pub id: u64,
    pub status: String,
    pub public_address: Option<Ipv4Addr>,
    tags: Vec<String>,
}

impl LiveInstance {
    /// Cancelling backups deletes them, so cloudup cancels only those that it asked for.
    pub fn asked_for_backups(&self) -> bool {
        self.tags.contains(&backups_tag())
    }
}

fn backups_tag() -> String {
    own_tag("backups", "on")
}

fn path(id: u64) -> String {
    format!("{INSTANCES}/{id}")
}

/// What a firewall is attached to: the machine, or each of its newer interfaces.
async fn devices(account: &Account, found: &Found<Instance>) -> Result<Vec<Device>> {
    let id = found.live.id;
    if found.spec.interface_generation != NEWER_INTERFACES {
        return Ok(vec![Device { kind: "linode", id }]);
    }
    let listed: wire::Interfaces = account.client.get(&format!("{}/interfaces", path(id))).await?;
    Ok(listed
        .interfaces
        .iter()
        .map(|one| Device { kind: "linode_interface", id: one.id })
        .collect())
}

#[async_trait]
impl Kind for Instance {
    const KIND: &'static str = "linode.Instance";
    const HOLDS: Holds = Holds::Machines;
    const SECONDS: (u32, u32) = (2, 1);
    type Cloud = Account;
    type Live = LiveInstance;

    async fn list(account: &Account) -> Result<Vec<Found<Self>>> {
        read::all(account).await
    }

    /// Returns once Linode has accepted the machine, when its addresses are already known.
    async fn create(&self, step: &Step<'_, Self>) -> Result<LiveInstance> {
        let made = step.cloud.create_tagged(INSTANCES, &request::body(self, step).await?).await?;
        Ok(read::live(&serde_json::from_value(made)?))
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<LiveInstance> {
        let mut live = found.live.clone();
        if let Some(firewall) = self.firewall.as_ref().filter(|_| step.changed("firewall")) {
            protect(step.cloud, step.live(firewall)?.id, &devices(step.cloud, found).await?)
                .await?;
        }
        if step.changed("backups") {
            let action = if self.backups { "backups/enable" } else { "backups/cancel" };
            let is_done = |now: &wire::Instance| now.backups.enabled == self.backups;
            step.cloud.client.act(&path(live.id), action, &json!({}), is_done).await?;
            live.tags.retain(|tag| *tag != backups_tag());
            live.tags.extend(self.backups.then(backups_tag));
        }
        if step.changed("labels") || step.changed("backups") {
            live.tags = step.cloud.mark.relabelled(&live.tags, &self.labels, step);
            step.cloud.put(&path(live.id), &json!({"tags": live.tags})).await?;
        }
        Ok(live)
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&path(found.live.id)).await?)
    }

    /// A device takes one firewall, so a machine whose role changed keeps the one that it has.
    fn rule(&self, found: &Self, field: &str) -> Option<Rule> {
        (field == "firewall" && found.firewall.is_some()).then_some(Rule::Roll)
    }

    fn output(live: &LiveInstance, output: &str) -> Option<String> {
        match output {
            "id" => Some(live.id.to_string()),
            "publicAddress" => live.public_address.map(|address| address.to_string()),
            _ => None,
        }
    }

    fn headline(&self) -> String {
        format!("{}, {}", self.machine_type, self.image)
    }

    fn usage(&self, lookup: &Lookup<'_>) -> Usage {
        let catalog = lookup.snapshot.fact::<Catalog>();
        let Some(size) = catalog.and_then(|it| it.machine_type(&self.machine_type)) else {
            return Usage { machines: 1, ..Usage::default() };
        };
        let prices = size.addons.backups.iter().filter(|_| self.backups).chain([&size.prices]);
        Usage {
            machines: 1,
            vcpus: size.vcpus,
            gpus: size.gpus,
            disk_gb: size.disk / 1024,
            monthly_cents: prices.map(|prices| prices.monthly_cents(&self.region, 1)).sum(),
            ..Usage::default()
        }
    }
}
