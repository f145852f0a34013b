//! Placement groups.

use serde_json::{Value, json};

use super::{
    account::{Account, Table, merged},
    catalog,
    input::{Answer, LabelRule, choice, require, text},
};

pub const LABEL: LabelRule =
    LabelRule { length: 3..=64, punctuation: "-_.", tidy_ends: false, doubles_allowed: true };
const MOST_MEMBERS: usize = 5;

pub fn create(account: &mut Account, body: &Value) -> Answer<u64> {
    let label = LABEL.read(body)?;
    account.check_unique(Table::PlacementGroups, 0, 0, label)?;
    text(body, "placement_group_type").and(text(body, "placement_group_policy"))?;
    let group = json!({
        "label": label, "region": catalog::region(body, "Placement Group")?,
        "placement_group_type": choice(body, "placement_group_type", &["anti_affinity:local"])?,
        "placement_group_policy": choice(body, "placement_group_policy", &["strict", "flexible"])?,
        "is_compliant": true, "migrations": null,
    });
    Ok(account.insert(Table::PlacementGroups, 0, group))
}

pub fn members(account: &Account, id: u64) -> Vec<Value> {
    let members =
        account.rows(Table::Instances).filter(|(_, row)| row.value["placement_group"]["id"] == id);
    members.map(|(member, _)| json!({"linode_id": member, "is_compliant": true})).collect()
}

/// The `placement_group` field of the machine that `body` asks for.
pub fn for_new_member(account: &Account, body: &Value) -> Answer {
    if body["placement_group"].is_null() {
        return Ok(Value::Null);
    }
    let field = "placement_group.id";
    let (id, row) =
        account.referenced(Table::PlacementGroups, &body["placement_group"]["id"], field)?;
    let group = &row.value;
    require(group["region"] == body["region"], field, "The placement group is in another region")?;
    require(members(account, id).len() < MOST_MEMBERS, field, "The placement group is full")?;
    Ok(json!({
        "id": id, "label": group["label"], "placement_group_type": group["placement_group_type"],
        "placement_group_policy": group["placement_group_policy"], "migrating_to": null,
    }))
}

pub fn show(account: &Account, id: u64, group: Value) -> Value {
    merged(group, json!({"members": members(account, id)}))
}
