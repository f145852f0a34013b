//! Insert, update and delete, as they are for every kind.

use serde_json::{Value, json};

use super::{
    kinds::{self, Kind, Labels},
    paths::{self, check_labels},
    store::{Resource, State},
};
use crate::gce::{
    Gce,
    error::{Error, Result, require},
    json::{find, fingerprint, merge, prune, set, take, text, visit},
};

const LABEL_SECONDS: f64 = 1.0;
/// What Google answers for an empty set of labels or tags.
pub const EMPTY_FINGERPRINT: &str = "42WmSpB8rSM=";
const SERVERS_OWN: [&str; 8] =
    ["kind", "id", "name", "creationTimestamp", "selfLink", "region", "zone", "labels"];

fn kind_at(path: &str) -> Result<&'static Kind> {
    kinds::of(paths::collection(path)).ok_or_else(Error::unknown_call)
}

pub fn check_fingerprint(what: &str, sent: &Value, current: &Value) -> Result<()> {
    let message = format!("{what} fingerprint either invalid or the resource has changed");
    if sent == current { Ok(()) } else { Err(Error::new(412, "conditionNotMet", message)) }
}

impl Gce {
    pub(super) fn insert(&mut self, path: &str, body: Value) -> Result<f64> {
        let mut resource = self.draft(path, body)?;
        self.check_quotas(&resource.charges)?;
        resource.state = State::Creating;
        self.store.put(path, resource);
        match paths::collection(path) {
            "networks" => self.add_automatic_subnets(path)?,
            "instanceGroupManagers" => self.open_group(path),
            _ => {}
        }
        Ok(self.occupy(path, State::Creating, kind_at(path)?.seconds[0]))
    }

    /// A new resource, checked and ready to store.
    pub(super) fn draft(&mut self, path: &str, mut body: Value) -> Result<Resource> {
        if self.store.find(path).is_some() {
            return Err(Error::exists(path));
        }
        let kind = kind_at(path)?;
        if kind.labels != Labels::Kept {
            take(&mut body, "labels");
        }
        let identity = json!({"kind": format!("compute#{}", kind.name), "name": paths::name(path),
            "id": self.new_id().to_string(), "creationTimestamp": self.timestamp(),
            "selfLink": paths::link(path)});
        merge(&mut body, identity);
        super::place(&mut body, path);
        let mut resource = Resource { body, created: self.clock.now, ..Resource::default() };
        self.prepare(path, &mut resource)?;
        Ok(resource)
    }

    fn prepare(&mut self, path: &str, resource: &mut Resource) -> Result<()> {
        let kind = kind_at(path)?;
        let Resource { body, uses, claims, charges, .. } = resource;
        prune(body);
        check_labels(body)?;
        let is_short = text(&body["description"]).len() <= 2048;
        require(is_short, body, "description", "It must be at most 2048 characters long.")?;
        let held = std::mem::take(uses);
        claims.clear();
        charges.clear();
        for (field, collection) in kind.links {
            visit(body, field, &mut |url| {
                let target = paths::resolve(path, field, url)?;
                if !held.contains(&target) {
                    self.refer(path, (field, collection), url)?;
                }
                *url = paths::link(&target).into();
                uses.insert(target);
                Ok(())
            })?;
        }
        (kind.prepare)(self, path, resource)?;
        let body = &mut resource.body;
        if kind.fingerprint {
            set(body, "fingerprint", fingerprint(self.new_id()));
        }
        if kind.labels != Labels::None {
            let labels = body["labels"].as_object().filter(|labels| !labels.is_empty()).cloned();
            let print = labels.as_ref().map_or(EMPTY_FINGERPRINT.to_owned(), fingerprint);
            set(body, "labels", labels);
            set(body, "labelFingerprint", print);
        }
        Ok(())
    }

    /// The path of what a URL names, which must be ready and in the same region.
    pub(super) fn refer(
        &mut self,
        from: &str,
        (field, collection): (&str, &str),
        url: &Value,
    ) -> Result<String> {
        let target = paths::resolve(from, field, url)?;
        let (here, there) = (paths::region(from), paths::region(&target));
        let why = if paths::collection(&target) != collection {
            format!("Unexpected resource collection '{}'.", paths::collection(&target))
        } else if !here.is_empty() && !there.is_empty() && here != there {
            "The referenced resource must be in the same region.".to_owned()
        } else {
            self.open_project(paths::project(&target))?;
            self.store.ready(&target)?;
            return Ok(target);
        };
        Err(Error::invalid(&format!("resource.{field}"), url, &why))
    }

    /// Changes a resource, if the result passes the checks that a new one would.
    pub(super) fn change(
        &mut self,
        path: &str,
        edit: impl FnOnce(&mut Value) -> Result<()>,
    ) -> Result<()> {
        let old = self.store.get(path)?.clone();
        if old.state != State::Ready {
            return Err(Error::not_ready(path));
        }
        let mut new = old.clone();
        edit(&mut new.body)?;
        self.prepare(path, &mut new)?;
        self.store.put(path, new);
        Ok(())
    }

