use super::*;
use crate::harness::edited;

#[test]
fn history_says_who_stored_and_who_applied_each_revision() {
    let world = stored();
    run_as(&world, "editor", &format!("edit ig {NODES} --name {NAME} --set spec.maxSize=4")).ok();
    run_as(&world, "pipeline", &format!("update cluster {NAME} --yes")).ok();
    let history = world.run(&format!("history {NAME} -o json")).ok().json();
    assert!(history[0]["applied"].is_null() && history[2].is_null());
    assert_eq!(history[1]["saved"]["by"], "editor");
    assert_eq!(history[1]["applied"]["by"], "pipeline");
    assert_eq!(history[1]["changed"], serde_json::json!([format!("InstanceGroup/{NODES}")]));
    world
        .run(&format!("history {NAME} --revision 2 --diff"))
        .says("-  maxSize: 1\n+  maxSize: 4\n");
}

#[test]
fn a_rollback_is_previewed_applied_and_guarded_like_any_change() {
    let world = stored();
    world.run(&format!("update cluster {NAME} --yes")).ok();
    world.run(&format!("edit cluster {NAME} --set spec.sshAccess=203.0.113.0/24")).ok();
    world.run(&format!("create ig batch --name {NAME}")).ok();
    world.run(&format!("update cluster {NAME} --yes")).ok();
    changes_no_cloud(&world, || {
        world
            .run(&format!("rollback {NAME} --to 1 --detailed-exitcode"))
            .exits(2)
            .says("203.0.113.0/24")
            .says("held");
        world.run(&format!("rollback {NAME} --to 9")).fails("no revision 9");
    });

    world.run(&format!("rollback {NAME} --to 1 --yes")).ok();
    let cloud = world.dump().to_string();
    assert!(cloud.contains("batch") && !cloud.contains("203.0.113.0"));
    world.run(&format!("rollback {NAME} --to 1 --yes --prune")).ok();
    assert!(!world.dump().to_string().contains("batch"));
    assert_eq!(world.run(&format!("get all {NAME} -o yaml")).stdout, manifests(&world));
    world.run(&format!("history {NAME}")).says("rollback --to 1");
}

#[test]
fn a_preview_says_when_it_would_undo_a_later_edit() {
    let world = World::new();
    let file = manifests(&world);
    world.update(&file, "--yes").ok();
    run_as(&world, "on-call", &format!("edit ig {NODES} --name {NAME} --set spec.maxSize=9")).ok();
    let (rest, nodes) = file.rsplit_once("---\n").unwrap();
    let with = |from, to| format!("{rest}---\n{}", edited(nodes, from, to));
    let warning =
        format!("undoes the change to spec.maxSize of InstanceGroup/{NODES} that on-call made");
    world.update(&with("minSize: 1", "minSize: 0"), "").ok().says(&warning);
    for newer in ["maxSize: 9", "maxSize: 12"] {
        assert!(!world.update(&with("maxSize: 1", newer), "").ok().stderr.contains("undoes"));
    }
}

#[test]
fn going_back_on_ones_own_apply_is_not_remarked_on() {
    let world = World::new();
    let file = manifests(&world);
    world.update(&file, "--yes").ok();
    world.update(&file.replace("- 0.0.0.0/0", "- 203.0.113.0/24"), "--yes").ok();
    assert!(!world.update(&file, "").ok().stderr.contains("undoes"));
    run_as(&world, "colleague", "update cluster -f cluster.yaml").ok().says("that tester made");
}
