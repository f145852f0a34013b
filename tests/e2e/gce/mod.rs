//! Clusters on Google Cloud.

mod changes;
mod checks;
mod client;
mod deletion;
mod identities;
mod networks;
mod options;
mod ownership;
mod recordings;
mod workloads;

use std::collections::BTreeMap;

use cloudup_sandbox::Logged;
use serde_json::{Value, json};

use crate::harness::World;

const NODES: &str = "minSize: 2, maxSize: 2";

/// A cluster with one control-plane machine. `spec` is lines of YAML that replace or add fields.
fn cluster(spec: &str) -> String {
    named_cluster("demo.k8s.local", spec)
}

fn named_cluster(name: &str, spec: &str) -> String {
    let usual = "cloudProvider: gce\nproject: my-project\nkubernetesVersion: 1.34.1\n\
        sshAccess: [203.0.113.0/24]\nkubernetesApiAccess: [203.0.113.0/24]\n\
        subnets: [{name: main, region: us-central1, cidr: 10.0.16.0/20}]";
    let lines = usual.lines().chain(spec.lines()).filter_map(|line| line.trim().split_once(": "));
    let fields: BTreeMap<_, _> = lines.collect();
    let fields: String = fields.iter().map(|(key, value)| format!("  {key}: {value}\n")).collect();
    format!(
        "apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\nmetadata: {{name: {name}}}\nspec:\n{fields}"
    ) + &group("control-plane", "role: Master")
}

/// `spec` is entries of a YAML flow map.
fn group(name: &str, spec: &str) -> String {
    let usual = [("role", "Node"), ("subnets", "[main]"), ("zones", "[us-central1-a]")];
    let usual = usual.iter().filter(|(key, _)| !spec.contains(&format!("{key}:")));
    let usual: String = usual.map(|(key, value)| format!("{key}: {value}, ")).collect();
    format!(
        "---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {{name: {name}}}\n\
         spec: {{{usual}{spec}}}\n"
    )
}

fn small() -> String {
    cluster("") + &group("nodes", NODES)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn last(link: &Value) -> &str {
    text(link).rsplit('/').next().unwrap()
}

/// A link from `projects/` onward.
fn path(link: &Value) -> &str {
    &text(link)[text(link).find("projects/").unwrap()..]
}

/// What a person with the console can see and do.
trait Console {
    fn all(&self, collection: &str) -> Vec<Value>;
    /// The only one whose name holds this.
    fn one(&self, collection: &str, name: &str) -> Value;
    /// Calls Compute Engine, and waits for the operation. A relative path is in `my-project`.
    fn compute(&self, method: &str, path: &str, body: Value) -> Value;
    fn api(&self, method: &str, path: &str, body: Value) -> Value;
    fn arrange(&self, settings: Value);
    fn writes_during<T>(&self, action: impl FnOnce() -> T) -> Vec<Logged>;
}

impl Console for World {
    fn all(&self, collection: &str) -> Vec<Value> {
        let dump = self.dump();
        let all = dump["gce"].as_object().unwrap().iter();
        let is_in = |path: &str| path.rsplit('/').nth(1) == Some(collection) && !path.contains(':');
        all.filter(|(path, _)| is_in(path)).map(|(_, body)| body.clone()).collect()
    }

    #[track_caller]
    fn one(&self, collection: &str, name: &str) -> Value {
        let mut all = self.all(collection);
        all.retain(|item| text(&item["name"]).contains(name));
        assert_eq!(all.len(), 1, "{collection} named like {name}: {all:#?}");
        all.remove(0)
    }

    #[track_caller]
    fn compute(&self, method: &str, target: &str, body: Value) -> Value {
        let project = if target.starts_with("projects/") { "" } else { "projects/my-project/" };
        let mut reply = self.api(method, &format!("/compute/v1/{project}{target}"), body);
        while reply["kind"] == "compute#operation" && reply["status"] != "DONE" {
            std::thread::sleep(std::time::Duration::from_millis(2));
            reply =
                self.api("GET", &format!("/compute/v1/{}", path(&reply["selfLink"])), json!(null));
        }
        assert!(reply["error"].is_null(), "{reply}");
        reply
    }

    #[track_caller]
    fn api(&self, method: &str, target: &str, body: Value) -> Value {
        let reply = self.sandbox.call(method, target, body);
        assert!(reply.status < 300, "{method} {target}: {}", reply.body);
        reply.body
    }

    fn arrange(&self, settings: Value) {
        self.api("PUT", "/sandbox/gce/settings", settings);
    }

    fn writes_during<T>(&self, action: impl FnOnce() -> T) -> Vec<Logged> {
        self.requests_during(action).into_iter().filter(|request| request.write).collect()
    }
}

/// Waits until the managed groups have made or removed their machines.
#[track_caller]
fn machines(world: &World, count: usize) -> Vec<Value> {
    for _ in 0..500 {
        let all = world.all("instances");
        if all.len() == count && all.iter().all(|machine| machine["status"] == "RUNNING") {
            return all;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("expected {count} running machines, not {}", world.all("instances").len());
}

/// An existing network `name` with the subnet `name-subnet`.
fn make_network(world: &World, project: &str, name: &str, cidr: &str, ranges: Value) {
    let networks = format!("projects/{project}/global/networks");
    world.compute("POST", &networks, json!({"name": name, "autoCreateSubnetworks": false}));
    let subnet = json!({"name": format!("{name}-subnet"), "network": format!("{networks}/{name}"),
        "ipCidrRange": cidr, "secondaryIpRanges": ranges});
    world.compute("POST", &format!("projects/{project}/regions/us-central1/subnetworks"), subnet);
}
