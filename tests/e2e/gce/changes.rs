//! Edits to the manifests, and edits by hand.

use cloudup_sandbox::Faults;

use super::*;
use crate::harness::edited;

fn sizes(world: &World) -> Vec<u64> {
    let groups = world.all("instanceGroupManagers");
    groups.iter().map(|group| group["targetSize"].as_u64().unwrap()).collect()
}

fn ids(machines: &[Value]) -> Vec<Value> {
    machines.iter().map(|machine| machine["id"].clone()).collect()
}

#[test]
fn a_new_machine_type_makes_a_template_and_repoints_the_group_without_replacing_a_machine() {
    let world = World::new();
    world.converge(&small());
    let before = machines(&world, 3);
    let applied = world.converge(&edited(&small(), NODES, "machineType: e2-standard-4"));
    assert_eq!(applied.actions(), ["create gce.InstanceTemplate", "update gce.Mig"]);
    let change = json!({"path": "machine.machineType", "old": "e2-medium", "new": "e2-standard-4"});
    assert!(list(&applied.json()["changes"][0]["fields"]).contains(&change), "{applied}");
    let group = world.one("instanceGroupManagers", "nodes");
    let template = world.one("instanceTemplates", last(&group["versions"][0]["instanceTemplate"]));
    assert_eq!(template["properties"]["machineType"], "e2-standard-4");
    assert_eq!(ids(&machines(&world, 3)), ids(&before));
}

#[test]
fn a_template_goes_once_no_group_or_machine_uses_it() {
    let world = World::new();
    let with_disk = |gb: u32| edited(&small(), NODES, &format!("rootVolumeSize: {gb}"));
    world.converge(&with_disk(20));
    let first = machines(&world, 3);
    for gb in [21, 22, 23] {
        world.converge(&with_disk(gb));
        assert_eq!(world.all("instanceTemplates").len(), 2);
    }
    let group = world.one("instanceGroupManagers", "nodes");
    let nodes = first.iter().filter(|it| text(&it["name"]).starts_with("nodes"));
    let body = json!({"instances": nodes.map(|it| it["selfLink"].clone()).collect::<Value>()});
    world.compute("POST", &format!("{}/deleteInstances", path(&group["selfLink"])), body);
    machines(&world, 1);
    assert_eq!(
        world.converge(&with_disk(23)).actions(),
        ["delete gce.InstanceTemplate", "update gce.Mig"]
    );
}

#[test]
fn a_newer_image_in_a_family_is_a_change_and_never_arrives_unseen() {
    let world = World::new();
    let publish = |name: &str| {
        let source = "projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64";
        world.compute(
            "POST",
            "global/images",
            json!({"name": name, "family": "ours", "sourceImage": source}),
        );
    };
    publish("ours-1");
    let manifests = edited(&small(), NODES, "image: my-project/family/ours");
    world.converge(&manifests);
    machines(&world, 3);
    let template = world.one("instanceTemplates", "nodes");
    assert_eq!(
        last(&template["properties"]["disks"][0]["initializeParams"]["sourceImage"]),
        "ours-1"
    );
    publish("ours-2");
    let plan = world.plan(&manifests).says("images/ours-2");
    // Otherwise each weekly image would have the operator replace every machine unasked.
    assert!(list(&plan.json()["stale"]).is_empty());
    assert_eq!(plan.actions(), ["create gce.InstanceTemplate", "update gce.Mig"]);
}

#[test]
fn new_sizes_resize_the_groups_and_spread_as_in_kops() {
    let world = World::new();
    let sized = |size: u32| {
        let zones = "zones: [us-central1-c, us-central1-a, us-central1-b]";
        cluster("") + &group("nodes", &format!("minSize: {size}, {zones}"))
    };
    world.converge(&sized(2));
    assert_eq!(sizes(&world), [1, 1, 0]);
    let before = ids(&machines(&world, 3));
    world.converge(&sized(5));
    assert_eq!(sizes(&world), [2, 2, 1]);
    let after = ids(&machines(&world, 6));
    assert!(before.iter().all(|id| after.contains(id)));
    world.converge(&sized(1));
    assert_eq!(sizes(&world), [1, 0, 0]);
}

