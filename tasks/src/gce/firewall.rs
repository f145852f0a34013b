use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use cloudup_clouds::gce::{entries, text};
use cloudup_engine::{Found, Kind, Part, Phase, Ref, Step, Text, fields};
use serde_json::{Value, json};

use super::{
    Network, Project, Resource,
    resource::{Lists, Target, number, strings},
};

const DEFAULT_PRIORITY: u32 = 1000;

/// A rule that lets traffic in. It has every field by which a hand edit could change its effect.
pub struct Firewall {
    pub network: Ref<Network>,
    /// Each is a protocol, as in `udp`, or a protocol and ports, as in `tcp:80-90`.
    pub allowed: BTreeSet<String>,
    pub source_ranges: BTreeSet<Text>,
    pub source_tags: BTreeSet<String>,
    pub target_tags: BTreeSet<String>,
    pub destination_ranges: BTreeSet<String>,
    pub service_accounts: BTreeSet<String>,
    pub direction: String,
    pub priority: u32,
    pub disabled: bool,
}

fields!(Firewall {
    network: Replace,
    allowed: Update,
    source_ranges: Update,
    source_tags: Update,
    target_tags: Update,
    destination_ranges: Update,
    service_accounts: Update,
    direction: Replace,
    priority: Update,
    disabled: Update,
});

impl Firewall {
    /// A rule that still needs its sources.
    pub fn new(
        network: Ref<Network>,
        allowed: BTreeSet<String>,
        target_tags: BTreeSet<String>,
    ) -> Self {
        Self {
            network,
            allowed,
            source_ranges: BTreeSet::new(),
            source_tags: BTreeSet::new(),
            target_tags,
            destination_ranges: BTreeSet::new(),
            service_accounts: BTreeSet::new(),
            direction: "INGRESS".into(),
            priority: DEFAULT_PRIORITY,
            disabled: false,
        }
    }

    async fn body(&self, step: &Step<'_, Self>) -> Result<Value> {
        let mut ranges = BTreeSet::new();
        for range in &self.source_ranges {
            ranges.insert(step.resolve(range).await?);
        }
        // Google reads no source as everyone, and no target as every machine.
        ensure!(!ranges.is_empty() || !self.source_tags.is_empty(), "the rule has no source");
        ensure!(!self.target_tags.is_empty(), "the rule has no target");
        let allowed = self.allowed.iter().map(|entry| match entry.split_once(':') {
            Some((protocol, ports)) => json!({"IPProtocol": protocol, "ports": [ports]}),
            None => json!({"IPProtocol": entry}),
        });
        Ok(json!({
            "network": step.cloud.link(&self.network),
            "allowed": allowed.collect::<Value>(),
            "sourceRanges": ranges,
            "sourceTags": self.source_tags,
            "targetTags": self.target_tags,
            "destinationRanges": self.destination_ranges,
            "direction": self.direction,
            "priority": self.priority,
            "disabled": self.disabled,
        }))
    }
}

impl Resource for Firewall {
    const COLLECTION: &'static str = "firewalls";
    const FIELDS: &'static str = "network,allowed,sourceRanges,sourceTags,targetTags,\
        destinationRanges,sourceServiceAccounts,targetServiceAccounts,direction,priority,disabled";

    fn read(project: &Project, item: &Value) -> (Self, ()) {
        let mut allowed = BTreeSet::new();
        for entry in entries(&item["allowed"]) {
            let (protocol, ports) = (text(&entry["IPProtocol"]), strings(&entry["ports"]));
            allowed.extend(ports.is_empty().then(|| protocol.to_owned()));
            allowed.extend(ports.iter().map(|ports| format!("{protocol}:{ports}")));
        }
        let accounts = ["sourceServiceAccounts", "targetServiceAccounts"];
        let rule = Self {
            network: project.reference(&item["network"]),
            allowed,
            source_ranges: entries(&item["sourceRanges"]).map(|range| text(range).into()).collect(),
            source_tags: strings(&item["sourceTags"]),
            target_tags: strings(&item["targetTags"]),
            destination_ranges: strings(&item["destinationRanges"]),
            service_accounts: accounts.iter().flat_map(|field| strings(&item[field])).collect(),
            direction: item["direction"].as_str().unwrap_or("INGRESS").to_owned(),
            priority: number(&item["priority"]).unwrap_or(DEFAULT_PRIORITY),
            disabled: item["disabled"] == true,
        };
        (rule, ())
    }
}

#[async_trait]
impl Kind for Firewall {
    const KIND: &'static str = "gce.Firewall";
    const ALIASES: &'static [&'static str] = &["FirewallRule"];
    const PHASE: Phase = Phase::Security;
    const SECONDS: (u32, u32) = (10, 8);
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        project.find(Lists::GlobalWithHosts).await
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).insert(self.body(step).await?).await.map(drop)
    }

    async fn update(&self, _found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).put(self.body(step).await?).await
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).delete().await
    }

    fn headline(&self) -> String {
        let ranges = self.source_ranges.iter().map(|range| match range.parts() {
            [Part::Literal(range)] => range.as_str(),
            _ => "machines in other clouds",
        });
        let own = (!self.source_tags.is_empty()).then_some("the cluster's machines");
        let sources = Vec::from_iter(ranges.chain(own).collect::<BTreeSet<_>>()).join(", ");
        match Vec::from_iter(self.allowed.iter().map(String::as_str)).as_slice() {
            few @ ([_] | [_, _]) => format!("{} from {sources}", few.join(", ")),
            _ => format!("from {sources}"),
        }
    }
}
