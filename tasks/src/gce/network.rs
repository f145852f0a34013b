use anyhow::Result;
use async_trait::async_trait;
use cloudup_engine::{Found, Kind, Phase, Step, fields};
use futures::try_join;
use serde_json::{Value, json};

use super::{
    Project, Resource,
    resource::{Lists, Target},
};

pub struct Network {
    pub auto_create_subnetworks: bool,
}

fields!(Network { auto_create_subnetworks: Replace });

impl Resource for Network {
    const COLLECTION: &'static str = "networks";
    const FIELDS: &'static str = "autoCreateSubnetworks";

    fn read(_project: &Project, item: &Value) -> (Self, ()) {
        (Self { auto_create_subnetworks: item["autoCreateSubnetworks"] == true }, ())
    }
}

#[async_trait]
impl Kind for Network {
    const KIND: &'static str = "gce.Network";
    const PHASE: Phase = Phase::Network;
    const SECONDS: (u32, u32) = (18, 20);
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        let shared = project.find_named(&project.reach.shared_networks);
        let (ours, shared) = try_join!(project.find(Lists::Global), shared)?;
        Ok(ours.into_iter().chain(shared).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        // Leaving the field out would ask for a legacy network.
        let body = json!({"autoCreateSubnetworks": self.auto_create_subnetworks});
        Target::of(step).insert(body).await.map(drop)
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).delete().await
    }
}
