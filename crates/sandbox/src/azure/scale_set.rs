//! Uniform scale sets with manual upgrades.
//!
//! An instance keeps the profile that it was made from, but has no tags of its own: it always
//! shows its scale set's.

use serde_json::{Value, json};

use super::{
    Azure, Call, Hidden,
    catalog::Size,
    compute::{admit_profile, check_acceleration},
    documents::{at, items, items_mut, key, set, set_default, take, text},
    failure::{Answer, Failure, require},
    operations::Work,
    reads::page,
    route::{Target, Type, leading},
};
use crate::Reply;

const PROFILE: &str = "/properties/virtualMachineProfile";
const INTERFACES: &str = "/networkProfile/networkInterfaceConfigurations";
const STATE: &str = "/properties/provisioningState";
const IS_LATEST: &str = "/properties/latestModelApplied";
/// Where an instance's addresses are stored. Clients read them from the scale set's interfaces.
pub const ENDPOINTS: &str = "/addresses";

impl Azure {
    pub(super) fn admit_scale_set(
        &mut self,
        new: &mut Value,
        old: &Value,
        hidden: &mut Hidden,
        call: &Call<'_>,
    ) -> Answer<()> {
        let size = Size::named(text(new, "/sku/name"))?;
        set_default(new, "/sku/tier", json!("Standard"));
        set_default(
            new,
            "/sku/capacity",
            json!(at(old, "/sku/capacity").as_u64().unwrap_or_default()),
        );
        set_default(new, "/properties/overprovision", json!(true));
        set_default(new, "/properties/singlePlacementGroup", json!(true));
        set_default(new, "/properties/orchestrationMode", json!("Uniform"));
        let faults = if items(new, "/zones").is_empty() { 5 } else { 1 };
        set_default(new, "/properties/platformFaultDomainCount", json!(faults));
        check_settings(new, old)?;
        let data_before = hidden.custom_data.clone();
        let profile = &mut new["properties"]["virtualMachineProfile"];
        admit_profile(profile, at(old, PROFILE), hidden)?;
        let prefix = text(profile, "/osProfile/computerNamePrefix").len();
        require((1..=58).contains(&prefix), "InvalidParameter", "computerNamePrefix is invalid.")?;
        for interface in items_mut(profile, INTERFACES) {
            check_acceleration(interface, &size)?;
            set_default(interface, "/properties/enableAcceleratedNetworking", json!(false));
            set_default(interface, "/properties/dnsSettings", json!({"dnsServers": []}));
        }
        self.check_quota(new, old, call)?;
        self.assign_identities(new, old)?;
        let id = old.pointer("/properties/uniqueId").cloned();
        set(new, "/properties/uniqueId", id.unwrap_or_else(|| json!(self.guid())));

        let is_same_model = at(new, PROFILE) == at(old, PROFILE)
            && new["sku"]["name"] == old["sku"]["name"]
            && data_before == hidden.custom_data;
        let before = self.instances(&key(new, "/id"));
        self.scale(new, hidden, call)?;
        if !is_same_model {
            self.edit(&before, |instance| set(instance, IS_LATEST, json!(false)));
        }
        Ok(())
    }

    /// Oldest first, without those that are being deleted.
    fn instances(&self, set: &str) -> Vec<String> {
        let all = self.within(set).filter(|it| Type::of(it) == Type::Instance);
        let mut staying: Vec<&Value> = all.filter(|it| at(it, STATE) != "Deleting").collect();
        staying.sort_by_key(|it| text(it, "/instanceId").parse::<u64>().ok());
        staying.into_iter().map(|it| key(it, "/id")).collect()
    }

    fn edit(&mut self, keys: &[String], change: impl Fn(&mut Value)) {
        for key in keys {
            self.resources.get_mut(key).into_iter().for_each(&change);
        }
    }

