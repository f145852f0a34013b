//! Other people's manifests, the benchmark's, and our examples.

use std::fs;

use super::*;
use crate::harness::{example, shared};

/// Applies, finds nothing left to do, lets `check` look, and deletes everything again.
fn round_trip(world: &World, manifests: &str, flags: &str, check: impl FnOnce()) {
    let before = world.dump();
    world.update(manifests, &format!("--yes {flags}")).ok();
    world.update(manifests, &format!("--detailed-exitcode {flags}")).ok();
    check();
    world.delete();
    assert_eq!(world.dump(), before);
}

/// The rows of a `.machines.json`, read from the machines and disks themselves.
fn machine_rows(world: &World, count: usize) -> Vec<Value> {
    let mut sizes = BTreeMap::<String, (Value, u32)>::new();
    for machine in machines(world, count) {
        let disk = world.compute("GET", path(&machine["disks"][0]["source"]), json!(null));
        let name = text(&machine["name"]);
        let group = ["master-us-test1-a", "nodes"].into_iter().find(|it| name.starts_with(it));
        let row = json!({
            "group": group,
            "zone": last(&machine["zone"]),
            "machineType": last(&machine["machineType"]),
            "bootDiskGb": text(&disk["sizeGb"]).parse::<u32>().unwrap(),
            "bootDiskType": last(&disk["type"]),
            "image": path(&disk["sourceImage"]),
            "externalIp": machine["networkInterfaces"][0]["accessConfigs"].is_array(),
        });
        sizes.entry(format!("{group:?} {} {row}", row["zone"])).or_insert((row, 0)).1 += 1;
    }
    let sized = |(mut row, size): (Value, u32)| {
        row["size"] = size.into();
        row
    };
    sizes.into_values().map(sized).collect()
}

fn gives_the_machines_of_kops(name: &str, amend: fn(&mut [Value])) {
    let Some(folder) = shared("kops-manifests") else { return };
    let read = |end: &str| fs::read_to_string(folder.join(format!("{name}.{end}"))).unwrap();
    let mut expected: Vec<Value> = serde_json::from_str(&read("machines.json")).unwrap();
    amend(&mut expected);
    let count = expected.iter().map(|row| row["size"].as_u64().unwrap() as usize).sum();
    let world = World::new();
    round_trip(&world, &read("yaml"), "--ignore-unsupported", || {
        assert_eq!(machine_rows(&world, count), expected);
    });
}

#[test]
fn kops_minimal_cluster_gives_the_same_machines() {
    gives_the_machines_of_kops("minimal_gce", |_| {});
}

#[test]
fn kops_private_cluster_gives_the_same_machines() {
    gives_the_machines_of_kops("minimal_gce_private", |_| {});
}

#[test]
fn kops_cluster_with_a_long_name_gives_the_same_machines() {
    gives_the_machines_of_kops("minimal_gce_ilb_longclustername", |_| {});
}

#[test]
fn kops_balanced_cluster_gives_the_same_machines_with_the_disks_that_kops_drops() {
    gives_the_machines_of_kops("minimal_gce_plb", |rows| {
        for row in rows {
            row["bootDiskType"] = "hyperdisk-balanced".into();
            row["bootDiskGb"] = if row["group"] == "nodes" { 100 } else { 64 }.into();
        }
    });
}

#[test]
fn the_cluster_that_kops_creates_needs_no_flag() {
    let Some(file) = shared("kops-manifests/created_ha_gce.yaml") else { return };
    let world = World::new();
    round_trip(&world, &fs::read_to_string(file).unwrap(), "", || drop(machines(&world, 6)));
}

#[test]
fn the_small_benchmark_applies_and_goes_again() {
    let Some(file) = shared("benchmark/gce-small.yaml") else { return };
    let world = World::new();
    round_trip(&world, &fs::read_to_string(file).unwrap(), "", || drop(machines(&world, 6)));
}

#[test]
fn a_hundred_unchanged_groups_in_a_busy_project_take_at_most_35_requests() {
    let Some(file) = shared("benchmark/gce-large.yaml") else { return };
    let (world, manifests) = (World::new(), fs::read_to_string(file).unwrap());
    // Unfiltered, each list of these would take two pages.
    world.api("POST", "/sandbox/gce/projects/bench-project/foreign", json!({"count": 2600}));
    round_trip(&world, &manifests, "", || {
        machines(&world, 303 + 520);
        let requests = world.requests_during(|| world.update(&manifests, "--yes").ok());
        let paths: Vec<_> = requests.iter().map(|request| &request.path).collect();
        assert!(paths.len() <= 35, "{paths:#?}");
        assert!(requests.iter().all(|request| !request.write), "{paths:#?}");
        assert!(requests.iter().flat_map(|it| &it.query).all(|(key, _)| key != "pageToken"));
    });
}

#[test]
fn lists_are_read_to_their_last_page() {
    let world = World::new();
    world.arrange(json!({"pageSize": 1}));
    let manifests =
        cluster("") + &group("nodes", "minSize: 3, zones: [us-central1-a, us-central1-b]");
    round_trip(&world, &manifests, "", || drop(machines(&world, 4)));
}

#[test]
fn the_gpu_and_spot_example_applies() {
    let world = World::new();
    round_trip(&world, &example("gcp-gpu-spot.yaml"), "", || {
        let all = machines(&world, 7);
        let spot = all.iter().filter(|it| it["scheduling"]["provisioningModel"] == "SPOT");
        assert_eq!(spot.count(), 4);
        assert_eq!(all.iter().filter(|it| it["guestAccelerators"].is_array()).count(), 1);
        assert!(all.iter().any(|it| last(&it["machineType"]) == "g2-standard-8"));
    });
}

#[test]
fn the_hardened_example_applies_and_only_its_bastion_faces_the_internet() {
    let world = World::new();
    make_network(&world, "host-project", "shared", "10.20.0.0/20", json!([]));
    round_trip(&world, &example("gcp-private-shared-vpc.yaml"), "", || {
        for machine in machines(&world, 7) {
            let is_public = machine["networkInterfaces"][0]["accessConfigs"].is_array();
            assert_eq!(is_public, text(&machine["name"]).starts_with("bastion"), "{machine}");
            assert_eq!(machine["shieldedInstanceConfig"]["enableSecureBoot"], true);
        }
        assert_eq!(world.one("forwardingRules", "api")["loadBalancingScheme"], "INTERNAL");
        assert!(
            world.all("disks").iter().all(|it| it["diskEncryptionKey"]["kmsKeyName"].is_string())
        );
    });
}
