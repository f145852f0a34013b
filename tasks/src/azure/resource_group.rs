//! The resource group. Deleting one deletes all that is in it, so it goes only when empty.

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use cloudup_clouds::azure::Id;
use cloudup_engine::{Found, Kind, Labels, Phase, Ref, Step, fields};
use futures::{future::try_join_all, try_join};
use serde_json::Value;

use super::{
    Azure, ids,
    json::Json,
    mark::{KOPS, labels_of, tag},
    tagged::{merged_labels, region_of},
};
use crate::owners::stranger;

pub struct ResourceGroup {
    pub region: String,
    pub tags: Labels,
}

fields!(ResourceGroup { region: AtCreation, tags: Update });

impl ResourceGroup {
    async fn save(&self, step: &Step<'_, Self>) -> Result<()> {
        let edit = |body: &mut Value| {
            if body.at("/location").is_null() {
                body.set("/location", &self.region);
            }
            step.cloud.write_tags(body, merged_labels(&self.tags, body, step));
        };
        step.cloud.save(&step.cloud.cluster.group, &["properties"], edit).await.map(drop)
    }
}

#[async_trait]
impl Kind for ResourceGroup {
    const KIND: &'static str = "azure.ResourceGroup";
    const PHASE: Phase = Phase::Network;
    const SECONDS: (u32, u32) = (1, 15);

    type Cloud = Azure;
    type Live = ();

    /// With the group of a kops cluster of this name, so that it is noticed.
    async fn list(cloud: &Azure) -> Result<Vec<Found<Self>>> {
        let name = cloud.cluster.name.as_str();
        let filter = format!("tagName eq '{KOPS}' and tagValue eq '{}'", name.replace('\'', "''"));
        let (groups, query) =
            (cloud.subscription().join("resourcegroups"), [("$filter", filter.as_str())]);
        let (own, tagged) =
            try_join!(cloud.one(&cloud.cluster.group), cloud.list(&groups, &query))?;
        let of_kops = tagged.iter().filter(|group| tag(group, KOPS) == Some(name));
        let found = |group: &Value| {
            let spec = Self { region: region_of(group), tags: labels_of(group) };
            Found::new(group.text("/name").to_lowercase(), spec, (), cloud.owner(group))
        };
        Ok(of_kops.chain(own.iter()).map(found).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        self.save(step).await
    }

    async fn update(&self, _found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        self.save(step).await
    }

    /// Looks again, since the plan is minutes old by now. The generic list lags behind deletions,
    /// so it is believed only about the types that have no list of their own here.
    async fn delete(_found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        let cloud = Azure::new(step.cloud.client.clone(), step.cloud.cluster.clone());
        let typed = try_join_all(ids::TYPES.map(|(of_type, _)| cloud.all(of_type)));
        let (typed, others) = try_join!(typed, of_other_types(&cloud))?;
        let typed = typed.iter().flat_map(|list| list.iter()).filter_map(|it| it.id(""));
        let left: Vec<String> = typed.chain(others).map(|id| short_name(&id)).collect();
        ensure!(
            left.is_empty(),
            "the resource group still holds {}\nhelp: move or delete that, and run this again",
            left.join(", ")
        );
        Ok(cloud.client.delete(&cloud.cluster.group).await?)
    }
}

/// Something in the cluster's group of a type that cloudup never makes. It keeps the group.
pub struct OtherResource {
    resource_group: Ref<ResourceGroup>,
}

fields!(OtherResource { resource_group: AtCreation });

#[async_trait]
impl Kind for OtherResource {
    const KIND: &'static str = "azure.Resource";

    type Cloud = Azure;
    type Live = ();

    async fn list(cloud: &Azure) -> Result<Vec<Found<Self>>> {
        let found = |id: Id| {
            let spec = Self { resource_group: Ref::named(&id.resource_group().to_lowercase()) };
            Found::new(short_name(&id), spec, (), stranger())
        };
        Ok(of_other_types(cloud).await?.into_iter().map(found).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        bail!("cloudup does not make {}", step.name)
    }

    async fn delete(found: &Found<Self>, _step: &Step<'_, Self>) -> Result<()> {
        bail!("cloudup does not delete {}", found.name)
    }
}

async fn of_other_types(cloud: &Azure) -> Result<Vec<Id>> {
    let all = cloud.list(&cloud.cluster.group.join("resources"), &[]).await?;
    Ok(all.iter().filter_map(|it| it.id("")).filter(|id| ids::rank(id).is_none()).collect())
}

/// As in `Microsoft.Storage/storageAccounts/logs`.
fn short_name(id: &Id) -> String {
    id.as_str().splitn(7, '/').last().unwrap_or_default().to_owned()
}