    fn scale(&mut self, set: &Value, hidden: &mut Hidden, call: &Call<'_>) -> Answer<()> {
        let instances = self.instances(&key(set, "/id"));
        let capacity = usize::try_from(set["sku"]["capacity"].as_u64().unwrap_or_default())
            .unwrap_or_default();
        let mut endpoint =
            at(set, &format!("{PROFILE}{INTERFACES}/0/properties/ipConfigurations/0")).clone();
        let subnet = key(&endpoint, "/properties/subnet/id");
        let missing = capacity.saturating_sub(instances.len());
        let addresses: Vec<_> = self.free_addresses(&subnet, "").take(missing).collect();
        let message = format!("Subnet {subnet} does not have room for {missing} more addresses.");
        require(addresses.len() == missing, "SubnetIsFull", message)?;

        let zone_of = |key: &String| self.resources.get(key).map(|it| it["zones"][0].clone());
        let mut used: Vec<Value> = instances.iter().filter_map(zone_of).collect();
        for extra in instances.iter().skip(capacity) {
            self.start_deleting(extra, &Call { fault: None, ..*call });
        }
        let is_public = take(&mut endpoint, "/properties/publicIPAddressConfiguration").is_some();
        for address in addresses {
            let count = |zone: &&Value| used.iter().filter(|it| it == zone).count();
            let zone = items(set, "/zones").iter().min_by_key(count).cloned();
            used.extend(zone.clone());
            let mut instance = instance_of(set, hidden.next_instance, zone, self.guid(), call);
            // Instance ids have gaps.
            hidden.next_instance += 1 + hidden.next_instance % 2;
            super::documents::set(&mut endpoint, "/properties/privateIPAddress", json!(address));
            if is_public {
                instance["publicAddress"] = json!(self.public_address());
            }
            instance["addresses"] = json!([endpoint]);
            let own = Hidden { custom_data: hidden.custom_data.clone(), ..Hidden::default() };
            self.hidden.insert(key(&instance, "/id"), own);
            self.resources.insert(key(&instance, "/id"), instance);
        }
        Ok(())
    }

    /// A write to a scale set also tries its failed instances again.
    pub(super) fn conclude_instances(&mut self, key: &str, failure: Option<&Failure>) {
        for key in self.instances(key) {
            let Some(instance) = self.resources.get_mut(&key) else { continue };
            if at(instance, STATE) != "Succeeded" {
                set(instance, STATE, json!(if failure.is_some() { "Failed" } else { "Succeeded" }));
                self.hidden.entry(key).or_default().failure = failure.cloned();
            }
        }
    }

    pub(super) fn describe_instance(&self, instance: &mut Value) {
        let set = self.resources.get(&leading(&key(instance, "/id"), 8));
        instance["tags"] = set.map(|set| set["tags"].clone()).unwrap_or_default();
        take(instance, ENDPOINTS);
        take(instance, "/publicAddress");
    }

    pub(super) fn below_scale_set(
        &mut self,
        target: &Target,
        path: &[&str],
        call: &Call<'_>,
    ) -> Answer {
        let (set_key, scale_set) = (target.key(), self.find(target)?.clone());
        let list = |show: &dyn Fn(&Value) -> Option<Value>| {
            let instances = self.within(&set_key).filter(|it| Type::of(it) == Type::Instance);
            Ok(page(instances.filter_map(show).collect(), call))
        };
        let instance = |id: &str| format!("{set_key}/virtualmachines/{id}");
        let named =
            items(&call.request.body, "/instanceIds").iter().map(|id| instance(text(id, "")));
        let named: Vec<String> = named.collect();
        match (call.request.method.as_str(), path) {
            ("GET", ["instanceview"]) => Ok(Reply::new(200, self.instance_view(&scale_set))),
            ("GET", ["virtualmachines"]) => list(&|instance| {
                let mut view = self.view(instance);
                if call.request.parameter("$expand") == Some("instanceView") {
                    set(&mut view, "/properties/instanceView", self.instance_view(instance));
                }
                Some(view)
            }),
            ("GET", ["networkinterfaces"]) => list(&|instance| {
                let id = text(instance, "/id");
                let properties = json!({"virtualMachine": {"id": id}, "ipConfigurations": at(instance, ENDPOINTS)});
                Some(json!({"id": format!("{id}/networkInterfaces/nic"), "properties": properties}))
            }),
            ("GET", ["publicipaddresses"]) => list(&|instance| {
                let endpoint =
                    format!("{}/networkInterfaces/nic/ipConfigurations/ip", text(instance, "/id"));
                let properties = json!({"ipAddress": instance.get("publicAddress")?, "ipConfiguration": {"id": endpoint}});
                Some(
                    json!({"id": format!("{endpoint}/publicIPAddresses/public"), "properties": properties}),
                )
            }),
            ("POST", ["manualupgrade"]) => {
                // The flag turns true, though the instance still runs what it first booted.
                self.edit(&named, |instance| set(instance, IS_LATEST, json!(true)));
                Ok(self.start(&set_key, Work::Write, Reply::new(202, Value::Null), call))
            }
            ("POST", ["delete"]) => {
                let is_known =
                    !named.is_empty() && named.iter().all(|it| self.resources.contains_key(it));
                require(is_known, "InvalidParameter", "An instanceId is not an active instance.")?;
                Ok(named.iter().fold(Reply::default(), |_, key| self.delete_instance(key, call)))
            }
            ("DELETE", ["virtualmachines", id]) => Ok(self.delete_instance(&instance(id), call)),
            (_, ["virtualmachines", id, below @ ..]) => {
                self.below_machine(&instance(id), below, call)
            }
            _ => Err(Failure::unserved(call.request)),
        }
    }

