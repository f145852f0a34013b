//! Text from a manifest or a cloud stays text.

use std::fs;

use cloudup_api::{Cloud, Kind, Source, load, schema, yaml};
use serde_json::{Value, json};

use super::{
    cluster_on, drives_a_terminal,
    impostor::{Impostor, reply},
};
use crate::harness::{Run, World, edited};

/// `INJECTED` is a command only if quoting fails.
const HOSTILE: &str = r#"a'"; INJECTED $(INJECTED) `INJECTED` ../../b?c=d&e#f <g> %h \"#;
const WITH_CONTROLS: &str = "a\nINJECTED: ${b}\r\u{1b}]0;title\u{7}\u{9b}2J\nEOF\n";

pub fn documents(text: &str) -> Vec<Value> {
    let sources = [Source::new("", text)];
    yaml::read(&sources, &mut Vec::new()).iter().map(|it| it.root.to_value()).collect()
}

/// For each field under a schema that takes such a value, one that sets it and nothing else.
pub fn plantings(schema: &Value, value: &Value) -> Vec<Value> {
    let within = |inner| plantings(inner, value).into_iter();
    if let Some(fields) = schema["properties"].as_object() {
        fields
            .iter()
            .flat_map(|(name, field)| within(field).map(move |it| json!({name: it})))
            .collect()
    } else if let Some(values) = schema.get("additionalProperties") {
        let key = value.as_str().unwrap_or("key");
        within(values).flat_map(|it| [json!({"key": it}), json!({key: "value"})]).collect()
    } else if let Some(items) = schema.get("items") {
        within(items).map(|it| json!([it])).collect()
    } else {
        let wanted = if value.is_string() { "string" } else { "integer" };
        Vec::from_iter((schema["type"] == wanted).then(|| value.clone()))
    }
}

pub fn merge(base: &mut Value, over: &Value) {
    match over.as_object().filter(|_| base.is_object()) {
        Some(fields) => fields.iter().for_each(|(name, field)| merge(&mut base[name], field)),
        None => *base = over.clone(),
    }
}

/// A cluster with hostile text in every field that validation lets it into.
fn hostile_cluster(cloud: Cloud) -> String {
    let lists = json!({
        "fileAssets": [{"name": "a", "path": "/etc/a '$(INJECTED)", "content": WITH_CONTROLS}],
        "hooks": [{"execContainer": {"image": "busybox", "command": [HOSTILE], "environment": {"A": HOSTILE}}}],
        "nodeAnnotations": {"a": WITH_CONTROLS},
    });
    let mut all = documents(&cluster_on(cloud));
    for (index, kind) in [(0, Kind::Cluster), (2, Kind::InstanceGroup)] {
        let plain = documents(&cluster_on(cloud));
        for planting in plantings(&schema::of(kind)["properties"]["spec"], &HOSTILE.into()) {
            let mut trial = plain.clone();
            merge(&mut trial[index]["spec"], &planting);
            // The clouds judge labels and processors, and whole user data is the user's own.
            let judged_later =
                ["cloudLabels", "userData", "configBase", "minCpuPlatform", "storagePool"];
            let is_left = judged_later.iter().any(|name| planting.to_string().contains(name));
            if !is_left && load(&[Source::new("", json!(trial).to_string())]).is_ok() {
                merge(&mut all[index]["spec"], &planting);
            }
        }
    }
    merge(&mut all[2]["spec"], &lists);
    all[2]["spec"]["cloudLabels"] = json!({"key": HOSTILE});
    json!(all).to_string().replace('\u{9b}', "\\u009b")
}

/// Runs a script's top level, with every command that it could call replaced by a recorder.
fn runs_injected_command(world: &World, script: &str) -> bool {
    let recorder =
        "command_not_found_handle() { echo \"called $1\" >&2; }; exec() { :; }; PATH=/none";
    world.write("script.sh", format!("{recorder}\n{script}\nlast"));
    let run = Run::of(world.bare("bash").args(["script.sh", "nothing"]));
    assert!(run.stderr.contains("called ") && !run.stderr.contains("syntax error"), "{run}");
    run.stderr.contains("INJECTED")
}

