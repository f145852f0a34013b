//! Every machine option, on a template and on a single instance. One cluster holds a group for
//! each, so that the table costs a handful of runs.

use super::*;
use crate::harness::{Run, edited};

struct Case {
    name: &'static str,
    spec: &'static str,
    /// Part of a template's `properties`, or of an instance.
    request: Value,
    /// A replacement in `spec`, and the field of the template that it must change.
    edit: (&'static str, &'static str, &'static str),
}

const KEY: &str = "projects/keys/locations/us/keyRings/ring/cryptoKeys/one";

#[rustfmt::skip]
fn cases() -> Vec<Case> {
    let case = |name, spec, request, edit| Case { name, spec, request, edit };
    let boot = |params| json!({"disks": [{"initializeParams": params}]});
    let second = |disk| json!({"disks": [{}, disk]});
    let nic = |interface| json!({"networkInterfaces": [interface]});
    let confidential = |kind| json!({"scheduling": {"onHostMaintenance": "TERMINATE"},
        "confidentialInstanceConfig": {"enableConfidentialCompute": true, "confidentialInstanceType": kind}});
    vec![
        case("custom", "machineType: n2-custom-4-8192", json!({"machineType": "n2-custom-4-8192"}), ("-4-", "-6-", "machineType")),
        case("arm", "machineType: t2a-standard-2", boot(json!({"sourceImage": "projects/ubuntu-os-cloud/global/images/ubuntu-2404-noble-arm64-v20260615"})), ("t2a", "t2d", "bootDisk.image")),
        case("image-name", "image: debian-cloud/debian-12-bookworm-v20250101", boot(json!({"sourceImage": "projects/debian-cloud/global/images/debian-12-bookworm-v20250101"})), ("0101", "0202", "bootDisk.image")),
        case("image-url", "image: 'https://www.googleapis.com/compute/v1/projects/debian-cloud/global/images/family/debian-12'", boot(json!({"sourceImage": "projects/debian-cloud/global/images/debian-12-bookworm-v20260615"})), ("n-12", "n-13", "bootDisk.image")),
        case("spot", "gcpProvisioningModel: SPOT", json!({"scheduling": {"provisioningModel": "SPOT", "instanceTerminationAction": "STOP", "automaticRestart": false, "onHostMaintenance": "TERMINATE"}}), ("SPOT", "STANDARD", "scheduling.provisioningModel")),
        case("preemptible", "gce: {preemptible: true}", json!({"scheduling": {"preemptible": true, "automaticRestart": false}}), ("true", "false", "scheduling.preemptible")),
        case("maintenance", "machineType: n2-standard-2, gce: {onHostMaintenance: TERMINATE}", json!({"scheduling": {"onHostMaintenance": "TERMINATE"}}), ("TERMINATE", "MIGRATE", "scheduling.onHostMaintenance")),
        case("restart", "gce: {automaticRestart: false}", json!({"scheduling": {"automaticRestart": false}}), ("false", "true", "scheduling.automaticRestart")),
        case("reservation", "gce: {reservationAffinity: {consumeReservationType: SPECIFIC_RESERVATION, key: compute.googleapis.com/reservation-name, values: [one]}}", json!({"reservationAffinity": {"consumeReservationType": "SPECIFIC_RESERVATION", "key": "compute.googleapis.com/reservation-name", "values": ["one"]}}), ("[one]", "[two]", "reservationAffinity.values")),
        case("cpu", "machineType: n2-standard-2, gce: {minCpuPlatform: Intel Ice Lake}", json!({"minCpuPlatform": "Intel Ice Lake"}), ("Ice", "Cascade", "minCpuPlatform")),
        case("shielded", "gce: {shieldedVM: {secureBoot: true, integrityMonitoring: false}}", json!({"shieldedInstanceConfig": {"enableSecureBoot": true, "enableVtpm": true, "enableIntegrityMonitoring": false}}), ("secureBoot: true", "vtpm: false", "shieldedInstanceConfig.enableVtpm")),
        case("sev", "machineType: n2d-standard-2, gce: {confidentialCompute: SEV}", confidential("SEV"), ("SEV", "SEV_SNP", "confidentialInstanceConfig.confidentialInstanceType")),
        case("sev-snp", "machineType: n2d-standard-2, gce: {confidentialCompute: SEV_SNP}", confidential("SEV_SNP"), ("SEV_SNP", "SEV", "confidentialInstanceConfig.confidentialInstanceType")),
        case("tdx", "machineType: c3-standard-4, gce: {confidentialCompute: TDX}", confidential("TDX"), ("confidentialCompute: TDX", "automaticRestart: true", "confidentialInstanceConfig")),
        case("gpu", "machineType: n1-standard-4, guestAccelerators: [{acceleratorType: nvidia-tesla-t4, acceleratorCount: 1}]", json!({"guestAccelerators": [{"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": 1}], "scheduling": {"onHostMaintenance": "TERMINATE"}}), (": 1}", ": 2}", "guestAccelerators[0].acceleratorCount")),
        case("own-gpu", "machineType: g2-standard-4", json!({"guestAccelerators": null, "scheduling": {"onHostMaintenance": "TERMINATE"}}), ("-4", "-8", "machineType")),
        case("boot-disk", "rootVolumeSize: 50, rootVolumeType: pd-ssd", boot(json!({"diskSizeGb": "50", "diskType": "pd-ssd"})), ("pd-ssd", "pd-balanced", "bootDisk.type")),
        case("boot-speed", "machineType: n4-standard-2, rootVolumeIops: 4000, rootVolumeThroughput: 200", boot(json!({"diskType": "hyperdisk-balanced", "provisionedIops": "4000", "provisionedThroughput": "200"})), ("200", "300", "bootDisk.throughput")),
        case("boot-kept", "gce: {bootDisk: {autoDelete: false, labels: {tier: os}}}", json!({"disks": [{"autoDelete": false, "initializeParams": {"labels": {"tier": "os"}}}]}), ("false", "true", "bootDisk.autoDelete")),
        case("boot-key", "gce: {bootDisk: {encryptionKey: {kmsKeyName: projects/keys/locations/us/keyRings/ring/cryptoKeys/one, kmsKeyServiceAccount: kms@keys.iam.gserviceaccount.com}}}", json!({"disks": [{"diskEncryptionKey": {"kmsKeyName": KEY, "kmsKeyServiceAccount": "kms@keys.iam.gserviceaccount.com"}}]}), ("/one", "/two", "bootDisk.key.kmsKeyName")),
        case("pool", "machineType: n4-standard-2, gce: {bootDisk: {storagePool: projects/my-project/zones/us-central1-a/storagePools/one}}", boot(json!({"storagePool": "projects/my-project/zones/us-central1-a/storagePools/one"})), ("/one", "/two", "bootDisk.storagePool")),
        case("disk", "gce: {disks: [{name: data, size: 30, type: pd-ssd, autoDelete: false, labels: {tier: data}}]}", second(json!({"deviceName": "data", "autoDelete": false, "initializeParams": {"diskSizeGb": "30", "diskType": "pd-ssd", "labels": {"tier": "data"}}})), ("30", "40", "disks.data.sizeGb")),
        case("disk-key", "gce: {disks: [{name: data, size: 30, encryptionKey: {kmsKeyName: projects/keys/locations/us/keyRings/ring/cryptoKeys/one}}]}", json!({"disks": [{"diskEncryptionKey": null}, {"diskEncryptionKey": {"kmsKeyName": KEY}}]}), ("/one", "/two", "disks.data.key.kmsKeyName")),
        case("disk-image", "gce: {disks: [{name: data, size: 30, image: debian-cloud/family/debian-12}]}", second(json!({"initializeParams": {"sourceImage": "projects/debian-cloud/global/images/debian-12-bookworm-v20260615"}})), ("n-12", "n-13", "disks.data.image")),
        case("volume", "volumes: [{device: /dev/sdb, size: 20}]", second(json!({"deviceName": "sdb", "autoDelete": true})), ("20", "25", "disks.sdb.sizeGb")),
        case("local-ssd", "machineType: n2-standard-2, gce: {localSSDs: {count: 1}}", second(json!({"type": "SCRATCH", "interface": "NVME", "initializeParams": {"diskType": "local-ssd"}})), ("count: 1", "count: 2", "localSSDs")),
        case("private", "associatePublicIp: false", nic(json!({"accessConfigs": null})), ("false", "true", "interfaces[0].publicIP")),
        case("nic-type", "gce: {nicType: GVNIC}", nic(json!({"nicType": "GVNIC"})), ("GVNIC", "VIRTIO_NET", "interfaces[0].nicType")),
        case("alias", "gce: {aliasIPRanges: [{ipCidrRange: /28}]}", nic(json!({"aliasIpRanges": [{"ipCidrRange": "/28"}]})), ("28", "29", "interfaces[0].aliasIPRanges[0].ipCidrRange")),
        case("interfaces", "gce: {additionalNetworkInterfaces: [{network: side, subnetwork: side-subnet, project: host-project}]}", json!({"networkInterfaces": [{}, {"subnetwork": "projects/host-project/regions/us-central1/subnetworks/side-subnet", "accessConfigs": null}]}), ("project:", "publicIP: true, project:", "interfaces[1].publicIP")),
        case("forwarding", "gce: {canIPForward: false}", json!({"canIpForward": false}), ("false", "true", "canIpForward")),
        case("tags", "gce: {networkTags: [aa]}", json!({"tags": {"items": ["aa"]}}), ("aa", "bb", "networkTags")),
        case("labels", "cloudLabels: {team: aa}", json!({"labels": {"team": "aa"}}), ("aa", "bb", "labels.team")),
        case("metadata", "gce: {metadata: {aa: one}}", json!({"metadata": {"items": [{"key": "aa", "value": "one"}]}}), ("one", "two", "metadata")),
        case("manager-tags", "gce: {resourceManagerTags: [{parentID: '1234', key: env, value: one}]}", json!({"resourceManagerTags": {"1234/env": "one"}, "disks": [{"initializeParams": {"resourceManagerTags": {"1234/env": "one"}}}]}), ("one", "two", "resourceManagerTags")),
        case("account", "gce: {serviceAccount: {email: their-account@my-project.iam.gserviceaccount.com, scopes: [cloud-platform, storage-ro]}}", json!({"serviceAccounts": [{"email": "their-account@my-project.iam.gserviceaccount.com", "scopes": ["https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/devstorage.read_only"]}]}), ("-ro", "-rw", "serviceAccount.scopes")),
    ]
}

/// A group for each case, and one with no option at all.
fn manifests(mode: &str, spec: impl Fn(&Case) -> String) -> String {
    let in_mode = |spec: String| match spec.contains("gce: {") {
        true => spec.replace("gce: {", &format!("gce: {{mode: {mode}, ")),
        false => format!("gce: {{mode: {mode}}}, {spec}"),
    };
    let one = |name: &str, spec| group(name, &format!("minSize: 1, {}", in_mode(spec)));
    let groups: String = cases().iter().map(|case| one(case.name, spec(case))).collect();
    cluster("") + &one("plain", String::new()) + &groups
}

/// Applies the table, and checks the body that each group's template or instance was made from.
fn apply(mode: &str, collection: &str) -> World {
    let world = World::new();
    make_network(&world, "host-project", "side", "10.9.0.0/24", json!([]));
    world.api(
        "POST",
        "/v1/projects/my-project/serviceAccounts",
        json!({"accountId": "their-account"}),
    );
    let writes = world.writes_during(|| world.converge(&manifests(mode, |case| case.spec.into())));
    for case in cases() {
        let mut own = writes
            .iter()
            .filter(|it| it.path.ends_with(collection) && group_of(&it.body) == case.name);
        let body = &own.next().unwrap().body;
        let mut machine = body.get("properties").unwrap_or(body).clone();
        if let Some(tags) = body["params"].get("resourceManagerTags") {
            machine["resourceManagerTags"] = tags.clone();
        }
        assert!(
            holds(&machine, &case.request),
            "{}: no {} in {machine:#}",
            case.name,
            case.request
        );
    }
    machines(&world, cases().len() + 2);
    world
}

fn group_of(resource: &Value) -> Value {
    serde_json::from_str::<Value>(text(&resource["description"])).unwrap()["group"].clone()
}

/// An instance names a type by its path in the zone, where a template has the bare name.
fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, it)| holds(&whole[key], it)),
        (_, Value::Array(items)) => items.iter().enumerate().all(|(at, it)| holds(&whole[at], it)),
        (Value::String(link), _) if link.contains("Types/") => last(whole) == part,
        _ => whole == part,
    }
}

