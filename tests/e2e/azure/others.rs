//! What Kubernetes, Azure and people do to a cluster's resources.

use cloudup_sandbox::{Fault, Faults};
use serde_json::{Value, json};

use super::*;
use crate::harness::{edited, shared};

const ENDPOINT: &str = "/properties/virtualMachineProfile/networkProfile/networkInterfaceConfigurations/0/properties/ipConfigurations/0/properties";

/// Changes every tagged resource, the scale set's model, and a rule.
fn changed(manifests: &str) -> String {
    let changed = edited(manifests, "team: one", "team: two");
    let changed = edited(&changed, "role: Node", "role: Node, rootVolumeSize: 99");
    edited(
        &changed,
        "sshAccess: [203.0.113.0/24]",
        "sshAccess: [192.0.2.0/24]\n  nodePortAccess: [192.0.2.0/24]",
    )
}

#[test]
fn what_others_added_is_no_drift_and_survives_every_write() {
    let first = manifests("minSize: 1");
    let world = running(&first);
    let [table, identity, balancer] = [
        "Microsoft.Network/routeTables/kept-table",
        "Microsoft.ManagedIdentity/userAssignedIdentities/kept-identity",
        "Microsoft.Network/loadBalancers/services",
    ]
    .map(|path| in_group(&world, path));
    call(&world, "PUT", &table, json!({"location": "eastus"}));
    call(&world, "PUT", &identity, json!({"location": "eastus"}));
    let pools = json!({"backendAddressPools": [{"name": "kept-pool"}]});
    call(
        &world,
        "PUT",
        &balancer,
        json!({"location": "eastus", "sku": {"name": "Standard"}, "properties": pools}),
    );
    let pool = json!({"id": format!("{balancer}/backendAddressPools/kept-pool")});
    change(&world, "networkSecurityGroups", "", |group| {
        // The priority that cloudup's next rule would have taken.
        let priority = 199 + group["properties"]["securityRules"].as_array().unwrap().len();
        let rule = json!({"priority": priority, "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
            "sourceAddressPrefix": "Internet", "sourcePortRange": "*", "destinationAddressPrefix": "*", "destinationPortRange": "80"});
        push(
            &mut group["properties"]["securityRules"],
            json!({"name": "kept-rule", "properties": rule}),
        );
    });
    change(&world, "loadBalancers", "-api", |balancer| {
        let rule = json!({"protocol": "Tcp", "frontendPort": 80, "backendPort": 80});
        push(
            &mut balancer["properties"]["loadBalancingRules"],
            json!({"name": "kept-port", "properties": rule}),
        );
    });
    change(&world, "virtualNetworks", "", |network| {
        let subnets = &mut network["properties"]["subnets"];
        subnets[0]["properties"]["routeTable"] = json!({"id": table});
        push(
            subnets,
            json!({"name": "kept-subnet", "properties": {"addressPrefix": "10.0.9.0/24"}}),
        );
    });
    change(&world, "networkInterfaces", "", |interface| {
        let endpoint = &mut interface["properties"]["ipConfigurations"][0]["properties"];
        push(&mut endpoint["loadBalancerBackendAddressPools"], pool.clone());
    });
    change(&world, "virtualMachineScaleSets", "", |set| {
        push(
            &mut set.pointer_mut(ENDPOINT).unwrap()["loadBalancerBackendAddressPools"],
            pool.clone(),
        );
        set["tags"]["kept-tag"] = json!("yes");
        set["identity"] =
            json!({"type": "UserAssigned", "userAssignedIdentities": {&identity: {}}});
        set["properties"]["virtualMachineProfile"]["extensionProfile"] =
            json!({"extensions": [{"name": "kept-agent"}]});
    });
    world.update(&first, "--detailed-exitcode").ok();

    let kept = || world.dump().to_string().matches("kept-").count();
    let before = kept();
    let second = edited(&changed(&first), "cidr: 10.0.0.0/24", "cidr: 10.0.0.0/24, type: Private");
    let second = second.replace("role: ", "associatePublicIp: true, role: ");
    // Half of the guarded writes find that someone else wrote first.
    world.sandbox.set_faults(Faults {
        rate: 0.5,
        kinds: vec![Fault::PolicyRace],
        ..Faults::default()
    });
    let requests = world.requests_during(|| world.converge(&second));
    assert!(requests.iter().any(|request| request.status == 412));
    assert_eq!(kept(), before);
}

