//! Clusters on Linode.

mod clusters;
mod drift;
mod faults;
mod networks;
mod options;
mod ownership;
mod recordings;
mod second_cloud;
mod traps;

use serde_json::Value;

use crate::harness::{World, edited};

pub const CLUSTER: &str = "\
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: lin.example.com}
spec:
  cloudProvider: linode
  kubernetesVersion: 1.34.1
  api: {loadBalancer: {type: Public}}
  kubernetesApiAccess: [203.0.113.0/24]
  sshAccess: [198.51.100.7/32]
  subnets:
  - {name: main, region: us-ord, type: Public, cidr: 10.0.16.0/24}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: control}
spec: {role: Master, minSize: 1, maxSize: 1, subnets: [main]}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: nodes}
spec:
  role: Node
  subnets: [main]
  minSize: 2
  maxSize: 2
";

pub const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g admin";

pub fn with_key(manifests: &str) -> String {
    format!(
        "{manifests}---\napiVersion: kops.k8s.io/v1alpha2\nkind: SSHCredential\n\
         metadata: {{name: admin}}\nspec: {{publicKey: {KEY}}}\n"
    )
}

/// With one more line in the cluster's spec.
pub fn cluster_with(line: &str) -> String {
    edited(CLUSTER, "  subnets:\n", &format!("  {line}\n  subnets:\n"))
}

/// With one more line in the spec of the group `nodes`.
pub fn nodes_with(line: &str) -> String {
    format!("{CLUSTER}  {line}\n")
}

pub fn sized(min: u32, max: u32) -> String {
    edited(CLUSTER, "minSize: 2\n  maxSize: 2", &format!("minSize: {min}\n  maxSize: {max}"))
}

/// The rows of one of the emulator's tables.
pub fn all(world: &World, table: &str) -> Vec<Value> {
    world.dump()["linode"][table].as_array().cloned().unwrap_or_default()
}

/// The rows whose labels hold `part`.
pub fn labelled(world: &World, table: &str, part: &str) -> Vec<Value> {
    let mut rows = all(world, table);
    rows.retain(|row| row["label"].as_str().unwrap().contains(part));
    rows
}

#[track_caller]
pub fn first(world: &World, table: &str, part: &str) -> Value {
    labelled(world, table, part).into_iter().next().expect("no such resource")
}

#[track_caller]
pub fn assert_empty(world: &World) {
    assert_eq!(world.dump()["linode"], serde_json::json!({}));
}

/// A call by someone other than cloudup.
#[track_caller]
pub fn by_hand(world: &World, method: &str, path: &str, body: Value) -> Value {
    let reply = world.sandbox.call(method, &format!("/v4/{path}"), body);
    assert_eq!(reply.status, 200, "{method} {path}: {}", reply.body);
    reply.body
}

/// The rules of the firewall whose label holds `part`, as sorted `protocol ports sources` lines.
pub fn rules(world: &World, part: &str) -> Vec<String> {
    let firewall = first(world, "firewalls", part);
    assert_eq!(firewall["rules"]["inbound_policy"], "DROP");
    let line = |rule: &Value| {
        let lists = rule["addresses"].as_object().unwrap().values();
        let sources = lists.flat_map(|list| list.as_array().unwrap());
        let words = [&rule["protocol"], &rule["ports"]].into_iter().chain(sources);
        words.filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
    };
    let mut lines: Vec<_> =
        firewall["rules"]["inbound"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}
