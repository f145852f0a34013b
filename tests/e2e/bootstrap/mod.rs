//! What machines are given, and the commands that work with a running cluster.

mod commands;
mod refusals;
mod scripts;
mod user_data;

use std::{collections::BTreeMap, io::Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;
use serde_json::Value;

use crate::harness::{World, edited};

pub const NAME: &str = "test.k8s.local";
pub const CLOUDS: [&str; 3] = ["gce", "linode", "azure"];

/// A control-plane machine and a node. `# cluster` and `# nodes` mark the places for more fields.
pub fn small(cloud: &str) -> String {
    let (place, zones) = match cloud {
        "gce" => (
            "project: test-project\n  subnets: [{name: main, region: us-central1}]",
            "us-central1-a",
        ),
        "linode" => ("subnets: [{name: main, region: us-ord, cidr: 10.1.0.0/24}]", ""),
        _ => (
            "subnets: [{name: main, region: eastus}]\n  cloudConfig:\n    azure:\n      \
             subscriptionId: 00000000-0000-0000-0000-000000000000\n      tenantId: 00000000-0000-0000-0000-000000000000",
            "eastus-1",
        ),
    };
    let group = |name, role| {
        format!(
            "---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {{name: {name}}}\n\
             spec:\n  role: {role}\n  minSize: 1\n  subnets: [main]\n  zones: [{zones}]\n  # {name}\n"
        )
    };
    format!(
        "apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\nmetadata: {{name: {NAME}}}\nspec:\n  \
         cloudProvider: {cloud}\n  kubernetesVersion: 1.34.3\n  {place}\n  api: {{loadBalancer: {{type: Public}}}}\n  \
         sshAccess: [203.0.113.0/24]\n  kubernetesApiAccess: [203.0.113.0/24]\n  # cluster\n{}{}",
        group("control-plane", "Master"),
        group("nodes", "Node"),
    )
}

/// Adds unindented fields at a marked place.
pub fn with(manifests: &str, place: &str, fields: &str) -> String {
    let mark = format!("  # {place}\n");
    let indented: String = fields.lines().map(|line| format!("  {line}\n")).collect();
    edited(manifests, &mark, &(indented + &mark))
}

/// Adds a group in the same place as the nodes.
pub fn with_group(manifests: &str, name: &str, role: &str) -> String {
    let nodes = manifests.split("---\n").find(|it| it.contains("{name: nodes}")).unwrap();
    let (start, _) = nodes.split_once("  zones").unwrap();
    let zones = nodes.lines().find(|line| line.starts_with("  zones")).unwrap();
    let start = start.replace("nodes", name).replace("role: Node", &format!("role: {role}"));
    format!("{manifests}---\n{start}{zones}\n  # {name}\n")
}

/// The user data of one of the group's machines, as cloud-init gets it.
pub fn user_data_of(world: &World, group: &str) -> String {
    let dump = world.dump();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let decoded = |value: &Value| BASE64_STANDARD.decode(text(value)).unwrap();
    let is_in_group = |name: &Value| name.as_str().is_some_and(|name| name.contains(group));
    let mut on_gce = dump["gce"].as_object().unwrap().values();
    if let Some(machine) =
        on_gce.find(|it| it["kind"] == "compute#instance" && is_in_group(&it["name"]))
    {
        let mut items = machine["metadata"]["items"].as_array().unwrap().iter();
        return text(&items.find(|item| item["key"] == "user-data").unwrap()["value"]);
    }
    let rows = |cloud: &str| {
        dump[cloud].as_object().unwrap().values().flat_map(|it| it.as_array().unwrap())
    };
    if let Some(machine) =
        rows("azure").find(|it| it["customData"].is_string() && is_in_group(&it["name"]))
    {
        return text(&machine["customData"]);
    }
    let machine =
        rows("linode").find(|it| it["user_data"].is_string() && is_in_group(&it["label"])).unwrap();
    String::from_utf8(decoded(&machine["user_data"])).unwrap_or_else(|packed| {
        let mut plain = String::new();
        GzDecoder::new(packed.as_bytes()).read_to_string(&mut plain).unwrap();
        plain
    })
}

/// cloudup's own part of the user data.
pub fn cloud_config(user_data: &str) -> &str {
    let own = &user_data[user_data.find("#cloud-config").unwrap()..];
    own.split_once("\n--cloudup.part--").map_or(own, |(own, _)| own)
}

pub fn files(user_data: &str) -> BTreeMap<String, String> {
    let config: Value = serde_saphyr::from_str(cloud_config(user_data)).unwrap();
    let file = |file: &Value| {
        let mut content = file["content"].as_str().unwrap().to_owned();
        if file["encoding"] == "b64" {
            content = String::from_utf8(BASE64_STANDARD.decode(content).unwrap()).unwrap();
        }
        (file["path"].as_str().unwrap().to_owned(), content)
    };
    config["write_files"].as_array().into_iter().flatten().map(file).collect()
}
