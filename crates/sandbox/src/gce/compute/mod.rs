//! Compute Engine.
//!
//! A write is checked and stored at once, and its resource stays busy until the operation ends.
//! Durations are those of the benchmark's timing profile.

mod addresses;
mod balancers;
mod catalog;
mod disks;
mod groups;
mod instances;
mod kinds;
mod lifecycle;
mod lists;
mod machines;
mod members;
mod networks;
mod operations;
mod paths;
mod projects;
mod store;

use serde_json::Value;

pub use self::{
    members::Groups,
    operations::Operations,
    paths::{check_labels, is_name},
    store::Store,
};
use super::{
    Gce,
    error::{Error, Result},
    json::{fill, prune, set, text},
    mask::Mask,
};
use crate::{Reply, Request};

pub fn is_list(request: &Request) -> bool {
    request.segments.last().is_some_and(|last| kinds::of(last).is_some())
}

/// Adds the `zone` or `region` of the resource at this path.
fn place(body: &mut Value, path: &str) {
    if let Some(field) = paths::level(path).strip_suffix('s') {
        set(body, field, paths::link(paths::scope(path)));
    }
}

impl Gce {
    pub(super) fn compute(
        &mut self,
        request: &Request,
        project: &str,
        rest: &[&str],
        mask: &Mask,
    ) -> Result<Reply> {
        self.open_project(project)?;
        let method = request.method.as_str();
        let (scope, rest) = match rest {
            ["global", rest @ ..] => (format!("projects/{project}/global"), rest),
            [level @ ("regions" | "zones"), place, rest @ ..] if !rest.is_empty() => {
                if !catalog::has_place(level, place) {
                    let field = level.trim_end_matches('s');
                    return Err(Error::invalid(
                        field,
                        &(*place).into(),
                        &format!("Unknown {field}."),
                    ));
                }
                (format!("projects/{project}/{level}/{place}"), rest)
            }
            ["aggregated", collection] if method == "GET" => {
                return Ok(Reply::new(200, self.aggregated(request, project, collection, mask)?));
            }
            _ if method == "GET" => {
                return Ok(Reply::new(200, self.read_project(request, project, rest)?));
            }
            _ => return Err(Error::unknown_call()),
        };
        let body = match (method, rest) {
            ("POST", ["operations", name, "wait"]) => {
                return self.wait(&format!("{scope}/operations/{name}"));
            }
            ("GET", ["operations", name]) => self.operation(&format!("{scope}/operations/{name}")),
            ("GET", ["images" | "imageFamilyViews", _, ..]) => self.read_image(&scope, rest),
            ("GET", [collection]) => self.list(request, &scope, collection, mask),
            ("GET", [collection, name]) if kinds::of(collection).is_none() => {
                catalog::get(&format!("{scope}/{collection}/{name}"))
            }
            (_, [collection, rest @ ..]) => self.resource_call(request, &scope, collection, rest),
            _ => Err(Error::unknown_call()),
        };
        Ok(Reply::new(200, body?))
    }

    fn resource_call(
        &mut self,
        request: &Request,
        scope: &str,
        collection: &str,
        rest: &[&str],
    ) -> Result {
        let kind = kinds::of(collection).filter(|kind| kind.levels.contains(&paths::level(scope)));
        let kind = kind.ok_or_else(Error::unknown_call)?;
        let (method, sent) = (request.method.as_str(), &request.body);
        let name = rest.first().copied().unwrap_or(text(&sent["name"]));
        let mut path = format!("{scope}/{collection}/{name}");
        if name.starts_with(|first: char| first.is_ascii_digit()) {
            let by_id = self.store.under(collection, scope).find(|(_, it)| it.body["id"] == name);
            path = by_id.map_or(path, |(path, _)| path.clone());
        }
        let path = path.as_str();
        match (method, rest) {
            ("GET", [_]) => Ok(self.store.get(path)?.body.clone()),
            ("GET", [_, "getGuestAttributes"]) => self.guest_attributes(request, path),
            ("GET", [_, "listErrors"]) => self.list_errors(path),
            ("POST", [_, "listManagedInstances"]) => self.list_members(request, path),
            ("POST", [_, "listInstances"]) => self.list_grouped(path),
            ("POST", [_, "getHealth"]) => self.health(path, sent),
            ("POST", []) => {
                paths::check_name("name", &sent["name"])?;
                let mut body = sent.clone();
                if let Some(url) = request.parameter("sourceInstanceTemplate") {
                    let template = paths::resolve(path, "sourceInstanceTemplate", &url.into())?;
                    prune(&mut body);
                    fill(&mut body, self.machine_from(&template, path)?);
                }
                self.operate(request, ("insert", path), |gce| gce.insert(path, body))
            }
            ("DELETE", [_]) => self.operate(request, ("delete", path), |gce| gce.delete(path)),
            (_, [_]) if kind.methods.contains(&method) => {
                let verb = if method == "PUT" { "update" } else { "patch" };
                self.operate(request, (verb, path), |gce| gce.update(path, sent, method == "PUT"))
            }
            ("POST", [_, verb]) => {
                self.operate(request, (verb, path), |gce| match (collection, *verb) {
                    (_, "setLabels") if kind.labels != kinds::Labels::None => {
                        gce.set_labels(path, sent)
                    }
                    ("subnetworks", _) => gce.subnet_verb(path, verb, sent),
                    ("disks", "resize") => gce.resize_disk(path, sent),
                    ("instances", _) => gce.instance_verb(path, verb, request),
                    ("instanceGroupManagers", _) => gce.manager_verb(path, verb, request),
                    ("instanceGroups", _) => gce.group_verb(path, verb, sent),
                    ("targetPools", "addInstance" | "removeInstance") => {
                        gce.pool_verb(path, verb, sent)
                    }
                    ("forwardingRules", "setTarget") => gce.set_target(path, sent),
                    _ => Err(Error::unknown_call()),
                })
            }
            _ => Err(Error::unknown_call()),
        }
    }
}
