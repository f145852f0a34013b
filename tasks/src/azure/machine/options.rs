//! Spot pricing and security features: two parts of a machine's profile.

use cloudup_engine::Auto;
use serde::Serialize;
use serde_json::Value;

use crate::azure::json::{Json, choose};

const MAX_PRICE: &str = "/billingProfile/maxPrice";
/// The price that means "up to the regular price".
const ANY_PRICE: f64 = -1.0;
const SECURITY_TYPE: &str = "/securityProfile/securityType";
const SECURE_BOOT: &str = "/securityProfile/uefiSettings/secureBootEnabled";
const VTPM: &str = "/securityProfile/uefiSettings/vTpmEnabled";
const ENCRYPTION_AT_HOST: &str = "/securityProfile/encryptionAtHost";

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Spot {
    pub max_price: Option<f64>,
    pub eviction_policy: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Security {
    /// Left to Azure, which picks trusted launch for some images.
    pub r#type: Auto<String>,
    pub secure_boot: Auto<bool>,
    pub vtpm: Auto<bool>,
    pub encryption_at_host: bool,
}

impl Spot {
    pub(super) fn read(profile: &Value) -> Option<Self> {
        matches!(profile.text("/priority"), "Spot" | "Low").then(|| Self {
            max_price: profile.at(MAX_PRICE).as_f64().filter(|price| *price != ANY_PRICE),
            eviction_policy: profile.text("/evictionPolicy").to_owned(),
        })
    }

    pub(super) fn write(&self, profile: &mut Value) {
        profile.set("/priority", "Spot");
        profile.set("/evictionPolicy", &self.eviction_policy);
        profile.set(MAX_PRICE, self.max_price.unwrap_or(ANY_PRICE));
    }
}

impl Security {
    pub(super) fn read(profile: &Value) -> Self {
        Self {
            r#type: profile.string(SECURITY_TYPE).into(),
            secure_boot: profile.at(SECURE_BOOT).as_bool().into(),
            vtpm: profile.at(VTPM).as_bool().into(),
            encryption_at_host: profile.is_on(ENCRYPTION_AT_HOST),
        }
    }

    pub(super) fn write(&self, profile: &mut Value) {
        choose(profile, SECURITY_TYPE, &self.r#type);
        choose(profile, SECURE_BOOT, &self.secure_boot);
        choose(profile, VTPM, &self.vtpm);
        profile.switch(ENCRYPTION_AT_HOST, self.encryption_at_host);
    }
}
