//! kops's commands, the shared store, and plans for review.

mod editing;
mod history;
mod kops_commands;
mod kops_stores;
mod lost_and_moved;
mod review;
mod terraform;

use std::{collections::BTreeMap, fs, path::Path, process::Stdio};

use crate::harness::{Run, World};

pub const NAME: &str = "dev.k8s.local";
pub const CREATE: &str = "create cluster dev.k8s.local --project my-project --zones us-central1-a";
pub const NODES: &str = "nodes-us-central1-a";

/// A world whose store has the cluster, and whose cloud does not.
fn stored() -> World {
    let world = World::new();
    world.run(CREATE).ok();
    world
}

/// The cluster's manifests, as a user would keep them in git.
fn manifests(world: &World) -> String {
    world.run(&format!("{CREATE} --dry-run")).ok().stdout
}

fn run_as(world: &World, who: &str, arguments: &str) -> Run {
    Run::of(world.command(arguments).env("CLOUDUP_USER", who))
}

/// The stored `spec` of the workers.
fn workers(world: &World) -> serde_json::Value {
    world.run(&format!("get ig {NODES} --name {NAME} -o json")).ok().json()["spec"].take()
}

#[track_caller]
fn changes_no_cloud<T>(world: &World, action: impl FnOnce() -> T) {
    let requests = world.requests_during(action);
    assert_eq!(requests.iter().find(|request| request.write).map(|request| &request.path), None);
}

pub fn files_under(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        match path.is_dir() {
            true => files.extend(files_under(&path)),
            false => _ = files.insert(path.display().to_string(), fs::read(&path).unwrap()),
        }
    }
    files
}

/// Twenty processes each read, change and write one manifest, all at once. Two holding the lock
/// together would lose a label or a revision.
pub fn twenty_writers_lose_nothing(command: impl Fn(&str) -> std::process::Command) {
    Run::of(&mut command(CREATE)).ok();
    let writers = (0..20).map(|n| {
        let edit = format!(
            "edit ig {NODES} --name {NAME} --set spec.nodeLabels.writer-{n}=here --lock-timeout 3m"
        );
        let mut writer = command(&edit);
        writer.env("CLOUDUP_USER", format!("writer-{n}")).stderr(Stdio::piped()).spawn().unwrap()
    });
    for writer in writers.collect::<Vec<_>>() {
        Run::from(writer.wait_with_output().unwrap()).ok();
    }
    let group = Run::of(&mut command(&format!("get ig {NODES} --name {NAME} -o json"))).ok().json();
    assert_eq!(group["spec"]["nodeLabels"].as_object().unwrap().len(), 20);
    let history = Run::of(&mut command(&format!("history {NAME} -o json"))).ok().json();
    let authors = history.as_array().unwrap().iter().map(|it| it["saved"]["by"].as_str().unwrap());
    assert_eq!(authors.collect::<std::collections::BTreeSet<_>>().len(), 21);
    assert_eq!(history[20]["revision"], 21);
}
