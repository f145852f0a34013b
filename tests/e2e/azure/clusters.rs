//! Making and changing a cluster.

use cloudup_sandbox::{Fault, Faults};
use serde_json::{Value, json};

use super::*;
use crate::harness::{edited, example, shared};

/// Applies, plans no change, replaces every machine, and deletes to nothing.
fn live_a_whole_life(manifests: &str, name: &str) -> Value {
    let world = World::new();
    let before = world.dump();
    world.converge(manifests);
    let built = world.dump();
    let ids = || -> Vec<Value> {
        let machines = [all(&world, "virtualMachines"), all(&world, "scaleSetInstances")].concat();
        machines.iter().map(|machine| machine["properties"]["vmId"].clone()).collect()
    };
    let old = ids();
    world.run(&format!("rolling-update cluster {name} --force --yes")).ok();
    assert!(
        !old.is_empty() && ids().len() == old.len() && ids().iter().all(|id| !old.contains(id))
    );
    world.update(manifests, "--detailed-exitcode").ok();
    world.delete();
    assert_eq!(world.dump(), before);
    built
}

fn rule(world: &World, name: &str) -> Value {
    let group = one(world, "networkSecurityGroups", "");
    let mut rules = group["properties"]["securityRules"].as_array().unwrap().iter();
    rules
        .find(|rule| rule["name"] == name)
        .map(|rule| rule["properties"].clone())
        .unwrap_or_default()
}

#[test]
fn kopss_manifest_applies_rolls_and_deletes() {
    let Some(path) = shared("kops-manifests/minimal_azure.v1alpha3.yaml") else { return };
    let built =
        live_a_whole_life(&std::fs::read_to_string(path).unwrap(), "minimal-azure.example.com");
    let machine = &built["azure"]["virtualMachines"][0];
    assert_eq!(machine["properties"]["osProfile"]["adminUsername"], "admin-user");
    assert_eq!(machine["zones"], json!(["1"]));
}

#[test]
fn the_example_applies_rolls_and_deletes() {
    let built = live_a_whole_life(&example("azure.yaml"), "azure.k8s.local");
    let subnets = built["azure"]["virtualNetworks"][0]["properties"]["subnets"].as_array().unwrap();
    let with_nat = subnets.iter().filter(|subnet| subnet["properties"]["natGateway"].is_object());
    assert_eq!(
        with_nat.map(|it| &it["properties"]["addressPrefix"]).collect::<Vec<_>>(),
        ["10.0.16.0/20"]
    );
}

#[test]
fn a_cluster_on_three_clouds_applies_rolls_and_deletes() {
    let built = live_a_whole_life(&example("three-clouds.yaml"), "three.k8s.local");
    let rules = built["azure"]["networkSecurityGroups"][0].to_string();
    assert!(rules.contains("cloudup-kubelet") && rules.contains("cloudup-wireguard"), "{rules}");
    assert!(built["azure"]["userAssignedIdentities"].is_null());
}

#[test]
fn only_the_scale_sets_own_lists_grow_with_the_number_of_groups() {
    let count = |groups: usize| {
        let more = (0..groups).map(|at| group(&format!("more-{at}"), "role: Node, minSize: 3"));
        let manifests = manifests("minSize: 1") + &more.collect::<String>();
        let world = running(&manifests);
        let requests = world.requests_during(|| world.update(&manifests, "--yes").ok());
        assert!(requests.iter().all(|request| !request.write));
        let within_a_set =
            requests.iter().filter(|it| it.path.contains("/virtualMachineScaleSets/"));
        assert_eq!(within_a_set.clone().count(), 3 * (groups + 1));
        requests.len() - within_a_set.count()
    };
    assert_eq!(count(0), count(6));
}

#[test]
fn a_group_larger_than_a_page_is_seen_whole() {
    let world = running(&manifests("minSize: 120"));
    let listed = world.run(&format!("get instances --name {NAME} -o json")).ok().json();
    let nodes = listed.to_string().matches("\"group\":\"nodes\"").count();
    assert_eq!(nodes, 120, "{listed}");
}

