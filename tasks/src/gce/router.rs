use std::collections::BTreeSet;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::gce::{Method, entries};
use cloudup_engine::{Found, Kind, Phase, Ref, Step, fields};
use serde_json::{Value, json};

use super::{
    Network, Project, Resource, Subnet,
    resource::{Lists, Target, merged},
};

pub(super) const NAT: &str = "nat";

/// A router whose NAT is the way out for machines without a public address.
pub struct Router {
    pub network: Ref<Network>,
    pub nat_subnets: BTreeSet<Ref<Subnet>>,
}

fields!(Router { network: Replace, nat_subnets: Update });

impl Router {
    /// Settings that someone added to `old`, such as fixed addresses or logging, are kept.
    fn nat(&self, project: &Project, old: Option<Value>) -> Value {
        let subnets = self.nat_subnets.iter().map(
            |subnet| json!({"name": project.link(subnet), "sourceIpRangesToNat": ["ALL_IP_RANGES"]}),
        );
        let sources = json!({
            "sourceSubnetworkIpRangesToNat": "LIST_OF_SUBNETWORKS",
            "subnetworks": subnets.collect::<Value>(),
        });
        merged(old.unwrap_or(json!({"name": NAT, "natIpAllocateOption": "AUTO_ONLY"})), sources)
    }
}

impl Resource for Router {
    const COLLECTION: &'static str = "routers";
    const FIELDS: &'static str = "network,nats(name,subnetworks/name)";

    fn read(project: &Project, item: &Value) -> (Self, ()) {
        let nat = entries(&item["nats"]).filter(|nat| nat["name"] == NAT);
        let subnets = nat.flat_map(|nat| entries(&nat["subnetworks"]));
        let nat_subnets = subnets.map(|subnet| project.reference(&subnet["name"])).collect();
        (Self { network: project.reference(&item["network"]), nat_subnets }, ())
    }
}

#[async_trait]
impl Kind for Router {
    const KIND: &'static str = "gce.Router";
    const PHASE: Phase = Phase::Network;
    const SECONDS: (u32, u32) = (8, 5);
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        project.find(Lists::RegionalWithHosts).await
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        let project = step.cloud;
        let body =
            json!({"network": project.link(&self.network), "nats": [self.nat(project, None)]});
        Target::of(step).insert(body).await.map(drop)
    }

    async fn update(&self, _found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        // A patch replaces the list whole.
        let body = |now: &Value| {
            let (mut ours, mut nats): (Vec<_>, Vec<_>) =
                entries(&now["nats"]).cloned().partition(|nat| nat["name"] == NAT);
            nats.push(self.nat(step.cloud, ours.pop()));
            json!({"nats": nats})
        };
        Target::of(step).edit(Method::PATCH, "", body).await
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).delete().await
    }

    fn headline(&self) -> String {
        "NAT".into()
    }
}
