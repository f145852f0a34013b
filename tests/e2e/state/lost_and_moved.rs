use super::*;

#[test]
fn a_moved_cluster_keeps_its_history_and_the_old_store_says_where_it_went() {
    let world = stored();
    world.run(&format!("edit ig {NODES} --name {NAME} --set spec.maxSize=4")).ok();
    world.run(&format!("update cluster {NAME} --yes")).ok();
    let history = world.run(&format!("history {NAME}")).ok().stdout;
    world.run(&format!("state move {NAME} --to new")).ok().says("2 revisions");
    assert!(!world.path("new").exists());
    world.run(&format!("state move {NAME} --to new --yes")).ok();
    world.run(&format!("update cluster {NAME} --yes")).fails("was moved to");
    world.run(&format!("update cluster {NAME} --state new --detailed-exitcode")).ok();
    assert_eq!(world.run(&format!("history {NAME} --state new")).ok().stdout, history);
}

#[test]
fn a_newer_format_is_not_written_to() {
    let world = stored();
    let head = format!("state/_cloudup/{NAME}/cluster.json");
    let text = fs::read_to_string(world.path(&head)).unwrap();
    world.write(
        &head,
        crate::harness::edited(&text, "\"formatVersion\": 1", "\"formatVersion\": 99"),
    );
    let before = files_under(&world.path("state"));
    world.run(&format!("update cluster {NAME} --yes")).fails("upgrade cloudup");
    assert_eq!(files_under(&world.path("state")), before);
}

#[test]
fn a_cluster_whose_store_is_lost_is_found_and_deleted_on_every_cloud() {
    let azure = "--zones eastus-1 --azure-subscription-id 00000000-0000-0000-0000-000000000001";
    for place in
        ["--project my-project --zones us-central1-a", "--cloud linode --zones us-ord", azure]
    {
        let world = World::new();
        let empty = world.dump();
        world.run(&format!("create cluster other.k8s.local {place} --yes")).ok();
        let file = world.run(&format!("create cluster {NAME} {place} --dry-run")).ok().stdout;
        world.update(&file, "--state lost --yes").ok();
        fs::remove_dir_all(world.path("lost")).unwrap();
        changes_no_cloud(&world, || {
            world.update(&file, "--yes").fails("If the store is lost");
            world
                .run("delete cluster -f cluster.yaml --lost-id 0123456789ab --yes")
                .fails("nothing has the id");
        });
        let found = world.run("state find -f cluster.yaml").ok().stdout;
        let id = found.lines().nth(1).unwrap().split_whitespace().nth(1).unwrap();
        world.run(&format!("delete cluster -f cluster.yaml --lost-id {id} --yes")).ok();
        world.run("update cluster other.k8s.local --detailed-exitcode").ok();
        world.run("delete cluster other.k8s.local --yes").ok();
        assert_eq!(world.dump(), empty);
    }
}

#[test]
fn keys_are_encrypted_to_age_recipients_and_need_a_key_to_read() {
    use secrecy::ExposeSecret;
    let world = stored();
    let identity = age::pq::Identity::generate();
    world.run(&format!("update cluster {NAME} --yes")).ok();
    let secrets = || {
        use base64::Engine;
        let path = world.path(&format!("state/_cloudup/{NAME}/secrets.json"));
        let file: serde_json::Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        let values = file["values"].as_object().unwrap().values();
        let decoded = values
            .flat_map(|it| base64::prelude::BASE64_STANDARD.decode(it.as_str().unwrap()).unwrap());
        String::from_utf8_lossy(&decoded.collect::<Vec<_>>()).into_owned()
    };
    assert!(secrets().contains("PRIVATE KEY"));
    let mut encrypt = world.command(&format!("state encrypt {NAME}"));
    Run::of(encrypt.env("CLOUDUP_AGE_RECIPIENTS", identity.to_public().to_string())).ok();
    assert!(!secrets().contains("PRIVATE KEY"));

    world.run(&format!("update cluster {NAME} --detailed-exitcode")).ok();
    let export = format!("export kubeconfig {NAME} --admin");
    world.run(&export).fails("CLOUDUP_AGE_KEY");
    Run::of(world.command(&export).env("CLOUDUP_AGE_KEY", identity.to_string().expose_secret()))
        .ok();
}
