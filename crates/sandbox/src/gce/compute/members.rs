//! The machines of managed groups. A group's operations end once its work is scheduled; the machines
//! come and go afterwards, and one that cannot be made is tried again.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    lists::PAGE,
    operations::Event,
    paths,
    store::{Resource, State},
};
use crate::{
    Request,
    gce::{
        Gce,
        error::{Error, Result},
        filter::Filter,
        json::{find, list, merge, number, prune, set, take, text},
        project_number,
    },
};

const BOOT_SECONDS: f64 = 20.0;
const GROUP_SECONDS: f64 = 15.0;
const DELETE_SECONDS: f64 = 40.0;
const RETRY_SECONDS: f64 = 30.0;
const ERRORS_KEPT: usize = 100;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Action {
    None,
    Creating,
    Recreating,
    Deleting,
    Abandoning,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    action: Action,
    template: Value,
    error: Option<Error>,
    /// Tells the current action's event from those of actions that it replaced.
    turn: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Managed {
    pub members: BTreeMap<String, Member>,
    errors: Vec<Value>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Groups {
    pub(super) managed: BTreeMap<String, Managed>,
    pub(super) unmanaged: BTreeMap<String, BTreeSet<String>>,
    /// When each machine that could not be made is tried again, with its group.
    retries: Vec<(f64, String, String)>,
}

/// Metadata names a project by its number.
fn by_number(path: &str) -> String {
    let project = paths::project(path);
    path.replacen(&format!("/{project}/"), &format!("/{}/", project_number(project)), 1)
}

impl Gce {
    fn member(&mut self, group: &str, machine: &str) -> Option<&mut Member> {
        self.store.touched.insert(group.to_owned());
        self.groups.managed.get_mut(group)?.members.get_mut(machine)
    }

    fn members(&self, group: &str) -> impl Iterator<Item = (&String, &Member)> {
        self.groups.managed.get(group).into_iter().flat_map(|managed| &managed.members)
    }

    pub(super) fn staying(&self, group: &str) -> BTreeSet<String> {
        let leaving = [Action::Deleting, Action::Abandoning];
        let staying = self.members(group).filter(|(_, member)| !leaving.contains(&member.action));
        staying.map(|(machine, _)| machine.clone()).collect()
    }

    pub(super) fn open_group(&mut self, manager: &str) {
        let path = manager.replace("/instanceGroupManagers/", "/instanceGroups/");
        let description =
            format!("This instance group is controlled by '{}'.", paths::name(manager));
        if let Ok(group) = self.draft(&path, json!({"description": description})) {
            self.store.put(&path, group);
            self.occupy(&path, State::Creating, GROUP_SECONDS);
        }
        self.groups.managed.insert(manager.to_owned(), Managed::default());
        self.reconcile(manager);
    }

    pub(super) fn close_group(&mut self, group: &str) {
        for machine in self.staying(group) {
            self.start_action(group, &machine, Action::Deleting);
        }
    }

    pub(super) fn remove_group(&mut self, group: &str) {
        let members = self.groups.managed.remove(group).unwrap_or_default().members;
        members.keys().for_each(|machine| self.remove_instance(machine));
        self.store.remove(group);
    }

    /// The staying machines in each of a group's zones.
    fn spread(&self, group: &str) -> BTreeMap<String, Vec<String>> {
        let Some(Resource { body, .. }) = self.store.find(group) else { return BTreeMap::new() };
        let zones = [find(body, "zone"), find(body, "distributionPolicy.zones.zone")].concat();
        let mut spread: BTreeMap<_, Vec<_>> =
            zones.into_iter().map(|zone| (paths::path(zone).to_owned(), Vec::new())).collect();
        for machine in self.staying(group) {
            spread.entry(paths::scope(&machine).to_owned()).or_default().push(machine);
        }
        spread
    }

    pub(super) fn add_members(&mut self, group: &str, names: Vec<String>) {
        let mut spread = self.spread(group);
        for name in names {
            let Some((zone, machines)) = spread.iter_mut().min_by_key(|(_, it)| it.len()) else {
                return;
            };
            let machine = format!("{zone}/instances/{name}");
            let member =
                Member { action: Action::Creating, template: Value::Null, error: None, turn: 0 };
            if let Some(managed) = self.groups.managed.get_mut(group) {
                managed.members.insert(machine.clone(), member);
            }
            self.make_member(group, &machine);
            machines.push(machine);
        }
    }

    /// Starts whatever brings a group to its size, and to its template if the policy says so.
    pub(super) fn reconcile(&mut self, group: &str) {
        let Some(body) = self.store.find(group).map(|it| it.body.clone()) else { return };
        let (size, wanted) = (self.staying(group).len() as i64, number(&body["targetSize"]));
        let base = text(&body["baseInstanceName"]);
        let names = (size..wanted.unwrap_or(size)).map(|_| format!("{base}-{}", self.new_suffix()));
        let names = names.collect();
        self.add_members(group, names);
        let mut spread = self.spread(group);
        for machines in spread.values_mut() {
            // Machines that never came to exist go first.
            machines.sort_by_key(|machine| self.store.find(machine).is_none());
        }
        for _ in wanted.unwrap_or(size)..size {
            if let Some(machine) = spread.values_mut().max_by_key(|it| it.len()).and_then(Vec::pop)
            {
                self.start_action(group, &machine, Action::Deleting);
            }
        }
        for machine in
            spread.values().flatten().filter(|_| body["updatePolicy"]["type"] == "PROACTIVE")
        {
            if self.member(group, machine).is_some_and(|it| it.template != body["instanceTemplate"])
            {
                self.start_action(group, machine, Action::Recreating);
            }
        }
    }

    /// Four characters that look random, and do not repeat for over a million machines.
    fn new_suffix(&mut self) -> String {
        self.serial += 1;
        let scattered = self.serial * 1_037_957 % 36_u64.pow(4);
        let digit = |place| char::from_digit((scattered / 36_u64.pow(place) % 36) as u32, 36);
        (0..4).filter_map(digit).collect()
    }

    fn await_action(&mut self, group: &str, machine: &str, seconds: f64) {
        let turn = self.new_id();
        if let Some(member) = self.member(group, machine) {
            member.turn = turn;
            let (group, machine) = (group.to_owned(), machine.to_owned());
            self.schedule(seconds, Event::Member { group, machine, turn });
        }
    }

    pub(super) fn start_action(&mut self, group: &str, machine: &str, action: Action) {
        let Some(member) = self.member(group, machine) else { return };
        member.action = action;
        let mut seconds = 0.0;
        if let Some(resource) = self.store.edit(machine).filter(|_| action != Action::Abandoning) {
            (resource.state, seconds) = (State::Deleting, DELETE_SECONDS);
            set(&mut resource.body, "status", "STOPPING");
        }
        self.await_action(group, machine, seconds);
    }

    pub(super) fn finish_action(&mut self, group: &str, machine: &str, turn: u64) {
        let Some(member) = self.member(group, machine).filter(|it| it.turn == turn) else { return };
        let action = member.action;
        let is_new = self.store.find(machine).is_some_and(|it| it.state == State::Creating);
        match action {
            Action::Deleting | Action::Abandoning => {
                self.groups.managed.get_mut(group).map(|it| it.members.remove(machine));
                if action == Action::Deleting {
                    self.remove_instance(machine);
                }
            }
            Action::Creating | Action::Recreating if is_new => {
                self.become_ready(machine);
                self.member(group, machine).into_iter().for_each(|it| it.action = Action::None);
            }
            Action::Recreating if self.store.find(machine).is_some() => {
                self.remove_instance(machine)
            }
            _ => self.make_member(group, machine),
        }
    }

    /// A group makes again any machine of its own that has gone.
    pub(super) fn repair(&mut self, machine: &str, body: &Value) {
        let maker = find(body, "metadata.items").into_iter().find(|it| it["key"] == "created-by");
        let Some(rest) = maker.and_then(|it| text(&it["value"]).splitn(3, '/').nth(2)) else {
            return;
        };
        let group = format!("projects/{}/{rest}", paths::project(machine));
        let Some(member) = self.member(&group, machine) else { return };
        if ![Action::Deleting, Action::Abandoning].contains(&member.action) {
            member.action = Action::Recreating;
            self.make_member(&group, machine);
        }
    }

    pub(super) fn retry_members(&mut self) {
        let now = self.clock.now;
        let due: Vec<_> = self.groups.retries.extract_if(.., |(at, ..)| *at <= now).collect();
        for (_, group, machine) in due {
            let is_wanted = |it: &mut Member| it.error.is_some() && it.action != Action::Deleting;
            if self.member(&group, &machine).is_some_and(is_wanted) {
                self.make_member(&group, &machine);
            }
        }
    }

    fn make_member(&mut self, group: &str, machine: &str) {
        let Some(Resource { body, state, .. }) = self.store.find(group) else { return };
        let template = body["instanceTemplate"].clone();
        let seconds = BOOT_SECONDS + if *state == State::Creating { GROUP_SECONDS } else { 0.0 };
        let made = self.member_body(group, machine).and_then(|body| self.draft(machine, body));
        let error = made.as_ref().err().cloned();
        let Some(member) = self.member(group, machine) else { return };
        (member.template, member.error) = (template.clone(), error);
        let action = member.action;
        match made {
            Ok(resource) => {
                self.store.put(machine, Resource { state: State::Creating, ..resource });
                self.await_action(group, machine, seconds);
            }
            Err(error) => {
                let entry = json!({"error": error.entry(), "timestamp": self.timestamp(),
                    "instanceActionDetails": {"action": action, "instance": paths::link(machine),
                        "version": {"instanceTemplate": template}}});
                let errors = &mut self.groups.managed.entry(group.to_owned()).or_default().errors;
                errors.insert(0, entry);
                errors.truncate(ERRORS_KEPT);
                let at = self.clock.after(RETRY_SECONDS);
                self.groups.retries.push((at, group.to_owned(), machine.to_owned()));
            }
        }
    }

    fn member_body(&self, group: &str, machine: &str) -> Result {
        let manager = &self.store.get(group)?.body;
        let template = paths::path(&manager["instanceTemplate"]);
        let mut body = self.machine_from(template, machine)?;
        let shared = &manager["allInstancesConfig"]["properties"];
        let mut pairs =
            json!({"instance-template": by_number(template), "created-by": by_number(group)});
        merge(&mut pairs, shared["metadata"].as_object().cloned().unwrap_or_default().into());
        let mut items = list(&take(&mut body, "metadata")["items"]).to_vec();
        items.retain(|item| pairs[text(&item["key"])].is_null());
        let pairs = pairs.as_object().into_iter().flatten();
        items.extend(pairs.map(|(key, value)| json!({"key": key, "value": value})));
        let labels = shared["labels"].as_object().cloned().unwrap_or_default();
        merge(&mut body, json!({"labels": labels, "metadata": {}, "resourceManagerTags": null}));
        set(&mut body, "metadata", Value::from_iter([("items", items)]));
        Ok(body)
    }

    pub(super) fn manager_status(&mut self, group: &str) -> Value {
        self.store.touched.insert(group.replace("/instanceGroupManagers/", "/instanceGroups/"));
        let Some(Resource { body, .. }) = self.store.find(group) else { return json!({}) };
        let count = |action| self.members(group).filter(|(_, it)| it.action == action).count();
        let is_reached = self.members(group).all(|(_, it)| it.template == body["instanceTemplate"]);
        let mut versions = list(&body["versions"]).to_vec();
        for version in versions.iter_mut().take(1) {
            merge(version, json!({"targetSize": {"calculated": body["targetSize"]}}));
        }
        json!({
            "versions": versions,
            "currentActions": {"none": count(Action::None), "creating": count(Action::Creating),
                "recreating": count(Action::Recreating), "deleting": count(Action::Deleting),
                "abandoning": count(Action::Abandoning), "creatingWithoutRetries": 0, "verifying": 0,
                "restarting": 0, "refreshing": 0, "suspending": 0, "resuming": 0, "stopping": 0,
                "starting": 0},
            "status": {"isStable": count(Action::None) == self.members(group).count(),
                "autoscaler": self.store.users(group).next().map(|it| paths::link(it)),
                "versionTarget": {"isReached": is_reached}, "allInstancesConfig": {"effective": true},
                "stateful": {"hasStatefulConfig": false, "perInstanceConfigs": {"allEffective": true}}},
        })
    }

    pub(super) fn list_members(&self, request: &Request, group: &str) -> Result {
        let is_paged = self.store.get(group)?.body["listManagedInstancesResults"] == "PAGINATED";
        let filter = Filter::parse(request.parameter("filter").unwrap_or_default())?;
        let entries = self.members(group).map(|(machine, member)| {
            let body = self.store.find(machine).map_or(&Value::Null, |it| &it.body);
            let failure =
                member.error.as_ref().map(|it| json!({"errors": {"errors": [it.entry()]}}));
            let entry = json!({"instance": paths::link(machine), "name": paths::name(machine),
                "id": body["id"], "instanceStatus": body["status"], "currentAction": member.action,
                "version": {"instanceTemplate": member.template}, "lastAttempt": failure});
            (machine, entry)
        });
        let entries = entries.filter(|(_, entry)| filter.accepts(entry));
        let (page, token) =
            if is_paged { self.page(request, PAGE, entries)? } else { (entries.collect(), None) };
        let entries: Vec<_> = page.into_iter().map(|(_, entry)| entry).collect();
        let mut body = json!({"managedInstances": entries, "nextPageToken": token});
        prune(&mut body);
        Ok(body)
    }

    pub(super) fn list_errors(&self, group: &str) -> Result {
        let managed = self.groups.managed.get(group).ok_or_else(|| Error::not_found(group))?;
        let mut body = json!({"items": managed.errors});
        prune(&mut body);
        Ok(body)
    }
}
