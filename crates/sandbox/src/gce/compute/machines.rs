//! The description of a machine, which templates and instances share.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    catalog,
    paths::{self, check_labels},
    projects::charge,
    store::Resource,
};
use crate::gce::{
    Gce,
    error::{Error, Result, require},
    json::{fill, find, fingerprint, list, list_mut, number, set, take, text, visit},
};

const LARGEST_VALUE: usize = 256 << 10;
const LARGEST_METADATA: usize = 512 << 10;
const LOCAL_SSD_GB: i64 = 375;

pub fn template(gce: &mut Gce, path: &str, resource: &mut Resource) -> Result<()> {
    let mut machine = take(&mut resource.body, "properties");
    if text(&machine["machineType"]).contains('/') {
        return Err(Error::new(503, "internalError", "Internal error. Please try again.").late());
    }
    for field in ["disks.initializeParams.diskType", "guestAccelerators.acceleratorType"] {
        if let Some(url) = find(&machine, field).into_iter().find(|it| text(it).contains('/')) {
            return Err(Error::invalid(field, url, "A template takes a name, not a URL."));
        }
    }
    for field in ["disks.diskEncryptionKey.rawKey", "disks.diskEncryptionKey.rsaEncryptedKey"] {
        if !find(&machine, field).is_empty() {
            return Err(Error::bad_request("Templates do not store customer-supplied keys."));
        }
    }
    gce.describe_machine(path, &mut machine)?;
    for image in find(&machine, "disks.initializeParams.sourceImage") {
        gce.source_image(path, image)?;
    }
    fill(&mut resource.body, json!({"description": "", "properties": machine}));
    resource.charges.push(charge(path, "INSTANCE_TEMPLATES", 1));
    Ok(())
}

impl Gce {
    /// A template's names become URLs in the machine's zone.
    pub(super) fn machine_from(&self, template: &str, machine: &str) -> Result {
        let mut body = self.store.get(template)?.body["properties"].clone();
        for (field, collection) in [
            ("machineType", "machineTypes"),
            ("disks.initializeParams.diskType", "diskTypes"),
            ("guestAccelerators.acceleratorType", "acceleratorTypes"),
            ("disks.source", "disks"),
        ] {
            visit(&mut body, field, &mut |name| {
                *name = format!("{}/{collection}/{}", paths::scope(machine), text(name)).into();
                Ok::<_, Error>(())
            })?;
        }
        Ok(body)
    }

    /// Checks the description and adds its defaults. Gives the machine's type.
    pub(super) fn describe_machine(&mut self, path: &str, machine: &mut Value) -> Result {
        let name = paths::name(text(&machine["machineType"])).to_owned();
        let why = format!("Machine type with name '{name}' does not exist.");
        let size = catalog::machine_type(&name)
            .ok_or_else(|| Error::invalid("resource.machineType", &machine["machineType"], &why))?;
        let series = name.split('-').next().unwrap_or_default();
        check_labels(machine)?;
        let tags = list(&machine["tags"]["items"]);
        require(tags.len() <= 64, machine, "tags", "At most 64 tags are allowed.")?;
        tags.iter().try_for_each(|tag| paths::check_name("tags.items", tag))?;
        let accounts = list(&machine["serviceAccounts"]).len();
        require(accounts <= 1, machine, "serviceAccounts", "At most one is allowed.")?;
        metadata(machine)?;
        scheduling(machine, series, size["accelerators"].is_array())?;
        disks(machine, series)?;
        let has_interface = machine["networkInterfaces"].is_array();
        require(has_interface, machine, "networkInterfaces", "At least one must be specified.")?;
        for (index, interface) in list_mut(machine, "networkInterfaces").iter_mut().enumerate() {
            self.interface(path, index, interface)?;
        }
        Ok(size)
    }

    fn interface(&mut self, path: &str, index: usize, interface: &mut Value) -> Result<()> {
        let is_new = interface["fingerprint"].is_null();
        fill(interface, json!({"kind": "compute#networkInterface", "name": format!("nic{index}")}));
        if interface["subnetwork"].is_null() {
            fill(interface, json!({"network": "global/networks/default"}));
        }
        for (field, collection) in [("network", "networks"), ("subnetwork", "subnetworks")] {
            if is_new && !interface[field].is_null() {
                let target = self.refer(path, (field, collection), &interface[field])?;
                set(interface, field, paths::link(&target));
            }
        }
        if let Some(Resource { body, .. }) = self.store.find(paths::path(&interface["subnetwork"]))
        {
            let agrees = interface["network"].is_null() || interface["network"] == body["network"];
            require(agrees, interface, "subnetwork", "It is not in the given network.")?;
            let ranges = find(body, "secondaryIpRanges.rangeName");
            let wanted = find(interface, "aliasIpRanges.subnetworkRangeName");
            let exist = wanted.iter().all(|name| ranges.contains(name));
            require(exist, interface, "aliasIpRanges", "The subnetwork has no such range.")?;
            set(interface, "network", body["network"].clone());
        }
        for access in list_mut(interface, "accessConfigs") {
            let defaults = json!({"kind": "compute#accessConfig", "type": "ONE_TO_ONE_NAT",
                "name": "external-nat", "networkTier": "PREMIUM"});
            fill(access, defaults);
        }
        Ok(())
    }
}