#[test]
fn hostile_text_in_any_field_changes_no_script_cloud_config_url_or_terminal() {
    let (world, manifests) = (World::new(), hostile_cluster(Cloud::Gce));
    assert!(manifests.matches("INJECTED $(").count() > 50, "little was planted");
    for flags in ["", "-o markdown", "--full", "--yes"] {
        let run = world.update(&manifests, flags).ok();
        assert!(!drives_a_terminal(&run.to_string()), "{flags}");
    }
    world.update(&manifests, "--detailed-exitcode").ok();

    let mut scripts = 0;
    for request in world.sandbox.requests() {
        assert!(!format!("{} {:?}", request.path, request.query).contains("INJECTED"));
        let machine = request.body.get("properties").unwrap_or(&request.body);
        let metadata = machine["metadata"]["items"].as_array().into_iter().flatten();
        for item in metadata.filter(|item| item["key"] == "user-data") {
            let [config] = &documents(item["value"].as_str().unwrap())[..] else {
                panic!("{item}")
            };
            let sections = config.as_object().unwrap().keys();
            assert!(
                sections
                    .into_iter()
                    .all(|it| ["users", "write_files", "runcmd"].contains(&it.as_str()))
            );
            for file in config["write_files"].as_array().unwrap() {
                let content = file["content"].as_str().unwrap();
                let is_shell = content.starts_with("#!") || file["path"] == "/etc/cloudup/settings";
                if is_shell && content.contains("INJECTED") {
                    assert!(!runs_injected_command(&world, content), "{}", file["path"]);
                    scripts += 1;
                }
            }
        }
    }
    assert!(scripts > 0);
    assert!(runs_injected_command(&world, "ctr \"$(INJECTED)\""), "the recorder sees nothing");
}

#[test]
fn hostile_text_changes_no_url_on_the_other_clouds() {
    for cloud in [Cloud::Linode, Cloud::Azure] {
        let world = World::new();
        let manifests = hostile_cluster(cloud)
            .replace(&json!({"key": HOSTILE}).to_string(), r#"{"key":"'$(INJECTED)\""}"#);
        assert!(!drives_a_terminal(&world.converge(&manifests).to_string()));
        for request in world.sandbox.requests() {
            assert!(
                !format!("{} {:?} {:?}", request.path, request.query, request.headers)
                    .contains("INJECTED")
            );
        }
    }
}

#[test]
fn a_hostile_name_is_refused_and_reaches_neither_the_state_store_nor_the_terminal() {
    let (world, text) = (World::new(), cluster_on(Cloud::Gce));
    for name in ["../../outside", "/outside", "a/../../b", HOSTILE, WITH_CONTROLS] {
        let mut runs = Vec::new();
        for old in ["name: in.k8s.local", "name: nodes", "name: main"] {
            let manifests = edited(&text, old, &format!("name: {}", json!(name)));
            runs.extend([world.update(&manifests, "--yes"), world.run("create -f cluster.yaml")]);
        }
        for command in [
            "get all",
            "history",
            "delete cluster --yes",
            "create cluster --zones us-central1-a --project p",
        ] {
            runs.push(Run::of(world.command(command).arg(format!("--name={name}"))));
        }
        for run in runs {
            assert!(!drives_a_terminal(&run.exits(1).to_string()), "{name:?}");
        }
    }
    assert!(world.sandbox.requests().is_empty());
    let made = fs::read_dir(world.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(made.into_iter().all(|name| name == "cluster.yaml" || name == "state"));
    assert!(fs::read_dir(world.path("state/_cloudup")).into_iter().flatten().next().is_none());
}

#[test]
fn stored_text_is_printed_back_escaped() {
    let world = World::new();
    let file = json!([{"name": "a", "content": WITH_CONTROLS}]);
    world.write(
        "cluster.yaml",
        format!("{}  fileAssets: {file}\n", cluster_on(Cloud::Gce)).replace('\u{9b}', "\\u009b"),
    );
    world.run("create -f cluster.yaml").ok();
    for command in
        ["get all in.k8s.local -o yaml", "get all in.k8s.local -o json", "convert -f cluster.yaml"]
    {
        let run = world.run(command).ok().says("INJECTED");
        assert!(!drives_a_terminal(&run.to_string()), "{command}");
    }
}

#[test]
fn a_clouds_error_cannot_drive_the_terminal() {
    let impostor = Impostor::new(|_, _, stream| {
        let error = json!({"code": WITH_CONTROLS, "message": WITH_CONTROLS, "errors": [{"reason": WITH_CONTROLS}]});
        let errors = json!([{"field": WITH_CONTROLS, "reason": WITH_CONTROLS}]);
        reply(stream, "400 Bad Request", json!({"error": error, "errors": errors}))
    });
    let world = World::new();
    for cloud in Cloud::ALL {
        world.write("cluster.yaml", cluster_on(*cloud));
        let mut command = world.command("update cluster -f cluster.yaml -v 3");
        impostor.replace_clouds(&world, &mut command);
        let run = Run::of(&mut command).fails("INJECTED");
        assert!(!drives_a_terminal(&run.to_string()), "{cloud}");
    }
}
