//! Only exact evidence lets cloudup change or delete something.

use serde_json::json;

use super::*;
use crate::{
    harness::Run,
    input::impostor::{Impostor, reply},
};

fn machine(label: &str, more: Value) -> Value {
    let mut body = json!({"label": label, "region": "us-ord", "type": "g6-nanode-1"});
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

fn ids(world: &World) -> Vec<Value> {
    let tables = world.dump()["linode"].as_object().unwrap().clone();
    tables.values().flat_map(|rows| rows.as_array().unwrap()).map(|row| row["id"].clone()).collect()
}

#[test]
fn a_token_of_another_account_neither_builds_a_second_cluster_nor_forgets_the_first() {
    let world = World::new();
    world.converge(CLUSTER);
    let empty = json!({"data": [], "page": 1, "pages": 1, "results": 0});
    let other = Impostor::new(move |request, _, to| match request.contains("/images/") {
        true => reply(to, "404 Not Found", json!({"errors": [{"reason": "Not found"}]})),
        false => reply(to, "200 OK\r\nx-customer-uuid: OTHER", &empty),
    });
    for verb in ["update", "delete", "rolling-update"] {
        let mut command = world.command(&format!("{verb} cluster lin.example.com --yes"));
        other.replace_clouds(&world, &mut command);
        Run::of(&mut command).fails("but the token is for \"OTHER\"");
    }
    assert!(other.heard().iter().all(|request| request.starts_with("GET")));
    world.update(CLUSTER, "--detailed-exitcode").ok();
}

#[test]
fn deleting_a_cluster_leaves_those_with_similar_names() {
    let world = World::new();
    let named = |name: &str| {
        with_key(&nodes_with("linode: {placementGroup: {}}")).replace("lin.example.com", name)
    };
    world.converge(&named("foo-bar.k8s.local"));
    world.converge(&named("bar.k8s.local.two.k8s.local"));
    let others = ids(&world);
    world.converge(&named("bar.k8s.local"));
    world.delete();
    assert_eq!(ids(&world), others);
}

#[test]
fn the_same_name_from_another_state_store_is_left_alone() {
    let world = World::new();
    world.converge(CLUSTER);
    let mut elsewhere = world.command("update cluster -f cluster.yaml --yes");
    let requests = world.requests_during(|| {
        Run::of(elsewhere.env("CLOUDUP_STATE_STORE", world.path("other")))
            .fails("the cloudup cluster lin.example.com (id ")
    });
    assert!(requests.iter().all(|request| !request.write));
}

#[test]
fn a_strangers_machine_with_a_wanted_name_stops_the_plan() {
    let world = World::new();
    let plan = world.plan(CLUSTER).json();
    let wanted =
        plan["changes"].as_array().unwrap().iter().find(|it| it["kind"] == "linode.Instance");
    by_hand(
        &world,
        "POST",
        "linode/instances",
        machine(wanted.unwrap()["name"].as_str().unwrap(), json!({})),
    );
    world.update(CLUSTER, "--yes").fails("belongs to someone else");
    assert_eq!(ids(&world).len(), 1);
}

#[test]
fn deletion_finds_what_kubernetes_made_and_holds_its_volumes() {
    let world = World::new();
    world.converge(CLUSTER);
    let description = all(&world, "vpcs")[0]["description"].as_str().unwrap().to_owned();
    let tag = format!("cloudup-kubernetes:{}", description.rsplit(' ').next().unwrap());
    let make = |path: &str, label: &str, more: Value| {
        let mut body = more;
        (body["label"], body["region"]) = (label.into(), "us-ord".into());
        by_hand(&world, "POST", path, body)
    };
    let within =
        json!([{"subnet_id": all(&world, "subnets")[0]["id"], "ipv4_range": "10.0.16.128/30"}]);
    make("nodebalancers", "ccm-tagged", json!({"tags": [tag]}));
    make("nodebalancers", "ccm-within", json!({"vpcs": within}));
    make("nodebalancers", "ccm-other", json!({"tags": ["kubernetes"]}));
    make("volumes", "pvc-other", json!({}));
    let volume = make("volumes", "pvc-ours", json!({"tags": [tag]}));
    let node = json!({"linode_id": first(&world, "instances", "nodes")["id"]});
    by_hand(&world, "POST", &format!("volumes/{}/attach", volume["id"]), node);
    assert!(world.update(CLUSTER, "--prune -o json").ok().actions().is_empty());

    let labels =
        |table| all(&world, table).iter().map(|row| row["label"].clone()).collect::<Vec<_>>();
    world.run("delete cluster lin.example.com").says(&tag).says("in the cluster's subnet");
    world.run("delete cluster lin.example.com --yes").says("pvc-ours");
    assert_eq!((labels("balancers"), labels("volumes").len()), (vec![json!("ccm-other")], 2));
    assert!(labels("vpcs").is_empty());
    world.run("delete cluster lin.example.com --yes --prune").ok();
    assert_eq!(labels("volumes"), ["pvc-other"]);
}

#[test]
fn a_strangers_machine_in_the_subnet_blocks_deletion_until_it_is_gone() {
    let world = World::new();
    world.converge(CLUSTER);
    let interfaces =
        json!({"interfaces": [{"purpose": "vpc", "subnet_id": all(&world, "subnets")[0]["id"]}]});
    let id = &by_hand(&world, "POST", "linode/instances", machine("database", interfaces))["id"];
    world
        .run("delete cluster lin.example.com --yes")
        .fails(&format!("Linode {id} is in this subnet"));
    by_hand(&world, "DELETE", &format!("linode/instances/{id}"), Value::Null);
    world.delete();
    assert_empty(&world);
}
