//! Networks, firewalls, balancers and DNS.

use super::*;
use crate::harness::edited;

const PRIVATE: &str = "subnets: [{name: main, region: us-central1, type: Private}]";

/// What rules let in from address ranges, as `ranges → ports on roles`.
fn openings(world: &World) -> Vec<String> {
    let joined = |items: Vec<&str>| items.join(" ");
    let describe = |rule: &Value| {
        let ports = list(&rule["allowed"]).iter().flat_map(|it| list(&it["ports"])).map(text);
        let roles =
            list(&rule["targetTags"]).iter().map(|it| text(it).splitn(3, '-').last().unwrap());
        let ranges = list(&rule["sourceRanges"]).iter().map(text);
        format!(
            "{} → {} on {}",
            joined(ranges.collect()),
            joined(ports.collect()),
            joined(roles.collect())
        )
    };
    let rules = world.all("firewalls");
    rules.iter().filter(|rule| rule["sourceRanges"].is_array()).map(describe).collect()
}

#[test]
fn firewalls_open_what_the_access_lists_allow_and_an_empty_list_admits_nobody() {
    let world = World::new();
    let open = "sshAccess: [192.0.2.0/24]\nnodePortAccess: [198.51.100.0/24]\n\
        kubernetesApiAccess: [203.0.113.0/24, '2001:db8::/32']";
    world.converge(&cluster(open));
    let expected = [
        "203.0.113.0/24 → 443 on apiserver control-plane",
        "2001:db8::/32 → 443 on apiserver control-plane",
        "198.51.100.0/24 → 30000-32767 30000-32767 on node",
        "192.0.2.0/24 → 22 on apiserver control-plane node",
    ];
    assert_eq!(openings(&world), expected);
    world.converge(&cluster("sshAccess: []\nkubernetesApiAccess: []"));
    assert_eq!(openings(&world), [""; 0]);
}

#[test]
fn with_a_bastion_ssh_reaches_only_the_bastion() {
    let world = World::new();
    let subnets = "subnets: [{name: main, region: us-central1, type: Private}, \
        {name: utility, region: us-central1, type: Utility}]\nkubernetesApiAccess: []";
    world.converge(&(cluster(subnets) + &group("bastions", "role: Bastion, subnets: [utility]")));
    assert_eq!(openings(&world), ["203.0.113.0/24 → 22 on bastion"]);
    let bastion = world.one("instances", "bastions");
    assert_eq!(world.one("firewalls", "from-bastion")["sourceTags"], bastion["tags"]["items"]);
    assert!(bastion["networkInterfaces"][0]["accessConfigs"][0]["natIP"].is_string());
    assert!(bastion["serviceAccounts"].is_null());
}

#[test]
fn a_private_subnet_gets_nat_unless_its_owner_provides_the_way_out() {
    let world = World::new();
    world.converge(&cluster(PRIVATE));
    let served = &world.one("routers", "nat")["nats"][0]["subnetworks"][0]["name"];
    assert_eq!(served, &world.one("subnetworks", "main")["selfLink"]);
    assert!(world.one("instances", "control")["networkInterfaces"][0]["accessConfigs"].is_null());
    let own = edited(&cluster(PRIVATE), "Private", "Private, egress: External");
    assert_eq!(world.converge(&own).actions(), ["delete gce.Router"]);
}

#[test]
fn a_subnet_grows_in_place_and_any_other_range_is_refused_before_a_write() {
    let world = World::new();
    world.converge(&small());
    let grown = edited(&small(), "10.0.16.0/20", "10.0.0.0/19");
    assert_eq!(world.converge(&grown).actions(), ["update gce.Subnet"]);
    assert_eq!(world.one("subnetworks", "main")["ipCidrRange"], "10.0.0.0/19");
    let moved = || {
        let refusal = world.update(&edited(&small(), "10.0.16.0/20", "10.8.0.0/20"), "--yes");
        refusal
            .fails("cidr: 10.0.0.0/19 → 10.8.0.0/20")
            .says("would destroy gce.Instance/")
            .says("help:")
    };
    assert!(world.writes_during(moved).is_empty());
}

#[test]
fn pods_get_alias_addresses_from_a_secondary_range() {
    let world = World::new();
    world.converge(&(cluster("networking: {gce: {}}") + &group("nodes", "minSize: 1")));
    let range = &world.one("subnetworks", "main")["secondaryIpRanges"][0];
    assert_eq!(range["ipCidrRange"], "10.4.0.0/14");
    for machine in machines(&world, 2) {
        let alias = &machine["networkInterfaces"][0]["aliasIpRanges"][0];
        assert_eq!(alias["subnetworkRangeName"], range["rangeName"]);
        assert!(text(&alias["ipCidrRange"]).ends_with("/24"));
    }
}

