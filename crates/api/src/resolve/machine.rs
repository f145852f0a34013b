//! Each cloud's defaults for a machine and its disks.

use crate::*;

const AZURE_DISK: &str = "StandardSSD_LRS";

pub fn default_type(cloud: Cloud, role: Role) -> &'static str {
    match (cloud, role) {
        (Cloud::Gce, Role::Bastion) => "e2-micro",
        (Cloud::Gce, _) => "e2-medium",
        (Cloud::Linode, Role::Bastion) => "g6-standard-1",
        (Cloud::Linode, _) => "g6-standard-2",
        (Cloud::Azure, _) => "Standard_B2s",
    }
}

/// The `n2d` of `n2d-standard-4`.
pub fn series(machine_type: &str) -> &str {
    machine_type.split('-').next().unwrap_or_default()
}

pub fn architecture(cloud: Cloud, machine_type: &str, image: Option<&str>) -> Architecture {
    let arm_type = match cloud {
        Cloud::Gce => matches!(series(machine_type), "t2a" | "c4a" | "n4a" | "a4x"),
        // Azure marks Arm sizes with a `p` among the letters after the number of cores.
        Cloud::Azure => machine_type.split('_').nth(1).is_some_and(|size| {
            size.rsplit(|letter: char| letter.is_ascii_digit())
                .next()
                .is_some_and(|tail| tail.contains('p'))
        }),
        Cloud::Linode => false,
    };
    let arm_image = image.is_some_and(|image| image.contains("arm64"));
    if arm_type || arm_image { Architecture::Arm64 } else { Architecture::Amd64 }
}

pub fn image(
    cloud: Cloud,
    given: Option<&str>,
    architecture: Architecture,
    project: &str,
) -> String {
    let arm = architecture == Architecture::Arm64;
    let image = given.unwrap_or(match cloud {
        Cloud::Gce if arm => "ubuntu-os-cloud/family/ubuntu-2404-lts-arm64",
        Cloud::Gce => "ubuntu-os-cloud/family/ubuntu-2404-lts-amd64",
        Cloud::Linode => "linode/ubuntu24.04",
        Cloud::Azure if arm => "Canonical:ubuntu-24_04-lts:server-arm64:latest",
        Cloud::Azure => "Canonical:ubuntu-24_04-lts:server:latest",
    });
    if cloud == Cloud::Gce { gce_image(image, project) } else { image.to_owned() }
}

/// An image that has none of the known forms comes back as it is, for validation to refuse.
fn gce_image(image: &str, own_project: &str) -> String {
    let path = image.split_once("/projects/").map_or(image, |(_, path)| path);
    let parts: Vec<&str> = path.strip_prefix("projects/").unwrap_or(path).split('/').collect();
    let (project, name) = match parts.as_slice() {
        ["global", "images", name @ ..] | name @ ([_] | ["family", _]) => (own_project, name),
        [project, "global", "images", name @ ..] => (*project, name),
        [project, name @ ..] if matches!(name, [_] | ["family", _]) => (*project, name),
        _ => return image.to_owned(),
    };
    format!("projects/{project}/global/images/{}", name.join("/"))
}

/// kops's default, except on series that can attach only Hyperdisk.
fn disk_type(cloud: Cloud, machine_type: &str, on_gce: &str) -> String {
    match (cloud, series(machine_type)) {
        (
            Cloud::Gce,
            "c4" | "c4a" | "c4d" | "n4" | "n4a" | "n4d" | "m4" | "x4" | "a4" | "a4x" | "h4d" | "g4",
        ) => "hyperdisk-balanced",
        (Cloud::Gce, "c3" | "c3d" | "h3" | "m3" | "z3" | "a3" | "g2")
            if on_gce == "pd-standard" =>
        {
            "pd-balanced"
        }
        (Cloud::Gce, _) => on_gce,
        (Cloud::Azure, _) => AZURE_DISK,
        (Cloud::Linode, _) => "",
    }
    .to_owned()
}

pub fn root_volume(cloud: Cloud, role: Role, machine_type: &str, spec: &GroupSpec) -> Disk {
    Disk {
        size_gb: spec.root_volume_size.unwrap_or(match role {
            Role::Node | Role::ApiServer => 128,
            Role::ControlPlane => 64,
            Role::Bastion => 32,
        }),
        kind: spec
            .root_volume_type
            .clone()
            .unwrap_or_else(|| disk_type(cloud, machine_type, "pd-standard")),
        iops: spec.root_volume_iops,
        throughput: spec.root_volume_throughput,
    }
}

pub fn etcd_volume(config: &Config, cloud: Cloud, group: &str, machine_type: &str) -> Disk {
    let mut members = config.etcd().into_iter().flat_map(|etcd| &etcd.etcd_members);
    let member = members.find(|member| member.instance_group == group).cloned().unwrap_or_default();
    Disk {
        size_gb: member.volume_size.unwrap_or(20),
        kind: member.volume_type.unwrap_or_else(|| disk_type(cloud, machine_type, "pd-ssd")),
        iops: member.volume_iops,
        throughput: member.volume_throughput,
    }
}

