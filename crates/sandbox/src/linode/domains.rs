//! DNS zones and their records.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::{
    account::{Account, Table},
    input::{Answer, choice, number, or, require, tags, text},
};

const TTLS: [u64; 15] = [
    0, 30, 120, 300, 3600, 7200, 14400, 28800, 57600, 86400, 172800, 345600, 604800, 1209600,
    2419200,
];

pub fn create(account: &mut Account, body: &Value) -> Answer<u64> {
    let name = text(body, "domain")?;
    let taken = account.rows(Table::Domains).any(|(_, row)| row.value["domain"] == name);
    require(!taken, "domain", "The domain already exists")?;
    let domain = json!({
        "type": choice(body, "type", &["master", "slave"])?, "domain": name, "tags": tags(body)?,
        "group": "", "status": "active", "errors": "", "description": "",
        "soa_email": text(body, "soa_email")?, "retry_sec": 0, "master_ips": [], "axfr_ips": [],
        "expire_sec": 0, "refresh_sec": 0, "ttl_sec": 0,
    });
    Ok(account.insert_stamped(Table::Domains, 0, domain))
}

/// A record as it is stored. Nothing stops a second one just like it.
pub fn record(body: &Value) -> Answer {
    let kind =
        text(body, "type").and(choice(body, "type", &["A", "AAAA", "CNAME", "MX", "NS", "TXT"]))?;
    let target = text(body, "target")?;
    require(
        kind != "A" || target.parse::<Ipv4Addr>().is_ok(),
        "target",
        "Must be an IPv4 address",
    )?;
    let name = or(body, "name", "");
    let valid = name.as_str().is_some_and(|name| name.len() <= 100 && !name.ends_with('.'));
    require(valid, "name", "Must be a relative name of up to 100 characters")?;
    let asked = number(body, "ttl_sec", 0..=2_419_200, 0)?;
    Ok(json!({
        "type": kind, "name": name, "target": target, "priority": 0, "weight": 0, "port": 0,
        "service": null, "protocol": null, "ttl_sec": TTLS.iter().find(|ttl| **ttl >= asked), "tag": null,
    }))
}
