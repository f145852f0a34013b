//! `check`, and unsupported fields.

use std::fs;

use cloudup_api::Cloud;

use super::cluster_on;
use crate::harness::{World, edited, project, shared};

#[test]
fn examples_and_kops_own_manifests_pass_with_no_credentials_request_or_file() {
    let world = World::new();
    let folders = ["kops-manifests", "benchmark"].into_iter().filter_map(shared);
    let entries = folders.chain([project("examples")]).flat_map(|it| fs::read_dir(it).unwrap());
    let files = entries.map(|entry| entry.unwrap().path());
    for file in files.filter(|it| it.extension().is_some_and(|it| it == "yaml")) {
        // The largest only repeats the groups of the next largest.
        if !file.ends_with("gce-1000.yaml") {
            world.run_bare(&format!("check -f {}", file.display())).ok().says(" is valid: ");
        }
    }
    assert!(world.sandbox.requests().is_empty());
    assert_eq!(fs::read_dir(world.path("")).unwrap().count(), 0);
}

#[test]
fn check_knows_the_limits_that_only_a_builder_can_measure() {
    let world = World::new();
    let file = format!("  fileAssets: [{{name: big, content: {}}}]\n", "x".repeat(300_000));
    world.write("big.yaml", cluster_on(Cloud::Gce) + &file);
    world.run_bare("check -f big.yaml").fails("its user data can reach");
}

#[test]
fn problems_in_several_files_come_together_before_any_request() {
    let world = World::new();
    let text = cluster_on(Cloud::Gce);
    let (cluster, groups) = text.split_once("---\n").unwrap();
    world.write("all/cluster.yaml", edited(cluster, "kubernetesApiAccess", "kubernetesAPIAccess"));
    world.write("all/groups.yml", edited(groups, "minSize: 2", "minSize: 4"));
    for command in ["check", "update cluster --yes", "create", "replace --force"] {
        let run = world.run(&format!("{command} -f all"));
        run.fails("all/cluster.yaml:9: spec.kubernetesAPIAccess: unknown field")
            .fails("all/groups.yml:15: spec.minSize: 4 is above maxSize");
    }
    assert!(world.sandbox.requests().is_empty());
}

#[test]
fn an_unsupported_field_stops_an_apply_until_it_is_acknowledged() {
    let world = World::new();
    let text = cluster_on(Cloud::Gce) + "  tenancy: dedicated\n";
    world.update(&text, "").ok().says("cluster.yaml:34: spec.tenancy");
    world.update(&text, "--yes").fails("spec.ignoreUnsupported");
    world.run("check -f cluster.yaml").fails("spec.tenancy");
    world.run("check -f cluster.yaml --ignore-unsupported").ok().says("spec.tenancy");
    assert!(world.sandbox.requests().iter().all(|request| !request.write));

    let text = edited(&text, "  api:", "  ignoreUnsupported: [spec.tenancy]\n  api:");
    assert!(!world.converge(&text).stderr.contains("tenancy"));
}

#[test]
fn explain_describes_a_field_and_suggests_one() {
    let world = World::new();
    world.run_bare("explain instancegroup.spec.gce").ok().says("shieldedVM <object>");
    world.run_bare("explain ig.spec.gcp").fails("did you mean instancegroup.spec.gce?");
    let schema = world.run_bare("explain -o json-schema").ok().stdout;
    assert_eq!(schema, fs::read_to_string(project("docs/cloudup.schema.json")).unwrap());
}

#[test]
fn every_command_that_reads_a_manifest_refuses_a_misspelt_field_or_a_placeholder() {
    let (world, text) = (World::new(), cluster_on(Cloud::Gce));
    let helps = crate::manual::helps(&world, "");
    let readers = Vec::from_iter(helps.iter().filter(|(_, help)| help.contains("--filename")));
    assert!(readers.len() >= 10);
    for (from, to, words) in [
        ("minSize", "minSise", "did you mean spec.minSize?"),
        ("minSize: 2", "minSize: ${COUNT}", "${COUNT} is an unrendered"),
    ] {
        world.write("cluster.yaml", edited(&text, from, to));
        for (command, _) in &readers {
            world.run(&format!("{command} -f cluster.yaml")).fails("cluster.yaml:30:").says(words);
        }
    }
    assert!(world.sandbox.requests().is_empty() && !world.path("state").exists());
}
