//! The one description of a machine, which feeds both templates and single instances.

mod read;
mod request;

use std::collections::{BTreeMap, BTreeSet};

use cloudup_engine::{Lookup, Part, Ref, Text, Usage, WriteOnly, digest_of};
use serde::{Deserialize, Serialize, Serializer};

pub(super) use self::{read::FIELDS, request::Destination};
use super::{Catalog, Subnet};

pub type StringMap = BTreeMap<String, String>;

pub const LOCAL_SSD: &str = "local-ssd";
pub const LOCAL_SSD_GB: u32 = 375;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    pub machine_type: String,
    pub boot_disk: NewDisk,
    /// By device name.
    pub disks: BTreeMap<String, NewDisk>,
    /// The interface of each.
    #[serde(rename = "localSSDs")]
    pub local_ssds: Vec<String>,
    pub interfaces: Vec<Interface>,
    pub service_account: Option<Account>,
    pub labels: StringMap,
    pub network_tags: BTreeSet<String>,
    pub user_data: WriteOnly,
    pub ssh_keys: WriteOnly,
    /// Users keep scripts and passwords here.
    pub metadata: Hidden,
    /// Google never gives these back.
    pub resource_manager_tags: Hidden,
    pub roll_hash: String,
    #[serde(flatten)]
    pub options: Options,
}

/// What is sent and read back in the same shape.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    pub can_ip_forward: bool,
    pub min_cpu_platform: Option<String>,
    pub scheduling: Scheduling,
    pub guest_accelerators: Vec<Accelerator>,
    pub reservation_affinity: Option<Reservation>,
    pub shielded_instance_config: Option<Shielded>,
    pub confidential_instance_config: Option<Confidential>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduling {
    pub provisioning_model: String,
    pub preemptible: bool,
    pub instance_termination_action: Option<String>,
    pub on_host_maintenance: String,
    pub automatic_restart: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Accelerator {
    pub accelerator_type: String,
    pub accelerator_count: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reservation {
    pub consume_reservation_type: String,
    pub key: Option<String>,
    pub values: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Shielded {
    pub enable_secure_boot: bool,
    pub enable_vtpm: bool,
    pub enable_integrity_monitoring: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Confidential {
    pub enable_confidential_compute: bool,
    pub confidential_instance_type: String,
}

/// A persistent disk that is made with its machine.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewDisk {
    pub size_gb: u32,
    #[serde(rename = "type")]
    pub disk_type: String,
    pub image: Option<String>,
    pub iops: Option<u32>,
    pub throughput: Option<u32>,
    pub auto_delete: bool,
    pub labels: StringMap,
    pub key: Option<DiskKey>,
    pub storage_pool: Option<String>,
}

/// A customer-supplied key is named by the variable that holds it, and read only for the request.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DiskKey {
    pub kms_key_name: Option<String>,
    pub kms_key_service_account: Option<String>,
    pub raw_key_env: Option<String>,
    pub rsa_encrypted_key_env: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Interface {
    pub subnet: Ref<Subnet>,
    #[serde(rename = "publicIP")]
    pub public_ip: bool,
    pub nic_type: Option<String>,
    #[serde(rename = "aliasIPRanges")]
    pub alias_ip_ranges: Vec<AliasRange>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AliasRange {
    pub ip_cidr_range: String,
    pub subnetwork_range_name: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Account {
    pub email: Text,
    pub scopes: BTreeSet<String>,
}

/// A map that plans compare and show by its digest.
#[derive(Clone, Default)]
pub struct Hidden {
    pub entries: StringMap,
    digest: String,
}

impl Hidden {
    pub fn new(entries: StringMap) -> Self {
        let digest = (!entries.is_empty()).then(|| format!("{:.16}", digest_of(&entries)));
        Self { entries, digest: digest.unwrap_or_default() }
    }

    /// Gives a key that is not set a value that, like [`Part::Stock`], is no part of the digest.
    pub fn add_stock(&mut self, key: &str, value: &str) {
        self.entries.entry(key.into()).or_insert_with(|| value.into());
    }
}

impl Serialize for Hidden {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (!self.digest.is_empty()).then(|| WriteOnly::stored(&self.digest)).serialize(serializer)
    }
}

/// Bookkeeping that a step needs and that is no part of a plan.
#[derive(Clone, Debug, Default)]
pub struct Unshown<T>(pub T);

impl<T> Serialize for Unshown<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_none()
    }
}

impl Machine {
    pub fn persistent_disks(&self) -> impl Iterator<Item = &NewDisk> {
        [&self.boot_disk].into_iter().chain(self.disks.values())
    }

    /// The values that other resources put into the user data, each once.
    pub fn inputs(&self) -> Text {
        let parts = self.user_data.text().parts().iter();
        let outputs: BTreeSet<_> = parts.filter(|it| matches!(it, Part::Output { .. })).collect();
        outputs.into_iter().fold(Text::default(), |all, part| all.then(part.clone()).then(" "))
    }

    pub(super) fn headline(&self) -> String {
        let mut words = format!("{}, {} GB", self.machine_type, self.boot_disk.size_gb);
        for gpu in &self.options.guest_accelerators {
            words += &format!(", {} × {}", gpu.accelerator_count, gpu.accelerator_type);
        }
        if self.options.scheduling.provisioning_model == "SPOT" { words + ", spot" } else { words }
    }

    pub(super) fn usage(&self, lookup: &Lookup<'_>) -> Usage {
        let offline = Catalog::default();
        let catalog = lookup.snapshot.fact::<Catalog>().unwrap_or(&offline);
        let local = self.local_ssds.iter().map(|_| LOCAL_SSD_GB);
        let disks = self.persistent_disks().map(|disk| disk.size_gb).chain(local);
        Usage {
            machines: 1,
            vcpus: catalog.vcpus(&self.machine_type).into(),
            gpus: catalog.gpus(self).iter().map(|gpu| u64::from(gpu.accelerator_count)).sum(),
            disk_gb: disks.map(u64::from).sum(),
            ..Usage::default()
        }
    }
}
