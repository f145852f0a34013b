//! A machine's network interfaces, in both of Linode's generations.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::{
    account::{Account, Table, merged},
    firewalls,
    input::{Answer, Refusal, choice, items, require},
    vpcs,
};

/// A checked request for a machine's interfaces.
#[derive(Default)]
pub struct Networking {
    pub public_addresses: Vec<String>,
    /// Each with its own firewall, which only the newer generation can have.
    interfaces: Vec<(Value, Option<u64>)>,
    firewall: Option<u64>,
}

impl Networking {
    pub fn legacy(account: &mut Account, body: &Value) -> Answer<Self> {
        // Such a machine owns a public address even when no interface carries it.
        let address = account.public_address();
        let config = json!({"config_id": account.next_id()});
        let mut interfaces = Vec::new();
        for wanted in requested(body)? {
            require(wanted["purpose"].is_string(), "interfaces.purpose", "purpose is required")?;
            let interface = match choice(wanted, "purpose", &["public", "vlan", "vpc"])? {
                "vpc" => {
                    let nat = wanted["ipv4"]["nat_1_1"].as_str();
                    require(
                        nat.is_none_or(|nat| nat == "any"),
                        "ipv4.nat_1_1",
                        "Not an address of this Linode",
                    )?;
                    let fixed = wanted["ipv4"]["vpc"].as_str();
                    in_vpc(account, wanted, &body["region"], fixed, nat.map(|_| address.clone()))?
                }
                purpose => json!({"purpose": purpose, "address": address}),
            };
            interfaces.push((merged(interface, config.clone()), None));
        }
        let firewall = firewalls::referenced(account, body)?;
        Ok(Self { public_addresses: vec![address], interfaces, firewall })
    }

    pub fn newer(account: &mut Account, body: &Value) -> Answer<Self> {
        let reason = "With Linode Interfaces, a firewall belongs to each interface";
        require(body["firewall_id"].is_null(), "firewall_id", reason)?;
        require(body["private_ip"] != true, "private_ip", "Not supported with Linode Interfaces")?;
        let mut networking = Self::default();
        for wanted in requested(body)? {
            let (public, vpc) = (&wanted["public"], &wanted["vpc"]);
            let reason = "Each interface needs exactly one of public, vpc and vlan";
            require(public.is_object() != vpc.is_object(), "interfaces", reason)?;
            let asked = &vpc["ipv4"]["addresses"][0];
            let exposed = public.is_object() || asked["nat_1_1_address"] == "auto";
            let address = exposed.then(|| account.public_address());
            networking.public_addresses.extend(address.clone());
            let interface = if public.is_object() {
                json!({"purpose": "public", "address": address})
            } else {
                let fixed = asked["address"].as_str().filter(|address| *address != "auto");
                in_vpc(account, vpc, &body["region"], fixed, address)?
            };
            networking.interfaces.push((interface, firewalls::referenced(account, wanted)?));
        }
        Ok(networking)
    }

    pub fn attach(self, account: &mut Account, instance: u64) {
        if let Some(firewall) = self.firewall {
            firewalls::protect(account, firewall, "linode", instance);
        }
        for (interface, firewall) in self.interfaces {
            let id = account.insert(Table::Interfaces, instance, interface);
            if let Some(firewall) = firewall {
                firewalls::protect(account, firewall, "linode_interface", id);
            }
        }
    }
}

fn requested(body: &Value) -> Answer<&[Value]> {
    let interfaces = items(&body["interfaces"]);
    let in_vpcs = interfaces.iter().filter(|one| one["purpose"] == "vpc" || one["vpc"].is_object());
    require(in_vpcs.count() <= 1, "interfaces", "A Linode can have only one VPC interface")?;
    require(interfaces.len() <= 3, "interfaces", "At most 3 interfaces are allowed")?;
    Ok(interfaces)
}

fn in_vpc(
    account: &Account,
    wanted: &Value,
    region: &Value,
    fixed: Option<&str>,
    nat: Option<String>,
) -> Answer {
    let (subnet, vpc, range) = vpcs::subnet(account, wanted, region)?;
    let taken = vpcs::taken(account, subnet);
    let free = |address: &Ipv4Addr| vpcs::is_usable(range, *address) && !taken.contains(address);
    let address = match fixed {
        Some(fixed) => {
            fixed.parse().ok().filter(free).ok_or("The address is not free in this subnet")
        }
        None => range.hosts().find(free).ok_or("The subnet has no free address"),
    };
    let address = address.map_err(|reason| Refusal::field("interfaces.ipv4", reason))?.to_string();
    Ok(
        json!({"purpose": "vpc", "vpc_id": vpc, "subnet_id": subnet, "address": address, "nat": nat}),
    )
}

/// This list has no pages, and exists only for the newer generation.
pub fn list(account: &Account, instance: u64) -> Answer {
    if account.get(Table::Instances, instance)?["interface_generation"] != "linode" {
        return Err(Refusal::new(400, "This Linode does not use Linode Interfaces"));
    }
    let show = |(id, one): (u64, &Value)| {
        let address = json!({"address": one["address"], "primary": true});
        let (public, vpc) = if one["purpose"] == "public" {
            (json!({"ipv4": {"addresses": [address], "shared": []}}), Value::Null)
        } else {
            let address = merged(address, json!({"nat_1_1_address": one["nat"]}));
            let ipv4 = json!({"addresses": [address], "ranges": []});
            (
                Value::Null,
                json!({"vpc_id": one["vpc_id"], "subnet_id": one["subnet_id"], "ipv4": ipv4}),
            )
        };
        json!({"id": id, "version": 1, "public": public, "vpc": vpc, "vlan": null})
    };
    Ok(
        json!({"interfaces": account.children(Table::Interfaces, instance).map(show).collect::<Vec<_>>()}),
    )
}
