//! Each machine option, and each rule about them.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::*;

/// A line of the group's spec, a place in the request for a machine, and the value there.
fn built_in() -> Vec<(&'static str, &'static str, Value)> {
    vec![
        ("machineType: g6-dedicated-4", "/type", json!("g6-dedicated-4")),
        ("image: linode/debian12", "/image", json!("linode/debian12")),
        ("image: private/1001", "/image", json!("private/1001")),
        ("linode: {interfaceGeneration: legacy_config}", "/interfaces/1/purpose", json!("vpc")),
        ("linode: {diskEncryption: true}", "/disk_encryption", json!("enabled")),
        ("linode: {diskEncryption: false}", "/disk_encryption", json!("disabled")),
        (
            "userData: '#!/bin/true'",
            "/metadata/user_data",
            json!(BASE64_STANDARD.encode("#!/bin/true")),
        ),
    ]
}

#[test]
fn an_option_reaches_new_machines_and_makes_old_ones_stale() {
    let world = World::new();
    world.converge(&sized(1, 1));
    for (line, pointer, value) in built_in() {
        let edit = world.plan(&format!("{}  {line}\n", sized(1, 1)));
        assert!(edit.actions().is_empty(), "{line}\n{edit}");
        assert_eq!(edit.json()["stale"].as_array().unwrap().len(), 1, "{line}\n{edit}");

        let grown = format!("{}  {line}\n", sized(2, 2));
        let writes = world.requests_during(|| world.update(&grown, "--yes").ok());
        let bodies: Vec<_> =
            writes.iter().filter(|it| it.write).map(|it| it.body.pointer(pointer)).collect();
        assert_eq!(bodies, [Some(&value)], "{line}");
        let again = world.plan(&grown);
        assert!(
            again.actions().is_empty() && again.json()["stale"].as_array().unwrap().len() == 1,
            "{line}\n{again}"
        );

        // The machine with the option is now the stale one, so it is the one to go.
        assert_eq!(world.converge(&sized(1, 1)).actions(), ["delete linode.Instance"], "{line}");
    }
}

#[test]
fn a_public_interface_comes_first_unless_it_is_declined() {
    let world = World::new();
    let declined = nodes_with("associatePublicIp: false");
    let requests = world.requests_during(|| world.converge(&declined).says("no NAT gateway"));
    let interfaces = |group: &str| {
        let is_machine = |body: &&Value| {
            body["image"].is_string() && body["label"].as_str().unwrap().starts_with(group)
        };
        let body = requests.iter().map(|it| &it.body).find(is_machine).unwrap();
        assert_eq!(body["network_helper"], true);
        let kind = |it: &Value| if it["public"].is_object() { "public" } else { "vpc" };
        body["interfaces"].as_array().unwrap().iter().map(kind).collect::<Vec<_>>()
    };
    assert_eq!((interfaces("control"), interfaces("nodes")), (vec!["public", "vpc"], vec!["vpc"]));
}

#[test]
fn labels_become_sorted_tags() {
    let world = World::new();
    let requests =
        world.requests_during(|| world.converge(&nodes_with("cloudLabels: {zoo: z, app: a}")));
    let tags = requests
        .iter()
        .filter_map(|it| serde_json::from_value::<Vec<String>>(it.body["tags"].clone()).ok());
    let tags: Vec<_> = tags.filter(|tags| tags.contains(&"zoo:z".to_owned())).collect();
    assert!(
        tags.len() == 2 && tags.iter().all(|it| it.is_sorted() && it[0] == "app:a"),
        "{tags:?}"
    );
}

#[test]
fn backups_are_switched_on_and_off_in_place() {
    let world = World::new();
    let enabled =
        || all(&world, "instances").iter().filter(|it| it["backups"]["enabled"] == true).count();
    world.converge(&sized(1, 1));
    let actions = world.converge(&nodes_with("linode: {backups: true}")).actions();
    assert_eq!(actions, ["create linode.Instance", "update linode.Instance"]);
    assert_eq!(enabled(), 2);
    world.converge(CLUSTER).says("deletes those that exist");
    assert_eq!(enabled(), 0);
}

