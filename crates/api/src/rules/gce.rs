//! Machines on Compute Engine.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::{Check, each, gce_disks, syntax::*};
use crate::{resolve::machine::*, *};

/// Older series, whose features no longer change. Any other series is the cloud's to judge.
const SETTLED_SERIES: &[&str] = &[
    "c2", "c2d", "c3", "c3d", "custom", "e2", "f1", "g1", "m1", "m2", "n1", "n2", "n2d", "t2a",
    "t2d",
];

pub fn check(group: &Group, check: &mut Check) {
    let image = if GCE_IMAGE.allows(&group.image) { None } else { group.spec.image.as_ref() };
    // Without a project, a bare name cannot be completed, and that is reported on the cluster.
    check.text("image", image.filter(|_| !group.image.starts_with("projects//")), &GCE_IMAGE);
    zones(group, check);
    mode(group, check);
    scheduling(group, check);
    hardware(group, check);
    interfaces(group, check);
    identity(&group.gce, check);
    gce_disks::check(group, check);
}

fn zones(group: &Group, check: &mut Check) {
    let example = format!("name zones such as {}-a", group.region);
    check.refuse_if(group.zones.is_empty(), "zones", "a group on GCP needs a zone", &example);
    for (path, zone) in each("zones", &group.spec.zones) {
        let region = zone.rsplit_once('-').map(|(region, _)| region);
        check.refuse_if(
            !group.region.is_empty() && (region != Some(&group.region) || !PLACE.allows(zone)),
            &path,
            &format!("{zone:?} is not in {}, the region of the group's subnet", group.region),
            &example,
        );
    }
}

fn mode(group: &Group, check: &mut Check) {
    let gce = &group.gce;
    let written = group.spec.gce.as_ref().map(|gce| gce.mode);
    check.refuse_if(
        check.is_set("gce.mode") && written != Some(gce.mode),
        "gce.mode",
        "machines of every role but Node are always standalone",
        "remove this field",
    );
    check.refuse_if(
        gce.distribution_shape.is_some() && gce.mode != GceMode::Regional,
        "gce.distributionShape",
        "only a regional group has a distribution shape",
        "set `mode: Regional`, or remove this",
    );
    check.refuse_if(
        gce.deletion_protection && gce.mode != GceMode::Standalone,
        "gce.deletionProtection",
        "an instance template cannot hold deletion protection",
        "set `mode: Standalone`, or remove this",
    );
}

fn scheduling(group: &Group, check: &mut Check) {
    let gce = &group.gce;
    check.refuse_if(
        group.spot && gce.preemptible,
        "gce.preemptible",
        "a machine is spot or preemptible, not both",
        "keep `gcpProvisioningModel: SPOT`, which has no 24-hour limit",
    );
    check.refuse_if(
        gce.termination_action.is_some() && !group.spot,
        "gce.terminationAction",
        "only spot machines have a termination action",
        "set `gcpProvisioningModel: SPOT`, or remove this",
    );
    check.refuse_if(
        gce.termination_action == Some(TerminationAction::Delete)
            && gce.mode != GceMode::Standalone,
        "gce.terminationAction",
        "a managed instance group stops its spot machines, and cannot delete them",
        "use STOP, or set `mode: Standalone`",
    );
    check.refuse_if(
        gce.automatic_restart == Some(true) && (group.spot || gce.preemptible),
        "gce.automaticRestart",
        "spot and preemptible machines cannot restart by themselves",
        "remove this field",
    );
    if let Some(which) = cannot_migrate(group, gce) {
        check.refuse_if(
            gce.on_host_maintenance == Some(HostMaintenance::Migrate),
            "gce.onHostMaintenance",
            &format!("{which} cannot migrate"),
            "use TERMINATE, or remove this field",
        );
    }
    if let Some(reservation) = &gce.reservation_affinity {
        self::reservation(reservation, check);
        check.refuse_if(
            reservation.consume_reservation_type == Some(ReservationType::Specific)
                && (group.spot || gce.preemptible),
            "gce.reservationAffinity",
            "spot and preemptible machines cannot use a reservation",
            "remove one of them",
        );
    }
}

fn reservation(reservation: &ReservationAffinity, check: &mut Check) {
    let ReservationAffinity { consume_reservation_type, key, values } = reservation;
    if *consume_reservation_type == Some(ReservationType::Specific) {
        check.refuse_if(
            key.is_none() || values.is_empty(),
            "gce.reservationAffinity",
            "a specific reservation needs `key` and `values`",
            "add `key: compute.googleapis.com/reservation-name` and the reservation's name",
        );
        check.distinct(each("gce.reservationAffinity.values", values));
    } else {
        check.forbid(
            &["gce.reservationAffinity.key", "gce.reservationAffinity.values"],
            "only a specific reservation is named",
            "use SPECIFIC_RESERVATION, or remove this",
        );
    }
}

