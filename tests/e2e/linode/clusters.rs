//! Making, resizing and deleting a cluster, and what it costs.

use serde_json::json;

use super::*;
use crate::harness::{Run, example, shared};

#[test]
fn the_example_applies_and_its_deletion_leaves_nothing() {
    let world = World::new();
    world.converge(&with_key(&example("linode.yaml")));
    assert_eq!(all(&world, "instances").len(), 6);
    assert_eq!(all(&world, "sshKeys")[0]["ssh_key"], KEY);
    for machine in all(&world, "instances") {
        assert_eq!(
            (&machine["authorized_keys"], &machine["swap_size"]),
            (&json!([KEY]), &json!(0))
        );
        let mut volumes = all(&world, "volumes").into_iter();
        assert!(volumes.any(|volume| volume["linode_id"] == machine["id"]));
    }
    let backends: Vec<_> =
        all(&world, "nodes").iter().map(|node| node["address"].to_string()).collect();
    for address in ["10.0.31.253", "10.0.31.252", "10.0.31.251"] {
        assert!(backends.contains(&format!("\"{address}:443\"")), "{backends:?}");
        assert!(all(&world, "interfaces").iter().any(|interface| interface["address"] == address));
    }
    world.delete();
    assert_empty(&world);
}

#[test]
fn a_preview_and_a_second_apply_only_read() {
    let world = World::new();
    let preview = world.requests_during(|| world.plan(CLUSTER));
    world.converge(CLUSTER);
    let again = world.requests_during(|| world.update(CLUSTER, "--yes").ok());
    assert!(!preview.is_empty() && preview.iter().chain(&again).all(|request| !request.write));
    assert!(again.len() <= 15, "{} requests", again.len());
}

#[test]
fn fifty_three_machines_are_made_and_no_request_is_refused() {
    let Some(path) = shared("benchmark/linode-53.yaml") else { return };
    let manifests = std::fs::read_to_string(path).unwrap();
    // Slow enough that a client without pacing would overrun a window.
    let timing = cloudup_sandbox::Timing::realistic(0.1);
    let world = World::with(cloudup_sandbox::Options { timing, ..Default::default() });
    let requests = world.requests_during(|| world.converge(&manifests));
    assert!(requests.iter().all(|request| request.status == 200));
    assert_eq!(all(&world, "instances").len(), 53);
    world.delete();
    assert_empty(&world);
}

#[test]
fn a_group_grows_and_shrinks_without_replacing_a_machine() {
    let world = World::new();
    let ids = || {
        labelled(&world, "instances", "nodes-")
            .iter()
            .map(|it| it["id"].clone())
            .collect::<Vec<_>>()
    };
    world.converge(CLUSTER);
    let original = ids();
    assert_eq!(world.converge(&sized(5, 5)).actions(), ["create linode.Instance"; 3]);
    let grown = ids();
    assert!(grown.len() == 5 && original.iter().all(|id| grown.contains(id)));
    assert!(world.converge(&sized(2, 10)).actions().is_empty());
    assert_eq!(world.converge(&sized(1, 3)).actions(), ["delete linode.Instance"; 2]);
    assert!(ids().len() == 3 && ids().iter().all(|id| grown.contains(id)));
}

#[test]
fn a_forgotten_group_keeps_its_machines_and_their_firewall_until_pruned() {
    let world = World::new();
    world.converge(CLUSTER);
    let open = rules(&world, "nodes");
    let (without, _) = CLUSTER.rsplit_once("---").unwrap();
    let held = world.update(without, "--yes -o json").ok().actions();
    assert!(held.len() == 4 && held.iter().all(|it| it.starts_with("held")), "{held:?}");
    assert_eq!((all(&world, "instances").len(), rules(&world, "nodes")), (3, open));
    world.update(without, "--yes --prune").ok();
    assert_eq!(all(&world, "instances").len(), 1);
    assert!(labelled(&world, "firewalls", "nodes").is_empty());
}

#[test]
fn reconcile_rolls_around_a_held_group() {
    let world = World::new();
    world.converge(CLUSTER);
    let (control, held) =
        (first(&world, "instances", "control"), labelled(&world, "instances", "nodes"));
    let (without, _) = CLUSTER.rsplit_once("---").unwrap();
    world.write("next.yaml", edited(without, "1.34.1", "1.34.2"));
    world.run("reconcile cluster -f next.yaml --yes").ok();
    assert_ne!(first(&world, "instances", "control")["id"], control["id"]);
    assert_eq!(labelled(&world, "instances", "nodes"), held);
}

#[test]
fn a_group_that_is_left_out_with_its_subnet_is_held_and_the_stored_manifests_stay_usable() {
    let world = World::new();
    let subnet = "24}\n  - {name: old, region: us-ord, type: Public, cidr: 10.0.64.0/24}\n";
    let old = crate::azure::group("old", "role: Node, minSize: 1, subnets: [old]");
    world.converge(&(edited(CLUSTER, "24}\n", subnet) + &old));
    let (without_nodes, _) = CLUSTER.rsplit_once("---").unwrap();
    world.update(without_nodes, "--yes").ok().says("group old no longer fits");
    world.run("export kubeconfig lin.example.com").ok();
    world.run("update cluster lin.example.com --yes").ok().says("2 held");
    assert_eq!(all(&world, "instances").len(), 4);
    world.run("update cluster lin.example.com --yes --prune").ok();
    assert_eq!(all(&world, "instances").len(), 3, "the group that still fits is still stored");
}

