//! Odd text in the files that cloudup writes for other programs, read back by those programs.

use std::fs;

use cloudup_export::terraform::{Block, Module, Value as Hcl};
use cloudup_kubernetes::kubeconfig::{Entry, User, current_cluster, merge_into};
use serde_json::{Value, json};

use super::{damage, odd_text, seeds, spliced};
use crate::harness::{Run, World, terraform, tool};

fn kubeconfig(arguments: &[String]) -> Value {
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "login", "args": arguments});
    json!({
        "kind": "Config",
        "clusters": [{"name": "mine", "cluster": {"server": "https://old.example"}}],
        "contexts": [{"name": "mine", "context": {"cluster": "mine", "user": "sso"}}],
        "users": [{"name": "sso", "user": {"exec": exec}}],
    })
}

fn entry() -> Entry {
    let (name, server) = ("mine".into(), "https://new.example".into());
    Entry {
        name,
        server,
        server_is_certified: true,
        authorities: "CA".into(),
        user: User::Unchanged,
    }
}

/// JSON that YAML reads too, which allows fewer characters unescaped.
fn portable(value: &Value) -> String {
    let escaped = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{feff}' => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    value.to_string().chars().map(escaped).collect()
}

#[test]
fn a_damaged_kubeconfig_is_merged_or_left_as_it_was() {
    let world = World::new();
    let mut outcomes = std::collections::BTreeSet::new();
    for mut random in seeds(200) {
        let mut config = kubeconfig(&[odd_text(&mut random)]);
        damage(&mut config, &mut random);
        let text = serde_saphyr::to_string(&config).unwrap();
        let text = if random.bool() { spliced(&text, &mut random) } else { text };
        let path = world.write("config", &text);
        let is_merged = merge_into(&path, &entry()).is_ok();
        match is_merged {
            true => assert_eq!(current_cluster(&path).as_deref(), Some("mine"), "{text:?}"),
            false => assert_eq!(fs::read_to_string(&path).unwrap(), text),
        }
        outcomes.insert(is_merged);
    }
    assert_eq!(outcomes.len(), 2);
}

#[track_caller]
fn assert_same_texts(read: &Value, written: &[String]) {
    let read = read.as_array().unwrap();
    let wrong =
        Vec::from_iter(written.iter().zip(read).filter(|(one, other)| other != one).take(20));
    assert!(wrong.is_empty() && read.len() == written.len(), "{wrong:?}");
}

#[test]
#[ignore = "needs tests/tools/install"]
fn kubectl_reads_the_users_own_text_unchanged_after_a_merge() {
    let world = World::new();
    let texts = Vec::from_iter(seeds(3000).map(|mut random| odd_text(&mut random)));
    merge_into(&world.write(".kube/config", portable(&kubeconfig(&texts))), &entry()).unwrap();
    let view = Run::of(world.bare(tool("kubectl")).args(["config", "view", "--raw", "-o", "json"]));
    assert_same_texts(&view.ok().json()["users"][0]["user"]["exec"]["args"], &texts);
}

#[test]
#[ignore = "needs tests/tools/install"]
fn terraform_reads_any_text_as_it_was_given() {
    let world = World::new();
    let texts = Vec::from_iter(seeds(3000).map(|mut random| odd_text(&mut random)));
    let output = |name: &str, value: Hcl| Block::new("output").labelled(name).set("value", value);
    let keys = Hcl::list(texts.iter().map(|text| Hcl::map([(text, true)])));
    let blocks = vec![output("values", Hcl::list(&texts)), output("keys", keys)];
    world.write("infra/main.tf", Module { blocks, ..Module::default() }.text().unwrap());
    let applied = terraform(&world, "apply -auto-approve");
    assert_eq!(applied.status, Some(0), "{:.2000}", applied.stderr);
    let read = terraform(&world, "output -json").ok().json();
    assert_same_texts(&read["values"]["value"], &texts);
    let maps = read["keys"]["value"].as_array().unwrap().iter();
    let keys = maps.flat_map(|map| map.as_object().unwrap().keys().cloned());
    assert_same_texts(&keys.collect(), &texts);
}
