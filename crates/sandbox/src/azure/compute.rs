//! Disks, standalone machines, and the profile that machines and scale sets share.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    Azure, Call, Hidden,
    catalog::{CORE_QUOTA, Size, cores_of},
    documents::{at, items, items_mut, key, references, set, set_default, take, text},
    failure::{Answer, Failure, require},
    operations::Work,
    route::{Type, leading},
};
use crate::{Fault, Reply};

const FIXED_IN_PROFILE: [&str; 7] = [
    "/priority",
    "/evictionPolicy",
    "/osProfile/adminUsername",
    "/osProfile/computerNamePrefix",
    "/securityProfile/securityType",
    "/storageProfile/osDisk/diffDiskSettings/option",
    "/storageProfile/osDisk/managedDisk/storageAccountType",
];
const RESERVED_USERS: [&str; 8] =
    ["administrator", "admin", "root", "user", "test", "guest", "backup", "sys"];

impl Azure {
    pub(super) fn admit_disk(&mut self, new: &mut Value, old: &Value) -> Answer<()> {
        let size = |disk: &Value| at(disk, "/properties/diskSizeGB").as_u64();
        let is_whole =
            size(new).is_some() && !text(new, "/properties/creationData/createOption").is_empty();
        require(is_whole, "InvalidParameter", "A disk needs diskSizeGB and creationData.")?;
        require(
            size(new) >= size(old),
            "InvalidParameter",
            "Disks or snapshot cannot be resized down.",
        )?;
        if !old.is_null() && old["zones"] != new["zones"] {
            return Err(Failure::unchangeable("zones"));
        }
        set_default(new, "/sku/name", json!("Standard_LRS"));
        let is_tunable = matches!(text(new, "/sku/name"), "UltraSSD_LRS" | "PremiumV2_LRS");
        for (name, default) in [("diskIOPSReadWrite", 500), ("diskMBpsReadWrite", 100)] {
            let path = format!("/properties/{name}");
            let is_untouched = at(new, &path).is_null() || at(new, &path) == at(old, &path);
            let message =
                format!("{name} can be set only on UltraSSD_LRS and PremiumV2_LRS disks.");
            require(is_tunable || is_untouched, "InvalidParameter", message)?;
            set_default(new, &path, json!(default));
        }
        let id = old.pointer("/properties/uniqueId").cloned();
        set(new, "/properties/uniqueId", id.unwrap_or_else(|| json!(self.guid())));
        take(new, "/managedBy");
        Ok(())
    }

    pub(super) fn admit_machine(
        &mut self,
        new: &mut Value,
        old: &Value,
        hidden: &mut Hidden,
        call: &Call<'_>,
    ) -> Answer<()> {
        let size = Size::named(text(new, "/properties/hardwareProfile/vmSize"))?;
        let before = hidden.custom_data.clone();
        admit_profile(&mut new["properties"], &old["properties"], hidden)?;
        if !old.is_null() && before != hidden.custom_data {
            return Err(Failure::unchangeable("osProfile.customData"));
        }
        let image = "/properties/storageProfile/imageReference";
        for path in ["/zones", image] {
            if !old.is_null() && at(new, path) != at(old, path) {
                return Err(Failure::unchangeable(path));
            }
        }
        let interfaces = items(new, "/properties/networkProfile/networkInterfaces");
        require(
            !interfaces.is_empty(),
            "InvalidParameter",
            "A machine needs a network interface.",
        )?;
        for interface in interfaces.iter().filter_map(|it| self.resources.get(&key(it, "/id"))) {
            check_acceleration(interface, &size)?;
        }
        self.check_attachments(new)?;
        self.check_quota(new, old, call)?;
        self.assign_identities(new, old)?;
        let id = old.pointer("/properties/vmId").cloned();
        set(new, "/properties/vmId", id.unwrap_or_else(|| json!(self.guid())));
        self.make_disks(new);
        Ok(())
    }

    fn check_attachments(&self, machine: &Value) -> Answer<()> {
        let attached = items(machine, "/properties/storageProfile/dataDisks").iter();
        for id in attached
            .filter(|it| it["createOption"] == "Attach")
            .map(|it| key(it, "/managedDisk/id"))
        {
            let missing = || Failure::new(404, "NotFound", format!("Disk {id} is not found."));
            let disk = self.resources.get(&id).ok_or_else(missing)?;
            let message = format!("Disk {id} is not in the zone of the machine.");
            let is_near =
                disk["zones"] == machine["zones"] || text(disk, "/sku/name").ends_with("ZRS");
            require(is_near, "BadRequest", message)?;
        }
        let parts = references(machine).into_iter();
        for id in parts.filter(|id| id.contains("/disks/") || id.contains("/networkinterfaces/")) {
            if let Some(user) =
                self.machine_with_disk(&id).filter(|user| user["id"] != machine["id"])
            {
                let message = format!("{id} is already attached to {}.", user["id"]);
                return Err(Failure::new(409, "OperationNotAllowed", message));
            }
        }
        Ok(())
    }

