//! Lists of one scope, and of all of a project's scopes at once.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{catalog, kinds, paths};
use crate::{
    Fault, Request,
    gce::{
        Gce,
        error::{Error, Result},
        filter::Filter,
        json::{merge, set},
        mask::Mask,
        paging::Page,
    },
};

pub const PAGE: (&str, usize, usize) = ("maxResults", 500, 500);
const LAG_SECONDS: f64 = 30.0;

impl Gce {
    /// Items are trimmed as they are copied, because most of a template or a machine is user data.
    fn select(
        &self,
        request: &Request,
        (collection, prefix): (&str, &str),
        mask: Option<&Mask>,
    ) -> Result<Page<String, Value>> {
        let filter = request.parameter("filter").unwrap_or_default();
        if !filter.is_empty() && request.parameter("orderBy").is_some() {
            return Err(Error::bad_request("A filter cannot be combined with a sort order."));
        }
        let filter = Filter::parse(filter)?;
        let fixed = catalog::list(collection, prefix, &filter);
        if fixed.is_none() && kinds::of(collection).is_none() {
            return Err(Error::unknown_call());
        }
        let lags = self.fault == Some(Fault::StaleList);
        let newest = if lags { self.clock.after(-LAG_SECONDS) } else { f64::MAX };
        let made = self.store.under(collection, prefix).filter(|(_, it)| it.created < newest);
        let made = made.map(|(path, resource)| (path, &resource.body));
        let all = fixed.iter().flatten().chain(made).filter(|(_, body)| filter.accepts(body));
        let (page, token) = self.page(request, PAGE, all)?;
        let trim = |body| mask.map(|mask| mask.select(body)).unwrap_or_default();
        Ok((page.into_iter().map(|(path, body)| (path.clone(), trim(body))).collect(), token))
    }

    pub(super) fn list(
        &self,
        request: &Request,
        scope: &str,
        collection: &str,
        mask: &Mask,
    ) -> Result {
        let id = format!("{scope}/{collection}");
        let (page, token) =
            self.select(request, (collection, &format!("{id}/")), mask.child("items"))?;
        let items: Vec<_> = page.into_iter().map(|(_, item)| item).collect();
        let mut body = envelope(&id, "List", token);
        set(&mut body, "items", (!items.is_empty()).then_some(items));
        Ok(body)
    }

    pub(super) fn aggregated(
        &self,
        request: &Request,
        project: &str,
        collection: &str,
        mask: &Mask,
    ) -> Result {
        let levels = kinds::of(collection).map_or(&["zones"][..], |kind| kind.levels);
        if levels == ["global"] {
            return Err(Error::unknown_call());
        }
        let prefix = format!("projects/{project}/");
        let mask = mask.child("items").and_then(|it| it.child("*")?.child(collection));
        let (page, token) = self.select(request, (collection, &prefix), mask)?;
        let mut found: BTreeMap<String, Vec<Value>> = BTreeMap::new();
        for (path, item) in page {
            let scope = paths::scope(&path).strip_prefix(&prefix).unwrap_or_default();
            found.entry(scope.to_owned()).or_default().push(item);
        }

        let mut lost: Vec<_> =
            self.settings.unreachable.iter().map(|zone| format!("zones/{zone}")).collect();
        if self.fault == Some(Fault::UnreachableZone) {
            lost.extend(found.keys().next().cloned().or(Some("zones/us-central1-a".to_owned())));
        }
        let is_partial = request.parameter("returnPartialSuccess") == Some("true");
        if let Some(scope) = lost.first().filter(|_| !is_partial) {
            return Err(Error::new(
                503,
                "backendError",
                format!("The scope '{scope}' is unavailable."),
            ));
        }
        let mut items = json!({});
        for scope in levels.iter().flat_map(|level| catalog::scopes(level)) {
            let warning = |code, message| {
                json!({"warning": {"code": code, "data": [{"key": "scope", "value": scope}],
                    "message": format!("{message} '{scope}'.")}})
            };
            let mut entry = json!({});
            match found.remove(&scope) {
                _ if lost.contains(&scope) => entry = warning("UNREACHABLE", "Cannot reach scope"),
                Some(items) => set(&mut entry, collection, items),
                None => entry = warning("NO_RESULTS_ON_PAGE", "There are no results for scope"),
            }
            set(&mut items, &scope, entry);
        }
        let mut body =
            envelope(&format!("{prefix}aggregated/{collection}"), "AggregatedList", token);
        set(&mut body, "items", items);
        merge(&mut body, json!({"unreachables": (!lost.is_empty()).then_some(lost)}));
        Ok(body)
    }
}

fn envelope(id: &str, suffix: &str, token: Option<String>) -> Value {
    let collection = paths::name(id);
    let name = kinds::of(collection).map_or(collection.trim_end_matches('s'), |kind| kind.name);
    let kind = format!("compute#{name}{suffix}");
    let mut body = json!({"kind": kind, "id": id, "selfLink": paths::link(id)});
    set(&mut body, "nextPageToken", token);
    body
}
