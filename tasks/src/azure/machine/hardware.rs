//! What a machine is made of. A standalone machine's `properties` and a scale set's
//! `virtualMachineProfile` say it in nearly the same words.

use std::collections::BTreeSet;

use cloudup_clouds::azure::Id;
use cloudup_engine::{Auto, Lookup, Usage};
use serde::Serialize;
use serde_json::{Value, json};

use super::{DataDisk, Image, OsDisk, Plan, Security, Spot};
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

impl Hardware {
    pub(super) fn read(resource: &Value, profile: &Value, size: &str) -> Self {
        let made =
            profile.items(DATA_DISKS).iter().filter(|it| it.text("/createOption") != "Attach");
        let mut data_disks: Vec<DataDisk> = made.map(DataDisk::read).collect();
        data_disks.sort_by_key(|disk| disk.lun);
        let notice = profile.at(NOTICE).text("/notBeforeTimeout");
        let notice = notice.trim_start_matches("PT").trim_end_matches('M').parse().ok();
        Self {
            size: size.to_owned(),
            image: Image::read(profile.at(IMAGE)),
            plan: Plan::read(resource.at("/plan")),
            os_disk: OsDisk::read(profile.at(OS_DISK)),
            data_disks,
            ultra_ssd: resource.is_on(ULTRA),
            spot: Spot::read(profile),
            security: Security::read(profile),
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
        profile.set(IMAGE, self.image.written());
        profile.set(OS_DISK, self.os_disk.written_over(profile.at(OS_DISK)));
        profile.set(DATA_DISKS, self.data_disks.iter().map(DataDisk::written).collect::<Vec<_>>());
        if let Some(spot) = &self.spot {
            spot.write(&mut profile);
        }
        self.security.write(&mut profile);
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