    /// The disks that a machine makes for itself are resources too, and start with its tags.
    fn make_disks(&mut self, machine: &mut Value) {
        let outside = machine.clone();
        let (name, id) = (text(&outside, "/name"), text(&outside, "/id"));
        let group = leading(id, 4);
        let (subscription, group) = group.rsplit_once('/').unwrap_or_default();
        let disks =
            format!("{subscription}/{}/providers/Microsoft.Compute/disks", group.to_uppercase());
        let mut make = |disk: &mut Value, purpose: &str| {
            if disk["createOption"] == "Attach" || !disk["diffDiskSettings"].is_null() {
                return;
            }
            let guid = text(&outside, "/properties/vmId").replace('-', "");
            let name = format!("{name}_{purpose}_{guid}");
            set_default(disk, "/managedDisk/id", json!(format!("{disks}/{name}")));
            set_default(disk, "/name", json!(name));
            self.resources.entry(key(disk, "/managedDisk/id")).or_insert(json!({
                "id": disk["managedDisk"]["id"],
                "name": name,
                "type": Type::Disk.name(),
                "location": outside["location"],
                "tags": outside["tags"],
                "sku": {"name": disk["managedDisk"]["storageAccountType"]},
                "properties": {
                    "creationData": {"createOption": disk["createOption"]},
                    "diskSizeGB": disk["diskSizeGB"],
                    "provisioningState": "Succeeded",
                },
            }));
        };
        make(&mut machine["properties"]["storageProfile"]["osDisk"], "OsDisk_1");
        for disk in items_mut(machine, "/properties/storageProfile/dataDisks") {
            make(disk, &format!("disk{}", disk["lun"]));
        }
    }

    /// A disk outlives its machine unless it asked not to.
    pub(super) fn release_disks(&mut self, machine: &str) {
        let Some(machine) = self.resources.get(machine) else { return };
        let storage = &machine["properties"]["storageProfile"];
        let disks = items(storage, "/dataDisks").iter().chain([&storage["osDisk"]]);
        let going = disks.filter(|disk| disk["deleteOption"] == "Delete");
        for disk in going.map(|disk| key(disk, "/managedDisk/id")).collect::<Vec<_>>() {
            self.resources.remove(&disk);
        }
    }

    pub(super) fn machine_with_disk(&self, disk: &str) -> Option<&Value> {
        let machines = self.resources.values().filter(|it| Type::of(it) == Type::Machine);
        machines.into_iter().find(|machine| references(machine).iter().any(|id| id == disk))
    }

    pub(super) fn check_quota(&self, new: &Value, old: &Value, call: &Call<'_>) -> Answer<()> {
        let used = self.cores_in_use(&leading(&key(new, "/id"), 2), text(new, "/location"));
        let more = cores_of(new).saturating_sub(cores_of(old));
        let limit = if call.fault == Some(Fault::Quota) { used } else { CORE_QUOTA };
        if more == 0 || used.saturating_add(more) <= limit {
            return Ok(());
        }
        let message = format!(
            "Operation results in exceeding quota limits of Core. Maximum allowed: {limit}, \
             Current in use: {used}, Additional requested: {more}."
        );
        Err(Failure::new(409, "OperationNotAllowed", message))
    }

    pub(super) fn instance_view(&self, resource: &Value) -> Value {
        let state = key(resource, "/properties/provisioningState");
        let hidden = self.hidden.get(&key(resource, "/id")).cloned().unwrap_or_default();
        let provisioning = match hidden.failure {
            Some(Failure { code, message, .. }) if state == "failed" => {
                json!({"code": format!("ProvisioningState/failed/{code}"), "level": "Error", "message": message})
            }
            _ => json!({"code": format!("ProvisioningState/{state}"), "level": "Info"}),
        };
        let has_no_host = text(&provisioning, "/code").ends_with("AllocationFailed");
        let power = match state.as_str() {
            "creating" => "starting",
            _ if hidden.is_stopped || has_no_host => "deallocated",
            _ => "running",
        };
        json!({"statuses": [provisioning, {"code": format!("PowerState/{power}"), "level": "Info"}]})
    }

    /// The actions of a machine, whether standalone or in a scale set.
    pub(super) fn below_machine(&mut self, key: &str, path: &[&str], call: &Call<'_>) -> Answer {
        let missing = || Failure::new(404, "NotFound", "The entity was not found.");
        let machine = self.resources.get(key).ok_or_else(missing)?;
        match (call.request.method.as_str(), path) {
            ("GET", []) => Ok(Reply::new(200, self.view(machine))),
            ("GET", ["instanceview"]) => Ok(Reply::new(200, self.instance_view(machine))),
            ("POST", ["retrievebootdiagnosticsdata"]) => super::boot_log::link(key, machine, call),
            ("POST", [action @ ("deallocate" | "start")]) => {
                self.hidden.entry(key.to_owned()).or_default().is_stopped = *action == "deallocate";
                Ok(self.start(key, Work::Write, Reply::new(202, Value::Null), call))
            }
            _ => Err(Failure::unserved(call.request)),
        }
    }
}

