//! Machines, and the calls that change one part of them.

use serde_json::{Value, json};

use super::{
    disks::hide_key,
    lifecycle::{EMPTY_FINGERPRINT, check_fingerprint},
    paths,
    projects::{charge, default_account},
    store::Resource,
};
use crate::{
    Fault, Request,
    gce::{
        Gce,
        error::{Error, Result, require},
        json::{fill, find, fingerprint, list, list_mut, merge, number, set, take, text},
    },
};

const VERB_SECONDS: f64 = 5.0;

pub fn instance(gce: &mut Gce, path: &str, resource: &mut Resource) -> Result<()> {
    let mut body = resource.body.take();
    let is_new = gce.store.find(path).is_none();
    let size = gce.describe_machine(path, &mut body)?;
    let kind = paths::resolve(path, "machineType", &body["machineType"])?;
    require(paths::scope(&kind) == paths::scope(path), &body, "machineType", "Wrong zone.")?;
    set(&mut body, "machineType", paths::link(&kind));
    for gpu in list_mut(&mut body, "guestAccelerators") {
        let kind = paths::resolve(path, "acceleratorType", &gpu["acceleratorType"])?;
        set(gpu, "acceleratorType", paths::link(&kind));
    }
    for account in list_mut(&mut body, "serviceAccounts") {
        if account["email"] == "default" {
            set(account, "email", default_account(paths::project(path)));
        }
        let email = text(&account["email"]);
        if is_new && !gce.knows_account(email) {
            let message = format!("The service account '{email}' was not found.");
            return Err(Error::new(400, "serviceAccountAccessDenied", message).late());
        }
    }
    let defaults = json!({"status": "PROVISIONING", "canIpForward": false, "startRestricted": false,
        "deletionProtection": false, "cpuPlatform": "Intel Broadwell",
        "shieldedInstanceConfig":
            {"enableSecureBoot": false, "enableVtpm": true, "enableIntegrityMonitoring": true},
        "shieldedInstanceIntegrityPolicy": {"updateAutoLearnPolicy": true}});
    fill(&mut body, defaults);
    let tags = body["tags"]["items"].as_array().map_or(EMPTY_FINGERPRINT.to_owned(), fingerprint);
    let prints = json!({"tags": {"fingerprint": tags}, "fingerprint": fingerprint(gce.new_id())});
    merge(&mut body, prints);
    take(&mut body, "params");

    let cpus = number(&size["guestCpus"]).unwrap_or_default();
    let metric = match text(&size["name"]).split('-').next() {
        Some("n2") => "N2_CPUS",
        Some("n2d") => "N2D_CPUS",
        _ => "CPUS",
    };
    let charges = [(metric, cpus), ("CPUS_ALL_REGIONS", cpus), ("INSTANCES", 1)];
    resource.charges.extend(charges.map(|(metric, amount)| charge(path, metric, amount)));
    for interface in list_mut(&mut body, "networkInterfaces") {
        gce.connect((path, resource), interface)?;
    }
    let mut made = Vec::new();
    for disk in list_mut(&mut body, "disks").iter_mut().filter(|disk| disk["type"] != "SCRATCH") {
        made.extend(gce.attach((path, resource), disk, &size)?);
    }
    if is_new {
        gce.find_room(path)?;
        let disks = made.iter().flat_map(|(_, disk): &(_, Resource)| &disk.charges);
        gce.check_quotas(&disks.chain(&resource.charges).cloned().collect::<Vec<_>>())?;
    }
    // Nothing after this can fail, so a refused machine leaves no disk behind.
    made.into_iter().for_each(|(path, disk)| gce.store.put(&path, disk));
    for disk in list_mut(&mut body, "disks") {
        take(disk, "initializeParams");
        fill(disk, json!({"interface": "SCSI", "diskSizeGb": "375"}));
    }
    resource.body = body;
    Ok(())
}

impl Gce {
    fn find_room(&self, path: &str) -> Result<()> {
        let zone = paths::scope(path);
        if self.fault != Some(Fault::StockOut)
            && !self.settings.stock_out.contains(paths::name(zone))
        {
            return Ok(());
        }
        let message = format!(
            "The zone '{zone}' does not have enough resources available to fulfill the request."
        );
        Err(Error::new(503, "zoneResourcePoolExhausted", message).late())
    }

