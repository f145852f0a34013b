//! Manifests as tables, with kops's columns first.

use anyhow::Result;
use cloudup_api::Kind;
use cloudup_workflows::listing::{Entry, Listing};
use itertools::Itertools;
use serde_json::Value;

use crate::output::listing::table;

pub fn print(listings: &[Listing], kind: Kind) -> Result<()> {
    let entries =
        listings.iter().flat_map(|listing| listing.of_kind(kind).map(move |it| (listing, it)));
    match kind {
        Kind::Cluster => {
            table(["NAME", "CLOUD", "ZONES", "VERSION", "MANAGED-BY"], entries.map(cluster))
        }
        Kind::InstanceGroup => {
            table(["NAME", "ROLE", "MACHINETYPE", "MIN", "MAX", "ZONES"], entries.map(group))
        }
        Kind::SshCredential => table(["NAME", "FINGERPRINT"], entries.map(key)),
    }
}

fn cluster((listing, entry): (&Listing, &Entry)) -> [String; 5] {
    let spec = &entry.value["spec"];
    let (clouds, zones) = match &listing.config {
        Some(config) => {
            let zones = config.groups.iter().flat_map(|group| &group.zones);
            (config.clouds().iter().join(","), zones.sorted().dedup().join(","))
        }
        None => {
            let subnets = spec["subnets"].as_array().into_iter().flatten();
            let zones = subnets.filter_map(|subnet| subnet["zone"].as_str());
            (text(&spec["cloudProvider"]), zones.sorted().dedup().join(","))
        }
    };
    let manager = if listing.is_kops { "kops" } else { "cloudup" };
    [entry.name.clone(), clouds, zones, text(&spec["kubernetesVersion"]), manager.to_owned()]
}

fn group((listing, entry): (&Listing, &Entry)) -> [String; 6] {
    let (name, spec) = (entry.name.clone(), &entry.value["spec"]);
    let role = text(&spec["role"]).replace("Master", "ControlPlane");
    let [machine_type, min, max, zones] =
        match listing.config.as_ref().and_then(|it| it.group(&name)) {
            Some(group) => [
                group.machine_type.clone(),
                group.min_size.to_string(),
                group.max_size.to_string(),
                group.zones.join(","),
            ],
            None => ["machineType", "minSize", "maxSize", "zones"].map(|field| text(&spec[field])),
        };
    [name, role, machine_type, min, max, zones]
}

fn key((_, entry): (&Listing, &Entry)) -> [String; 2] {
    let key = ssh_key::PublicKey::from_openssh(text(&entry.value["spec"]["publicKey"]).trim());
    let fingerprint = key.map(|key| key.fingerprint(ssh_key::HashAlg::Sha256).to_string());
    [entry.name.clone(), fingerprint.unwrap_or_default()]
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).join(","),
        other => other.to_string(),
    }
}
