use super::*;

const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILM+rvN+ot98qgEN796jTiQfZfG1KaT0PtFDJ/XFSqti user@example.com";

/// The script is kops's usual path, and `kops` in it is a link to cloudup.
#[test]
fn a_kops_script_runs_with_only_the_program_changed() {
    const SCRIPT: &str = r#"
export KOPS_STATE_STORE=file://$HOME/store KOPS_CLUSTER_NAME=simple.k8s.local
kops create cluster simple.k8s.local --zones us-central1-a,us-central1-b --node-count 3 --project=my-project
KUBE_EDITOR="sed -i -E 's/(m..Size): 1/\1: 4/'" kops edit ig nodes-us-central1-b
kops update cluster --yes >/dev/null
kops get ig
kops get instances -o json > instances.json
kops delete cluster --yes >/dev/null
! kops get clusters
"#;
    let world = World::new();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_cloudup"), world.path("kops")).unwrap();
    let before = world.dump();
    let mut shell = world.program("sh");
    shell.env_remove("CLOUDUP_STATE_STORE").args(["-ec", &format!("PATH=$HOME:$PATH{SCRIPT}")]);
    let run = Run::of(&mut shell).ok().says("there are no clusters");
    assert_eq!(
        run.stdout,
        "\
NAME                         ROLE          MACHINETYPE  MIN  MAX  ZONES
control-plane-us-central1-a  ControlPlane  e2-medium    1    1    us-central1-a
nodes-us-central1-a          Node          e2-medium    2    2    us-central1-a
nodes-us-central1-b          Node          e2-medium    4    4    us-central1-b
"
    );
    let instances = fs::read_to_string(world.path("instances.json")).unwrap();
    assert_eq!(instances.matches("UpToDate").count(), 7, "{instances}");
    assert_eq!(world.dump(), before);
}

#[test]
fn create_cluster_lays_out_groups_as_kops_does() {
    let world = World::new();
    let flags = "--zones us-central1-a,us-central1-b,us-central1-c --master-count=3 --node-count 4 \
                 --node-size n2-standard-4 -t private --bastion --project my-project --dry-run -o json";
    let all = world.run(&format!("create cluster {NAME} {flags}")).ok().json();
    let group = |it: &serde_json::Value| {
        format!("{} {}", it["metadata"]["name"].as_str().unwrap(), it["spec"]["minSize"])
    };
    let groups: Vec<_> = all.as_array().unwrap()[1..].iter().map(group).collect();
    let zones = |role, sizes: [u8; 3]| {
        ["a", "b", "c"]
            .into_iter()
            .zip(sizes)
            .map(move |(zone, size)| format!("{role}-us-central1-{zone} {size}"))
    };
    let expected = ["bastions 1".to_owned()]
        .into_iter()
        .chain(zones("control-plane", [1; 3]))
        .chain(zones("nodes", [2, 1, 1]));
    assert_eq!(groups, expected.collect::<Vec<_>>());
    assert_eq!(all[7]["spec"]["machineType"], "n2-standard-4");
    assert!(!world.path("state").exists());
}

#[test]
fn a_cluster_made_from_flags_builds_on_every_cloud() {
    let world = World::new();
    world.write("key.pub", KEY);
    let azure =
        "--zones eastus-1,eastus-2 --azure-subscription-id 00000000-0000-0000-0000-000000000001";
    for (name, flags) in [("a.k8s.local", "--cloud linode --zones us-ord"), ("b.k8s.local", azure)]
    {
        world.run(&format!("create cluster {name} {flags} --ssh-public-key key.pub --yes")).ok();
        world.run(&format!("update cluster {name} --detailed-exitcode")).ok();
    }
}

#[test]
fn create_refuses_what_exists_and_replace_what_does_not() {
    let world = World::new();
    world.write("all.yaml", manifests(&world));
    world.run("replace -f all.yaml").fails("--force");
    world.run("create -f all.yaml").ok();
    world.run("create -f all.yaml").fails("already exists");
    world.run(CREATE).fails("already exists");
    world.write("all.yaml", manifests(&world).replace(NODES, "batch"));
    world.run("replace -f all.yaml --force=true").ok();
    world.run(&format!("get ig --name {NAME}")).says("batch").says(NODES);
}

#[test]
fn a_cluster_can_be_stored_one_file_at_a_time() {
    let world = World::new();
    for document in manifests(&world).split("---\n") {
        Run::fed(&mut world.command("create -f -"), document).ok();
    }
    assert_eq!(world.run(&format!("get all {NAME} -o yaml")).ok().stdout, manifests(&world));
}