fn hardware(group: &Group, check: &mut Check) {
    let series = series(&group.machine_type);
    let lacks = |able: &[&str]| SETTLED_SERIES.contains(&series) && !able.contains(&series);
    if let Some(technology) = group.gce.confidential_compute {
        let able: &[&str] = match technology {
            ConfidentialType::Sev => &["n2d", "c2d", "c3d"],
            ConfidentialType::SevSnp => &["n2d"],
            ConfidentialType::Tdx => &["c3"],
        };
        check.refuse_if(
            lacks(able),
            "gce.confidentialCompute",
            &format!("{series} machines do not have {technology}"),
            &format!("use a machine type of the series {}", able.join(" or ")),
        );
    }
    let gpus = &group.spec.guest_accelerators;
    check.refuse_if(
        gpus.len() > 1,
        "guestAccelerators[1]",
        "a machine has one type of GPU",
        "make a group for each type",
    );
    check.refuse_if(
        !gpus.is_empty() && lacks(&["n1", "custom"]),
        "guestAccelerators",
        &format!("{series} machines cannot have GPUs"),
        "use an n1 machine type, or one that brings its own GPUs, such as g2-standard-4",
    );
    for (path, gpu) in each("guestAccelerators", gpus) {
        check.text(&format!("{path}.acceleratorType"), &gpu.accelerator_type, &GCE_NAME);
    }
    check.refuse_if(
        group.gce.shielded_vm.as_ref().is_some_and(|shielded| {
            shielded.integrity_monitoring == Some(true) && shielded.vtpm == Some(false)
        }),
        "gce.shieldedVM.vtpm",
        "integrity monitoring needs the virtual TPM",
        "also set `integrityMonitoring: false`, or leave the TPM on",
    );
    let image = group.spec.image.as_deref().unwrap_or_default();
    let is_arm = architecture(Cloud::Gce, &group.machine_type, None) == Architecture::Arm64;
    check.refuse_if(
        if is_arm { image.contains("amd64") } else { image.contains("arm64") && lacks(&[]) },
        "image",
        &format!("this image is for another processor than {series} machines have"),
        "use the image that matches, or leave `image` out",
    );
}

fn interfaces(group: &Group, check: &mut Check) {
    let gce = &group.gce;
    check.text("gce.nicType", &gce.nic_type, &WORD);
    alias_ranges(group, "gce.aliasIPRanges", &gce.alias_ip_ranges, check);
    let more = || each("gce.additionalNetworkInterfaces", &gce.additional_network_interfaces);
    for (path, interface) in more() {
        check.text(&format!("{path}.network"), &interface.network, &GCE_NAME);
        check.text(&format!("{path}.subnetwork"), &interface.subnetwork, &GCE_NAME);
        check.text(&format!("{path}.project"), &interface.project, &GCE_PROJECT);
        check.text(&format!("{path}.nicType"), &interface.nic_type, &WORD);
        alias_ranges(group, &format!("{path}.aliasIPRanges"), &interface.alias_ip_ranges, check);
    }
    check.distinct(more().map(|(path, interface)| {
        let project = interface.project.iter().map(|project| format!("{project}/"));
        (format!("{path}.subnetwork"), project.collect::<String>() + &interface.subnetwork)
    }));
    let Some(written) = &group.spec.gce else { return };
    check.texts("gce.networkTags", &written.network_tags, &GCE_NAME);
    check.texts("gce.targetPools", &written.target_pools, &GCE_NAME);
}

fn alias_ranges(group: &Group, path: &str, ranges: &[AliasIpRange], check: &mut Check) {
    for (path, alias) in each(path, ranges) {
        check.text(&format!("{path}.subnetworkRangeName"), &alias.subnetwork_range_name, &GCE_NAME);
        let (path, range) = (format!("{path}.ipCidrRange"), &alias.ip_cidr_range);
        let is_mask =
            range.starts_with('/') && format!("0.0.0.0{range}").parse::<Ipv4Net>().is_ok();
        let is_fixed = range.parse::<Ipv4Net>().is_ok() || range.parse::<Ipv4Addr>().is_ok();
        check.refuse_if(
            !is_mask && !is_fixed,
            &path,
            &format!("{range:?} is not a mask, an IPv4 range or an address"),
            "write it like /24",
        );
        check.refuse_if(
            is_fixed && group.max_size > 1,
            &path,
            "several machines cannot share one range",
            "give only a mask, such as /24",
        );
    }
}

fn identity(gce: &GceOptions, check: &mut Check) {
    if let Some(account) = &gce.service_account {
        check.text("gce.serviceAccount.email", &account.email, &GCE_ACCOUNT);
        check.texts("gce.serviceAccount.scopes", &account.scopes, &GCE_SCOPE);
        check.distinct(each("gce.serviceAccount.scopes", &account.scopes));
    }
    for (key, value) in &gce.metadata {
        let path = format!("gce.metadata.{key}");
        check.text(&path, key, &GCE_METADATA_KEY);
        check.refuse_if(
            key == "user-data",
            &path,
            "cloudup writes the machines' user data",
            "use the group's `additionalUserData` or `userData`",
        );
        check.refuse_if(
            value.len() > 256 << 10,
            &path,
            "a metadata value holds at most 256 KiB",
            "have the machine download it",
        );
    }
    let tags = || each("gce.resourceManagerTags", &gce.resource_manager_tags);
    check.refuse_if(
        tags().count() > 50,
        "gce.resourceManagerTags",
        "a machine has at most 50 resource manager tags",
        "attach common tags to the project",
    );
    check.distinct(tags().map(|(path, tag)| (path, format!("{}/{}", tag.parent_id, tag.key))));
    for (path, tag) in tags() {
        check.text(&format!("{path}.parentID"), &tag.parent_id, &GCE_TAG_PARENT);
        check.text(&format!("{path}.key"), &tag.key, &GCE_TAG_KEY);
        check.text(&format!("{path}.value"), &tag.value, &GCE_TAG_VALUE);
    }
}
