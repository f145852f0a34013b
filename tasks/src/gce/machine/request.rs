//! A machine as the body of a request.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use cloudup_engine::{Kind, Step, Text};
use serde_json::{Value, json};

use super::{DiskKey, Interface, LOCAL_SSD, Machine, NewDisk, StringMap};
use crate::gce::{
    Identity, Name, Project,
    mark::{Mark, ROLL_LABEL, TEMPLATE_LABEL},
    resource::merged,
};

pub(super) const USER_DATA: &str = "user-data";
pub(super) const SSH_KEYS: &str = "ssh-keys";
pub(super) const METADATA: &str = "metadata";
pub(super) const TAGS: &str = "resource-manager-tags";

#[derive(Clone, Copy)]
pub enum Destination<'a> {
    Template(&'a str),
    Instance(Name<'a>),
}

impl Destination<'_> {
    /// A template takes the bare name of a machine, disk or GPU type, and an instance its path.
    fn type_name(self, project: &Project, collection: &str, short: &str) -> String {
        match self {
            Self::Template(_) => short.to_owned(),
            Self::Instance(name) => Name { short, ..name }.path(&project.id, collection),
        }
    }
}

impl Machine {
    /// Adds the digests of what a list does not bring back.
    pub(in crate::gce) fn noted_in(&self, mark: Mark) -> Mark {
        mark.with(USER_DATA, self.user_data.fingerprint())
            .with(SSH_KEYS, self.ssh_keys.fingerprint())
            .with(METADATA, &self.metadata.digest)
            .with(TAGS, &self.resource_manager_tags.digest)
    }

    pub(in crate::gce) fn all_metadata(&self) -> BTreeMap<&str, Text> {
        let own = [(USER_DATA, &self.user_data), (SSH_KEYS, &self.ssh_keys)].into_iter();
        let own = own.map(|(key, it)| (key, it.text().clone())).filter(|(_, it)| !it.is_empty());
        let given = self.metadata.entries.iter();
        given.map(|(key, value)| (key.as_str(), value.as_str().into())).chain(own).collect()
    }

    pub(in crate::gce) fn all_labels(&self, identity: &Identity, to: Destination<'_>) -> StringMap {
        let mut labels = self.labels.clone();
        labels.extend(identity.labels());
        labels.insert(ROLL_LABEL.into(), self.roll_hash.clone());
        if let Destination::Template(name) = to {
            labels.insert(TEMPLATE_LABEL.into(), name.into());
        }
        labels
    }

    /// The fields that an instance and a template's `properties` share, but for disks and
    /// interfaces.
    pub(in crate::gce) async fn body<T: Kind<Cloud = Project>>(
        &self,
        step: &Step<'_, T>,
        to: Destination<'_>,
    ) -> Result<Value> {
        let project = step.cloud;
        let mut metadata = Vec::new();
        for (key, text) in self.all_metadata() {
            metadata.push(json!({"key": key, "value": step.resolve(&text).await?}));
        }
        let mut accounts = Vec::new();
        if let Some(account) = &self.service_account {
            let email = step.resolve(&account.email).await?;
            accounts.push(json!({"email": email, "scopes": account.scopes}));
        }
        let mut options = self.options.clone();
        for gpu in &mut options.guest_accelerators {
            gpu.accelerator_type = to.type_name(project, "acceleratorTypes", &gpu.accelerator_type);
        }
        let tags = json!({"resourceManagerTags": self.resource_manager_tags.entries});
        let tags =
            if matches!(to, Destination::Template(_)) { tags } else { json!({"params": tags}) };
        let body = json!({
            "machineType": to.type_name(project, "machineTypes", &self.machine_type),
            "serviceAccounts": accounts,
            "labels": self.all_labels(&project.identity, to),
            "tags": {"items": self.network_tags},
            "metadata": {"items": metadata},
        });
        Ok(merged(merged(body, tags), json!(options)))
    }

