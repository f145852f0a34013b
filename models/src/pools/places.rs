//! Where a group's machines belong, and which of them it left behind when it moved.

use std::collections::BTreeMap;

use cloudup_api::{Cloud, Config, GceMode, Group, Role};
use cloudup_engine::Key;

use super::{Fleet, Machine, guards::is_server, zones_of};

/// The zones that a group is sized in. One that is sized as a whole has only its region.
pub fn locations(group: &Group) -> &[String] {
    let is_whole = group.cloud == Cloud::Azure || group.gce.mode == GceMode::Regional;
    if has_fleets(group) && is_whole {
        std::slice::from_ref(&group.region)
    } else {
        zones_of(group)
    }
}

/// The resources, with their groups, that run machines on a cloud, in a zone or in a mode that the
/// group no longer has. To delete them as the new ones appear would replace running machines.
pub fn left_behind<'a>(
    config: &'a Config,
    machines: &[Machine],
    fleets: &[Fleet],
) -> BTreeMap<Key, &'a str> {
    let fleets: BTreeMap<_, _> = fleets.iter().map(|it| (&it.resource, &it.zone)).collect();
    let misplaced = |machine: &Machine| {
        let group = config.group(&machine.group)?;
        let fleet_zone = fleets.get(&machine.resource).copied();
        let belongs = machine.cloud == group.cloud
            && fleet_zone.is_some() == has_fleets(group)
            && locations(group).contains(fleet_zone.unwrap_or(&machine.zone));
        (!belongs).then(|| (machine.resource.clone(), group.name.as_str()))
    };
    machines.iter().filter_map(misplaced).collect()
}

fn has_fleets(group: &Group) -> bool {
    match group.cloud {
        Cloud::Gce => !is_server(group.role) && group.gce.mode != GceMode::Standalone,
        Cloud::Azure => group.role == Role::Node,
        Cloud::Linode => false,
    }
}
