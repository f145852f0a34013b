//! What a roll asks of a scale set, outside any plan.

use anyhow::{Context, Result};
use cloudup_clouds::azure::Id;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{ScaleSet, instances};
use crate::azure::{Azure, cloud::is_provisioned, ids, json::Json};

impl ScaleSet {
    /// Raises the capacity from whatever it is now.
    pub async fn grow(cloud: &Azure, name: &str, by: u32) -> Result<()> {
        let id = cloud.id_of(ids::SCALE_SETS, name);
        let set = cloud.client.get(&id).await?;
        let size = set.and_then(|set| set.number("/sku/capacity"));
        let size = size.with_context(|| format!("the scale set {name} no longer exists"))?;
        let wanted = size.saturating_add(by);
        // Never lower than it has become since, or Azure would delete machines without a drain.
        let raise = |set: &Value| {
            let capacity = set.number("/sku/capacity").unwrap_or_default();
            (capacity < wanted || !is_provisioned(set))
                .then(|| json!({"sku": {"capacity": wanted.max(capacity)}}))
        };
        Ok(cloud.client.patch(&id, raise).await?)
    }

    /// Why the last write failed, in Azure's words.
    pub async fn failure(cloud: &Azure, name: &str) -> Result<Option<String>> {
        let view =
            cloud.client.get(&cloud.id_of(ids::SCALE_SETS, name).join("instanceView")).await?;
        Ok(view.as_ref().and_then(instances::failure))
    }

    /// Azure lowers the capacity by as many.
    pub async fn delete_instances(cloud: &Azure, instances: &[Id]) -> Result<()> {
        try_join_all(instances.iter().map(|id| cloud.client.delete(id)).collect::<Vec<_>>())
            .await?;
        Ok(())
    }
}
