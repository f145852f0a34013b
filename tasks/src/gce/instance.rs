use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::{
    gce::{Method, Service, entries, text},
    optional,
};
use cloudup_engine::{Found, Holds, Kind, Labels, Lookup, Ref, Step, Usage, fields};
use serde_json::{Value, json};

use super::{
    Address, Disk, Leftover, Name, Project, Resource, Vm,
    machine::{self, Destination, Machine, Unshown},
    relabel::{relabel, relabel_kept},
    resource::{Lists, Target, labels, mark_of, merged},
};

pub(super) const INTERNAL: &str = "internal-address";
pub(super) const PUBLIC: &str = "public-address";

/// A single machine. Its outputs are `id`, `internal` and `public`.
pub struct Instance {
    /// An instance does not give all of this back, so the two fields below stand for it.
    pub machine: Machine,
    pub machine_type: String,
    pub roll_hash: String,
    pub internal_address: Option<Ref<Address>>,
    pub public_address: Option<Ref<Address>>,
    pub data_disk: Option<Ref<Disk>>,
    pub labels: Labels,
    /// Here so that the ledger learns of their keys, which may then be removed.
    pub kept_disk_labels: Vec<Labels>,
    pub network_tags: BTreeSet<String>,
    pub deletion_protection: bool,
    pub group: Unshown<String>,
}

fields!(Instance {
    machine: AtCreation,
    machine_type: Roll,
    roll_hash: Roll,
    internal_address: Roll,
    public_address: Roll,
    data_disk: Roll,
    labels: Update,
    kept_disk_labels: AtCreation,
    network_tags: Update,
    deletion_protection: Update,
    group: AtCreation,
});

impl Instance {
    /// The machine sees its data disk as `/dev/disk/by-id/google-` and this.
    pub const DATA_DEVICE: &str = "cloudup-data";

    pub fn new(group: &str, machine: Machine) -> Self {
        let kept = machine.kept_disks().into_iter();
        Self {
            machine_type: machine.machine_type.clone(),
            roll_hash: machine.roll_hash.clone(),
            internal_address: None,
            public_address: None,
            data_disk: None,
            labels: Labels(machine.labels.clone()),
            kept_disk_labels: kept.map(|(_, disk)| Labels(disk.labels.clone())).collect(),
            network_tags: machine.network_tags.clone(),
            deletion_protection: false,
            group: Unshown(group.to_owned()),
            machine,
        }
    }

    /// The instance group of each of our instances.
    pub(super) async fn groups_by_name(
        project: &Project,
    ) -> Result<BTreeMap<String, Option<String>>> {
        let ours = Self::list(project).await?.into_iter().filter(Found::is_ours);
        Ok(ours.map(|found| (found.name, found.group)).collect())
    }

    /// The SSH host keys that a machine has published, as `type base64` lines.
    pub async fn host_keys(project: &Project, name: &str) -> Result<Vec<String>> {
        let path = format!("{}/getGuestAttributes", project.path::<Self>(name));
        let request = project.client.request(Service::Compute, Method::GET, &path);
        let reply = optional(project.client.send(&request.query("queryPath", "hostkeys/")).await)?;
        let reply = reply.unwrap_or_default();
        let keys = entries(&reply["queryValue"]["items"]);
        Ok(keys.map(|key| format!("{} {}", text(&key["key"]), text(&key["value"]))).collect())
    }
}

impl Resource for Instance {
    const COLLECTION: &'static str = "instances";
    const FIELDS: &'static str = machine::FIELDS.instance;

    fn read(project: &Project, item: &Value) -> (Self, Vm) {
        let mark = mark_of(item);
        let mut machine = Machine::read(project, item, &mark);
        machine.disks.remove(Self::DATA_DEVICE);
        let data = entries(&item["disks"]).find(|disk| disk["deviceName"] == Self::DATA_DEVICE);
        let address = |key| mark.notes.get(key).map(|name| Ref::named(name));
        let group = mark.group.as_deref().unwrap_or_default();
        let instance = Self {
            internal_address: address(INTERNAL),
            public_address: address(PUBLIC),
            data_disk: data.map(|disk| project.reference(&disk["source"])),
            labels: labels(item),
            deletion_protection: item["deletionProtection"] == true,
            ..Self::new(group, machine)
        };
        (instance, Vm::read(item))
    }
}

