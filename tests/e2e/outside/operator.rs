//! The operator against a real API server, driven by kubectl.

use std::{collections::BTreeSet, process::Command};

use cloudup_sandbox::Faults;
use serde_json::{Value, json};

use crate::harness::{Fleet, Run, World, example};

const NAME: &str = "prod.k8s.local";
const CLUSTER: &str = "clusters/prod.k8s.local";
const NODES: &str = "instancegroups/nodes-0.prod.k8s.local";

fn with_cluster(flags: &str, mut operator: Value) -> Fleet {
    let mut fleet = Fleet::install(World::new());
    fleet.start(flags);
    operator["credentialsSecret"] = "login".into();
    fleet.apply(&Fleet::cluster("team", NAME, 1, operator));
    fleet
}

fn in_cloud(fleet: &Fleet, collection: &str) -> Vec<Value> {
    let dump = fleet.world.dump();
    let all = dump["gce"].as_object().unwrap().iter();
    let ours = all.filter(|(path, it)| {
        path.rsplit('/').nth(1) == Some(collection) && it["name"] != "default"
    });
    ours.map(|(_, it)| it.clone()).collect()
}

/// The ids of the Machine objects of `nodes-0`, once this many are ready and none is among `old`.
#[track_caller]
fn wait_for_nodes(fleet: &Fleet, count: usize, old: &BTreeSet<String>) -> BTreeSet<String> {
    let mut ids = BTreeSet::new();
    fleet.kubernetes.wait_until("the nodes are there", || {
        let mut machines = fleet.all("machines");
        machines.retain(|it| it["metadata"]["labels"]["cloudup.dev/instance-group"] == "nodes-0");
        ids = machines
            .iter()
            .map(|it| it["spec"]["machineId"].as_str().unwrap().to_owned())
            .collect();
        let are_good = machines
            .iter()
            .all(|it| it["status"]["ready"] == true && it["status"]["latestModel"] == true);
        are_good && ids.len() == count && ids.is_disjoint(old)
    });
    fleet.wait_for(NODES, "Ready");
    fleet.wait_for(CLUSTER, "Ready");
    ids
}

fn message(status: &Value) -> &str {
    status["conditions"][0]["message"].as_str().unwrap()
}

