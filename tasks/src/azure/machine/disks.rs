//! The disks that are made with a machine, and go with it.

use cloudup_clouds::azure::Id;
use cloudup_engine::Auto;
use serde::Serialize;
use serde_json::{Value, json};

use crate::azure::json::{Json, choose, link};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OsDisk {
    pub size_gb: u32,
    pub r#type: String,
    pub caching: Auto<String>,
    pub ephemeral: bool,
    pub placement: Auto<String>,
    pub encryption_set: Option<Id>,
    pub security_encryption: Option<String>,
    pub security_encryption_set: Option<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DataDisk {
    pub lun: u32,
    pub size_gb: u32,
    pub r#type: String,
    pub caching: Auto<String>,
    pub encryption_set: Option<Id>,
}

impl OsDisk {
    pub(super) fn read(disk: &Value) -> Self {
        let managed = disk.at("/managedDisk");
        Self {
            size_gb: disk.number("/diskSizeGB").unwrap_or_default(),
            r#type: managed.text("/storageAccountType").to_owned(),
            caching: disk.string("/caching").into(),
            ephemeral: disk.at("/diffDiskSettings").is_object(),
            placement: disk.string("/diffDiskSettings/placement").into(),
            encryption_set: managed.id("/diskEncryptionSet"),
            security_encryption: managed.string("/securityProfile/securityEncryptionType"),
            security_encryption_set: managed.id("/securityProfile/diskEncryptionSet"),
        }
    }

    pub(super) fn written_over(&self, current: &Value) -> Value {
        let mut disk = current.as_object().cloned().map_or(json!({}), Value::Object);
        disk.set("/createOption", "FromImage");
        disk.set("/diskSizeGB", self.size_gb);
        choose(&mut disk, "/caching", &self.caching);
        disk.set("/diffDiskSettings/option", self.ephemeral.then_some("Local"));
        choose(&mut disk, "/diffDiskSettings/placement", &self.placement);
        disk.set("/managedDisk/storageAccountType", &self.r#type);
        disk.set("/managedDisk/diskEncryptionSet", self.encryption_set.as_ref().map(link));
        disk.set("/managedDisk/securityProfile/securityEncryptionType", &self.security_encryption);
        let key = self.security_encryption_set.as_ref().map(link);
        disk.set("/managedDisk/securityProfile/diskEncryptionSet", key);
        disk
    }
}

impl DataDisk {
    pub(super) fn read(disk: &Value) -> Self {
        Self {
            lun: disk.number("/lun").unwrap_or_default(),
            size_gb: disk.number("/diskSizeGB").unwrap_or_default(),
            r#type: disk.text("/managedDisk/storageAccountType").to_owned(),
            caching: disk.string("/caching").into(),
            encryption_set: disk.id("/managedDisk/diskEncryptionSet"),
        }
    }

    pub(super) fn written(&self) -> Value {
        let mut disk =
            json!({"lun": self.lun, "createOption": "Empty", "diskSizeGB": self.size_gb});
        choose(&mut disk, "/caching", &self.caching);
        disk.set("/managedDisk/storageAccountType", &self.r#type);
        disk.set("/managedDisk/diskEncryptionSet", self.encryption_set.as_ref().map(link));
        disk
    }
}
