//! A group's options, in the words of its machines.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_api::{AzureDataDisk, BootDiagnostics, Caching, Group, SecurityType};
use cloudup_clouds::azure::Id;
use cloudup_tasks::azure::{DataDisk, Hardware, Identities, Image, OsDisk, Plan, Security, Spot};

use super::Place;

const ULTRA: &str = "UltraSSD_LRS";

pub fn of(place: &Place<'_>, group: &Group) -> Hardware {
    let options = &group.azure;
    let mut data_disks: Vec<DataDisk> = options.data_disks.iter().map(data_disk).collect();
    data_disks.sort_by_key(|disk| disk.lun);
    let is_confidential = options.security_type == Some(SecurityType::ConfidentialVm);
    Hardware {
        size: group.machine_type.clone(),
        image: Image::new(&group.image),
        plan: options.plan.clone().map(|it| Plan {
            publisher: it.publisher,
            product: it.product,
            name: it.name,
        }),
        os_disk: os_disk(group),
        data_disks,
        ultra_ssd: options.ultra_ssd_enabled
            || group.etcd_volume.as_ref().is_some_and(|it| it.kind == ULTRA),
        spot: options.spot.as_ref().map(|spot| Spot {
            max_price: spot.max_price.filter(|price| *price > 0.0),
            eviction_policy: spot.eviction_policy.unwrap_or_default().to_string(),
        }),
        security: Security {
            r#type: word(options.security_type).into(),
            secure_boot: options.secure_boot.into(),
            vtpm: options.vtpm.or(is_confidential.then_some(true)).into(),
            encryption_at_host: options.encryption_at_host,
        },
        boot_diagnostics: options.boot_diagnostics != BootDiagnostics::Disabled,
        boot_diagnostics_storage: options.boot_diagnostics_storage_uri.clone(),
        termination_notice_minutes: options.terminate_notification_timeout,
        capacity_reservation: id(&options.capacity_reservation_group_id),
        admin_user: place.azure.admin_user.clone().unwrap_or_default(),
        ssh_keys: ssh_keys(place),
    }
}

pub fn identities(group: &Group) -> Identities {
    Identities {
        system_assigned: group.azure.system_assigned_identity,
        user_assigned: group.azure.user_assigned_identities.iter().map(Id::new).collect(),
    }
}

fn os_disk(group: &Group) -> OsDisk {
    let disk = &group.azure.os_disk;
    let ephemeral = disk.ephemeral.as_ref();
    OsDisk {
        size_gb: group.root_volume.size_gb,
        // An ephemeral disk lives on the host, and Azure reports it as this type.
        r#type: if ephemeral.is_some() {
            "Standard_LRS".to_owned()
        } else {
            group.root_volume.kind.clone()
        },
        caching: word(disk.caching.or(ephemeral.map(|_| Caching::ReadOnly))).into(),
        ephemeral: ephemeral.is_some(),
        placement: word(ephemeral.and_then(|it| it.placement)).into(),
        encryption_set: id(&disk.disk_encryption_set_id),
        security_encryption: word(disk.security_encryption_type),
        security_encryption_set: id(&disk.security_disk_encryption_set_id),
    }
}

fn data_disk(disk: &AzureDataDisk) -> DataDisk {
    DataDisk {
        lun: disk.lun.unwrap_or_default(),
        size_gb: disk.size,
        r#type: disk.r#type.clone().unwrap_or_default(),
        caching: word(disk.caching).into(),
        encryption_set: id(&disk.disk_encryption_set_id),
    }
}

pub fn is_accepted(ssh_key: &str) -> bool {
    ssh_key.starts_with("ssh-rsa ") || ssh_key.starts_with("ssh-ed25519 ")
}

fn ssh_keys(place: &Place<'_>) -> BTreeSet<String> {
    let keys = place.config.ssh_keys.iter().filter(|key| is_accepted(key));
    let keys: BTreeSet<String> = keys.map(|key| key.trim().to_owned()).collect();
    if keys.is_empty() { [key_that_nobody_has()].into() } else { keys }
}

/// Azure demands a key or a password. This key's bytes are a sentence, so nobody can know its
/// private half.
fn key_that_nobody_has() -> String {
    let blob = b"\0\0\0\x0bssh-ed25519\0\0\0\x20Nobody has this key's other half";
    format!("ssh-ed25519 {} nobody", BASE64_STANDARD.encode(blob))
}

fn word(choice: Option<impl ToString>) -> Option<String> {
    choice.map(|choice| choice.to_string())
}

fn id(written: &Option<String>) -> Option<Id> {
    written.as_ref().map(Id::new)
}
