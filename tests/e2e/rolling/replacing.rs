//! Replacing machines with `--cloudonly`, where a running machine counts as ready.

use std::process::Stdio;

use cloudup_sandbox::{Fault, Faults};
use itertools::Itertools;
use serde_json::json;

use super::*;

/// A cluster whose nodes have just been given a larger type.
fn with_stale_nodes(cloud: Cloud, nodes: &str, count: usize) -> (World, String) {
    let manifests = cloud.manifests("", nodes);
    let world = running(&manifests, count + 1);
    let larger = cloud.enlarged(&manifests, "Node");
    world.update(&larger, "--yes").ok();
    (world, larger)
}

#[track_caller]
fn assert_all_large(world: &World, cloud: Cloud, group: &str, count: usize) {
    assert!(settled(world, group, count).iter().all(|machine| machine.machine_type == cloud.large));
    assert_nothing_to_roll(world);
}

/// Kills a roll whose last write to the cloud has taken effect but has not been answered. Returns
/// false if it made fewer writes than that.
fn killed_after(world: &World, writes: u64, flags: &str) -> bool {
    world.sandbox.set_faults(Faults { freeze_after_writes: Some(writes), ..Faults::default() });
    let mut command = world.command(&format!("rolling-update cluster {NAME} --yes {flags}"));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let is_frozen = || {
        let briefly = async {
            tokio::time::timeout(std::time::Duration::from_millis(20), world.sandbox.frozen()).await
        };
        World::block_on(briefly).is_ok()
    };
    while child.try_wait().unwrap().is_none() && !is_frozen() {}
    let was_running = child.try_wait().unwrap().is_none();
    let _ = child.kill();
    child.wait().unwrap();
    world.sandbox.set_faults(Faults::default());
    was_running
}

#[test]
fn a_roll_replaces_the_stale_machines_and_keeps_the_zones_balanced() {
    let budget = "minSize: 5, rollingUpdate: {maxSurge: 40%}";
    for (cloud, more) in [
        (GCE, ""),
        (GCE, ", gce: {mode: Regional}"),
        (GCE, ", gce: {mode: Standalone}"),
        (LINODE, ""),
    ] {
        let (world, larger) = with_stale_nodes(cloud, &format!("{budget}{more}"), 5);
        let zones = || {
            let counts = machines(&world, "nodes").into_iter().counts_by(|it| it.zone);
            // In a regional group, Google chooses which zone is the one with fewer.
            let named = |(zone, count)| {
                (if more.contains("Regional") { String::new() } else { zone }, count)
            };
            counts.into_iter().map(named).sorted().collect_vec()
        };
        let (zones_before, control_plane) = (zones(), ids(&world, "control"));
        let log = roll(&world, "--yes").ok().stderr;
        assert!(log.find(" is ready").unwrap() < log.find(" out of service").unwrap(), "{log}");
        assert_all_large(&world, cloud, "nodes", 5);
        assert_eq!(zones(), zones_before, "{more}");
        assert_eq!(ids(&world, "control"), control_plane);
        world.update(&larger, "--detailed-exitcode").ok();
    }
}

#[test]
fn a_forgotten_bastion_stays_the_only_way_in_and_a_running_group_keeps_its_role() {
    for cloud in [GCE, LINODE] {
        let without = cloud.manifests("minSize: 1", "minSize: 1");
        let world = running(&(without.clone() + &cloud.group("way-in", "Bastion", "")), 3);
        let summary = world.plan(&without).json()["summary"].clone();
        assert_eq!([&summary["update"], &summary["delete"]], [0, 0]);
        let as_node = without + &cloud.group("way-in", "Node", "minSize: 1");
        world.update(&as_node, "--yes").fails("way-in cannot take the role node");
    }
}

