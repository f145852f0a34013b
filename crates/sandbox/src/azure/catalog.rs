//! Machine sizes and quotas, which are the same in every region.

use serde_json::{Value, json};

use super::{
    Azure,
    documents::text,
    failure::{Answer, Failure},
    route::Type,
};
use crate::Reply;

pub const CORE_QUOTA: u64 = 10_000;

/// Each family's pattern, and GB of memory for a core.
const FAMILIES: [(&str, u64); 22] = [
    ("B#s", 2),
    ("B#ms", 4),
    ("B#s_v2", 4),
    ("B#ps_v2", 4),
    ("D#_v3", 4),
    ("D#s_v3", 4),
    ("D#s_v4", 4),
    ("D#ds_v4", 4),
    ("D#s_v5", 4),
    ("D#ds_v5", 4),
    ("D#as_v5", 4),
    ("D#ads_v5", 4),
    ("D#ps_v5", 4),
    ("D#s_v6", 4),
    ("D#ds_v6", 4),
    ("DS#_v2", 4),
    ("DC#as_v5", 4),
    ("E#s_v3", 8),
    ("E#s_v5", 8),
    ("E#ds_v5", 8),
    ("F#s_v2", 2),
    ("NC#as_T4_v3", 7),
];

pub struct Size {
    name: String,
    pub cores: u64,
    memory_gb: u64,
}

impl Size {
    fn all() -> impl Iterator<Item = Self> {
        FAMILIES.into_iter().flat_map(|(pattern, memory)| {
            [1, 2, 3, 4, 8, 16, 32, 48, 64].map(|cores| Self {
                name: format!("Standard_{}", pattern.replace('#', &cores.to_string())),
                cores,
                memory_gb: cores * memory,
            })
        })
    }

    pub fn named(name: &str) -> Answer<Self> {
        let message = format!("The value {name} provided for the VM size is not valid.");
        let size = Self::all().find(|size| size.name.eq_ignore_ascii_case(name));
        size.ok_or_else(|| Failure::new(400, "InvalidParameter", message))
    }

    pub fn can_accelerate(&self) -> bool {
        self.cores >= 2 && (self.name.contains("_v") && !self.name.starts_with("Standard_DC"))
    }
}

impl Azure {
    pub(super) fn catalog(&self, what: &str, subscription: &str, region: &str) -> Answer {
        let size = |size: Size| json!({"name": size.name, "numberOfCores": size.cores, "memoryInMB": size.memory_gb * 1024});
        let sku = |size: Size| {
            let accelerates = if size.can_accelerate() { "True" } else { "False" };
            json!({
                "resourceType": "virtualMachines",
                "name": size.name,
                "locations": [region],
                "capabilities": [
                    {"name": "vCPUs", "value": size.cores.to_string()},
                    {"name": "AcceleratedNetworkingEnabled", "value": accelerates},
                ],
            })
        };
        let value: Vec<Value> = match what {
            "vmsizes" => Size::all().map(size).collect(),
            "skus" => Size::all().map(sku).collect(),
            "usages" => vec![json!({
                "name": {"value": "cores", "localizedValue": "Total Regional vCPUs"},
                "unit": "Count",
                "currentValue": self.cores_in_use(subscription, region),
                "limit": CORE_QUOTA,
            })],
            _ => {
                return Err(Failure::new(
                    400,
                    "InvalidResourceType",
                    format!("No list of {what}."),
                ));
            }
        };
        Ok(Reply::new(200, json!({"value": value})))
    }

    pub(super) fn cores_in_use(&self, subscription: &str, region: &str) -> u64 {
        self.within(subscription).filter(|it| it["location"] == region).map(cores_of).sum()
    }
}

pub fn cores_of(resource: &Value) -> u64 {
    let (size, count) = match Type::of(resource) {
        Type::Machine => ("/properties/hardwareProfile/vmSize", 1),
        Type::ScaleSet => ("/sku/name", resource["sku"]["capacity"].as_u64().unwrap_or_default()),
        _ => return 0,
    };
    Size::named(text(resource, size)).map_or(0, |size| size.cores.saturating_mul(count))
}