#[test]
fn long_names_fit_linodes_labels_and_tags() {
    let (world, long) = (World::new(), "a".repeat(60));
    let manifests = nodes_with("linode: {placementGroup: {}, volumes: [{name: cache, size: 10}]}")
        .replace("lin.example.com", &format!("{long}.example.com"))
        .replace("{name: control}", &format!("{{name: {long}-c}}"))
        .replace("{name: nodes}", &format!("{{name: {long}-n}}"));
    world.converge(&manifests);
    assert_eq!(all(&world, "instances").len(), 3);
    world.run("delete cluster -f cluster.yaml --yes --prune").ok();
    assert_empty(&world);
}

#[test]
fn the_preview_shows_the_change_in_monthly_cost() {
    let world = World::new();
    // Three machines at $24, a balancer at $10 and 20 GB at $0.10.
    world
        .update(CLUSTER, "")
        .says("Linode cost: $0.00 → $84.00 a month")
        .says("machines 0 → 3, vCPUs 0 → 6, disk 0 → 260 GB, balancers 0 → 1");
    world.update(&CLUSTER.replace("us-ord", "id-cgk"), "").says("→ $100.80 a month");
    world.converge(CLUSTER);
    world.update(&nodes_with("linode: {backups: true}"), "").says("$84.00 → $94.00 a month");
    let with_gpus = format!("{}  machineType: g1-gpu-rtx6000-1\n", sized(3, 3));
    world.update(&with_gpus, "").says("GPUs 0 → 3").says("$84.00 → $3036.00 a month");
    world.run("delete cluster lin.example.com").says("$84.00 → $0.00 a month");
}

#[test]
fn a_missing_wrong_or_weak_token_is_explained() {
    let world = World::new();
    world.write("cluster.yaml", CLUSTER);
    let with = |token: &str| {
        Run::of(world.command("update cluster -f cluster.yaml --yes").env("LINODE_TOKEN", token))
    };
    with("").fails("LINODE_TOKEN").says("--sandbox");
    assert!(!with("expired-secret").fails("Invalid Token").stderr.contains("expired-secret"));
    with("token-without-vpc:read_write").fails("the scope vpc:read_write");
    with("token-without-account:read_only").ok();
    world.write("cluster.yaml", with_key(CLUSTER));
    with("token-without-account:read_only").fails("the scope account:read_only");
    let mut ignoring =
        world.command("update cluster -f cluster.yaml --yes --lifecycle-overrides SSHKey=Ignore");
    Run::of(ignoring.env("LINODE_TOKEN", "token-without-account:read_only")).ok();
}

#[test]
fn linode_clis_configuration_is_a_login() {
    let world = World::new();
    let host = world.sandbox.url().trim_start_matches("http://");
    let user = format!("[ann]\ntoken = sandbox\napi_host = {host}\napi_scheme = http\n");
    world.write(".config/linode-cli", format!("[DEFAULT]\ndefault-user = ann\n\n{user}"));
    world.write("cluster.yaml", CLUSTER);
    world.run_bare("update cluster -f cluster.yaml --state state --cloudonly --yes").ok();
    assert_eq!(all(&world, "instances").len(), 3);
}

#[test]
fn what_is_on_a_later_page_is_found() {
    let world = World::new();
    for n in 0..510 {
        by_hand(
            &world,
            "POST",
            "profile/sshkeys",
            json!({"label": format!("k{n}"), "ssh_key": KEY}),
        );
    }
    world.converge(&with_key(CLUSTER));
    world.delete();
    assert_eq!(all(&world, "sshKeys").len(), 510);
}

#[test]
fn a_roll_replaces_every_machine_and_keeps_the_etcd_volume() {
    let world = World::new();
    world.converge(CLUSTER);
    let (old, volume) = (all(&world, "instances"), all(&world, "volumes").remove(0));
    let debian = CLUSTER.replace("subnets: [main]}", "subnets: [main], image: linode/debian12}")
        + "  image: linode/debian12\n";
    world.converge(&debian);
    world.run("rolling-update cluster lin.example.com --yes --cloudonly").ok();
    let new = all(&world, "instances");
    let is_new = |it: &Value| {
        it["image"] == "linode/debian12" && old.iter().all(|was| was["id"] != it["id"])
    };
    assert!(new.len() == 3 && new.iter().all(is_new));
    let attached = all(&world, "volumes").remove(0);
    assert_eq!(
        (&attached["id"], &attached["linode_id"]),
        (&volume["id"], &first(&world, "instances", "control")["id"])
    );
    let after = world.plan(&debian);
    assert!(
        after.actions().is_empty() && after.json()["stale"].as_array().is_none_or(Vec::is_empty),
        "{after}"
    );
}