#[test]
fn an_autoscalers_size_is_left_alone_within_the_bounds() {
    let world = World::new();
    let manifests = cluster("") + &group("nodes", "minSize: 2, maxSize: 10");
    world.converge(&manifests);
    let group = world.one("instanceGroupManagers", "nodes");
    world.compute("POST", &format!("{}/resize?size=7", path(&group["selfLink"])), json!(null));
    let other_change = edited(&manifests, "maxSize: 10", "maxSize: 10, rootVolumeSize: 50");
    let writes = world.writes_during(|| world.converge(&other_change));
    assert_eq!(writes.len(), 2);
    assert!(writes.iter().all(|write| write.body["targetSize"].is_null()));
    assert_eq!(sizes(&world), [7]);
    world.converge(&edited(&other_change, "maxSize: 10", "maxSize: 4"));
    assert_eq!(sizes(&world), [4]);
}

#[test]
fn a_planned_growth_never_takes_back_what_an_autoscaler_added_meanwhile() {
    let world = World::new();
    let manifests = cluster("") + &group("nodes", "minSize: 2, maxSize: 10");
    world.converge(&manifests);
    let group = world.one("instanceGroupManagers", "nodes");
    // The group waits for its new template, which is the first write.
    let grown = edited(&manifests, "minSize: 2", "minSize: 3, rootVolumeSize: 50");
    world.sandbox.set_faults(Faults { freeze_after_writes: Some(1), ..Faults::default() });
    std::thread::scope(|scope| {
        scope.spawn(|| world.converge(&grown));
        World::block_on(world.sandbox.frozen());
        world.compute("POST", &format!("{}/resize?size=7", path(&group["selfLink"])), json!(null));
        world.sandbox.set_faults(Faults::default());
    });
    assert_eq!(sizes(&world), [7]);
}

#[test]
fn order_changes_nothing_and_a_new_zone_or_subnet_keeps_what_is_there() {
    let world = World::new();
    let manifests = |access: &str, subnets: &str, zones: &str| {
        cluster(&format!("sshAccess: [{access}]\nsubnets: [{subnets}]"))
            + &group("nodes", &format!("minSize: 2, maxSize: 6, zones: [{zones}]"))
    };
    let [main, other, early] =
        ["main", "other", "early"].map(|it| format!("{{name: {it}, region: us-central1}}"));
    let (access, zones) = ("192.0.2.0/24, 203.0.113.0/24", "us-central1-b, us-central1-c");
    world.converge(&manifests(access, &format!("{main}, {other}"), zones));
    let turned = manifests(
        "203.0.113.0/24, 192.0.2.0/24",
        &format!("{other}, {main}"),
        "us-central1-c, us-central1-b",
    );
    assert_eq!(world.plan(&turned).actions(), [""; 0]);
    let more =
        manifests(access, &format!("{main}, {other}, {early}"), &format!("{zones}, us-central1-f"));
    assert_eq!(world.converge(&more).actions(), ["create gce.Mig", "create gce.Subnet"]);
}