    pub(super) fn update(&mut self, path: &str, sent: &Value, whole: bool) -> Result<f64> {
        let kind = kind_at(path)?;
        let old = self.store.get(path)?.clone();
        if old.state != State::Ready {
            return Err(Error::not_ready(path));
        }
        let needs_print = ["subnetworks", "backendServices"].contains(&kind.collection);
        if kind.fingerprint && (needs_print || sent["fingerprint"].is_string()) {
            check_fingerprint("Resource", &sent["fingerprint"], &old.body["fingerprint"])?;
        }
        let mut new = old.clone();
        if whole {
            new.body = json!({});
        }
        merge(&mut new.body, sent.clone());
        for field in SERVERS_OWN {
            set(&mut new.body, field, old.body[field].clone());
        }
        // `versions` outranks `instanceTemplate`, but only when both are sent.
        if sent["instanceTemplate"].is_string() && sent["versions"].is_null() {
            take(&mut new.body, "versions");
        }
        self.prepare(path, &mut new)?;
        for field in kind.fixed {
            let is_same = find(&old.body, field) == find(&new.body, field);
            require(is_same, &new.body, field, "The field cannot be modified.")?;
        }
        if kind.collection == "instanceGroupManagers" {
            self.store.put(path, new);
            self.reconcile(path);
            return Ok(kind.seconds[1]);
        }
        // What the update lets go of stays in use until it has finished.
        new.uses.extend(old.uses);
        self.store.put(path, new);
        Ok(self.occupy(path, State::Changing, kind.seconds[1]))
    }

    pub(super) fn set_labels(&mut self, path: &str, sent: &Value) -> Result<f64> {
        self.change(path, |body| {
            check_fingerprint("Labels", &sent["labelFingerprint"], &body["labelFingerprint"])?;
            set(body, "labels", sent["labels"].clone());
            Ok(())
        })?;
        Ok(LABEL_SECONDS)
    }

    pub(super) fn delete(&mut self, path: &str) -> Result<f64> {
        let kind = kind_at(path)?;
        let Resource { body, state, .. } = self.store.get(path)?;
        if *state != State::Ready {
            return Err(Error::not_ready(path));
        }
        let why = "Resource cannot be deleted if it's protected against deletion.";
        require(body["deletionProtection"] != true, body, "deletionProtection", why)?;
        let manager = path.replace("/instanceGroups/", "/instanceGroupManagers/");
        if manager != path && self.store.find(&manager).is_some() {
            return Err(Error::in_use("instance_group", path, &manager));
        }
        let parts = self.parts_of(path);
        for part in parts.iter().map(String::as_str).chain([path]) {
            if let Some(user) = self.store.users(part).find(|user| !parts.contains(user)) {
                let error = Error::in_use(kind.name, part, user);
                return Err(if kind.collection == "networks" { error.late() } else { error });
            }
        }
        match kind.collection {
            "instanceGroupManagers" => self.close_group(path),
            "instances" => self.set_status(path, "STOPPING"),
            _ => {}
        }
        for part in &parts {
            self.occupy(part, State::Deleting, kind.seconds[2]);
        }
        Ok(self.occupy(path, State::Deleting, kind.seconds[2]))
    }

    /// What was made with a resource, and goes with it.
    fn parts_of(&self, path: &str) -> Vec<String> {
        if paths::collection(path) == "instanceGroupManagers" {
            return vec![path.replace("/instanceGroupManagers/", "/instanceGroups/")];
        }
        let is_automatic =
            self.store.find(path).is_some_and(|it| it.body["autoCreateSubnetworks"] == true);
        let subnets = self.store.users(path).filter(|it| paths::collection(it) == "subnetworks");
        subnets.filter(|_| is_automatic).cloned().collect()
    }

    pub(super) fn become_ready(&mut self, path: &str) {
        let Some(resource) = self.store.edit(path) else { return };
        match resource.state {
            State::Creating if paths::collection(path) == "instances" => {
                resource.state = State::Ready;
                self.boot(path);
            }
            State::Creating => resource.state = State::Ready,
            State::Changing => {
                resource.state = State::Ready;
                let mut released = resource.clone();
                let mut prepared = released.clone();
                if self.prepare(path, &mut prepared).is_ok() {
                    released.uses = prepared.uses;
                    self.store.put(path, released);
                }
            }
            State::Ready | State::Deleting => {}
        }
    }

    pub(super) fn remove(&mut self, path: &str) {
        if self.store.find(path).is_some_and(|resource| resource.state == State::Deleting) {
            match paths::collection(path) {
                "instances" => self.remove_instance(path),
                "instanceGroupManagers" => self.remove_group(path),
                _ => drop(self.store.remove(path)),
            }
        }
    }

    /// Brings up to date the fields that are computed from other resources.
    pub(super) fn refresh(&mut self) {
        while let Some(path) = self.store.touched.pop_first() {
            let users = |collection: &str| {
                let users = self.store.users(&path).filter(|user| user.contains(collection));
                let links: Vec<_> = users.map(|user| paths::link(user)).collect();
                (!links.is_empty()).then_some(links)
            };
            let fields = match paths::collection(&path) {
                "networks" => json!({"subnetworks": users("/subnetworks/")}),
                "disks" => json!({"users": users("")}),
                "addresses" => {
                    let users = users("");
                    json!({"status": if users.is_some() { "IN_USE" } else { "RESERVED" }, "users": users})
                }
                "instanceGroupManagers" => self.manager_status(&path),
                "instanceGroups" => json!({"size": self.grouped(&path).len()}),
                _ => continue,
            };
            if let Some(resource) = self.store.edit(&path) {
                merge(&mut resource.body, fields);
            }
        }
    }
}
