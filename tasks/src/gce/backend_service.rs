use std::collections::BTreeSet;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::gce::{Method, entries};
use cloudup_engine::{Found, Kind, Ref, Step, fields};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    HealthCheck, InstanceGroup, Network, Project, Resource,
    resource::{Lists, Target, merged},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Scheme {
    External,
    Internal,
}

impl Scheme {
    pub(super) fn of(item: &Value) -> Self {
        if item["loadBalancingScheme"] == "INTERNAL" { Self::Internal } else { Self::External }
    }
}

/// The back of a passthrough TCP balancer. Its groups start empty, so it need not wait for machines.
pub struct BackendService {
    pub scheme: Scheme,
    /// Only an internal balancer names one.
    pub network: Option<Ref<Network>>,
    pub health_checks: BTreeSet<Ref<HealthCheck>>,
    pub groups: BTreeSet<Ref<InstanceGroup>>,
}

fields!(BackendService {
    scheme: Replace,
    network: Replace,
    health_checks: Update,
    groups: Update
});

impl BackendService {
    fn changeable(&self, project: &Project) -> Value {
        let backend = |group| json!({"group": project.link(group), "balancingMode": "CONNECTION"});
        json!({
            "healthChecks": self.health_checks.iter().map(|it| project.link(it)).collect::<Value>(),
            "backends": self.groups.iter().map(backend).collect::<Value>(),
        })
    }
}

impl Resource for BackendService {
    const COLLECTION: &'static str = "backendServices";
    const FIELDS: &'static str = "loadBalancingScheme,network,healthChecks,backends/group";

    fn read(project: &Project, item: &Value) -> (Self, ()) {
        let service = Self {
            scheme: Scheme::of(item),
            network: project.optional_reference(&item["network"]),
            health_checks: entries(&item["healthChecks"]).map(|it| project.reference(it)).collect(),
            groups: entries(&item["backends"]).map(|it| project.reference(&it["group"])).collect(),
        };
        (service, ())
    }
}

#[async_trait]
impl Kind for BackendService {
    const KIND: &'static str = "gce.BackendService";
    const SECONDS: (u32, u32) = (12, 8);
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        project.find(Lists::Regional).await
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        let fixed = json!({
            "loadBalancingScheme": self.scheme,
            "protocol": "TCP",
            "network": self.network.as_ref().map(|network| step.cloud.link(network)),
        });
        Target::of(step).insert(merged(fixed, self.changeable(step.cloud))).await.map(drop)
    }

    async fn update(&self, _found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        let body = |now: &Value| {
            merged(self.changeable(step.cloud), json!({"fingerprint": now["fingerprint"]}))
        };
        Target::of(step).edit(Method::PATCH, "", body).await
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).delete().await
    }
}
