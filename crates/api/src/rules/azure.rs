//! Machines on Azure.

use super::{Check, disks, each, syntax::*};
use crate::*;

const ULTRA: &str = "UltraSSD_LRS";

pub fn check(group: &Group, check: &mut Check) {
    let azure = &group.azure;
    check.text("image", &group.image, &AZURE_IMAGE);
    check.texts("azure.userAssignedIdentities", &azure.user_assigned_identities, &AZURE_ID);
    let reservation = &azure.capacity_reservation_group_id;
    check.text("azure.capacityReservationGroupID", reservation, &AZURE_ID);
    let storage = &azure.boot_diagnostics_storage_uri;
    check.text("azure.bootDiagnosticsStorageURI", storage, &URL);
    check.refuse_if(
        storage.is_some() != (azure.boot_diagnostics == BootDiagnostics::UserManaged),
        if storage.is_some() { "azure.bootDiagnosticsStorageURI" } else { "azure.bootDiagnostics" },
        "`bootDiagnostics: UserManaged` and `bootDiagnosticsStorageURI` go together",
        "give both or neither",
    );
    zones(group, check);
    os_disk(group, check);
    data_disks(group, check);
    spot(azure, check);
    security(azure, check);
}

fn zones(group: &Group, check: &mut Check) {
    for (path, zone) in each("zones", &group.spec.zones) {
        let number = zone.strip_prefix(&format!("{}-", group.region)).unwrap_or(zone);
        check.refuse_if(
            !group.region.is_empty() && !matches!(number.parse::<u8>(), Ok(1..)),
            &path,
            &format!("{zone:?} is not in {}, the region of the group's subnet", group.region),
            &format!("name zones such as {}-1", group.region),
        );
    }
    check.refuse_if(
        group.azure.zone_balance == Some(true) && group.zones.len() < 2,
        "azure.zoneBalance",
        "only a group in several zones can be balanced",
        "list two or more `zones`, or remove this",
    );
}

fn os_disk(group: &Group, check: &mut Check) {
    let disk = &group.azure.os_disk;
    check.forbid(
        &["rootVolumeIops", "rootVolumeThroughput"],
        "an Azure boot disk's speed follows from its size and type",
        "remove this field",
    );
    check.refuse_if(
        group.root_volume.size_gb > 2048,
        "rootVolumeSize",
        "an Azure boot disk holds at most 2048 GB",
        "put the rest in `azure.dataDisks`",
    );
    check.refuse_if(
        group.root_volume.kind == ULTRA,
        "rootVolumeType",
        "a machine cannot boot from an Ultra disk",
        "use Premium_LRS",
    );
    check.text("azure.osDisk.diskEncryptionSetID", &disk.disk_encryption_set_id, &AZURE_ID);
    if disk.ephemeral.is_some() {
        check.forbid(
            &["azure.osDisk.diskEncryptionSetID"],
            "an ephemeral disk cannot use an encryption set",
            "remove one of them; `encryptionAtHost` covers ephemeral disks",
        );
        check.refuse_if(
            disk.caching.is_some_and(|caching| caching != Caching::ReadOnly),
            "azure.osDisk.caching",
            "an ephemeral disk's cache is read-only",
            "use ReadOnly, or remove this",
        );
    }
}

fn data_disks(group: &Group, check: &mut Check) {
    let disks = disks(group, "azure.dataDisks", &group.azure.data_disks);
    check
        .distinct(disks.iter().filter_map(|(path, disk)| Some((format!("{path}.lun"), disk.lun?))));
    for (path, disk) in &disks {
        check.refuse_if(disk.lun.is_none(), path, "all 64 slots are taken", "use fewer disks");
        check.text(&format!("{path}.type"), &disk.r#type, &WORD);
        check.text(&format!("{path}.diskEncryptionSetID"), &disk.disk_encryption_set_id, &AZURE_ID);
        check.refuse_if(
            !(4..=32767).contains(&disk.size),
            &format!("{path}.size"),
            "an Azure data disk holds from 4 to 32767 GB",
            "use a size in that range",
        );
        check.refuse_if(
            disk.r#type.as_deref() == Some(ULTRA)
                && disk.caching.is_some_and(|caching| caching != Caching::None),
            &format!("{path}.caching"),
            "an Ultra disk has no cache",
            "use None, or remove this",
        );
    }
    for (path, volume) in each("volumes", &group.spec.volumes) {
        check.forbid(
            &[&format!("{path}.iops"), &format!("{path}.throughput")],
            "cloudup sets a disk's speed only on GCP",
            "remove this field",
        );
        check.refuse_if(
            volume.delete_on_termination == Some(false),
            &format!("{path}.deleteOnTermination"),
            "a scale set always deletes a machine's disks with it",
            "keep lasting data in a PersistentVolume",
        );
    }
}

fn spot(azure: &AzureOptions, check: &mut Check) {
    let Some(spot) = &azure.spot else { return };
    check.refuse_if(
        spot.max_price.is_some_and(|price| price <= 0.0 && price != -1.0),
        "azure.spot.maxPrice",
        "a price is above zero",
        "remove it to pay up to the regular price",
    );
    check.refuse_if(
        azure.os_disk.ephemeral.is_some()
            && spot.eviction_policy == Some(EvictionPolicy::Deallocate),
        "azure.spot.evictionPolicy",
        "a machine with an ephemeral disk cannot be deallocated",
        "use Delete",
    );
    check.forbid(
        &["azure.capacityReservationGroupID"],
        "spot machines cannot use a reservation",
        "remove one of them",
    );
}

fn security(azure: &AzureOptions, check: &mut Check) {
    check.refuse_if(
        azure.security_type.is_none() && [azure.secure_boot, azure.vtpm].contains(&Some(true)),
        if azure.secure_boot == Some(true) { "azure.secureBoot" } else { "azure.vtpm" },
        "secure boot and the virtual TPM need a security type",
        "add `securityType: TrustedLaunch`",
    );
    let encryption = azure.os_disk.security_encryption_type;
    let confidential = azure.security_type == Some(SecurityType::ConfidentialVm);
    let path = "azure.osDisk.securityEncryptionType";
    check.refuse_if(
        confidential != encryption.is_some(),
        if confidential { "azure.securityType" } else { path },
        "`securityType: ConfidentialVM` and `osDisk.securityEncryptionType` go together",
        "give both or neither",
    );
    check.refuse_if(
        encryption.is_some() && azure.vtpm != Some(true),
        path,
        "a confidential machine needs the virtual TPM",
        "add `vtpm: true`",
    );
    let whole_disk = encryption == Some(SecurityEncryptionType::DiskWithVmGuestState);
    check.refuse_if(
        whole_disk && (azure.secure_boot != Some(true) || azure.encryption_at_host),
        path,
        "DiskWithVMGuestState needs secure boot, and excludes encryption at the host",
        "set `secureBoot: true` and remove `encryptionAtHost`",
    );
    let path = "azure.osDisk.securityDiskEncryptionSetID";
    check.text(path, &azure.os_disk.security_disk_encryption_set_id, &AZURE_ID);
    if !whole_disk {
        check.forbid(
            &[path],
            "this key is only used with DiskWithVMGuestState",
            "set that `securityEncryptionType`, or remove this",
        );
    }
}
