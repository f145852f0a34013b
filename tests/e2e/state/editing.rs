use super::*;

/// Edits the workers with a shell script in place of an editor. The file is its `$1`.
fn edit_with(world: &World, script: &str) -> Run {
    world.write("editor", script);
    let mut command = world.command(&format!("edit ig {NODES} --name {NAME}"));
    Run::of(
        command
            .env("EDITOR", "sh -e editor")
            .env("TMPDIR", world.path(""))
            .env("CLOUDUP", env!("CARGO_BIN_EXE_cloudup")),
    )
}

#[test]
fn comments_survive_the_editor_and_set() {
    let world = stored();
    edit_with(
        &world,
        "sed -i 's/maxSize: 1/maxSize: 5 # the budget/; 1i # Ask before changing.' \"$1\"",
    )
    .ok();
    world.run(&format!("edit ig {NODES} --name {NAME} --set spec.maxSize=6")).ok();
    world
        .run(&format!("get ig --name {NAME} -o yaml"))
        .says("# Ask before changing.\n")
        .says("maxSize: 6 # the budget\n");
}

#[test]
fn an_invalid_edit_is_reopened_with_the_error() {
    let world = stored();
    let script = r#"if grep -q 'did you mean spec.maxSize' "$1"
        then sed -i 's/  maxSise: 1/  maxSize: 7/' "$1"
        else sed -i 's/maxSize/maxSise/' "$1"; fi"#;
    edit_with(&world, script).ok();
    assert_eq!(workers(&world)["maxSize"], 7);
    assert!(!world.run(&format!("get ig --name {NAME} -o yaml")).stdout.contains('#'));
}

#[test]
fn giving_up_stores_nothing_and_keeps_the_text() {
    let world = stored();
    let run = edit_with(&world, "sed -i 's/minSize: 1/minSize: 9/' \"$1\"").fails("maxSize");
    let kept = run.stderr.split("kept in ").nth(1).unwrap().split(':').next().unwrap();
    assert!(fs::read_to_string(kept).unwrap().contains("minSize: 9"));
    assert_eq!(workers(&world)["minSize"], 1);
    edit_with(&world, "sed -i 's/name: nodes/name: other/' \"$1\"").fails("must stay");
    edit_with(&world, "true").ok().says("Nothing was changed");
}

#[test]
fn an_edit_does_not_overwrite_one_made_while_the_editor_was_open() {
    let world = stored();
    let script = format!(
        "\"$CLOUDUP\" edit ig {NODES} --name {NAME} --set spec.maxSize=3
         sed -i 's/maxSize: 1/maxSize: 8/' \"$1\""
    );
    edit_with(&world, &script).fails("someone else changed");
    assert_eq!(workers(&world)["maxSize"], 3);
}

#[test]
fn twenty_writers_on_a_folder_lose_nothing() {
    let world = World::new();
    twenty_writers_lose_nothing(|arguments| world.command(arguments));
}

#[test]
fn a_second_writer_is_told_who_holds_the_lock_and_a_preview_is_not_held_up() {
    use cloudup_state::{Access, Location, LockOptions, Store};
    let world = stored();
    let store = Store::open(Location::Local(world.path("state")), &Access::default()).unwrap();
    let holder = LockOptions::new("pipeline", "update cluster");
    let _held = World::block_on(store.cluster(NAME).unwrap().lock(&holder)).unwrap();
    let edit = format!("edit cluster {NAME} --set spec.cloudLabels.a=b");
    world.run(&edit).fails("locked by pipeline, running `update cluster` since");
    world.run(&format!("{edit} --lock-timeout 50ms")).fails("waiting for the lock");
    world.run(&format!("update cluster {NAME}")).ok().says("to create");
}
