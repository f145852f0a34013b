//! The ways in which Google surprises a client.

use super::*;

fn refused(reason: &str) -> Result<(), String> {
    Err(reason.to_owned())
}

#[test]
fn a_reference_must_exist_and_be_ready() {
    let mut cloud = Cloud::default();
    let subnet = json!({"network": NETWORK, "ipCidrRange": "10.0.0.0/20"});
    assert_eq!(cloud.make(SUBNET, subnet.clone()), refused("notFound"));
    cloud.send("POST", "global/networks", json!({"name": "net", "autoCreateSubnetworks": false}));
    assert_eq!(cloud.make(SUBNET, subnet.clone()), refused("resourceNotReady"));
    cloud.make(SUBNET, subnet).unwrap();
}

#[test]
fn being_in_use_has_two_spellings_and_two_arrival_times() {
    let mut cloud = Cloud::with_group(1);
    assert_eq!(cloud.delete(SUBNET), refused("resourceInUseByAnotherResource"));
    assert_eq!(
        cloud.delete("global/instanceTemplates/old"),
        refused("resourceInUseByAnotherResource")
    );
    assert_eq!(cloud.delete(NETWORK), refused("RESOURCE_IN_USE_BY_ANOTHER_RESOURCE"));
}

#[test]
fn a_repeated_request_id_returns_the_first_operation() {
    let mut cloud = Cloud::default();
    let mut insert = |id: &str| {
        let target = format!("regions/us-test1/addresses?requestId={id}");
        cloud.send("POST", &target, json!({"name": "api"}))
    };
    let id = "11111111-2222-4333-8444-555555555555";
    assert_eq!(insert(id).body["name"], insert(id).body["name"]);
    assert_eq!(insert(&id.replace('1', "2")).status, 409);
    assert_eq!(insert("00000000-0000-0000-0000-000000000000").status, 400);
}

#[test]
fn a_wait_is_held_until_the_operation_ends() {
    let mut cloud = Cloud::default();
    let network = json!({"name": "net", "autoCreateSubnetworks": false});
    let operation = cloud.send("POST", "global/networks", network).body;
    let wait = format!("global/operations/{}/wait", text(&operation["name"]));
    assert_eq!(
        cloud.send("POST", &wait, Value::Null).ask_again_at,
        Some(cloud.clock().after(18.0))
    );
}

#[test]
fn a_rate_quota_answers_403_until_the_next_minute() {
    let mut cloud = Cloud::default();
    cloud.set(json!({"requestsPerMinute": 1}));
    let mut reason_at = |now| {
        cloud.now = now;
        cloud.get("global/networks")["error"]["errors"][0]["reason"].clone()
    };
    // The clock starts 40 s into a minute.
    assert_eq!(
        [0.0, 19.0, 20.0, 79.0].map(&mut reason_at),
        [json!(null), json!("rateLimitExceeded"), json!(null), json!("rateLimitExceeded")]
    );
}

#[test]
fn each_region_has_a_rate_quota_which_its_zones_share() {
    let mut cloud = Cloud::default();
    cloud.set(json!({"requestsPerMinute": 1}));
    let lists = [
        "global/networks",
        "regions/us-test1/routers",
        "zones/us-test1-a/disks",
        "regions/us-central1/routers",
    ];
    assert_eq!(lists.map(|it| cloud.send("GET", it, Value::Null).status), [200, 200, 403, 200]);
}

#[test]
fn empty_and_unreachable_scopes_look_alike_but_for_a_warning() {
    let mut cloud = Cloud::with_group(1);
    assert!(cloud.get("global/firewalls").get("items").is_none());
    cloud.set(json!({"unreachable": ["us-test1-a"]}));
    assert_eq!(cloud.get("aggregated/instances")["error"]["code"], 503);
    let items = &cloud.get("aggregated/instances?returnPartialSuccess=true")["items"];
    assert_eq!(items[ZONE]["warning"]["code"], "UNREACHABLE");
    assert_eq!(items["zones/us-test1-b"]["warning"]["code"], "NO_RESULTS_ON_PAGE");
}

