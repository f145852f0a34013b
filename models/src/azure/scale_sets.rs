//! One scale set for each group of nodes, over all of the group's zones.

use anyhow::Result;
use cloudup_api::{Cloud, Role};
use cloudup_engine::{Graph, WriteOnly};
use cloudup_tasks::azure::ScaleSet;

use super::{
    MACHINE_NAME_LIMIT, Place, firewall::Firewall, hardware, network::Network, zone_numbers,
};
use crate::{
    bootstrap::{self, Access, Join, Scalable, Site},
    pools,
};

pub fn build(
    place: &Place<'_>,
    network: &Network,
    firewall: &Firewall,
    servers: &Access,
    graph: &mut Graph,
) -> Result<Vec<Scalable>> {
    let (context, config) = (place.context, place.config);
    let is_member =
        |group: &str| config.group(group).is_some_and(|it| it.role == Role::ControlPlane);
    let members =
        servers.members.iter().filter(|it| config.cloud == Cloud::Azure && is_member(&it.group));
    let site = Site {
        machine: None,
        api_address: servers.api_address.clone().unwrap_or_default(),
        members: members.map(|member| member.internal.clone()).collect(),
        data_device: None,
        join: Join::Lasting,
    };
    let mut scalable = Vec::new();
    for group in config.groups_in(Cloud::Azure).filter(|group| group.role == Role::Node) {
        let name = context.names.machine(&group.name, 0, MACHINE_NAME_LIMIT);
        let live =
            context.snapshot.get::<ScaleSet>(&name).map(|it| (group.region.clone(), it.spec.size));
        let whole = std::slice::from_ref(&group.region);
        let sizes = pools::wanted_sizes(context, group, whole, live.into_iter().collect());
        let user_data = bootstrap::user_data(context, group, &site)?;
        let mut common = place.common(Some(group));
        common.tags.0.extend(pools::autoscaler::scale_set_tags(group));
        let task = ScaleSet {
            common,
            size: sizes.values().sum(),
            zones: zone_numbers(group),
            zone_balance: group.azure.zone_balance.unwrap_or_default(),
            fault_domains: group.azure.platform_fault_domain_count.into(),
            upgrade_mode: "Manual".to_owned(),
            machine: hardware::of(place, group),
            identities: hardware::identities(group),
            network: firewall.attachment(group, network.subnet(place, &group.subnet)),
            public_ip: group.public_ip,
            accelerated_networking: group.azure.accelerated_networking.into(),
            user_data_inputs: ScaleSet::inputs_of(&user_data),
            user_data: WriteOnly::new(user_data),
            roll_hash: Some(pools::roll_hash(context, group)),
        };
        graph.add_to(&group.name, &name, task);
        scalable.push(Scalable {
            group: group.name.clone(),
            name,
            min: group.min_size,
            max: group.max_size,
        });
    }
    Ok(scalable)
}