    fn connect(
        &mut self,
        (path, user): (&str, &mut Resource),
        interface: &mut Value,
    ) -> Result<()> {
        if interface["subnetwork"].is_null() {
            let network = paths::path(&interface["network"]);
            let is_automatic = self.store.get(network)?.body["autoCreateSubnetworks"] == true;
            require(is_automatic, interface, "subnetwork", "A custom network needs a subnetwork.")?;
            let (project, name) = (paths::project(network), paths::name(network));
            let subnet =
                format!("projects/{project}/regions/{}/subnetworks/{name}", paths::region(path));
            set(interface, "subnetwork", paths::link(&subnet));
        }
        let subnet = paths::path(&interface["subnetwork"]).to_owned();
        let address = self.use_address((path, user), &subnet, &interface["networkIP"], "")?;
        let defaults = json!({"stackType": "IPV4_ONLY", "fingerprint": fingerprint(&address),
            "networkIP": address});
        fill(interface, defaults);
        for access in list_mut(interface, "accessConfigs") {
            let address = self.use_address((path, user), "", &access["natIP"], "")?;
            set(access, "natIP", address);
            user.charges.push(charge(path, "IN_USE_ADDRESSES", 1));
        }
        user.uses.insert(subnet);
        Ok(())
    }

    /// Gives the disk to store, if it is a new one.
    fn attach(
        &mut self,
        (path, user): (&str, &mut Resource),
        disk: &mut Value,
        size: &Value,
    ) -> Result<Option<(String, Resource)>> {
        let mut wanted = take(disk, "initializeParams");
        let has_one = wanted.is_object() != disk["source"].is_string();
        require(has_one, disk, "source", "Give either source or initializeParams.")?;
        // A disk that already has the name is attached as it is.
        let named = format!("{}/disks/{}", paths::scope(path), text(&wanted["diskName"]));
        if self.store.find(&named).is_some() {
            set(disk, "source", paths::link(&named));
            wanted = Value::Null;
        }
        let (source, made) = if wanted.is_object() {
            let name = match (wanted["diskName"].as_str(), number(&disk["index"])) {
                (Some(name), _) => name.to_owned(),
                (None, Some(index @ 1..)) => format!("{}-{index}", paths::name(path)),
                (None, _) => paths::name(path).to_owned(),
            };
            let mut body = wanted.clone();
            let renamed = json!({"sizeGb": wanted["diskSizeGb"], "type": wanted["diskType"],
                "diskEncryptionKey": disk["diskEncryptionKey"], "diskSizeGb": null, "diskType": null,
                "diskName": null, "resourceManagerTags": null});
            merge(&mut body, renamed);
            let source = format!("{}/disks/{name}", paths::scope(path));
            let made = self.draft(&source, body)?;
            (source, Some(made))
        } else {
            let source = paths::resolve(path, "disks.source", &disk["source"])?;
            require(paths::scope(&source) == paths::scope(path), disk, "source", "Wrong zone.")?;
            if let Some(other) = self.store.users(&source).find(|user| *user != path) {
                return Err(Error::in_use("disk", &source, other));
            }
            (source, None)
        };
        let body = made.as_ref().map_or_else(|| self.store.ready(&source), |it| Ok(&it.body))?;
        let runs = body["architecture"].is_null() || body["architecture"] == size["architecture"];
        require(runs, body, "architecture", "The machine type has another architecture.")?;
        merge(
            disk,
            json!({"source": paths::link(&source), "diskSizeGb": body["sizeGb"], "architecture": body["architecture"]}),
        );
        hide_key(disk);
        user.uses.insert(source.clone());
        Ok(made.map(|made| (source, made)))
    }

    pub(super) fn set_status(&mut self, path: &str, status: &str) {
        if let Some(machine) = self.store.edit(path) {
            set(&mut machine.body, "status", status);
        }
    }

    pub(super) fn boot(&mut self, path: &str) {
        let now = self.timestamp();
        if let Some(machine) = self.store.edit(path) {
            merge(&mut machine.body, json!({"status": "RUNNING", "lastStartTimestamp": now}));
        }
    }

    pub(super) fn remove_instance(&mut self, path: &str) {
        let Some(machine) = self.store.remove(path) else { return };
        for disk in list(&machine.body["disks"]).iter().filter(|disk| disk["autoDelete"] == true) {
            self.store.remove(paths::path(&disk["source"]));
        }
        for (group, members) in &mut self.groups.unmanaged {
            if members.remove(path) {
                self.store.touched.insert(group.clone());
            }
        }
        self.repair(path, &machine.body);
    }

