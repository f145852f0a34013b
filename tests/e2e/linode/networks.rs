//! Firewalls, private and existing networks, and DNS.

use serde_json::json;

use super::*;

const WITHIN: [&str; 3] = ["ICMP 10.0.16.0/24", "IPENCAP 10.0.16.0/24", "UDP 1-65535 10.0.16.0/24"];

fn beyond_the_basics(world: &World, firewall: &str) -> Vec<String> {
    rules(world, firewall).into_iter().filter(|rule| !WITHIN.contains(&rule.as_str())).collect()
}

#[test]
fn firewalls_open_only_what_the_manifest_allows() {
    let world = World::new();
    world.converge(&cluster_with("nodePortAccess: ['2001:db8::/32', 192.0.2.0/24]"));
    assert_eq!(rules(&world, "balancer"), ["TCP 443 203.0.113.0/24"]);
    let servers = [
        "TCP 1-2378,2382-65535 10.0.16.0/24",
        "TCP 22 198.51.100.7/32",
        "TCP 2379-2381 10.0.16.253/32",
        "TCP 443 203.0.113.0/24",
    ];
    assert_eq!(beyond_the_basics(&world, "servers"), servers);
    let nodes = [
        "TCP 1-65535 10.0.16.0/24",
        "TCP 22 198.51.100.7/32",
        "TCP 30000-32767 192.0.2.0/24 2001:db8::/32",
        "UDP 30000-32767 192.0.2.0/24 2001:db8::/32",
    ];
    assert_eq!(beyond_the_basics(&world, "nodes"), nodes);

    world.converge(&CLUSTER.replace("[203.0.113.0/24]", "[]").replace("[198.51.100.7/32]", "[]"));
    assert!(rules(&world, "balancer").is_empty());
    assert_eq!(beyond_the_basics(&world, "nodes"), ["TCP 1-65535 10.0.16.0/24"]);
}

#[test]
fn a_long_access_list_is_spread_over_rules() {
    let world = World::new();
    let ranges: Vec<_> = (0..300).map(|n| format!("198.18.{}.{}/32", n / 200, n % 200)).collect();
    world.converge(&edited(CLUSTER, "203.0.113.0/24", &ranges.join(", ")));
    let counts: Vec<_> =
        rules(&world, "balancer").iter().map(|it| it.matches('/').count()).collect();
    assert_eq!(counts, [255, 45]);
}

#[test]
fn private_machines_need_a_way_out_and_are_reached_through_a_bastion() {
    let world = World::new();
    let subnets = "type: Private, cidr: 10.0.16.0/24}\n  - {name: edge, region: us-ord, type: Utility, cidr: 10.0.17.0/24}";
    let private = edited(
        &nodes_with("linode: {interfaceGeneration: legacy_config}"),
        "type: Public, cidr: 10.0.16.0/24}",
        subnets,
    ) + "---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {name: door}\n\
           spec: {role: Bastion, minSize: 1, maxSize: 1, subnets: [edge]}\n";
    world.update(&private, "").fails("Linode has no NAT gateway");

    world.converge(&edited(&private, "type: Private", "type: Private, egress: External"));
    let public = all(&world, "interfaces")
        .into_iter()
        .filter(|it| it["purpose"] == "public" || it["nat"].is_string());
    let owners: Vec<_> = public.map(|interface| interface["parent"].clone()).collect();
    assert_eq!(owners, [first(&world, "instances", "door")["id"].clone()]);
    assert_eq!(rules(&world, "bastions"), ["TCP 22 198.51.100.7/32"]);
    assert!(!rules(&world, "nodes").concat().contains("198.51.100.7"));
}

#[test]
fn a_subnet_with_machines_cannot_change_its_range() {
    let world = World::new();
    world.converge(CLUSTER);
    let moved = edited(CLUSTER, "10.0.16.0/24", "10.0.32.0/24");
    let requests = world.requests_during(|| {
        world.update(&moved, "--yes").fails("10.0.16.0/24 → 10.0.32.0/24").says("would destroy")
    });
    assert!(requests.iter().all(|request| !request.write));
}

