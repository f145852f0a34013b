//! Jobs that ask no cloud.

use std::{collections::BTreeSet, time::Instant};

use anyhow::{Result, bail};
use async_trait::async_trait;
use cloudup_engine::{Found, Graph, Kind, PlanOptions, Ref, Snapshot, Step, fields};

use crate::{
    clouds::workload,
    harness::World,
    measure::{at_most, median},
};

pub fn start() {
    let world = World::new();
    at_most("`version`", median(&world, "version").seconds * 1e3, 10.0, " ms");
    let bytes = std::fs::metadata(env!("CARGO_BIN_EXE_cloudup")).unwrap().len();
    at_most("Stripped binary", bytes as f64 / 1e6, 30.0, " MB");
    world.write("cluster.yaml", workload("gce-large"));
    at_most(
        "`check -f`, large",
        median(&world, "check -f cluster.yaml").seconds * 1e3,
        50.0,
        " ms",
    );
}

struct Task {
    needs: BTreeSet<Ref<Task>>,
    size: usize,
    note: String,
}

fields!(Task { needs: Update, size: Update, note: Replace });

#[async_trait]
impl Kind for Task {
    const KIND: &'static str = "bench.Task";
    type Cloud = ();
    type Live = ();

    async fn list(_: &()) -> Result<Vec<Found<Self>>> {
        bail!("only planned")
    }

    async fn create(&self, _: &Step<'_, Self>) -> Result<()> {
        bail!("only planned")
    }

    async fn delete(_: &Found<Self>, _: &Step<'_, Self>) -> Result<()> {
        bail!("only planned")
    }
}

pub fn engine() {
    const TASKS: usize = 100_000;
    let name = |number: usize| format!("task-{number}");
    let started = Instant::now();
    let mut graph = Graph::default();
    for number in 0..TASKS {
        let earlier = [number / 2, number / 100].into_iter().filter(|other| *other < number);
        let needs = earlier.map(|other| Ref::named(&name(other))).collect();
        graph.add(&name(number), Task { needs, size: number, note: "a few words".into() });
    }
    let plan = cloudup_engine::plan(&graph, &Snapshot::default(), &PlanOptions::default()).unwrap();
    let seconds = started.elapsed().as_secs_f64();
    assert_eq!(plan.steps.len(), TASKS);
    at_most("Build and plan 100,000 tasks", seconds, 1.0, " s");
}
