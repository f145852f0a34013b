//! Only an exact mark permits a change or a deletion.

use super::*;
use crate::harness::Run;

#[test]
fn clusters_with_like_names_share_a_project_and_go_one_at_a_time() {
    let world = World::new();
    let long = "a-very-long-name-that-passes-every-limit-of-every-resource-kind";
    let names = [
        format!("{long}.k8s.local"),
        format!("{long}.eu.k8s.local"),
        format!("eu.{long}.k8s.local"),
    ];
    let manifests = |name: &str| {
        let groups = ["1", "2"].map(|end| group(&format!("{:.61}-{end}", long), "minSize: 1"));
        named_cluster(name, "api: {loadBalancer: {type: Public}}") + &groups.concat()
    };
    let mut before = Vec::new();
    for (made, name) in names.iter().enumerate() {
        before.push(world.dump());
        world.converge(&manifests(name));
        machines(&world, 3 * (made + 1));
    }
    for name in names.iter().rev() {
        world.run(&format!("delete cluster {name} --yes")).ok();
        assert_eq!(world.dump(), before.pop().unwrap());
    }
}

#[test]
fn a_cluster_from_another_state_store_is_recognised_and_left_alone() {
    let world = World::new();
    world.converge(&small());
    let mut elsewhere = world.command("update cluster -f cluster.yaml --yes");
    elsewhere.env("CLOUDUP_STATE_STORE", world.path("other-state"));
    let apply = || Run::of(&mut elsewhere).fails("the cloudup cluster demo.k8s.local");
    assert!(world.writes_during(apply).is_empty());
}

#[test]
fn a_cluster_built_by_kops_is_recognised_and_left_alone() {
    let world = World::new();
    let image = "projects/debian-cloud/global/images/family/debian-12";
    let machine = json!({"name": "nodes-x7k2", "labels": {"k8s-io-cluster-name": "demo-k8s-local"},
        "machineType": "zones/us-central1-a/machineTypes/e2-small", "networkInterfaces": [{}],
        "disks": [{"boot": true, "initializeParams": {"sourceImage": image}}]});
    world.compute("POST", "zones/us-central1-a/instances", machine);
    let apply = || world.update(&small(), "--yes").fails("the kops cluster demo.k8s.local");
    assert!(world.writes_during(apply).is_empty());
}

#[test]
fn a_foreign_resource_with_a_wanted_name_is_refused_and_outlives_the_cluster() {
    let world = World::new();
    world.converge(&small());
    let rule = world.one("firewalls", "-ssh");
    world.compute("DELETE", path(&rule["selfLink"]), json!(null));
    let theirs =
        json!({"name": rule["name"], "allowed": [{"IPProtocol": "tcp"}], "sourceTags": ["a"]});
    world.compute("POST", "global/firewalls", theirs);
    world.update(&small(), "--yes").fails("it belongs to someone else");
    world.delete();
    assert_eq!(world.all("firewalls").len(), 1);
}

#[test]
fn a_machine_whose_labels_were_wiped_is_still_ours() {
    let world = World::new();
    world.converge(&cluster(""));
    let machine = world.one("instances", "control");
    let body = json!({"labels": {}, "labelFingerprint": machine["labelFingerprint"]});
    world.compute("POST", &format!("{}/setLabels", path(&machine["selfLink"])), body);
    assert_eq!(world.plan(&cluster("")).actions(), [""; 0]);
    world.delete();
    assert!(world.all("instances").is_empty());
}
