//! Cloud DNS.

use std::{collections::BTreeMap, net::Ipv4Addr};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Gce,
    compute::is_name,
    error::{Error, Result, require},
    json::{fill, list, merge, set, text},
};
use crate::{Clock, Request};

const PAGE: (&str, usize, usize) = ("maxResults", 1000, 1000);
/// Every project has this public zone, so that sample manifests work as they are.
const GIVEN: &str = "sandbox-example-com";
const CHANGE_SECONDS: f64 = 5.0;

#[derive(Serialize, Deserialize)]
pub struct Zone {
    body: Value,
    /// By name and type.
    records: BTreeMap<String, Value>,
    /// Each with the time at which it is done.
    changes: Vec<(Value, f64)>,
}

fn key(record: &Value) -> String {
    format!("{} {}", text(&record["name"]), text(&record["type"]))
}

fn missing(parameter: &str, name: &str) -> Error {
    Error::new(
        404,
        "notFound",
        format!("The '{parameter}' resource named '{name}' does not exist."),
    )
}

impl Zone {
    pub fn is_as_given(&self) -> bool {
        self.body["name"] == GIVEN && self.records.len() == 2
    }

    pub fn dump(&self) -> Value {
        let mut body = self.body.clone();
        set(&mut body, "rrsets", self.records.values().cloned().collect::<Value>());
        body
    }

    /// Applies all of a change or none of it.
    fn change(&mut self, deletions: &[Value], additions: &[Value], clock: Clock) -> Result {
        if deletions.is_empty() && additions.is_empty() {
            return Err(Error::new(400, "required", "The 'entity.change' parameter is required."));
        }
        let mut records = self.records.clone();
        for record in deletions {
            let key = key(record);
            let old =
                records.remove(&key).ok_or_else(|| missing("entity.change.deletions", &key))?;
            if ["ttl", "rrdatas"].iter().any(|field| old[field] != record[field]) {
                let message = "Precondition not met for 'entity.change.deletions'";
                return Err(Error::new(412, "conditionNotMet", message));
            }
        }
        for record in additions {
            let mut record = record.clone();
            self.check(&record)?;
            fill(&mut record, json!({"kind": "dns#resourceRecordSet", "ttl": 0}));
            if let Some(old) = records.insert(key(&record), record) {
                return Err(Error::exists(&key(&old)));
            }
        }
        self.records = records;
        let change = json!({"kind": "dns#change", "id": (self.changes.len() + 1).to_string(),
            "additions": additions, "deletions": deletions, "status": "pending",
            "startTime": clock.timestamp()});
        self.changes.push((change.clone(), clock.after(CHANGE_SECONDS)));
        Ok(change)
    }

    fn check(&self, record: &Value) -> Result<()> {
        let (name, apex) = (text(&record["name"]), text(&self.body["dnsName"]));
        let is_inside = name == apex || name.ends_with(&format!(".{apex}"));
        require(is_inside, record, "name", "It must be in the zone, and end with a dot.")?;
        let data = list(&record["rrdatas"]);
        let fits = |datum| record["type"] != "A" || text(datum).parse::<Ipv4Addr>().is_ok();
        require(!data.is_empty() && data.iter().all(fits), record, "rrdatas", "Invalid data.")
    }

    fn record_call(&mut self, request: &Request, key: &str, clock: Clock) -> Result {
        let old = self.records.get(key).ok_or_else(|| missing("parameters.name", key))?.clone();
        let mut new = old.clone();
        match request.method.as_str() {
            "GET" => Ok(old),
            "DELETE" => self.change(&[old], &[], clock).map(|_| json!({})),
            "PATCH" => {
                merge(&mut new, request.body.clone());
                self.change(&[old], std::slice::from_ref(&new), clock).map(|_| new)
            }
            _ => Err(Error::unknown_call()),
        }
    }
}