fn with_edit(case: &Case) -> String {
    edited(case.spec, case.edit.0, case.edit.1)
}

fn in_group<'a>(entries: &'a Value, group: &str) -> Vec<&'a Value> {
    list(entries).iter().filter(|entry| entry["group"] == group).collect()
}

#[test]
fn each_option_reaches_a_template_and_an_edit_or_removal_makes_the_next() {
    let world = apply("Zonal", "/instanceTemplates");
    let plan = world.converge(&manifests("Zonal", with_edit)).json();
    for case in cases() {
        let [template, mig] = in_group(&plan["changes"], case.name)[..] else {
            panic!("{}: {plan:#}", case.name)
        };
        assert_eq!([&template["action"], &mig["action"]], ["create", "update"]);
        let path = format!("machine.{}", case.edit.2);
        assert!(list(&template["fields"]).iter().any(|it| it["path"] == path), "{template:#}");
    }
    assert!(in_group(&plan["changes"], "plain").is_empty());

    world.converge(&manifests("Zonal", |_| String::new()));
    let (groups, templates) = (world.all("instanceGroupManagers"), world.all("instanceTemplates"));
    let properties = |name: &str| {
        let group = groups.iter().find(|it| group_of(it) == name).unwrap();
        let template =
            templates.iter().find(|it| it["selfLink"] == group["instanceTemplate"]).unwrap();
        let mut properties = template["properties"].clone();
        // These two name the group.
        properties["labels"].as_object_mut().unwrap().remove("cloudup-template");
        let items = list(&properties["metadata"]["items"]).iter();
        properties["metadata"] = items.map(|item| item["key"].clone()).collect();
        properties
    };
    for case in cases() {
        assert_eq!(properties(case.name), properties("plain"), "{}", case.name);
    }
}

