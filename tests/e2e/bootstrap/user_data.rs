use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::*;
use crate::harness::shared;

#[test]
fn every_role_leaves_room_within_linodes_limit() {
    let with_servers = with_group(&small("linode"), "apiservers", "APIServer");
    let manifests = with_group(&with_servers, "bastions", "Bastion");
    // About 2 KB once compressed.
    let noise: String = (0..56).map(|at| cloudup_engine::digest(at.to_string())).collect();
    let roles = "roles: [Master, APIServer, Node, Bastion]";
    let asset = format!("fileAssets: [{{name: mine, {roles}, content: {noise}}}]");
    World::new().converge(&with(&manifests, "cluster", &asset));
}

#[test]
fn no_cloud_is_ever_sent_a_private_key() {
    for cloud in CLOUDS {
        let world = World::new();
        world.converge(&small(cloud));
        let keyring = world.keyring(NAME);
        let all = world.dump().to_string()
            + &user_data_of(&world, "control-plane")
            + &user_data_of(&world, "nodes");
        assert!(
            all.contains(&BASE64_STANDARD.encode(keyring.kubernetes.bundle())),
            "nodes pin the authority"
        );
        let files = keyring.control_plane_files();
        let keys = files.iter().filter(|(name, _)| name.ends_with(".key")).map(|(_, key)| key);
        for key in keys.chain([&keyring.ssh.private]) {
            let inside = key.lines().nth(2).unwrap();
            assert!(
                !all.contains(inside) && !all.contains(&BASE64_STANDARD.encode(key)),
                "{cloud}"
            );
        }
    }
}

#[test]
fn the_lasting_token_is_only_in_user_data_that_the_cloud_never_gives_back() {
    for cloud in CLOUDS {
        let world = World::new();
        world.converge(&small(cloud));
        let token = world.keyring(NAME).join.primary.lasting().expose();
        assert_eq!(user_data_of(&world, "nodes").contains(&token), cloud == "azure", "{cloud}");
        assert!(!user_data_of(&world, "control-plane").contains(&token));
    }
}

#[test]
fn files_arrive_exactly_as_written() {
    let contents = [
        "no newline",
        "  indented\n",
        "a\n\n",
        "é\t\u{85}😀\n",
        "$(reboot) __ZONE__ {{ x }}\n- b: 'c\n",
        "--cloudup.part--\n",
    ];
    let asset = |(at, content)| json!({"name": format!("f{at}"), "content": content});
    let assets: Value = contents.iter().enumerate().map(asset).collect();
    let assets = assets.to_string().replace('\u{85}', "\\u0085");
    let world = World::new();
    world.converge(&with(&small("gce"), "nodes", &format!("fileAssets: {assets}")));
    let files = files(&user_data_of(&world, "nodes"));
    for (at, content) in contents.iter().enumerate() {
        assert_eq!(files[&format!("/srv/kubernetes/assets/f{at}")], *content);
    }
}

#[test]
fn a_groups_own_user_data_is_passed_through_untouched() {
    for cloud in CLOUDS {
        let world = World::new();
        world.converge(&with(&small(cloud), "nodes", r##"userData: "#!/bin/sh\necho $HOME""##));
        assert_eq!(user_data_of(&world, "nodes"), "#!/bin/sh\necho $HOME");
    }
}

#[test]
fn a_kubelet_is_given_no_label_that_would_make_it_exit() {
    let world = World::new();
    let labels =
        "nodeLabels: {kops.k8s.io/instancegroup: nodes, node-role.kubernetes.io/batch: ''}";
    world.converge(&with(&small("gce"), "nodes", labels));
    let data = user_data_of(&world, "nodes");
    assert!(data.contains("topology.kubernetes.io/zone="));
    assert!(!data.contains("kops.k8s.io") && !data.contains("node-role.kubernetes.io"));
}

#[test]
fn steps_that_contact_machines_wait_for_a_run_without_cloudonly() {
    let world = World::new();
    world.converge(&small("linode"));
    let plan = world.run("update cluster -f cluster.yaml -o json --cloudonly=false").ok();
    assert_eq!(
        plan.actions(),
        ["create cluster.JoinToken", "create cluster.Keys", "create cluster.Settings"]
    );
}

#[test]
fn a_kops_cluster_applies_in_both_the_newer_and_the_older_style() {
    let Some(path) = shared("kops-manifests/created_ha_gce.yaml") else { return };
    let newer = std::fs::read_to_string(path).unwrap();
    World::new().converge(&newer);
    let older = newer.replace("ha-gce.example.com", "ha-gce.k8s.local");
    let older = edited(&older, "cni: {}", "kubenet: {}\n  containerRuntime: containerd");
    let older = edited(&older, "cloudConfig: {}", "cloudConfig: {gceServiceAccount: default}");
    let older = edited(
        &older,
        "      type: None",
        "      type: Public\n    masters: public\n    nodes: public",
    );
    let world = World::new();
    let applied = world.converge(&older);
    assert!(!applied.actions().iter().any(|action| action.to_lowercase().contains("dns")));
    assert!(files(&user_data_of(&world, "nodes")).contains_key("/etc/cloudup/cni.json"));
}
