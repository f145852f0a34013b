//! A group's options as one machine description.

use std::collections::BTreeMap;

use anyhow::Result;
use cloudup_api::{AliasIpRange, GceDiskKey, GceMode, Group, Role, StringMap};
use cloudup_engine::{Graph, WriteOnly};
use cloudup_tasks::gce::{
    Catalog,
    machine::{
        Accelerator, AliasRange, Confidential, DiskKey, Hidden, Interface, Machine, NewDisk,
        Options, Reservation, Scheduling, Shielded,
    },
};
use itertools::Itertools;

use super::{Ground, labels, names};
use crate::{
    Context,
    bootstrap::{self, Site},
    pools::roll_hash,
};

const POD_RANGE_SIZE: &str = "/24";
const SSH_KEYS: &str = "ssh-keys";
const MOST_METADATA: usize = 512 * 1000;

pub fn describe(
    ground: &Ground<'_>,
    group: &Group,
    site: &Site,
    graph: &mut Graph,
) -> Result<Machine> {
    let (context, gce) = (ground.context, &group.gce);
    let user_data = bootstrap::user_data(context, group, site)?;
    let metadata = metadata(group);
    let size = metadata.entries.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>();
    if size + user_data.max_len() > MOST_METADATA {
        let cause = "with the user data, this passes Google's limit of 512 KB of metadata";
        let problem = group.origin.problem("spec.gce.metadata", cause);
        return Err(problem.help("have the machines download the larger values").into());
    }
    let mut network_tags = vec![names::role_tag(&context.names, group.role)];
    network_tags.extend((group.role != Role::Bastion).then(|| names::cluster_tag(&context.names)));
    let tags = gce.resource_manager_tags.iter();
    let tags = tags.map(|tag| (format!("{}/{}", tag.parent_id, tag.key), tag.value.clone()));
    let local_ssds = gce.local_ssds.iter();
    Ok(Machine {
        machine_type: group.machine_type.clone(),
        boot_disk: boot_disk(context, group)?,
        disks: disks(context, group)?,
        local_ssds: local_ssds
            .flat_map(|it| (0..it.count).map(|_| it.interface.to_string()))
            .collect(),
        interfaces: interfaces(ground, group, graph)?,
        service_account: ground.accounts.of(context, group),
        labels: labels::of_group(group)?,
        network_tags: network_tags.into_iter().chain(gce.network_tags.clone()).collect(),
        user_data: WriteOnly::new(user_data),
        ssh_keys: WriteOnly::new(ssh_keys(context, group).into()),
        metadata,
        resource_manager_tags: Hidden::new(tags.collect()),
        roll_hash: roll_hash(context, group),
        options: options(group),
    })
}

fn metadata(group: &Group) -> Hidden {
    // Lets a machine publish its SSH host keys.
    let mut metadata = BTreeMap::from([("enable-guest-attributes".into(), "TRUE".into())]);
    if group.gce.mode == GceMode::Zonal {
        metadata
            .extend(crate::pools::autoscaler::kube_env(group).map(|it| ("kube-env".into(), it)));
    }
    metadata.extend(group.gce.metadata.clone().into_iter().filter(|(key, _)| key != SSH_KEYS));
    let mut metadata = Hidden::new(metadata);
    if group.spec.user_data.is_none() {
        metadata.add_stock("startup-script", bootstrap::GCE_STARTUP_SCRIPT);
    }
    metadata
}

/// The cluster's keys under the user that kops gives them to, then any in the group's metadata.
fn ssh_keys(context: &Context<'_>, group: &Group) -> String {
    let user = bootstrap::ssh_user(group);
    let keys = context.config.ssh_keys.iter().map(|key| format!("{user}:{key}"));
    keys.chain(group.gce.metadata.get(SSH_KEYS).cloned()).join("\n")
}

/// A family is replaced by its image, so that a newer one is a change that the plan shows.
fn image(context: &Context<'_>, path: &str) -> String {
    context.snapshot.fact::<Catalog>().map_or(path, |catalog| catalog.image(path)).to_owned()
}

fn disk_labels(group: &Group, own: &StringMap, path: &str) -> Result<BTreeMap<String, String>> {
    let mut all = group.cloud_labels.clone();
    all.extend(own.clone());
    Ok(labels::fitted(&all, &group.origin, path)?)
}

fn boot_disk(context: &Context<'_>, group: &Group) -> Result<NewDisk> {
    let (volume, more) = (&group.root_volume, &group.gce.boot_disk);
    Ok(NewDisk {
        size_gb: volume.size_gb,
        disk_type: volume.kind.clone(),
        image: Some(image(context, &group.image)),
        iops: volume.iops,
        throughput: volume.throughput,
        auto_delete: more.auto_delete != Some(false),
        labels: disk_labels(group, &more.labels, "spec.gce.bootDisk.labels")?,
        key: more.encryption_key.as_ref().map(disk_key),
        storage_pool: more.storage_pool.clone(),
    })
}

