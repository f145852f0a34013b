//! The client against scripted replies, and against what real Azure answered in the recordings.

use std::{fs, os::unix::fs::PermissionsExt, sync::mpsc::Receiver};

use cloudup_clouds::{
    Class, Environment, Limiters,
    azure::{Client, Id},
};
use cloudup_sandbox::{Fault, Faults};
use cloudup_tasks::azure::{Azure, Cluster, ScaleSet};
use serde_json::{Value, json};

use super::manifests;
use crate::harness::{
    Run, World,
    scripted::{reply, serve},
    shared,
};

const DISK: &str = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/d";

fn scripted(replies: Vec<Value>) -> (Client, Receiver<String>) {
    let (url, requests) = serve(replies);
    let variables =
        [("AZURE_RESOURCE_MANAGER_ENDPOINT", url.as_str()), ("AZURE_ACCESS_TOKEN", "t")];
    let client = Client::new(&Environment::from_iter(variables), None, &Limiters::default());
    (client.unwrap(), requests)
}

fn refusal(status: u16, code: &str) -> Value {
    reply(status, json!({"error": {"code": code, "message": "no"}}))
}

fn accepted() -> Value {
    json!({"status": 202, "response_headers": {"azure-asyncoperation": "http://127.0.0.1:1/operation?s=a%2Bb"}})
}

fn recorded(name: &str) -> Option<Vec<Value>> {
    let file = std::fs::read(shared(&format!("cloud-apis/recordings/azure/{name}.json"))?).unwrap();
    serde_json::from_slice::<Value>(&file).unwrap()["exchanges"].as_array().cloned()
}

fn act(client: &Client) -> cloudup_clouds::Result<()> {
    World::block_on(client.act(&Id::new(DISK), None)).map(drop)
}

#[test]
fn links_are_followed_word_for_word_but_only_on_our_own_endpoint() {
    let empty = json!({"value": [], "nextLink": "http://127.0.0.1:1/more?t=a%2Bb"});
    let done = reply(200, json!({"status": "Succeeded"}));
    let replies = vec![
        reply(200, empty),
        reply(200, json!({"value": [1]})),
        accepted(),
        reply(200, json!({"status": "Odd"})),
        done,
    ];
    let (client, requests) = scripted(replies);
    assert_eq!(World::block_on(client.list(&Id::new(DISK), &[])).unwrap(), [1]);
    act(&client).unwrap();
    let requests: Vec<String> = requests.iter().filter(|it| !it.contains(DISK)).collect();
    assert_eq!(
        requests,
        [
            "GET /more?t=a%2Bb +token",
            "GET /operation?s=a%2Bb +token",
            "GET /operation?s=a%2Bb +token"
        ]
    );
}

#[test]
fn a_list_that_cannot_be_read_is_never_an_empty_one() {
    let looping = reply(200, json!({"value": [1], "nextLink": "@/again"}));
    for replies in [
        vec![refusal(404, "SubscriptionNotFound")],
        vec![reply(404, json!("<html>"))],
        vec![reply(200, json!({}))],
        vec![looping.clone(), refusal(404, "ResourceGroupNotFound")],
        vec![looping.clone(), looping],
    ] {
        World::block_on(scripted(replies).0.list(&Id::new(DISK), &[])).unwrap_err();
    }
}

#[test]
fn a_provider_is_registered_when_azure_asks_for_that() {
    let state = |state| reply(200, json!({"registrationState": state}));
    let unregistered = refusal(409, "MissingSubscriptionRegistration");
    let (client, requests) = scripted(vec![
        unregistered,
        state("Registering"),
        state("Registered"),
        reply(200, json!({})),
    ]);
    act(&client).unwrap();
    let register =
        "POST /subscriptions/s/providers/Microsoft.Compute/register?api-version=2024-11-01 +token";
    assert_eq!(requests.iter().nth(1).unwrap(), register);
}

#[test]
fn a_busy_network_is_waited_for() {
    let busy = [
        refusal(409, "AnotherOperationInProgress"),
        refusal(429, "RetryableErrorDueToAnotherOperation"),
    ];
    act(&scripted([&busy[..], &[reply(200, json!({}))]].concat()).0).unwrap();
}

#[test]
fn a_deletion_that_loses_a_race_is_sent_again() {
    let race = "The request failed due to conflict with a concurrent request.";
    let (client, requests) = scripted(vec![
        reply(409, json!({"error": {"code": "Conflict", "message": race}})),
        accepted(),
        reply(200, json!({"status": "Canceled", "error": {"code": "OperationPreempted"}})),
        reply(200, Value::Null),
        refusal(409, "Conflict"),
    ]);
    let delete = || World::block_on(client.delete(&Id::new(DISK)));
    delete().unwrap();
    assert_eq!(requests.try_iter().filter(|it| it.starts_with("DELETE")).count(), 3);
    assert_eq!(delete().unwrap_err().code, "Conflict", "any other conflict lasts");
}

