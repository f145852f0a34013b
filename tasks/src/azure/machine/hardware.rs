//! What a machine is made of. A standalone machine's `properties` and a scale set's
//! `virtualMachineProfile` say it in nearly the same words.

use std::collections::BTreeSet;

use cloudup_clouds::azure::Id;
use cloudup_engine::{Auto, Lookup, Usage};
use serde::Serialize;
use serde_json::{Value, json};

use crate::azure::{
    Catalog,
    json::{Json, link},
};

const IMAGE: &str = "/storageProfile/imageReference";
const OS_DISK: &str = "/storageProfile/osDisk";
pub const DATA_DISKS: &str = "/storageProfile/dataDisks";
const KEYS: &str = "/osProfile/linuxConfiguration/ssh/publicKeys";
const BOOT_LOG: &str = "/diagnosticsProfile/bootDiagnostics";
const NOTICE: &str = "/scheduledEventsProfile/terminateNotificationProfile";
const RESERVATION: &str = "/capacityReservation/capacityReservationGroup";
const ULTRA: &str = "/properties/additionalCapabilities/ultraSSDEnabled";
const MARKETPLACE: [&str; 4] = ["/publisher", "/offer", "/sku", "/version"];
/// The price that means "up to the regular price".
const ANY_PRICE: f64 = -1.0;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hardware {
    pub size: String,
    pub image: Image,
    pub plan: Option<Plan>,
    pub os_disk: OsDisk,
    /// In the order of their LUNs.
    pub data_disks: Vec<DataDisk>,
    pub ultra_ssd: bool,
    pub spot: Option<Spot>,
    pub security: Security,
    pub boot_diagnostics: bool,
    pub boot_diagnostics_storage: Option<String>,
    pub termination_notice_minutes: Option<u32>,
    pub capacity_reservation: Option<Id>,
    pub admin_user: String,
    pub ssh_keys: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Image {
    /// `publisher:offer:sku:version`
    Marketplace(String),
    /// A managed image, or one in a private, shared or community gallery.
    Id(Id),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Plan {
    pub publisher: String,
    pub product: String,
    pub name: String,
}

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

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Spot {
    pub max_price: Option<f64>,
    pub eviction_policy: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Security {
    /// Left to Azure, which picks trusted launch for some images.
    pub r#type: Auto<String>,
    pub secure_boot: Auto<bool>,
    pub vtpm: Auto<bool>,
    pub encryption_at_host: bool,
}

impl Hardware {
    pub(super) fn read(resource: &Value, profile: &Value, size: &str) -> Self {
        let made =
            profile.items(DATA_DISKS).iter().filter(|it| it.text("/createOption") != "Attach");
        let mut data_disks: Vec<DataDisk> = made.map(DataDisk::read).collect();
        data_disks.sort_by_key(|disk| disk.lun);
        let (security, plan) = (profile.at("/securityProfile"), resource.at("/plan"));
        let notice = profile.at(NOTICE).text("/notBeforeTimeout");
        let notice = notice.trim_start_matches("PT").trim_end_matches('M').parse().ok();
        Self {
            size: size.to_owned(),
            image: Image::read(profile.at(IMAGE)),
            plan: plan.string("/name").map(|name| Plan {
                publisher: plan.text("/publisher").to_owned(),
                product: plan.text("/product").to_owned(),
                name,
            }),
            os_disk: OsDisk::read(profile.at(OS_DISK)),
            data_disks,
            ultra_ssd: resource.is_on(ULTRA),
            spot: matches!(profile.text("/priority"), "Spot" | "Low").then(|| Spot {
                max_price: profile
                    .at("/billingProfile/maxPrice")
                    .as_f64()
                    .filter(|it| *it != ANY_PRICE),
                eviction_policy: profile.text("/evictionPolicy").to_owned(),
            }),
            security: Security {
                r#type: security.string("/securityType").into(),
                secure_boot: security.at("/uefiSettings/secureBootEnabled").as_bool().into(),
                vtpm: security.at("/uefiSettings/vTpmEnabled").as_bool().into(),
                encryption_at_host: security.is_on("/encryptionAtHost"),
            },
            boot_diagnostics: profile.at(BOOT_LOG).is_on("/enabled"),
            boot_diagnostics_storage: profile.at(BOOT_LOG).string("/storageUri"),
            termination_notice_minutes: notice.filter(|_| profile.at(NOTICE).is_on("/enable")),
            capacity_reservation: profile.id(RESERVATION),
            admin_user: profile.text("/osProfile/adminUsername").to_owned(),
            ssh_keys: profile
                .items(KEYS)
                .iter()
                .map(|it| it.text("/keyData").trim().to_owned())
                .collect(),
        }
    }

    /// Writes all but the size. `at` is the profile's path in the resource.
    pub(in crate::azure) fn write(&self, resource: &mut Value, at: &str) {
        resource.set("/plan", &self.plan);
        resource.switch(ULTRA, self.ultra_ssd);
        let mut profile = resource.at(at).as_object().cloned().map_or(json!({}), Value::Object);
        profile.set(IMAGE, self.image.reference());
        profile.set(OS_DISK, self.os_disk.written_over(profile.at(OS_DISK)));
        profile.set(DATA_DISKS, self.data_disks.iter().map(DataDisk::written).collect::<Vec<_>>());
        if let Some(spot) = &self.spot {
            profile.set("/priority", "Spot");
            profile.set("/evictionPolicy", &spot.eviction_policy);
            profile.set("/billingProfile/maxPrice", spot.max_price.unwrap_or(ANY_PRICE));
        }
        let security = &self.security;
        choose(&mut profile, "/securityProfile/securityType", &security.r#type);
        choose(
            &mut profile,
            "/securityProfile/uefiSettings/secureBootEnabled",
            &security.secure_boot,
        );
        choose(&mut profile, "/securityProfile/uefiSettings/vTpmEnabled", &security.vtpm);
        profile.switch("/securityProfile/encryptionAtHost", security.encryption_at_host);
        profile.set(BOOT_LOG, json!({"enabled": self.boot_diagnostics}));
        profile.set(&format!("{BOOT_LOG}/storageUri"), &self.boot_diagnostics_storage);
        let notice = self.termination_notice_minutes.map(|minutes| format!("PT{minutes}M"));
        profile.switch(&format!("{NOTICE}/enable"), notice.is_some());
        profile.set(&format!("{NOTICE}/notBeforeTimeout"), notice);
        profile.set(RESERVATION, self.capacity_reservation.as_ref().map(link));

        let path = format!("/home/{}/.ssh/authorized_keys", self.admin_user);
        let keys = self.ssh_keys.iter().map(|key| json!({"path": path, "keyData": key}));
        profile.set(KEYS, keys.collect::<Vec<_>>());
        profile.set("/osProfile/adminUsername", &self.admin_user);
        profile.set("/osProfile/linuxConfiguration/disablePasswordAuthentication", true);
        resource.set(at, profile);
    }

    /// Whether the two differ in something that a scale set keeps for life.
    pub(super) fn needs_another_scale_set_than(&self, found: &Self) -> bool {
        let differs = |wanted: &Auto<String>, found| wanted.get().is_some() && wanted != found;
        let fixed = |it: &'_ Self| {
            let OsDisk { r#type, ephemeral, security_encryption, .. } = it.os_disk.clone();
            let eviction = it.spot.as_ref().map(|spot| spot.eviction_policy.clone());
            (r#type, ephemeral, security_encryption, eviction, it.admin_user.clone())
        };
        fixed(self) != fixed(found)
            || differs(&self.security.r#type, &found.security.r#type)
            || differs(&self.os_disk.placement, &found.os_disk.placement)
    }

    pub(super) fn headline(&self) -> String {
        let spot = if self.spot.is_some() { ", spot" } else { "" };
        format!("{}, {} GB{spot}", self.size, self.os_disk.size_gb)
    }

    pub(super) fn usage(&self, lookup: &Lookup<'_>) -> Usage {
        let cores = lookup.snapshot.fact::<Catalog>().and_then(|it| it.cores(&self.size));
        let disks = self.data_disks.iter().map(|disk| disk.size_gb);
        let disks = disks.chain((!self.os_disk.ephemeral).then_some(self.os_disk.size_gb));
        Usage {
            machines: 1,
            vcpus: cores.unwrap_or_default().into(),
            disk_gb: disks.map(u64::from).sum(),
            ..Usage::default()
        }
    }
}

/// Leaves Azure's choice in place.
pub fn choose(value: &mut Value, path: &str, choice: &Auto<impl Serialize>) {
    if let Auto::Is(chosen) = choice {
        value.set(path, chosen);
    }
}

impl Image {
    pub fn new(written: &str) -> Self {
        match written.starts_with('/') {
            true => Self::Id(Id::new(written)),
            false => Self::Marketplace(written.to_owned()),
        }
    }

    pub(super) fn read(reference: &Value) -> Self {
        let fields = ["/id", "/sharedGalleryImageId", "/communityGalleryImageId"];
        let id = fields.into_iter().find_map(|field| reference.string(field));
        Self::new(&id.unwrap_or_else(|| MARKETPLACE.map(|part| reference.text(part)).join(":")))
    }

    fn reference(&self) -> Value {
        let is_in = |id: &Id, gallery| id.is_within(&Id::new(gallery));
        match self {
            Self::Id(id) if is_in(id, "/sharedGalleries") => {
                json!({"sharedGalleryImageId": id.as_str()})
            }
            Self::Id(id) if is_in(id, "/communityGalleries") => {
                json!({"communityGalleryImageId": id.as_str()})
            }
            Self::Id(id) => link(id),
            Self::Marketplace(urn) => {
                let mut reference = json!({});
                MARKETPLACE
                    .iter()
                    .zip(urn.split(':'))
                    .for_each(|(path, it)| reference.set(path, it));
                reference
            }
        }
    }
}

impl OsDisk {
    fn read(disk: &Value) -> Self {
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

    fn written_over(&self, current: &Value) -> Value {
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
    fn read(disk: &Value) -> Self {
        Self {
            lun: disk.number("/lun").unwrap_or_default(),
            size_gb: disk.number("/diskSizeGB").unwrap_or_default(),
            r#type: disk.text("/managedDisk/storageAccountType").to_owned(),
            caching: disk.string("/caching").into(),
            encryption_set: disk.id("/managedDisk/diskEncryptionSet"),
        }
    }

    fn written(&self) -> Value {
        let mut disk =
            json!({"lun": self.lun, "createOption": "Empty", "diskSizeGB": self.size_gb});
        choose(&mut disk, "/caching", &self.caching);
        disk.set("/managedDisk/storageAccountType", &self.r#type);
        disk.set("/managedDisk/diskEncryptionSet", self.encryption_set.as_ref().map(link));
        disk
    }
}