#[test]
fn a_dropped_subnet_is_admitted_until_its_last_machine_is_rolled() {
    let world = World::new();
    let nodes_in = |subnet: &str, cidr: &str| {
        let added =
            format!("24}}\n  - {{name: {subnet}, region: us-ord, type: Public, cidr: {cidr}}}\n");
        edited(
            &edited(CLUSTER, "24}\n", &added),
            "  subnets: [main]",
            &format!("  subnets: [{subnet}]"),
        )
    };
    let admits_old = || rules(&world, "servers").concat().contains("10.0.64.0/24");
    world.converge(&nodes_in("old", "10.0.64.0/24"));
    let moved = nodes_in("new", "10.0.65.0/24");
    world.update(&moved, "--yes").ok();
    assert!(admits_old());
    world.run("rolling-update cluster lin.example.com --yes").ok();
    world.converge(&moved);
    assert!(!admits_old());
}

#[test]
fn an_existing_vpc_is_used_and_left_as_it_was() {
    let world = World::new();
    let subnets = json!([{"label": "apps", "ipv4": "10.9.0.0/24"}]);
    let vpc = by_hand(
        &world,
        "POST",
        "vpcs",
        json!({"label": "corp", "region": "us-ord", "subnets": subnets}),
    );
    let interface = json!({"purpose": "vpc", "subnet_id": vpc["subnets"][0]["id"], "ipv4": {"vpc": "10.9.0.253"}});
    let database = json!({"label": "database", "region": "us-ord", "type": "g6-nanode-1", "interfaces": [interface]});
    by_hand(&world, "POST", "linode/instances", database);
    let by_label = edited(&cluster_with("networkID: corp"), "cidr: 10.0.16.0/24", "id: apps");
    world.update(&edited(&by_label, "id: apps", "id: nope"), "").fails("there is no subnet nope");
    world
        .update(&edited(&by_label, "id: apps", "id: apps, cidr: 10.8.0.0/24"), "")
        .fails("has the range 10.9.0.0/24");
    world.update(&by_label.replace("us-ord", "us-sea"), "").fails("is in us-ord");

    let before = all(&world, "vpcs");
    for manifests in [by_label, cluster_with(&format!("networkID: '{}'", vpc["id"]))] {
        world.converge(&manifests);
        assert_eq!(all(&world, "instances").len(), 4);
        world.delete();
        assert_eq!((all(&world, "vpcs"), all(&world, "instances").len()), (before.clone(), 1));
    }
}

fn with_domain() -> (World, String) {
    let world = World::new();
    let domain = json!({"domain": "example.com", "type": "master", "soa_email": "a@example.com"});
    let records = format!("domains/{}/records", by_hand(&world, "POST", "domains", domain)["id"]);
    (world, records)
}

fn answers(world: &World) -> Vec<Value> {
    let records =
        all(world, "records").into_iter().filter(|it| it["type"] == "A" && it["name"] == "api.lin");
    records.map(|record| record["target"].clone()).collect()
}

#[test]
fn the_api_name_follows_the_balancer_and_goes_with_the_cluster() {
    let named = cluster_with("topology: {dns: {type: Public}}");
    World::new()
        .update(&named, "")
        .fails("no Linode Domain holds api.lin.example.com")
        .says("loadBalancer");
    let (world, records) = with_domain();
    by_hand(&world, "POST", &records, json!({"type": "A", "name": "www", "target": "192.0.2.1"}));
    let before = world.dump();
    world.converge(&named);
    let balancer = [all(&world, "balancers")[0]["ipv4"].clone()];
    assert_eq!(answers(&world), balancer);

    let record = all(&world, "records").pop().unwrap();
    by_hand(&world, "PUT", &format!("{records}/{}", record["id"]), json!({"target": "192.0.2.2"}));
    assert_eq!(world.converge(&named).actions(), ["update linode.DNSRecord"]);
    assert_eq!(answers(&world), balancer);
    world.delete();
    assert_eq!(world.dump(), before);
}

#[test]
fn without_a_balancer_the_name_answers_with_the_control_plane() {
    let (world, _) = with_domain();
    world.converge(&edited(
        CLUSTER,
        "api: {loadBalancer: {type: Public}}",
        "topology: {dns: {type: Public}}",
    ));
    assert_eq!(answers(&world), [first(&world, "instances", "control")["ipv4"][0].clone()]);
    world.converge(CLUSTER);
    assert!(all(&world, "records").is_empty());
}

#[test]
fn someone_elses_record_is_not_taken_over() {
    let (world, records) = with_domain();
    by_hand(
        &world,
        "POST",
        &records,
        json!({"type": "A", "name": "api.lin", "target": "192.0.2.1"}),
    );
    world
        .update(&cluster_with("topology: {dns: {type: Public}}"), "--yes")
        .fails("is not this cluster's");
    assert_eq!(answers(&world), ["192.0.2.1"]);
}
