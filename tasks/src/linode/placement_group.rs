use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::linode::wire;
use cloudup_engine::{Found, Kind, Owner, Step, fields};
use serde_json::json;

use super::Account;

const GROUPS: &str = "placement/groups";

pub struct PlacementGroup {
    pub region: String,
    pub policy: String,
}

fields!(PlacementGroup { region: Replace, policy: Replace });

#[async_trait]
impl Kind for PlacementGroup {
    const KIND: &'static str = "linode.PlacementGroup";
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Account;
    type Live = u64;

    async fn list(account: &Account) -> Result<Vec<Found<Self>>> {
        let read = |group: wire::PlacementGroup| {
            let spec = Self { region: group.region, policy: group.placement_group_policy };
            Some(Found::new(account.mark.name_in(&group.label)?, spec, group.id, Owner::Ours))
        };
        Ok(account.client.list(GROUPS, None).await?.into_iter().filter_map(read).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<u64> {
        let body = json!({
            "label": step.cloud.mark.label(step.name),
            "region": self.region,
            "placement_group_type": "anti_affinity:local",
            "placement_group_policy": self.policy,
        });
        step.cloud.create_labelled(GROUPS, &body).await
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&format!("{GROUPS}/{}", found.live)).await?)
    }

    fn headline(&self) -> String {
        self.policy.clone()
    }
}