fn approve(fleet: &Fleet) -> Value {
    let plan = fleet.wait_for(CLUSTER, "AwaitingApproval")["plan"].take();
    fleet.patch(CLUSTER, json!({"operator": {"approvedPlan": plan["digest"]}}));
    plan
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_cluster_is_made_scaled_rolled_repaired_and_deleted() {
    let fleet = with_cluster("", json!({}));
    fleet.kubectl("wait -n team --for=condition=Ready clusters/prod.k8s.local --timeout=3m");
    let none = BTreeSet::new();
    wait_for_nodes(&fleet, 2, &none);

    fleet.kubectl(&format!("scale -n team {NODES} --replicas=3"));
    let small = wait_for_nodes(&fleet, 3, &none);

    fleet.patch(NODES, json!({"machineType": "e2-standard-4"}));
    let large = wait_for_nodes(&fleet, 3, &small);
    let is_large = |it: &&Value| it["machineType"].as_str().unwrap().ends_with("/e2-standard-4");
    assert_eq!(in_cloud(&fleet, "instances").iter().filter(is_large).count(), 3);

    let machines = fleet.all("machines");
    let victim =
        machines.iter().find(|it| it["spec"]["machineId"] == *large.first().unwrap()).unwrap();
    fleet.kubectl(&format!(
        "delete -n team machine {} --timeout=3m",
        victim["metadata"]["name"].as_str().unwrap()
    ));
    let repaired = wait_for_nodes(&fleet, 3, &large.iter().take(1).cloned().collect());
    assert_eq!(repaired.intersection(&large).count(), 2);

    let table = fleet.kubectl("get cloudup -n team");
    assert!(
        ["LATEST", "e2-standard-4", "us-central1-a", "v1.34.1"].iter().all(|it| table.contains(it)),
        "{table}"
    );
    assert!(fleet.kubectl("get events -n team").contains("Rolling"));
    assert!(
        fleet
            .fetch(0, "/metrics")
            .contains(r#"cloudup_cluster_ready{namespace="team",cluster="prod.k8s.local"} 1"#)
    );
    assert_eq!(fleet.fetch(0, "/healthz"), "ok");

    fleet.kubectl("delete -n team clusters,instancegroups --all --timeout=3m");
    fleet.kubernetes.wait_until("no Machine is left", || fleet.all("machines").is_empty());
    assert_eq!(in_cloud(&fleet, "networks"), [] as [Value; 0]);
    assert!(!fleet.said(0).contains("WARN"), "{}", fleet.said(0));
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_bootstrap_secret_must_have_its_key_and_a_new_value_rolls_the_group() {
    let mut fleet = Fleet::install(World::new());
    fleet.apply(&Fleet::cluster("team", NAME, 1, json!({"credentialsSecret": "login"})));
    fleet.patch(NODES, json!({"operator": {"bootstrapSecret": {"name": "boot", "key": "value"}}}));
    fleet.put_secret("team", "boot", json!({"value": ""}));
    fleet.start("");
    for object in [NODES, CLUSTER] {
        let status = fleet.wait_for(object, "BootstrapDataMissing");
        assert_eq!(message(&status), "the key \"value\" of the Secret boot is empty");
    }
    assert_eq!(in_cloud(&fleet, "instances"), [] as [Value; 0]);

    let mut ids = BTreeSet::new();
    for words in ["first-secret", "second-secret"] {
        fleet.put_secret("team", "boot", json!({"value": format!("#!/bin/sh\necho {words}\n")}));
        ids = wait_for_nodes(&fleet, 2, &ids);
        assert_eq!(
            in_cloud(&fleet, "instances")
                .iter()
                .filter(|it| it.to_string().contains(words))
                .count(),
            2
        );
        let shown = fleet.kubectl("get cloudup,events -n team -o yaml") + &fleet.said(0);
        assert!(!shown.contains(words));
    }
}

#[test]
#[ignore = "needs tests/tools/install"]
fn under_manual_approval_only_the_approved_plan_runs_and_held_steps_wait() {
    let fleet = with_cluster("", json!({"manualApproval": true}));
    fleet.wait_for(CLUSTER, "AwaitingApproval");
    assert!(fleet.world.sandbox.requests().iter().all(|request| !request.write));
    approve(&fleet);
    let first = wait_for_nodes(&fleet, 2, &BTreeSet::new());

    let requests = fleet.world.requests_during(|| {
        fleet.patch(NODES, json!({"machineType": "e2-standard-4"}));
        fleet.wait_for(NODES, "ChangesPending");
    });
    assert!(requests.iter().all(|request| !request.write));
    let plan = approve(&fleet).to_string();
    assert!(plan.contains("roll 2") && plan.contains("e2-medium → e2-standard-4"), "{plan}");
    wait_for_nodes(&fleet, 2, &first);

    fleet.patch(CLUSTER, json!({"operator": {"manualApproval": false}}));
    fleet.kubectl(&format!("delete -n team {NODES} --wait=false"));
    fleet.wait_for(CLUSTER, "Held");
    fleet.wait_for(NODES, "Deleting");
    // The held group neither rolls nor keeps the control plane from rolling.
    let before = in_cloud(&fleet, "instances");
    fleet.patch(CLUSTER, json!({"kubelet": {"maxPods": 50}}));
    fleet.wait_for(CLUSTER, "Held");
    assert_eq!(in_cloud(&fleet, "instances").iter().filter(|it| before.contains(it)).count(), 2);
    assert_eq!(in_cloud(&fleet, "instances").len(), 3);
    fleet.patch(CLUSTER, json!({"operator": {"prune": true}, "deletionProtection": true}));
    fleet.kubernetes.wait_until("the group is gone", || fleet.all("instancegroups").len() == 1);
    assert_eq!(in_cloud(&fleet, "instances").len(), 1);

    fleet.kubectl(&format!("delete -n team {CLUSTER} --wait=false"));
    fleet.wait_for(CLUSTER, "DeletionProtected");
    fleet
        .patch(CLUSTER, json!({"operator": {"manualApproval": true}, "deletionProtection": false}));
    assert!(approve(&fleet).to_string().contains("delete gce.Network"));
    fleet.kubernetes.wait_until("the cluster is gone", || fleet.all("clusters").is_empty());
    assert_eq!(in_cloud(&fleet, "instances").len(), 0);
}

#[test]
#[ignore = "needs tests/tools/install"]
fn drift_is_repaired_unless_paused_and_an_idle_cluster_writes_nothing() {
    let fleet = with_cluster("--drift-interval 1s", json!({}));
    wait_for_nodes(&fleet, 2, &BTreeSet::new());
    let objects = || ["clusters", "instancegroups", "machines"].map(|plural| fleet.all(plural));
    let before = objects();
    fleet.world.sandbox.forget_requests();
    let looks = || {
        fleet.world.sandbox.requests().iter().filter(|it| it.path.ends_with("/firewalls")).count()
    };
    fleet.kubernetes.wait_until("drift was checked three times", || looks() >= 3);
    assert!(fleet.world.sandbox.requests().iter().all(|request| !request.write));
    assert_eq!(objects(), before);

    fleet.patch(CLUSTER, json!({"operator": {"paused": true}}));
    fleet.wait_for(CLUSTER, "Paused");
    let rules = in_cloud(&fleet, "firewalls");
    let path = format!(
        "/compute/v1/projects/project-team/global/firewalls/{}",
        rules[0]["name"].as_str().unwrap()
    );
    fleet.world.sandbox.call("DELETE", &path, Value::Null);
    fleet.patch(NODES, json!({"maxSize": 5}));
    fleet.wait_for(NODES, "NotPlanned");
    assert_eq!(in_cloud(&fleet, "firewalls").len(), rules.len() - 1);
    fleet.patch(CLUSTER, json!({"operator": {"paused": false}}));
    fleet.wait_for(CLUSTER, "Ready");

    fleet.world.sandbox.call("DELETE", &path, Value::Null);
    let made = || {
        fleet
            .world
            .sandbox
            .requests()
            .iter()
            .filter(|it| it.write && it.path.ends_with("/firewalls"))
            .count()
    };
    fleet.kubernetes.wait_until("the rule was put back both times", || made() == 2);
}

#[test]
#[ignore = "needs tests/tools/install"]
fn the_standby_finishes_what_a_killed_leader_began() {
    let mut fleet = Fleet::install(World::new());
    fleet.start("--lease-seconds 6");
    fleet.kubernetes.wait_until("the first replica leads", || fleet.said(0).contains("leads"));
    fleet.start("--lease-seconds 6");
    fleet.world.sandbox.set_faults(Faults { freeze_after_writes: Some(12), ..Faults::default() });
    fleet.apply(&Fleet::cluster("team", NAME, 1, json!({"credentialsSecret": "login"})));
    World::block_on(fleet.world.sandbox.frozen());
    assert!(!fleet.said(1).contains("leads"));
    fleet.replicas[0].kill().unwrap();
    fleet.world.sandbox.set_faults(Faults::default());

    wait_for_nodes(&fleet, 2, &BTreeSet::new());
    let counts =
        ["instances", "networks", "instanceTemplates"].map(|it| in_cloud(&fleet, it).len());
    assert_eq!(counts, [3, 1, 1]);
    // The command line shares the store.
    let state = fleet.world.path("state/team");
    fleet
        .world
        .run(&format!("update cluster {NAME} --state {} --detailed-exitcode", state.display()))
        .ok();

    Run::of(Command::new("kill").arg(fleet.replicas[1].id().to_string())).ok();
    assert!(fleet.replicas[1].wait().unwrap().success());
    let lease = fleet.get("get lease cloudup-operator -n cloudup-system");
    assert_eq!(lease["spec"]["holderIdentity"], Value::Null);
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_tenant_gets_neither_anothers_state_nor_the_operators_credentials() {
    let fleet = with_cluster("", json!({}));
    wait_for_nodes(&fleet, 2, &BTreeSet::new());
    let before = fleet.world.dump();

    fleet.add_tenant("other", "unused");
    let twin =
        Fleet::cluster("other", NAME, 0, json!({"credentialsSecret": "login", "prune": true}));
    fleet.apply(&twin.replace("project-other", "project-team"));
    assert!(
        message(&fleet.wait_in("other", CLUSTER, "CredentialsMissing"))
            .contains("no Secret \"login\" in other")
    );
    fleet.put_secret("other", "login", json!({"LINODE_TOKEN": "mine"}));
    fleet.kubernetes.wait_until("the missing key is named", || {
        message(&fleet.wait_in("other", CLUSTER, "CredentialsMissing"))
            .contains("GOOGLE_CREDENTIALS")
    });
    fleet.add_tenant("other", "login");
    assert!(
        message(&fleet.wait_in("other", CLUSTER, "Failed"))
            .contains("cloudup cluster prod.k8s.local")
    );
    fleet.kubectl("delete -n other clusters,instancegroups --all --timeout=3m");
    assert_eq!(fleet.world.dump(), before);

    fleet.patch(NODES, json!({"minSize": 9}));
    assert!(message(&fleet.wait_for(CLUSTER, "Invalid")).contains("minSize"));
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_cluster_is_adopted_from_the_command_line_without_a_write_to_its_clouds() {
    let mut fleet = Fleet::install(World::new());
    fleet.world.update(&example("multi-cloud.yaml"), "--yes --state laptop").ok();
    fleet.add_tenant("team", "demo.k8s.local-credentials");
    fleet.start("");
    let requests = fleet.world.requests_during(|| {
        let adopt =
            "operator adopt demo.k8s.local -n team --state laptop --operator-state state --yes";
        fleet.apply(&fleet.world.run(adopt).ok().stdout);
        assert_eq!(fleet.wait_for("clusters/demo.k8s.local", "Ready")["machines"], 5);
    });
    assert!(requests.iter().all(|request| !request.write));
    fleet.world.run("update cluster demo.k8s.local --state laptop --yes").fails("moved");
}
