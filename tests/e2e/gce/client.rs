//! The client against scripted replies.

use cloudup_clouds::{
    Class, Environment, Limiters,
    gce::{Client, Policy, Service},
};
use serde_json::{Value, json};

use crate::harness::{
    World,
    scripted::{reply, serve},
};

const ACCOUNT: &str = "projects/p/serviceAccounts/a";

fn iam(statuses: &[u16]) -> Client {
    let (url, _) = serve(statuses.iter().map(|status| reply(*status, json!({}))).collect());
    let variables = [("GOOGLE_IAM_CUSTOM_ENDPOINT", &*url), ("GOOGLE_OAUTH_ACCESS_TOKEN", "t")];
    Client::new(&Environment::from_iter(variables), &Limiters::default()).unwrap()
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
