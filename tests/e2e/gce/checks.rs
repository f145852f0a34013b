//! What is found out before anything is spent, and what is said when Google refuses.

use super::*;
use crate::harness::edited;

#[test]
fn everything_that_does_not_exist_is_reported_together_with_its_place() {
    let world = World::new();
    let cases = [
        ("zones: [us-central1-z]", "there is no zone us-central1-z"),
        ("machineType: e2-standard-3", "there is no machine type e2-standard-3"),
        ("image: ubuntu-os-cloud/ubuntu-2404-nobel-amd64-v20260101", "there is no image"),
        (
            "rootVolumeSize: 10, gce: {disks: [{name: a, size: 5, image: debian-cloud/family/debian-12}]}",
            "5 GB cannot hold",
        ),
        (
            "machineType: t2a-standard-2, image: debian-cloud/family/debian-12",
            "this image is for X86_64",
        ),
        ("gce: {targetPools: [none]}", "there is no target pool us-central1/none"),
        (
            "gce: {serviceAccount: {email: nobody-here@my-project.iam.gserviceaccount.com}}",
            "no service account",
        ),
    ];
    let groups = cases.iter().enumerate().map(|(at, (spec, _))| group(&format!("g{at}"), spec));
    let manifests = cluster("") + &groups.collect::<String>();
    let writes = world.writes_during(|| {
        let refusal = world.update(&manifests, "--yes").exits(1);
        for (_, error) in cases {
            let line = refusal.stderr.lines().find(|line| line.contains(error));
            assert!(line.is_some_and(|line| line.contains("cluster.yaml:")), "{error}: {refusal}");
        }
    });
    assert!(writes.is_empty());
}

#[test]
fn a_misspelt_region_is_reported_with_its_place_and_strands_nothing() {
    let world = World::new();
    let misspelt = small().replace("us-central1", "us-centrl1");
    world.update(&misspelt, "--yes").fails("there is no region us-centrl1").says("cluster.yaml:");
    world.converge(&small());
}

#[test]
fn labels_that_google_cannot_take_are_refused() {
    let world = World::new();
    for (labels, error) in
        [("{a.b: x, a/b: y}", "both become a-b"), ("{cloudup-id: x}", "cannot be a label")]
    {
        world.update(&cluster(&format!("cloudLabels: {labels}")), "").fails(error);
    }
}

#[test]
fn a_quota_that_the_plan_would_pass_is_a_warning_and_one_that_it_fills_is_none() {
    let world = World::new();
    world.arrange(json!({"quotas": {"CPUS": 6}}));
    assert_eq!(world.converge(&small()).json()["warnings"], json!([]));
    machines(&world, 3);
    assert_eq!(world.plan(&small()).json()["warnings"], json!([]));
    let larger = edited(&small(), NODES, "minSize: 4");
    world.plan(&larger).says("4 more of the quota CPUS in us-central1, where 6 of 6 are in use");
}

#[test]
fn a_group_that_gets_no_machines_shows_googles_reason_with_zone_and_type() {
    let world = World::new();
    world.arrange(json!({"stockOut": ["us-central1-b"]}));
    let sized =
        |size| cluster("") + &group("nodes", &format!("minSize: {size}, zones: [us-central1-b]"));
    for size in [1, 2] {
        let run = world.update(&sized(size), "--yes").fails("e2-medium in us-central1-b");
        run.says("ZONE_RESOURCE_POOL_EXHAUSTED");
    }
    for command in ["get instances", "update cluster", "update cluster --yes"] {
        let run = world.run(&format!("{command} --name demo.k8s.local")).ok();
        run.says("e2-medium in us-central1-b").says("ZONE_RESOURCE_POOL_EXHAUSTED");
    }
    world.arrange(json!({}));
    machines(&world, 3);
    let requests = world.requests_during(|| world.converge(&sized(3)));
    assert!(requests.iter().all(|it| !it.path.ends_with("listManagedInstances")));
}

#[test]
fn a_refused_request_fails_once_in_googles_words_and_a_rerun_finishes() {
    let world = World::new();
    world.arrange(json!({"denied": ["compute.instanceTemplates.create"]}));
    let apply = || world.update(&small(), "--yes").fails("compute.instanceTemplates.create");
    let writes = world.writes_during(apply);
    assert_eq!(writes.iter().filter(|it| it.path.ends_with("/instanceTemplates")).count(), 1);
    world.arrange(json!({}));
    assert_eq!(
        world.converge(&small()).actions(),
        ["create gce.InstanceTemplate", "create gce.Mig"]
    );
}

#[test]
fn a_list_that_fails_is_an_error_and_never_an_empty_list() {
    let world = World::new();
    world.converge(&small());
    world.arrange(json!({"denied": ["compute.instances.list"]}));
    assert!(
        world
            .writes_during(|| world.update(&small(), "--yes").fails("compute.instances.list"))
            .is_empty()
    );
}

#[test]
fn phases_build_the_network_then_security_then_the_rest() {
    let world = World::new();
    world.update(&small(), "--yes --phase network").ok();
    assert_eq!((world.all("subnetworks").len(), world.all("firewalls").len()), (1, 0));
    world.update(&small(), "--yes --phase security").ok();
    assert!(!world.all("firewalls").is_empty() && world.all("instances").is_empty());
    world.update(&small(), "--yes --phase cluster").ok();
    world.update(&small(), "--detailed-exitcode").ok();
}

#[test]
fn a_team_without_rights_to_firewalls_can_leave_them_to_others() {
    let world = World::new();
    world.arrange(json!({"denied": ["compute.firewalls.list", "compute.firewalls.create"]}));
    world.update(&small(), "--yes").fails("compute.firewalls.list");
    world.update(&small(), "--yes --lifecycle-overrides FirewallRule=Ignore").ok();
    machines(&world, 3);
}
