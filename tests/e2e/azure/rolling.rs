//! Which of a scale set's machines are stale, and how they are replaced.

use cloudup_sandbox::{Fault, Faults};
use serde_json::{Value, json};

use super::*;
use crate::harness::edited;

const LARGER: &str = "machineType: Standard_D4s_v5";

fn stale(world: &World, manifests: &str) -> usize {
    world.plan(manifests).json()["stale"].as_array().map_or(0, Vec::len)
}

fn instance_ids(world: &World) -> Vec<Value> {
    all(world, "scaleSetInstances").iter().map(|it| it["instanceId"].clone()).collect()
}

#[test]
fn a_roll_surges_before_it_deletes_and_leaves_no_old_machine() {
    let nodes =
        "minSize: 3, zones: [eastus-1, eastus-2], rollingUpdate: {maxSurge: 1, maxUnavailable: 0}";
    let world = running(&manifests(nodes));
    let (old, second) = (instance_ids(&world), manifests(&format!("{nodes}, {LARGER}")));
    world.update(&second, "--yes").ok();
    assert_eq!((instance_ids(&world), stale(&world, &second)), (old, 3));

    let requests = world.requests_during(|| roll(&world, "--yes").ok());
    let writes: Vec<&str> =
        requests.iter().filter(|it| it.write).map(|it| it.method.as_str()).collect();
    assert_eq!(writes, ["PATCH", "DELETE"].repeat(3));
    let sizes: Vec<Value> =
        all(&world, "scaleSetInstances").iter().map(|it| it["sku"]["name"].clone()).collect();
    assert_eq!(sizes, ["Standard_D4s_v5"; 3]);
    world.update(&second, "--detailed-exitcode").ok();
    roll(&world, "--detailed-exitcode").ok();
}

#[test]
fn the_latest_model_flag_alone_makes_a_machine_neither_current_nor_stale() {
    let first = manifests("minSize: 2, maxSize: 9");
    let world = running(&first);
    let set = id(&one(&world, "virtualMachineScaleSets", "")).to_owned();
    let is_latest = |flag: bool| {
        all(&world, "scaleSetInstances")
            .iter()
            .all(|it| it["properties"]["latestModelApplied"] == flag)
    };
    change(&world, "virtualMachineScaleSets", "", |set| {
        set["properties"]["virtualMachineProfile"]["extensionProfile"] =
            json!({"extensions": [{"name": "agent"}]});
    });
    assert!(is_latest(false));
    assert_eq!(stale(&world, &first), 0);

    let second = edited(&first, "minSize: 2", "minSize: 2, kubelet: {maxPods: 50}");
    world.update(&second, "--yes").ok();
    call(
        &world,
        "POST",
        &format!("{set}/manualupgrade"),
        json!({"instanceIds": instance_ids(&world)}),
    );
    call(&world, "PATCH", &set, json!({"sku": {"capacity": 5}}));
    assert!(is_latest(true));
    assert_eq!(stale(&world, &second), 2, "the autoscaler's three are current");
    world.update(&first, "--yes").ok();
    assert_eq!(stale(&world, &first), 3, "going back makes the first two current again");
}

#[test]
fn a_machine_made_from_a_model_that_someone_had_edited_is_stale() {
    let manifests = manifests("minSize: 1, maxSize: 2");
    let world = running(&manifests);
    let set = one(&world, "virtualMachineScaleSets", "");
    call(&world, "PATCH", id(&set), json!({"sku": {"name": "Standard_B4ms", "capacity": 2}}));
    world.update(&manifests, "--yes").ok();
    assert_eq!(stale(&world, &manifests), 1);
    roll(&world, "--yes").ok();
    assert!(all(&world, "scaleSetInstances").iter().all(|it| it["sku"]["name"] == "Standard_B2s"));
}

#[test]
fn a_replaced_member_keeps_its_addresses_and_its_disk() {
    let first = manifests("minSize: 0");
    let world = running(&first);
    let lasting = || {
        let interface = one(&world, "networkInterfaces", "");
        (
            interface["properties"]["ipConfigurations"].clone(),
            all(&world, "publicIPAddresses"),
            one(&world, "disks", "/disks/az-"),
        )
    };
    let before = lasting();
    let second = edited(&first, "role: Master", &format!("role: Master, {LARGER}"));
    world.update(&second, "--yes").ok();
    roll(&world, "--yes").ok();
    assert_eq!(
        one(&world, "virtualMachines", "")["properties"]["hardwareProfile"]["vmSize"],
        "Standard_D4s_v5"
    );
    assert_eq!(
        one(&world, "networkInterfaces", "")["properties"]["enableAcceleratedNetworking"],
        true
    );
    assert_eq!((lasting(), all(&world, "disks").len()), (before, 2));
    world.update(&second, "--detailed-exitcode").ok();
}

#[test]
fn stopped_machines_are_listed_as_stopped() {
    let world = running(&manifests("minSize: 2"));
    for machine in [&all(&world, "scaleSetInstances")[0], &one(&world, "virtualMachines", "")] {
        call(&world, "POST", &format!("{}/deallocate", id(machine)), Value::Null);
    }
    let listed = world.run(&format!("get instances --name {NAME} -o json")).ok().json().to_string();
    assert_eq!(listed.matches("Stopped").count(), 2, "{listed}");
    assert!(listed.contains("10.0.0.4") && listed.contains("10.0.0.253"), "{listed}");
}

#[test]
fn a_surge_that_finds_no_room_stops_the_roll_in_azures_words_and_costs_no_machine() {
    let nodes = "minSize: 2, rollingUpdate: {maxSurge: 1}";
    let world = running(&manifests(nodes));
    let (old, second) = (instance_ids(&world), manifests(&format!("{nodes}, {LARGER}")));
    world.update(&second, "--yes").ok();
    world.sandbox.set_faults(Faults {
        rate: 1.0,
        kinds: vec![Fault::StockOut],
        ..Faults::default()
    });
    roll(&world, "--yes").fails("eastus has no capacity for this VM size");
    assert!(old.iter().all(|id| instance_ids(&world).contains(id)));

    world.sandbox.set_faults(Faults::default());
    world.update(&second, "--yes").ok();
    roll(&world, "--yes").ok();
    let new = instance_ids(&world);
    assert!(new.len() == 2 && old.iter().all(|id| !new.contains(id)), "{new:?}");
}

#[test]
fn renewing_the_join_token_reaches_the_scale_set_and_rolls_nothing() {
    let world = running(&manifests("minSize: 2"));
    let user_data = || one(&world, "virtualMachineScaleSets", "")["customData"].clone();
    let (before, old) = (instance_ids(&world), user_data());
    for _stage in 1..=3 {
        world.run(&format!("rotate credentials {NAME} --yes --only join-token")).ok();
    }
    assert_ne!(user_data(), old);
    assert_eq!(instance_ids(&world), before);
    roll(&world, "--detailed-exitcode").ok();
}