#[test]
fn drift_is_shown_and_undone() {
    let manifests = manifests("minSize: 1");
    let world = running(&manifests);
    let group = one(&world, "networkSecurityGroups", "");
    call(&world, "DELETE", &format!("{}/securityRules/cloudup-others", id(&group)), Value::Null);
    call(&world, "DELETE", id(&all(&world, "roleAssignments")[0]), Value::Null);
    change(&world, "networkSecurityGroups", "", |group| {
        let mut rules = group["properties"]["securityRules"].as_array_mut().unwrap().iter_mut();
        rules.find(|rule| rule["name"] == "cloudup-ssh").unwrap()["properties"]["sourceAddressPrefix"] =
            json!("*");
    });
    change(&world, "loadBalancers", "", |it| {
        it["properties"]["probes"][0]["properties"]["port"] = json!(80)
    });
    change(&world, "virtualMachineScaleSets", "", |set| {
        set["sku"]["name"] = json!("Standard_B4ms")
    });
    call(&world, "DELETE", id(&one(&world, "virtualMachines", "")), Value::Null);
    let disk = one(&world, "disks", "");

    let expected = [
        "create azure.RoleAssignment",
        "create azure.SecurityRule",
        "create azure.VirtualMachine",
        "update azure.LoadBalancer",
        "update azure.ScaleSet",
        "update azure.SecurityRule",
    ];
    assert_eq!(world.converge(&manifests).actions(), expected);
    assert_eq!(one(&world, "disks", "/disks/az-"), disk);
}

#[test]
fn ids_in_another_letter_case_are_no_difference() {
    fn shout(value: &mut Value) {
        match value {
            Value::String(text) if text.starts_with("/subscriptions/") => {
                *text = text.to_uppercase()
            }
            Value::Array(items) => items.iter_mut().for_each(shout),
            Value::Object(fields) => fields.values_mut().for_each(shout),
            _ => {}
        }
    }
    let manifests = manifests("minSize: 1");
    let world = running(&manifests);
    for collection in [
        "virtualNetworks",
        "networkSecurityGroups",
        "loadBalancers",
        "networkInterfaces",
        "virtualMachines",
        "virtualMachineScaleSets",
    ] {
        change(&world, collection, "", shout);
    }
    world.update(&manifests, "--detailed-exitcode").ok();
    world.delete();
    assert_empty(&world);
}

/// Adds to `ours` what Azure added between a recorded request and its reply. Gives the paths.
fn graft(ours: &mut Value, sent: &Value, got: &Value, path: &str) -> Vec<(String, Value)> {
    let mut added = Vec::new();
    match (ours, got) {
        (Value::Object(ours), Value::Object(got)) => {
            for (name, value) in got {
                let path = format!("{path}/{name}");
                match ours.get_mut(name) {
                    Some(own) => added.extend(graft(own, &sent[name], value, &path)),
                    None if sent[name].is_null()
                        && !value.to_string().contains("/subscriptions/") =>
                    {
                        ours.insert(name.clone(), value.clone());
                        added.push((path, value.clone()));
                    }
                    None => {}
                }
            }
        }
        (Value::Array(ours), Value::Array(got)) => {
            for (at, (own, got)) in ours.iter_mut().zip(got).enumerate() {
                added.extend(graft(own, &sent[at], got, &format!("{path}/{at}")));
            }
        }
        _ => {}
    }
    added
}

