use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::gce::{Method, Service, text};
use cloudup_engine::{Auto, Found, Holds, Kind, Labels, Lookup, Rule, Step, Usage, fields};
use serde_json::{Value, json};

use super::{
    Name, Project, Resource,
    machine::{DiskKey, Unshown},
    resource::{Lists, Target, compact, labels, last, mark_of, merged, number},
};

const KEEP: &str = "restore the old value. To change it, add a member with the new value and then \
    remove this one";

/// A control-plane member's data disk, which outlives its machine. Its output is `id`.
pub struct Disk {
    pub size_gb: u32,
    pub disk_type: String,
    pub iops: Auto<u32>,
    pub throughput: Auto<u32>,
    pub key: Option<DiskKey>,
    pub labels: Labels,
    pub group: Unshown<String>,
}

fields!(Disk {
    size_gb: Refuse("a disk can only grow: restore the old size"),
    disk_type: Refuse(KEEP),
    iops: Update,
    throughput: Update,
    key: AtCreation,
    labels: Update,
    group: AtCreation,
});

impl Disk {
    fn speeds(&self) -> Value {
        json!({
            "provisionedIops": self.iops.get().map(u32::to_string),
            "provisionedThroughput": self.throughput.get().map(u32::to_string),
        })
    }
}

impl Resource for Disk {
    const COLLECTION: &'static str = "disks";
    const FIELDS: &'static str = "id,sizeGb,type,provisionedIops,provisionedThroughput,labels";

    fn read(_project: &Project, item: &Value) -> (Self, String) {
        let disk = Self {
            size_gb: number(&item["sizeGb"]).unwrap_or_default(),
            disk_type: last(&item["type"]).to_owned(),
            iops: number(&item["provisionedIops"]).into(),
            throughput: number(&item["provisionedThroughput"]).into(),
            key: None,
            labels: labels(item),
            group: Unshown(mark_of(item).group.unwrap_or_default()),
        };
        (disk, text(&item["id"]).to_owned())
    }
}

#[async_trait]
impl Kind for Disk {
    const KIND: &'static str = "gce.Disk";
    const HOLDS: Holds = Holds::ClusterData;
    const SECONDS: (u32, u32) = (3, 2);
    type Cloud = Project;
    type Live = String;

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        project.find(Lists::Aggregated).await
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<String> {
        let project = step.cloud;
        let disk_type = Name { short: &self.disk_type, ..Name::parse(step.name) };
        let body = json!({
            "sizeGb": self.size_gb.to_string(),
            "type": disk_type.path(&project.id, "diskTypes"),
            "diskEncryptionKey": self.key.as_ref().map(|key| key.body(project)).transpose()?,
            "labels": self.labels.0,
        });
        let mark = project.identity.mark().of_group(&self.group.0);
        let operation = Target::of(step).insert_marked(mark, merged(body, self.speeds())).await?;
        Ok(text(&operation["targetId"]).to_owned())
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<String> {
        let (client, disk) = (&step.cloud.client, Target::of(step));
        if step.changed("size_gb") {
            disk.post("resize", json!({"sizeGb": self.size_gb.to_string()})).await?;
        }
        let speeds = [("iops", "provisionedIops"), ("throughput", "provisionedThroughput")];
        let changed = speeds.iter().filter(|(field, _)| step.changed(field));
        let mask = Vec::from_iter(changed.map(|(_, path)| *path)).join(",");
        if !mask.is_empty() {
            let body = merged(self.speeds(), json!({"name": Name::parse(step.name).short}));
            let request = client.request(Service::Compute, Method::PATCH, &disk.path());
            client.operate(&request.query("updateMask", &mask).json(&compact(body))).await?;
        }
        if step.changed("labels") {
            disk.set_labels(step, &self.labels).await?;
        }
        Ok(found.live.clone())
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).delete().await
    }

    fn output(id: &String, output: &str) -> Option<String> {
        (output == "id").then(|| id.clone())
    }

    fn rule(&self, found: &Self, field: &str) -> Option<Rule> {
        (field == "size_gb" && self.size_gb > found.size_gb).then_some(Rule::Update)
    }

    fn headline(&self) -> String {
        format!("{} GB {}", self.size_gb, self.disk_type)
    }

    fn usage(&self, _lookup: &Lookup<'_>) -> Usage {
        Usage { disk_gb: self.size_gb.into(), ..Usage::default() }
    }
}