#[test]
fn a_size_within_the_bounds_survives_other_changes_and_one_outside_moves_to_the_bound() {
    let world = running(&manifests("minSize: 2, maxSize: 10"));
    let set = || one(&world, "virtualMachineScaleSets", "");
    call(&world, "PATCH", id(&set()), json!({"sku": {"capacity": 7}}));
    world.converge(&manifests("minSize: 2, maxSize: 10, machineType: Standard_D4s_v5"));
    assert_eq!(set()["sku"]["capacity"], 7);
    let before = all(&world, "scaleSetInstances");
    world.converge(&manifests("minSize: 8, maxSize: 10, machineType: Standard_D4s_v5"));
    let after = all(&world, "scaleSetInstances");
    assert!(after.len() == 8 && before.iter().all(|old| after.contains(old)));
    world.converge(&manifests("minSize: 2, maxSize: 3, machineType: Standard_D4s_v5"));
    assert_eq!(set()["sku"]["capacity"], 3);
}

#[test]
fn a_removed_tag_goes_everywhere_and_an_emptied_allow_list_admits_nobody() {
    let overlapping = "sshAccess: [203.0.113.0/24, 203.0.113.8/32, 192.0.2.0/24, '::/0']";
    let first = edited(&manifests("minSize: 1"), "sshAccess: [203.0.113.0/24]", overlapping);
    let first = edited(&first, "team: one", "example.com/team: one");
    let world = running(&first);
    assert_eq!(
        rule(&world, "cloudup-ssh")["sourceAddressPrefixes"],
        json!(["192.0.2.0/24", "203.0.113.0/24"])
    );
    assert_eq!(one(&world, "resourceGroups", "")["tags"]["example.com_team"], "one");

    world.converge(&edited(
        &edited(&first, overlapping, "sshAccess: []"),
        "example.com/team: one",
        "",
    ));
    assert!(rule(&world, "cloudup-ssh").is_null());
    assert_eq!(rule(&world, "cloudup-others")["priority"], 4096);
    assert!(!world.dump().to_string().contains("example.com_team"));
}

#[test]
fn what_azure_cannot_change_is_refused_before_any_write() {
    let first = manifests("minSize: 1, zones: [eastus-1, eastus-2]");
    let world = running(&first);
    let before = world.dump();
    for (from, to, words) in [
        ("10.0.0.0/24", "10.0.8.0/24", "replacing it would destroy"),
        ("[eastus-1, eastus-2]", "[eastus-2]", "add a group with the new value"),
        ("minSize: 1", "minSize: 1, azure: {spot: {}}", "add a group with the new value"),
        ("minSize: 1", "minSize: 1, rootVolumeType: Premium_LRS", "StandardSSD_LRS"),
        ("minSize: 1", "minSize: 1, machineType: Standard_Z9", "eastus has no size Standard_Z9"),
        ("azure: {sub", "azure: {resourceGroupName: other, sub", "cannot move"),
        ("role: Master", "role: Master, machineType: Standard_D2s_v6", "has only NVMe"),
        ("team: one", "'a?b': one", "cannot name an Azure tag"),
        ("team: one", "a/b: one, A_b: two", "would both be the Azure tag"),
        ("team: one", "Cloudup-ID: mine", "tells who owns a resource"),
    ] {
        world.update(&edited(&first, from, to), "--yes").fails(words);
    }
    assert_eq!(world.dump(), before);
    world.converge(&edited(&first, "[eastus-1, eastus-2]", "[eastus-3, eastus-2, eastus-1]"));
}

#[test]
fn the_nat_stays_for_machines_that_are_held_or_not_yet_rolled() {
    let nodes = |is_public: bool| manifests(&format!("minSize: 1, associatePublicIp: {is_public}"));
    let (private, public) = (nodes(false), nodes(true));
    let world = running(&private);
    for manifests in [private.rsplit_once("---").unwrap().0, &public] {
        world.update(manifests, "--yes").ok();
        assert_eq!(all(&world, "natGateways").len(), 1);
    }
    roll(&world, "--yes").ok();
    world.converge(&public);
    assert!(all(&world, "natGateways").is_empty());
}

#[test]
fn the_longest_names_fit_and_stay_distinct() {
    let long = "a".repeat(60);
    let groups =
        group(&format!("{long}-1"), "role: Node") + &group(&format!("{long}-2"), "role: Node");
    let manifests = manifests("minSize: 1").replace(NAME, &format!("{long}.{long}.example.com"));
    let world =
        running(&(manifests.replace("name: control}", &format!("name: {long}}}")) + &groups));
    assert_eq!(all(&world, "virtualMachineScaleSets").len(), 3);
    for instance in all(&world, "scaleSetInstances") {
        assert!(instance["properties"]["osProfile"]["computerName"].as_str().unwrap().len() <= 63);
    }
}