#[test]
fn ssh_keys_are_stored_under_both_spellings() {
    let world = stored();
    world.write("key.pub", KEY);
    for create in ["create sshpublickey", "create secret sshpublickey admin"] {
        world.run(&format!("{create} --name {NAME} -i key.pub")).ok();
        world
            .run(&format!("get sshpublickeys {NAME}"))
            .says("SHA256:UCUiLr7Pjs9wFFJMDByLgc3NrtdU344OgUM45wZPcIQ");
        world.run(&format!("delete sshpublickey {NAME}")).ok();
    }
    world.write("key", "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2");
    let refused = world.run(&format!("create sshpublickey {NAME} -i key")).fails("public key");
    assert!(!refused.stderr.contains("hunter2"));
}

#[test]
fn the_kubeconfig_names_the_default_cluster_but_never_for_deletion() {
    let world = stored();
    world.write(
        ".kube/config",
        format!("current-context: c\ncontexts:\n- {{name: c, context: {{cluster: {NAME}}}}}"),
    );
    world.run("get ig").ok().says(NODES);
    world.run("delete cluster --yes").fails("no cluster is named");
}

#[test]
fn the_store_can_come_from_kopss_settings_file() {
    let world = stored();
    world.write(".kops.yaml", format!("kops_state_store: {}", world.path("state").display()));
    world.run_bare("get clusters").ok().says(NAME);
}

#[test]
fn a_kops_flag_that_cloudup_lacks_says_what_to_use() {
    let world = World::new();
    world.run("delete cluster x --unregister").fails("kops's `--unregister`").fails("state move");
    world.run("toolbox template --template x").fails("kops's `template`");
    world.run("get secrets").fails("never prints secrets");
    world.run("toolbox dump x --dir=/tmp/logs").fails("kops's `--dir`");
}

#[test]
fn deleting_a_group_deletes_its_machines_and_applies_nothing_else() {
    let world = stored();
    world.run(&format!("create ig batch --name {NAME}")).ok();
    world.run(&format!("update cluster {NAME} --yes")).ok();
    world.run(&format!("edit cluster {NAME} --set spec.sshAccess=203.0.113.0/24")).ok();
    let built = world.dump();
    changes_no_cloud(&world, || {
        world.run(&format!("delete ig batch --name {NAME}")).ok().says("preview");
        world
            .run(&format!("delete ig control-plane-us-central1-a --name {NAME} --yes"))
            .fails("no control plane");
    });

    let batch = world.run(&format!("get ig batch --name {NAME} -o yaml")).ok().stdout;
    Run::fed(&mut world.command("delete -f - --yes"), &batch).ok();
    let left = world.dump().to_string();
    assert!(
        built.to_string().contains("batch")
            && !left.contains("batch")
            && !left.contains("203.0.113.0")
    );
    world.run(&format!("get ig batch --name {NAME}")).fails("has no InstanceGroup batch");
}

#[test]
fn get_instances_says_why_a_machine_is_stale_and_which_are_missing() {
    let world = stored();
    world.run(&format!("update cluster {NAME} --yes")).ok();
    let set = "--set spec.machineType=e2-standard-4,spec.minSize=2,spec.maxSize=2";
    world.run(&format!("edit ig {NODES} --name {NAME} {set}")).ok();
    let run = world.run(&format!("get instances {NAME} --instance-group {NODES} -o json"));
    let instances = run.ok().says("running 1 of 2 machines").json();
    assert_eq!(instances.as_array().unwrap().len(), 1);
    assert_eq!(instances[0]["status"], "NeedsUpdate");
    assert_eq!(instances[0]["changed"][0], "machineType: e2-medium → e2-standard-4");
}

#[test]
fn toolbox_dump_lists_what_a_deletion_would_remove() {
    let world = stored();
    world.run(&format!("update cluster {NAME} --yes")).ok();
    let dump = world.run(&format!("toolbox dump {NAME} -o json")).ok().json();
    let deletion = world.run(&format!("delete cluster {NAME} -o json")).ok().json();
    assert_eq!(dump["resources"].as_array().unwrap().len(), deletion["summary"]["delete"]);
    assert_eq!(dump["instances"].as_array().unwrap().len(), 2);
}

#[test]
fn version_and_completion_need_nothing() {
    let world = World::new();
    assert_eq!(world.run_bare("version --short").ok().stdout.trim(), env!("CARGO_PKG_VERSION"));
    let script = world.run_bare("completion bash").ok().says("--save-plan").stdout;
    Run::fed(world.bare("bash").arg("-n"), &script).ok();
}
