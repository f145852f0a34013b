//! Clusters that would never work are refused before anything is made.

use super::*;
use crate::harness::example;

#[track_caller]
fn refused(manifests: &str, flags: &str, words: &str) {
    let world = World::new();
    let before = world.dump();
    world.update(manifests, flags).fails(words).says("help:");
    assert_eq!(world.dump(), before);
}

#[test]
fn an_old_kubernetes_is_refused_and_one_newer_than_cloudup_is_not() {
    refused(&edited(&small("gce"), "1.34.3", "1.30.5"), "--yes", "use 1.31 or later");
    World::new().converge(&edited(&small("gce"), "1.34.3", "1.45.0"));
}

#[test]
fn images_that_would_not_join_are_refused() {
    let images = [
        ("gce", "cos-cloud/cos-stable-117-18613-0-79", "neither Ubuntu nor Debian"),
        ("gce", "ubuntu-os-cloud/ubuntu-2004-focal-v20230101", "older than Ubuntu 22.04"),
        ("linode", "linode/rocky9", "use linode/ubuntu24.04"),
        ("azure", "RedHat:RHEL:9-lvm:latest", "neither Ubuntu nor Debian"),
    ];
    for (cloud, image, words) in images {
        refused(&with(&small(cloud), "nodes", &format!("image: '{image}'")), "--yes", words);
    }
}

#[test]
fn user_data_that_cannot_fit_linode_is_refused() {
    let noise: String = (0..500).map(|at| cloudup_engine::digest(at.to_string())).collect();
    let asset = format!("fileAssets: [{{name: big, content: {noise}}}]");
    refused(&with(&small("linode"), "nodes", &asset), "--yes", "linode takes 16384");
}

#[test]
fn planning_says_when_the_keys_have_no_route() {
    let closed = edited(&small("gce"), "sshAccess: [203.0.113.0/24]", "sshAccess: []");
    refused(&closed, "--cloudonly=false", "it lets nobody in");
    let private =
        edited(&small("gce"), "region: us-central1", "region: us-central1, type: Private");
    refused(&private, "--cloudonly=false", "add a Bastion group");
    World::new()
        .update(&edited(&private, "203.0.113.0/24", "10.9.0.0/16"), "--cloudonly=false")
        .ok();
}

#[test]
fn gcps_autoscaler_is_refused_beside_nodes_on_azure_but_not_on_linode() {
    let scaled = |name| {
        edited(
            &example(name),
            "  networking:",
            "  clusterAutoscaler: {enabled: true}\n  networking:",
        )
    };
    refused(&scaled("three-clouds.yaml"), "--yes", "while there are Nodes on Azure");
    World::new().update(&scaled("multi-cloud.yaml"), "").ok();
}

#[test]
fn layouts_that_cannot_cross_clouds_are_refused() {
    let layouts = [
        ("flannel: {}", "calico: {}", "cannot carry encrypted traffic"),
        ("flannel: {}", "flannel: {backend: vxlan}", "cannot carry encrypted traffic"),
        ("      type: Public", "      type: Internal", "no route from the other clouds"),
        ("type: Public, cidr: 10.0", "type: Private, cidr: 10.0", "without public addresses"),
        ("10.1.0.0/24", "10.0.16.0/24", "overlap"),
    ];
    for (from, to, words) in layouts {
        World::new().update(&edited(&example("multi-cloud.yaml"), from, to), "--yes").fails(words);
    }
}

#[test]
fn each_cloud_opens_only_what_the_other_needs() {
    let world = World::new();
    world.converge(&example("multi-cloud.yaml"));
    let dump = world.dump();
    let linodes = dump["linode"]["instances"].as_array().unwrap().iter();
    let mut addresses: Vec<_> =
        linodes.map(|it| format!("{}/32", it["ipv4"][0].as_str().unwrap())).collect();
    addresses.sort();
    let rules =
        dump["gce"].as_object().unwrap().values().filter(|it| it["kind"] == "compute#firewall");
    let from = |sources: Value| -> Vec<_> {
        rules
            .clone()
            .filter(|rule| rule["sourceRanges"] == sources)
            .map(|rule| rule["allowed"].to_string())
            .collect()
    };
    assert_eq!(from(addresses.into()), [r#"[{"IPProtocol":"tcp","ports":["443"]}]"#]);
    assert_eq!(from(vec!["0.0.0.0/0"].into()), [r#"[{"IPProtocol":"udp","ports":["51820"]}]"#]);
    assert!(user_data_of(&world, "edge").contains("exclude-from-external-load-balancers=true"));
}
