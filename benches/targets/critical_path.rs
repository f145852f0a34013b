//! A run's longest chain of operations, worked out from the requests that the sandbox received
//! and the timing profile, so that it owes nothing to cloudup's own graph.

use std::collections::{BTreeMap, BTreeSet};

use cloudup_sandbox::Logged;
use serde_json::Value;

pub const ROUND_TRIP: f64 = 0.05;

/// What each resource refers to, as `collection/name`.
pub type References = BTreeMap<String, BTreeSet<String>>;

struct Write {
    resource: String,
    mentions: BTreeSet<String>,
    is_delete: bool,
    sent: f64,
    seconds: f64,
}

fn profile(collection: &str, method: &str, verb: Option<&str>) -> f64 {
    let (create, delete) = match collection {
        "networks" => (18.0, 20.0),
        "subnetworks" => (15.0, 15.0),
        "firewalls" => (10.0, 8.0),
        "routers" => (8.0, 5.0),
        "addresses" | "healthChecks" | "instanceTemplates" => (3.0, 3.0),
        "disks" => (3.0, 2.0),
        "backendServices" => (12.0, 8.0),
        "forwardingRules" => (12.0, 12.0),
        "instanceGroupManagers" => (15.0, 45.0),
        "instances" => (20.0, 40.0),
        _ => (5.0, 5.0),
    };
    match (method, verb) {
        (_, Some("setLabels")) => 1.0,
        ("POST", None) => create,
        ("DELETE", _) => delete,
        ("PATCH" | "PUT", _) if collection == "backendServices" => 12.0,
        _ => 5.0,
    }
}

/// Compute's writes. The other services' take a second or so, at the start of no long chain.
fn writes(requests: &[Logged]) -> Vec<Write> {
    let accepted = requests
        .iter()
        .filter(|it| it.write && it.status == 200 && it.path.starts_with("/compute/"));
    let write = |request: &Logged| {
        let in_project: Vec<&str> = request.path.split('/').skip(5).collect();
        let local = &in_project[if in_project[0] == "global" { 1 } else { 2 }..];
        let name = local.get(1).copied().or(request.body["name"].as_str()).unwrap();
        Write {
            resource: format!("{}/{name}", local[0]),
            mentions: mentions(&request.body),
            is_delete: request.method == "DELETE",
            sent: request.at,
            seconds: profile(local[0], &request.method, local.get(2).copied()),
        }
    };
    let mut all: Vec<Write> = accepted.map(write).collect();
    all.sort_by(|one, other| one.sent.total_cmp(&other.sent));
    all
}

fn mentions(value: &Value) -> BTreeSet<String> {
    match value {
        Value::String(link) if link.contains("projects/") && !link.contains('\n') => {
            let mut parts = link.rsplit('/');
            let (name, collection) = (parts.next().unwrap(), parts.next().unwrap());
            let manager =
                (collection == "instanceGroups").then(|| format!("instanceGroupManagers/{name}"));
            manager.into_iter().chain([format!("{collection}/{name}")]).collect()
        }
        Value::Array(items) => items.iter().flat_map(mentions).collect(),
        Value::Object(fields) => fields.values().flat_map(mentions).collect(),
        _ => BTreeSet::new(),
    }
}

/// A machine refers to a reserved address by its number. This writes the address's link instead.
pub fn link_addresses(requests: &mut [Logged], dump: &Value) {
    for (path, resource) in dump["gce"].as_object().unwrap() {
        if path.contains("/addresses/") {
            for request in requests.iter_mut() {
                let number = resource["address"].to_string();
                let body = request.body.to_string().replace(&number, &format!("{path:?}"));
                request.body = serde_json::from_str(&body).unwrap();
            }
        }
    }
}

pub fn references(creation: &[Logged]) -> References {
    let mut references = References::new();
    for write in writes(creation) {
        references.entry(write.resource).or_default().extend(write.mentions);
    }
    // A group's machines use what its template names.
    let direct = references.clone();
    for used in references.values_mut() {
        let templates = used.iter().filter(|it| it.starts_with("instanceTemplates/"));
        let inherited: Vec<String> = templates.flat_map(|it| direct[it].clone()).collect();
        used.extend(inherited);
    }
    references
}

/// A write follows an earlier one that had ended, if it names that resource, is to the same one,
/// or deletes what that one used.
pub fn seconds(requests: &[Logged], references: &References) -> f64 {
    let mut done: Vec<(Write, f64)> = Vec::new();
    for write in writes(requests) {
        let follows = |earlier: &Write| {
            let was_used =
                references.get(&earlier.resource).is_some_and(|it| it.contains(&write.resource));
            let is_related = earlier.resource == write.resource
                || write.mentions.contains(&earlier.resource)
                || (write.is_delete && was_used);
            is_related && earlier.sent + earlier.seconds <= write.sent
        };
        let before = done.iter().filter(|(earlier, _)| follows(earlier)).map(|(_, chain)| *chain);
        let chain = before.fold(0.0, f64::max) + write.seconds + ROUND_TRIP;
        done.push((write, chain));
    }
    done.iter().map(|(_, chain)| *chain).fold(0.0, f64::max)
}

/// The most requests that were each sent after the one before had been answered.
pub fn rounds(requests: &[Logged]) -> f64 {
    let mut times: Vec<f64> = requests.iter().map(|request| request.at).collect();
    times.sort_by(f64::total_cmp);
    times.dedup_by(|later, first| *later < *first + ROUND_TRIP);
    times.len() as f64
}
