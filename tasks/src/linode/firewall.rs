use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::linode::wire;
use cloudup_engine::{Found, Key, Kind, Labels, Phase, Ref, Step, fields};
use serde_json::json;

use super::{
    Account, FirewallRules,
    account::{FIREWALLS, id_of},
    mark::claimed,
};

/// Admits nothing until its [`FirewallRules`] are written. Those are a task of their own because
/// they can name the addresses of machines that need the firewall first.
pub struct Firewall {
    pub enabled: bool,
    pub labels: Labels,
}

fields!(Firewall { enabled: Update, labels: Update });

#[derive(Clone)]
pub struct LiveFirewall {
    pub id: u64,
    tags: Vec<String>,
    kubernetes_tag: String,
}

/// A machine, an interface or a balancer, as the firewall API names it.
#[derive(Clone, Copy)]
pub(super) struct Device {
    pub kind: &'static str,
    pub id: u64,
}

impl Device {
    pub fn is(self, entity: &wire::Entity) -> bool {
        entity.r#type == self.kind && entity.id == self.id
    }
}

/// What cannot go before a resource that this firewall protects.
pub(super) fn protection(firewall: Option<&Ref<Firewall>>) -> Vec<Key> {
    firewall.map(|it| Key::new(FirewallRules::KIND, it.name())).into_iter().collect()
}

/// Puts the devices behind the firewall, if they are not there yet.
pub(super) async fn protect(account: &Account, firewall: u64, devices: &[Device]) -> Result<()> {
    let path = format!("{FIREWALLS}/{firewall}/devices");
    let present: Vec<wire::Device> = account.client.list(&path, None).await?;
    for device in devices.iter().filter(|it| !present.iter().any(|one| it.is(&one.entity))) {
        let body = json!({"type": device.kind, "id": device.id});
        account
            .client
            .create(&path, &body, None, |one: &wire::Device| device.is(&one.entity))
            .await?;
    }
    Ok(())
}

#[async_trait]
impl Kind for Firewall {
    const KIND: &'static str = "linode.Firewall";
    const PHASE: Phase = Phase::Security;
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Account;
    type Live = LiveFirewall;

    async fn list(account: &Account) -> Result<Vec<Found<Self>>> {
        let read = |firewall: &wire::Firewall| {
            let (mark, tags) = (&account.mark, &firewall.tags);
            let spec = Self { enabled: firewall.status == "enabled", labels: mark.labels(tags) };
            let live = LiveFirewall {
                id: firewall.id,
                tags: tags.clone(),
                kubernetes_tag: mark.kubernetes_tag(),
            };
            claimed(
                Found::new(&firewall.label, spec, live, mark.owner(tags)),
                account.kubernetes_evidence(tags),
            )
        };
        Ok(account.firewalls().await?.iter().map(read).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<LiveFirewall> {
        let mark = &step.cloud.mark;
        let tags = mark.tags(&self.labels, Vec::new());
        let rules = json!({"inbound": [], "inbound_policy": "DROP", "outbound": [], "outbound_policy": "ACCEPT"});
        let body = json!({"label": step.name, "tags": tags, "rules": rules});
        let id = id_of(step.cloud.create_tagged(FIREWALLS, &body).await?)?;
        Ok(LiveFirewall { id, tags, kubernetes_tag: mark.kubernetes_tag() })
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<LiveFirewall> {
        let tags = step.cloud.mark.relabelled(&found.live.tags, &self.labels, step);
        let body =
            json!({"tags": tags, "status": if self.enabled { "enabled" } else { "disabled" }});
        step.cloud.put(&format!("{FIREWALLS}/{}", found.live.id), &body).await?;
        Ok(LiveFirewall { tags, ..found.live.clone() })
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&format!("{FIREWALLS}/{}", found.live.id)).await?)
    }

    /// The tag holds the cluster's id, which a first preview does not know yet.
    fn output(live: &LiveFirewall, output: &str) -> Option<String> {
        (output == "kubernetesTag").then(|| live.kubernetes_tag.clone())
    }
}