#[test]
fn a_balancer_is_added_turned_inward_and_removed() {
    let world = World::new();
    for (kind, scheme) in [("Public", "EXTERNAL"), ("Internal", "INTERNAL")] {
        world.converge(&cluster(&format!("api: {{loadBalancer: {{type: {kind}}}}}")));
        let rule = world.one("forwardingRules", "api");
        assert_eq!([&rule["loadBalancingScheme"], &rule["ports"][0]], [scheme, "443"]);
        assert_eq!(rule["IPAddress"], world.one("addresses", "-api-")["address"]);
        let backend = &world.one("backendServices", "api")["backends"][0]["group"];
        let members = world.compute("POST", &format!("{}/listInstances", path(backend)), json!({}));
        assert_eq!(members["items"][0]["instance"], world.one("instances", "control")["selfLink"]);
    }
    let plan = world.converge(&cluster(""));
    assert_eq!(list(&plan.json()["stale"]).len(), 1, "the certificate must name the new address");
    for collection in ["forwardingRules", "backendServices", "healthChecks", "instanceGroups"] {
        assert!(world.all(collection).is_empty());
    }
}

fn in_shared_network(more: &str) -> String {
    let subnets = "subnets: [{name: main, region: us-central1, type: Private, id: shared-subnet}]";
    cluster(&format!("networkID: host-project/shared\n{subnets}\n{more}")) + &group("nodes", NODES)
}

#[test]
fn a_shared_network_in_a_host_project_is_used_and_never_changed() {
    let world = World::new();
    let pods = json!([{"rangeName": "theirs", "ipCidrRange": "10.64.0.0/16"}]);
    make_network(&world, "host-project", "shared", "10.20.0.0/20", pods);
    let before = world.dump();
    let manifests = in_shared_network("networking: {gce: {}}\npodCIDR: 10.64.0.0/16");
    let writes = world.writes_during(|| {
        world.converge(&manifests);
        for machine in machines(&world, 3) {
            let interface = &machine["networkInterfaces"][0];
            assert_eq!(interface["subnetwork"], world.one("subnetworks", "shared")["selfLink"]);
            assert_eq!(interface["aliasIpRanges"][0]["subnetworkRangeName"], "theirs");
        }
        world.delete().says("shared@host-project")
    });
    let mut at_host = writes.iter().filter(|write| write.path.contains("host-project"));
    assert!(at_host.all(|write| write.path.contains("/firewalls")));
    assert_eq!(world.dump(), before);
}

#[test]
fn an_existing_network_that_does_not_suit_the_manifests_is_a_planning_error() {
    let world = World::new();
    world
        .update(&in_shared_network(""), "")
        .fails("gce.Network/shared@host-project does not exist");
    make_network(&world, "host-project", "shared", "10.20.0.0/20", json!([]));
    make_network(&world, "host-project", "other", "10.30.0.0/20", json!([]));
    for (manifests, error) in [
        (
            edited(&in_shared_network(""), "shared-subnet", "other-subnet"),
            "is in the network other",
        ),
        (
            edited(&in_shared_network(""), "id:", "cidr: 10.20.0.0/21, id:"),
            "has the range 10.20.0.0/20",
        ),
        (in_shared_network("podCIDR: 10.20.0.0/16"), "overlaps"),
        (in_shared_network("networking: {gce: {}}"), "no secondary range"),
    ] {
        world.update(&manifests, "").fails(error).says("cluster.yaml:");
    }
}

fn records(world: &World, zone: &str, kind: &str) -> Value {
    let target = format!("/dns/v1/projects/my-project/managedZones/{zone}/rrsets");
    let sets = world.api("GET", &target, json!(null));
    let set = list(&sets["rrsets"]).iter().find(|set| set["type"] == kind);
    set.map_or(json!(null), |set| set["rrdatas"].clone())
}

const ZONE: &str = "sandbox-example-com";

fn add_record(world: &World, kind: &str, data: &str) {
    let set = json!({"name": "api.demo.example.com.", "type": kind, "ttl": 300, "rrdatas": [data]});
    world.api("POST", &format!("/dns/v1/projects/my-project/managedZones/{ZONE}/rrsets"), set);
}

#[test]
fn the_public_record_follows_the_api_and_leaves_other_texts_alone() {
    let world = World::new();
    add_record(&world, "TXT", "\"theirs\"");
    let manifests = |more: &str| named_cluster("demo.example.com", more);
    world.converge(&manifests(""));
    assert_eq!(records(&world, ZONE, "A"), json!([world.one("addresses", "public")["address"]]));
    world.converge(&manifests("api: {loadBalancer: {type: Public}}"));
    assert_eq!(
        records(&world, ZONE, "A"),
        json!([world.one("forwardingRules", "api")["IPAddress"]])
    );
    world
        .converge(&manifests("api: {loadBalancer: {type: Public}}\ntopology: {dns: {type: None}}"));
    assert_eq!(records(&world, ZONE, "A"), json!(null));
    assert_eq!(records(&world, ZONE, "TXT"), json!(["\"theirs\""]));
}

