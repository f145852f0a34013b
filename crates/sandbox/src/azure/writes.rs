//! The rules that PUT, PATCH and DELETE follow for every type.

use serde_json::{Value, json};

use super::{
    Azure, Call, Hidden,
    documents::{at, items, key, merge, references, set, set_default, take, text},
    failure::{Answer, Failure, require},
    operations::Work,
    route::{Target, Type, is_within, leading},
};
use crate::{Fault, Reply};

impl Azure {
    pub(super) fn put(&mut self, target: &Target, mut new: Value, call: &Call<'_>) -> Answer {
        let (kind, key) = (target.kind, target.key());
        if kind != Type::Group {
            self.require_group(&target.id)?;
        }
        require(new.is_object(), "InvalidRequestContent", "The request content is not an object.")?;
        let old = self.resources.get(&key).cloned().unwrap_or_default();
        self.check_precondition(&key, call)?;
        self.check_idle(kind, &key)?;
        check_name(kind, target.name())?;
        check_tags(&new["tags"])?;
        new["id"] = if old.is_null() { json!(target.id) } else { old["id"].clone() };
        new["name"] = json!(target.name());
        new["type"] = json!(target.type_name);
        if kind != Type::Assignment {
            place(&mut new, &old)?;
        }
        set(&mut new, "/properties/provisioningState", json!("Succeeded"));
        self.check_references(&new)?;

        let fresh = || Hidden { created: call.clock.now, ..Hidden::default() };
        let mut hidden = self.hidden.get(&key).cloned().unwrap_or_else(fresh);
        match kind {
            Type::Identity => self.admit_identity(&mut new, &old),
            Type::Assignment => self.admit_assignment(&mut new, &old, call)?,
            Type::Disk => self.admit_disk(&mut new, &old)?,
            Type::Machine => self.admit_machine(&mut new, &old, &mut hidden, call)?,
            Type::ScaleSet => self.admit_scale_set(&mut new, &old, &mut hidden, call)?,
            _ if kind.is_network() => self.admit_network(&mut new, &old)?,
            _ => {}
        }
        if !kind.is_synchronous() {
            let is_creating = old.is_null() && !kind.is_network();
            let state = if is_creating { "Creating" } else { "Updating" };
            set(&mut new, "/properties/provisioningState", json!(state));
        }
        self.hidden.insert(key.clone(), hidden);
        self.resources.insert(key.clone(), new);
        self.touch(&key);

        let reply =
            Reply::new(if old.is_null() { 201 } else { 200 }, self.view(self.find(target)?));
        Ok(match kind {
            Type::Identity => reply.with_header("location", target.id.clone()),
            _ if kind.is_synchronous() => reply,
            _ => self.start(&key, Work::Write, reply, call),
        })
    }

    /// Tags are replaced as a whole, and everything else is merged.
    pub(super) fn patch(&mut self, target: &Target, call: &Call<'_>) -> Answer {
        let mut patched = self.find(target)?.clone();
        if !call.request.body["tags"].is_null() {
            take(&mut patched, "/tags");
        }
        merge(&mut patched, &call.request.body);
        self.put(target, patched, call)
    }

    pub(super) fn delete(&mut self, target: &Target, call: &Call<'_>) -> Answer {
        self.require_group(&target.id)?;
        let key = target.key();
        if !self.resources.contains_key(&key) {
            return Ok(Reply::new(204, Value::Null));
        }
        if target.kind.is_network() {
            self.check_idle(target.kind, &key)?;
        }
        if target.kind.is_synchronous() && target.kind != Type::Group {
            let gone = self.find(target)?.clone();
            self.remove(&key);
            return Ok(Reply::new(
                200,
                if target.kind == Type::Assignment { gone } else { Value::Null },
            ));
        }
        self.check_unused(&key)?;
        Ok(self.start_deleting(&key, call))
    }

