//! Cloud Firewalls, their rules and the devices that they protect.

use ipnet::{Ipv4Net, Ipv6Net};
use serde_json::{Value, json};

use super::{
    account::{Account, Table, merged},
    input::{Answer, LabelRule, choice, items, require, tags, text},
};

pub const LABEL: LabelRule =
    LabelRule { length: 3..=32, punctuation: "-_.", tidy_ends: true, doubles_allowed: false };
const VERDICTS: [&str; 2] = ["ACCEPT", "DROP"];

pub fn create(account: &mut Account, body: &Value) -> Answer<u64> {
    let label = LABEL.read(body)?;
    account.check_unique(Table::Firewalls, 0, 0, label)?;
    let rules = rules(&body["rules"], 1)?;
    let firewall =
        json!({"label": label, "status": "enabled", "rules": rules, "tags": tags(body)?});
    Ok(account.insert_stamped(Table::Firewalls, 0, firewall))
}

pub fn replace_rules(account: &mut Account, id: u64, body: &Value) -> Answer {
    let version = account.get(Table::Firewalls, id)?["rules"]["version"].as_u64().unwrap_or(0);
    let rules = rules(body, version + 1)?;
    account.set(Table::Firewalls, id, json!({"rules": rules}));
    Ok(rules)
}

fn rules(given: &Value, version: u64) -> Answer {
    for policy in ["inbound_policy", "outbound_policy"] {
        text(given, policy)?;
        choice(given, policy, &VERDICTS)?;
    }
    let all = [items(&given["inbound"]), items(&given["outbound"])].concat();
    require(all.len() <= 25, "rules", "Too many rules submitted. Max allowed 25")?;
    all.iter().try_for_each(check_rule)?;
    Ok(json!({
        "inbound": given["inbound"], "inbound_policy": given["inbound_policy"],
        "outbound": given["outbound"], "outbound_policy": given["outbound_policy"],
        "version": version, "fingerprint": format!("{version:08x}"),
    }))
}

fn check_rule(rule: &Value) -> Answer<()> {
    text(rule, "action").and(choice(rule, "action", &VERDICTS))?;
    let protocol =
        text(rule, "protocol").and(choice(rule, "protocol", &["TCP", "UDP", "ICMP", "IPENCAP"]))?;
    let label_fits = rule["label"].as_str().is_none_or(|label| (3..=32).contains(&label.len()));
    require(label_fits, "rules.label", "Length must be 3-32 characters")?;
    if let Some(ports) = rule.get("ports").filter(|ports| !ports.is_null()) {
        require(matches!(protocol, "TCP" | "UDP"), "rules.ports", "Not allowed for this protocol")?;
        let pieces: Vec<_> = ports.as_str().unwrap_or_default().split([',', '-']).collect();
        let valid = pieces.iter().all(|port| port.trim().parse::<u16>().is_ok_and(|port| port > 0));
        require(
            valid && pieces.len() <= 15,
            "rules.ports",
            "Must be up to 15 ports or range ends",
        )?;
    }
    let [v4, v6] = ["ipv4", "ipv6"].map(|family| &rule["addresses"][family]);
    let count = items(v4).len() + items(v6).len();
    let has_empty_list = [v4, v6].iter().any(|list| list.as_array().is_some_and(Vec::is_empty));
    let reason = "Must hold 1-255 addresses, and no empty list";
    require((1..=255).contains(&count) && !has_empty_list, "rules.addresses", reason)?;
    let valid = all_parse::<Ipv4Net>(v4) && all_parse::<Ipv6Net>(v6);
    require(valid, "rules.addresses", "Must be networks of that family, with a mask")
}

fn all_parse<Range: std::str::FromStr>(list: &Value) -> bool {
    items(list).iter().all(|one| one.as_str().is_some_and(|one| one.parse::<Range>().is_ok()))
}

/// The firewall that `owner.firewall_id` names, if any.
pub fn referenced(account: &Account, owner: &Value) -> Answer<Option<u64>> {
    let given = Some(&owner["firewall_id"]).filter(|id| !id.is_null());
    given.map(|id| Ok(account.referenced(Table::Firewalls, id, "firewall_id")?.0)).transpose()
}

pub fn protect(account: &mut Account, firewall: u64, kind: &str, entity: u64) -> u64 {
    account.insert_stamped(
        Table::Devices,
        firewall,
        json!({"entity": {"id": entity, "type": kind}}),
    )
}

pub fn forget(account: &mut Account, entity: u64) {
    account.remove_where(Table::Devices, |device| device.value["entity"]["id"] == entity);
}

pub fn create_device(account: &mut Account, firewall: u64, body: &Value) -> Answer<u64> {
    let kind = choice(body, "type", &["linode", "linode_interface", "nodebalancer"])?;
    let table = match kind {
        "linode" => Table::Instances,
        "linode_interface" => Table::Interfaces,
        _ => Table::Balancers,
    };
    let (id, row) = account.referenced(table, &body["id"], "id")?;
    let right_generation =
        row.value["interface_generation"] != "linode" && row.value["config_id"].is_null();
    require(right_generation, "type", "Does not match this Linode's interface generation")?;
    let protected =
        account.rows(Table::Devices).any(|(_, device)| device.value["entity"]["id"] == id);
    require(!protected, "id", "Too many active Firewalls on this device")?;
    Ok(protect(account, firewall, kind, id))
}

fn entity(account: &Account, kind: &str, id: u64) -> Value {
    let label =
        |table| account.get(table, id).map(|found| found["label"].clone()).unwrap_or_default();
    let (label, url, parent) = match account.row(Table::Interfaces, id) {
        Ok(row) => {
            let url = format!("linode/instances/{}/interfaces/{id}", row.parent);
            (Value::Null, url, entity(account, "linode", row.parent))
        }
        _ if kind == "linode" => {
            (label(Table::Instances), format!("linode/instances/{id}"), Value::Null)
        }
        _ => (label(Table::Balancers), format!("nodebalancers/{id}"), Value::Null),
    };
    json!({"id": id, "type": kind, "label": label, "url": format!("/v4/{url}"), "parent_entity": parent})
}

fn entity_of(account: &Account, device: &Value) -> Value {
    let named = &device["entity"];
    entity(account, named["type"].as_str().unwrap_or_default(), named["id"].as_u64().unwrap_or(0))
}

pub fn show_device(account: &Account, device: Value) -> Value {
    let entity = entity_of(account, &device);
    merged(device, json!({"entity": entity}))
}

pub fn show(account: &Account, id: u64, firewall: Value) -> Value {
    let entities =
        account.children(Table::Devices, id).map(|(_, device)| entity_of(account, device));
    merged(firewall, json!({"entities": entities.collect::<Vec<_>>()}))
}