    fn delete_instance(&mut self, key: &str, call: &Call<'_>) -> Reply {
        if !self.resources.contains_key(key) {
            return Reply::new(204, Value::Null);
        }
        let (reply, set_key) = (self.start_deleting(key, call), leading(key, 8));
        let left = self.instances(&set_key).len();
        self.touch(&set_key);
        self.edit(&[set_key], |scale_set| set(scale_set, "/sku/capacity", json!(left)));
        reply
    }
}

fn check_settings(new: &Value, old: &Value) -> Answer<()> {
    let invalid = |holds, message: &str| require(holds, "InvalidParameter", message);
    let settings = &new["properties"];
    let is_emulated =
        settings["orchestrationMode"] == "Uniform" && settings["upgradePolicy"]["mode"] == "Manual";
    invalid(is_emulated, "The sandbox has only Uniform scale sets with Manual upgrades.")?;
    let most = if settings["singlePlacementGroup"] == true { 100 } else { 1000 };
    let fits = new["sku"]["capacity"].as_u64().is_some_and(|capacity| capacity <= most);
    invalid(fits, &format!("The capacity must be between 0 and {most}."))?;
    let zones = items(new, "/zones");
    invalid(
        settings["zoneBalance"].is_null() || zones.len() > 1,
        "zoneBalance needs more than one zone.",
    )?;
    if !items(old, "/zones").iter().all(|zone| zones.contains(zone)) {
        return Err(Failure::unchangeable("zones"));
    }
    let faults = "/properties/platformFaultDomainCount";
    if !old.is_null() && at(new, faults) != at(old, faults) {
        return Err(Failure::unchangeable("platformFaultDomainCount"));
    }
    Ok(())
}

fn instance_of(
    scale_set: &Value,
    number: u64,
    zone: Option<Value>,
    guid: String,
    call: &Call<'_>,
) -> Value {
    let mut properties = at(scale_set, PROFILE).clone();
    let prefix = take(&mut properties, "/osProfile/computerNamePrefix").unwrap_or_default();
    let digit = |place: u32| char::from_digit((number / 36u64.pow(place) % 36) as u32, 36);
    let suffix: String = (0..6).rev().filter_map(digit).collect();
    let name = format!("{}{}", text(&prefix, ""), suffix.to_uppercase());
    set(&mut properties, "/osProfile/computerName", json!(name));
    properties["networkProfileConfiguration"] =
        take(&mut properties, "/networkProfile").unwrap_or_default();
    let created =
        jiff::Timestamp::from_microsecond((call.clock.now * 1e6) as i64).unwrap_or_default();
    properties["timeCreated"] = json!(created);
    properties["vmId"] = json!(guid);
    properties["latestModelApplied"] = json!(true);
    properties["provisioningState"] = json!("Creating");
    let mut instance = json!({
        "id": format!("{}/virtualMachines/{number}", text(scale_set, "/id")),
        "name": format!("{}_{number}", text(scale_set, "/name")),
        "type": Type::Instance.name(),
        "location": scale_set["location"],
        "instanceId": number.to_string(),
        "sku": {"name": scale_set["sku"]["name"], "tier": "Standard"},
        "properties": properties,
    });
    zone.into_iter().for_each(|zone| instance["zones"] = json!([zone]));
    instance
}
