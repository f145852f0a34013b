use anyhow::Result;
use async_trait::async_trait;
use cloudup_engine::{Found, Kind, Ref, Step, fields};
use serde_json::{Value, json};

use super::{
    Network, Project, Resource,
    resource::{Lists, Target},
};

/// An unmanaged group, which gathers a zone's API servers for the balancer.
pub struct InstanceGroup {
    pub network: Ref<Network>,
}

// Google takes the network from the first member, and may forget it with the last.
fields!(InstanceGroup { network: AtCreation });

impl InstanceGroup {
    /// What follows the cluster's prefix in its name. Managed groups are in the same list.
    pub const PURPOSE: &str = "api";

    pub(super) async fn items(project: &Project) -> Result<&Vec<Value>> {
        let filter = format!("name eq {}-{}", project.identity.prefix, Self::PURPOSE);
        let read = || project.items::<Self>(Lists::Aggregated, &filter);
        project.lists.instance_groups.get_or_try_init(read).await
    }
}

impl Resource for InstanceGroup {
    const COLLECTION: &'static str = "instanceGroups";
    const FIELDS: &'static str = "network";

    fn read(project: &Project, item: &Value) -> (Self, ()) {
        (Self { network: project.reference(&item["network"]) }, ())
    }
}

#[async_trait]
impl Kind for InstanceGroup {
    const KIND: &'static str = "gce.InstanceGroup";
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        Ok(Self::items(project).await?.iter().map(|item| project.found(item)).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).insert(json!({"network": step.cloud.link(&self.network)})).await.map(drop)
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).delete().await
    }
}
