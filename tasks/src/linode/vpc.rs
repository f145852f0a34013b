use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::linode::wire;
use cloudup_engine::{Found, Kind, Owner, Phase, Step, fields};
use serde_json::json;

use super::{Account, account::VPCS};

pub struct Vpc {
    pub region: String,
}

fields!(Vpc { region: Replace });

#[async_trait]
impl Kind for Vpc {
    const KIND: &'static str = "linode.VPC";
    const PHASE: Phase = Phase::Network;
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Account;
    type Live = u64;

    async fn list(account: &Account) -> Result<Vec<Found<Self>>> {
        let read = |vpc: &wire::Vpc| {
            let owner = account.mark.owner_by_description(&vpc.description);
            Found::new(&vpc.label, Self { region: vpc.region.clone() }, vpc.id, owner)
        };
        Ok(account.vpcs().await?.iter().map(read).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<u64> {
        let Account { client, mark, .. } = step.cloud;
        let body =
            json!({"label": step.name, "region": self.region, "description": mark.description()});
        let is_it = |vpc: &wire::Vpc| {
            vpc.label == step.name && mark.owner_by_description(&vpc.description) == Owner::Ours
        };
        Ok(client.create(VPCS, &body, None, is_it).await?.id)
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&format!("{VPCS}/{}", found.live)).await?)
    }
}
