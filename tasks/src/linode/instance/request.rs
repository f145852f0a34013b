//! The request that makes a machine.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_engine::Step;
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Instance, NEWER_INTERFACES, backups_tag};
use crate::linode::mark::{group_tags, own_tag};

const USER_DATA_LIMIT: usize = 16_384;

pub(super) async fn body(instance: &Instance, step: &Step<'_, Instance>) -> Result<Value> {
    let subnet = step.live(instance.subnet.as_ref().context("the machine has no subnet")?)?.id;
    let firewall =
        step.live(instance.firewall.as_ref().context("the machine has no firewall")?)?.id;
    let mut more = group_tags(&instance.group);
    more.extend(instance.roll_hash.iter().map(|hash| own_tag("roll", hash)));
    more.extend((!instance.public_interface).then(|| own_tag("network", "private")));
    more.extend(instance.backups.then(backups_tag));
    let mut body = json!({
        "label": step.name,
        "region": instance.region,
        "type": instance.machine_type,
        "image": instance.image,
        // Linode's schemas require one. Nobody ever learns it.
        "root_pass": format!("Aa-{}{}", Uuid::new_v4(), Uuid::new_v4()),
        "booted": true,
        // A kubelet does not start beside swap.
        "swap_size": 0,
        "backups_enabled": instance.backups,
        "tags": step.cloud.mark.tags(&instance.labels, more),
        "interface_generation": instance.interface_generation,
    });
    if instance.interface_generation == NEWER_INTERFACES {
        body["interfaces"] = newer_interfaces(instance, subnet, firewall);
        // It gives the system its VPC address, and the account's default may be off.
        body["network_helper"] = true.into();
    } else {
        body["interfaces"] = legacy_interfaces(instance, subnet);
        body["firewall_id"] = firewall.into();
    }
    if !instance.ssh_keys.is_empty() {
        body["authorized_keys"] = json!(instance.ssh_keys);
    }
    if let Some(group) = &instance.placement_group {
        body["placement_group"] = json!({"id": step.live(group)?});
    }
    if let Some(encrypted) = instance.disk_encryption.get() {
        body["disk_encryption"] = if *encrypted { "enabled" } else { "disabled" }.into();
    }
    let user_data = step.resolve(instance.user_data.text()).await?;
    if !user_data.is_empty() {
        body["metadata"] = json!({"user_data": encoded(user_data)?});
    }
    Ok(body)
}

fn newer_interfaces(instance: &Instance, subnet: u64, firewall: u64) -> Value {
    let address = instance.address.get().map_or_else(|| "auto".to_owned(), ToString::to_string);
    let mut vpc = json!({
        "vpc": {"subnet_id": subnet, "ipv4": {"addresses": [{"address": address, "primary": true}]}},
        "firewall_id": firewall,
    });
    if !instance.public_interface {
        vpc["default_route"] = json!({"ipv4": true});
        return json!([vpc]);
    }
    json!([{"public": {}, "default_route": {"ipv4": true, "ipv6": true}, "firewall_id": firewall}, vpc])
}

fn legacy_interfaces(instance: &Instance, subnet: u64) -> Value {
    let mut vpc =
        json!({"purpose": "vpc", "subnet_id": subnet, "primary": !instance.public_interface});
    if let Some(address) = instance.address.get() {
        vpc["ipv4"] = json!({"vpc": address});
    }
    if instance.public_interface {
        json!([{"purpose": "public", "primary": true}, vpc])
    } else {
        json!([vpc])
    }
}

/// cloud-init unpacks gzip, but other readers may not, so what fits is sent as it is.
fn encoded(user_data: String) -> Result<String> {
    let mut bytes = user_data.into_bytes();
    if bytes.len() > USER_DATA_LIMIT {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(&bytes)?;
        bytes = encoder.finish()?;
    }
    ensure!(
        bytes.len() <= USER_DATA_LIMIT,
        "the user data is {} bytes after gzip, and Linode takes {USER_DATA_LIMIT}",
        bytes.len()
    );
    Ok(BASE64_STANDARD.encode(bytes))
}