fn metadata(machine: &mut Value) -> Result<()> {
    let (mut keys, mut total) = (BTreeSet::new(), 0);
    let items = list(&machine["metadata"]["items"]);
    for item in items {
        let (key, size) = (text(&item["key"]), text(&item["value"]).len());
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        let fits = (1..=128).contains(&key.len()) && key.chars().all(is_allowed);
        require(fits && keys.insert(key), item, "key", "Keys must be unique and [a-zA-Z0-9-_]+.")?;
        total += key.len() + size;
        if size > LARGEST_VALUE || total >= LARGEST_METADATA {
            let message = format!("Value for metadata '{key}' is too large: actual size {size}.");
            return Err(Error::new(413, "fieldSizeTooLarge", message));
        }
    }
    let print = fingerprint(items);
    let mut metadata = take(machine, "metadata");
    set(&mut metadata, "kind", "compute#metadata");
    set(&mut metadata, "fingerprint", print);
    set(machine, "metadata", metadata);
    Ok(())
}

fn scheduling(machine: &mut Value, series: &str, has_own_gpus: bool) -> Result<()> {
    let asked = &machine["scheduling"];
    let is_spot = asked["provisioningModel"] == "SPOT";
    let is_cheap = is_spot || asked["preemptible"] == true;
    let defaults = json!({"automaticRestart": !is_cheap, "preemptible": is_spot,
        "onHostMaintenance": if is_cheap { "TERMINATE" } else { "MIGRATE" },
        "instanceTerminationAction": is_spot.then_some("STOP"), "provisioningModel": "STANDARD"});
    let mut defaults = json!({"scheduling": defaults});
    crate::gce::json::prune(&mut defaults);
    fill(machine, defaults);
    let restarts = machine["scheduling"]["automaticRestart"] == true;
    let why = "Spot and preemptible machines cannot restart.";
    require(!(is_cheap && restarts), machine, "scheduling.automaticRestart", why)?;

    for gpu in list(&machine["guestAccelerators"]) {
        let name = paths::name(text(&gpu["acceleratorType"]));
        let fits = catalog::offered("acceleratorTypes", name).is_some();
        let why = "The machine type does not offer this accelerator.";
        require(fits && (series == "n1" || has_own_gpus), gpu, "acceleratorType", why)?;
    }
    let confidential = &machine["confidentialInstanceConfig"];
    let technology = confidential["confidentialInstanceType"].as_str();
    let technology =
        technology.or((confidential["enableConfidentialCompute"] == true).then_some("SEV"));
    let able: &[&str] = match technology {
        None => &[series],
        Some("SEV") => &["n2d", "c2d", "c3d", "c4d"],
        Some("SEV_SNP") => &["n2d"],
        Some(_) => &["c3", "a3"],
    };
    require(able.contains(&series), machine, "machineType", "It cannot be confidential this way.")?;
    let is_pinned = is_cheap
        || has_own_gpus
        || machine["guestAccelerators"].is_array()
        || technology.is_some_and(|it| it != "SEV" || series == "c2d");
    let migrates = machine["scheduling"]["onHostMaintenance"] == "MIGRATE";
    let why = "This machine does not support live migration.";
    require(!(is_pinned && migrates), machine, "scheduling.onHostMaintenance", why)
}

fn disks(machine: &mut Value, series: &str) -> Result<()> {
    let boots = list(&machine["disks"]).first().is_some_and(|first| first["boot"] == true);
    require(boots, machine, "disks", "The first disk must be the boot disk.")?;
    let mut devices = BTreeSet::new();
    for (index, disk) in list_mut(machine, "disks").iter_mut().enumerate() {
        let is_local = disk["type"] == "SCRATCH";
        let stem = if is_local { "local-ssd" } else { "persistent-disk" };
        let defaults = json!({"kind": "compute#attachedDisk", "type": "PERSISTENT",
            "mode": "READ_WRITE", "deviceName": format!("{stem}-{index}"), "boot": false,
            "autoDelete": false});
        fill(disk, defaults);
        set(disk, "index", index);
        let is_new = devices.insert(text(&disk["deviceName"]).to_owned());
        require(is_new, disk, "deviceName", "Device names must be unique.")?;
        let Some(wanted) = disk.get_mut("initializeParams") else { continue };
        check_labels(wanted)?;
        for field in ["diskSizeGb", "provisionedIops", "provisionedThroughput"] {
            let amount = number(&wanted[field]);
            set(wanted, field, amount.map(|amount| amount.to_string()));
        }
        let kind = paths::name(text(&wanted["diskType"]));
        let fits = match series {
            _ if is_local => kind == "local-ssd" && series != "e2",
            _ if kind.is_empty() => true,
            "n4" | "c4" | "c4a" | "c4d" => kind.starts_with("hyperdisk-"),
            "e2" | "n1" => kind.starts_with("pd-"),
            _ => kind != "local-ssd",
        };
        let is_known = kind.is_empty() || catalog::offered("diskTypes", kind).is_some();
        require(
            fits && is_known,
            wanted,
            "diskType",
            "The machine type cannot use this disk type.",
        )?;
        let is_whole = number(&wanted["diskSizeGb"]).is_none_or(|size| size == LOCAL_SSD_GB);
        require(!is_local || is_whole, wanted, "diskSizeGb", "A local SSD has 375 GB.")?;
        let why = "A local SSD is deleted with its machine.";
        require(!is_local || disk["autoDelete"] == true, disk, "autoDelete", why)?;
    }
    Ok(())
}