    pub(super) fn start_deleting(&mut self, key: &str, call: &Call<'_>) -> Reply {
        for (_, resource) in self.resources.iter_mut().filter(|(other, _)| is_within(other, key)) {
            set(resource, "/properties/provisioningState", json!("Deleting"));
        }
        self.start(key, Work::Delete, Reply::new(202, Value::Null), call)
    }

    /// Gives a resource a new etag, if its type has them.
    pub(super) fn touch(&mut self, key: &str) {
        let guid = self.guid();
        let Some(resource) = self.resources.get_mut(key) else { return };
        match Type::of(resource) {
            Type::Machine | Type::ScaleSet => resource["etag"] = json!(format!("\"{guid}\"")),
            kind if kind.is_network() => resource["etag"] = json!(format!("W/\"{guid}\"")),
            _ => {}
        }
    }

    pub(super) fn check_precondition(&mut self, key: &str, call: &Call<'_>) -> Answer<()> {
        if call.fault == Some(Fault::PolicyRace) {
            self.touch(key);
        }
        let etag = self.resources.get(key).map(|resource| text(resource, "/etag"));
        match call.request.header("if-match") {
            Some(sent) if Some(sent) != etag && (sent != "*" || etag.is_none()) => {
                Err(Failure::new(412, "PreconditionFailed", "The etag does not match."))
            }
            _ => Ok(()),
        }
    }

    fn check_idle(&self, kind: Type, key: &str) -> Answer<()> {
        let message = format!("Another operation on {key} or a dependent resource is in progress.");
        match self.work_on(key) {
            _ if self.work_on(&leading(key, 4)) == Some(Work::Delete) => {
                let message = "The resource group is in deprovisioning state.";
                Err(Failure::new(409, "ResourceGroupBeingDeleted", message))
            }
            Some(_) if kind.is_network() => {
                Err(Failure::new(409, "AnotherOperationInProgress", message))
            }
            Some(Work::Delete) => {
                let message = format!("{key} is marked for deletion.");
                Err(Failure::new(409, "OperationNotAllowed", message))
            }
            _ => Ok(()),
        }
    }

    /// Images, encryption sets and the like are not emulated, so any id will do for those.
    fn check_references(&self, resource: &Value) -> Answer<()> {
        for id in references(resource).iter().filter(|id| id.contains("/microsoft.network/")) {
            let message = format!("Resource {id} referenced by {} was not found.", resource["id"]);
            require(self.lookup(id).is_some(), "InvalidResourceReference", message)?;
            if self.work_on(&leading(id, 8)) == Some(Work::Delete) {
                let message = format!("Resource {id} is being deleted.");
                return Err(Failure::new(400, "ReferencedResourceNotProvisioned", message));
            }
        }
        Ok(())
    }

    /// Refuses to let a resource or a child go while another resource refers to it.
    pub(super) fn check_unused(&self, id: &str) -> Answer<()> {
        let subscription = leading(id, 2);
        let mut others = self.within(&subscription).filter(|it| !is_within(&key(it, "/id"), id));
        let user = others.find(|it| references(it).iter().any(|used| is_within(used, id)));
        let Some(user) = user else { return Ok(()) };
        let (status, code) = match Type::of(self.resources.get(&leading(id, 8)).unwrap_or(user)) {
            Type::Network => (400, "InUseSubnetCannotBeDeleted"),
            Type::SecurityGroup => (400, "InUseNetworkSecurityGroupCannotBeDeleted"),
            Type::Address => (400, "PublicIPAddressCannotBeDeleted"),
            Type::Interface => (400, "NicInUse"),
            Type::Disk => (409, "OperationNotAllowed"),
            _ => (400, "InUseResourceCannotBeDeleted"),
        };
        Err(Failure::new(status, code, format!("{id} is in use by {}.", text(user, "/id"))))
    }

