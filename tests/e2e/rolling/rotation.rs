//! Replacing the cluster's keys in stages.

use super::*;

fn rotate(world: &World, flags: &str) -> Run {
    world.run(&format!("rotate credentials {NAME} {flags}"))
}

/// The status and id of each of the keys with this name.
fn keys(world: &World, name: &str) -> Vec<String> {
    let all = world.run(&format!("get keypairs {NAME} -o json")).ok().json();
    let named = all.as_array().unwrap().iter().filter(|key| key["name"] == name);
    named.map(|key| format!("{} {}", key["status"].as_str().unwrap(), key["id"])).collect()
}

#[test]
fn each_stage_changes_the_keys_and_then_replaces_every_machine() {
    let world = running(&GCE.manifests("", "minSize: 1"), 2);
    let old = keys(&world, "kubernetes-ca").remove(0);
    rotate(&world, "").ok().says("Begin stage 1 of 3").says("2 machines to roll");
    let stage = |says: &str| {
        let before = ids(&world, "");
        rotate(&world, "--yes").ok().says(says);
        assert!(ids(&world, "").is_disjoint(&before));
        keys(&world, "kubernetes-ca")
    };
    let trusted = stage("export kubeconfig");
    assert_eq!(trusted[0], old);
    let new = trusted[1].replace("next", "primary");
    assert_eq!(stage("Stage 2 is complete"), [new.clone(), old.replace("primary", "previous")]);
    assert_eq!(stage("The rotation is complete"), [new]);
    assert_nothing_to_roll(&world);
}

#[test]
fn a_group_that_postpones_its_roll_holds_back_the_next_stage() {
    let postponing = GCE.manifests("", "minSize: 1, rollingUpdate: {postponeRotation: true}");
    let world = running(&postponing, 2);
    let nodes = ids(&world, "nodes");
    for says in ["Begin stage 1", "Finish stage 1"] {
        rotate(&world, "--yes --only ca").ok().says(says).says("waits for nodes");
        assert!(keys(&world, "etcd-ca")[1].starts_with("next"));
    }
    assert_eq!(ids(&world, "nodes"), nodes);
    rotate(&world, "--only join-token").fails("a rotation of ca is under way");
    world.update(&GCE.manifests("", "minSize: 1"), "--yes").ok().says("credentialRotation");
    rotate(&world, "--yes").ok().says("Stage 1 is complete");
    assert_ne!(ids(&world, "nodes"), nodes);
    rotate(&world, "").ok().says("Begin stage 2 of 3 for ca");
}

#[test]
fn renewing_the_join_token_rolls_nothing() {
    let world = running(&GCE.manifests("", "minSize: 1"), 2);
    let before = machines(&world, "");
    let mut writes = Vec::new();
    for stage in 1..=3 {
        let run =
            || rotate(&world, "--yes --only join-token").ok().says(&format!("Begin stage {stage}"));
        writes.extend(world.requests_during(run));
    }
    let tokens = writes.iter().filter(|request| request.path.ends_with(":addVersion"));
    let tokens =
        BTreeSet::from_iter(tokens.map(|request| request.body["payload"]["data"].to_string()));
    assert_eq!(tokens.len(), 2, "the old token, and then the new one");
    assert_eq!(machines(&world, ""), before);
    assert_nothing_to_roll(&world);
}
