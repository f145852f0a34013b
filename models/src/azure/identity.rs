//! What lets the control plane manage balancers, disks and scale sets. Nodes get no identity.

use std::collections::BTreeMap;

use cloudup_api::{Cloud, Role as GroupRole};
use cloudup_engine::{Graph, Ref, Text};
use cloudup_tasks::azure::{Identity, Role, RoleAssignment, Tagged};

use super::{Place, firewall::Firewall, network::Network};

const PURPOSE: &str = "control-plane";

pub fn build(place: &Place<'_>, network: &Network, graph: &mut Graph) -> Ref<Tagged<Identity>> {
    let identity = place.add(PURPOSE, Identity {}, graph);
    let is_elsewhere = network.network.name().contains('/');
    let subnets = place.config.subnets_in(Cloud::Azure).filter(|_| is_elsewhere);
    let on_subnets =
        subnets.map(|it| (Role::NetworkContributor, Some(network.subnet(place, &it.name))));
    for (role, subnet) in Role::ALL.map(|role| (role, None)).into_iter().chain(on_subnets) {
        let principal = identity.output("principalId");
        let grant = RoleAssignment { role, principal, resource_group: place.group.clone(), subnet };
        graph.add(&grant.name(), grant);
    }
    identity
}

/// The entries of `azure.json`.
pub fn controller_settings(
    place: &Place<'_>,
    network: &Network,
    firewall: &Firewall,
) -> BTreeMap<&'static str, Text> {
    let identity: Ref<Tagged<Identity>> = Ref::named(&place.name(PURPOSE));
    let (group, name) = (place.group.name(), network.network.name());
    let (network_group, network_name) = name.split_once('/').unwrap_or((group, name));
    let groups = || place.config.groups_in(Cloud::Azure);
    let nodes = groups().find(|it| it.role == GroupRole::Node).or_else(|| groups().next());
    let subnet = network.subnet(place, nodes.map_or("", |nodes| &nodes.subnet));
    BTreeMap::from([
        ("cloud", cloud_name(place.region).into()),
        ("tenantId", identity.output("tenantId")),
        ("subscriptionId", place.azure.subscription_id.as_str().into()),
        ("resourceGroup", group.into()),
        ("location", place.region.into()),
        ("vnetName", network_name.into()),
        ("vnetResourceGroup", network_group.into()),
        ("subnetName", subnet.name().rsplit('/').next().unwrap_or_default().into()),
        ("securityGroupName", firewall.group.name().into()),
        ("userAssignedIdentityID", identity.output("clientId")),
        ("tags", identity.output("kubernetesTag")),
    ])
}

/// Only the national clouds have regions with these names.
fn cloud_name(region: &str) -> &'static str {
    match region {
        _ if region.starts_with("china") => "AzureChinaCloud",
        _ if region.starts_with("usgov") || region.starts_with("usdod") => "AzureUSGovernmentCloud",
        _ => "AzurePublicCloud",
    }
}