#[test]
fn filter_syntaxes_do_not_mix_with_each_other_or_with_an_order() {
    let mut cloud = Cloud::default();
    for query in ["(name eq a.*) (name = b)", "(name eq a) OR (name eq b)", "name=a&orderBy=name"] {
        assert_eq!(
            cloud.get(&format!("global/networks?filter={query}"))["error"]["code"],
            400,
            "{query}"
        );
    }
}

#[test]
fn labels_in_an_address_insert_are_dropped_and_need_their_fingerprint() {
    let (mut cloud, path) = (Cloud::default(), "regions/us-test1/addresses/api");
    cloud.make(path, json!({"labels": {"a": "b"}})).unwrap();
    let made = cloud.get(path);
    assert!(made["labels"].is_null());
    let labels = json!({"labels": {"a": "b"}, "labelFingerprint": made["labelFingerprint"]});
    cloud.write("POST", &format!("{path}/setLabels"), labels.clone()).unwrap();
    assert_eq!(cloud.get(path)["labels"]["a"], "b");
    assert_eq!(
        cloud.write("POST", &format!("{path}/setLabels"), labels),
        refused("conditionNotMet")
    );
}

#[test]
fn put_resets_what_it_omits_and_a_rule_with_no_source_is_open() {
    let (mut cloud, path) = (Cloud::default(), "global/firewalls/ssh");
    let allowed = json!([{"IPProtocol": "tcp"}]);
    cloud.make(path, json!({"allowed": allowed, "sourceRanges": ["10.0.0.0/8"]})).unwrap();
    cloud.write("PATCH", path, json!({"priority": 5})).unwrap();
    assert_eq!(cloud.get(path)["sourceRanges"], json!(["10.0.0.0/8"]));
    cloud.write("PUT", path, json!({"allowed": allowed})).unwrap();
    let rule = cloud.get(path);
    assert_eq!((&rule["priority"], &rule["sourceRanges"]), (&json!(1000), &json!(["0.0.0.0/0"])));
}

#[test]
fn a_subnet_only_grows_and_keeps_its_description() {
    let mut cloud = Cloud::with_subnet();
    let expand = format!("{SUBNET}/expandIpCidrRange");
    assert_eq!(
        cloud.write("POST", &expand, json!({"ipCidrRange": "10.0.0.0/21"})),
        refused("invalid")
    );
    cloud.write("POST", &expand, json!({"ipCidrRange": "10.0.0.0/19"})).unwrap();
    let patch = json!({"description": "late", "fingerprint": cloud.get(SUBNET)["fingerprint"]});
    assert_eq!(cloud.write("PATCH", SUBNET, patch), refused("invalid"));
    assert_eq!(cloud.make("global/networks/legacy", json!({})), refused("invalid"));
}

#[test]
fn templates_take_names_and_machines_take_urls() {
    let mut cloud = Cloud::with_subnet();
    let by_url = machine(json!({"machineType": format!("{ZONE}/machineTypes/e2-medium")}));
    let template = json!({"properties": by_url});
    assert_eq!(cloud.make("global/instanceTemplates/t", template), refused("INTERNAL_ERROR"));
    assert_eq!(cloud.make(&format!("{ZONE}/instances/m"), machine(json!({}))), refused("invalid"));
    cloud.make(&format!("{ZONE}/instances/m"), by_url).unwrap();
    assert!(cloud.get(&format!("{ZONE}/instances/m"))["disks"][0]["initializeParams"].is_null());
    assert!(!text(&cloud.get(&format!("{ZONE}/disks/m"))["sourceImage"]).contains("family"));
}

#[test]
fn machine_options_that_exclude_each_other_are_refused() {
    let mut cloud = Cloud::with_subnet();
    let gpu = json!([{"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": 1}]);
    for changes in [
        json!({"scheduling": {"provisioningModel": "SPOT", "automaticRestart": true}}),
        json!({"scheduling": {"provisioningModel": "SPOT", "onHostMaintenance": "MIGRATE"}}),
        json!({"machineType": "n1-standard-4", "guestAccelerators": gpu}),
        json!({"confidentialInstanceConfig": {"confidentialInstanceType": "TDX"}}),
        json!({"labels": {"camelCase": "x"}}),
        json!({"metadata": {"items": [{"key": "user-data", "value": "x".repeat(262_145)}]}}),
    ] {
        let template = json!({"properties": machine(changes)});
        assert!(cloud.make("global/instanceTemplates/t", template).is_err());
    }
    cloud.make("global/instanceTemplates/t", json!({"properties": machine(json!({}))})).unwrap();
}