#[test]
fn a_deletion_is_done_only_if_azure_itself_says_that_nothing_is_there() {
    let gone =
        "The provided instanceId 3 is not an active Virtual Machine Scale Set VM instanceId.";
    for (answer, is_done) in [
        (refusal(404, "ResourceGroupNotFound"), true),
        (reply(400, json!({"error": {"code": "InvalidParameter", "message": gone}})), true),
        (refusal(400, "InvalidParameter"), false),
        (reply(404, json!("<html>")), false),
    ] {
        let deleted = World::block_on(scripted(vec![answer.clone()]).0.delete(&Id::new(DISK)));
        assert_eq!(deleted.is_ok(), is_done, "{answer}");
    }
}

#[test]
fn a_preempted_growth_is_sent_again_unless_the_set_has_become_large_enough() {
    let set = |capacity| reply(200, json!({"sku": {"capacity": capacity}}));
    let preempted = json!({"status": "Canceled", "error": {"code": "OperationPreempted"}});
    for (capacity, patches) in [(3, 2), (5, 1), (9, 1)] {
        let first = [set(3), set(3), accepted(), reply(200, preempted.clone())];
        let (client, requests) = scripted([&first[..], &[set(capacity), set(5)]].concat());
        let cluster = Cluster {
            name: "c".into(),
            id: "id".into(),
            prefix: "c".into(),
            group: Id::new("/subscriptions/s/resourceGroups/g"),
            existing_networks: Vec::new(),
            region: None,
            is_being_deleted: false,
        };
        World::block_on(ScaleSet::grow(&Azure::new(client, cluster), "nodes", 2)).unwrap();
        assert_eq!(requests.try_iter().filter(|it| it.starts_with("PATCH")).count(), patches);
    }
}

#[test]
fn an_internal_networking_error_is_tried_again() {
    let failed = json!({"status": "Failed", "error": {"code": "NetworkingInternalOperationError"}});
    act(&scripted(vec![accepted(), reply(200, failed), reply(200, json!({}))]).0).unwrap();
}

/// The sandbox lets only tokens that start with `issued-` expire.
const AZURE_CLI: &str = r#"#!/bin/sh
echo login >> "$HOME/logins"
echo '{"accessToken": "issued-'$$'", "tokenType": "Bearer", "expires_on": 4102444800}'
"#;

#[test]
fn a_token_that_expires_during_an_apply_is_renewed() {
    let (world, text) = (World::new(), manifests("minSize: 2"));
    fs::set_permissions(world.write("bin/az", AZURE_CLI), fs::Permissions::from_mode(0o755))
        .unwrap();
    world.write("cluster.yaml", &text);
    let faults = Faults { rate: 0.1, kinds: vec![Fault::ExpiredToken], ..Faults::default() };
    world.sandbox.set_faults(faults);
    let mut command = world.command("update cluster -f cluster.yaml --yes");
    Run::of(command.env_remove("AZURE_ACCESS_TOKEN").env("PATH", world.path("bin"))).ok();

    assert!(world.sandbox.requests().iter().any(|it| it.status == 401));
    assert!(fs::read_to_string(world.path("logins")).unwrap().lines().count() > 1);
    world.update(&text, "--detailed-exitcode").ok();
}

#[test]
fn a_boot_log_is_fetched_without_the_token() {
    let links = reply(200, json!({"serialConsoleLogBlobUri": "@/log?sig=x"}));
    let (client, requests) = scripted(vec![
        links,
        reply(503, Value::Null),
        reply(200, json!("booted")),
        refusal(409, "OperationNotAllowed"),
    ]);
    let log = || World::block_on(client.boot_log(&Id::new(DISK))).unwrap();
    assert_eq!([log(), log()], [Some("booted".to_owned()), None]);
    assert_eq!(requests.iter().nth(1).unwrap(), "GET /log?sig=x");
}

#[test]
fn recorded_errors_are_repeated_only_if_they_can_pass() {
    let Some(exchanges) = recorded("errors") else { return };
    for exchange in exchanges.into_iter().filter(|it| it["response_body"].is_object()) {
        let error = exchange["response_body"]["error"].clone();
        let operation = (exchange["status"] == 200).then(accepted);
        let replies = operation.into_iter().chain([exchange, reply(200, json!({}))]);
        let expected = match error["code"].as_str().unwrap() {
            "PrincipalNotFound"
            | "ResourceReadFailed"
            | "InternalExecutionError"
            | "MultipleErrorsOccurred" => None,
            "ResourceNotFound" | "ResourceGroupNotFound" | "NotFound" => Some(Class::NotFound),
            "AuthorizationFailed" => Some(Class::Denied),
            _ => Some(Class::Permanent),
        };
        let failure = act(&scripted(replies.collect()).0).err();
        assert_eq!(failure.as_ref().map(|it| it.class), expected, "{error}");
        assert!(
            failure.is_none_or(|it| it.message.contains(error["message"].as_str().unwrap().trim()))
        );
    }
}

#[test]
fn recorded_writes_are_followed_to_their_end_and_no_further() {
    for (name, exchanges) in [
        // A reply that says Succeeded, and still has an operation.
        ("loadbalancer-internal", 5..8),
        ("vmss-spot", 4..7),
        // A Location that is no operation.
        ("identity-crud", 1..2),
        // Only a Location.
        ("identity-crud", 5..8),
    ] {
        let Some(recording) = recorded(name) else { return };
        let (client, requests) = scripted(recording[exchanges.clone()].to_vec());
        act(&client).unwrap();
        assert_eq!(requests.try_iter().count(), exchanges.len(), "{name}");
    }
}
