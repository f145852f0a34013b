use std::collections::BTreeMap;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::gce::{Method, entries, text};
use cloudup_engine::{Found, Kind, Phase, Ref, Rule, Step, fields};
use futures::try_join;
use ipnet::IpNet;
use serde_json::{Value, json};

use super::{
    Network, Project, Resource,
    resource::{Lists, Target},
};

/// The secondary range that pods' alias addresses come from.
pub const POD_RANGE: &str = "pods";

#[derive(Clone)]
pub struct Subnet {
    pub network: Ref<Network>,
    pub cidr: IpNet,
    pub pod_range: Option<IpNet>,
    /// The secondary ranges other than [`POD_RANGE`].
    pub other_ranges: BTreeMap<String, IpNet>,
    /// Lets machines without a public address reach Google's own APIs.
    pub private_google_access: bool,
}

fields!(Subnet {
    network: Replace,
    cidr: Replace,
    pod_range: Refuse("the range of a running cluster's pods cannot change: make a new cluster"),
    other_ranges: Update,
    private_google_access: Update,
});

impl Resource for Subnet {
    const COLLECTION: &'static str = "subnetworks";
    const FIELDS: &'static str = "network,ipCidrRange,secondaryIpRanges,privateIpGoogleAccess";

    fn read(project: &Project, item: &Value) -> (Self, Self::Live) {
        let range = |of: &Value| text(&of["ipCidrRange"]).parse().unwrap_or_default();
        let secondary: Self::Live = entries(&item["secondaryIpRanges"])
            .map(|entry| (text(&entry["rangeName"]).to_owned(), range(entry)))
            .collect();
        let mut other_ranges = secondary.clone();
        let subnet = Self {
            network: project.reference(&item["network"]),
            cidr: range(item),
            pod_range: other_ranges.remove(POD_RANGE),
            other_ranges,
            private_google_access: item["privateIpGoogleAccess"] == true,
        };
        (subnet, secondary)
    }
}

impl Subnet {
    pub fn secondary_ranges(&self) -> Vec<Value> {
        let others = self.other_ranges.iter().map(|(name, range)| (name.as_str(), *range));
        let all = self.pod_range.map(|range| (POD_RANGE, range)).into_iter().chain(others);
        all.map(|(name, range)| json!({"rangeName": name, "ipCidrRange": range})).collect()
    }
}

#[async_trait]
impl Kind for Subnet {
    const KIND: &'static str = "gce.Subnet";
    const PHASE: Phase = Phase::Network;
    const SECONDS: (u32, u32) = (15, 15);
    type Cloud = Project;
    /// The secondary ranges that were found, by name.
    type Live = BTreeMap<String, IpNet>;

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        let shared = project.find_named(&project.reach.shared_subnets);
        let (ours, shared) = try_join!(project.find(Lists::RegionalWithHosts), shared)?;
        Ok(ours.into_iter().chain(shared).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<Self::Live> {
        let body = json!({
            "network": step.cloud.link(&self.network),
            "ipCidrRange": self.cidr,
            "secondaryIpRanges": self.secondary_ranges(),
            "privateIpGoogleAccess": self.private_google_access,
        });
        Target::of(step).insert(body).await?;
        Ok(BTreeMap::new())
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<Self::Live> {
        let subnet = Target::of(step);
        if step.changed("cidr") {
            subnet.post("expandIpCidrRange", json!({"ipCidrRange": self.cidr})).await?;
        }
        // Google does not add and remove ranges in one request.
        let (mut now, wanted) = (found.spec.secondary_ranges(), self.secondary_ranges());
        let kept = now.iter().filter(|range| wanted.contains(range)).cloned().collect();
        for ranges in [kept, wanted] {
            if ranges != now {
                let body = |it: &Value| json!({"secondaryIpRanges": ranges, "fingerprint": it["fingerprint"]});
                subnet.edit(Method::PATCH, "", body).await?;
                now = ranges;
            }
        }
        if step.changed("private_google_access") {
            let body = json!({"privateIpGoogleAccess": self.private_google_access});
            subnet.post("setPrivateIpGoogleAccess", body).await?;
        }
        Ok(found.live.clone())
    }

    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Target::of(step).delete().await
    }

    fn rule(&self, found: &Self, field: &str) -> Option<Rule> {
        let only_adds = match field {
            "cidr" => self.cidr.contains(&found.cidr),
            "pod_range" => found.pod_range.is_none(),
            _ => false,
        };
        only_adds.then_some(Rule::Update)
    }

    fn headline(&self) -> String {
        self.cidr.to_string()
    }
}
