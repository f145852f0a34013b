//! Machines on Linode.

use super::{Check, disks, each, syntax::*};
use crate::*;

pub fn check(config: &Config, group: &Group, check: &mut Check) {
    check.text("image", &group.image, &LINODE_IMAGE);
    for (path, zone) in each("zones", &group.spec.zones) {
        check.refuse_if(
            *zone != group.region,
            &path,
            &format!("Linode has no zones, and the group's subnet is in {}", group.region),
            "remove `zones`",
        );
    }
    for field in ["rootVolumeSize", "rootVolumeType", "rootVolumeIops", "rootVolumeThroughput"] {
        check.warn_if(
            check.is_set(field),
            field,
            "this has no effect on Linode, where the machine type decides the disk",
            "remove it; `linode.volumes` adds storage",
        );
    }
    let volumes = disks(group, "linode.volumes", &group.linode.volumes);
    check.distinct(volumes.iter().map(|(path, volume)| (path.clone(), &volume.name)));
    for (path, volume) in &volumes {
        check.text(&format!("{path}.name"), &volume.name, &WORD);
        check.refuse_if(
            !(10..=16384).contains(&volume.size),
            &format!("{path}.size"),
            "a Linode volume holds from 10 to 16384 GB",
            "use a size in that range",
        );
        for field in ["type", "iops", "throughput", "key"] {
            let path = format!("{path}.{field}");
            check.forbid(&[&path], "Linode has one kind of volume", "remove this field");
        }
    }
    placement_group(config, group, check);
}

fn placement_group(config: &Config, group: &Group, check: &mut Check) {
    let Some(own) = &group.linode.placement_group else { return };
    check.text("linode.placementGroup.name", &own.name, &WORD);
    let name = own.name.as_ref().unwrap_or(&group.name);
    let disagrees = |other: &&Group| {
        other.linode.placement_group.as_ref().is_some_and(|theirs| {
            theirs.policy != own.policy && theirs.name.as_ref().unwrap_or(&other.name) == name
        })
    };
    if let Some(other) = config.groups.iter().find(disagrees) {
        check.refuse_if(
            other.name < group.name,
            "linode.placementGroup.policy",
            &format!("the group {} gives this placement group another policy", other.name),
            "use one policy, or another name",
        );
    }
}
