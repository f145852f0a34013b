//! Managed disks that outlive their machines.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::azure::Id;
use cloudup_engine::{Auto, Holds, Rule, Usage, fields};
use serde_json::Value;

use super::{Azure, Part, cloud::Listed, ids, json::Json};

/// Has the output `id`, which differs between two disks of one name.
pub struct Disk {
    pub size_gb: u32,
    pub r#type: String,
    pub zone: Option<String>,
    pub iops: Auto<u32>,
    pub throughput: Auto<u32>,
}

fields!(Disk {
    size_gb: Update,
    r#type: Refuse(
        "stop the machine and change the disk's type in Azure first, or restore the old one"
    ),
    zone: Refuse("a disk cannot move to another zone: restore the old one"),
    iops: Update,
    throughput: Update,
});

#[async_trait]
impl Part for Disk {
    const KIND: &'static str = "azure.Disk";
    const TYPE: &'static str = ids::DISKS;
    const HOLDS: Holds = Holds::ClusterData;
    const READ_ONLY: &'static [&'static str] = &[
        "managedBy",
        "managedByExtended",
        "diskState",
        "diskSizeBytes",
        "LastOwnershipUpdateTime",
        "tier",
    ];
    const OUTPUTS: &'static [(&'static str, &'static str)] = &[("id", "/properties/uniqueId")];

    fn read(resource: &Value, _cloud: &Azure) -> Self {
        Self {
            size_gb: resource.number("/properties/diskSizeGB").unwrap_or_default(),
            r#type: resource.text("/sku/name").to_owned(),
            zone: resource.string("/zones/0"),
            iops: resource.number("/properties/diskIOPSReadWrite").into(),
            throughput: resource.number("/properties/diskMBpsReadWrite").into(),
        }
    }

    fn write(&self, body: &mut Value, _name: &str, _cloud: &Azure) {
        body.set("/sku/name", &self.r#type);
        body.set("/zones", self.zone.as_ref().map(|zone| [zone]));
        body.set("/properties/creationData/createOption", "Empty");
        body.set("/properties/diskSizeGB", self.size_gb);
        body.set("/properties/diskIOPSReadWrite", self.iops.get());
        body.set("/properties/diskMBpsReadWrite", self.throughput.get());
    }

    /// Without the disks that a machine made for itself and takes with it. Those carry its tags.
    async fn resources(cloud: &Azure) -> Result<Listed> {
        let (disks, machines) =
            futures::try_join!(cloud.all(Self::TYPE), cloud.all(ids::MACHINES))?;
        let built_in: BTreeSet<Id> = machines.iter().flat_map(Self::built_into).collect();
        let is_lasting = |disk: &&Value| disk.id("").is_some_and(|id| !built_in.contains(&id));
        Ok(Arc::new(disks.iter().filter(is_lasting).cloned().collect()))
    }

    fn rule(&self, found: &Self, field: &str) -> Option<Rule> {
        let shrinks = field == "size_gb" && self.size_gb < found.size_gb;
        shrinks.then_some(Rule::Refuse("a disk can only grow: restore the old size"))
    }

    fn headline(&self) -> String {
        format!("{} GB, {}", self.size_gb, self.r#type)
    }

    fn usage(&self) -> Usage {
        Usage { disk_gb: self.size_gb.into(), ..Usage::default() }
    }
}

impl Disk {
    /// The disks that a machine made for itself.
    pub(super) fn built_into(machine: &Value) -> Vec<Id> {
        let storage = machine.at("/properties/storageProfile");
        let all = storage.items("/dataDisks").iter().chain([storage.at("/osDisk")]);
        let going = all.filter(|disk| disk.text("/deleteOption") == "Delete");
        going.filter_map(|disk| disk.id("/managedDisk")).collect()
    }
}

impl Azure {
    /// The disks attached to a scale set's instances. Only a cluster's deletion needs to know.
    pub(super) async fn volumes_within(&self, scale_set: &Id) -> Result<Vec<cloudup_engine::Key>> {
        if !self.cluster.is_being_deleted {
            return Ok(Vec::new());
        }
        let disks = self.all(ids::DISKS).await?;
        let attached =
            disks.iter().filter(|disk| Id::new(disk.text("/managedBy")).is_within(scale_set));
        Ok(attached
            .map(|disk| cloudup_engine::Key::new(Disk::KIND, &disk.text("/name").to_lowercase()))
            .collect())
    }
}
