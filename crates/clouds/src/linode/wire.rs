//! The parts of Linode's replies that cloudup reads.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
pub struct Vpc {
    pub id: u64,
    pub label: String,
    pub description: String,
    pub region: String,
    pub subnets: Vec<Subnet>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Subnet {
    pub id: u64,
    pub label: String,
    pub ipv4: Option<Ipv4Net>,
    #[serde(default)]
    pub linodes: Vec<Id>,
    #[serde(default)]
    pub nodebalancers: Vec<SubnetBalancer>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct SubnetBalancer {
    pub id: u64,
    pub ipv4_range: Option<Ipv4Net>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Id {
    pub id: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Labelled {
    pub label: String,
}

/// An address or a routed range in a VPC.
#[derive(Clone, Debug, Deserialize)]
pub struct VpcAddress {
    pub address: Option<Ipv4Addr>,
    pub subnet_id: Option<u64>,
    pub linode_id: Option<u64>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Instance {
    pub id: u64,
    pub label: String,
    pub status: String,
    pub region: String,
    pub r#type: Option<String>,
    pub image: Option<String>,
    /// Public and private addresses together, but none of a VPC.
    pub ipv4: Vec<Ipv4Addr>,
    pub tags: Vec<String>,
    pub backups: Backups,
    pub placement_group: Option<Labelled>,
    pub disk_encryption: Option<String>,
    pub interface_generation: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Backups {
    pub enabled: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Interfaces {
    pub interfaces: Vec<Id>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Firewall {
    pub id: u64,
    pub label: String,
    pub status: String,
    pub rules: Rules,
    pub tags: Vec<String>,
    pub entities: Vec<Entity>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Rules {
    pub inbound: Option<Vec<Rule>>,
    pub inbound_policy: String,
    pub outbound: Option<Vec<Rule>>,
    pub outbound_policy: String,
}

/// Every field is absent from a rule that only names a shared rule set.
#[derive(Clone, Debug, Deserialize)]
pub struct Rule {
    pub label: Option<String>,
    pub action: Option<String>,
    pub protocol: Option<String>,
    pub ports: Option<String>,
    pub addresses: Option<Addresses>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Addresses {
    pub ipv4: Option<Vec<String>>,
    pub ipv6: Option<Vec<String>>,
}

/// What a firewall protects. An interface has its machine as the parent.
#[derive(Clone, Debug, Deserialize)]
pub struct Entity {
    pub id: u64,
    pub r#type: String,
    pub parent_entity: Option<Id>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Device {
    pub entity: Entity,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Balancer {
    pub id: u64,
    pub label: String,
    pub region: String,
    pub ipv4: Option<Ipv4Addr>,
    pub tags: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct BalancerConfig {
    pub id: u64,
    pub port: u16,
    pub protocol: String,
    pub proxy_protocol: String,
    pub check: String,
    pub check_interval: u32,
    pub check_timeout: u32,
}

#[derive(Clone, Debug, Deserialize)]
pub struct BalancerNode {
    pub id: u64,
    pub label: String,
    pub address: String,
    pub mode: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Volume {
    pub id: u64,
    pub label: String,
    pub status: String,
    pub region: String,
    pub size: u32,
    pub tags: Vec<String>,
    pub linode_id: Option<u64>,
    pub encryption: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct PlacementGroup {
    pub id: u64,
    pub label: String,
    pub region: String,
    pub placement_group_policy: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct SshKey {
    pub id: u64,
    pub label: String,
    pub ssh_key: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Domain {
    pub id: u64,
    pub domain: String,
    pub r#type: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Record {
    pub id: u64,
    pub r#type: String,
    pub name: String,
    pub target: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Region {
    pub id: String,
    pub capabilities: Vec<String>,
    pub placement_group_limits: Option<PlacementLimits>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct PlacementLimits {
    pub maximum_linodes_per_pg: Option<u32>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Image {
    pub id: String,
    #[serde(default)]
    pub capabilities: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct MachineType {
    pub id: String,
    pub vcpus: u64,
    pub gpus: u64,
    /// In MB.
    pub disk: u64,
    #[serde(flatten)]
    pub prices: Prices,
    pub addons: Addons,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Addons {
    pub backups: Option<Prices>,
}

/// The price of a kind of volume or balancer.
#[derive(Clone, Debug, Deserialize)]
pub struct Product {
    pub id: String,
    #[serde(flatten)]
    pub prices: Prices,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Prices {
    price: Option<Price>,
    #[serde(default)]
    region_prices: Vec<Price>,
}

#[derive(Clone, Debug, Deserialize)]
struct Price {
    /// The region.
    id: Option<String>,
    hourly: Option<f64>,
    monthly: Option<f64>,
}

impl Prices {
    /// Some plans have no monthly cap, and are billed for every hour.
    pub fn monthly_cents(&self, region: &str, quantity: u32) -> u64 {
        const HOURS_IN_A_MONTH: f64 = 730.0;
        let regional = self.region_prices.iter().find(|price| price.id.as_deref() == Some(region));
        let price = regional.or(self.price.as_ref());
        let dollars = price.and_then(|it| it.monthly.or(Some(it.hourly? * HOURS_IN_A_MONTH)));
        (dollars.unwrap_or_default() * 100.0 * f64::from(quantity)).round() as u64
    }
}
