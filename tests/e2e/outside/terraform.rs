//! `--target terraform`, carried out by the real Terraform and Google provider.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::harness::{World, edited, terraform};

const MANIFESTS: &str = include_str!("terraform.yaml");
const RENDER: &str = "--target terraform --out infra --yes";

/// Applies the files, after which neither Terraform nor cloudup may see anything left to do.
fn converge(world: &World, manifests: &str) {
    terraform(world, "apply -auto-approve -parallelism=50").ok();
    terraform(world, "plan -detailed-exitcode").ok();
    world.update(manifests, "--detailed-exitcode").ok();
}

/// Every field of every instance and template, by path. Left out are the values that the cloud
/// picks, and those that say what leaving them out would.
fn machines(world: &World) -> BTreeMap<String, String> {
    const PICKED: [&str; 6] = [
        "id",
        "creationTimestamp",
        "lastStartTimestamp",
        "fingerprint",
        "labelFingerprint",
        "selfLinkWithId",
    ];
    fn walk(path: String, value: &Value, into: &mut BTreeMap<String, String>) {
        match value {
            Value::Object(map) => {
                let kept = map.iter().filter(|(key, _)| !PICKED.contains(&key.as_str()));
                kept.for_each(|(key, value)| walk(format!("{path}.{key}"), value, into));
            }
            Value::Array(items) if items.iter().all(Value::is_string) => {
                items
                    .iter()
                    .for_each(|item| _ = into.insert(format!("{path}[{item}]"), String::new()));
            }
            Value::Array(items) => items
                .iter()
                .enumerate()
                .for_each(|(at, it)| walk(format!("{path}[{at}]"), it, into)),
            Value::Null | Value::Bool(false) => {}
            Value::String(text) if text.is_empty() => {}
            Value::String(text) => _ = into.insert(path, text.clone()),
            other => _ = into.insert(path, other.to_string()),
        }
    }
    let mut fields = BTreeMap::new();
    for (path, body) in world.dump()["gce"].as_object().unwrap() {
        let is_single =
            path.contains("/instances/") && body["labels"]["cloudup-template"].is_null();
        if is_single || path.contains("/instanceTemplates/") {
            walk(path.rsplit('/').next().unwrap().to_owned(), body, &mut fields);
        }
    }
    // The provider also gives a disk's size outside `initializeParams`, and a local SSD's only size.
    let repeated = regex::Regex::new(r"properties.disks\[\d\].diskSizeGb").unwrap();
    fields.retain(|path, size| {
        !repeated.is_match(path) && (!path.ends_with("SizeGb") || size != "375")
    });
    let address = regex::Regex::new(r"\b\d+\.\d+\.\d+\.\d+\b|inputs.:.\w+").unwrap();
    fields.values_mut().for_each(|text| *text = address.replace_all(text, "ADDRESS").into_owned());
    fields
}

#[test]
#[ignore = "needs tests/tools/install"]
fn terraform_builds_the_machines_that_a_direct_apply_does() {
    let (world, direct) = (World::new(), World::new());
    world.update(MANIFESTS, RENDER).ok();
    terraform(&world, "init").ok();
    terraform(&world, "validate").ok();
    converge(&world, MANIFESTS);

    // With the same store, both clusters have the same id and keys.
    direct.update(MANIFESTS, &format!("--yes --state {}", world.path("state").display())).ok();
    let (theirs, ours) = (machines(&world), machines(&direct));
    assert!(ours.values().any(|text| text.contains("#cloud-config")), "{ours:#?}");
    let paths: std::collections::BTreeSet<_> = theirs.keys().chain(ours.keys()).collect();
    let differing = paths.into_iter().filter(|path| theirs.get(*path) != ours.get(*path));
    let differing: Vec<_> = differing
        .map(|path| format!("{path}: {:.200?} {:.200?}", theirs.get(path), ours.get(path)))
        .collect();
    assert!(differing.is_empty(), "{differing:#?}");

    let running = |world: &World| world.run("get instances tf.example.com -o json").ok().stdout;
    let ids = |text: String| {
        text.lines().filter(|line| line.contains("\"id\"")).map(String::from).collect::<Vec<_>>()
    };
    let before = ids(running(&world));
    let changed = edited(MANIFESTS, "maxPods: 60", "maxPods: 70");
    world.update(&changed, RENDER).ok();
    converge(&world, &changed);
    assert!(before.len() > 3);
    assert_eq!(ids(running(&world)), before, "Terraform replaced a machine");

    terraform(&world, "destroy -auto-approve -parallelism=50").fails("prevent_destroy");
    let guard = regex::Regex::new(r"(prevent_destroy\s*=\s*)true").unwrap();
    for file in std::fs::read_dir(world.path("infra")).unwrap().map(|it| it.unwrap().path()) {
        if file.extension().is_some_and(|it| it == "tf") {
            let text = std::fs::read_to_string(&file).unwrap();
            std::fs::write(file, &*guard.replace_all(&text, "${1}false")).unwrap();
        }
    }
    terraform(&world, "destroy -auto-approve -parallelism=50").ok();
    world.run("delete cluster tf.example.com").ok().says("has nothing in the cloud");
}
