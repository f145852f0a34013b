//! What a region offers.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result};
use cloudup_clouds::is_access_denied;
use cloudup_engine::Auto;
use futures::try_join;

use super::{Azure, json::Json};

#[derive(Default)]
pub struct Catalog {
    /// By the size's name in lower case.
    cores: BTreeMap<String, u32>,
    /// What is left of the region's quota of vCPUs.
    pub free_cores: Option<u32>,
}

impl Catalog {
    pub(super) async fn read(cloud: Arc<Azure>) -> Result<Self> {
        let Some(region) = &cloud.cluster.region else { return Ok(Self::default()) };
        let place = cloud.subscription().join("providers/Microsoft.Compute/locations").join(region);
        let (sizes, usages) = (place.join("vmSizes"), place.join("usages"));
        let (sizes, usages) = match try_join!(cloud.list(&sizes, &[]), cloud.list(&usages, &[])) {
            // A login that is confined to one resource group loses only the early warnings.
            Err(error) if is_access_denied(&error) => return Ok(Self::default()),
            lists => lists?,
        };
        let cores = |size: &serde_json::Value| {
            Some((size.text("/name").to_lowercase(), size.number("/numberOfCores")?))
        };
        let quota = usages.iter().find(|usage| usage.text("/name/value") == "cores");
        Ok(Self {
            cores: sizes.iter().filter_map(cores).collect(),
            free_cores: quota.and_then(|it| {
                Some(it.number("/limit")?.saturating_sub(it.number("/currentValue")?))
            }),
        })
    }

    pub fn cores(&self, size: &str) -> Option<u32> {
        self.cores.get(&size.to_lowercase()).copied()
    }

    /// A subscription that has never used the provider lists no sizes, and so rules none out.
    pub fn lacks(&self, size: &str) -> bool {
        !self.cores.is_empty() && self.cores(size).is_none()
    }
}

impl Azure {
    /// The list of SKUs runs to megabytes, so only a write that needs the answer reads it.
    pub(super) async fn accelerates(
        &self,
        wanted: Auto<bool>,
        size: &str,
        region: &str,
    ) -> Result<bool> {
        if let Auto::Is(wanted) = wanted {
            return Ok(wanted);
        }
        let skus = self.subscription().join("providers/Microsoft.Compute/skus");
        let skus = self.list(&skus, &[("$filter", &format!("location eq '{region}'"))]).await;
        let skus = skus.context(
            "cannot look up the size; setting `azure.acceleratedNetworking` avoids that",
        )?;
        let sku = skus.iter().find(|sku| sku.text("/name").eq_ignore_ascii_case(size));
        let capability = sku.map(|sku| sku.entry("/capabilities", "AcceleratedNetworkingEnabled"));
        Ok(capability.is_some_and(|it| it.text("/value").eq_ignore_ascii_case("true")))
    }
}