#[test]
fn each_option_reaches_a_single_instance_and_an_edit_or_removal_never_replaces_it() {
    let world = apply("Standalone", "/instances");
    let ids = || world.all("instances").iter().map(|it| it["id"].clone()).collect::<Vec<_>>();
    let before = ids();
    for changed in [manifests("Standalone", with_edit), manifests("Standalone", |_| String::new())]
    {
        let plan = world.converge(&changed).json();
        for name in cases().iter().map(|case| case.name) {
            let is_updated =
                in_group(&plan["changes"], name).iter().any(|it| it["kind"] == "gce.Instance");
            let is_stale = !in_group(&plan["stale"], name).is_empty();
            assert_eq!(is_updated, ["tags", "labels"].contains(&name), "{name}: {plan:#}");
            assert!(is_updated || is_stale, "{name}: {plan:#}");
        }
        assert!(in_group(&plan["stale"], "plain").is_empty());
    }
    assert_eq!(ids(), before);
    assert!(world.one("instances", "labels-")["labels"]["team"].is_null());
    let tags = world.all("instances").into_iter().find(|it| group_of(it) == "tags").unwrap();
    assert_eq!(tags["tags"]["items"], world.one("instances", "plain-")["tags"]["items"]);
}

#[test]
fn target_pools_are_joined_changed_and_left() {
    let world = World::new();
    for name in ["pool-one", "pool-two"] {
        world.compute("POST", "regions/us-central1/targetPools", json!({"name": name}));
    }
    let joined = |pools: &str| {
        let one = |name, mode| {
            group(name, &format!("minSize: 1, gce: {{mode: {mode}, targetPools: [{pools}]}}"))
        };
        world.converge(&(cluster("") + &one("herd", "Zonal") + &one("pet", "Standalone")));
        let has_pet =
            |pool: &Value| list(&pool["instances"]).iter().any(|it| last(it).starts_with("pet"));
        let pets =
            world.all("targetPools").into_iter().filter(has_pet).map(|it| it["selfLink"].clone());
        let herd = list(&world.one("instanceGroupManagers", "herd")["targetPools"]).to_vec();
        assert_eq!(pets.collect::<Vec<_>>(), herd);
        herd.iter().map(last).collect::<Vec<_>>().join(", ")
    };
    for pools in ["pool-one", "pool-two", ""] {
        assert_eq!(joined(pools), pools);
    }
    world.delete();
    assert_eq!(world.all("targetPools").len(), 2);
}

