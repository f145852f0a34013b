//! What holds for the command line before any cloud is asked.

use crate::harness::{Run, World, edited, example};

#[test]
fn a_usage_error_exits_with_one() {
    World::new().run("update cluster --no-such-flag").fails("--no-such-flag");
}

#[test]
fn all_errors_are_reported_with_their_lines_before_any_request() {
    let world = World::new();
    let manifests = edited(&example("multi-cloud.yaml"), "minSize: 1", "minSise: 1");
    let manifests = edited(&manifests, "maxSize: 6", "maxSize: many");
    let line_of = |text: &str| manifests.lines().position(|line| line.contains(text)).unwrap() + 1;
    let requests = world.requests_during(|| {
        world
            .update(&manifests, "--yes")
            .fails(&format!("cluster.yaml:{}", line_of("minSise")))
            .fails(&format!("cluster.yaml:{}", line_of("many")))
            .fails("minSize")
    });
    assert!(requests.is_empty());
}

#[test]
fn an_empty_pipe_does_not_stand_for_the_stored_manifests() {
    let world = World::new();
    Run::fed(&mut world.command("update cluster demo.k8s.local -f - --yes"), "")
        .fails("no manifest");
}

#[test]
fn a_name_that_the_manifests_contradict_is_refused() {
    World::new()
        .update(&example("multi-cloud.yaml"), "other.k8s.local")
        .fails("describes demo.k8s.local");
}

#[test]
fn applying_without_a_state_store_says_how_to_choose_one() {
    let world = World::new();
    world.write("cluster.yaml", example("multi-cloud.yaml"));
    world.run_bare("update cluster -f cluster.yaml --yes").fails("--state").fails("--sandbox");
}

#[test]
fn a_sandbox_cluster_never_takes_a_real_ones_place_in_the_kubeconfig() {
    let world = World::new();
    let real = "apiVersion: v1\nkind: Config\ncurrent-context: my.k8s.local\n";
    let path = world.write(".kube/config", real);
    world
        .run_bare("create cluster my.k8s.local --cloud linode --zones us-ord --sandbox --yes")
        .ok();
    world.run_bare("export kubeconfig --admin --sandbox").ok().says("sandbox/kubeconfig");
    assert_eq!(std::fs::read_to_string(path).unwrap(), real);
}

#[test]
fn common_slips_are_answered_with_the_next_step() {
    let world = World::new();
    world.write("cluster.yaml", example("linode.yaml"));
    world.run("update cluster cluster.yaml").fails("-f cluster.yaml");
    world.run("get ig my.k8s.local").fails("--name");
    world.run("validate cluster my.k8s.local --wait 10").fails("10m");
    let create = "create cluster my.k8s.local --project my-project --cloud gce --zones us-central1";
    world.run(create).fails("not a zone");
    world
        .run_bare(&format!("{create}-a --state here --sandbox"))
        .says("cloudup update cluster my.k8s.local --state here --sandbox");
}
