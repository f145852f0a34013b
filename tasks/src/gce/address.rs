use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::gce::text;
use cloudup_engine::{Found, Kind, Labels, Ref, Step, fields};
use serde_json::{Value, json};

use super::{
    Project, Resource, Subnet,
    resource::{Lists, Target, labels},
};

/// An address that Google picks and then keeps for us. Its output is `address`.
pub struct Address {
    /// Makes it an internal address.
    pub subnet: Option<Ref<Subnet>>,
    pub labels: Labels,
}

fields!(Address { subnet: Replace, labels: Update });

impl Resource for Address {
    const COLLECTION: &'static str = "addresses";
    const FIELDS: &'static str = "address,subnetwork,labels";

    fn read(project: &Project, item: &Value) -> (Self, String) {
        let subnet = project.optional_reference(&item["subnetwork"]);
        (Self { subnet, labels: labels(item) }, text(&item["address"]).to_owned())
    }
}

#[async_trait]
impl Kind for Address {
    const KIND: &'static str = "gce.Address";
    const SECONDS: (u32, u32) = (3, 3);
    type Cloud = Project;
    type Live = String;

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        project.find(Lists::Regional).await
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<String> {
        let address = Target::of(step);
        let body = match &self.subnet {
            Some(subnet) => {
                json!({"addressType": "INTERNAL", "subnetwork": step.cloud.link(subnet)})
            }
            None => json!({"addressType": "EXTERNAL"}),
        };
        address.insert(body).await?;
        // An insert drops labels without a word.
        if !self.labels.0.is_empty() {
            address.set_labels(step, &self.labels).await?;
        }
        Ok(Self::read(step.cloud, &address.get().await?).1)
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<String> {
        Target::of(step).set_labels(step, &self.labels).await?;
        Ok(found.live.clone())
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).delete().await
    }

    fn output(address: &String, output: &str) -> Option<String> {
        (output == "address" && !address.is_empty()).then(|| address.clone())
    }

    fn headline(&self) -> String {
        if self.subnet.is_some() { "internal" } else { "public" }.into()
    }
}
