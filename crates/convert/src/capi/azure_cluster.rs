//! An AzureCluster.

use cloudup_api::*;

use super::Site;
use crate::{Options, draft::Draft, field::Field, input::Object};

/// The provider's subnets when none is listed: each role and its range.
const ROLES: [(&str, &str); 2] = [("control-plane", "10.0.0.0/16"), ("node", "10.1.0.0/16")];

pub fn cluster<'a>(
    object: &'a Object,
    options: &Options,
    cluster: &mut Draft<ClusterSpec>,
) -> Site<'a> {
    let source = object.at("spec");
    let network = source.at("networkSpec");
    cluster.trace("cidr", &network.at("subnets"));
    let spec = &mut cluster.spec;
    spec.cloud_provider = Some(Cloud::Azure);
    let given = source.at("subscriptionID");
    let subscription_id = given.text().or(options.subscription.clone()).unwrap_or_else(|| {
        given.refuse("the subscription is not in the file", "give --azure-subscription-id");
        String::new()
    });
    spec.cloud_config.azure = Some(AzureCluster { subscription_id, ..Default::default() });
    spec.cloud_labels = source.at("additionalTags").map();
    spec.network_cidr = first_range(&network.at("vnet")).or("10.0.0.0/8".parse().ok());
    spec.api.load_balancer =
        Some(LoadBalancerSpec { r#type: network.at("apiServerLB.type").parse() });
    source.at("identityRef").dropped("cloudup uses your own Azure login");
    source
        .at("resourceGroup")
        .dropped("cloudup makes a resource group; set `resourceGroupName` to use this one");
    network
        .at("vnet.name")
        .dropped("cloudup makes a network of its own; set `networkID` to use this one");

    let (region, listed) = (source.at("location").required(), network.at("subnets").items());
    let subnet = |name, cidr| SubnetSpec {
        name,
        cidr,
        r#type: Some(SubnetType::Private),
        region: Some(region.clone()),
        ..Default::default()
    };
    spec.subnets =
        listed.iter().map(|it| subnet(it.at("name").required(), first_range(it))).collect();
    let with_role = |role: &str| {
        listed
            .iter()
            .position(|it| it.at("role").text().is_some_and(|own| own.eq_ignore_ascii_case(role)))
    };
    let [control_plane_subnet, node_subnet] = ROLES.map(|(role, range)| {
        let position = with_role(role).or_else(|| with_role("cluster")).unwrap_or_else(|| {
            spec.subnets.push(subnet(role.into(), None));
            spec.subnets.len() - 1
        });
        let (network, own) = (spec.network_cidr?, spec.subnets.get_mut(position)?);
        own.cidr = own.cidr.or(range.parse().ok().filter(|range| network.contains(range)));
        Some(own.name.clone())
    });
    let mut zones = super::found_zones(object);
    zones.sort();
    let subnets = spec.subnets.iter().map(|subnet| subnet.name.clone()).collect();
    Site { source: Some(source), zones, subnets, node_subnet, control_plane_subnet }
}

fn first_range(source: &Field) -> Option<ipnet::IpNet> {
    source.at("cidrBlocks").items().first()?.cidr()
}
