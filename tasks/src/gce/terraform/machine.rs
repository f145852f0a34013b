//! A machine, as the provider's instances and templates describe it.

use anyhow::ensure;

use super::*;
use crate::gce::machine::{
    Destination, DiskKey, Interface, LOCAL_SSD, LOCAL_SSD_GB, Machine, NewDisk, Options, Scheduling,
};

/// All but the disks and the resource manager's tags. `stem` starts the names of its scripts.
/// `fixed` holds the first interface's internal
/// and public address.
pub fn shared(
    machine: &Machine,
    resource: Block,
    to: Destination<'_>,
    stem: &str,
    fixed: [Option<Value>; 2],
    out: &Writer<'_>,
) -> Result<Block> {
    let Machine {
        machine_type,
        interfaces,
        service_account,
        network_tags,
        options,
        labels: _,
        roll_hash: _,
        user_data: _,
        ssh_keys: _,
        metadata: _,
        boot_disk: _,
        disks: _,
        local_ssds: _,
        resource_manager_tags: _,
    } = machine;
    let metadata = machine
        .all_metadata()
        .into_iter()
        .map(|(key, text)| Ok((key, out.script(&format!("{stem}/{key}"), &text)?)));
    let account = service_account.as_ref().map(|account| {
        anyhow::Ok(
            Block::new("service_account")
                .set("email", out.text(&account.email)?)
                .set("scopes", Value::list(&account.scopes)),
        )
    });
    let addresses = [fixed].into_iter().chain(std::iter::repeat([None, None]));
    Ok(with_options(resource.set("machine_type", machine_type), options)
        .set("labels", Value::map(machine.all_labels(out.identity, to)))
        .set("tags", Value::list(network_tags))
        .set("metadata", Value::map(metadata.collect::<Result<Vec<_>>>()?))
        .with(account.transpose()?)
        .with(interfaces.iter().zip(addresses).map(|(it, fixed)| interface(it, fixed, out))))
}

fn with_options(resource: Block, options: &Options) -> Block {
    let Options {
        can_ip_forward,
        min_cpu_platform,
        scheduling,
        guest_accelerators,
        reservation_affinity,
        shielded_instance_config,
        confidential_instance_config,
    } = options;
    let Scheduling {
        provisioning_model,
        preemptible,
        instance_termination_action,
        on_host_maintenance,
        automatic_restart,
    } = scheduling;
    let scheduling = Block::new("scheduling")
        .set("provisioning_model", provisioning_model)
        // Google sets this on a spot machine, and the provider must ask for what it will read.
        .set("preemptible", *preemptible || provisioning_model == "SPOT")
        .set("instance_termination_action", instance_termination_action.as_ref())
        .set("on_host_maintenance", on_host_maintenance)
        .set("automatic_restart", *automatic_restart);
    let gpus = guest_accelerators.iter().map(|gpu| {
        Block::new("guest_accelerator")
            .set("type", &gpu.accelerator_type)
            .set("count", gpu.accelerator_count)
    });
    let reservation = reservation_affinity.as_ref().map(|it| {
        let specific = |key| {
            Block::new("specific_reservation")
                .set("key", key)
                .set("values", Value::list(&it.values))
        };
        Block::new("reservation_affinity")
            .set("type", &it.consume_reservation_type)
            .with(it.key.as_ref().map(specific))
    });
    let shielded = shielded_instance_config.as_ref().map(|it| {
        Block::new("shielded_instance_config")
            .set("enable_secure_boot", it.enable_secure_boot)
            .set("enable_vtpm", it.enable_vtpm)
            .set("enable_integrity_monitoring", it.enable_integrity_monitoring)
    });
    let confidential = confidential_instance_config.as_ref().map(|it| {
        Block::new("confidential_instance_config")
            .set("enable_confidential_compute", it.enable_confidential_compute)
            .set("confidential_instance_type", &it.confidential_instance_type)
    });
    resource
        .set("can_ip_forward", *can_ip_forward)
        .set("min_cpu_platform", min_cpu_platform.as_ref())
        .with(
            [scheduling]
                .into_iter()
                .chain(gpus)
                .chain(reservation)
                .chain(shielded)
                .chain(confidential),
        )
}