#[test]
fn what_real_azure_added_in_the_recordings_is_no_drift_and_is_kept() {
    let Some(folder) = shared("cloud-apis/recordings/azure") else { return };
    let first =
        edited(&manifests("minSize: 1"), "cidr: 10.0.0.0/24", "cidr: 10.0.0.0/24, type: Private");
    let world = running(&first);
    let mut added = Vec::new();
    for (file, at, collection, part) in [
        ("vmss-create-2026", 1, "virtualMachineScaleSets", ""),
        ("natgateway-create", 2, "publicIPAddresses", "-nat"),
        ("natgateway-create", 4, "natGateways", ""),
        ("vnet-subnet-update", 8, "virtualNetworks", ""),
        ("vnet-subnet-update", 3, "networkSecurityGroups", ""),
    ] {
        let recording = std::fs::read(folder.join(format!("{file}.json"))).unwrap();
        let exchange = &serde_json::from_slice::<Value>(&recording).unwrap()["exchanges"][at];
        change(&world, collection, part, |ours| {
            let paths = graft(ours, &exchange["request_body"], &exchange["response_body"], "");
            added.extend(paths.into_iter().map(|(path, value)| (collection, part, path, value)));
        });
    }
    world.update(&first, "--detailed-exitcode").ok();

    world.converge(&changed(&first));
    let is_read_only = |path: &str| {
        ["etag", "timeCreated", "requireGuestProvisionSignal"].iter().any(|it| path.ends_with(it))
    };
    added.retain(|(_, _, path, _)| !is_read_only(path));
    assert!(added.iter().any(|(_, _, path, _)| path.ends_with("/extensionProfile")));
    assert!(added.iter().any(|(_, _, path, _)| path == "/tags/azsecpack"));
    for (collection, part, path, value) in added {
        assert_eq!(
            one(&world, collection, part).pointer(&path),
            Some(&value),
            "{collection} {path}"
        );
    }
}

#[test]
fn a_foreign_resource_with_a_wanted_name_and_a_kops_cluster_are_left_alone() {
    let manifests = manifests("minSize: 1");
    let world = running(&manifests);
    let address = one(&world, "publicIPAddresses", "-api");
    call(&world, "PUT", id(&address), public_address(json!({})));
    world.update(&manifests, "--yes").fails("it belongs to someone else");

    let world = World::new();
    let of_kops = json!({"location": "eastus", "tags": {"KubernetesCluster": NAME}});
    call(&world, "PUT", &format!("{SUBSCRIPTION}/resourceGroups/{NAME}"), of_kops);
    let before = world.dump();
    world.update(&manifests, "--yes").fails("kops");
    assert_eq!(world.dump(), before);
}

#[test]
fn a_grant_made_again_by_hand_stands_in_for_ours_and_an_inherited_one_is_left() {
    let manifests = manifests("minSize: 0");
    let world = running(&manifests);
    let mut grant = all(&world, "roleAssignments").remove(0);
    call(&world, "DELETE", id(&grant), Value::Null);
    grant["properties"]["description"] = json!("by hand");
    let name =
        "providers/Microsoft.Authorization/roleAssignments/00000000-0000-4000-8000-000000000001";
    for scope in [id(&one(&world, "resourceGroups", "")), SUBSCRIPTION] {
        call(&world, "PUT", &format!("{scope}/{name}"), grant.clone());
    }
    world.update(&manifests, "--detailed-exitcode").ok();
    world.delete();
    assert_eq!(one(&world, "roleAssignments", "")["properties"]["scope"], SUBSCRIPTION);
}

#[test]
fn a_planned_growth_never_takes_back_what_an_autoscaler_added_meanwhile() {
    let first = manifests("minSize: 2, maxSize: 9");
    let world = running(&first);
    let set = one(&world, "virtualMachineScaleSets", "");
    // The new tag makes the scale set wait for its resource group, which is the first write.
    let second = edited(&edited(&first, "minSize: 2", "minSize: 3"), "team: one", "team: two");
    world.sandbox.set_faults(Faults { freeze_after_writes: Some(1), ..Faults::default() });
    std::thread::scope(|scope| {
        scope.spawn(|| world.converge(&second));
        World::block_on(world.sandbox.frozen());
        call(&world, "PATCH", id(&set), json!({"sku": {"capacity": 7}}));
        world.sandbox.set_faults(Faults::default());
    });
    assert_eq!(all(&world, "scaleSetInstances").len(), 7);
}