#[test]
fn a_removed_label_is_removed_and_someone_elses_stays() {
    let world = World::new();
    let balanced = |labels: &str| {
        cluster(&format!("api: {{loadBalancer: {{type: Public}}}}\n{labels}"))
            + &group("nodes", "minSize: 1")
    };
    world.converge(&balanced("cloudLabels: {Team: A/B}"));
    machines(&world, 2);
    let holders = ["instances", "disks", "addresses", "forwardingRules"];
    let labelled = || {
        let all =
            holders.iter().flat_map(|it| world.all(it)).filter(|it| it["labels"]["team"] == "a-b");
        all.map(|it| text(&it["name"]).to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(labelled().len(), 9, "{:?}", labelled());
    let disk = world.one("disks", "etcd");
    let body = json!({"labels": {"team": "a-b", "backup": "daily"}, "labelFingerprint": disk["labelFingerprint"]});
    world.compute("POST", &format!("{}/setLabels", path(&disk["selfLink"])), body);
    world.converge(&balanced(""));
    assert_eq!(labelled(), [""; 0]);
    assert_eq!(world.one("disks", "etcd")["labels"], json!({"backup": "daily"}));
    let current = world.one("instanceGroupManagers", "nodes")["instanceTemplate"].clone();
    let template = world.one("instanceTemplates", last(&current));
    assert!(template["properties"]["labels"]["team"].is_null());
    world.converge(&balanced("cloudLabels: {team: a-b}"));
    assert_eq!(labelled().len(), 9, "{:?}", labelled());
}

#[test]
fn firewall_rules_edited_or_deleted_by_hand_are_put_back() {
    let world = World::new();
    world.converge(&small());
    let effect = |name: &str| {
        let rule = world.one("firewalls", name);
        ["allowed", "sourceRanges", "targetTags", "disabled", "priority"].map(|it| rule[it].clone())
    };
    let before = ["-ssh", "-api"].map(effect);
    let edit = json!({"sourceRanges": ["0.0.0.0/0"], "allowed": [{"IPProtocol": "all"}], "disabled": true, "priority": 1});
    world.compute("PATCH", path(&world.one("firewalls", "-ssh")["selfLink"]), edit);
    world.compute("DELETE", path(&world.one("firewalls", "-api")["selfLink"]), json!(null));
    assert_eq!(world.converge(&small()).actions(), ["create gce.Firewall", "update gce.Firewall"]);
    assert_eq!(["-ssh", "-api"].map(effect), before);
}

#[test]
fn a_lost_control_plane_machine_comes_back_with_its_addresses_disk_and_place_behind_the_balancer() {
    let world = World::new();
    let manifests = cluster("api: {loadBalancer: {type: Public}}");
    world.converge(&manifests);
    let old = world.one("instances", "control-plane");
    world.compute("DELETE", path(&old["selfLink"]), json!(null));
    assert_eq!(
        world.converge(&manifests).actions(),
        ["create gce.GroupMember", "create gce.Instance"]
    );
    let new = world.one("instances", "control-plane");
    assert_ne!(new["id"], old["id"]);
    for same in [
        "/disks/1/source",
        "/networkInterfaces/0/networkIP",
        "/networkInterfaces/0/accessConfigs/0/natIP",
    ] {
        assert_eq!(text(new.pointer(same).unwrap()), text(old.pointer(same).unwrap()));
    }
}

#[test]
fn a_template_gets_its_next_serial_when_an_address_in_its_user_data_was_made_again() {
    let world = World::new();
    let manifests = cluster("") + &group("nodes", "minSize: 0");
    world.converge(&manifests);
    let old = world.one("instanceTemplates", "nodes");
    for (collection, name) in [("instances", "control-plane"), ("addresses", "internal")] {
        world.compute("DELETE", path(&world.one(collection, name)["selfLink"]), json!(null));
    }
    world.converge(&manifests);
    let new = world.one("instanceTemplates", "nodes");
    assert_eq!(text(&new["name"]).strip_suffix("-2"), text(&old["name"]).strip_suffix("-1"));
    let address = world.one("addresses", "internal");
    assert!(new["properties"]["metadata"].to_string().contains(text(&address["address"])));
}

#[test]
fn an_etcd_disk_grows_in_place_and_refuses_to_shrink() {
    let world = World::new();
    let sized = |gb: u32| {
        cluster(&format!(
            "etcdClusters: [{{name: main, etcdMembers: [{{name: a, instanceGroup: control-plane, volumeSize: {gb}}}]}}]"
        ))
    };
    world.converge(&sized(20));
    assert_eq!(world.converge(&sized(30)).actions(), ["update gce.Disk"]);
    assert_eq!(world.one("disks", "etcd")["sizeGb"], "30");
    world.update(&sized(25), "--yes").fails("a disk can only grow");
}

#[test]
fn a_forgotten_group_is_held_until_it_is_pruned() {
    let world = World::new();
    world.converge(&small());
    machines(&world, 3);
    let writes = world.writes_during(|| world.update(&cluster(""), "--yes").ok().says("--prune"));
    assert!(writes.is_empty());
    world.update(&cluster(""), "--yes --prune").ok();
    machines(&world, 1);
    assert!(world.all("instanceTemplates").is_empty());
}

#[test]
fn a_regional_group_has_a_shape_and_keeps_its_zones() {
    let world = World::new();
    let regional = |more: &str| {
        let spec = format!(
            "minSize: 4, zones: [us-central1-a, us-central1-b], gce: {{mode: Regional{more}}}"
        );
        cluster("") + &group("nodes", &spec)
    };
    let shape =
        || world.one("instanceGroupManagers", "nodes")["distributionPolicy"]["targetShape"].clone();
    world.converge(&regional(", distributionShape: BALANCED"));
    assert_eq!(shape(), "BALANCED");
    machines(&world, 5);
    assert_eq!(world.converge(&regional("")).actions(), ["update gce.Mig"]);
    assert_eq!(shape(), "EVEN");
    let moved = edited(&regional(""), "us-central1-b", "us-central1-c");
    world.update(&moved, "--yes").fails("cannot change the zones of a regional group");
}

#[test]
fn standalone_machines_keep_their_names_as_their_group_grows_and_shrinks() {
    let world = World::new();
    let sized = |size: u32| {
        cluster("") + &group("pets", &format!("minSize: {size}, gce: {{mode: Standalone}}"))
    };
    world.converge(&sized(1));
    let first = ids(&machines(&world, 2));
    assert_eq!(world.converge(&sized(3)).actions(), ["create gce.Instance"; 2]);
    assert!(first.iter().all(|id| ids(&machines(&world, 4)).contains(id)));
    world.converge(&sized(2));
    machines(&world, 3);
}

#[test]
fn an_etcd_disk_gets_faster_in_place() {
    let world = World::new();
    let with_iops = |iops: u32| {
        let member = format!("{{name: a, instanceGroup: control-plane, volumeIops: {iops}}}");
        let manifests =
            cluster(&format!("etcdClusters: [{{name: main, etcdMembers: [{member}]}}]"));
        edited(&manifests, "role: Master", "role: Master, machineType: n4-standard-2")
    };
    world.converge(&with_iops(3000));
    assert_eq!(world.converge(&with_iops(4000)).actions(), ["update gce.Disk"]);
    assert_eq!(world.one("disks", "etcd")["provisionedIops"], "4000");
}

#[test]
fn a_group_that_changes_mode_or_zone_keeps_its_old_machines_until_pruned() {
    let world = World::new();
    let nodes =
        |spec: &str| cluster("") + &group("nodes", &format!("minSize: 1, maxSize: 5, {spec}"));
    world.converge(&nodes("gce: {mode: Zonal}"));
    for spec in [
        "gce: {mode: Regional}",
        "gce: {mode: Standalone}",
        "gce: {mode: Zonal}",
        "zones: [us-central1-b]",
    ] {
        let (before, moved) = (ids(&machines(&world, 2)), nodes(spec));
        world.update(&moved, "--yes").ok().says("group nodes has moved").says("--prune");
        let after = ids(&machines(&world, 3));
        assert!(before.iter().all(|id| after.contains(id)), "{spec}");
        let again = world.plan(&moved).actions();
        assert!(again.iter().all(|action| action.starts_with("held")), "{spec}: {again:?}");
        world.run("rolling-update cluster demo.k8s.local").says("cannot roll before");
        world.update(&moved, "--yes --prune").ok();
    }
    machines(&world, 2);
}

#[test]
fn the_old_zones_keep_their_machines_when_a_new_zone_is_refused() {
    let world = World::new();
    let nodes = |zones| cluster("") + &group("nodes", &format!("minSize: 4, zones: [{zones}]"));
    world.converge(&nodes("us-central1-a"));
    let wider = nodes("us-central1-a, us-central1-b");
    world.arrange(json!({"denied": ["compute.instanceGroupManagers.create"]}));
    world.update(&wider, "--yes").fails("compute.instanceGroupManagers.create");
    assert_eq!(sizes(&world), [4]);
    world.arrange(json!({}));
    world.converge(&wider);
    assert_eq!(sizes(&world), [2, 2]);
}
