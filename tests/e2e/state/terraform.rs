use std::os::unix::fs::PermissionsExt;

use super::*;

const RENDER: &str = "--target terraform --out infra --yes";

#[test]
fn the_files_are_the_same_each_time_hold_no_token_and_change_no_cloud() {
    let world = World::new();
    let (file, empty) = (manifests(&world), world.dump());
    world.update(&file, "--target terraform --out infra").fails("add --yes");
    assert!(!world.path("state").exists());
    world.update(&file, RENDER).ok();
    let first = files_under(&world.path("infra"));
    world.update(&file, RENDER).ok();
    assert_eq!((files_under(&world.path("infra")), world.dump()), (first, empty));

    let variables = world.path("infra/cloudup.auto.tfvars.json");
    assert_eq!(fs::metadata(&variables).unwrap().permissions().mode() & 0o777, 0o600);
    let secrets: BTreeMap<String, String> =
        serde_json::from_slice(&fs::read(variables).unwrap()).unwrap();
    let configuration = fs::read_to_string(world.path("infra/kubernetes.tf")).unwrap();
    assert!(secrets.keys().any(|name| name.starts_with("join-token")));
    assert!(secrets.values().all(|secret| !configuration.contains(secret)));
}

#[test]
fn other_clouds_partial_runs_and_other_peoples_files_are_refused() {
    let world = World::new();
    world.update(&crate::harness::example("multi-cloud.yaml"), RENDER).fails("only for GCP");
    let file = manifests(&world);
    world.update(&file, &format!("{RENDER} --phase network")).fails("whole cluster");
    for flag in ["--admin", "--wait", "--user sso"] {
        world.update(&file, &format!("{RENDER} {flag}")).fails("until Terraform has run");
    }
    world.write("infra/kubernetes.tf", "locals {}");
    world.update(&file, RENDER).fails("was not written by cloudup");
}

#[test]
fn a_forgotten_group_is_not_handed_to_terraform_to_delete() {
    let world = stored();
    world.run(&format!("create ig batch --name {NAME}")).ok();
    world.run(&format!("update cluster {NAME} --yes")).ok();
    world.update(&manifests(&world), RENDER).fails("would not spare");
    assert!(!world.path("infra").exists());
}