#[test]
fn a_placement_group_lasts_as_long_as_its_machines() {
    let world = World::new();
    world.converge(&nodes_with("linode: {placementGroup: {policy: flexible}}"));
    let group = all(&world, "placementGroups").remove(0);
    assert_eq!(
        (&group["placement_group_policy"], group["members"].as_array().unwrap().len()),
        (&json!("flexible"), 2)
    );
    assert_eq!(world.plan(CLUSTER).actions(), ["held linode.PlacementGroup"]);
    world.converge(&sized(0, 0));
    assert!(all(&world, "placementGroups").is_empty());
}

#[test]
fn volumes_grow_in_place_and_only_scratch_goes_with_its_machine() {
    let world = World::new();
    let with = |nodes, size| {
        let volumes = format!(
            "{{name: data, size: {size}, encrypted: false}}, {{name: tmp, size: 10, deleteWithMachine: true}}"
        );
        format!("{}  linode: {{volumes: [{volumes}]}}\n", sized(nodes, nodes))
    };
    world.converge(&with(1, 10));
    assert_eq!(first(&world, "volumes", "data")["encryption"], "disabled");
    assert_eq!(
        world.update(&with(1, 30), "--yes -o json").ok().actions(),
        ["update linode.Volume"]
    );
    assert_eq!(first(&world, "volumes", "data")["size"], 30);
    world.update(&with(1, 20), "").fails("a volume can only grow");
    assert_eq!(world.update(&sized(1, 1), "--prune -o json").actions(), ["held linode.Volume"; 2]);

    world.update(&with(0, 30), "--yes").ok();
    assert_eq!(
        (labelled(&world, "volumes", "data").len(), labelled(&world, "volumes", "tmp").len()),
        (1, 0)
    );
    world.update(&with(0, 30), "--yes --prune").ok();
    assert!(labelled(&world, "volumes", "data").is_empty());
}

#[test]
fn what_linode_would_refuse_is_refused_in_planning_with_its_place() {
    let world = World::new();
    let label =
        |length: usize| nodes_with(&format!("cloudLabels: {{k: {}}}", "v".repeat(length - 2)));
    let placed = |count| format!("{}  linode: {{placementGroup: {{}}}}\n", sized(count, count));
    let noise =
        |words: u32| (0..words).map(|n| cloudup_engine::digest(n.to_string())).collect::<String>();
    let user_data = |words| nodes_with(&format!("userData: '#{}'", noise(words)));
    let region = |id| CLUSTER.replace("us-ord", id);
    let second_subnet = |id| {
        edited(
            CLUSTER,
            "24}\n",
            &format!("24}}\n  - {{name: far, region: {id}, cidr: 10.1.0.0/24}}\n"),
        )
    };
    for (passing, failing, words) in [
        (label(50), label(51), "a Linode tag has 3 to 50"),
        (
            nodes_with("cloudLabels: {cloudup: x}"),
            nodes_with("cloudLabels: {Cloudup-id: x}"),
            "cloudup's own",
        ),
        (user_data(300), user_data(600), "16"),
        (placed(5), placed(6), "holds 5 machines"),
        (region("us-sea"), region("us-east"), "us-east has no VPCs"),
        (region("fr-par"), region("us-moon"), "Linode has no region us-moon"),
        (second_subnet("us-ord"), second_subnet("us-sea"), "lies in one region"),
        (
            nodes_with("machineType: g7-highmem-1"),
            nodes_with("machineType: g6-huge"),
            "Linode has no type g6-huge",
        ),
        (
            nodes_with("image: private/1001"),
            nodes_with("image: private/7"),
            "has no image private/7",
        ),
        (
            nodes_with("image: linode/debian13"),
            nodes_with("image: private/1002"),
            "not marked as running cloud-init",
        ),
        (CLUSTER.to_owned(), edited(CLUSTER, "{type: Public}", "{type: Internal}"), "NodeBalancer"),
    ] {
        world.update(&passing, "").ok();
        world.update(&failing, "--yes").fails(words).says("cluster.yaml:");
    }
    assert_empty(&world);
}
