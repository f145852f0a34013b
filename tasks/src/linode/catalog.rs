//! What Linode offers, and at what price.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result};
use cloudup_clouds::{linode::wire, optional};
use futures::future::try_join_all;

use super::Account;

pub struct Catalog {
    pub regions: Vec<wire::Region>,
    pub types: Vec<wire::MachineType>,
    /// Those of the manifests' images that exist.
    pub images: BTreeMap<String, wire::Image>,
    products: Vec<wire::Product>,
}

impl Catalog {
    pub(super) async fn read(account: Arc<Account>) -> Result<Self> {
        let client = &account.client;
        let images = account.interests.images.iter().map(|name| async move {
            let image = optional(client.get(&format!("images/{name}")).await)?;
            Ok(image.map(|image| (name.clone(), image)))
        });
        let (regions, types, images, volumes, balancers) = futures::try_join!(
            client.list("regions", None),
            client.list("linode/types", None),
            try_join_all(images),
            client.list("volumes/types", None),
            client.list("nodebalancers/types", None),
        )
        .context("cannot read what Linode offers")?;
        let images = images.into_iter().flatten().collect();
        Ok(Self { regions, types, images, products: [volumes, balancers].concat() })
    }

    pub fn region(&self, id: &str) -> Option<&wire::Region> {
        self.regions.iter().find(|region| region.id == id)
    }

    pub fn machine_type(&self, id: &str) -> Option<&wire::MachineType> {
        self.types.iter().find(|size| size.id == id)
    }

    pub(super) fn monthly_cents(&self, product: &str, region: &str, quantity: u32) -> u64 {
        let product = self.products.iter().find(|one| one.id == product);
        product.map_or(0, |product| product.prices.monthly_cents(region, quantity))
    }
}
