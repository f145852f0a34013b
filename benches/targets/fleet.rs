//! The operator with 200 clusters of 10 groups, against a real API server.

use std::{
    thread::sleep,
    time::{Duration, Instant, SystemTime},
};

use serde_json::{Value, json};

use crate::{
    harness::{Fleet, World},
    measure::{at_most, figure},
};

const TENANTS: usize = 20;
const CLUSTERS: usize = 200;
const GROUPS: usize = 10;

fn count_ready(objects: &[Value]) -> usize {
    objects.iter().filter(|it| it["status"]["conditions"][0]["status"] == "True").count()
}

/// The writes to cloudup's kinds and to events that the API server has counted.
fn kubernetes_writes(fleet: &Fleet) -> f64 {
    let metrics = fleet.kubectl("get --raw /metrics");
    let ours = metrics.lines().filter(|line| {
        line.starts_with("apiserver_request_total")
            && (line.contains("cloudup.dev") || line.contains("events.k8s.io"))
            && !["\"GET\"", "\"LIST\"", "\"WATCH\""].iter().any(|read| line.contains(read))
    });
    ours.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

pub fn operator() {
    let mut fleet = Fleet::install(World::new());
    (0..TENANTS).for_each(|tenant| fleet.add_tenant(&format!("t{tenant}"), "login"));
    fleet.add_tenant("team", "login");
    let cluster = |number: usize| {
        let namespace =
            if number == 0 { "team".to_owned() } else { format!("t{}", number % TENANTS) };
        Fleet::cluster(
            &namespace,
            &format!("c{number}.k8s.local"),
            GROUPS - 1,
            json!({"credentialsSecret": "login"}),
        )
    };
    fleet.apply(&(0..CLUSTERS).map(cluster).collect::<String>());

    let started = Instant::now();
    fleet.start("--drift-interval 60s");
    while count_ready(&fleet.all("clusters")) < CLUSTERS
        || count_ready(&fleet.all("instancegroups")) < CLUSTERS * GROUPS
    {
        assert!(started.elapsed() < Duration::from_mins(20), "{}", fleet.said(0));
        sleep(Duration::from_secs(5));
    }
    figure("Operator: 200 clusters of 10 groups converge", started.elapsed().as_secs_f64(), " s");

    sleep(Duration::from_secs(10));
    let before = kubernetes_writes(&fleet);
    let idle = fleet.world.requests_during(|| sleep(Duration::from_mins(1)));
    let writes =
        kubernetes_writes(&fleet) - before + idle.iter().filter(|it| it.write).count() as f64;
    at_most("… writes in an idle minute, apart from the Lease", writes, 0.0, "");
    let looks = idle.iter().filter(|it| it.path.ends_with("/firewalls")).count();
    figure("… cloud requests for one drift check", idle.len() as f64 / looks as f64, "");

    fleet.world.sandbox.forget_requests();
    let path = "/apis/cloudup.dev/v1alpha1/namespaces/team/instancegroups/nodes-0.c0.k8s.local";
    let edited = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    fleet.kubernetes.request("PATCH", path, &json!({"spec": {"replicas": 3}})).unwrap();
    sleep(Duration::from_secs(5));
    let requests = fleet.world.sandbox.requests();
    let first = |write: bool| {
        let own =
            requests.iter().filter(|it| it.path.contains("project-team") && it.write == write);
        own.map(|it| it.at - edited).fold(f64::INFINITY, f64::min)
    };
    at_most("… from an edit to its first cloud request", first(false), 1.0, " s");
    figure("… to its first write", first(true), " s");

    let status =
        std::fs::read_to_string(format!("/proc/{}/status", fleet.replicas[0].id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let kilobytes: f64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    at_most("… peak memory", kilobytes * 1024.0 / 1e6, 300.0, " MB");
}