#[test]
fn a_private_record_goes_in_the_private_zone_with_the_internal_address() {
    let world = World::new();
    let zone = json!({"name": "inside", "dnsName": "example.com.", "description": "", "visibility": "private"});
    world.api("POST", "/dns/v1/projects/my-project/managedZones", zone);
    let manifests = named_cluster("demo.example.com", "topology: {dns: {type: Private}}");
    world.converge(&manifests).says("is not visible in the network");
    assert_eq!(
        records(&world, "inside", "A"),
        json!([world.one("addresses", "internal")["address"]])
    );
    assert_eq!(records(&world, ZONE, "A"), json!(null));
}

#[test]
fn someone_elses_record_is_never_overwritten() {
    let world = World::new();
    add_record(&world, "A", "192.0.2.1");
    world.update(&named_cluster("demo.example.com", ""), "--yes").fails("is not this cluster's");
    assert_eq!(records(&world, ZONE, "A"), json!(["192.0.2.1"]));
}

#[test]
fn a_missing_dns_zone_is_a_planning_error_that_suggests_a_balancer() {
    let refusal = World::new().update(&named_cluster("demo.example.org", ""), "");
    refusal.fails("no public DNS zone that holds api.demo.example.org").says("api.loadBalancer");
}

#[test]
fn the_nat_stays_for_machines_that_are_held_or_not_yet_rolled() {
    let world = World::new();
    let nodes = |is_public: bool| group("nodes", &format!("associatePublicIp: {is_public}"));
    world.converge(&(cluster("") + &nodes(false)));
    machines(&world, 3);
    for manifests in [cluster(""), cluster("") + &nodes(true)] {
        world.update(&manifests, "--yes").ok();
        assert_eq!(world.all("routers").len(), 1);
    }
    world.run("rolling-update cluster demo.k8s.local --yes").ok();
    assert!(world.all("routers").is_empty());
}

#[test]
fn a_subnet_that_left_the_manifests_keeps_its_nat_until_the_roll_removes_both() {
    let world = World::new();
    let main = "{name: main, region: us-central1, cidr: 10.0.16.0/20}";
    let old = "{name: old, region: us-central1, cidr: 10.0.32.0/20, type: Private}";
    let first = cluster(&format!("subnets: [{main}, {old}]"));
    world.converge(&(first + &group("nodes", "minSize: 1, subnets: [old]")));
    machines(&world, 2);
    let moved = cluster("") + &group("nodes", "minSize: 1, associatePublicIp: false");
    world.update(&moved, "--yes").ok();
    assert_eq!(list(&world.one("routers", "nat")["nats"][0]["subnetworks"]).len(), 2);
    world.run("rolling-update cluster demo.k8s.local --yes").ok();
    assert_eq!(world.plan(&moved).actions(), [""; 0]);
}

#[test]
fn reconcile_removes_the_nat_of_a_group_that_it_prunes_or_empties() {
    let world = World::new();
    for next in [cluster(""), cluster("") + &group("nodes", "minSize: 0, maxSize: 0")] {
        world.converge(&(cluster("") + &group("nodes", "minSize: 1, associatePublicIp: false")));
        machines(&world, 2);
        world.write("next.yaml", &next);
        world.run("reconcile cluster -f next.yaml --yes --prune").ok();
        assert_eq!(world.plan(&next).actions(), [""; 0]);
    }
}

#[test]
fn a_new_subnet_joins_the_nat_and_a_new_api_server_the_balancer() {
    let world = World::new();
    let balanced =
        |subnets: &str| cluster(&format!("api: {{loadBalancer: {{type: Public}}}}\n{subnets}"));
    world.converge(&balanced(PRIVATE));
    let two = edited(PRIVATE, "}]", "}, {name: more, region: us-central1, type: Private}]");
    let server = group("servers", "role: APIServer, subnets: [more], zones: [us-central1-b]");
    world.converge(&(balanced(&two) + &server));
    assert_eq!(list(&world.one("routers", "nat")["nats"][0]["subnetworks"]).len(), 2);
    assert_eq!(list(&world.one("backendServices", "api")["backends"]).len(), 2);
}

#[test]
fn a_probe_and_a_subnet_edited_by_hand_are_put_back() {
    let world = World::new();
    let manifests = cluster("api: {loadBalancer: {type: Public}}\nnetworking: {gce: {}}");
    world.converge(&manifests);
    let (probe, subnet) = (world.one("healthChecks", "api"), world.one("subnetworks", "main"));
    let at = path(&subnet["selfLink"]);
    world.compute("PATCH", path(&probe["selfLink"]), json!({"httpsHealthCheck": {"port": 1}}));
    world.compute("DELETE", path(&world.one("instances", "control")["selfLink"]), json!(null));
    world.compute(
        "PATCH",
        at,
        json!({"secondaryIpRanges": [], "fingerprint": subnet["fingerprint"]}),
    );
    world.compute(
        "POST",
        &format!("{at}/setPrivateIpGoogleAccess"),
        json!({"privateIpGoogleAccess": false}),
    );
    world.converge(&manifests);
    assert_eq!(world.one("healthChecks", "api")["httpsHealthCheck"], probe["httpsHealthCheck"]);
    for field in ["secondaryIpRanges", "privateIpGoogleAccess"] {
        assert_eq!(world.one("subnetworks", "main")[field], subnet[field]);
    }
}