#[test]
fn versions_outranks_the_template_and_neither_touches_running_machines() {
    let (mut cloud, new) = (Cloud::with_group(2), "global/instanceTemplates/new");
    let mut read_back = cloud.get(GROUP);
    merge(&mut read_back, json!({"instanceTemplate": new}));
    cloud.write("PATCH", GROUP, read_back).unwrap();
    assert!(text(&cloud.get(GROUP)["instanceTemplate"]).ends_with("/old"));
    cloud.write("PATCH", GROUP, json!({"versions": [{"instanceTemplate": new}]})).unwrap();
    assert_eq!(cloud.machines("labels.template"), ["old", "old"]);

    let first = json!({"instances": [cloud.machines("selfLink")[0]]});
    cloud.write("POST", &format!("{GROUP}/recreateInstances"), first.clone()).unwrap();
    assert_eq!(cloud.machines("labels.template"), ["new", "old"]);
    assert_eq!(cloud.get(GROUP)["targetSize"], 2);
    cloud.write("POST", &format!("{GROUP}/deleteInstances"), first).unwrap();
    assert_eq!(cloud.machines("labels.template"), ["old"]);
    assert_eq!(cloud.get(GROUP)["targetSize"], 1);
}

#[test]
fn a_regional_group_has_rules_of_its_own() {
    let (mut cloud, path) = (Cloud::with_group(0), "regions/us-test1/instanceGroupManagers/wide");
    let group = |policy| json!({"instanceTemplate": "global/instanceTemplates/old", "targetSize": 3, "updatePolicy": policy});
    for policy in [
        json!({"maxSurge": {"fixed": 1}}),
        json!({"maxSurge": {"fixed": 0}, "maxUnavailable": {"fixed": 0}}),
        json!({"maxSurge": {"percent": 50}}),
        json!({"replacementMethod": "RECREATE"}),
    ] {
        assert_eq!(cloud.make(path, group(policy)), refused("invalid"));
    }
    cloud.make(path, group(json!({}))).unwrap();
    cloud.make("regions/us-test1/autoscalers/wide", json!({"target": path})).unwrap();
    let resized = cloud.write("POST", &format!("{path}/resize?size=4"), Value::Null);
    assert_eq!(resized, refused("conditionNotMet"));
}

#[test]
fn a_policy_needs_its_etag_and_a_new_account_is_unknown_at_first() {
    let (mut cloud, set) = (Cloud::default(), "/v1/projects/p:setIamPolicy");
    let account =
        cloud.send("POST", "/v1/projects/p/serviceAccounts", json!({"accountId": "worker"}));
    let member = format!("serviceAccount:{}", text(&account.body["email"]));
    let read =
        |cloud: &mut Cloud| cloud.send("POST", "/v1/projects/p:getIamPolicy", json!({})).body;
    let policy = json!({"policy": {"version": 3, "etag": read(&mut cloud)["etag"],
        "bindings": [{"role": "roles/viewer", "members": [member]}]}});
    assert_eq!(cloud.write("POST", set, policy.clone()), refused("badRequest"));
    assert_eq!(cloud.send("POST", set, policy.clone()).body["version"], 1);
    assert_eq!(cloud.send("POST", set, policy).status, 409);
    cloud.delete(&format!("/v1/{}", text(&account.body["name"]))).unwrap();
    assert!(text(&read(&mut cloud)["bindings"][0]["members"][0]).starts_with("deleted:"));
}

#[test]
fn a_dns_change_is_pending_at_first_and_a_deletion_must_match() {
    let mut cloud = Cloud::default();
    let changes = "/dns/v1/projects/p/managedZones/sandbox-example-com/changes";
    let record =
        |ttl| json!([{"name": "a.example.com.", "type": "A", "ttl": ttl, "rrdatas": ["10.0.0.2"]}]);
    assert_eq!(
        cloud.send("POST", changes, json!({"additions": record(60)})).body["status"],
        "pending"
    );
    assert_eq!(
        cloud.write("POST", changes, json!({"deletions": record(5)})),
        refused("conditionNotMet")
    );
    assert_eq!(cloud.get(&format!("{changes}/1"))["status"], "done");
}
