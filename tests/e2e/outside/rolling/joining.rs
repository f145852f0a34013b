//! The tokens of machines that are made long after their cluster.

use serde_json::Value;

use super::cluster::with_cluster;
use crate::{
    azure,
    bootstrap::{self, files, small, user_data_of},
    harness::{Kubernetes, Run, World, tool},
    rolling::{LINODE, ids, settled},
};

fn token_in(user_data: &str) -> String {
    let resolved = &files(user_data)["/etc/cloudup/resolved"];
    resolved.split("JOIN_TOKEN='").nth(1).unwrap().trim_end_matches("'\n").to_owned()
}

/// Gives the token's Secret, once the API server has let its holder in.
fn admitted(world: &World, kubernetes: &Kubernetes, token: &str) -> Value {
    let mut kubectl = world.bare(tool("kubectl"));
    kubectl.args(["auth", "whoami", "--server", &kubernetes.url, "--token", token]);
    kubectl.arg("--certificate-authority").arg(kubernetes.path("ca.crt"));
    kubernetes.wait_until("the token is accepted", || {
        Run::of(&mut kubectl).stdout.contains("system:bootstrappers:kubeadm")
    });
    let id = token.split_once('.').unwrap().0;
    kubernetes.get(&format!("/api/v1/namespaces/kube-system/secrets/bootstrap-token-{id}"))
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_linode_that_a_roll_makes_is_admitted_by_that_roll() {
    let manifests = LINODE.manifests("", "minSize: 1, rollingUpdate: {maxSurge: 1}");
    with_cluster(&manifests, 1, 1, |cluster| {
        let world = cluster.world;
        world.stand_in_for_ssh();
        cluster.update(&manifests, "--yes").ok();
        // The second roll's machine takes the name, and so the token, of the very first.
        for _ in 0..2 {
            let old = ids(world, "nodes");
            let secrets = "/api/v1/namespaces/kube-system/secrets";
            cluster.kubernetes.request("DELETE", secrets, &Value::Null).unwrap();
            cluster.roll("--force --instance-group nodes").ok();
            let new = settled(world, "nodes", 1).pop_first().unwrap();
            assert!(!old.contains(&new.id));
            let secret =
                admitted(world, cluster.kubernetes, &token_in(&user_data_of(world, &new.name)));
            assert!(secret["data"]["expiration"].is_string());
            cluster.update(&manifests, "--detailed-exitcode").ok();
        }
    });
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_scale_sets_token_never_expires_and_its_successor_is_accepted_before_it_is_handed_out() {
    let world = World::new();
    world.converge(&small("azure"));
    let kubernetes = Kubernetes::of(&world, bootstrap::NAME);
    let run = |command: &str| {
        world.run(&format!("{command} --name {} --api-server {}", bootstrap::NAME, kubernetes.url))
    };
    let mut tokens = Vec::new();
    for _stage in 1..=3 {
        run("update cluster --yes --cloudonly=false --lifecycle-overrides cluster.Keys=Ignore")
            .ok();
        // With --cloudonly this changes the scale set and tells Kubernetes nothing.
        run("rotate credentials --yes --only join-token").ok();
        let set = azure::one(&world, "virtualMachineScaleSets", "");
        let token = token_in(set["customData"].as_str().unwrap());
        assert!(admitted(&world, &kubernetes, &token)["data"]["expiration"].is_null());
        tokens.push(token);
    }
    tokens.dedup();
    assert_eq!(tokens.len(), 2);
}
