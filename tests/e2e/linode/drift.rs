//! What is changed by hand is put back, unless it is not cloudup's to change.

use serde_json::json;

use super::*;

fn applied() -> World {
    let world = World::new();
    world.converge(CLUSTER);
    world
}

#[test]
fn edited_firewall_rules_are_put_back() {
    let world = applied();
    let (id, before) = (first(&world, "firewalls", "nodes")["id"].clone(), rules(&world, "nodes"));
    let rule = json!({"action": "DROP", "protocol": "TCP", "addresses": {"ipv4": ["0.0.0.0/0"]}});
    let edit = json!({"inbound": [rule], "inbound_policy": "ACCEPT", "outbound": [rule], "outbound_policy": "DROP"});
    by_hand(&world, "PUT", &format!("networking/firewalls/{id}/rules"), edit);
    by_hand(&world, "PUT", &format!("networking/firewalls/{id}"), json!({"status": "disabled"}));
    assert_eq!(
        world.converge(CLUSTER).actions(),
        ["update linode.Firewall", "update linode.FirewallRules"]
    );
    assert_eq!(rules(&world, "nodes"), before);
    let firewall = first(&world, "firewalls", "nodes");
    assert_eq!(
        (&firewall["status"], &firewall["rules"]["outbound"]),
        (&json!("enabled"), &json!([]))
    );
}

#[test]
fn deleted_firewalls_come_back_in_front_of_every_device() {
    let (world, manifests) =
        (World::new(), nodes_with("linode: {interfaceGeneration: legacy_config}"));
    world.converge(&manifests);
    let devices = all(&world, "devices").len();
    for firewall in all(&world, "firewalls") {
        by_hand(&world, "DELETE", &format!("networking/firewalls/{}", firewall["id"]), Value::Null);
    }
    world.converge(&manifests);
    assert_eq!((devices, all(&world, "devices").len()), (5, 5));
}

#[test]
fn one_unprotected_interface_is_noticed() {
    let world = applied();
    let device = all(&world, "devices").pop().unwrap();
    let path = format!("networking/firewalls/{}/devices/{}", device["parent"], device["id"]);
    by_hand(&world, "DELETE", &path, Value::Null);
    assert_eq!(world.converge(CLUSTER).actions(), ["update linode.Instance"]);
    assert_eq!(all(&world, "devices").pop().unwrap()["entity"], device["entity"]);
}

#[test]
fn the_balancers_port_and_backend_are_put_back() {
    let world = applied();
    let (port, backend) = (all(&world, "configs").remove(0), all(&world, "nodes").remove(0));
    let path = format!("nodebalancers/{}/configs/{}", port["parent"], port["id"]);
    by_hand(&world, "PUT", &path, json!({"check": "none"}));
    by_hand(&world, "PUT", &format!("{path}/nodes/{}", backend["id"]), json!({"mode": "reject"}));
    world.converge(CLUSTER);
    assert_eq!((all(&world, "configs"), all(&world, "nodes")), (vec![port], vec![backend]));
}

#[test]
fn a_lost_member_comes_back_with_its_address_and_its_data() {
    let world = applied();
    let (old, volume) = (first(&world, "instances", "control"), all(&world, "volumes").remove(0));
    by_hand(&world, "DELETE", &format!("linode/instances/{}", old["id"]), Value::Null);
    assert_eq!(
        world.converge(CLUSTER).actions(),
        ["create linode.Instance", "create linode.VolumeAttachment"]
    );
    let (new, attached) = (first(&world, "instances", "control"), all(&world, "volumes").remove(0));
    assert_eq!((&attached["id"], &attached["linode_id"]), (&volume["id"], &new["id"]));
    let mut interfaces = all(&world, "interfaces").into_iter();
    assert!(interfaces.any(|it| it["parent"] == new["id"] && it["address"] == "10.0.16.253"));
}

#[test]
fn a_removed_label_goes_and_other_peoples_tags_stay() {
    let world = World::new();
    world.converge(&cluster_with("cloudLabels: {Team: Web, tier: 'a:b'}"));
    let machine = first(&world, "instances", "nodes");
    // Linode may give a tag back in another case.
    let tags =
        machine["tags"].as_array().unwrap().iter().map(|tag| tag.as_str().unwrap().to_lowercase());
    let tags: Vec<_> = tags.chain(["pet", "owner:ann", "owner:bob"].map(String::from)).collect();
    by_hand(&world, "PUT", &format!("linode/instances/{}", machine["id"]), json!({"tags": tags}));
    assert!(
        world.plan(&cluster_with("cloudLabels: {Team: Web, tier: 'a:b'}")).actions().is_empty()
    );

    world.converge(&cluster_with("cloudLabels: {Team: Web}"));
    assert!(!world.dump()["linode"].to_string().contains("tier:"));
    let tags = first(&world, "instances", machine["label"].as_str().unwrap())["tags"].to_string();
    assert!(
        ["Team:Web", "pet", "owner:ann", "owner:bob"].iter().all(|tag| tags.contains(tag)),
        "{tags}"
    );
}

#[test]
fn backups_that_someone_else_switched_on_are_not_cancelled() {
    let world = applied();
    let id = &first(&world, "instances", "nodes")["id"];
    by_hand(&world, "POST", &format!("linode/instances/{id}/backups/enable"), json!({}));
    assert!(world.plan(CLUSTER).actions().is_empty());
}