#[test]
fn bastions_go_first_then_members_one_at_a_time_with_their_disks_then_nodes() {
    for cloud in [GCE, LINODE] {
        let manifests =
            cloud.manifests("minSize: 3", "minSize: 1") + &cloud.group("way-in", "Bastion", "");
        let world = running(&manifests, 5);
        let disks = || {
            let dump = world.dump();
            let gce = dump["gce"].as_object().into_iter().flatten();
            let gce = gce
                .filter(|(path, _)| path.contains("/disks/") && path.contains("etcd"))
                .map(|(_, it)| it);
            let linode = dump["linode"]["volumes"].as_array().into_iter().flatten();
            Vec::from_iter(gce.chain(linode).map(|disk| disk["id"].clone()))
        };
        let (disks_before, before) = (disks(), ids(&world, ""));
        let log = roll(&world, "--yes --force").ok().stderr;
        let steps =
            log.lines().filter(|line| line.contains("deleting") || line.ends_with("is ready"));
        let steps = steps.map(|line| (line.split(':').next().unwrap(), line.contains("deleting")));
        let pools = ["way-in", "control plane", "control plane", "control plane", "nodes"];
        let expected = pools.into_iter().flat_map(|pool| [(pool, true), (pool, false)]);
        assert_eq!(Vec::from_iter(steps), Vec::from_iter(expected), "{log}");
        assert!(ids(&world, "").is_disjoint(&before));
        assert_eq!((disks_before.len(), disks()), (3, disks_before));
        world.update(&manifests, "--detailed-exitcode").ok();
    }
}

#[test]
fn killed_at_any_write_a_roll_resumes_and_replaces_no_machine_twice() {
    for cloud in [GCE, LINODE] {
        let manifests = cloud.manifests("", "minSize: 2, rollingUpdate: {maxSurge: 1}");
        let world = running(&manifests, 3);
        let (before, mut seen, mut kills) = (ids(&world, ""), BTreeSet::new(), 0);
        while killed_after(&world, 1, "--force") {
            seen.extend(ids(&world, ""));
            kills += 1;
            assert!(kills < 40, "the roll makes no progress");
        }
        settled(&world, "", 3);
        let after = ids(&world, "");
        assert!(kills >= 6 && after.is_disjoint(&before), "{kills} kills");
        assert!(seen.is_subset(&(&before | &after)), "{seen:?}");
        assert_nothing_to_roll(&world);
        world.update(&manifests, "--detailed-exitcode").ok();
    }
}

#[test]
fn an_update_takes_back_an_interrupted_surge_even_within_the_bounds() {
    for cloud in [GCE, LINODE] {
        let (world, larger) =
            with_stale_nodes(cloud, "minSize: 1, maxSize: 9, rollingUpdate: {maxSurge: 1}", 1);
        assert!(killed_after(&world, 1, ""));
        settled(&world, "nodes", 2);
        world.update(&larger, "--yes").ok();
        settled(&world, "nodes", 1);
        roll(&world, "--yes").ok();
        assert_all_large(&world, cloud, "nodes", 1);
    }
}

#[test]
fn a_stock_out_halts_the_whole_roll_in_the_clouds_own_words_and_costs_no_machine() {
    let surging = "minSize: 1, rollingUpdate: {maxSurge: 1}";
    let manifests = GCE.manifests("", surging) + &GCE.group("others", "Node", "minSize: 1");
    let world = running(&manifests, 3);
    world.update(&GCE.enlarged(&manifests, "Node"), "--yes").ok();
    let before = machines(&world, "");
    world.sandbox.call("PUT", "/sandbox/gce/settings", json!({"stockOut": ["us-central1-a"]}));
    roll(&world, "--yes --validation-timeout 1s")
        .fails("a new machine has not appeared in us-central1-a")
        .says("e2-standard-4 in us-central1-a");
    world.sandbox.call("PUT", "/sandbox/gce/settings", json!({"stockOut": []}));
    world.run(&format!("update cluster {NAME} --detailed-exitcode")).ok();
    assert_eq!(machines(&world, ""), before);
}

#[test]
fn a_refused_surge_machine_costs_no_machine() {
    let (world, _) = with_stale_nodes(LINODE, "minSize: 2, rollingUpdate: {maxSurge: 1}", 2);
    let before = machines(&world, "");
    let only = "POST /v4/linode/instances".to_owned();
    world.sandbox.set_faults(Faults {
        rate: 1.0,
        kinds: vec![Fault::Quota],
        only,
        ..Faults::default()
    });
    roll(&world, "--yes").fails("cannot add a machine in us-ord");
    assert_eq!(machines(&world, ""), before);
}

#[test]
fn groups_roll_together_only_when_asked() {
    let manifests = GCE.manifests("", "minSize: 2") + &GCE.group("others", "Node", "minSize: 2");
    let world = running(&manifests, 5);
    let overlaps = |flags: &str| {
        let log = roll(&world, &format!("--yes --force --roles nodes {flags}")).ok().stderr;
        log.find("others: ").unwrap() < log.rfind("nodes: ").unwrap()
    };
    assert!(!overlaps(""));
    assert!(overlaps("--parallel"));
}

