//! Deleting everything that is the cluster's, and nothing else.

use serde_json::{Value, json};

use super::*;
use crate::harness::edited;

fn delete(world: &World, flags: &str) -> Run {
    world.run(&format!("delete cluster {NAME} {flags}"))
}

/// A Service's balancer and address, and a volume, as Kubernetes makes them.
fn act_as_kubernetes(world: &World, group: &str, name: &str, mut tags: Value) {
    let path = |kind: &str| format!("{group}/providers/Microsoft.{kind}/{name}");
    let frontend = json!({"name": "a1", "properties": {"publicIPAddress": {"id": path("Network/publicIPAddresses")}}});
    let properties =
        json!({"frontendIPConfigurations": [frontend], "backendAddressPools": [{"name": name}]});
    let balancer = json!({"location": "eastus", "sku": {"name": "Standard"}, "tags": tags, "properties": properties});
    tags["k8s-azure-cluster-name"] = json!(name);
    call(world, "PUT", &path("Network/publicIPAddresses"), public_address(tags.clone()));
    call(world, "PUT", &path("Network/loadBalancers"), balancer);
    tags["kubernetes.io-created-for-pv-name"] = json!("pvc-1");
    let properties = json!({"diskSizeGB": 8, "creationData": {"createOption": "Empty"}});
    call(
        world,
        "PUT",
        &path("Compute/disks"),
        json!({"location": "eastus", "tags": tags, "properties": properties}),
    );
}

/// Another team's resource groups: one for the cluster, and one with a network and a subnet.
fn in_shared_places(world: &World, subnet: &str) -> String {
    for name in ["Apps", "Net"] {
        call(
            world,
            "PUT",
            &format!("{SUBSCRIPTION}/resourceGroups/{name}"),
            json!({"location": "westus"}),
        );
    }
    let subnets = json!([{"name": "Theirs", "properties": {"addressPrefix": "10.7.1.0/24"}}]);
    let properties =
        json!({"addressSpace": {"addressPrefixes": ["10.7.0.0/16"]}, "subnets": subnets});
    let network = format!(
        "{SUBSCRIPTION}/resourceGroups/Net/providers/Microsoft.Network/virtualNetworks/Hub"
    );
    call(world, "PUT", &network, json!({"location": "eastus", "properties": properties}));
    let manifests =
        edited(&manifests("minSize: 1"), "azure: {sub", "azure: {resourceGroupName: Apps, sub");
    edited(
        &edited(&manifests, "  subnets:", "  networkID: Net/Hub\n  subnets:"),
        "cidr: 10.0.0.0/24",
        subnet,
    )
}

#[test]
fn what_kubernetes_made_goes_after_the_machines_and_volumes_only_with_prune() {
    let manifests = manifests("minSize: 1");
    let world = running(&manifests);
    act_as_kubernetes(&world, id(&one(&world, "resourceGroups", "")), "az-k8s-local", json!({}));
    let pool = format!(
        "{}/backendAddressPools/az-k8s-local",
        id(&one(&world, "loadBalancers", "az-k8s-local"))
    );
    change(&world, "virtualMachineScaleSets", "", |set| {
        let interface = &mut set["properties"]["virtualMachineProfile"]["networkProfile"]["networkInterfaceConfigurations"]
            [0];
        push(
            &mut interface["properties"]["ipConfigurations"][0]["properties"]["loadBalancerBackendAddressPools"],
            json!({"id": pool}),
        );
    });
    world.update(&manifests, "--prune --detailed-exitcode").ok();
    delete(&world, "").ok().says("Kubernetes made it: it is in the cluster's own resource group");

    let requests = world.requests_during(|| delete(&world, "--yes").says("it holds users' data"));
    let turn = |part: &str| {
        requests.iter().position(|it| it.method == "DELETE" && it.path.contains(part)).unwrap()
    };
    assert!(turn("/virtualMachines/control") < turn("/loadBalancers/az-k8s-local"));
    let left: Vec<String> = world.dump()["azure"].as_object().unwrap().keys().cloned().collect();
    assert_eq!(left, ["disks", "resourceGroups"]);
    delete(&world, "--yes --prune").ok();
    assert_empty(&world);
}

