//! The order of an upgrade, and the changes that a running cluster refuses.

use serde_json::json;

use super::*;
use crate::harness::edited;

fn upgrade(world: &World, version: &str, flags: &str) -> Run {
    world.run(&format!("upgrade cluster {NAME} --kubernetes-version {version} {flags}"))
}

#[test]
fn nodes_keep_their_version_until_the_control_plane_has_rolled() {
    let manifests = GCE.manifests("", "minSize: 1");
    let world = running(&manifests, 2);
    let newer = edited(&manifests, "1.33.4", "1.34.1");
    let first = world.update(&newer, "--yes -o json").ok().says("nodes stay at Kubernetes 1.33.4");
    assert!(!first.stdout.contains("gce.InstanceTemplate"), "{first}");
    let nodes = ids(&world, "nodes");
    roll(&world, "--yes").ok();
    assert_eq!(ids(&world, "nodes"), nodes);
    assert!(world.plan(&newer).actions().contains(&"create gce.InstanceTemplate".to_owned()));
}

#[test]
fn nodes_keep_their_version_while_the_new_control_plane_has_not_been_seen_healthy() {
    let manifests = GCE.manifests("", "minSize: 1");
    let world = running(&manifests, 2);
    let newer = edited(&manifests, "1.33.4", "1.34.1");
    world.update(&newer, "--yes").ok();
    world.sandbox.call("PUT", "/sandbox/gce/settings", json!({"stockOut": ["us-central1-a"]}));
    roll(&world, "--yes --validation-timeout 1s").fails("the roll of control plane stopped");
    world.sandbox.call("PUT", "/sandbox/gce/settings", json!({"stockOut": []}));
    world.update(&newer, "--yes").ok().says("nodes stay at Kubernetes 1.33.4");
    world.update(&newer, "").ok().says("nodes stay at Kubernetes 1.33.4");
    roll(&world, "--yes").ok();
    world.update(&newer, "").ok().says("kubernetesVersion: 1.33.4 → 1.34.1, 1 machine");
}

#[test]
fn reconcile_upgrades_the_control_plane_and_then_the_groups_that_pin_no_version() {
    for cloud in [GCE, LINODE] {
        let pinned = cloud.group("pinned", "Node", "minSize: 1, kubernetesVersion: 1.33.4");
        let world = running(&(cloud.manifests("", "minSize: 1") + &pinned), 3);
        let (before, pinned) = (ids(&world, ""), ids(&world, "pinned"));
        upgrade(&world, "1.34.1", "")
            .ok()
            .says("1.33.4 → 1.34.1")
            .says("Group pinned pins its own");
        assert_nothing_to_roll(&world);
        upgrade(&world, "1.34.1", "--yes").ok();
        assert_eq!(ids(&world, ""), before);
        let log = world.run(&format!("reconcile cluster {NAME} --yes")).ok().stderr;
        assert!(log.rfind("control plane: ").unwrap() < log.find("nodes: ").unwrap(), "{log}");
        assert_eq!(&ids(&world, "") & &before, pinned);
        assert_nothing_to_roll(&world);
        world.run(&format!("update cluster {NAME} --detailed-exitcode")).ok();
    }
}

#[test]
fn skipping_a_minor_version_or_going_back_one_is_refused() {
    let manifests = GCE.manifests("", "minSize: 1");
    let world = running(&manifests, 2);
    upgrade(&world, "1.35.0", "--yes").fails("cannot skip a minor version, from 1.33.4 to 1.35.0");
    upgrade(&world, "1.32.9", "--yes").fails("cannot go back from 1.33.4 to 1.32.9");
    upgrade(&world, "latest", "--yes").fails("kubernetesVersion");
    // What counts is what runs, not what was last stored.
    world.update(&edited(&manifests, "1.33.4", "1.34.1"), "--yes").ok();
    world.update(&edited(&manifests, "1.33.4", "1.35.0"), "--yes").fails("cannot skip");
    world.update(&edited(&manifests, "1.33.4", "1.33.2"), "--yes").ok();
}

#[test]
fn a_running_etcd_keeps_its_members() {
    let manifests = GCE.manifests("minSize: 3", "minSize: 1");
    let world = running(&manifests, 4);
    let moved = edited(&manifests, "us-central1-c", "us-central1-f");
    for changed in [
        GCE.manifests("minSize: 1", "minSize: 1"),
        GCE.manifests("minSize: 5", "minSize: 1"),
        moved,
    ] {
        let refused = || {
            world.update(&changed, "--yes --prune").fails("control-plane machines cannot change")
        };
        assert!(world.requests_during(refused).iter().all(|request| !request.write));
    }
}

#[test]
fn a_change_that_cannot_be_made_in_place_is_refused() {
    let in_place = "minSize: 1, rollingUpdate: {strategy: InPlace}";
    let manifests = GCE.manifests("", in_place);
    let world = running(&manifests, 2);
    world
        .update(&GCE.enlarged(&manifests, "Node"), "--yes")
        .fails("need a new machine")
        .says("machineType");
    world
        .update(&GCE.manifests("", &format!("{in_place}, kubelet: {{maxPods: 50}}")), "--yes")
        .ok();
    let before = machines(&world, "");
    roll(&world, "--yes").fails("leave out --cloudonly");
    assert_eq!(machines(&world, ""), before);
}
