//! Single resources and lists.

use serde_json::{Value, json};

use super::{
    Azure, Call,
    documents::{items, key, set, text},
    failure::{Answer, Failure},
    route::{Target, Type, is_within, leading},
};
use crate::{Fault, Reply};

const PAGE: usize = 50;
const LIST_LAG_SECONDS: f64 = 5.0;

impl Azure {
    pub(super) fn require_group(&self, id: &str) -> Answer<()> {
        let group = leading(id, 4).to_lowercase();
        if self.resources.contains_key(&group) || !group.contains("/resourcegroups/") {
            return Ok(());
        }
        let name = group.rsplit('/').next().unwrap_or_default();
        let message = format!("Resource group '{name}' could not be found.");
        Err(Failure::new(404, "ResourceGroupNotFound", message))
    }

    pub(super) fn find(&self, target: &Target) -> Answer<&Value> {
        self.require_group(&target.id)?;
        let is_assignment = target.kind == Type::Assignment;
        let code = if is_assignment { "RoleAssignmentNotFound" } else { "ResourceNotFound" };
        let message =
            format!("The Resource '{}/{}' was not found.", target.type_name, target.name());
        self.resources.get(&target.key()).ok_or_else(|| Failure::new(404, code, message))
    }

    /// A resource, or a child inside one.
    pub(super) fn lookup(&self, id: &str) -> Option<&Value> {
        self.resources.get(id).or_else(|| {
            let parent = self.resources.get(&leading(id, 8))?;
            let children = parent["properties"].as_object()?.values().flat_map(|it| items(it, ""));
            children.into_iter().find(|child| key(child, "/id") == id)
        })
    }

    pub(super) fn within<'a>(&'a self, scope: &'a str) -> impl Iterator<Item = &'a Value> {
        let from = self.resources.range(scope.to_owned()..);
        let alike = from.take_while(move |(key, _)| key.starts_with(scope));
        alike.filter(move |(key, _)| is_within(key, scope)).map(|(_, resource)| resource)
    }

    /// Adds what Azure works out on each read.
    pub(super) fn view(&self, resource: &Value) -> Value {
        let mut view = resource.clone();
        match Type::of(resource) {
            Type::Disk => {
                let user = self.machine_with_disk(&key(resource, "/id"));
                let state = if user.is_some() { "Attached" } else { "Unattached" };
                set(&mut view, "/properties/diskState", json!(state));
                user.into_iter().for_each(|user| set(&mut view, "/managedBy", user["id"].clone()));
            }
            Type::Instance => self.describe_instance(&mut view),
            _ => {}
        }
        view
    }

    pub(super) fn list(&self, scope: &str, kind: Option<Type>, call: &Call<'_>) -> Answer {
        self.require_group(scope)?;
        let lag = if call.fault == Some(Fault::StaleList) { LIST_LAG_SECONDS } else { 0.0 };
        let is_listed = |resource: &&Value| {
            let created = self.hidden.get(&key(resource, "/id")).map_or(0.0, |it| it.created);
            // Only the generic list is known to lag: the others come from the providers themselves.
            kind.is_some() || created + lag * call.clock.scale <= call.clock.now
        };
        let subscription = leading(scope, 2);
        let all = self.within(if kind == Some(Type::Assignment) { &subscription } else { scope });
        let listed =
            all.filter(is_listed).filter_map(|resource| match (kind, Type::of(resource)) {
                (None, Type::Group | Type::Assignment | Type::Instance) => None,
                (None, _) => Some(summary(self.view(resource))),
                (Some(wanted), kind) if wanted != kind => None,
                (_, Type::Assignment) => {
                    let granted = key(resource, "/properties/scope");
                    let is_related = is_within(&granted, scope) || is_within(scope, &granted);
                    is_related.then(|| resource.clone())
                }
                (_, Type::Machine) if call.request.parameter("statusOnly") == Some("true") => {
                    let mut status = summary(resource.clone());
                    set(&mut status, "/properties/instanceView", self.instance_view(resource));
                    Some(status)
                }
                _ => Some(self.view(resource)),
            });
        Ok(page(listed.collect(), call))
    }
}

fn summary(mut resource: Value) -> Value {
    let kept = ["id", "name", "type", "location", "tags", "sku", "zones", "managedBy"];
    let fields = resource.as_object_mut().into_iter();
    fields.for_each(|fields| fields.retain(|name, _| kept.contains(&name.as_str())));
    resource
}

/// `all` is in the order of the store, so a page can start after the last one's id.
pub fn page(mut all: Vec<Value>, call: &Call<'_>) -> Reply {
    let request = call.request;
    let after = request.parameter("$skiptoken").unwrap_or_default();
    all.retain(|resource| key(resource, "/id").as_str() > after);
    let is_last = all.len() <= PAGE;
    all.truncate(PAGE);
    let last = all.last().map(|last| text(last, "/id").to_lowercase());
    let mut body = json!({"value": all});
    if let Some(last) = last.filter(|_| !is_last) {
        let kept = request.query.iter().filter(|(name, _)| name != "$skiptoken");
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        let query = query.extend_pairs(kept).append_pair("$skiptoken", &last).finish();
        body["nextLink"] = json!(format!("{}{}?{query}", request.base, request.path));
    }
    Reply::new(200, body)
}