#[async_trait]
impl Kind for Instance {
    const KIND: &'static str = "gce.Instance";
    const HOLDS: Holds = Holds::Machines;
    const SECONDS: (u32, u32) = (20, 40);
    type Cloud = Project;
    type Live = Vm;

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        // Machines are named for their group, and anyone may have removed a label.
        let filter = format!("description eq .*{}.*", project.identity.prefix);
        let read = || project.items::<Self>(Lists::Aggregated, &filter);
        let items = project.lists.instances.get_or_try_init(read).await?;
        let mut all: Vec<Found<Self>> = items.iter().map(|item| project.found(item)).collect();
        for found in &mut all {
            let (is_member, name) = (found.spec.data_disk.is_some(), &found.live.name);
            found.uses = Leftover::waiting_for(project, is_member, |it| it == name).await?;
            found.protection = found.spec.deletion_protection.then(|| {
                let group = &found.spec.group.0;
                format!("first update the cluster with gce.deletionProtection off in group {group}")
            });
        }
        Ok(all)
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<Vm> {
        let (project, machine) = (step.cloud, &self.machine);
        let name = Name::parse(step.name);
        for (device, disk) in machine.kept_disks() {
            let kept = Name { short: &machine.kept_name(name, device), ..name }.to_string();
            relabel_kept(step, &kept, &disk.labels).await?;
        }
        let to = Destination::Instance(name);
        let mut mark = machine.noted_in(project.identity.mark().of_group(&self.group.0));
        let mut fixed = BTreeMap::new();
        for (key, address) in [(INTERNAL, &self.internal_address), (PUBLIC, &self.public_address)] {
            if let Some(address) = address {
                mark = mark.with(key, address.name());
                fixed.insert(key, step.live(address)?);
            }
        }
        let interfaces = machine.interfaces.iter().enumerate().map(|(at, interface)| {
            let address = |key| fixed.get(key).map(String::as_str).filter(|_| at == 0);
            interface.body(project, address(INTERNAL), address(PUBLIC))
        });
        let mut disks = machine.disks_body(project, to)?;
        if let Some(disk) = &self.data_disk {
            let key = machine.boot_disk.key.as_ref().filter(|key| key.variables().next().is_some());
            disks.push(json!({
                "source": project.link(disk),
                "deviceName": Self::DATA_DEVICE,
                "autoDelete": false,
                "diskEncryptionKey": key.map(|key| key.body(project)).transpose()?,
            }));
        }
        let own = json!({
            "disks": disks,
            "networkInterfaces": interfaces.collect::<Value>(),
            "deletionProtection": self.deletion_protection,
        });
        let instance = Target::of(step);
        instance.insert_marked(mark, merged(machine.body(step, to).await?, own)).await?;
        Ok(Vm::read(&instance.get().await?))
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<Vm> {
        let instance = Target::of(step);
        if step.changed("labels") {
            relabel(step, step.name, &self.labels).await?;
        }
        if step.changed("network_tags") {
            let body = |now: &Value| json!({"items": self.network_tags, "fingerprint": now["tags"]["fingerprint"]});
            instance.edit(Method::POST, "setTags", body).await?;
        }
        if step.changed("deletion_protection") {
            let wanted = self.deletion_protection.to_string();
            instance.post_query("setDeletionProtection", "deletionProtection", &wanted).await?;
        }
        Ok(found.live.clone())
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).delete().await
    }

    fn output(vm: &Vm, output: &str) -> Option<String> {
        match output {
            "id" => Some(vm.id.clone()),
            "internal" => vm.internal_address.map(|address| address.to_string()),
            "public" => vm.public_address.map(|address| address.to_string()),
            _ => None,
        }
    }

    fn headline(&self) -> String {
        self.machine.headline()
    }

    fn usage(&self, lookup: &Lookup<'_>) -> Usage {
        self.machine.usage(lookup)
    }
}