fn disks(context: &Context<'_>, group: &Group) -> Result<BTreeMap<String, NewDisk>> {
    let mut disks = BTreeMap::new();
    for (at, disk) in group.gce.disks.iter().enumerate() {
        let new = NewDisk {
            size_gb: disk.size,
            disk_type: disk.r#type.clone().unwrap_or_default(),
            image: disk.image.as_deref().map(|path| image(context, path)),
            iops: disk.iops,
            throughput: disk.throughput,
            auto_delete: disk.auto_delete != Some(false),
            labels: disk_labels(group, &disk.labels, &format!("spec.gce.disks[{at}].labels"))?,
            key: disk.encryption_key.as_ref().map(disk_key),
            storage_pool: disk.storage_pool.clone(),
        };
        disks.insert(disk.name.clone(), new);
    }
    Ok(disks)
}

pub fn disk_key(key: &GceDiskKey) -> DiskKey {
    let GceDiskKey { kms_key_name, kms_key_service_account, raw_key_env, rsa_encrypted_key_env } =
        key.clone();
    DiskKey { kms_key_name, kms_key_service_account, raw_key_env, rsa_encrypted_key_env }
}

/// The environment variables that hold the group's customer-supplied keys.
pub fn key_variables(group: &Group) -> impl Iterator<Item = &String> {
    let keys = group.gce.disks.iter().map(|disk| &disk.encryption_key);
    let keys = keys.chain([&group.gce.boot_disk.encryption_key]).flatten();
    keys.flat_map(|key| key.raw_key_env.iter().chain(&key.rsa_encrypted_key_env))
}

fn interfaces(ground: &Ground<'_>, group: &Group, graph: &mut Graph) -> Result<Vec<Interface>> {
    let alias = |range: &AliasIpRange| AliasRange {
        ip_cidr_range: range.ip_cidr_range.clone(),
        subnetwork_range_name: range.subnetwork_range_name.clone(),
    };
    let pods = ground.network.pod_range.iter().filter(|_| group.role != Role::Bastion);
    let pods = pods.map(|name| AliasRange {
        ip_cidr_range: POD_RANGE_SIZE.into(),
        subnetwork_range_name: Some(name.clone()),
    });
    let first = Interface {
        subnet: ground.network.subnet(group)?,
        public_ip: group.public_ip,
        nic_type: group.gce.nic_type.clone(),
        alias_ip_ranges: pods.chain(group.gce.alias_ip_ranges.iter().map(alias)).collect(),
    };
    let more = group.gce.additional_network_interfaces.iter().map(|interface| Interface {
        subnet: graph.existing(&names::interface(ground.context.config, group, interface).1),
        public_ip: interface.public_ip,
        nic_type: interface.nic_type.clone(),
        alias_ip_ranges: interface.alias_ip_ranges.iter().map(alias).collect(),
    });
    Ok([first].into_iter().chain(more).collect())
}

fn options(group: &Group) -> Options {
    let gce = &group.gce;
    let gpus = group.spec.guest_accelerators.iter().map(|gpu| Accelerator {
        accelerator_type: gpu.accelerator_type.clone(),
        accelerator_count: gpu.accelerator_count,
    });
    Options {
        can_ip_forward: gce.can_ip_forward == Some(true),
        min_cpu_platform: gce.min_cpu_platform.clone(),
        scheduling: Scheduling {
            provisioning_model: if group.spot { "SPOT" } else { "STANDARD" }.into(),
            preemptible: gce.preemptible || group.spot,
            instance_termination_action: gce.termination_action.map(|it| it.to_string()),
            on_host_maintenance: gce.on_host_maintenance.map_or("MIGRATE", |it| it.as_str()).into(),
            automatic_restart: gce.automatic_restart != Some(false),
        },
        guest_accelerators: gpus.collect(),
        reservation_affinity: gce.reservation_affinity.as_ref().map(|it| Reservation {
            consume_reservation_type: it.consume_reservation_type.unwrap_or_default().to_string(),
            key: it.key.clone(),
            values: it.values.clone(),
        }),
        shielded_instance_config: gce.shielded_vm.as_ref().map(|it| Shielded {
            enable_secure_boot: it.secure_boot == Some(true),
            enable_vtpm: it.vtpm != Some(false),
            enable_integrity_monitoring: it.integrity_monitoring != Some(false),
        }),
        confidential_instance_config: gce.confidential_compute.map(|kind| Confidential {
            enable_confidential_compute: true,
            confidential_instance_type: kind.to_string(),
        }),
    }
}
