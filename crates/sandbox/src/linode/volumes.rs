//! Block storage.

use serde_json::{Value, json};

use super::{
    account::{Account, Table},
    catalog,
    input::{Answer, LabelRule, Refusal, choice, number, require, tags},
    instances,
};

pub const LABEL: LabelRule =
    LabelRule { length: 1..=32, punctuation: "-_", tidy_ends: true, doubles_allowed: false };
const LARGEST_GB: u64 = 16_384;
/// A machine has eight device slots, and its own disk takes one.
const MOST_ATTACHED: usize = 7;
const SECONDS_TO_SETTLE: f64 = 3.0;

pub fn device_path(label: &str) -> String {
    format!("/dev/disk/by-id/scsi-0Linode_Volume_{label}")
}

pub fn create(account: &mut Account, body: &Value) -> Answer<u64> {
    let label = LABEL.read(body)?;
    account.check_unique(Table::Volumes, 0, 0, label)?;
    let volume = json!({
        "status": "creating", "label": label, "filesystem_path": device_path(label),
        "size": number(body, "size", 10..=LARGEST_GB, 20)?, "linode_id": null, "linode_label": null,
        "io_ready": false, "region": catalog::region(body, "Block Storage")?, "tags": tags(body)?,
        "hardware_type": "nvme", "encryption": choice(body, "encryption", &["enabled", "disabled"])?,
        "locks": [],
    });
    let id = account.insert_stamped(Table::Volumes, 0, volume);
    account.later(SECONDS_TO_SETTLE, Table::Volumes, id, json!({"status": "active"}));
    Ok(id)
}

pub fn act(account: &mut Account, id: u64, action: &str, body: &Value) -> Answer {
    let volume = account.get(Table::Volumes, id)?;
    match action {
        "attach" => attach(account, id, body)?,
        "detach" => {
            // The reply comes before the volume is free.
            account.later(SECONDS_TO_SETTLE, Table::Volumes, id, detached());
            return Ok(json!({}));
        }
        "resize" => {
            let size = number(body, "size", 10..=LARGEST_GB, 0)?;
            require(
                Some(size) > volume["size"].as_u64(),
                "size",
                "Volumes can only be resized up",
            )?;
            require(volume["status"] == "active", "size", "The Volume is not active")?;
            account.set(Table::Volumes, id, json!({"size": size, "status": "resizing"}));
            account.later(SECONDS_TO_SETTLE, Table::Volumes, id, json!({"status": "active"}));
        }
        _ => return Err(Refusal::not_found()),
    }
    account.get(Table::Volumes, id).cloned()
}

fn attach(account: &mut Account, id: u64, body: &Value) -> Answer<()> {
    let volume = account.get(Table::Volumes, id)?;
    let (machine, row) = account.referenced(Table::Instances, &body["linode_id"], "linode_id")?;
    require(volume["linode_id"].is_null(), "linode_id", "This Volume is already attached")?;
    require(
        volume["region"] == row.value["region"],
        "linode_id",
        "The Linode is in another region",
    )?;
    let attached =
        account.rows(Table::Volumes).filter(|(_, other)| other.value["linode_id"] == machine);
    require(attached.count() < MOST_ATTACHED, "linode_id", "The Linode has no free device slot")?;
    if row.value["status"] != "provisioning" {
        instances::check_idle(&row.value)?;
    }
    let fields = json!({"linode_id": machine, "linode_label": row.value["label"]});
    account.set(Table::Volumes, id, fields);
    account.later(SECONDS_TO_SETTLE, Table::Volumes, id, json!({"io_ready": true}));
    Ok(())
}

fn detached() -> Value {
    json!({"linode_id": null, "linode_label": null, "io_ready": false})
}

pub fn detach(account: &mut Account, id: u64) {
    account.set(Table::Volumes, id, detached());
}
