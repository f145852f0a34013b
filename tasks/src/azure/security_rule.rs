//! One inbound rule. Rules are written one by one, so those that Kubernetes adds are never touched.

use std::collections::BTreeSet;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::{Error, azure::Id};
use cloudup_engine::{Found, Kind, Owner, Part, Phase, Ref, Step, Text, fields};
use serde_json::{Value, json};

use super::{
    ApplicationSecurityGroup, Azure, NetworkSecurityGroup, Tagged,
    cloud::{is_provisioned, taken},
    ids,
    json::{Json, link},
    mark::RESERVED,
};

/// Leaves room for the user's own rules to come first. Kubernetes starts at 500.
const FIRST_PRIORITY: u32 = 200;
const LAST_PRIORITY: u32 = 4096;

type Machines = BTreeSet<Ref<Tagged<ApplicationSecurityGroup>>>;

pub struct SecurityRule {
    pub security_group: Ref<Tagged<NetworkSecurityGroup>>,
    /// `Allow` takes the first free priority and `Deny` the last.
    pub access: String,
    pub direction: String,
    pub protocol: String,
    pub ports: BTreeSet<String>,
    /// Ranges, or one service tag. A rule has either these or `from`.
    pub sources: BTreeSet<Text>,
    pub from: Machines,
    pub to: Machines,
    pub provisioned: bool,
}

fields!(SecurityRule {
    security_group: Replace,
    access: Update,
    direction: Update,
    protocol: Update,
    ports: Update,
    sources: Update,
    from: Update,
    to: Update,
    provisioned: Update,
});

impl SecurityRule {
    /// The name of the task for one purpose.
    pub fn name(group: &Ref<Tagged<NetworkSecurityGroup>>, purpose: &str) -> String {
        format!("{}/{RESERVED}{purpose}", group.name())
    }

    fn id(name: &str, cloud: &Azure) -> Id {
        cloud.child_id(ids::SECURITY_GROUPS, "securityRules", name)
    }

    pub(super) fn read(rule: &Value, cloud: &Azure) -> Self {
        let settings = rule.at("/properties");
        let either = |one, many| settings.string(one).into_iter().chain(settings.strings(many));
        let machines = |path| settings.ids(path).map(|id| cloud.reference(&id)).collect();
        Self {
            security_group: cloud.reference(&rule.id("").unwrap_or_default()),
            access: settings.text("/access").to_owned(),
            direction: settings.text("/direction").to_owned(),
            protocol: settings.text("/protocol").to_lowercase(),
            ports: either("/destinationPortRange", "/destinationPortRanges").collect(),
            sources: either("/sourceAddressPrefix", "/sourceAddressPrefixes")
                .map(Text::from)
                .collect(),
            from: machines("/sourceApplicationSecurityGroups"),
            to: machines("/destinationApplicationSecurityGroups"),
            provisioned: is_provisioned(rule),
        }
    }

    async fn settings(&self, step: &Step<'_, Self>) -> Result<Value> {
        let mut sources = BTreeSet::new();
        for source in &self.sources {
            sources.insert(step.resolve(source).await?);
        }
        let protocol = match self.protocol.as_str() {
            "tcp" => "Tcp",
            "udp" => "Udp",
            other => other,
        };
        let mut settings = json!({
            "description": step.cloud.description(),
            "access": self.access,
            "direction": self.direction,
            "protocol": protocol,
            "sourcePortRange": "*",
        });
        // Only the singular fields take `*` or a service tag.
        for (one, many, values) in [
            ("/destinationPortRange", "/destinationPortRanges", &self.ports),
            ("/sourceAddressPrefix", "/sourceAddressPrefixes", &sources),
        ] {
            settings.set(one, values.first().filter(|_| values.len() == 1));
            settings.set(many, Some(values).filter(|values| values.len() > 1));
        }
        for (end, machines) in [("source", &self.from), ("destination", &self.to)] {
            let id = |group: &Ref<_>| step.cloud.id_of(ids::APPLICATION_GROUPS, group.name());
            let links: Vec<Value> = machines.iter().map(|group| link(&id(group))).collect();
            let path = format!("/{end}ApplicationSecurityGroups");
            settings.set(&path, Some(links).filter(|links| !links.is_empty()));
        }
        Ok(settings)
    }

    async fn free_priority(&self, cloud: &Azure) -> Result<u32, Error> {
        let group = cloud.id_of(ids::SECURITY_GROUPS, self.security_group.name());
        let group = cloud.client.get(&group).await?.unwrap_or_default();
        let rules = group.items("/properties/securityRules").iter();
        let used: BTreeSet<u32> =
            rules.filter_map(|it| it.number("/properties/priority")).collect();
        let mut free = (FIRST_PRIORITY..=LAST_PRIORITY).filter(|priority| !used.contains(priority));
        let priority = if self.access == "Allow" { free.next() } else { free.next_back() };
        priority.ok_or_else(|| Error::permanent("the security group has no free priority"))
    }

    async fn save(&self, step: &Step<'_, Self>) -> Result<()> {
        let (cloud, id) = (step.cloud, &Self::id(step.name, step.cloud));
        let settings = &self.settings(step).await?;
        let merge = |current: Option<Value>| async move {
            if current.as_ref().is_some_and(|it| cloud.owner_by_description(it) != Owner::Ours) {
                return Err(taken(id, "someone else"));
            }
            let priority = match current.and_then(|it| it.number("/properties/priority")) {
                Some(priority) => priority,
                None => self.free_priority(cloud).await?,
            };
            let mut settings = settings.clone();
            settings.set("/priority", priority);
            Ok(Some(json!({"properties": settings})))
        };
        cloud.client.write(id, merge).await?;
        Ok(())
    }
}

#[async_trait]
impl Kind for SecurityRule {
    const KIND: &'static str = "azure.SecurityRule";
    const PHASE: Phase = Phase::Security;
    const SECONDS: (u32, u32) = (3, 3);

    type Cloud = Azure;
    type Live = ();

    /// Others' rules are left out, since they do not keep their group from being deleted.
    async fn list(cloud: &Azure) -> Result<Vec<Found<Self>>> {
        let groups = cloud.all(ids::SECURITY_GROUPS).await?;
        let rules = groups.iter().flat_map(|group| group.items("/properties/securityRules"));
        let found = |rule: &Value| {
            let name = cloud.child_name(&rule.id("").unwrap_or_default());
            Found::new(name, Self::read(rule, cloud), (), cloud.owner_by_description(rule))
        };
        Ok(rules.filter(|rule| rule.text("/name").starts_with(RESERVED)).map(found).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        self.save(step).await
    }

    async fn update(&self, _found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        self.save(step).await
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&Self::id(&found.name, step.cloud)).await?)
    }

    fn headline(&self) -> String {
        let source = |text: &Text| match text.parts() {
            [Part::Literal(literal)] => literal.clone(),
            _ => "another cloud".to_owned(),
        };
        let sources: BTreeSet<String> = self.sources.iter().map(source).collect();
        let list = |items: &BTreeSet<String>| Vec::from_iter(items.iter().cloned()).join(", ");
        let from = if sources.is_empty() { "the cluster".to_owned() } else { list(&sources) };
        let protocol = if self.protocol == "*" { "any" } else { &self.protocol };
        format!("{} {protocol} {} from {from}", self.access.to_lowercase(), list(&self.ports))
    }

    fn lock_key(&self) -> Option<String> {
        Some(self.security_group.key().to_string())
    }
}
