//! Regions, machine types and images. The prices are samples.

use serde_json::{Value, json};

use super::{
    account::merged,
    input::{Answer, Refusal, items, require, text},
};

const REGIONS: &str = "au-mel br-gru de-fra-2 es-mad fr-par gb-lon id-cgk in-maa it-mil jp-osa \
    nl-ams se-sto sg-sin-2 us-iad us-lax us-mia us-ord us-sea";
/// The older data centres have no VPCs.
const OLDER_REGIONS: &str =
    "ap-northeast ap-south ap-west ca-central eu-central eu-west us-central us-east us-west";
const DEARER_REGIONS: [(&str, f64); 2] = [("id-cgk", 1.2), ("br-gru", 1.4)];

/// Id, class, vCPUs, memory in GB, disk in GB, GPUs and dollars a month.
const TYPES: [(&str, &str, u64, u64, u64, u64, f64); 13] = [
    ("g6-nanode-1", "nanode", 1, 1, 25, 0, 5.0),
    ("g6-standard-1", "standard", 1, 2, 50, 0, 12.0),
    ("g6-standard-2", "standard", 2, 4, 80, 0, 24.0),
    ("g6-standard-4", "standard", 4, 8, 160, 0, 48.0),
    ("g6-standard-6", "standard", 6, 16, 320, 0, 96.0),
    ("g6-standard-8", "standard", 8, 32, 640, 0, 192.0),
    ("g6-standard-16", "standard", 16, 64, 1280, 0, 384.0),
    ("g6-dedicated-2", "dedicated", 2, 4, 80, 0, 36.0),
    ("g6-dedicated-4", "dedicated", 4, 8, 160, 0, 72.0),
    ("g6-dedicated-8", "dedicated", 8, 16, 320, 0, 144.0),
    ("g6-dedicated-16", "dedicated", 16, 32, 640, 0, 288.0),
    ("g7-highmem-1", "highmem", 2, 24, 20, 0, 60.0),
    ("g1-gpu-rtx6000-1", "gpu", 8, 32, 640, 1, 1000.0),
];

/// Each with whether it runs cloud-init.
const IMAGES: [(&str, bool); 9] = [
    ("linode/ubuntu26.04", true),
    ("linode/ubuntu24.04", true),
    ("linode/ubuntu22.04", true),
    ("linode/debian13", true),
    ("linode/debian12", true),
    ("linode/debian9", false),
    ("linode/alpine3.23", false),
    ("private/1001", true),
    ("private/1002", false),
];

pub fn regions() -> Vec<Value> {
    let region = |id: &str, more: &[&str]| {
        let basics = [
            "Linodes",
            "Backups",
            "NodeBalancers",
            "Block Storage",
            "Cloud Firewall",
            "Metadata",
            "Placement Group",
            "Disk Encryption",
        ];
        json!({
            "id": id, "label": id, "country": id.get(..2), "status": "ok", "site_type": "core",
            "capabilities": ([&basics[..], more].concat()),
            "placement_group_limits": {"maximum_pgs_per_customer": null, "maximum_linodes_per_pg": 5},
        })
    };
    let newer = ["VPCs", "Linode Interfaces", "Block Storage Encryption"];
    let older = OLDER_REGIONS.split(' ').map(|id| region(id, &[]));
    REGIONS.split(' ').map(|id| region(id, &newer)).chain(older).collect()
}

fn priced(monthly: f64) -> Value {
    let price = |monthly: f64| json!({"monthly": (monthly * 100.0).round() / 100.0, "hourly": (monthly * 15.0).round() / 10000.0});
    let regional =
        DEARER_REGIONS.map(|(id, times)| merged(json!({"id": id}), price(monthly * times)));
    json!({"price": price(monthly), "region_prices": regional})
}

pub fn types() -> Vec<Value> {
    let describe =
        |(id, class, vcpus, memory, disk, gpus, monthly): (_, _, u64, u64, u64, u64, f64)| {
            let sizes = json!({
                "id": id, "label": id, "class": class, "vcpus": vcpus, "memory": memory * 1024,
                "disk": disk * 1024, "gpus": gpus, "transfer": 1000 * vcpus, "network_out": 1000,
                "successor": null, "addons": {"backups": priced((monthly / 4.8).max(2.0))},
            });
            merged(sizes, priced(monthly))
        };
    TYPES.map(describe).into()
}

pub fn volume_types() -> Vec<Value> {
    vec![merged(json!({"id": "volume", "label": "Storage Volume", "transfer": 0}), priced(0.1))]
}

pub fn balancer_types() -> Vec<Value> {
    vec![merged(
        json!({"id": "nodebalancer", "label": "NodeBalancer", "transfer": 0}),
        priced(10.0),
    )]
}

pub fn images() -> Vec<Value> {
    let describe = |(id, cloud_init): (&str, bool)| {
        json!({
            "id": id, "label": id, "description": "", "deprecated": false, "size": 2500,
            "is_public": id.starts_with("linode/"), "status": "available", "type": "manual",
            "capabilities": if cloud_init { &["cloud-init"][..] } else { &[] }, "tags": [],
        })
    };
    IMAGES.map(describe).into()
}

pub fn find(entries: Vec<Value>, id: &str) -> Option<Value> {
    entries.into_iter().find(|entry| entry["id"] == id)
}

/// The entry that a field of the body names.
pub fn named(entries: Vec<Value>, body: &Value, field: &str) -> Answer {
    find(entries, text(body, field)?)
        .ok_or_else(|| Refusal::field(field, format!("{field} is not valid")))
}

/// The body's region, which must offer `capability`.
pub fn region(body: &Value, capability: &str) -> Answer {
    let region = named(regions(), body, "region")?;
    let offered = items(&region["capabilities"]).iter().any(|one| one == capability);
    require(offered, "region", &format!("This region does not support {capability}"))?;
    Ok(region["id"].clone())
}
