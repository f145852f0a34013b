use std::{net::Ipv4Addr, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::{linode::wire, optional, poll};
use cloudup_engine::{Auto, Found, Holds, Kind, Labels, Lookup, Rule, Step, Usage, fields};
use serde::Serialize;
use serde_json::json;

use super::{
    Account, Catalog,
    account::{VOLUMES, id_of},
    mark::{claimed, group_of, group_tags, own_tag, own_value},
};

/// Linode detaches a deleted machine's volumes in its own time.
const DETACHING: Duration = Duration::from_secs(120);
const SETTLING: Duration = Duration::from_secs(600);
const ANOTHER: &str = "keep the old value, or add a volume under another name and copy the data";

pub struct Volume {
    pub group: String,
    pub region: String,
    pub size_gb: u32,
    pub encrypted: Auto<bool>,
    pub contents: Contents,
    /// An etcd member's address. It is kept here because the volume outlives the machine.
    pub address: Option<Ipv4Addr>,
    pub labels: Labels,
}

fields!(Volume {
    group: AtCreation,
    region: Refuse(ANOTHER),
    size_gb: Update,
    encrypted: Refuse(ANOTHER),
    contents: Update,
    address: Refuse("an etcd member cannot move: keep the control plane in its subnet"),
    labels: Update,
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Contents {
    Etcd,
    /// Outlives its machine.
    Data,
    /// Goes with its machine.
    Scratch,
}

impl Contents {
    fn tag(self) -> String {
        let word = match self {
            Self::Etcd => "etcd",
            Self::Data => "data",
            Self::Scratch => "scratch",
        };
        own_tag("contents", word)
    }

    /// A volume that has lost its tag may hold anything.
    fn of(tags: &[String]) -> Self {
        [Self::Etcd, Self::Scratch]
            .into_iter()
            .find(|it| tags.contains(&it.tag()))
            .unwrap_or(Self::Data)
    }
}

#[derive(Clone)]
pub struct LiveVolume {
    pub id: u64,
    tags: Vec<String>,
}

pub(super) fn path(id: u64) -> String {
    format!("{VOLUMES}/{id}")
}

/// Returns once the volume is gone, or attached to no machine but `allowed`.
pub(super) async fn wait_until_free(
    account: &Account,
    id: u64,
    allowed: Option<u64>,
) -> Result<()> {
    let is_free = || async {
        let volume = optional(account.client.get::<wire::Volume>(&path(id)).await)?;
        let machine = volume.and_then(|volume| volume.linode_id);
        Ok((machine.is_none() || machine == allowed).then_some(()))
    };
    Ok(poll("the volume to be detached from its Linode", DETACHING, is_free).await?)
}

fn read(account: &Account, volume: &wire::Volume) -> Found<Volume> {
    let (mark, tags) = (&account.mark, &volume.tags);
    let (group, contents) = (group_of(tags), Contents::of(tags));
    let spec = Volume {
        group: group.clone().unwrap_or_default(),
        region: volume.region.clone(),
        size_gb: volume.size,
        encrypted: Auto::Is(volume.encryption.as_deref() == Some("enabled")),
        contents,
        address: own_value(tags, "address").and_then(|address| address.parse().ok()),
        labels: mark.labels(tags),
    };
    let holds = match contents {
        Contents::Etcd => Holds::ClusterData,
        Contents::Data => Holds::UserData,
        Contents::Scratch => Holds::Nothing,
    };
    let live = LiveVolume { id: volume.id, tags: tags.clone() };
    let found = Found { holds, group, ..Found::new(&volume.label, spec, live, mark.owner(tags)) };
    claimed(found, account.kubernetes_evidence(tags))
}

#[async_trait]
impl Kind for Volume {
    const KIND: &'static str = "linode.Volume";
    const HOLDS: Holds = Holds::UserData;
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Account;
    type Live = LiveVolume;

    async fn list(account: &Account) -> Result<Vec<Found<Self>>> {
        Ok(account.volumes().await?.iter().map(|volume| read(account, volume)).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<LiveVolume> {
        let mut more = group_tags(&self.group);
        more.push(self.contents.tag());
        more.extend(self.address.map(|address| own_tag("address", &address.to_string())));
        let tags = step.cloud.mark.tags(&self.labels, more);
        let mut body =
            json!({"label": step.name, "region": self.region, "size": self.size_gb, "tags": tags});
        if let Some(encrypted) = self.encrypted.get() {
            body["encryption"] = if *encrypted { "enabled" } else { "disabled" }.into();
        }
        Ok(LiveVolume { id: id_of(step.cloud.create_tagged(VOLUMES, &body).await?)?, tags })
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<LiveVolume> {
        let (mut live, path) = (found.live.clone(), path(found.live.id));
        if step.changed("labels") || step.changed("contents") {
            live.tags.retain(|tag| *tag != found.spec.contents.tag());
            live.tags.push(self.contents.tag());
            live.tags = step.cloud.mark.relabelled(&live.tags, &self.labels, step);
            step.cloud.put(&path, &json!({"tags": live.tags})).await?;
        }
        if step.changed("size_gb") {
            // Only an active volume can grow, and an earlier resize must not pass for this one.
            let is_active = || async {
                let volume: wire::Volume = step.cloud.client.get(&path).await?;
                Ok((volume.status == "active").then_some(()))
            };
            poll("the volume to be active", SETTLING, is_active).await?;
            let has_grown = |it: &wire::Volume| it.size >= self.size_gb || it.status == "resizing";
            step.cloud
                .client
                .act(&path, "resize", &json!({"size": self.size_gb}), has_grown)
                .await?;
        }
        Ok(live)
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        wait_until_free(step.cloud, found.live.id, None).await?;
        Ok(step.cloud.client.delete(&path(found.live.id)).await?)
    }

    fn rule(&self, found: &Self, field: &str) -> Option<Rule> {
        (field == "size_gb" && self.size_gb < found.size_gb)
            .then_some(Rule::Refuse("a volume can only grow: keep the old size"))
    }

    fn headline(&self) -> String {
        format!("{} GB", self.size_gb)
    }

    fn usage(&self, lookup: &Lookup<'_>) -> Usage {
        let catalog = lookup.snapshot.fact::<Catalog>();
        let monthly_cents =
            catalog.map_or(0, |it| it.monthly_cents("volume", &self.region, self.size_gb));
        Usage { disk_gb: self.size_gb.into(), monthly_cents, ..Usage::default() }
    }
}
