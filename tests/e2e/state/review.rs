use super::*;
use crate::harness::edited;

fn narrowed(manifests: &str) -> String {
    manifests.replace("- 0.0.0.0/0", "- 203.0.113.0/24")
}

#[test]
fn a_saved_plan_is_applied_once() {
    let world = World::new();
    world.update(&manifests(&world), "--save-plan plan.json").ok();
    assert!(!world.path("state").exists());
    world.run("update cluster --plan plan.json").ok().says("This was a preview");
    world.run("update cluster --plan plan.json --yes").ok();
    world.run(&format!("update cluster {NAME} --detailed-exitcode")).ok();
    world.run("update cluster --plan plan.json --yes").fails("reviewed as create, now no change");
}

#[test]
fn a_saved_plan_is_refused_when_the_files_or_the_store_have_moved() {
    let world = World::new();
    let file = manifests(&world);
    world.update(&file, "--yes").ok();
    world.update(&narrowed(&file), "--save-plan plan.json").ok();
    world.sandbox.forget_requests();
    world.write("cluster.yaml", narrowed(&file).replace("113.0/24", "113.0/25"));
    let run = world.run("update cluster --plan plan.json --yes");
    run.fails(&format!("Cluster/{NAME} is not the manifest that was reviewed"))
        .fails("not as reviewed in");

    world.write("cluster.yaml", narrowed(&file));
    world.run(&format!("edit ig {NODES} --name {NAME} --set spec.maxSize=9")).ok();
    world
        .run("update cluster --plan plan.json --yes")
        .fails(&format!("{NODES} has changed in the state store"));
    assert!(world.sandbox.requests().iter().all(|request| !request.write));
    assert_eq!(workers(&world)["maxSize"], 9);
}

#[test]
fn a_saved_plan_is_refused_when_only_the_cloud_has_moved() {
    let world = World::new();
    let file = manifests(&world);
    world.update(&file, "--yes").ok();
    world.update(&narrowed(&file), "--save-plan plan.json").ok();
    let dump = world.run(&format!("toolbox dump {NAME} -o json")).json();
    let firewall =
        dump["resources"].as_array().unwrap().iter().find(|it| it["type"] == "gce.Firewall");
    let name = firewall.unwrap()["name"].as_str().unwrap();
    let path = format!("/compute/v1/projects/my-project/global/firewalls/{name}");
    world.sandbox.call("DELETE", &path, serde_json::Value::Null);
    let run = world.run("update cluster --plan plan.json --yes");
    run.fails(&format!("gce.Firewall/{name}: reviewed as")).fails("now create");
}

#[test]
fn a_saved_plan_remembers_prune_and_holds_none_of_the_manifests_text() {
    let world = stored();
    world.run(&format!("create ig batch --name {NAME}")).ok();
    world.run(&format!("update cluster {NAME} --yes")).ok();
    let asset =
        "  fileAssets:\n  - {name: token, path: /etc/token, content: hunter2}\n  role: Node";
    world
        .update(&edited(&manifests(&world), "  role: Node", asset), "--prune --save-plan plan.json")
        .ok();
    assert!(!fs::read_to_string(world.path("plan.json")).unwrap().contains("hunter2"));
    world.run("update cluster --plan plan.json --yes").ok();
    assert!(!world.dump().to_string().contains("batch"));
}

#[test]
fn only_a_plan_of_a_known_format_is_read() {
    let world = World::new();
    world.update(&manifests(&world), "--save-plan cluster.yaml").fails("would overwrite");
    world.run("update cluster --plan cluster.yaml --yes").fails("not a saved plan");
    world.write("plan.json", r#"{"formatVersion": 2}"#);
    world.run("update cluster --plan plan.json --yes").fails("newer cloudup");
}

#[test]
fn markdown_puts_the_counts_and_what_is_lost_before_the_details() {
    let world = stored();
    world.run(&format!("create ig batch --name {NAME}")).ok();
    world.run(&format!("update cluster {NAME} --yes")).ok();
    let text = world.update(&narrowed(&manifests(&world)), "--prune -o markdown").ok().stdout;
    let order = [
        "### `dev.k8s.local`",
        "to delete",
        "> [!CAUTION]\n> - Delete `gce.",
        "```diff",
        "\n~ gce.Firewall",
        "\n- gce.",
    ];
    assert!(
        order.map(|part| text.find(part).unwrap_or_else(|| panic!("{part} in {text}"))).is_sorted(),
        "{text}"
    );
}
