//! The image that a machine boots, and the marketplace plan that pays for it.

use cloudup_clouds::azure::Id;
use serde::Serialize;
use serde_json::{Value, json};

use crate::azure::json::{Json, link};

const MARKETPLACE: [&str; 4] = ["/publisher", "/offer", "/sku", "/version"];

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Image {
    /// `publisher:offer:sku:version`
    Marketplace(String),
    /// A managed image, or one in a private, shared or community gallery.
    Id(Id),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Plan {
    pub publisher: String,
    pub product: String,
    pub name: String,
}

impl Image {
    pub fn new(written: &str) -> Self {
        match written.starts_with('/') {
            true => Self::Id(Id::new(written)),
            false => Self::Marketplace(written.to_owned()),
        }
    }

    pub(super) fn read(reference: &Value) -> Self {
        let fields = ["/id", "/sharedGalleryImageId", "/communityGalleryImageId"];
        let id = fields.into_iter().find_map(|field| reference.string(field));
        Self::new(&id.unwrap_or_else(|| MARKETPLACE.map(|part| reference.text(part)).join(":")))
    }

    pub(super) fn written(&self) -> Value {
        let is_in = |id: &Id, gallery| id.is_within(&Id::new(gallery));
        match self {
            Self::Id(id) if is_in(id, "/sharedGalleries") => {
                json!({"sharedGalleryImageId": id.as_str()})
            }
            Self::Id(id) if is_in(id, "/communityGalleries") => {
                json!({"communityGalleryImageId": id.as_str()})
            }
            Self::Id(id) => link(id),
            Self::Marketplace(urn) => {
                let mut reference = json!({});
                MARKETPLACE
                    .iter()
                    .zip(urn.split(':'))
                    .for_each(|(path, it)| reference.set(path, it));
                reference
            }
        }
    }
}

impl Plan {
    pub(super) fn read(plan: &Value) -> Option<Self> {
        Some(Self {
            publisher: plan.text("/publisher").to_owned(),
            product: plan.text("/product").to_owned(),
            name: plan.string("/name")?,
        })
    }
}