/// Why a GCP machine must stop when its host is serviced, if it must.
pub fn cannot_migrate(group: &Group, gce: &GceOptions) -> Option<&'static str> {
    let machine_type = group.machine_type.as_str();
    let has_own_gpus = matches!(series(machine_type), "a2" | "a3" | "a4" | "a4x" | "g2" | "g4");
    let is_special = ["-metal", "-1t", "-4t", "-8t"].iter().any(|end| machine_type.ends_with(end));
    [
        (group.spot || gce.preemptible, "spot and preemptible machines"),
        (has_own_gpus || !group.spec.guest_accelerators.is_empty(), "machines with GPUs"),
        (gce.confidential_compute.is_some(), "confidential machines"),
        (is_special || series(machine_type) == "h4d", "machines of this type"),
    ]
    .into_iter()
    .find_map(|(applies, reason)| applies.then_some(reason))
}

fn device_name(volume: &Volume) -> String {
    volume.device.rsplit('/').next().unwrap_or_default().to_owned()
}

pub fn gce_options(group: &Group, config: &Config) -> GceOptions {
    let mut gce = group.spec.gce.clone().unwrap_or_default();
    gce.disks.extend(group.spec.volumes.iter().map(|volume| {
        GceDisk {
            name: device_name(volume),
            size: volume.size,
            r#type: volume.r#type.clone(),
            iops: volume.iops,
            throughput: volume.throughput,
            auto_delete: volume.delete_on_termination,
            encryption_key: volume
                .key
                .clone()
                .map(|key| GceDiskKey { kms_key_name: Some(key), ..Default::default() }),
            ..Default::default()
        }
    }));
    for disk in &mut gce.disks {
        disk.r#type
            .get_or_insert_with(|| disk_type(Cloud::Gce, &group.machine_type, "pd-standard"));
        disk.auto_delete.get_or_insert(true);
        disk.image = disk.image.as_ref().map(|image| gce_image(image, &config.project));
    }
    gce.boot_disk.auto_delete.get_or_insert(true);
    if group.role != Role::Node {
        gce.mode = GceMode::Standalone;
    }
    if gce.mode == GceMode::Regional {
        gce.distribution_shape.get_or_insert(DistributionShape::Even);
    }
    if group.spot {
        gce.termination_action.get_or_insert(TerminationAction::Stop);
    }
    let maintenance = match cannot_migrate(group, &gce) {
        Some(_) => HostMaintenance::Terminate,
        None => HostMaintenance::Migrate,
    };
    gce.on_host_maintenance.get_or_insert(maintenance);
    gce.automatic_restart.get_or_insert(!group.spot && !gce.preemptible);
    gce.can_ip_forward.get_or_insert(config.pod_network != PodNetwork::Gce);
    if let Some(shielded) = &mut gce.shielded_vm {
        shielded.secure_boot.get_or_insert(false);
        shielded.vtpm.get_or_insert(true);
        shielded.integrity_monitoring.get_or_insert(true);
    }
    for list in [&mut gce.network_tags, &mut gce.target_pools] {
        list.sort();
        list.dedup();
    }
    gce
}

pub fn linode_options(spec: &GroupSpec) -> LinodeOptions {
    let mut linode = spec.linode.clone().unwrap_or_default();
    linode.volumes.extend(spec.volumes.iter().map(|volume| LinodeVolume {
        name: device_name(volume),
        size: volume.size,
        encrypted: None,
        delete_with_machine: volume.delete_on_termination.unwrap_or(true),
    }));
    linode
}

pub fn azure_options(spec: &GroupSpec) -> AzureOptions {
    let mut azure = spec.azure.clone().unwrap_or_default();
    azure.data_disks.extend(spec.volumes.iter().map(|volume| AzureDataDisk {
        size: volume.size,
        r#type: volume.r#type.clone(),
        disk_encryption_set_id: volume.key.clone(),
        ..Default::default()
    }));
    let taken: Vec<u32> = azure.data_disks.iter().filter_map(|disk| disk.lun).collect();
    let mut free = (0..64).filter(|lun| !taken.contains(lun));
    for disk in &mut azure.data_disks {
        disk.lun = disk.lun.or_else(|| free.next());
        azure.ultra_ssd_enabled |=
            disk.r#type.get_or_insert_with(|| AZURE_DISK.into()) == "UltraSSD_LRS";
    }
    if let Some(spot) = &mut azure.spot {
        let ephemeral = azure.os_disk.ephemeral.is_some();
        spot.eviction_policy.get_or_insert(if ephemeral {
            EvictionPolicy::Delete
        } else {
            EvictionPolicy::Deallocate
        });
    }
    azure
}
