//! VPCs, their subnets and the addresses in them.

use std::{collections::BTreeSet, net::Ipv4Addr};

use ipnet::Ipv4Net;
use serde_json::{Value, json};

use super::{
    account::{Account, Table, merged},
    catalog,
    input::{Answer, LabelRule, Refusal, items, or, require},
};

pub const LABEL: LabelRule =
    LabelRule { length: 1..=64, punctuation: "-", tidy_ends: false, doubles_allowed: false };
/// Every machine in a region shares this range, outside any VPC.
pub const SHARED_PRIVATE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(192, 168, 128, 0), 17);

pub fn range(value: &Value) -> Option<Ipv4Net> {
    value.as_str()?.parse().ok()
}

fn overlap(one: Ipv4Net, other: Ipv4Net) -> bool {
    one.contains(&other) || other.contains(&one)
}

pub fn create(account: &mut Account, body: &Value) -> Answer<u64> {
    let label = LABEL.read(body)?;
    account.check_unique(Table::Vpcs, 0, 0, label)?;
    let vpc = json!({
        "label": label, "description": description(body)?, "region": catalog::region(body, "VPCs")?,
        "ipv4": [{"range": "10.0.0.0/8"}, {"range": "172.16.0.0/12"}, {"range": "192.168.0.0/17"}],
        "ipv6": null, "vpc_type": "regular",
    });
    let id = account.insert_stamped(Table::Vpcs, 0, vpc);
    for subnet in items(&body["subnets"]) {
        create_subnet(account, id, subnet).inspect_err(|_| account.remove(Table::Vpcs, id))?;
    }
    Ok(id)
}

pub fn description(body: &Value) -> Answer {
    let description = or(body, "description", "");
    let fits = description.as_str().is_some_and(|text| text.len() <= 255);
    require(fits, "description", "Length must be 0-255 characters").map(|()| description)
}

pub fn create_subnet(account: &mut Account, vpc: u64, body: &Value) -> Answer<u64> {
    let label = LABEL.read(body)?;
    account.check_unique(Table::Subnets, vpc, 0, label)?;
    let valid = |range: &Ipv4Net| {
        let private = range.network().is_private() && range.broadcast().is_private();
        private
            && range.prefix_len() <= 29
            && range.trunc() == *range
            && !overlap(*range, SHARED_PRIVATE)
    };
    let reason = "Must be an RFC 1918 range of /29 or more, outside 192.168.128.0/17";
    let wanted =
        range(&body["ipv4"]).filter(valid).ok_or_else(|| Refusal::field("ipv4", reason))?;
    let taken =
        |(_, other): (u64, &Value)| range(&other["ipv4"]).is_some_and(|r| overlap(r, wanted));
    let overlaps = account.children(Table::Subnets, vpc).any(taken);
    require(!overlaps, "ipv4", "Overlaps with another subnet of this VPC")?;
    let subnet = json!({
        "label": label, "ipv4": wanted.to_string(), "ipv6": null, "databases": [], "vpc_type": "regular",
    });
    Ok(account.insert_stamped(Table::Subnets, vpc, subnet))
}

pub fn check_unused(account: &Account, subnet: u64) -> Answer<()> {
    if taken(account, subnet).is_empty() {
        return Ok(());
    }
    Err(Refusal::new(400, "Cannot delete a subnet while it has resources assigned to it"))
}

/// The subnet that `owner.subnet_id` names, which must be in `region`: its id, VPC and range.
pub fn subnet(account: &Account, owner: &Value, region: &Value) -> Answer<(u64, u64, Ipv4Net)> {
    let (id, row) = account.referenced(Table::Subnets, &owner["subnet_id"], "subnet_id")?;
    let same_region = account.get(Table::Vpcs, row.parent)?["region"] == *region;
    require(same_region, "subnet_id", "The VPC is in another region")?;
    Ok((id, row.parent, range(&row.value["ipv4"]).unwrap_or_default()))
}

pub fn taken(account: &Account, subnet: u64) -> BTreeSet<Ipv4Addr> {
    let within =
        |table| account.rows(table).map(|(_, row)| &row.value).filter(|v| v["subnet_id"] == subnet);
    let machines =
        within(Table::Interfaces).filter_map(|one| one["address"].as_str()?.parse().ok());
    let balancers = within(Table::BalancerVpcs).filter_map(|one| range(&one["ipv4_range"]));
    machines.chain(balancers.flat_map(every_address)).collect()
}

pub fn every_address(range: Ipv4Net) -> ipnet::Ipv4AddrRange {
    ipnet::Ipv4AddrRange::new(range.network(), range.broadcast())
}

/// A subnet's first two and last two addresses are reserved.
pub fn is_usable(range: Ipv4Net, address: Ipv4Addr) -> bool {
    let [first, last, at] = [range.network(), range.broadcast(), address].map(u32::from);
    (first + 2..=last.saturating_sub(2)).contains(&at)
}

pub fn show(account: &Account, id: u64, vpc: Value) -> Value {
    let subnets = account.children(Table::Subnets, id);
    let subnets: Vec<_> =
        subnets.map(|(id, subnet)| show_subnet(account, id, subnet.clone())).collect();
    merged(vpc, json!({"subnets": subnets}))
}

pub fn show_subnet(account: &Account, id: u64, subnet: Value) -> Value {
    let within = |table| account.rows(table).filter(move |(_, row)| row.value["subnet_id"] == id);
    let linodes = within(Table::Interfaces).map(|(interface, row)| {
        let interface =
            json!({"id": interface, "config_id": row.value["config_id"], "active": true});
        json!({"id": row.parent, "interfaces": [interface]})
    });
    let balancers = within(Table::BalancerVpcs)
        .map(|(_, row)| json!({"id": row.parent, "ipv4_range": row.value["ipv4_range"]}));
    let (linodes, balancers): (Vec<_>, Vec<_>) = (linodes.collect(), balancers.collect());
    merged(subnet, json!({"linodes": linodes, "nodebalancers": balancers}))
}

pub fn addresses(account: &Account, vpc: u64) -> Answer<Vec<Value>> {
    let region = &account.get(Table::Vpcs, vpc)?["region"];
    let mut listed = Vec::new();
    for (id, row) in account.rows(Table::Interfaces).filter(|(_, row)| row.value["vpc_id"] == vpc) {
        let interface = &row.value;
        let (subnet, _, range) = subnet(account, interface, region)?;
        listed.push(json!({
            "address": interface["address"], "address_range": null, "vpc_id": vpc, "subnet_id": subnet,
            "region": region, "linode_id": row.parent, "config_id": interface["config_id"],
            "interface_id": id, "nodebalancer_id": null, "database_id": null, "active": true,
            "nat_1_1": interface["nat"], "gateway": range.hosts().next().map(|a| a.to_string()),
            "prefix": range.prefix_len(), "subnet_mask": range.netmask().to_string(),
        }));
    }
    Ok(listed)
}
