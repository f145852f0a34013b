//! Service accounts, their roles, and the join secret.

use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_clouds::{Environment, Limiters, gce::Client};
use cloudup_tasks::gce::{Identity, Instance, Project, Reach};

use super::*;

const POLICY: &str = "/v1/projects/my-project";

fn bindings(world: &World, resource: &str) -> Vec<Value> {
    list(&world.dump()["gce"][format!("{resource}:policy")]["bindings"]).to_vec()
}

fn roles(world: &World, resource: &str, member: &str) -> Vec<String> {
    let has_member = |it: &&Value| list(&it["members"]).iter().any(|it| text(it).contains(member));
    let all = bindings(world, resource);
    let mut roles: Vec<_> =
        all.iter().filter(has_member).map(|it| text(&it["role"]).into()).collect();
    roles.sort();
    roles
}

fn bind(world: &World, binding: Value) {
    let read = json!({"options": {"requestedPolicyVersion": 3}});
    let mut policy = world.api("POST", &format!("{POLICY}:getIamPolicy"), read);
    policy["bindings"] = list(&policy["bindings"]).iter().cloned().chain([binding]).collect();
    policy["version"] = 3.into();
    world.api("POST", &format!("{POLICY}:setIamPolicy"), json!({"policy": policy}));
}

fn secret(world: &World) -> String {
    format!("projects/my-project/secrets/{}", last(&world.one("secrets", "join")["name"]))
}

fn readers(world: &World) -> Value {
    let policy = world.api("GET", &format!("/v1/{}:getIamPolicy", secret(world)), json!(null));
    assert_eq!(list(&policy["bindings"]).len(), 1);
    policy["bindings"][0]["members"].clone()
}

#[test]
fn nodes_may_read_the_join_token_and_nothing_else_and_no_machine_description_holds_it() {
    let world = World::new();
    world.converge(&small());
    let account = &world.one("instanceTemplates", "nodes")["properties"]["serviceAccounts"][0];
    assert_eq!(readers(&world), json!([format!("serviceAccount:{}", text(&account["email"]))]));
    assert_eq!(roles(&world, "projects/my-project", "-node@"), [""; 0]);
    let version =
        world.api("GET", &format!("/v1/{}/versions/latest:access", secret(&world)), json!(null));
    let token = BASE64_STANDARD.decode(text(&version["payload"]["data"])).unwrap();
    let token = String::from_utf8(token).unwrap();
    assert_eq!(token.len(), 23);
    assert!(!world.dump().to_string().contains(&token));
}

#[test]
fn the_control_plane_loses_the_roles_that_it_no_longer_needs() {
    let world = World::new();
    world.converge(&cluster(""));
    let compute =
        |roles: &[&str]| Vec::from_iter(roles.iter().map(|it| format!("roles/compute.{it}")));
    let all = ["instanceAdmin.v1", "loadBalancerAdmin", "securityAdmin", "storageAdmin", "viewer"];
    assert_eq!(roles(&world, "projects/my-project", "-control@"), compute(&all));
    let nodes = world.one("serviceAccounts", "-node@");
    assert_eq!(roles(&world, text(&nodes["name"]), "-control@"), ["roles/iam.serviceAccountUser"]);
    world.converge(&cluster("cloudConfig: {gcpPDCSIDriver: {enabled: false}}"));
    let fewer = ["loadBalancerAdmin", "securityAdmin", "viewer"];
    assert_eq!(roles(&world, "projects/my-project", "-control@"), compute(&fewer));
    assert_eq!(roles(&world, text(&nodes["name"]), "-control@"), [""; 0]);
}

#[test]
fn other_peoples_bindings_survive_and_a_cluster_can_be_made_again_under_its_name() {
    let world = World::new();
    let condition =
        json!({"title": "soon", "expression": "request.time < timestamp('2040-01-01T00:00:00Z')"});
    bind(
        &world,
        json!({"role": "roles/compute.viewer", "members": ["user:a@example.com"], "condition": condition}),
    );
    let before = bindings(&world, "projects/my-project");
    for _ in 0..2 {
        world.converge(&cluster(""));
        assert!(roles(&world, "projects/my-project", "-control@").len() > 1);
        let member =
            format!("serviceAccount:{}", text(&world.one("serviceAccounts", "-control@")["email"]));
        bind(&world, json!({"role": "roles/logging.logWriter", "members": [member]}));
        world.update(&cluster(""), "--detailed-exitcode").ok();
        world.delete();
        assert_eq!(bindings(&world, "projects/my-project"), before);
    }
}

#[test]
fn with_a_given_account_none_is_made_and_the_projects_policy_is_not_even_read() {
    let world = World::new();
    let manifests = cluster("cloudConfig: {gceServiceAccount: default}") + &group("nodes", NODES);
    let requests = world.requests_during(|| world.converge(&manifests));
    let is_iam = |path: &str| path.contains("serviceAccounts") || path.contains("my-project:");
    assert!(!requests.iter().any(|request| is_iam(&request.path)));
    let default =
        world.compute("GET", "projects/my-project", json!(null))["defaultServiceAccount"].clone();
    assert!(machines(&world, 3).iter().all(|it| it["serviceAccounts"][0]["email"] == default));
    assert_eq!(readers(&world), json!([format!("serviceAccount:{}", text(&default))]));
}

#[test]
fn another_account_rolls_the_machines_which_keep_their_roles_until_then() {
    let world = World::new();
    world.converge(&(cluster("") + &group("nodes", NODES)));
    machines(&world, 3);
    let before = roles(&world, "projects/my-project", "-control@");
    let given = cluster("cloudConfig: {gceServiceAccount: default}") + &group("nodes", NODES);
    world.update(&given, "--yes").ok().says("3 machines to roll");
    assert_eq!(roles(&world, "projects/my-project", "-control@"), before);
    world.run("rolling-update cluster demo.k8s.local --yes").ok();
    assert_eq!(roles(&world, "projects/my-project", "-control@"), [""; 0]);
    assert_eq!(world.plan(&given).actions(), [""; 0]);
}

#[test]
fn a_held_groups_own_account_may_read_the_join_token_until_it_is_pruned() {
    let world = World::new();
    let own = "minSize: 1, gce: {serviceAccount: {email: default}}";
    world.converge(&(cluster("") + &group("own", own)));
    machines(&world, 2);
    for (flags, count) in [("--yes", 2), ("--yes --prune", 1)] {
        world.update(&cluster(""), flags).ok();
        assert_eq!(list(&readers(&world)).len(), count);
    }
}

/// Through the library, because the command that reads them goes on to dial the machine.
#[test]
fn a_machines_host_keys_are_empty_until_it_publishes_them() {
    let world = World::new();
    world.converge(&cluster(""));
    let machine = world.one("instances", "control");
    let environment: Environment = world.sandbox.variables().into_iter().collect();
    let client = Client::new(&environment, &Limiters::default()).unwrap();
    let project = Project::new(
        client,
        "my-project".into(),
        Identity::default(),
        Reach::default(),
        environment,
    );
    let name = project.name_at(&machine["selfLink"]);
    let keys = || World::block_on(Instance::host_keys(&project, &name)).unwrap();
    assert_eq!(keys(), [""; 0]);
    let attributes = format!("/sandbox/gce/{}/guestAttributes", path(&machine["selfLink"]));
    world.api("PUT", &attributes, json!({"hostkeys/ssh-ed25519": "AAAA", "other/key": "value"}));
    assert_eq!(keys(), ["ssh-ed25519 AAAA"]);
}
