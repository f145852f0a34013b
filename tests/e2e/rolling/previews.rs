//! What makes a machine stale, and how that is shown.

use serde_json::json;

use super::*;
use crate::harness::{edited, shared};

/// The paths that a preview gives as reasons for the group's machines.
fn reasons(world: &World, manifests: &str, group: &str) -> BTreeSet<String> {
    let plan = world.plan(manifests).json();
    let stale = plan["stale"].as_array().unwrap().iter().filter(|it| it["group"] == group);
    let fields = stale.flat_map(|machine| machine["fields"].as_array().unwrap());
    fields.map(|field| field["path"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn every_preview_says_which_machines_are_stale_and_why() {
    for cloud in [GCE, LINODE] {
        let manifests = cloud.manifests("", "minSize: 4");
        let world = running(&manifests, 5);
        let (before, larger) = (machines(&world, ""), cloud.enlarged(&manifests, "Node"));
        let change = format!("machineType: {} → {}", cloud.small, cloud.large);
        let counted = format!("{change}, 4 machines");
        world.update(&larger, "").ok().says(&counted);
        world.update(&larger, "--yes").ok();
        let asked =
            world.requests_during(|| roll(&world, "--detailed-exitcode").exits(2).says(&counted));
        assert!(asked.iter().all(|request| !request.write));
        world.run(&format!("get instances {NAME}")).ok().says(&change);
        let preview = roll(&world, "-o json").ok().json();
        let expected = json!([{"path": "machineType", "old": cloud.small, "new": cloud.large}]);
        assert_eq!(preview["groups"][1]["machines"][0]["changes"], expected);
        assert_eq!(preview["summary"]["stale"], 4);
        assert_eq!(machines(&world, ""), before, "only a roll replaces a machine");
    }
}

#[test]
fn whatever_a_machine_is_built_from_makes_it_stale() {
    let world = running(&GCE.manifests("", "minSize: 1"), 2);
    for (field, path) in [
        ("image: debian-cloud/family/debian-12", "image"),
        ("rootVolumeSize: 200", "rootVolumeSize"),
        ("volumes: [{device: data, size: 50}]", "gce.disks"),
        ("gce: {nicType: GVNIC}", "gce.nicType"),
        ("kubelet: {maxPods: 50}", "kubelet.maxPods"),
        ("containerd: {logLevel: debug}", "containerd.logLevel"),
        ("kubernetesVersion: 1.32.9", "kubernetesVersion"),
        ("sysctlParameters: [vm.swappiness=1]", "sysctlParameters.vm.swappiness"),
        ("fileAssets: [{name: motd, content: hello}]", "fileAssets.motd"),
        (
            "additionalUserData: [{name: a, type: text/x-shellscript, content: b}]",
            "additionalUserData",
        ),
    ] {
        let changed = GCE.manifests("", &format!("minSize: 1, {field}"));
        assert_eq!(Vec::from_iter(reasons(&world, &changed, "nodes")), [path]);
    }
    let flag = "spec:\n  kubeAPIServer: {maxRequestsInflight: 900}\n";
    let server_only = edited(&GCE.manifests("", "minSize: 1"), "spec:\n", flag);
    assert_eq!(reasons(&world, &server_only, "control").len(), 1);
    assert_eq!(reasons(&world, &server_only, "nodes").len(), 0);
}

#[test]
fn sizes_labels_taints_and_spelled_out_defaults_roll_nothing() {
    let world = running(&GCE.manifests("", "minSize: 1"), 2);
    let harmless = "maxSize: 9, minSize: 2, nodeLabels: {a: b}, nodeAnnotations: {c: d}, \
        taints: ['e=f:NoSchedule'], cloudLabels: {g: h}, rollingUpdate: {maxSurge: 3}, \
        rootVolumeSize: 128, rootVolumeType: pd-standard, kubelet: {maxPods: 110}, \
        kubernetesVersion: v1.33.4, associatePublicIp: true, gce: {automaticRestart: true}, \
        image: ubuntu-os-cloud/family/ubuntu-2404-lts-amd64";
    world.update(&GCE.manifests("", harmless), "--yes").ok();
    assert_nothing_to_roll(&world);
}

#[test]
fn free_text_that_may_hold_a_secret_is_shown_only_as_a_digest() {
    let world = running(&GCE.manifests("", "minSize: 1"), 2);
    let secret =
        "minSize: 1, fileAssets: [{name: key, content: hunter2}], gce: {metadata: {k: hunter2}}";
    world.update(&GCE.manifests("", secret), "--yes").ok();
    let preview = roll(&world, "").ok().says("fileAssets.key: (none) → (digest");
    assert!(!preview.stdout.contains("hunter2"));
}

/// If this fails, every user's machines would be rolled by the next release.
#[test]
fn a_new_cloudup_gives_the_same_manifests_the_same_hashes() {
    let nodes = "minSize: 1, kubelet: {maxPods: 50}, hooks: [{name: a.service, manifest: b}]";
    let hashes = [GCE, LINODE].map(|cloud| {
        let world = running(&cloud.manifests("", nodes), 2);
        let all = world.run(&format!("get instances {NAME} -o json")).ok().json();
        [0, 1].map(|at| all[at]["rollHash"].as_str().unwrap().to_owned())
    });
    assert_eq!(
        hashes,
        [
            ["v1-3c7e08f815c524a8", "v1-4f934d56014340d8"],
            ["v1-d975b19260cca2f0", "v1-20d967a5ee58f73d"]
        ]
    );
}

#[test]
fn whole_numbers_are_split_over_zones_as_gardener_splits_them() {
    let Some(path) = shared("peer-manifests/zone-distribution.json") else { return };
    let cases: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let all_zones = ["us-central1-a", "us-central1-b", "us-central1-c"];
    let world = World::new();
    let cases = cases["DistributeOverZones"].as_array().unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let number = |key: &str| case[key].as_u64().unwrap() as usize;
        let zones = format!("[{}]", all_zones[..number("zones")].join(", "));
        let manifests =
            GCE.manifests("", &format!("minSize: {}", case["total"])).replace(GCE.zones, &zones);
        let plan = world.plan(&manifests).json();
        let mut migs =
            plan["changes"].as_array().unwrap().iter().filter(|it| it["kind"] == "gce.Mig");
        let fields = migs.nth(number("zone_index")).unwrap()["fields"].as_array().unwrap();
        assert_eq!(
            fields.iter().find(|it| it["path"] == "size").unwrap()["new"],
            case["expected"],
            "{case}"
        );
    }
}
