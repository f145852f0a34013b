//! The emulator on a clock that the tests turn.

mod traps;

use serde_json::{Value, json};

use super::{
    Gce,
    json::{find, merge, text},
};
use crate::{Clock, Emulator, Reply, Request};

const NETWORK: &str = "global/networks/net";
const SUBNET: &str = "regions/us-test1/subnetworks/sub";
const ZONE: &str = "zones/us-test1-a";
const GROUP: &str = "zones/us-test1-a/instanceGroupManagers/nodes";

#[derive(Default)]
struct Cloud {
    gce: Gce,
    now: f64,
}

impl Cloud {
    fn clock(&self) -> Clock {
        Clock { now: 1e9 + self.now, scale: 1.0 }
    }

    /// A target without a leading slash is in Compute Engine's project `p`.
    fn send(&mut self, method: &str, target: &str, body: Value) -> Reply {
        let root = if target.starts_with('/') { "" } else { "/compute/v1/projects/p/" };
        let request = Request::new(method, &format!("{root}{target}"), body);
        let clock = self.clock();
        self.gce.answer(&request.with_header("authorization", "Bearer token"), clock)
    }

    fn get(&mut self, target: &str) -> Value {
        self.send("GET", target, Value::Null).body
    }

    /// Lets the write finish. An error is its reason, or its code if the operation carries it.
    fn write(&mut self, method: &str, target: &str, body: Value) -> Result<(), String> {
        let mut reply = self.send(method, target, body).body;
        self.now += 100.0;
        if let Some((_, operation)) = text(&reply["selfLink"]).split_once("googleapis.com") {
            reply = self.get(operation);
            assert_eq!(reply["status"], "DONE");
        }
        let error = &reply["error"]["errors"][0];
        let reason = error["reason"].as_str().or(error["code"].as_str());
        reason.map_or(Ok(()), |reason| Err(reason.to_owned()))
    }

    fn make(&mut self, path: &str, mut body: Value) -> Result<(), String> {
        let (collection, name) = path.rsplit_once('/').unwrap();
        merge(&mut body, json!({"name": name}));
        self.write("POST", collection, body)
    }

    fn delete(&mut self, path: &str) -> Result<(), String> {
        self.write("DELETE", path, Value::Null)
    }

    fn set(&mut self, settings: Value) {
        assert_eq!(self.send("PUT", "/sandbox/gce/settings", settings).status, 200);
    }

    fn with_subnet() -> Self {
        let mut cloud = Self::default();
        cloud.make(NETWORK, json!({"autoCreateSubnetworks": false})).unwrap();
        cloud.make(SUBNET, json!({"network": NETWORK, "ipCidrRange": "10.0.0.0/20"})).unwrap();
        cloud
    }

    fn with_group(size: u32) -> Self {
        let mut cloud = Self::with_subnet();
        for name in ["old", "new"] {
            let properties = machine(json!({"labels": {"template": name}}));
            let path = format!("global/instanceTemplates/{name}");
            cloud.make(&path, json!({"properties": properties})).unwrap();
        }
        let group = json!({"instanceTemplate": "global/instanceTemplates/old", "targetSize": size});
        cloud.make(GROUP, group).unwrap();
        cloud
    }

    fn machines(&mut self, field: &str) -> Vec<String> {
        let list = self.get(&format!("{ZONE}/instances"));
        find(&list["items"], field).into_iter().map(|value| text(value).to_owned()).collect()
    }
}

fn machine(changes: Value) -> Value {
    let image = "projects/debian-cloud/global/images/family/debian-12";
    let mut machine = json!({"machineType": "e2-medium", "networkInterfaces": [{"subnetwork": SUBNET}],
        "disks": [{"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": image}}]});
    merge(&mut machine, changes);
    machine
}

#[test]
fn deleting_everything_leaves_the_project_as_it_was() {
    let mut cloud = Cloud::with_group(3);
    assert_eq!(cloud.machines("status"), ["RUNNING"; 3]);
    assert_eq!(cloud.get(GROUP)["status"]["isStable"], true);
    let templates = ["global/instanceTemplates/old", "global/instanceTemplates/new"];
    for path in [GROUP, templates[0], templates[1], SUBNET, NETWORK] {
        cloud.delete(path).unwrap();
    }
    let clock = cloud.clock();
    assert_eq!(cloud.gce.dump(clock), json!({}));
}

#[test]
fn a_group_makes_again_a_machine_that_is_deleted_behind_its_back() {
    let mut cloud = Cloud::with_group(1);
    let (name, id) = (cloud.machines("name"), cloud.machines("id"));
    cloud.delete(&format!("{ZONE}/instances/{}", name[0])).unwrap();
    assert_eq!(cloud.machines("name"), name);
    assert_ne!(cloud.machines("id"), id);
}

#[test]
fn a_regional_group_spreads_over_its_zones() {
    let mut cloud = Cloud::with_group(0);
    let group = json!({"instanceTemplate": "global/instanceTemplates/old", "targetSize": 7});
    cloud.make("regions/us-test1/instanceGroupManagers/wide", group).unwrap();
    let list = cloud.get("aggregated/instances");
    let count = |zone| find(&list["items"][format!("zones/us-test1-{zone}")], "instances").len();
    assert_eq!(["a", "b", "c"].map(count), [3, 2, 2]);
}

#[test]
fn a_group_reports_why_it_cannot_make_a_machine_and_tries_again() {
    let mut cloud = Cloud::with_group(1);
    cloud.set(json!({"quotas": {"CPUS": 2}}));
    cloud.write("POST", &format!("{GROUP}/resize?size=2"), Value::Null).unwrap();
    assert_eq!(
        cloud.get(&format!("{GROUP}/listErrors"))["items"][0]["error"]["code"],
        "QUOTA_EXCEEDED"
    );
    assert_eq!(cloud.machines("name").len(), 1);
    cloud.set(json!({}));
    cloud.now += 100.0;
    assert_eq!(cloud.machines("name").len(), 2);
}

#[test]
fn lists_are_filtered_trimmed_and_paged() {
    let mut cloud = Cloud::with_group(3);
    cloud.set(json!({"pageSize": 2}));
    let query = "aggregated/instances?fields=nextPageToken,items/*/instances(status,labels)";
    let first = cloud.get(&format!("{query}&filter=(labels.template = \"old\") OR (name = x)"));
    let entry = json!({"status": "RUNNING", "labels": {"template": "old"}});
    assert_eq!(first["items"][ZONE], json!({"instances": [entry, entry]}));
    let second = cloud.get(&format!("{query}&pageToken={}", text(&first["nextPageToken"])));
    assert_eq!(second["items"][ZONE], json!({"instances": [entry]}));
    assert!(second["nextPageToken"].is_null());
    let names = cloud.get("global/instanceTemplates?fields=items/name&filter=name eq (new|x.*)");
    assert_eq!(names, json!({"items": [{"name": "new"}]}));
}

#[test]
fn saved_contents_carry_on_where_they_stopped() {
    let mut cloud = Cloud::with_group(1);
    cloud.send("POST", &format!("{GROUP}/resize?size=2"), Value::Null);
    cloud.gce = serde_json::from_str(&serde_json::to_string(&cloud.gce).unwrap()).unwrap();
    cloud.now += 100.0;
    assert_eq!(cloud.machines("status"), ["RUNNING"; 2]);
}
