//! The client against scripted replies.

use std::{sync::mpsc::Receiver, time::Duration};

use cloudup_api::limits;
use cloudup_clouds::{
    Class, Environment, Limiters,
    gce::{Client, Method, Policy, Query, Service},
};
use serde_json::{Value, json};

use crate::harness::{
    World,
    scripted::{outage, refuse_connections, reply, serve, silence},
};

const ACCOUNT: &str = "projects/p/serviceAccounts/a";
const NETWORKS: &str = "projects/p/global/networks";

fn client_of(url: &str) -> Client {
    let endpoints = ["GOOGLE_IAM_CUSTOM_ENDPOINT", "GOOGLE_COMPUTE_CUSTOM_ENDPOINT"];
    let variables = endpoints.into_iter().map(|name| (name, url));
    let environment = Environment::from_iter(variables).with("GOOGLE_OAUTH_ACCESS_TOKEN", "t");
    Client::new(&environment, &Limiters::default()).unwrap()
}

fn scripted(replies: Vec<Value>) -> (Client, Receiver<String>) {
    let (url, requests) = serve(replies);
    (client_of(&url), requests)
}

fn operation(status: &str) -> Value {
    reply(200, json!({"status": status, "selfLink": "projects/p/global/operations/o"}))
}

fn insert(client: &Client) -> cloudup_clouds::Result<Value> {
    World::block_on(client.call(Method::POST, NETWORKS, &json!({})))
}

fn iam(statuses: &[u16]) -> Client {
    scripted(statuses.iter().map(|status| reply(*status, json!({}))).collect()).0
}

#[test]
fn a_new_account_that_iam_cannot_see_yet_is_waited_for() {
    World::block_on(iam(&[404, 403, 200]).new_account(ACCOUNT)).unwrap();

    let edit = |policy: &mut Policy| drop(policy.0.insert("bindings".into(), Value::Null));
    let write = |is_new| {
        World::block_on(iam(&[403, 404, 200, 200]).edit_policy(Service::Iam, ACCOUNT, is_new, edit))
    };
    write(true).unwrap();
    assert_eq!(write(false).unwrap_err().class, Class::Denied);
}

#[test]
fn an_outage_is_waited_out_once_the_endpoint_has_answered() {
    let (client, _) = scripted(vec![operation("RUNNING"), outage(5), operation("DONE")]);
    assert_eq!(insert(&client).unwrap()["status"], "DONE");
}

#[test]
fn an_endpoint_that_has_never_answered_is_not_waited_for() {
    let closed = refuse_connections(([127, 0, 0, 1], 0).into());
    let error =
        insert(&client_of(&format!("http://{}", closed.local_addr().unwrap()))).unwrap_err();
    let message = error.to_string();
    assert!(message.starts_with("no answer from") && !message.contains("gave up"), "{message}");
}

#[test]
fn a_write_that_hangs_is_abandoned_and_sent_again_with_the_same_id() {
    let (client, requests) = scripted(vec![silence(), operation("DONE")]);
    let request = client.request(Service::Compute, Method::POST, NETWORKS);
    World::block_on(client.operate(&request.timeout(Duration::from_secs(3)))).unwrap();
    let requests: Vec<String> = requests.try_iter().collect();
    assert!(requests[0].contains("requestId="), "{requests:?}");
    assert_eq!(requests[0], requests[1]);
}

#[test]
fn waits_that_a_proxy_cuts_short_do_not_fail_an_operation() {
    let (cut, running) = (reply(504, json!("<html>")), operation("RUNNING"));
    let (client, requests) =
        scripted(vec![running.clone(), cut.clone(), running, cut, operation("DONE")]);
    insert(&client).unwrap();
    let wait = "POST /projects/p/global/operations/o/wait +token";
    let read = "GET /projects/p/global/operations/o +token";
    assert_eq!(requests.try_iter().skip(1).collect::<Vec<_>>(), [wait, read, wait, read]);
}

#[test]
fn the_most_machines_that_manifests_may_ask_for_can_be_listed() {
    let zone = "https://www.googleapis.com/compute/v1/projects/p/zones/us-central1-a";
    let machine = json!({
        "id": "1234567890123456789",
        "selfLink": format!("{zone}/instances/nodes-12345678-abcd"),
        "machineType": format!("{zone}/machineTypes/e2-standard-4"),
        "status": "RUNNING",
        "labels": {"cluster": "big-12345678", "id": "0123456789ab", "roll": "v1", "template": "t"},
        "networkInterfaces": [{"networkIP": "10.0.0.2", "accessConfigs": [{"natIP": "192.0.2.1"}]}],
    });
    let (items, last) = (json!(vec![machine; 500]).to_string(), limits::MACHINES / 500);
    let page = |number| {
        let token = if number == last { String::new() } else { format!("after-{number}") };
        reply(200, format!(r#"{{"nextPageToken":"{token}","items":{items}}}"#).into())
    };
    let (client, _) = scripted((1..=last).map(page).collect());
    let listed = World::block_on(client.list("projects/p/zones/z/instances", Query::default()));
    assert_eq!(listed.unwrap().len(), limits::MACHINES as usize);
}