#[test]
fn a_protected_machine_stops_a_deletion_before_it_starts() {
    let world = World::new();
    let pet = |more: &str| {
        let spec =
            format!("minSize: 1, gcpProvisioningModel: STANDARD, gce: {{mode: Standalone{more}}}");
        cluster("") + &group("pet", &spec)
    };
    world.converge(&pet(", deletionProtection: true"));
    assert_eq!(world.one("instances", "pet")["deletionProtection"], true);
    let delete = || world.run("delete cluster -f cluster.yaml --yes").fails("deletionProtection");
    assert!(world.writes_during(delete).is_empty());
    let prune = || world.update(&cluster(""), "--yes --prune").ok().says("deletionProtection");
    assert!(world.writes_during(prune).is_empty());
    assert_eq!(world.converge(&pet("")).actions(), ["update gce.Instance"]);
    world.delete();
}

#[test]
fn a_single_spot_machine_can_be_deleted_when_it_is_taken_away() {
    let world = World::new();
    let spec = "minSize: 1, gcpProvisioningModel: SPOT, gce: {mode: Standalone, terminationAction: DELETE}";
    world.converge(&(cluster("") + &group("pet", spec)));
    assert_eq!(world.one("instances", "pet")["scheduling"]["instanceTerminationAction"], "DELETE");
}

