use std::fs;

use super::*;

const OTHER: &str = "\
apiVersion: v1
kind: Config
current-context: other
clusters: [{name: other, cluster: {server: 'https://other.example', extensions: [{name: x}]}}]
contexts: [{name: other, context: {cluster: other, user: sso}}]
users: [{name: sso, user: {exec: {command: login}}}]
";

fn kubeconfig(world: &World) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(world.path(".kube/config")).unwrap()).unwrap()
}

#[test]
fn an_export_keeps_the_users_entries_and_selects_the_cluster() {
    let world = World::new();
    world.write(".kube/config", OTHER);
    let before = kubeconfig(&world);
    world.update(&small("gce"), "--admin").ok();
    assert_eq!(kubeconfig(&world), before, "a preview writes nothing");
    world.update(&small("gce"), "--yes --admin=2h").ok().says("expires at");
    let after = kubeconfig(&world);
    assert_eq!(after["current-context"], NAME);
    for list in ["clusters", "contexts", "users"] {
        assert_eq!(after[list][0], before[list][0]);
        assert_eq!(after[list][1]["name"], NAME);
    }
    let server = after["clusters"][1]["cluster"]["server"].as_str().unwrap();
    server
        .trim_start_matches("https://")
        .parse::<std::net::IpAddr>()
        .expect("a .k8s.local name is never dialled");
}

#[test]
fn deleting_a_cluster_takes_out_its_context_but_not_a_namesakes() {
    let world = World::new();
    world.write(".kube/config", OTHER);
    let mut expected = kubeconfig(&world);
    let delete = || world.run(&format!("delete cluster {NAME} --yes")).ok();
    world.update(&small("gce"), "--yes --admin").ok();
    let namesake = fs::read(world.path(".kube/config")).unwrap();
    delete().says("Removed its context");
    expected.as_object_mut().unwrap().remove("current-context");
    assert_eq!(kubeconfig(&world), expected);

    world.write(".kube/config", &namesake);
    world.converge(&small("gce"));
    delete();
    assert_eq!(fs::read(world.path(".kube/config")).unwrap(), namesake);
}

#[test]
fn an_export_adds_no_credential_unless_asked() {
    let world = World::new();
    world.write(".kube/config", OTHER);
    world.converge(&small("gce"));
    world.run(&format!("export kubecfg {NAME}")).ok().says("No credential was written");
    world.run("export kubeconfig --all --user nobody").fails("no user named nobody");
    world.run("export kubeconfig --all --user sso").ok();
    let config = kubeconfig(&world);
    assert_eq!(config["users"].as_array().unwrap().len(), 1);
    assert_eq!(config["contexts"][1]["context"]["user"], "sso");
}

#[test]
fn nothing_dials_the_sandboxs_addresses() {
    let world = World::new();
    world.update(&small("gce"), "--yes --wait").fails("cannot --wait");
    world.converge(&small("gce"));
    world.run(&format!("validate cluster {NAME}")).fails("--cloudonly");
    world.run(&format!("backup {NAME}")).fails("--cloudonly");
    world.run(&format!("restore {NAME} --yes")).fails("has no backups");
}

#[test]
fn validation_gives_the_clouds_own_error_when_kubernetes_is_unreachable() {
    let world = World::new();
    let manifests = small("gce");
    world.converge(&manifests);
    world.sandbox.call(
        "PUT",
        "/sandbox/gce/settings",
        serde_json::json!({"stockOut": ["us-central1-a"]}),
    );
    let nodes = "role: Node\n  minSize: ";
    world.update(&edited(&manifests, &format!("{nodes}1"), &format!("{nodes}3")), "--yes");
    // The sandbox speaks no TLS.
    let nowhere = world.sandbox.url().replace("http:", "https:");
    let result =
        world.run(&format!("validate cluster {NAME} --api-server {nowhere} -o json")).exits(1);
    let failures = result.json()["failures"].to_string();
    for words in
        ["cannot reach Kubernetes", "not been given the cluster's keys", "enough resources"]
    {
        assert!(failures.contains(words), "{words}: {failures}");
    }
}

#[test]
fn lost_keys_are_never_replaced_by_new_ones() {
    let world = World::new();
    world.converge(&small("gce"));
    fs::remove_file(world.path(&format!("state/_cloudup/{NAME}/secrets.json"))).unwrap();
    world.update(&small("gce"), "--yes").fails("no keys for this cluster");
}
