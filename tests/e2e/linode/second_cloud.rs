//! Linode groups in a cluster whose control plane is on GCP.

use super::*;
use crate::harness::example;

#[test]
fn each_firewall_admits_just_what_the_other_cloud_needs() {
    let (world, manifests) = (World::new(), example("multi-cloud.yaml"));
    let before = world.dump();
    world.converge(&manifests);
    assert!(all(&world, "balancers").is_empty() && all(&world, "volumes").is_empty());
    let google = world.dump()["gce"].as_object().unwrap().clone();
    let (_, member) =
        google.iter().find(|(path, _)| path.contains("/instances/control-plane")).unwrap();
    let address = member.pointer("/networkInterfaces/0/accessConfigs/0/natIP").unwrap();
    let mut open = rules(&world, "nodes");
    open.retain(|rule| !rule.ends_with("10.1.0.0/24"));
    let kubelet = format!("TCP 10250 {}/32", address.as_str().unwrap());
    assert_eq!(open, [&kubelet, "TCP 22 203.0.113.0/24", "UDP 51820 0.0.0.0/0"]);

    let admits_all_linodes = |count| {
        let sources = world.dump()["gce"].to_string();
        let machines = all(&world, "instances");
        let is_admitted =
            |it: &Value| sources.contains(&format!("\"{}/32\"", it["ipv4"][0].as_str().unwrap()));
        machines.len() == count && machines.iter().all(is_admitted)
    };
    assert!(admits_all_linodes(2));
    world.converge(&edited(&manifests, "minSize: 2\n  maxSize: 2", "minSize: 3\n  maxSize: 3"));
    assert!(admits_all_linodes(3));
    world.delete();
    assert_eq!(world.dump()["linode"], before["linode"]);
}

#[test]
fn a_group_that_moves_to_another_region_or_cloud_keeps_its_old_machines_until_pruned() {
    let (world, here) = (World::new(), example("multi-cloud.yaml"));
    world.converge(&here);
    let far = edited(&here, "name: edge, cloudProvider", "name: far, cloudProvider");
    let far = edited(&edited(&far, "us-ord", "us-sea"), "[edge]", "[far]");
    let on_google = edited(&far, "[far]", "[main]\n  zones: [us-central1-a]");
    let on_google = edited(&on_google, "g6-standard-2", "e2-medium");
    for (moved, meanwhile, in_the_end) in [(far, 4, 2), (on_google, 2, 0)] {
        world.update(&moved, "--yes").ok().says("group edge has moved");
        assert_eq!(all(&world, "instances").len(), meanwhile);
        world.update(&moved, "--yes --prune").ok();
        assert_eq!(all(&world, "instances").len(), in_the_end);
    }
}

#[test]
fn held_machines_keep_their_way_to_the_api_until_they_are_pruned() {
    let (world, whole) = (World::new(), example("multi-cloud.yaml"));
    world.converge(&whole);
    let (forgotten, _) = whole.rsplit_once("---").unwrap();
    assert_eq!(world.plan(forgotten).json()["summary"]["delete"], 0);
    assert_eq!(world.plan(forgotten).json()["summary"]["update"], 0);
    let one_cloud = edited(forgotten, "  - {name: edge,", "  # {name: edge,");
    world.update(&one_cloud, "--yes").fails("group edge still has machines on linode");
    world.update(&one_cloud, "--yes --prune").ok();
    assert!(all(&world, "instances").is_empty());
    assert!(!world.dump()["gce"].to_string().contains("api-abroad"));
}

#[test]
fn the_api_keeps_its_address_while_nodes_in_another_cloud_know_it() {
    let (world, whole) = (World::new(), example("multi-cloud.yaml"));
    world.converge(&whole);
    let direct = edited(&whole, "    loadBalancer:\n      type: Public\n", "    dns: {}\n");
    world.update(&direct, "--yes").fails("knows only the old one");
    world.run("delete ig edge --name demo.k8s.local --yes").ok();
    world.converge(&direct);
}

#[test]
fn a_control_plane_on_linode_needs_a_balancer_for_other_clouds() {
    let google = "24}\n  - {name: far, cloudProvider: gce, region: us-east1, cidr: 10.9.0.0/24}\n";
    let manifests = edited(CLUSTER, "api: {loadBalancer: {type: Public}}", "project: my-project");
    World::new()
        .update(&edited(&manifests, "24}\n", google), "")
        .fails("lose the API at every roll");
}
