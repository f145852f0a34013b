//! How machines find the API, and what must be open between clouds.

use cloudup_api::{Cloud, Config, Group, PodNetwork, Role};
use cloudup_engine::Text;

use super::Access;
use crate::Context;

pub const API_PORT: u16 = 443;
const KUBELET_PORT: u16 = 10250;
pub(super) const WIREGUARD_PORT: u16 = 51820;
const ANYWHERE: &str = "0.0.0.0/0";

/// A port that one cloud's firewall must open for the others.
#[derive(Clone, Debug)]
pub struct Opening {
    pub name: &'static str,
    pub protocol: &'static str,
    pub port: u16,
    pub roles: Vec<Role>,
    /// Address ranges.
    pub sources: Vec<Text>,
}

pub fn openings(context: &Context<'_>, cloud: Cloud, all: &Access) -> Vec<Opening> {
    let config = context.config;
    if !spans_clouds(config) {
        return Vec::new();
    }
    // Groups get new addresses as they scale, and WireGuard answers nobody who lacks a peer's key.
    let pods = Opening {
        name: "wireguard",
        protocol: "udp",
        port: WIREGUARD_PORT,
        roles: vec![Role::ControlPlane, Role::ApiServer, Role::Node],
        sources: vec![ANYWHERE.into()],
    };
    let only = |address: &Text| address.clone().then("/32");
    let control = if cloud == config.cloud {
        let needed = !is_open_to_all(config);
        let joiners = all.joiners.iter().filter_map(|it| it.public.clone());
        let held = context.held_in(Cloud::Linode, Role::Node).filter(|it| it.cloud != cloud);
        let held = held.filter_map(|it| Some(it.public_address?.to_string().into()));
        let roles = vec![Role::ControlPlane, Role::ApiServer];
        Opening {
            name: "api-abroad",
            protocol: "tcp",
            port: API_PORT,
            roles,
            sources: joiners.chain(held).filter(|_| needed).map(|it| only(&it)).collect(),
        }
    } else {
        let sources = all.members.iter().filter_map(|it| it.public.as_ref()).map(only).collect();
        Opening {
            name: "kubelet",
            protocol: "tcp",
            port: KUBELET_PORT,
            roles: vec![Role::Node],
            sources,
        }
    };
    [pods, control].into_iter().filter(|opening| !opening.sources.is_empty()).collect()
}

pub(super) fn is_open_to_all(config: &Config) -> bool {
    config
        .spec
        .kubernetes_api_access
        .iter()
        .any(|range| range.prefix_len() == 0 && range.addr().is_ipv4())
}

/// Whether the cluster has subnets in several clouds. Groups may come and go without changing this.
pub(super) fn spans_clouds(config: &Config) -> bool {
    config.subnets.iter().any(|subnet| subnet.cloud != config.cloud)
}

pub(super) fn is_abroad(config: &Config, group: &Group) -> bool {
    group.cloud != config.cloud
}

/// Known only to the machines' `/etc/hosts`.
pub(super) fn internal_api_name(config: &Config) -> String {
    format!("api.internal.{}", config.name)
}

/// Whether the cloud itself routes pod traffic, so that no plugin is installed.
pub(super) fn is_routed(config: &Config) -> bool {
    matches!(config.pod_network, PodNetwork::Kubenet | PodNetwork::Gce)
}

/// What pod traffic takes its node's address, as an nftables match. Plugins have rules of their own.
pub(super) fn masquerade_rule(config: &Config) -> Option<String> {
    let Config { pod_cidr: pods, non_masquerade_cidr: inside, .. } = config;
    is_routed(config).then(|| format!("ip saddr {pods} ip daddr != {pods} ip daddr != {inside}"))
}