impl Gce {
    pub(super) fn dns(&mut self, request: &Request, project: &str, rest: &[&str]) -> Result {
        let parent = format!("projects/{project}/managedZones/");
        let (method, sent, clock) = (request.method.as_str(), &request.body, self.clock);
        if !self.zones.contains_key(&format!("{parent}{GIVEN}")) {
            self.create_zone(&parent, json!({"name": GIVEN, "dnsName": "example.com."}))?;
        }
        let Some((id, rest)) = rest.split_first() else {
            return match method {
                "GET" => self.list_zones(request, &parent),
                "POST" => self.create_zone(&parent, sent.clone()),
                _ => Err(Error::unknown_call()),
            };
        };
        let mut zones = self.zones.iter_mut().filter(|(path, _)| path.starts_with(&parent));
        let (path, zone) = zones
            .find(|(_, zone)| zone.body["name"] == *id || zone.body["id"] == *id)
            .ok_or_else(|| missing("parameters.managedZone", id))?;
        let path = path.clone();
        match (method, rest) {
            ("GET", []) => Ok(zone.body.clone()),
            ("DELETE", []) if zone.records.len() > 2 => {
                Err(Error::new(400, "containerNotEmpty", format!("The zone '{id}' is not empty")))
            }
            ("DELETE", []) => {
                self.zones.remove(&path);
                Ok(json!({}))
            }
            ("POST", ["changes"]) => {
                zone.change(list(&sent["deletions"]), list(&sent["additions"]), clock)
            }
            ("GET", ["changes", id]) => {
                let found = zone.changes.iter().find(|(change, _)| change["id"] == *id);
                let (mut change, done_at) =
                    found.cloned().ok_or_else(|| missing("parameters.changeId", id))?;
                set(&mut change, "status", if clock.now < done_at { "pending" } else { "done" });
                Ok(change)
            }
            ("POST", ["rrsets"]) => {
                zone.change(&[], std::slice::from_ref(sent), clock)?;
                Ok(zone.records.get(&key(sent)).cloned().unwrap_or_default())
            }
            ("GET", ["rrsets"]) => {
                let mut records = zone.records.clone();
                for field in ["name", "type"] {
                    let wanted = request.parameter(field);
                    records.retain(|_, record| wanted.is_none_or(|wanted| record[field] == wanted));
                }
                let (page, token) = self.page(request, PAGE, records)?;
                let records: Vec<_> = page.into_iter().map(|(_, record)| record).collect();
                let mut body =
                    json!({"kind": "dns#resourceRecordSetsListResponse", "rrsets": records});
                set(&mut body, "nextPageToken", token);
                Ok(body)
            }
            (_, ["rrsets", name, kind]) => {
                zone.record_call(request, &format!("{name} {kind}"), clock)
            }
            _ => Err(Error::unknown_call()),
        }
    }

    fn list_zones(&self, request: &Request, parent: &str) -> Result {
        let name = request.parameter("dnsName");
        let wanted = self.zones.iter().filter(|(path, zone)| {
            path.starts_with(parent) && name.is_none_or(|name| zone.body["dnsName"] == name)
        });
        let (page, token) = self.page(request, PAGE, wanted)?;
        let zones: Vec<_> = page.iter().map(|(_, zone)| &zone.body).collect();
        let mut body = json!({"kind": "dns#managedZonesListResponse", "managedZones": zones});
        set(&mut body, "nextPageToken", token);
        Ok(body)
    }

    fn create_zone(&mut self, parent: &str, mut body: Value) -> Result {
        let (name, apex) = (text(&body["name"]), text(&body["dnsName"]).to_owned());
        require(is_name(name), &body, "name", "It must be a valid name.")?;
        require(apex.ends_with('.'), &body, "dnsName", "It must end with a dot.")?;
        let path = format!("{parent}{name}");
        if self.zones.contains_key(&path) {
            return Err(Error::exists(&path));
        }
        let server = "ns-cloud-a1.googledomains.com.";
        let defaults = json!({"kind": "dns#managedZone", "id": self.new_id().to_string(),
            "visibility": "public", "nameServers": [server], "creationTime": self.clock.timestamp(),
            "cloudLoggingConfig": {"kind": "dns#managedZoneCloudLoggingConfig"}});
        fill(&mut body, defaults);
        let start = format!("{server} cloud-dns-hostmaster.google.com. 1 21600 3600 259200 300");
        let records = [("NS", server), ("SOA", &start)].map(|(kind, datum)| {
            let record = json!({"kind": "dns#resourceRecordSet", "name": apex, "type": kind,
                "ttl": 21600, "rrdatas": [datum]});
            (key(&record), record)
        });
        let zone = Zone { body: body.clone(), records: records.into(), changes: Vec::new() };
        self.zones.insert(path, zone);
        Ok(body)
    }
}
