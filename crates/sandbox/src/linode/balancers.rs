//! NodeBalancers, their ports ("configs") and their backends ("nodes").

use std::net::SocketAddrV4;

use serde_json::{Value, json};

use super::{
    account::{Account, Table, merged},
    catalog, firewalls,
    input::{Answer, LabelRule, Refusal, choice, items, number, or, require, tags, text},
    vpcs,
};

pub const LABEL: LabelRule =
    LabelRule { length: 3..=32, punctuation: "-_", tidy_ends: false, doubles_allowed: true };
const NODE_LABEL: LabelRule = LabelRule { punctuation: "-_.", ..LABEL };

pub fn create(account: &mut Account, body: &Value) -> Answer<u64> {
    let label = LABEL.read(body)?;
    account.check_unique(Table::Balancers, 0, 0, label)?;
    let region = catalog::region(body, "NodeBalancers")?;
    let firewall = firewalls::referenced(account, body)?;
    require(items(&body["vpcs"]).len() <= 1, "vpcs", "Only one VPC is allowed")?;
    let vpc =
        items(&body["vpcs"]).first().map(|vpc| backend_range(account, vpc, &region)).transpose()?;
    let address = account.public_address();
    let balancer = json!({
        "label": label, "region": region, "type": "common", "ipv4": address, "ipv6": "2001:db8::2",
        "hostname": format!("{}.ip.linodeusercontent.invalid", address.replace('.', "-")),
        "client_conn_throttle": number(body, "client_conn_throttle", 0..=20, 0)?,
        "client_udp_sess_throttle": 0, "lke_cluster": null, "tags": tags(body)?,
        "transfer": {"in": null, "out": null, "total": null},
    });
    let id = account.insert_stamped(Table::Balancers, 0, balancer);
    if let Some(firewall) = firewall {
        firewalls::protect(account, firewall, "nodebalancer", id);
    }
    if let Some(vpc) = vpc {
        account.insert(Table::BalancerVpcs, id, merged(vpc, json!({"nodebalancer_id": id})));
    }
    Ok(id)
}

fn backend_range(account: &Account, wanted: &Value, region: &Value) -> Answer {
    let (subnet, vpc, within) = vpcs::subnet(account, wanted, region)?;
    let taken = vpcs::taken(account, subnet);
    let free = |address| vpcs::is_usable(within, address) && !taken.contains(&address);
    let range = vpcs::range(&wanted["ipv4_range"])
        .filter(|range| range.prefix_len() == 30 && range.trunc() == *range)
        .filter(|range| vpcs::every_address(*range).all(free))
        .ok_or_else(|| Refusal::field("vpcs[0].ipv4_range", "Must be a free /30 of the subnet"))?;
    Ok(json!({"vpc_id": vpc, "subnet_id": subnet, "ipv4_range": range.to_string()}))
}

/// A port as it is stored. `own` is its id when it is being changed.
pub fn config(account: &Account, balancer: u64, own: u64, body: &Value) -> Answer {
    let port = number(body, "port", 1..=65535, 80)?;
    let taken = account
        .children(Table::Configs, balancer)
        .any(|(id, other)| id != own && other["port"] == port);
    require(!taken, "port", "This port is already in use")?;
    let interval = number(body, "check_interval", 2..=3600, 31)?;
    let timeout = number(body, "check_timeout", 1..=30, 30)?;
    require(interval > timeout, "check_timeout", "Must be less than check_interval")?;
    Ok(json!({
        "port": port, "protocol": choice(body, "protocol", &["http", "https", "tcp", "udp"])?,
        "algorithm": choice(body, "algorithm", &["roundrobin", "leastconn", "source"])?,
        "stickiness": choice(body, "stickiness", &["none", "table", "http_cookie"])?,
        "check": choice(body, "check", &["none", "connection", "http", "http_body"])?,
        "check_interval": interval, "check_timeout": timeout,
        "check_attempts": number(body, "check_attempts", 1..=30, 3)?,
        "check_path": or(body, "check_path", ""), "check_body": or(body, "check_body", ""),
        "check_passive": or(body, "check_passive", true),
        "proxy_protocol": choice(body, "proxy_protocol", &["none", "v1", "v2"])?,
        "cipher_suite": "recommended", "nodebalancer_id": balancer, "ssl_commonname": "",
        "ssl_fingerprint": "", "ssl_cert": null, "ssl_key": null, "nodes_status": {"up": 0, "down": 0},
        "udp_check_port": 80, "udp_session_timeout": 16,
    }))
}

/// A backend as it is stored. Its subnet comes back only as the id of the balancer's VPC entry.
pub fn node(account: &Account, config: u64, body: &Value) -> Answer {
    let balancer = account.row(Table::Configs, config)?.parent;
    let address: SocketAddrV4 =
        text(body, "address")?.parse().map_err(|_| Refusal::field("address", "Must be ip:port"))?;
    let vpc_config = match account.children(Table::BalancerVpcs, balancer).next() {
        Some((id, _)) if body["vpc_config_id"] == id && body["subnet_id"].is_null() => Some(id),
        Some((id, entry)) => {
            let (_, vpc, range) =
                vpcs::subnet(account, body, &account.get(Table::Balancers, balancer)?["region"])?;
            require(entry["vpc_id"] == vpc, "subnet_id", "Must be in the NodeBalancer's VPC")?;
            require(range.contains(address.ip()), "address", "Must be within the subnet")?;
            Some(id)
        }
        None => {
            require(
                vpcs::SHARED_PRIVATE.contains(address.ip()),
                "address",
                "Must be a private address",
            )?;
            None
        }
    };
    Ok(json!({
        "address": address.to_string(), "label": NODE_LABEL.read(body)?, "status": "Unknown",
        "weight": number(body, "weight", 1..=255, 50)?,
        "mode": choice(body, "mode", &["accept", "reject", "drain", "backup"])?,
        "config_id": config, "nodebalancer_id": balancer, "vpc_config_id": vpc_config,
    }))
}
