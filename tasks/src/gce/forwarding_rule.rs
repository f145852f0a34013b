use std::collections::BTreeSet;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::gce::{entries, text};
use cloudup_engine::{Found, Kind, Labels, Lookup, Ref, Step, Text, Usage, fields};
use serde_json::{Value, json};

use super::{
    Address, BackendService, Project, Resource, Scheme, Subnet,
    resource::{Lists, Target, labels, number},
};

/// The front of a passthrough TCP balancer.
pub struct ForwardingRule {
    pub scheme: Scheme,
    pub address: Text,
    pub ports: BTreeSet<u16>,
    pub service: Ref<BackendService>,
    /// Only an internal balancer names one.
    pub subnet: Option<Ref<Subnet>>,
    pub labels: Labels,
}

fields!(ForwardingRule {
    scheme: Replace,
    address: Replace,
    ports: Replace,
    service: Replace,
    subnet: Replace,
    labels: Update,
});

impl Resource for ForwardingRule {
    const COLLECTION: &'static str = "forwardingRules";
    const FIELDS: &'static str =
        "loadBalancingScheme,IPAddress,ports,backendService,subnetwork,labels";

    fn read(project: &Project, item: &Value) -> (Self, ()) {
        let rule = Self {
            scheme: Scheme::of(item),
            address: text(&item["IPAddress"]).into(),
            ports: entries(&item["ports"]).filter_map(number).collect(),
            service: project.reference(&item["backendService"]),
            subnet: project.optional_reference(&item["subnetwork"]),
            labels: labels(item),
        };
        (rule, ())
    }
}

#[async_trait]
impl Kind for ForwardingRule {
    const KIND: &'static str = "gce.ForwardingRule";
    const SECONDS: (u32, u32) = (12, 12);
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        let mut rules = project.find::<Self>(Lists::Regional).await?;
        // Google gives the address back as a number. Its reservation has the rule's own name.
        for rule in &mut rules {
            rule.uses.push(Ref::<Address>::named(&rule.name).key().clone());
        }
        Ok(rules)
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        let (project, rule) = (step.cloud, Target::of(step));
        let body = json!({
            "loadBalancingScheme": self.scheme,
            "IPAddress": step.resolve(&self.address).await?,
            "IPProtocol": "TCP",
            "ports": self.ports.iter().map(u16::to_string).collect::<Value>(),
            "backendService": project.link(&self.service),
            "subnetwork": self.subnet.as_ref().map(|subnet| project.link(subnet)),
            // Lets a bastion or a VPN in another region reach an internal balancer.
            "allowGlobalAccess": (self.scheme == Scheme::Internal).then_some(true),
        });
        rule.insert(body).await?;
        // An insert drops labels without a word.
        if self.labels.0.is_empty() { Ok(()) } else { rule.set_labels(step, &self.labels).await }
    }

    async fn update(&self, _found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).set_labels(step, &self.labels).await
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).delete().await
    }

    fn usage(&self, _lookup: &Lookup<'_>) -> Usage {
        Usage { balancers: 1, ..Usage::default() }
    }
}
