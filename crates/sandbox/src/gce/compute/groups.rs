//! Managed instance groups: their settings, and the calls that act on their machines.

use serde_json::{Value, json};

use super::{
    catalog,
    members::Action,
    paths,
    projects::charge,
    store::{Resource, State},
};
use crate::{
    Request,
    gce::{
        Gce,
        error::{Error, Result, require},
        json::{fill, find, list, list_mut, merge, number, set, take, text},
    },
};

const VERB_SECONDS: f64 = 5.0;
const LARGEST_GROUP: i64 = 10_000;
const LARGEST_BATCH: usize = 1000;

pub fn manager(gce: &mut Gce, path: &str, resource: &mut Resource) -> Result<()> {
    let body = &mut resource.body;
    let size = number(&body["targetSize"]).filter(|size| (0..=LARGEST_GROUP).contains(size));
    require(size.is_some(), body, "targetSize", "It must be given, between 0 and 10000.")?;
    let group = path.replace("/instanceGroupManagers/", "/instanceGroups/");
    if gce.store.find(path).is_none() && gce.store.find(&group).is_some() {
        return Err(Error::exists(&group));
    }
    let defaults = json!({"versions": [{"instanceTemplate": body["instanceTemplate"]}],
        "baseInstanceName": body["name"], "instanceGroup": paths::link(&group),
        "targetStoppedSize": 0, "targetSuspendedSize": 0, "listManagedInstancesResults": "PAGELESS",
        "standbyPolicy": {"mode": "MANUAL"},
        "instanceLifecyclePolicy": {"forceUpdateOnRepair": "NO", "defaultActionOnFailure": "REPAIR"},
        "updatePolicy":
            {"type": "OPPORTUNISTIC", "minimalAction": "REPLACE", "replacementMethod": "SUBSTITUTE"}});
    fill(body, defaults);
    // Terraform's provider always sends this, and expects it back only with a policy in it.
    if body["resourcePolicies"] == json!({}) {
        take(body, "resourcePolicies");
    }
    let base = text(&body["baseInstanceName"]);
    let fits = base.len() <= 58 && paths::is_name(&format!("{base}-x"));
    require(fits, body, "baseInstanceName", "Must be a match of regex '[a-z][-a-z0-9]{0,57}'.")?;
    let template = body["versions"][0]["instanceTemplate"].clone();
    require(template.is_string(), body, "instanceTemplate", "A template must be specified.")?;
    resource.uses.remove(paths::path(&body["instanceTemplate"]));
    resource.uses.insert(paths::path(&template).to_owned());
    let properties = &gce.store.get(paths::path(&template))?.body["properties"];
    for subnet in find(properties, "networkInterfaces.subnetwork") {
        let is_here = paths::region(paths::path(subnet)) == paths::region(path);
        require(is_here, body, "instanceTemplate", "Its subnetwork is in another region.")?;
        gce.store.get(paths::path(subnet))?;
    }
    set(body, "instanceTemplate", template);
    let zones = if paths::level(path) == "regions" { distribution(path, body)? } else { 1 };
    update_policy(body, zones, size.unwrap_or_default())?;
    resource.charges.push(charge(path, "INSTANCE_GROUP_MANAGERS", 1));
    Ok(())
}

/// Gives the number of zones.
fn distribution(path: &str, body: &mut Value) -> Result<i64> {
    let offered: Vec<_> = catalog::zones(paths::region(path)).collect();
    let usual = offered.iter().take(3).map(|zone| json!({"zone": format!("zones/{zone}")}));
    let defaults = json!({"updatePolicy": {"instanceRedistributionType": "PROACTIVE"},
        "distributionPolicy": {"targetShape": "EVEN", "zones": usual.collect::<Value>()}});
    fill(body, defaults);
    let mut policy = take(body, "distributionPolicy");
    for entry in list_mut(&mut policy, "zones") {
        let zone = paths::name(text(&entry["zone"])).to_owned();
        let fits = offered.contains(&zone) && text(&entry["zone"]).contains("zones/");
        require(fits, entry, "zone", "It must be the URL of a zone in the group's region.")?;
        set(entry, "zone", paths::link(&format!("projects/{}/zones/{zone}", paths::project(path))));
    }
    let field = "updatePolicy.instanceRedistributionType";
    let moves = find(body, field) == ["PROACTIVE"];
    let may_move = policy["targetShape"] == "EVEN" && body["statefulPolicy"].is_null();
    require(may_move || !moves, body, field, "This group needs NONE.")?;
    let zones = list(&policy["zones"]).len();
    set(body, "distributionPolicy", policy);
    Ok(zones as i64)
}

