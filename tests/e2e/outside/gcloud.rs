//! Google's own client, against the sandbox in which cloudup has built a cluster.

use serde_json::{Value, json};

use crate::harness::{Run, World, edited, project, shared, tool};

const MANIFESTS: &str = include_str!("../stress/gce.yaml");

fn gcloud(world: &World, arguments: &str) -> Value {
    let base = world.sandbox.url();
    let mut command = world.bare(tool("gcloud"));
    for (name, value) in [
        ("API_ENDPOINT_OVERRIDES_COMPUTE", format!("{base}/compute/v1/").as_str()),
        ("API_ENDPOINT_OVERRIDES_DNS", &format!("{base}/dns/v1/")),
        ("API_ENDPOINT_OVERRIDES_IAM", &format!("{base}/")),
        ("API_ENDPOINT_OVERRIDES_CLOUDRESOURCEMANAGER", &format!("{base}/")),
        ("API_ENDPOINT_OVERRIDES_SECRETMANAGER", &format!("{base}/")),
        ("AUTH_ACCESS_TOKEN", "sandbox"),
        ("CORE_PROJECT", "my-project"),
        ("CORE_CHECK_GCE_METADATA", "false"),
        ("CORE_DISABLE_USAGE_REPORTING", "true"),
        ("CORE_DISABLE_PROMPTS", "1"),
        ("COMPONENT_MANAGER_DISABLE_UPDATE_CHECK", "true"),
        ("SURVEY_DISABLE_PROMPTS", "true"),
    ] {
        command.env(format!("CLOUDSDK_{name}"), value);
    }
    command.env("CLOUDSDK_PYTHON", crate::harness::tools().join("gcloud/bin/python3"));
    let run = Run::of(command.args(arguments.split_whitespace()).arg("--format=json")).ok();
    if run.stdout.is_empty() { Value::Null } else { run.json() }
}

fn name(link: &Value) -> &str {
    link.as_str().unwrap().rsplit('/').next().unwrap()
}

fn each<'a>(list: &'a Value, pointer: &str) -> Vec<&'a str> {
    let items = list.as_array().unwrap().iter();
    let mut values: Vec<_> = items.map(|item| name(item.pointer(pointer).unwrap())).collect();
    values.sort_unstable();
    values
}

#[test]
#[ignore = "needs tests/tools/install"]
fn gcloud_shows_what_the_manifests_asked_for() {
    let world = World::new();
    world.converge(MANIFESTS);
    let machines = gcloud(&world, "compute instances list");
    assert_eq!(each(&machines, "/machineType"), ["e2-standard-2"; 3]);
    assert_eq!(each(&machines, "/labels/team"), ["platform"; 3]);
    assert_eq!(each(&machines, "/zone"), ["us-central1-a", "us-central1-a", "us-central1-b"]);

    let groups = gcloud(&world, "compute instance-groups managed list");
    let (group, zone) = (name(&groups[0]["name"]), name(&groups[0]["zone"]));
    let group =
        gcloud(&world, &format!("compute instance-groups managed describe {group} --zone {zone}"));
    assert_eq!((&group["targetSize"], &group["status"]["isStable"]), (&json!(1), &json!(true)));

    let rules =
        gcloud(&world, "compute forwarding-rules list --filter loadBalancingScheme=EXTERNAL");
    let records = gcloud(
        &world,
        "dns record-sets list --zone sandbox-example-com --name api.life.example.com. --type A",
    );
    assert_eq!(records[0]["rrdatas"], json!([rules[0]["IPAddress"]]));

    let accounts = gcloud(&world, "iam service-accounts list");
    let policy = gcloud(&world, "projects get-iam-policy my-project").to_string();
    assert!(each(&accounts, "/email").iter().any(|email| policy.contains(email)), "{policy}");
    assert_eq!(each(&gcloud(&world, "secrets list"), "/name").len(), 1);
}

#[test]
#[ignore = "needs tests/tools/install"]
fn changes_made_with_gcloud_are_drift_and_are_repaired() {
    let world = World::new();
    world.converge(MANIFESTS);
    let ssh = "compute firewall-rules list --filter name~ssh";
    let rules = gcloud(&world, ssh);
    let rule = name(&rules[0]["name"]);
    gcloud(&world, &format!("compute firewall-rules update {rule} --source-ranges 0.0.0.0/0"));
    let groups = gcloud(&world, "compute instance-groups managed list");
    let (group, zone) = (name(&groups[0]["name"]), name(&groups[0]["zone"]));
    gcloud(
        &world,
        &format!("compute instance-groups managed resize {group} --zone {zone} --size 0"),
    );

    assert_eq!(world.converge(MANIFESTS).actions(), ["update gce.Firewall", "update gce.Mig"]);
    assert_eq!(gcloud(&world, ssh)[0]["sourceRanges"], json!(["203.0.113.0/24"]));
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_network_made_with_gcloud_is_used_and_never_changed() {
    let world = World::new();
    gcloud(&world, "compute networks create shared --subnet-mode custom");
    gcloud(
        &world,
        "compute networks subnets create apps --network shared --region us-central1 --range 10.0.16.0/20",
    );
    let before = world.dump();
    let manifests =
        edited(MANIFESTS, "  subnets:\n  - {", "  networkID: shared\n  subnets:\n  - {id: apps, ");
    let requests = world.requests_during(|| {
        world.converge(&manifests);
        let machines = gcloud(&world, "compute instances list");
        assert_eq!(each(&machines, "/networkInterfaces/0/subnetwork"), ["apps"; 3]);
        world.delete();
    });
    assert!(!requests.iter().any(|it| it.write && it.path.contains("networks")));
    assert_eq!(world.dump(), before);
}

#[test]
#[ignore = "needs tests/tools/install"]
fn the_emulator_answers_recorded_requests_as_google_did() {
    let Some(recordings) = shared("cloud-apis/recordings/gce") else { return };
    let world = World::new();
    let mut replay = world.program("python3");
    Run::of(replay.arg(project("tests/specs/gce_replay.py")).arg(recordings)).ok();
}