#[test]
fn a_resource_group_stays_while_it_holds_anything_foreign() {
    let world = running(&manifests("minSize: 1"));
    let storage = in_group(&world, "Microsoft.Storage/storageAccounts/logs");
    let address = in_group(&world, "Microsoft.Network/publicIPAddresses/theirs");
    call(&world, "PUT", &storage, json!({"location": "eastus"}));
    call(
        &world,
        "PUT",
        &address,
        public_address(json!({"k8s-azure-cluster-name": "other-az-k8s-local"})),
    );
    for (foreign, name) in [(&address, "theirs"), (&storage, "storageAccounts/logs")] {
        delete(&world, "--yes --prune").exits(1).says("still uses it");
        assert!(world.dump().to_string().contains(name));
        call(&world, "DELETE", foreign, Value::Null);
    }
    delete(&world, "--yes").ok();
    assert_empty(&world);
}

#[test]
fn a_resource_that_appears_after_the_plan_still_keeps_the_group() {
    let world = running(&manifests("minSize: 1"));
    let storage = in_group(&world, "Microsoft.Storage/storageAccounts/late");
    world.sandbox.forget_requests();
    let run = std::thread::scope(|scope| {
        let deleting = scope.spawn(|| delete(&world, "--yes"));
        while !world.sandbox.requests().iter().any(|request| request.write)
            && !deleting.is_finished()
        {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        call(&world, "PUT", &storage, json!({"location": "eastus"}));
        deleting.join().unwrap()
    });
    run.fails("Microsoft.Storage/storageAccounts/late");
    one(&world, "others", "late");
}

#[test]
fn an_existing_group_network_and_subnet_are_never_written_to() {
    let world = World::new();
    let manifests =
        edited(&in_shared_places(&world, "id: Theirs"), "type: Public", "type: Internal");
    let group = format!("{SUBSCRIPTION}/resourceGroups/Apps");
    // It looks just like this cluster's, but in a shared group only the cluster's id is evidence.
    act_as_kubernetes(&world, &group, "az-k8s-local", json!({}));
    let before = world.dump();
    world.converge(&manifests);
    assert_eq!(world.dump()["azure"]["virtualNetworks"], before["azure"]["virtualNetworks"]);
    one(&world, "roleAssignments", "/subnets/theirs/");

    let cluster = one(&world, "virtualMachines", "")["tags"]["cloudup-id"].clone();
    act_as_kubernetes(&world, &group, "ours", json!({"cloudup-made-for": cluster}));
    delete(&world, "--yes --prune").ok().says("its tag cloudup-made-for is the cluster's id");
    assert_eq!(world.dump(), before);
}

#[test]
fn a_subnet_made_in_an_existing_network_goes_and_its_neighbour_stays() {
    let world = World::new();
    let manifests = in_shared_places(&world, "cidr: 10.7.2.0/24");
    let subnets =
        || one(&world, "virtualNetworks", "")["properties"]["subnets"].as_array().unwrap().clone();
    let before = subnets();
    world
        .update(&edited(&manifests, "Net/Hub", "Net/Hob"), "--yes")
        .fails("net/hob does not exist");
    world.update(&edited(&manifests, "Apps", "Ops"), "--yes").fails("ops does not exist");
    world.update(&edited(&manifests, "10.7.2.0", "10.8.2.0"), "--yes").fails("is outside net/hub");
    world.update(&manifests.replace("eastus", "westus"), "--yes").fails("net/hub is in eastus");
    world.converge(&manifests);
    assert_eq!(subnets().len(), 2);
    world.delete();
    assert_eq!(subnets(), before);
}

#[test]
fn a_cluster_can_be_made_again_beside_one_with_a_similar_name() {
    let first = manifests("minSize: 1");
    let world = running(&first.replace(NAME, &format!("az.{NAME}")));
    let neighbour = world.dump();
    for _ in 0..2 {
        world.converge(&first);
        world.delete();
        assert_eq!(world.dump(), neighbour);
    }
}

#[test]
fn a_forgotten_group_is_held_until_pruned() {
    let first = manifests("minSize: 1");
    let world = running(&(first.clone() + &group("extra", "role: Node")));
    assert_eq!(world.update(&first, "--yes -o json").ok().json()["summary"]["held"], 1);
    assert_eq!(
        world.update(&first, "--yes --prune -o json").ok().actions(),
        ["delete azure.ScaleSet"]
    );
    one(&world, "scaleSetInstances", "");
}
