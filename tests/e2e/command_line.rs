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
    world.run("update my.k8s.local").fails("after 'update' comes: cluster");
    world.run("create --sandbox").fails("give cluster, instancegroup");
    world
        .run("create cluster my.k8s.local --cloud linode --zones us-nowhere --yes")
        .fails("start again after `cloudup delete cluster my.k8s.local --yes`");
}

/// Runs a line in a shell that has no credentials and no state store.
fn typed(world: &World, line: &str) -> Run {
    let script = format!("cloudup() {{ \"$0\" \"$@\"; }}\n{line}");
    Run::of(world.bare("sh").args(["-c", &script, env!("CARGO_BIN_EXE_cloudup")]))
}

/// The commands that a run suggests, in backticks or on lines of their own.
fn hints(run: &Run) -> Vec<&str> {
    let parts = run.stderr.split(['`', '\n']).map(str::trim_start);
    parts.filter(|part| part.starts_with("cloudup ")).collect()
}

#[test]
fn a_pasted_hint_acts_on_the_same_cluster() {
    let world = World::new();
    let run = |line: &str| typed(&world, &format!("cloudup {line} --sandbox --state \"it's $ a\""));
    let paste = |run: Run| typed(&world, hints(&run).last().unwrap()).ok();
    let create = "create cluster --cloud linode --zones us-ord";
    // The kubeconfig's current context is now the wrong cluster.
    run(&format!("{create} other.k8s.local --yes")).ok();

    paste(run(&format!("{create} my.k8s.local"))).says("Cluster my.k8s.local");
    paste(run("export kubeconfig my.k8s.local")).says("Applied");
    paste(run("get all typo.k8s.local")).says("other.k8s.local");
    paste(run("rollback my.k8s.local --to 9")).says("create cluster");
    run("edit ig nodes-us-ord --name my.k8s.local --set spec.machineType=g6-standard-4").ok();
    let early = run("rolling-update cluster my.k8s.local");
    assert_eq!(hints(&early).len(), 3, "{early}");
    typed(&world, hints(&early)[0]).ok().says("1 machine to roll");
    paste(typed(&world, hints(&early)[1])).says("NeedsUpdate");
    paste(run("delete instance typo --name my.k8s.local")).says("g6-standard-4");
}

#[test]
fn a_hint_names_the_store_that_the_manifests_chose() {
    let world = World::new();
    let store = world.path("store");
    let spec = format!("spec:\n  configBase: {}/demo.k8s.local\n  cloudProvider", store.display());
    let manifests = edited(&example("multi-cloud.yaml"), "spec:\n  cloudProvider", &spec);
    world.write("cluster.yaml", manifests);
    let hint = format!("cloudup update cluster demo.k8s.local --state {}\n", store.display());
    world.run_bare("create -f cluster.yaml").ok().says(&hint);
}

#[test]
fn a_hint_holds_no_credentials_and_a_users_text_is_no_hint() {
    let world = World::new();
    let run = world.run("update cluster --state s3://key:hunter2@bucket");
    assert_eq!(hints(&run), ["cloudup get clusters --state URL"]);
    world.write("cluster.yaml", example("multi-cloud.yaml"));
    let run = world.run("create -f cluster.yaml --api-server https://me:hunter2@127.0.0.1");
    assert_eq!(hints(&run), ["cloudup update cluster demo.k8s.local --api-server URL"]);

    let size = "maxSize: 'help: `cloudup backup`'";
    let manifests = edited(&example("multi-cloud.yaml"), "maxSize: 6", size);
    world.update(&manifests, "--sandbox").fails("`cloudup backup`");
}

#[test]
fn a_group_without_its_machines_is_not_called_ready() {
    let world = World::new();
    world.converge(&example("multi-cloud.yaml"));
    world.run("edit ig edge --name demo.k8s.local --set spec.minSize=3,spec.maxSize=3").ok();
    let table = world.run("rolling-update cluster demo.k8s.local").ok().stdout;
    let incomplete = table.lines().filter(|row| row.contains("Incomplete"));
    assert_eq!(incomplete.filter_map(|row| row.split(' ').next()).collect::<Vec<_>>(), ["edge"]);
}
