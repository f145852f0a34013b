//! Which path means what. Nearly every kind is a collection with the same five verbs.

use serde_json::{Value, json};

use super::{
    account::{Account, Table, merged},
    balancers, catalog, domains, firewalls,
    input::{Answer, Refusal, choice, require, tags, text},
    instances, interfaces,
    list::Listing,
    placement, volumes, vpcs,
};

pub struct Call<'a> {
    pub method: &'a str,
    pub path: &'a [&'a str],
    pub listing: Listing<'a>,
    pub body: &'a Value,
}

pub fn answer(account: &mut Account, call: &Call<'_>) -> Answer {
    if let Some(answer) = from_catalog(call) {
        return answer;
    }
    let (table, rest) = match call.path {
        ["linode", "instances", rest @ ..] => (Table::Instances, rest),
        ["vpcs", rest @ ..] => (Table::Vpcs, rest),
        ["networking", "firewalls", rest @ ..] => (Table::Firewalls, rest),
        ["nodebalancers", rest @ ..] => (Table::Balancers, rest),
        ["volumes", rest @ ..] => (Table::Volumes, rest),
        ["placement", "groups", rest @ ..] => (Table::PlacementGroups, rest),
        ["profile", "sshkeys", rest @ ..] => (Table::SshKeys, rest),
        ["domains", rest @ ..] => (Table::Domains, rest),
        _ => return Err(Refusal::not_found()),
    };
    collection(account, call, table, 0, rest)
}

fn from_catalog(call: &Call<'_>) -> Option<Answer> {
    let (entries, id, filterable): (_, &[&str], &[&str]) = match (call.method, call.path) {
        ("GET", ["regions", id @ ..]) => (catalog::regions(), id, &["country"]),
        ("GET", ["linode", "types", id @ ..]) => {
            (catalog::types(), id, &["class", "label", "vcpus"])
        }
        ("GET", ["images", id @ ..]) => (catalog::images(), id, &["is_public", "label"]),
        ("GET", ["volumes", "types"]) => (catalog::volume_types(), &[], &[]),
        ("GET", ["nodebalancers", "types"]) => (catalog::balancer_types(), &[], &[]),
        _ => return None,
    };
    Some(match id {
        [] => call.listing.page_of(entries, filterable),
        id => catalog::find(entries, &id.join("/")).ok_or_else(Refusal::not_found),
    })
}

fn collection(
    account: &mut Account,
    call: &Call<'_>,
    table: Table,
    parent: u64,
    rest: &[&str],
) -> Answer {
    let Some((id, rest)) = rest.split_first() else {
        return match call.method {
            "GET" => {
                let all = account.listed(table, parent).map(|id| show(account, table, id));
                call.listing.page_of(all.collect::<Answer<_>>()?, filterable(table))
            }
            "POST" => {
                create(account, table, parent, call.body).and_then(|id| show(account, table, id))
            }
            _ => Err(not_allowed()),
        };
    };
    let id =
        id.parse().ok().filter(|id| account.row(table, *id).is_ok_and(|row| row.parent == parent));
    let id = id.ok_or_else(Refusal::not_found)?;
    match (table, call.method, rest) {
        (_, "GET", []) => show(account, table, id),
        (_, "PUT", []) => {
            update(account, table, id, call.body).and_then(|()| show(account, table, id))
        }
        (_, "DELETE", []) => delete(account, table, id).map(|()| json!({})),
        (Table::Instances, "GET", ["interfaces"]) => interfaces::list(account, id),
        (Table::Instances, "POST", action) => instances::act(account, id, action),
        (Table::Volumes, "POST", [action]) => volumes::act(account, id, action, call.body),
        (Table::Vpcs, "GET", ["ips"]) => {
            call.listing.page_of(vpcs::addresses(account, id)?, &["active", "linode_id", "vpc_id"])
        }
        (Table::Firewalls, "GET", ["rules"]) => Ok(account.get(table, id)?["rules"].clone()),
        (Table::Firewalls, "PUT", ["rules"]) => firewalls::replace_rules(account, id, call.body),
        (_, _, [name, rest @ ..]) => collection(account, call, below(table, name)?, id, rest),
        _ => Err(not_allowed()),
    }
}

fn not_allowed() -> Refusal {
    Refusal::new(405, "Method Not Allowed")
}

fn below(table: Table, name: &str) -> Answer<Table> {
    Ok(match (table, name) {
        (Table::Vpcs, "subnets") => Table::Subnets,
        (Table::Firewalls, "devices") => Table::Devices,
        (Table::Balancers, "configs") => Table::Configs,
        (Table::Balancers, "vpcs") => Table::BalancerVpcs,
        (Table::Configs, "nodes") => Table::Nodes,
        (Table::Domains, "records") => Table::Records,
        _ => return Err(Refusal::not_found()),
    })
}