fn interface(
    interface: &Interface,
    [internal, public]: [Option<Value>; 2],
    out: &Writer<'_>,
) -> Block {
    let Interface { subnet, public_ip, nic_type, alias_ip_ranges } = interface;
    let aliases = alias_ip_ranges.iter().map(|range| {
        Block::new("alias_ip_range")
            .set("ip_cidr_range", &range.ip_cidr_range)
            .set("subnetwork_range_name", range.subnetwork_range_name.as_ref())
    });
    Block::new("network_interface")
        .set("subnetwork", out.link(subnet))
        .set("network_ip", internal)
        .set("nic_type", nic_type.as_ref())
        .with(public_ip.then(|| Block::new("access_config").set("nat_ip", public)))
        .with(aliases)
}

/// The key's name and its service account.
fn kms(key: &Option<DiskKey>) -> Result<[Option<&String>; 2]> {
    let Some(key) = key else { return Ok([None, None]) };
    ensure!(
        key.variables().next().is_none(),
        "Terraform would keep the customer-supplied disk key in its state\nhelp: use a Cloud KMS key, or leave out --target terraform"
    );
    Ok([key.kms_key_name.as_ref(), key.kms_key_service_account.as_ref()])
}

pub fn encryption(key: &Option<DiskKey>) -> Result<Option<Block>> {
    let [name, account] = kms(key)?;
    let block = |name| Block::new("disk_encryption_key").set("kms_key_self_link", name);
    Ok(name.map(|name| block(name).set("kms_key_service_account", account)))
}

/// What a template's disk and an instance's `initialize_params` call by the same names.
fn provisioned(block: Block, disk: &NewDisk, machine: &Machine) -> Block {
    block
        .set("provisioned_iops", disk.iops)
        .set("provisioned_throughput", disk.throughput)
        .set("storage_pool", disk.storage_pool.as_ref())
        .set("resource_manager_tags", Value::map(&machine.resource_manager_tags.entries))
}

pub fn boot_disk(machine: &Machine) -> Result<Block> {
    let disk = &machine.boot_disk;
    let NewDisk {
        size_gb,
        disk_type,
        image,
        auto_delete,
        labels,
        key,
        iops: _,
        throughput: _,
        storage_pool: _,
    } = disk;
    let [key, account] = kms(key)?;
    let initial = Block::new("initialize_params")
        .set("size", *size_gb)
        .set("type", disk_type)
        .set("image", image.as_ref());
    Ok(Block::new("boot_disk")
        .set("auto_delete", *auto_delete)
        .set("kms_key_self_link", key)
        .set("disk_encryption_service_account", account)
        .with([provisioned(initial.set("labels", Value::map(labels)), disk, machine)]))
}

pub fn template_disks(machine: &Machine, out: &Writer<'_>) -> Result<Vec<Block>> {
    let named = machine.disks.iter().map(|(device, disk)| (Some(device), disk));
    let mut blocks = Vec::new();
    for (device, disk) in [(None, &machine.boot_disk)].into_iter().chain(named) {
        let block = Block::new("disk")
            .set("boot", device.is_none())
            .set("device_name", device)
            .set("auto_delete", disk.auto_delete)
            .set("disk_size_gb", disk.size_gb)
            .set("disk_type", &disk.disk_type)
            .set("source_image", disk.image.as_ref())
            .set("labels", Value::map(disk.all_labels(out.identity)));
        blocks.push(provisioned(block, disk, machine).with(encryption(&disk.key)?));
    }
    blocks.extend(machine.local_ssds.iter().map(|interface| {
        let scratch = Block::new("disk").set("type", "SCRATCH").set("interface", interface);
        scratch.set("disk_type", LOCAL_SSD).set("disk_size_gb", LOCAL_SSD_GB)
    }));
    Ok(blocks)
}