pub fn check_acceleration(interface: &Value, size: &Size) -> Answer<()> {
    let is_asked = interface["properties"]["enableAcceleratedNetworking"] == true;
    let code = "VMSizeIsNotPermittedToEnableAcceleratedNetworking";
    require(!is_asked || size.can_accelerate(), code, "The size has no accelerated networking.")
}

/// A machine's properties, or a scale set's `virtualMachineProfile`.
pub fn admit_profile(profile: &mut Value, old: &Value, hidden: &mut Hidden) -> Answer<()> {
    check_login(profile)?;
    invalid(at(profile, "/storageProfile/imageReference").is_object(), "An image is required.")?;
    invalid(at(profile, "/storageProfile/osDisk").is_object(), "An OS disk is required.")?;

    if let Some(data) = take(profile, "/osProfile/customData") {
        let bytes = BASE64_STANDARD.decode(text(&data, "")).ok().filter(|it| it.len() <= 65_535);
        invalid(
            bytes.is_some(),
            "Custom data must be in Base64 encoding and at most 65535 bytes.",
        )?;
        hidden.custom_data = bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    }
    let is_ephemeral = at(profile, "/storageProfile/osDisk/diffDiskSettings").is_object();
    admit_disks(profile, is_ephemeral)?;
    if profile["priority"] == "Spot" {
        invalid(
            !is_ephemeral || profile["evictionPolicy"] == "Delete",
            "An ephemeral spot machine must be deleted on eviction.",
        )?;
        set_default(profile, "/evictionPolicy", json!("Deallocate"));
        set_default(profile, "/billingProfile/maxPrice", json!(-1.0));
    }
    set_default(profile, "/osProfile/secrets", json!([]));
    set_default(profile, "/osProfile/linuxConfiguration/provisionVMAgent", json!(true));
    match FIXED_IN_PROFILE.iter().find(|path| !old.is_null() && at(profile, path) != at(old, path))
    {
        Some(path) => Err(Failure::unchangeable(&path.trim_start_matches('/').replace('/', "."))),
        None => Ok(()),
    }
}

fn check_login(profile: &Value) -> Answer<()> {
    let user = key(profile, "/osProfile/adminUsername");
    invalid(!user.is_empty(), "Required parameter 'adminUsername' is missing (null).")?;
    invalid(
        !RESERVED_USERS.contains(&user.as_str()),
        "The Admin Username specified is not allowed.",
    )?;
    let keys = items(profile, "/osProfile/linuxConfiguration/ssh/publicKeys");
    let has_password = at(profile, "/osProfile/adminPassword").is_string();
    invalid(
        !keys.is_empty() || has_password,
        "Authentication using either SSH or a password must be enabled.",
    )?;
    let home = format!("/home/{user}/.ssh/authorized_keys");
    invalid(
        keys.iter().all(|it| key(it, "/path") == home),
        "SSH keys must go to the user's authorized_keys.",
    )?;
    let is_known = |it: &Value| {
        ["ssh-rsa ", "ssh-ed25519 "].iter().any(|kind| text(it, "/keyData").starts_with(kind))
    };
    invalid(
        keys.iter().all(is_known),
        "The value of linuxConfiguration.ssh.publicKeys.keyData is invalid.",
    )
}

fn admit_disks(profile: &mut Value, is_ephemeral: bool) -> Answer<()> {
    let disk = &mut profile["storageProfile"]["osDisk"];
    invalid(
        !is_ephemeral || disk["caching"] == "ReadOnly",
        "An ephemeral OS disk needs ReadOnly caching.",
    )?;
    set_default(disk, "/osType", json!("Linux"));
    set_default(disk, "/caching", json!("None"));
    set_default(disk, "/diskSizeGB", json!(30));
    set_default(disk, "/managedDisk/storageAccountType", json!("Standard_LRS"));
    if is_ephemeral {
        set_default(disk, "/diffDiskSettings/placement", json!("CacheDisk"));
    }
    let mut slots = std::collections::BTreeSet::new();
    for disk in items_mut(profile, "/storageProfile/dataDisks") {
        let lun = disk["lun"].as_u64().filter(|lun| *lun < 64);
        invalid(
            lun.is_some_and(|lun| slots.insert(lun)),
            "Each data disk needs a LUN of its own.",
        )?;
        set_default(disk, "/caching", json!("None"));
    }
    Ok(())
}

fn invalid(holds: bool, message: &str) -> Answer<()> {
    require(holds, "InvalidParameter", message)
}
