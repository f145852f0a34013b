//! What tests and users can arrange, under `/sandbox/gce/`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Gce,
    error::{Error, Result},
    json::number,
};
use crate::Request;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// Limits by metric, such as `CPUS`, in every project and region.
    pub quotas: BTreeMap<String, i64>,
    /// For each project, region and group of methods.
    pub requests_per_minute: Option<u32>,
    pub page_size: Option<usize>,
    /// Zones with no room for a machine.
    pub stock_out: BTreeSet<String>,
    /// Zones that lists across zones cannot reach.
    pub unreachable: BTreeSet<String>,
    /// Permissions that the caller lacks, such as `compute.firewalls.create`.
    pub denied: BTreeSet<String>,
    /// Such as `dns.googleapis.com`.
    pub disabled_services: BTreeSet<String>,
}

impl Gce {
    pub(super) fn control(&mut self, request: &Request, parts: &[&str]) -> Result {
        let body = &request.body;
        match (request.method.as_str(), parts) {
            ("PUT", ["settings"]) => {
                self.settings = Settings::deserialize(body)
                    .map_err(|error| Error::bad_request(error.to_string()))?;
            }
            ("PUT", [machine @ .., "guestAttributes"]) => {
                self.set_guest_attributes(&machine.join("/"), body)?;
            }
            ("POST", ["projects", project, "foreign"]) => {
                self.add_foreign(project, number(&body["count"]).unwrap_or_default())?;
            }
            _ => return Err(Error::unknown_call()),
        }
        Ok(json!({}))
    }
}