    pub(in crate::gce) fn disks_body(
        &self,
        project: &Project,
        to: Destination<'_>,
    ) -> Result<Vec<Value>> {
        let mut disks = vec![self.disk_body(project, to, None, &self.boot_disk)?];
        for (device, disk) in &self.disks {
            disks.push(self.disk_body(project, to, Some(device), disk)?);
        }
        disks.extend(self.local_ssds.iter().map(|interface| {
            json!({
                "type": "SCRATCH",
                "interface": interface,
                "autoDelete": true,
                "initializeParams": {"diskType": to.type_name(project, "diskTypes", LOCAL_SSD)},
            })
        }));
        Ok(disks)
    }

    /// Google attaches an existing disk of this name instead of making one. So the next machine
    /// gets the same data disk, but never a boot disk that is out of date.
    pub(in crate::gce) fn kept_name(&self, instance: Name<'_>, device: Option<&str>) -> String {
        let digest =
            cloudup_engine::digest_of(&(instance.short, device.unwrap_or(&self.roll_hash)));
        format!("{:.54}-{digest:.8}", instance.short)
    }

    /// The disks that outlive the machine, each with its device name.
    pub(in crate::gce) fn kept_disks(&self) -> Vec<(Option<&str>, &NewDisk)> {
        let named = self.disks.iter().map(|(device, disk)| (Some(device.as_str()), disk));
        named.chain([(None, &self.boot_disk)]).filter(|(_, disk)| !disk.auto_delete).collect()
    }

    /// The boot disk is the one without a device name.
    fn disk_body(
        &self,
        project: &Project,
        to: Destination<'_>,
        device: Option<&str>,
        disk: &NewDisk,
    ) -> Result<Value> {
        let name = match to {
            Destination::Instance(it) if !disk.auto_delete => Some(self.kept_name(it, device)),
            _ => None,
        };
        Ok(json!({
            "type": "PERSISTENT",
            "boot": device.is_none(),
            "deviceName": device,
            "autoDelete": disk.auto_delete,
            "diskEncryptionKey": disk.key.as_ref().map(|key| key.body(project)).transpose()?,
            "initializeParams": {
                "diskName": name,
                "diskSizeGb": disk.size_gb.to_string(),
                "diskType": to.type_name(project, "diskTypes", &disk.disk_type),
                "sourceImage": disk.image,
                "provisionedIops": disk.iops.map(|iops| iops.to_string()),
                "provisionedThroughput": disk.throughput.map(|speed| speed.to_string()),
                "storagePool": disk.storage_pool,
                "labels": disk.all_labels(&project.identity),
                "resourceManagerTags": self.resource_manager_tags.entries,
            },
        }))
    }
}

impl NewDisk {
    /// A disk that outlives its machine must show whose it is.
    pub(in crate::gce) fn all_labels(&self, identity: &Identity) -> StringMap {
        let marks = identity.labels().into_iter().filter(|_| !self.auto_delete);
        self.labels.clone().into_iter().chain(marks).collect()
    }
}

impl Interface {
    /// The network follows from the subnet.
    pub(in crate::gce) fn body(
        &self,
        project: &Project,
        internal: Option<&str>,
        public: Option<&str>,
    ) -> Value {
        let access = json!([{"type": "ONE_TO_ONE_NAT", "name": "external-nat", "natIP": public}]);
        json!({
            "subnetwork": project.link(&self.subnet),
            "networkIP": internal,
            "accessConfigs": self.public_ip.then_some(access),
            "nicType": self.nic_type,
            "aliasIpRanges": self.alias_ip_ranges,
        })
    }
}

impl DiskKey {
    pub fn variables(&self) -> impl Iterator<Item = &String> {
        self.raw_key_env.iter().chain(&self.rsa_encrypted_key_env)
    }

    pub(in crate::gce) fn body(&self, project: &Project) -> Result<Value> {
        let supplied = |variable: &Option<String>| {
            let read = |name: &String| {
                let key = project.environment.get(name).map(str::trim);
                key.with_context(|| format!("{name} is not set, and should hold the disk's key"))
            };
            variable.as_ref().map(read).transpose()
        };
        Ok(json!({
            "kmsKeyName": self.kms_key_name,
            "kmsKeyServiceAccount": self.kms_key_service_account,
            "rawKey": supplied(&self.raw_key_env)?,
            "rsaEncryptedKey": supplied(&self.rsa_encrypted_key_env)?,
        }))
    }
}