#[test]
fn a_customer_supplied_key_reaches_google_and_nothing_else() {
    const SUPPLIED: &str = "c2VjcmV0LWtleS1vZi10aGlydHktdHdvLWJ5dGVzISE=";
    let world = World::new();
    let gce = "gce: {mode: Standalone, bootDisk: {encryptionKey: {rawKeyEnv: DISK_KEY}}}";
    let manifests = cluster("") + &group("pet", &format!("minSize: 1, {gce}"));
    world.update(&manifests, "").ok().says("DISK_KEY is not set");
    let run = |flags: &str| {
        let mut command = world.command(&format!("update cluster -f cluster.yaml -v 9 {flags}"));
        let run = Run::of(command.env("DISK_KEY", SUPPLIED)).ok();
        assert!(!run.to_string().contains(SUPPLIED), "{run}");
    };
    run("-o json --save-plan plan.json");
    let writes = world.writes_during(|| run("--yes"));
    let sent =
        writes.iter().filter(|it| it.body["disks"][0]["diskEncryptionKey"]["rawKey"] == SUPPLIED);
    assert_eq!(sent.count(), 1);
    run("--detailed-exitcode");
    let mut grep = world.bare("grep");
    Run::of(grep.args(["-rF", SUPPLIED, "state", "plan.json"])).exits(1);
}

#[test]
fn a_kept_disk_loses_removed_labels_and_a_volume_keeps_its_own() {
    let world = World::new();
    let manifests = |labels: &str, own: &str| {
        let disks =
            format!("gce: {{disks: [{{name: data, size: 10, autoDelete: false, labels: {own}}}]}}");
        let first = cluster(&format!("cloudLabels: {labels}"));
        crate::harness::edited(&first, "role: Master", &format!("role: Master, {disks}"))
            + &group("nodes", &format!("minSize: 1, {disks}"))
    };
    world.converge(&manifests("{team: a}", "{tier: b}"));
    machines(&world, 2);
    let node = world.one("instances", "nodes");
    let labels = json!({"team": "a", "cloudup-id": node["labels"]["cloudup-id"]});
    world.compute(
        "POST",
        "zones/us-central1-a/disks",
        json!({"name": "pvc", "sizeGb": "10", "labels": labels}),
    );
    let volume = json!({"source": world.one("disks", "pvc")["selfLink"]});
    world.compute("POST", &format!("{}/attachDisk", path(&node["selfLink"])), volume);
    let with = |key: &str| {
        let disks = world.all("disks").into_iter().filter(|it| it["labels"][key].is_string());
        disks.map(|it| text(&it["name"]).split('-').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    world.converge(&manifests("{}", "{tier: b}"));
    assert_eq!(with("team"), ["pvc"]);

    world.update(&manifests("{}", "{}"), "--yes").ok();
    let disks = world.all("disks").len();
    world.run("rolling-update cluster demo.k8s.local --yes --instance-group control-plane").ok();
    assert_eq!((with("tier"), world.all("disks").len()), (vec!["nodes".to_owned()], disks));
}
