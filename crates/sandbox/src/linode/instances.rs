//! Machines.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    account::{Account, Table},
    catalog, firewalls,
    input::{Answer, LabelRule, Refusal, choice, items, or, require, tags},
    interfaces::Networking,
    placement, volumes,
};

pub const LABEL: LabelRule =
    LabelRule { length: 3..=64, punctuation: "-_.", tidy_ends: true, doubles_allowed: false };
const USER_DATA_LIMIT: usize = 16_384;
const SECONDS_TO_RUN: f64 = 41.5;

pub fn create(account: &mut Account, body: &Value) -> Answer<u64> {
    let region = catalog::region(body, "Linodes")?;
    let size = catalog::named(catalog::types(), body, "type")?;
    let label = LABEL.read(body)?;
    account.check_unique(Table::Instances, 0, 0, label)?;
    check_image(body)?;
    let user_data = user_data(body)?;
    let generation = choice(body, "interface_generation", &["legacy_config", "linode"])?;
    let networking = if generation == "linode" {
        catalog::region(body, "Linode Interfaces")?;
        Networking::newer(account, body)?
    } else {
        Networking::legacy(account, body)?
    };
    let instance = json!({
        "label": label, "group": "", "status": "provisioning", "type": size["id"],
        "ipv4": networking.public_addresses, "ipv6": "2001:db8::1/128", "image": body["image"],
        "region": region, "site_type": "core", "hypervisor": "kvm", "watchdog_enabled": true,
        "specs": {
            "disk": size["disk"], "memory": size["memory"], "vcpus": size["vcpus"],
            "gpus": size["gpus"], "transfer": size["transfer"], "accelerated_devices": 0,
        },
        "alerts": {
            "cpu": 90, "network_in": 10, "network_out": 10, "transfer_quota": 80, "io": 10000,
            "system_alerts": [], "user_alerts": [],
        },
        "backups": backups(body["backups_enabled"] == true), "tags": tags(body)?,
        "host_uuid": "0".repeat(40), "has_user_data": user_data.is_some(),
        "placement_group": placement::for_new_member(account, body)?,
        "disk_encryption": choice(body, "disk_encryption", &["enabled", "disabled"])?,
        "lke_cluster_id": null, "capabilities": ["Block Storage Encryption", "Maintenance Policy"],
        "interface_generation": generation, "maintenance_policy": "linode/migrate", "locks": [],
    });
    let id = account.insert_stamped(Table::Instances, 0, instance);
    networking.attach(account, id);
    if let Some(row) = account.row_mut(Table::Instances, id) {
        row.hidden = json!({
            "user_data": user_data, "authorized_keys": body["authorized_keys"],
            "swap_size": or(body, "swap_size", 512),
        });
    }
    if body["image"].is_null() || body["booted"] == false {
        become_later(account, id, 20.0, "offline");
    } else {
        become_later(account, id, 25.0, "booting");
        become_later(account, id, SECONDS_TO_RUN, "running");
    }
    Ok(id)
}

fn become_later(account: &mut Account, id: u64, seconds: f64, status: &str) {
    account.later(seconds, Table::Instances, id, json!({"status": status}));
}

fn check_image(body: &Value) -> Answer<()> {
    if body["image"].is_null() {
        return Ok(());
    }
    let (keys, password) = (items(&body["authorized_keys"]), body["root_pass"].as_str());
    if keys.is_empty() && password.is_none() && items(&body["authorized_users"]).is_empty() {
        let reason = "Must provide valid root_pass, authorized_keys, or authorized_users";
        return Err(Refusal::new(400, reason));
    }
    catalog::named(catalog::images(), body, "image")?;
    let fits = password.is_none_or(|password| (7..=128).contains(&password.len()));
    require(fits, "root_pass", "Length must be 7-128 characters")?;
    let valid = keys.iter().all(|key| key.as_str().is_some_and(is_public_key));
    require(valid, "authorized_keys", "Each key must be one line in OpenSSH's format")
}

pub fn is_public_key(key: &str) -> bool {
    ["ssh-", "ecdsa-", "sk-"].iter().any(|kind| key.starts_with(kind)) && !key.contains('\n')
}

fn user_data(body: &Value) -> Answer<Option<&str>> {
    let Some(encoded) = body["metadata"]["user_data"].as_str() else { return Ok(None) };
    let field = "metadata.user_data";
    let decoded =
        BASE64_STANDARD.decode(encoded).map_err(|_| Refusal::field(field, "Must be base64"))?;
    require(
        decoded.len() <= USER_DATA_LIMIT,
        field,
        "Decoded user data must not exceed 16384 bytes",
    )?;
    Ok(Some(encoded))
}

fn backups(enabled: bool) -> Value {
    let schedule = json!({"day": null, "window": null});
    json!({"enabled": enabled, "available": false, "schedule": schedule, "last_successful": null})
}

pub fn check_idle(instance: &Value) -> Answer<()> {
    match instance["status"].as_str() {
        Some("running" | "offline") => Ok(()),
        _ => Err(Refusal::busy()),
    }
}

pub fn act(account: &mut Account, id: u64, action: &[&str]) -> Answer {
    let instance = account.get(Table::Instances, id)?;
    let (during, after) = match action {
        ["backups", verb @ ("enable" | "cancel")] => {
            account.set(Table::Instances, id, json!({"backups": backups(*verb == "enable")}));
            return Ok(json!({}));
        }
        ["boot"] => ("booting", "running"),
        ["reboot"] => ("rebooting", "running"),
        ["shutdown"] => ("shutting_down", "offline"),
        _ => return Err(Refusal::not_found()),
    };
    check_idle(instance)?;
    account.set(Table::Instances, id, json!({"status": during}));
    become_later(account, id, 15.0, after);
    Ok(json!({}))
}

/// Lets go of what outlives a machine.
pub fn release(account: &mut Account, id: u64) {
    let interfaces: Vec<u64> = account.children(Table::Interfaces, id).map(|(id, _)| id).collect();
    for entity in interfaces.into_iter().chain([id]) {
        firewalls::forget(account, entity);
    }
    let attached = account.rows(Table::Volumes).filter(|(_, row)| row.value["linode_id"] == id);
    for volume in attached.map(|(volume, _)| volume).collect::<Vec<_>>() {
        volumes::detach(account, volume);
    }
}
