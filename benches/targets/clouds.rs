//! Previews and applies under the timing profile.

use std::time::{Duration, SystemTime};

use cloudup_sandbox::{Logged, Timing};
use serde_json::json;

use crate::{
    critical_path::{self, References},
    harness::{World, edited, example, shared, terraform},
    measure::{Measured, at_most, figure, median, once},
};

pub const PREVIEW: &str = "update cluster -f cluster.yaml";
pub const NO_CHANGE: &str = "update cluster -f cluster.yaml --detailed-exitcode";
pub const APPLY: &str = "update cluster -f cluster.yaml --yes";
pub const DELETE: &str = "delete cluster -f cluster.yaml --yes";

pub fn workload(name: &str) -> String {
    let path = shared(&format!("benchmark/{name}.yaml")).expect("the workloads are missing");
    std::fs::read_to_string(path).unwrap()
}

pub fn empty(manifests: &str) -> World {
    let world = World::new();
    world.write("cluster.yaml", manifests);
    world.sandbox.set_timing(Timing::realistic(1.0));
    world
}

pub fn created(manifests: &str) -> World {
    let world = World::new();
    world.converge(manifests);
    world.sandbox.set_timing(Timing::realistic(1.0));
    world
}

fn no_change(size: &str, world: &World, seconds: f64) -> Measured {
    let run = median(world, NO_CHANGE);
    at_most(&format!("Nothing to change, {size}"), run.seconds, seconds, " s");
    run
}

pub fn previews() {
    for size in ["small", "large"] {
        let run = median(&empty(&workload(&format!("gce-{size}"))), PREVIEW);
        figure(&format!("Preview of an empty cloud, {size}"), run.seconds, " s");
    }
    let small = no_change("small", &created(&workload("gce-small")), 0.16);
    at_most("… dependent rounds", critical_path::rounds(&small.requests), 2.0, "");
    let world = created(&workload("gce-large"));
    let large = no_change("large", &world, 0.4);
    at_most("… requests", large.requests.len() as f64, 35.0, "");
    at_most("… memory", large.megabytes, 40.0, " MB");
    let foreign = "/sandbox/gce/projects/bench-project/foreign";
    assert_eq!(world.sandbox.call("POST", foreign, json!({"count": 10_000})).status, 200);
    let slowdown = median(&world, NO_CHANGE).seconds / large.seconds;
    at_most("… among 10,000 foreign resources", slowdown, 2.0, "×");
}

/// Both look at the same cloud, which Terraform made from cloudup's own output.
pub fn against_terraform() {
    let world = World::new();
    world.update(&workload("gce-large"), "--target terraform --out infra --yes").ok();
    terraform(&world, "init").ok();
    terraform(&world, "apply -auto-approve -parallelism=200").ok();
    world.sandbox.set_timing(Timing::realistic(1.0));
    let started = std::time::Instant::now();
    let requests = world.requests_during(|| terraform(&world, "plan -detailed-exitcode").ok());
    let seconds = started.elapsed().as_secs_f64();
    figure("Nothing to change, large, with Terraform", seconds, " s");
    figure("… requests", requests.len() as f64, "");
    at_most(
        "… cloudup's share of that time",
        median(&world, NO_CHANGE).seconds / seconds * 100.0,
        10.0,
        "%",
    );
}

pub fn thousand_groups() {
    let run = no_change("1,000 groups", &created(&workload("gce-1000")), 2.0);
    at_most("… memory", run.megabytes, 150.0, " MB");
}

fn against_path(job: &str, run: &Measured, references: &References, longest: f64) {
    let path = critical_path::seconds(&run.requests, references);
    figure(job, run.seconds, " s");
    at_most("… its critical path", path, longest, " s");
    at_most("… over that path", (run.seconds / path - 1.0) * 100.0, 3.0, "%");
}

pub fn applies() {
    for size in ["small", "large"] {
        let manifests = workload(&format!("gce-{size}"));
        let world = empty(&manifests);
        let mut create = once(&world, APPLY);
        critical_path::link_addresses(&mut create.requests, &world.dump());
        let references = critical_path::references(&create.requests);
        against_path(&format!("Create, {size}"), &create, &references, 64.0);
        if size == "large" {
            change_one_group(&manifests);
        }
        against_path(&format!("Delete, {size}"), &once(&world, DELETE), &references, 93.0);
    }
}