fn filterable(table: Table) -> &'static [&'static str] {
    match table {
        Table::Instances => &["group", "id", "ipv4", "label", "region", "tags"],
        Table::Vpcs => &["id", "label", "region"],
        Table::Subnets => &["id", "label"],
        Table::Firewalls => &["id", "label", "tags"],
        Table::Balancers => &["ipv4", "label", "region", "tags"],
        Table::Volumes => &["label", "tags"],
        Table::PlacementGroups => &["id", "label", "placement_group_type", "region"],
        Table::Domains => &["domain", "group", "tags"],
        Table::Records => &["name", "tag", "target", "type"],
        _ => &[],
    }
}

pub fn show(account: &Account, table: Table, id: u64) -> Answer {
    let stored = account.get(table, id)?.clone();
    Ok(match table {
        Table::Vpcs => vpcs::show(account, id, stored),
        Table::Subnets => vpcs::show_subnet(account, id, stored),
        Table::Firewalls => firewalls::show(account, id, stored),
        Table::Devices => firewalls::show_device(account, stored),
        Table::PlacementGroups => placement::show(account, id, stored),
        _ => stored,
    })
}

fn create(account: &mut Account, table: Table, parent: u64, body: &Value) -> Answer<u64> {
    let row = match table {
        Table::Instances => return instances::create(account, body),
        Table::Vpcs => return vpcs::create(account, body),
        Table::Subnets => return vpcs::create_subnet(account, parent, body),
        Table::Firewalls => return firewalls::create(account, body),
        Table::Devices => return firewalls::create_device(account, parent, body),
        Table::Balancers => return balancers::create(account, body),
        Table::Volumes => return volumes::create(account, body),
        Table::PlacementGroups => return placement::create(account, body),
        Table::Domains => return domains::create(account, body),
        Table::Configs => balancers::config(account, parent, 0, body)?,
        Table::Nodes => balancers::node(account, parent, body)?,
        Table::Records => merged(domains::record(body)?, account.stamps()),
        Table::SshKeys => {
            let key = text(body, "ssh_key")?;
            require(instances::is_public_key(key), "ssh_key", "SSH Key is not valid")?;
            json!({"label": key_label(body)?, "ssh_key": key, "created": account.stamps()["created"]})
        }
        Table::Interfaces | Table::BalancerVpcs => return Err(not_allowed()),
    };
    Ok(account.insert(table, parent, row))
}

fn key_label(body: &Value) -> Answer<&str> {
    let label = text(body, "label")?;
    require(label.len() <= 64, "label", "Length must be 0-64 characters").map(|()| label)
}

/// Fields that are left out keep their values, and read-only ones are ignored.
fn update(account: &mut Account, table: Table, id: u64, body: &Value) -> Answer<()> {
    let row = account.row(table, id)?;
    let wanted = merged(row.value.clone(), body.clone());
    let label = |rule: &super::input::LabelRule| {
        let label = rule.read(&wanted)?;
        account.check_unique(table, row.parent, id, label).map(|()| label)
    };
    let fields = match table {
        Table::Instances => json!({"label": label(&instances::LABEL)?, "tags": tags(&wanted)?}),
        Table::Vpcs => {
            json!({"label": label(&vpcs::LABEL)?, "description": vpcs::description(&wanted)?})
        }
        Table::Subnets => json!({"label": label(&vpcs::LABEL)?}),
        Table::Firewalls => json!({
            "label": label(&firewalls::LABEL)?, "tags": tags(&wanted)?,
            "status": choice(&wanted, "status", &["enabled", "disabled"])?,
        }),
        Table::Balancers => json!({"label": label(&balancers::LABEL)?, "tags": tags(&wanted)?}),
        Table::Volumes => {
            let label = label(&volumes::LABEL)?;
            json!({"label": label, "filesystem_path": volumes::device_path(label), "tags": tags(&wanted)?})
        }
        Table::PlacementGroups => json!({"label": label(&placement::LABEL)?}),
        Table::SshKeys => json!({"label": key_label(&wanted)?}),
        Table::Configs => balancers::config(account, row.parent, id, &wanted)?,
        Table::Nodes => balancers::node(account, row.parent, &wanted)?,
        Table::Records => domains::record(&wanted)?,
        Table::Domains => json!({"tags": tags(&wanted)?}),
        Table::Interfaces | Table::Devices | Table::BalancerVpcs => return Err(not_allowed()),
    };
    account.set(table, id, fields);
    Ok(())
}

fn delete(account: &mut Account, table: Table, id: u64) -> Answer<()> {
    match table {
        Table::Instances => instances::release(account, id),
        Table::Balancers => firewalls::forget(account, id),
        Table::Subnets => vpcs::check_unused(account, id)?,
        Table::Vpcs => {
            let mut subnets = account.children(Table::Subnets, id);
            subnets.try_for_each(|(subnet, _)| vpcs::check_unused(account, subnet))?;
        }
        Table::Volumes if !account.get(table, id)?["linode_id"].is_null() => {
            return Err(Refusal::new(
                400,
                "This volume must be detached before it can be deleted.",
            ));
        }
        Table::PlacementGroups if !placement::members(account, id).is_empty() => {
            return Err(Refusal::new(400, "A placement group must be empty to be deleted."));
        }
        Table::BalancerVpcs => return Err(not_allowed()),
        _ => {}
    }
    account.remove(table, id);
    Ok(())
}