#[test]
fn a_private_cluster_is_entered_only_through_its_bastion() {
    let private = edited(&manifests("subnets: [main]"), "type: Public", "type: Internal");
    let subnets = "type: Private, cidr: 10.0.0.0/24}, {name: door, region: eastus, type: Utility, cidr: 10.0.1.0/24}";
    let private = edited(&private, "cidr: 10.0.0.0/24}", subnets);
    let private = edited(&private, "role: Master", "role: Master, subnets: [main]")
        + &group("bastions", "role: Bastion, subnets: [door]");
    let world = running(&private);
    assert!(
        rule(&world, "cloudup-ssh")["destinationApplicationSecurityGroups"][0]["id"]
            .as_str()
            .unwrap()
            .ends_with("-bastions")
    );
    assert_eq!(all(&world, "publicIPAddresses").len(), 2, "the bastion's and the NAT gateway's");
    let frontend = &one(&world, "loadBalancers", "")["properties"]["frontendIPConfigurations"][0];
    assert_eq!(frontend["properties"]["privateIPAddress"], "10.0.0.254");

    let old = one(&world, "virtualMachines", "bastions");
    roll(&world, "--force --yes --instance-group bastions").ok();
    assert_ne!(
        one(&world, "virtualMachines", "bastions")["properties"]["vmId"],
        old["properties"]["vmId"]
    );
    world.update(&private, "--detailed-exitcode").ok();
    let forgotten = world.plan(private.rsplit_once("---").unwrap().0).json()["summary"].clone();
    assert_eq!([&forgotten["update"], &forgotten["delete"]], [0, 0], "a held bastion stays in use");
    world.delete();
    assert_empty(&world);
}

#[test]
fn a_scale_set_whose_machines_found_no_room_says_so_and_is_written_again() {
    let (world, manifests) = (World::new(), manifests("minSize: 2"));
    let only = "virtualMachineScaleSets".to_owned();
    world.sandbox.set_faults(Faults {
        rate: 1.0,
        kinds: vec![Fault::StockOut],
        only,
        ..Faults::default()
    });
    world.update(&manifests, "--yes").fails("eastus has no capacity for this VM size");
    world.run(&format!("get instances --name {NAME}")).ok().says("running 0 of 2 machines");
    world.sandbox.set_faults(Faults::default());
    assert_eq!(world.converge(&manifests).actions(), ["update azure.ScaleSet"]);
    assert!(
        all(&world, "scaleSetInstances")
            .iter()
            .all(|it| it["properties"]["provisioningState"] == "Succeeded")
    );
}

#[test]
fn a_shortfall_of_quota_is_a_warning_in_the_preview() {
    let large = "minSize: 200, machineType: Standard_D64s_v5";
    World::new().update(&manifests(large), "").ok().says("needs 12802 more vCPUs on Azure");
}

#[test]
fn the_join_token_is_only_in_custom_data_and_only_the_control_plane_has_an_identity() {
    let world = running(&manifests("minSize: 1"));
    let set = one(&world, "virtualMachineScaleSets", "");
    assert!(set["customData"].as_str().unwrap().contains("#cloud-config"));
    assert!(
        set["properties"]["virtualMachineProfile"]["userData"].is_null()
            && set["identity"].is_null()
    );
    assert_eq!(one(&world, "virtualMachines", "")["identity"]["type"], "UserAssigned");
    let group = one(&world, "resourceGroups", "");
    let scopes: Vec<Value> =
        all(&world, "roleAssignments").iter().map(|it| it["properties"]["scope"].clone()).collect();
    assert_eq!(scopes, [group["id"].clone(), group["id"].clone()]);
}

#[test]
fn a_group_that_moves_to_another_subnet_loses_no_machine() {
    let two = "10.0.0.0/24}, {name: other, region: eastus, cidr: 10.0.1.0/24}";
    let nodes_in = |subnet: &str| {
        let all = manifests(&format!("minSize: 1, subnets: [{subnet}]"));
        all.replace("10.0.0.0/24}", two).replace("role: Master", "role: Master, subnets: [main]")
    };
    let world = running(&nodes_in("main"));
    assert_eq!(world.plan(&nodes_in("other")).actions(), ["update azure.ScaleSet"]);
}