#[test]
fn delete_instance_replaces_that_machine_and_no_other() {
    for cloud in [GCE, LINODE] {
        let (world, _) = with_stale_nodes(cloud, "minSize: 3", 3);
        let before = machines(&world, "nodes");
        let victim = before.first().unwrap();
        let command = format!("delete instance {} --name {NAME}", victim.name);
        world.run(&command).ok().says("1 machine to roll");
        assert_eq!(machines(&world, "nodes"), before);
        world.run(&format!("{command} --yes")).ok();
        assert_eq!(Vec::from_iter(before.difference(&settled(&world, "nodes", 3))), [victim]);
        world
            .run(&format!("delete instance stranger --name {NAME} --yes"))
            .fails("has no machine stranger");
    }
}

#[test]
fn a_roll_refuses_manifests_that_are_stored_but_not_applied() {
    let manifests = GCE.manifests("", "minSize: 1");
    let world = running(&manifests, 2);
    let before = machines(&world, "");
    world.write("larger.yaml", GCE.enlarged(&manifests, "Node"));
    world.run("replace -f larger.yaml").ok();
    roll(&world, "--yes").fails("changes for nodes that are not applied yet");
    assert_eq!(machines(&world, ""), before);
}

#[test]
fn no_at_the_prompt_stops_the_roll_whatever_errors_are_passed_over() {
    let (world, _) = with_stale_nodes(GCE, "minSize: 3", 3);
    let before = ids(&world, "nodes");
    let command =
        format!("rolling-update cluster {NAME} --yes --interactive --fail-on-drain-error=false");
    Run::fed(&mut world.command(&command), "y\nn\n").exits(3);
    settled(&world, "nodes", 3);
    assert_eq!(ids(&world, "nodes").intersection(&before).count(), 2);
}

#[test]
fn a_group_that_must_not_be_drained_keeps_its_machines() {
    let (world, _) =
        with_stale_nodes(GCE, "minSize: 1, rollingUpdate: {drainAndTerminate: false}", 1);
    let before = machines(&world, "");
    roll(&world, "--yes").ok().says("only taints its stale nodes");
    assert_eq!(machines(&world, ""), before);
}

#[test]
fn a_roll_deletes_the_template_that_it_frees_and_applies_nothing_else() {
    let (world, larger) = with_stale_nodes(GCE, "minSize: 1", 1);
    world.write("closed.yaml", larger.replace("sshAccess: [203.0.113.0/24]", "sshAccess: []"));
    world.run("replace -f closed.yaml").ok();
    roll(&world, "--yes").ok();
    let left = world.run(&format!("update cluster {NAME} -o json")).ok().actions();
    assert_eq!(left, ["delete gce.Firewall"]);
}

#[test]
fn a_roll_that_is_killed_before_it_deletes_the_template_is_finished_by_the_next() {
    let (world, _) = with_stale_nodes(GCE, "minSize: 1", 1);
    let (kinds, only) = (vec![Fault::ServerError], "/instanceTemplates/".to_owned());
    world.sandbox.set_faults(Faults { rate: 1.0, kinds, only, ..Faults::default() });
    let mut command =
        world.command(&format!("rolling-update cluster {NAME} --yes --node-interval 0"));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !world.sandbox.requests().iter().any(|it| it.method == "DELETE" && it.fault.is_some()) {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    world.sandbox.set_faults(Faults::default());
    world.run(&format!("update cluster {NAME} --detailed-exitcode")).exits(2);
    roll(&world, "--yes").ok();
    world.run(&format!("update cluster {NAME} --detailed-exitcode")).ok();
}

#[test]
fn members_in_groups_of_their_own_still_go_one_at_a_time() {
    let others = ["control-2", "control-3"].map(|name| LINODE.group(name, "Master", "minSize: 1"));
    let world = running(&(LINODE.manifests("minSize: 1", "minSize: 0") + &others.concat()), 3);
    let log = roll(&world, "--yes --force --parallel").ok().stderr;
    let steps = log.lines().filter(|line| line.contains("deleting") || line.ends_with("is ready"));
    let deletions = steps.map(|line| line.contains("deleting")).collect_vec();
    assert_eq!(deletions, [true, false].repeat(3), "{log}");
}