fn update_policy(body: &mut Value, zones: i64, size: i64) -> Result<()> {
    let mut policy = take(body, "updatePolicy");
    let mut amounts = Vec::new();
    for field in ["maxSurge", "maxUnavailable"] {
        let amount = match number(&policy[field]["percent"]) {
            Some(percent) => {
                require(size >= 10, &policy, field, "A percentage needs at least 10 instances.")?;
                size * percent.clamp(0, 100) / 100
            }
            None => {
                let fixed = number(&policy[field]["fixed"]).unwrap_or(zones);
                let why = "A fixed value must be 0 or at least the number of zones.";
                require(fixed == 0 || fixed >= zones, &policy, field, why)?;
                merge(&mut policy, json!({field: {"fixed": fixed}}));
                fixed
            }
        };
        merge(&mut policy, json!({field: {"calculated": amount}}));
        amounts.push(amount);
    }
    require(amounts != [0, 0], &policy, "maxSurge", "It and maxUnavailable cannot both be 0.")?;
    let fits = policy["replacementMethod"] != "RECREATE" || amounts.first() == Some(&0);
    require(fits, &policy, "maxSurge", "It must be 0 when the replacement method is RECREATE.")?;
    set(body, "updatePolicy", policy);
    Ok(())
}

impl Gce {
    pub(super) fn manager_verb(
        &mut self,
        path: &str,
        verb: &str,
        request: &Request,
    ) -> Result<f64> {
        let Resource { body, state, .. } = self.store.get(path)?;
        if *state != State::Ready {
            return Err(Error::not_ready(path));
        }
        let (sent, size) = (&request.body, number(&body["targetSize"]).unwrap_or_default());
        let patch = match verb {
            "resize" => {
                if paths::level(path) == "regions" && self.store.users(path).next().is_some() {
                    let message =
                        "Resizing of autoscaled regional managed instance groups is not allowed.";
                    return Err(Error::new(412, "conditionNotMet", message));
                }
                json!({"targetSize": number(&request.parameter("size").into())})
            }
            "setInstanceTemplate" => {
                json!({"instanceTemplate": sent["instanceTemplate"], "versions": null})
            }
            "setTargetPools" => json!({"targetPools": sent["targetPools"]}),
            "createInstances" => json!({"targetSize": size + self.create_named(path, sent)?}),
            "deleteInstances" | "abandonInstances" => {
                let action =
                    if verb == "deleteInstances" { Action::Deleting } else { Action::Abandoning };
                let machines = self.named_members(path, sent)?;
                machines.iter().for_each(|machine| self.start_action(path, machine, action));
                json!({"targetSize": size - machines.len() as i64})
            }
            "recreateInstances" | "applyUpdatesToInstances" => {
                for machine in self.named_members(path, sent)? {
                    self.start_action(path, &machine, Action::Recreating);
                }
                json!({})
            }
            _ => return Err(Error::unknown_call()),
        };
        self.change(path, |body| {
            merge(body, patch);
            Ok(())
        })?;
        self.reconcile(path);
        Ok(VERB_SECONDS)
    }

    fn named_members(&self, path: &str, sent: &Value) -> Result<Vec<String>> {
        let mut staying = self.staying(path);
        if sent["allInstances"] == true {
            return Ok(staying.into_iter().collect());
        }
        let urls = list(&sent["instances"]);
        let fits = (1..=LARGEST_BATCH).contains(&urls.len());
        require(fits, sent, "instances", "Between 1 and 1000 must be given.")?;
        let mut machines = Vec::new();
        for url in urls {
            let machine = paths::resolve(path, "instances", url)?;
            if staying.remove(&machine) {
                machines.push(machine);
            } else if sent["skipInstancesOnValidationError"] != true {
                let why = "The instance is not a member of the group, or is being deleted.";
                return Err(Error::invalid("resource.instances", url, why));
            }
        }
        Ok(machines)
    }

    fn create_named(&mut self, path: &str, sent: &Value) -> Result<i64> {
        let names = find(sent, "instances.name");
        if !find(sent, "instances.preservedState").is_empty() {
            return Err(Error::unknown_call());
        }
        for name in &names {
            paths::check_name("instances.name", name)?;
            let members =
                self.groups.managed.get(path).into_iter().flat_map(|it| it.members.keys());
            if let Some(taken) = members.into_iter().find(|it| *name == paths::name(it)) {
                return Err(Error::exists(taken));
            }
        }
        self.add_members(path, names.iter().map(|name| text(name).to_owned()).collect());
        Ok(names.len() as i64)
    }
}
