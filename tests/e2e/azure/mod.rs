//! Clusters on Azure.

mod client;
mod clusters;
mod deletion;
mod options;
mod others;
mod rolling;

use serde_json::{Value, json};

use crate::harness::{Run, World};

pub const NAME: &str = "az.k8s.local";
pub const SUBSCRIPTION: &str = "/subscriptions/00000000-0000-0000-0000-000000000000";

/// One control-plane machine, and a group `nodes` with these fields in YAML's flow style.
pub fn manifests(nodes: &str) -> String {
    let cluster = format!(
        "apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {{name: {NAME}}}
spec:
  cloudProvider: azure
  cloudConfig: {{azure: {{subscriptionId: 00000000-0000-0000-0000-000000000000}}}}
  kubernetesVersion: 1.34.1
  cloudLabels: {{team: one}}
  api: {{loadBalancer: {{type: Public}}}}
  sshAccess: [203.0.113.0/24]
  kubernetesApiAccess: [203.0.113.0/24]
  subnets: [{{name: main, region: eastus, cidr: 10.0.0.0/24}}]
"
    );
    cluster
        + &group("control", "role: Master, zones: [eastus-1]")
        + &group("nodes", &format!("role: Node, {nodes}"))
}

pub fn group(name: &str, fields: &str) -> String {
    format!(
        "---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {{name: {name}}}\nspec: {{{fields}}}\n"
    )
}

pub fn running(manifests: &str) -> World {
    let world = World::new();
    world.converge(manifests);
    world
}

pub fn all(world: &World, collection: &str) -> Vec<Value> {
    world.dump()["azure"][collection].as_array().cloned().unwrap_or_default()
}

/// The one resource whose id contains `part`.
#[track_caller]
pub fn one(world: &World, collection: &str, part: &str) -> Value {
    let mut found = all(world, collection);
    found.retain(|resource| id(resource).contains(part));
    assert_eq!(found.len(), 1, "{collection} with {part:?}");
    found.remove(0)
}

pub fn id(resource: &Value) -> &str {
    resource["id"].as_str().unwrap()
}

/// The id of a resource in the only resource group.
pub fn in_group(world: &World, path: &str) -> String {
    format!("{}/providers/{path}", id(&one(world, "resourceGroups", "")))
}

/// Acts as someone else, and waits until Azure has finished.
#[track_caller]
pub fn call(world: &World, method: &str, id: &str, body: Value) -> Value {
    let reply = world.sandbox.call(method, &format!("{id}?api-version=2024-05-01"), body);
    assert!(reply.status < 300, "{}", reply.body);
    let link = reply.headers.iter().find(|(name, _)| *name == "azure-asyncoperation");
    let link = link.map(|(_, link)| link.trim_start_matches(world.sandbox.url()));
    while link.is_some_and(|link| {
        world.sandbox.call("GET", link, Value::Null).body["status"] == "InProgress"
    }) {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    reply.body
}

#[track_caller]
pub fn change(world: &World, collection: &str, part: &str, edit: impl FnOnce(&mut Value)) {
    let id = id(&one(world, collection, part)).to_owned();
    let mut resource = call(world, "GET", &id, Value::Null);
    edit(&mut resource);
    call(world, "PUT", &id, resource);
}

pub fn push(list: &mut Value, item: Value) {
    list.as_array_mut().unwrap().push(item);
}

pub fn public_address(tags: Value) -> Value {
    let properties = json!({"publicIPAllocationMethod": "Static"});
    json!({"location": "eastus", "sku": {"name": "Standard"}, "tags": tags, "properties": properties})
}

pub fn roll(world: &World, flags: &str) -> Run {
    world.run(&format!("rolling-update cluster {NAME} {flags}"))
}

#[track_caller]
pub fn assert_empty(world: &World) {
    assert_eq!(world.dump()["azure"], json!({}));
}
