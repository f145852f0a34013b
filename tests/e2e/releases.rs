//! What each release stored still opens, and plans no change.

use std::{fs, process::Command};

use crate::harness::{Run, World, project};

#[test]
fn every_releases_store_cloud_and_saved_plan_still_work() {
    let releases: Vec<_> =
        fs::read_dir(project("tests/fixtures")).unwrap().map(|it| it.unwrap().path()).collect();
    assert!(!releases.is_empty());
    for release in releases {
        let world = World::new();
        Run::of(Command::new("cp").arg("-R").arg(release.join(".")).arg(world.path(""))).ok();
        let run = |arguments: &str| {
            world.run_bare(&format!("{arguments} --name three.k8s.local --state . --sandbox"))
        };

        run("update cluster --detailed-exitcode").ok();
        let machines = run("rolling-update cluster -o json").ok().stdout;
        assert!(
            machines.contains("\"stale\": false") && !machines.contains("\"stale\": true"),
            "{machines}"
        );
        run("history").ok().says("update cluster");
        run("get keypairs").ok();
        run("update cluster -f planned.yaml --plan plan.json --yes").ok();
        run("update cluster -f planned.yaml --detailed-exitcode").ok();
        run("delete cluster --yes").ok().says("Deleted three.k8s.local.");
    }
}
