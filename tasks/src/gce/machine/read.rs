//! A machine from an instance or from a template's `properties`. An instance no longer tells what
//! its disks were made from, so those fields stay empty.

use cloudup_clouds::gce::{entries, text};
use cloudup_engine::{Ref, WriteOnly};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Account, DiskKey, Hidden, Interface, Machine, NewDisk, Options,
    request::{METADATA, SSH_KEYS, TAGS, USER_DATA},
};
use crate::gce::{
    Project, ServiceAccount,
    mark::{Mark, ROLL_LABEL},
    resource::{last, number, optional_text, strings, users_labels},
};

/// Without `metadata`, whose user data would be most of every list.
macro_rules! mask {
    () => {
        "machineType,disks,networkInterfaces,serviceAccounts,labels,tags/items,canIpForward,\
         minCpuPlatform,scheduling,guestAccelerators,reservationAffinity,shieldedInstanceConfig,\
         confidentialInstanceConfig"
    };
}

pub struct Masks {
    pub instance: &'static str,
    pub template: &'static str,
}

pub const FIELDS: Masks = Masks {
    instance: concat!("id,status,deletionProtection,", mask!()),
    template: concat!("properties(", mask!(), ")"),
};

impl Machine {
    pub(in crate::gce) fn read(project: &Project, item: &Value, mark: &Mark) -> Self {
        let (local, persistent): (Vec<_>, Vec<_>) =
            entries(&item["disks"]).partition(|disk| disk["type"] == "SCRATCH");
        let (boot, others): (Vec<_>, Vec<_>) =
            persistent.into_iter().partition(|disk| disk["boot"] == true);
        let named = |it: &Value| (text(&it["deviceName"]).to_owned(), disk(it));
        let hidden = |key| Hidden { digest: mark.note(key).to_owned(), ..Hidden::default() };
        Self {
            machine_type: last(&item["machineType"]).to_owned(),
            boot_disk: boot.first().copied().map(disk).unwrap_or_default(),
            disks: others.into_iter().map(named).collect(),
            local_ssds: local.iter().map(|disk| text(&disk["interface"]).to_owned()).collect(),
            interfaces: entries(&item["networkInterfaces"])
                .map(|it| interface(project, it))
                .collect(),
            service_account: entries(&item["serviceAccounts"])
                .next()
                .map(|it| account(project, it)),
            labels: users_labels(item),
            network_tags: strings(&item["tags"]["items"]),
            user_data: WriteOnly::stored(mark.note(USER_DATA)),
            ssh_keys: WriteOnly::stored(mark.note(SSH_KEYS)),
            metadata: hidden(METADATA),
            resource_manager_tags: hidden(TAGS),
            roll_hash: text(&item["labels"][ROLL_LABEL]).to_owned(),
            options: options(item),
        }
    }
}

fn options(item: &Value) -> Options {
    let mut options = Options::deserialize(item).unwrap_or_default();
    for gpu in &mut options.guest_accelerators {
        gpu.accelerator_type = last(&gpu.accelerator_type.as_str().into()).to_owned();
    }
    options
}

fn disk(item: &Value) -> NewDisk {
    let (source, key) = (&item["initializeParams"], &item["diskEncryptionKey"]);
    let key = optional_text(&key["kmsKeyName"]).map(|name| DiskKey {
        kms_key_name: name.split("/cryptoKeyVersions/").next().map(str::to_owned),
        kms_key_service_account: optional_text(&key["kmsKeyServiceAccount"]),
        ..DiskKey::default()
    });
    NewDisk {
        size_gb: number(&source["diskSizeGb"]).or(number(&item["diskSizeGb"])).unwrap_or_default(),
        disk_type: last(&source["diskType"]).to_owned(),
        image: optional_text(&source["sourceImage"]),
        iops: number(&source["provisionedIops"]),
        throughput: number(&source["provisionedThroughput"]),
        auto_delete: item["autoDelete"] == true,
        labels: users_labels(source),
        key,
        storage_pool: optional_text(&source["storagePool"]),
    }
}

fn interface(project: &Project, item: &Value) -> Interface {
    Interface {
        subnet: project.reference(&item["subnetwork"]),
        public_ip: entries(&item["accessConfigs"]).next().is_some(),
        nic_type: optional_text(&item["nicType"]),
        alias_ip_ranges: Vec::deserialize(&item["aliasIpRanges"]).unwrap_or_default(),
    }
}

/// An account of ours is read as a reference, so that it is deleted after the machine.
fn account(project: &Project, item: &Value) -> Account {
    let email = text(&item["email"]);
    let email = match project.reach.accounts.contains(email) {
        true => Ref::<ServiceAccount>::named(ServiceAccount::name_of(email)).output("email"),
        false => email.into(),
    };
    Account { email, scopes: strings(&item["scopes"]) }
}
