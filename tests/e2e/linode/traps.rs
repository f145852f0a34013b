//! The emulator refuses and rewrites what Linode does.

use serde_json::json;

use super::*;

#[test]
fn what_linode_refuses_the_emulator_refuses() {
    let world = World::new();
    world.converge(CLUSTER);
    let id = |table| all(&world, table)[0]["id"].clone();
    let machine = |more: Value| {
        let mut body = json!({"label": "extra", "region": "us-ord", "type": "g6-nanode-1"});
        body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        ("POST", "linode/instances".to_owned(), body)
    };
    let rule = |rule: Value| {
        let rules = json!({"inbound_policy": "DROP", "outbound_policy": "DROP", "inbound": [rule]});
        ("PUT", format!("networking/firewalls/{}/rules", id("firewalls")), rules)
    };
    let tcp = |ports: &str, sources: Value| {
        rule(
            json!({"action": "DROP", "protocol": "TCP", "ports": ports, "addresses": {"ipv4": sources}}),
        )
    };
    let subnet = |range| {
        ("POST", format!("vpcs/{}/subnets", id("vpcs")), json!({"label": "a", "ipv4": range}))
    };
    let port = format!("nodebalancers/{}/configs/{}", id("balancers"), id("configs"));
    let volume = format!("volumes/{}", id("volumes"));
    for ((method, path, body), words) in [
        (("GET", "vpcs?page_size=10".to_owned(), Value::Null), "25-500"),
        (machine(json!({"label": "a--b"})), "repeat a separator"),
        (machine(json!({"label": all(&world, "instances")[0]["label"]})), "unique"),
        (machine(json!({"tags": ["ab"]})), "3-50"),
        (machine(json!({"image": "linode/debian12"})), "root_pass"),
        (machine(json!({"metadata": {"user_data": "AAAA".repeat(5462)}})), "16384"),
        (
            machine(json!({"interface_generation": "linode", "firewall_id": id("firewalls")})),
            "each interface",
        ),
        (("POST", "vpcs".to_owned(), json!({"label": "a_b", "region": "us-ord"})), "underscores"),
        (subnet("192.168.200.0/24"), "192.168.128.0/17"),
        (subnet("10.0.16.0/25"), "Overlaps"),
        (("DELETE", format!("vpcs/{}", id("vpcs")), Value::Null), "resources assigned"),
        (tcp("22", json!(["192.0.2.1"])), "with a mask"),
        (tcp("22", json!([])), "no empty list"),
        (tcp(&["1-2"; 8].join(","), json!(["0.0.0.0/0"])), "15 ports"),
        (rule(json!({"action": "DROP", "protocol": "ICMP", "ports": "1"})), "this protocol"),
        (("PUT", port, json!({"check_interval": 10, "check_timeout": 30})), "check_interval"),
        (("POST", format!("{volume}/resize"), json!({"size": 10})), "resized up"),
        (("DELETE", volume.clone(), Value::Null), "detached"),
    ] {
        let reply = world.sandbox.call(method, &format!("/v4/{path}"), body);
        assert!(
            reply.status == 400 && reply.body.to_string().contains(words),
            "{words}: {reply:?}"
        );
    }
}

#[test]
fn the_twenty_first_create_in_a_window_is_refused() {
    let world = World::new();
    world.sandbox.set_timing(cloudup_sandbox::Timing::realistic(100.0));
    let create = |n| {
        let body = json!({"label": format!("box-{n}"), "region": "us-ord", "type": "g6-nanode-1"});
        world.sandbox.call("POST", "/v4/linode/instances", body).status
    };
    assert_eq!((0..21).map(create).collect::<Vec<_>>(), [vec![200; 20], vec![429]].concat());
    let reboot = format!("/v4/linode/instances/{}/reboot", all(&world, "instances")[0]["id"]);
    assert_eq!(
        world.sandbox.call("POST", &reboot, json!({})).body["errors"][0]["reason"],
        "Linode busy."
    );
}

#[test]
fn a_ttl_is_rounded_up() {
    let world = World::new();
    let domain = json!({"domain": "example.com", "type": "master", "soa_email": "a@example.com"});
    let records = format!("domains/{}/records", by_hand(&world, "POST", "domains", domain)["id"]);
    let record = json!({"type": "A", "target": "192.0.2.1", "ttl_sec": 60});
    assert_eq!(by_hand(&world, "POST", &records, record)["ttl_sec"], 120);
}