    /// A subnet or a security rule, which is written by writing its parent.
    pub(super) fn child(
        &mut self,
        parent: &Target,
        children: &str,
        name: Option<&str>,
        call: &Call<'_>,
    ) -> Answer {
        let path = format!("/properties/{children}");
        let is_named =
            |it: &Value| name.is_some_and(|name| text(it, "/name").eq_ignore_ascii_case(name));
        let child_of = |resource: &Value| {
            let mut child = items(resource, &path).iter().find(|it| is_named(it))?.clone();
            let state = "/properties/provisioningState";
            set(&mut child, state, at(resource, state).clone());
            child["etag"] = resource["etag"].clone();
            Some(child)
        };
        let method = call.request.method.as_str();
        let mut resource = match self.find(parent) {
            Err(_) if method == "DELETE" => return Ok(Reply::new(204, Value::Null)),
            found => found?.clone(),
        };
        let old = child_of(&resource);
        let mut all = items(&resource, &path).to_vec();
        match (method, name, &old) {
            ("GET", None, _) => return Ok(Reply::new(200, json!({"value": all}))),
            ("GET", _, Some(old)) => return Ok(Reply::new(200, old.clone())),
            ("GET", ..) => {
                return Err(Failure::new(404, "NotFound", "The resource was not found."));
            }
            ("DELETE", Some(_), None) => return Ok(Reply::new(204, Value::Null)),
            ("DELETE", Some(_), _) => all.retain(|it| !is_named(it)),
            ("PUT", Some(name), _) => {
                all.retain(|it| !is_named(it));
                all.push(json!({"name": name, "properties": call.request.body["properties"]}));
            }
            _ => return Err(Failure::unserved(call.request)),
        }
        set(&mut resource, &path, json!(all));
        let reply = self.put(parent, resource, call)?;
        Ok(match child_of(&reply.body) {
            Some(body) => Reply { status: if old.is_some() { 200 } else { 201 }, body, ..reply },
            None => Reply { status: 202, body: Value::Null, ..reply },
        })
    }
}

fn place(new: &mut Value, old: &Value) -> Answer<()> {
    let region = key(new, "/location").replace(' ', "");
    require(!region.is_empty(), "LocationRequired", "The location property is required.")?;
    if !old.is_null() && old["location"] != region {
        let message = format!("The resource already exists in location {}.", old["location"]);
        return Err(Failure::new(409, "InvalidResourceLocation", message));
    }
    new["location"] = json!(region);
    let is_zone = |zone: &Value| matches!(zone.as_str(), Some("1" | "2" | "3"));
    let message = format!("The supported zones of {region} are 1, 2 and 3.");
    require(items(new, "/zones").iter().all(is_zone), "InvalidAvailabilityZone", message)?;
    set_default(new, "/tags", json!({}));
    Ok(())
}

pub fn check_name(kind: Type, name: &str) -> Answer<()> {
    let (lengths, marks) = match kind {
        Type::Group => (1..=90, "-_.()"),
        Type::Identity => (3..=128, "-_"),
        Type::Network => (2..=64, "-_."),
        Type::Machine | Type::ScaleSet => (1..=64, "-_."),
        _ => (1..=80, "-_."),
    };
    let is_valid = lengths.contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        && !name.ends_with('.');
    require(is_valid, "InvalidResourceName", format!("Resource name {name} is invalid."))
}

fn check_tags(tags: &Value) -> Answer<()> {
    let Some(tags) = tags.as_object() else { return Ok(()) };
    require(tags.len() <= 50, "TooManyTags", "A resource can have at most 50 tags.")?;
    for (name, value) in tags {
        let is_valid = name.len() <= 512 && !name.contains(['<', '>', '%', '&', '\\', '?', '/']);
        require(is_valid, "InvalidTagNameCharacters", format!("The tag name {name} is invalid."))?;
        let fits = value.as_str().is_some_and(|value| value.chars().count() <= 256);
        require(fits, "InvalidTagValueLength", format!("The value of tag {name} is invalid."))?;
    }
    Ok(())
}