    pub(super) fn instance_verb(
        &mut self,
        path: &str,
        verb: &str,
        request: &Request,
    ) -> Result<f64> {
        let sent = &request.body;
        self.change(path, |body| {
            if ["setMachineType", "setServiceAccount"].contains(&verb) {
                let is_stopped = body["status"] == "TERMINATED";
                require(is_stopped, body, "status", "The instance must be stopped.")?;
            }
            match verb {
                "setMetadata" | "setTags" => {
                    let field = if verb == "setTags" { "tags" } else { "metadata" };
                    check_fingerprint(field, &sent["fingerprint"], &body[field]["fingerprint"])?;
                    set(body, field, sent.clone());
                }
                "setMachineType" => set(body, "machineType", sent["machineType"].clone()),
                "setServiceAccount" => set(body, "serviceAccounts", json!([sent])),
                "setScheduling" => set(body, "scheduling", sent.clone()),
                "setDeletionProtection" => {
                    let protects = request.parameter("deletionProtection") != Some("false");
                    set(body, "deletionProtection", protects);
                }
                "stop" => set(body, "status", "TERMINATED"),
                "start" | "reset" => set(body, "status", "RUNNING"),
                "attachDisk" => {
                    let disks = [list(&body["disks"]), std::slice::from_ref(sent)].concat();
                    set(body, "disks", disks);
                }
                "detachDisk" | "setDiskAutoDelete" => change_disk(body, verb, request)?,
                _ => return Err(Error::unknown_call()),
            }
            Ok(())
        })?;
        Ok(VERB_SECONDS)
    }

    pub(in crate::gce) fn set_guest_attributes(&mut self, path: &str, sent: &Value) -> Result<()> {
        let machine = self.store.edit(path).ok_or_else(|| Error::not_found(path))?;
        let pairs = sent.as_object().into_iter().flatten();
        machine.guest_attributes.extend(pairs.map(|(key, it)| (key.clone(), text(it).to_owned())));
        Ok(())
    }

    pub(super) fn guest_attributes(&self, request: &Request, path: &str) -> Result {
        let Resource { body, guest_attributes, .. } = self.store.get(path)?;
        let is_enabled = find(body, "metadata.items").into_iter().any(|item| {
            item["key"] == "enable-guest-attributes"
                && text(&item["value"]).eq_ignore_ascii_case("true")
        });
        if !is_enabled {
            return Err(Error::bad_request("Guest attributes are disabled for this instance."));
        }
        let mut reply = json!({"kind": "compute#guestAttributes"});
        let missing = |key| Error::not_found(&format!("{path}/guestAttributes/{key}"));
        if let Some(key) = request.parameter("variableKey") {
            let value = guest_attributes.get(key).ok_or_else(|| missing(key))?;
            merge(&mut reply, json!({"variableKey": key, "variableValue": value}));
            return Ok(reply);
        }
        let query = request.parameter("queryPath").unwrap_or_default();
        let found = guest_attributes.iter().filter(|(key, _)| key.starts_with(query));
        let entry = |(key, value): (&String, &String)| {
            let (namespace, key) = key.split_once('/').unwrap_or_default();
            json!({"namespace": namespace, "key": key, "value": value})
        };
        let items: Vec<_> = found.map(entry).collect();
        if items.is_empty() {
            return Err(missing(query));
        }
        merge(&mut reply, json!({"queryPath": query, "queryValue": {"items": items}}));
        Ok(reply)
    }
}

fn change_disk(machine: &mut Value, verb: &str, request: &Request) -> Result<()> {
    let device = Value::from(request.parameter("deviceName"));
    let mut disks = list(&machine["disks"]).to_vec();
    let disk = disks.iter_mut().find(|disk| disk["deviceName"] == device);
    let disk =
        disk.ok_or_else(|| Error::invalid("deviceName", &device, "No such disk is attached."))?;
    set(disk, "autoDelete", request.parameter("autoDelete") == Some("true"));
    disks.retain(|disk| verb != "detachDisk" || disk["deviceName"] != device);
    set(machine, "disks", disks);
    Ok(())
}
