//! Disks on Compute Engine, and their keys.

use super::{Check, disks, syntax::*};
use crate::{resolve::machine::series, *};

/// Types whose speed follows from their size. Other types are the cloud's to judge.
const FIXED_SPEED: &[&str] = &["pd-standard", "pd-balanced", "pd-ssd"];

pub fn check(group: &Group, check: &mut Check) {
    let root = &group.root_volume;
    check.refuse_if(
        root.size_gb < 10,
        "rootVolumeSize",
        "a boot disk holds at least 10 GB",
        "use 10 or more",
    );
    speed(&root.kind, ["rootVolumeIops", "rootVolumeThroughput"], check);
    key(group, "gce.bootDisk.encryptionKey", group.gce.boot_disk.encryption_key.as_ref(), check);
    let disks = disks(group, "gce.disks", &group.gce.disks);
    check.distinct(disks.iter().map(|(path, disk)| (path.clone(), &disk.name)));
    for (path, disk) in &disks {
        check.text(&format!("{path}.name"), &disk.name, &GCE_NAME);
        check.text(&format!("{path}.type"), &disk.r#type, &GCE_NAME);
        check.text(&format!("{path}.image"), &disk.image, &GCE_IMAGE);
        let kind = disk.r#type.as_deref().unwrap_or_default();
        check.refuse_if(
            kind == "local-ssd",
            &format!("{path}.type"),
            "a local SSD has no size, name or key of its own",
            "use `gce.localSSDs`",
        );
        speed(kind, [&format!("{path}.iops"), &format!("{path}.throughput")], check);
        key(group, &format!("{path}.encryptionKey"), disk.encryption_key.as_ref(), check);
    }
    let series = series(&group.machine_type);
    check.refuse_if(
        group.gce.local_ssds.is_some() && ["e2", "t2a", "t2d", "f1", "g1"].contains(&series),
        "gce.localSSDs",
        &format!("{series} machines cannot have local SSDs"),
        "use a machine type such as n2-standard-4",
    );
}

fn speed(kind: &str, [iops, throughput]: [&str; 2], check: &mut Check) {
    let help = "use hyperdisk-balanced, or remove this";
    if FIXED_SPEED.contains(&kind) || kind == "hyperdisk-throughput" {
        check.forbid(&[iops], &format!("the IOPS of a {kind} disk cannot be set"), help);
    }
    if FIXED_SPEED.contains(&kind) || ["pd-extreme", "hyperdisk-extreme"].contains(&kind) {
        check.forbid(
            &[throughput],
            &format!("the throughput of a {kind} disk cannot be set"),
            help,
        );
    }
}

fn key(group: &Group, path: &str, key: Option<&GceDiskKey>, check: &mut Check) {
    let Some(key) = key else { return };
    let supplied =
        [("rawKeyEnv", &key.raw_key_env), ("rsaEncryptedKeyEnv", &key.rsa_encrypted_key_env)];
    let given = supplied.iter().filter(|(_, variable)| variable.is_some()).count();
    check.refuse_if(
        given + usize::from(key.kms_key_name.is_some()) != 1,
        path,
        "a disk has exactly one key",
        "give one of `kmsKeyName`, `rawKeyEnv` and `rsaEncryptedKeyEnv`",
    );
    check.text(&format!("{path}.kmsKeyName"), &key.kms_key_name, &GCE_KMS_KEY);
    let account = format!("{path}.kmsKeyServiceAccount");
    check.text(&account, &key.kms_key_service_account, &GCE_ACCOUNT);
    check.refuse_if(
        key.kms_key_service_account.is_some() && key.kms_key_name.is_none(),
        &account,
        "this account is only used with a Cloud KMS key",
        "add `kmsKeyName`, or remove this",
    );
    for (field, variable) in supplied {
        let Some(variable) = variable else { continue };
        let path = format!("{path}.{field}");
        // The text is never quoted, because it may be the key itself.
        check.refuse_if(
            !VARIABLE.allows(variable),
            &path,
            "this is not an environment variable's name",
            "put the key in a variable, such as DISK_KEY, and give only that name here",
        );
        check.refuse_if(
            group.gce.mode != GceMode::Standalone,
            &path,
            "an instance template cannot hold a customer-supplied key",
            "set `mode: Standalone`, or use `kmsKeyName`",
        );
    }
}