fn change_one_group(manifests: &str) {
    let world = World::new();
    let references =
        critical_path::references(&world.requests_during(|| world.converge(manifests)));
    world.sandbox.set_timing(Timing::realistic(1.0));
    world.write("cluster.yaml", edited(manifests, "e2-medium", "e2-standard-4"));
    let run = once(&world, APPLY);
    let over = run.seconds - critical_path::seconds(&run.requests, &references);
    at_most("Change one group of 100, over its critical path", over, 0.5, " s");
    let names = |it: &&Logged| format!("{} {}", it.path, it.body["name"]).contains("nodes-000");
    let others = run.requests.iter().filter(|it| it.write && !names(it)).count();
    at_most("… writes to anything else", others as f64, 0.0, "");
}

pub fn linode() {
    const CREATE_SECONDS: f64 = 1.5;
    let world = empty(&workload("linode-53"));
    let requests = once(&world, APPLY).requests;
    let creates =
        requests.iter().filter(|it| it.method == "POST" && it.path.ends_with("/linode/instances"));
    let first = requests.iter().map(|it| it.at).fold(f64::MAX, f64::min);
    let accepted =
        creates.map(|it| it.at + CREATE_SECONDS + critical_path::ROUND_TRIP).fold(0.0, f64::max);
    at_most("Linode, until 53 machines are accepted", accepted - first, 37.0, " s");
    at_most(
        "… requests refused for their rate",
        requests.iter().filter(|it| it.status == 429).count() as f64,
        0.0,
        "",
    );
    figure("Nothing to change, Linode", median(&world, NO_CHANGE).seconds, " s");
}

/// The example, and then the example with 50 more groups.
pub fn azure() {
    let small = example("azure.yaml");
    let world = empty(&small);
    figure("Create, Azure", once(&world, APPLY).seconds, " s");
    let few = median(&world, NO_CHANGE);
    figure("Nothing to change, Azure", few.seconds, " s");
    figure("… requests", few.requests.len() as f64, "");
    figure("Delete, Azure", once(&world, DELETE).seconds, " s");

    let group = |at| {
        format!(
            "---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\n\
             metadata: {{name: more-{at}}}\nspec: {{role: Node, minSize: 3, subnets: [back]}}\n"
        )
    };
    let many = median(&created(&(small + &(0..50).map(group).collect::<String>())), NO_CHANGE);
    figure("Nothing to change, Azure with 52 scale sets", many.seconds, " s");
    // Azure chooses where a list is cut, and a further page serves many scale sets.
    let further_pages = |run: &Measured| {
        let is_further = |it: &&Logged| it.query.iter().any(|(name, _)| name == "$skiptoken");
        run.requests.iter().filter(is_further).count()
    };
    let lists = |run: &Measured| run.requests.len() - further_pages(run);
    at_most("… more lists for each scale set", (lists(&many) - lists(&few)) as f64 / 50.0, 2.0, "");
    figure("… further pages, of all lists", further_pages(&many) as f64, "");
}

/// Quotas refill on the minute, so the run starts on one. The least time is then that until the
/// busier quota, the global one or the region's, admits its last write, plus a group's creation.
pub fn quota() {
    const A_MINUTE: f64 = 1500.0;
    let world = empty(&workload("gce-1000"));
    let limits = json!({"requestsPerMinute": A_MINUTE as u32});
    assert_eq!(world.sandbox.call("PUT", "/sandbox/gce/settings", limits).status, 200);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    std::thread::sleep(Duration::from_secs_f64(60.0 - now % 60.0));
    let run = once(&world, APPLY);
    let (global, regional): (Vec<_>, Vec<_>) = run
        .requests
        .iter()
        .filter(|it| it.write && it.status == 200 && it.path.starts_with("/compute/"))
        .partition(|it| it.path.contains("/global/"));
    let minutes = (global.len().max(regional.len()) as f64 / A_MINUTE).ceil();
    let allowed = (minutes - 1.0) * 60.0 + 15.0;
    figure("Create, 1,000 groups, at 1,500 requests a minute", run.seconds, " s");
    at_most("… over what that allows", (run.seconds / allowed - 1.0) * 100.0, 10.0, "%");
    figure("… requests", run.requests.len() as f64, "");
    let refused = run.requests.iter().filter(|it| it.status >= 400).count();
    figure("… of which refused", refused as f64, "");
    let waits = run.requests.iter().filter(|it| it.path.contains("/operations/")).count();
    let each = waits as f64 / (global.len() + regional.len()) as f64;
    figure("… requests to await each operation", each, "");
}
