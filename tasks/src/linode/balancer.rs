use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use async_trait::async_trait;
use cloudup_clouds::linode::wire;
use cloudup_engine::{Found, Kind, Labels, Lookup, Owner, Ref, Step, Usage, fields};
use ipnet::Ipv4Net;
use serde_json::json;

use super::{
    Account, Catalog, Firewall, Subnet,
    account::BALANCERS,
    firewall::{Device, protect, protection},
    mark::claimed,
    subnet,
};

/// How the cloud controller's labels start.
pub(super) const CONTROLLERS: &str = "ccm-";
const MOVE: &str = "a new balancer would have another address, which machines and kubeconfigs \
                    do not know: keep the old value";

pub struct NodeBalancer {
    pub region: String,
    pub subnet: Option<Ref<Subnet>>,
    /// The /30 from which it reaches its backends.
    pub range: Option<Ipv4Net>,
    pub firewall: Option<Ref<Firewall>>,
    pub labels: Labels,
}

fields!(NodeBalancer {
    region: Refuse(MOVE),
    subnet: Refuse(MOVE),
    range: AtCreation,
    firewall: Update,
    labels: Update,
});

#[derive(Clone)]
pub struct LiveBalancer {
    pub id: u64,
    address: Option<Ipv4Addr>,
    tags: Vec<String>,
}

fn live(balancer: &wire::Balancer) -> LiveBalancer {
    LiveBalancer { id: balancer.id, address: balancer.ipv4, tags: balancer.tags.clone() }
}

fn device(id: u64) -> Device {
    Device { kind: "nodebalancer", id }
}

/// Every listed balancer. One that Kubernetes made is known by its tag, or by the controller's
/// label together with a place in the cluster's own subnet.
pub(super) async fn read_all(account: &Account) -> Result<Vec<Found<NodeBalancer>>> {
    let (balancers, vpcs, firewalls) =
        futures::try_join!(account.balancers(), account.vpcs(), account.firewalls())?;
    let read = |balancer: &wire::Balancer| {
        let place = subnet::each(vpcs).find_map(|(vpc, subnet)| {
            let entry = subnet.nodebalancers.iter().find(|one| one.id == balancer.id)?;
            Some((subnet::identify(account, vpc, subnet), entry.ipv4_range))
        });
        let firewall =
            firewalls.iter().find(|it| it.entities.iter().any(|one| device(balancer.id).is(one)));
        let spec = NodeBalancer {
            region: balancer.region.clone(),
            subnet: place.as_ref().map(|((name, _), _)| Ref::named(name)),
            range: place.as_ref().and_then(|(_, range)| *range),
            firewall: firewall.map(|firewall| Ref::named(&firewall.label)),
            labels: account.mark.labels(&balancer.tags),
        };
        let is_controllers =
            account.interests.made_by_kubernetes && balancer.label.starts_with(CONTROLLERS);
        let within = place.filter(|((_, owner), _)| is_controllers && *owner == Owner::Ours);
        let within = within.map(|((name, _), _)| {
            format!("Kubernetes made it: it is in the cluster's subnet {name}")
        });
        let uses = protection(spec.firewall.as_ref());
        let found =
            Found::new(&balancer.label, spec, live(balancer), account.mark.owner(&balancer.tags));
        claimed(Found { uses, ..found }, account.kubernetes_evidence(&balancer.tags).or(within))
    };
    Ok(balancers.iter().map(read).collect())
}

#[async_trait]
impl Kind for NodeBalancer {
    const KIND: &'static str = "linode.NodeBalancer";
    const ALIASES: &'static [&'static str] = &["LoadBalancer"];
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Account;
    type Live = LiveBalancer;

    async fn list(account: &Account) -> Result<Vec<Found<Self>>> {
        read_all(account).await
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<LiveBalancer> {
        let subnet = step.live(self.subnet.as_ref().context("the balancer has no subnet")?)?;
        let firewall =
            step.live(self.firewall.as_ref().context("the balancer has no firewall")?)?;
        let body = json!({
            "label": step.name,
            "region": self.region,
            "firewall_id": firewall.id,
            "vpcs": [{"subnet_id": subnet.id, "ipv4_range": self.range}],
            "tags": step.cloud.mark.tags(&self.labels, Vec::new()),
        });
        Ok(live(&serde_json::from_value(step.cloud.create_tagged(BALANCERS, &body).await?)?))
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<LiveBalancer> {
        let mut live = found.live.clone();
        if let Some(firewall) = self.firewall.as_ref().filter(|_| step.changed("firewall")) {
            protect(step.cloud, step.live(firewall)?.id, &[device(live.id)]).await?;
        }
        if step.changed("labels") {
            live.tags = step.cloud.mark.relabelled(&live.tags, &self.labels, step);
            step.cloud
                .put(&format!("{BALANCERS}/{}", live.id), &json!({"tags": live.tags}))
                .await?;
        }
        Ok(live)
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&format!("{BALANCERS}/{}", found.live.id)).await?)
    }

    fn output(live: &LiveBalancer, output: &str) -> Option<String> {
        live.address.filter(|_| output == "address").map(|address| address.to_string())
    }

    fn usage(&self, lookup: &Lookup<'_>) -> Usage {
        let catalog = lookup.snapshot.fact::<Catalog>();
        let monthly_cents =
            catalog.map_or(0, |it| it.monthly_cents("nodebalancer", &self.region, 1));
        Usage { balancers: 1, monthly_cents, ..Usage::default() }
    }
}
