//! Linode's own client and recordings of its API, against the sandbox.

use serde_json::{Value, json};

use crate::{
    harness::{Run, World, project, shared, tool},
    linode::{CLUSTER, cluster_with, rules},
};

fn cli(world: &World, arguments: &str) -> Vec<Value> {
    let mut command = world.bare(tool("linode-cli"));
    let host = world.sandbox.url().trim_start_matches("http://");
    for (name, value) in
        [("TOKEN", "sandbox"), ("API_HOST", host), ("API_SCHEME", "http"), ("API_VERSION", "v4")]
    {
        command.env(format!("LINODE_CLI_{name}"), value);
    }
    let run = Run::of(command.args(arguments.split_whitespace()).arg("--json")).ok();
    serde_json::from_str(&run.stdout).unwrap_or_default()
}

#[test]
#[ignore = "needs tests/tools/install"]
fn linode_cli_sees_the_cluster_and_its_changes_are_repaired() {
    let (world, manifests) = (World::new(), cluster_with("cloudLabels: {team: web}"));
    world.converge(&manifests);
    let machines = cli(&world, "linodes list --tags team:web");
    assert!(machines.len() == 3 && machines.iter().all(|it| it["type"] == "g6-standard-2"));
    let named =
        |part| machines.iter().find(|it| it["label"].as_str().unwrap().starts_with(part)).unwrap();
    let volume = cli(&world, "volumes list").remove(0);
    assert_eq!((&volume["size"], &volume["linode_id"]), (&json!(20), &named("control")["id"]));
    assert_eq!(cli(&world, "vpcs list")[0]["subnets"][0]["ipv4"], "10.0.16.0/24");
    let balancer = cli(&world, "nodebalancers list").remove(0);
    assert_eq!(
        cli(&world, &format!("nodebalancers configs-list {}", balancer["id"]))[0]["port"],
        443
    );

    let firewalls = cli(&world, "firewalls list");
    let firewall =
        firewalls.iter().find(|it| it["label"].as_str().unwrap().ends_with("nodes")).unwrap();
    let before = rules(&world, "nodes");
    cli(
        &world,
        &format!(
            "firewalls rules-update {} --inbound_policy ACCEPT --outbound_policy ACCEPT",
            firewall["id"]
        ),
    );
    cli(&world, &format!("linodes delete {}", named("nodes")["id"]));
    let repairs = world.converge(&manifests).actions();
    assert_eq!(repairs, ["create linode.Instance", "update linode.FirewallRules"]);
    assert_eq!(rules(&world, "nodes"), before);
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_vpc_made_with_linode_cli_is_used_and_left() {
    let world = World::new();
    let made = cli(
        &world,
        "vpcs create --label corp --region us-ord --subnets.label apps --subnets.ipv4 10.9.0.0/24",
    );
    let manifests = CLUSTER.replace("cidr: 10.0.16.0/24", "id: apps");
    world.converge(&manifests.replace("  subnets:\n", "  networkID: corp\n  subnets:\n"));
    world.delete();
    assert_eq!(cli(&world, "vpcs list"), made);
}

#[test]
#[ignore = "needs tests/tools/install"]
fn the_emulator_answers_recorded_requests_as_linode_did() {
    let Some(recordings) = shared("cloud-apis/recordings/linode") else { return };
    let world = World::new();
    let mut replay = world.program(tool("linode-python"));
    Run::of(replay.arg(project("tests/specs/linode_replay.py")).arg(recordings)).ok().says("agree");
}
