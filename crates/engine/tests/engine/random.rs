//! Seeded random graphs. The test cloud refuses a write whose references are missing and a delete
//! of something in use, so a step that runs early fails the run.

use std::{collections::BTreeMap, sync::Arc};

use cloudup_engine::*;
use fastrand::Rng;

use crate::cloud::*;

const SEEDS: u64 = 150;

fn random_things(rng: &mut Rng) -> BTreeMap<String, Thing> {
    let mut things = BTreeMap::<String, Thing>::new();
    for name in 'a'..='l' {
        if rng.u8(..4) > 0 {
            let needs =
                things.keys().filter(|_| rng.u8(..4) == 0).map(|it| Ref::named(it)).collect();
            let (size, shape, seconds) = (rng.u32(..2), rng.u32(..7) / 6, rng.u64(..5));
            things.insert(name.to_string(), Thing { needs, size, shape, seconds, ..thing(&[]) });
        }
    }
    things
}

/// A cloud that holds one random graph, and another graph to take it to.
fn random_change(seed: u64) -> (Arc<Cloud>, Graph, BTreeMap<String, Thing>) {
    let mut rng = Rng::with_seed(seed);
    let cloud = Cloud::with([]);
    let before = random_things(&mut rng).into_iter().map(|(name, it)| (name, ours(it)));
    cloud.things.lock().unwrap().extend(before);
    let (mut graph, wanted) = (Graph::default(), random_things(&mut rng));
    let mut shuffled: Vec<_> = wanted.iter().collect();
    rng.shuffle(&mut shuffled);
    for (name, thing) in shuffled {
        graph.add(name, thing.clone());
    }
    (cloud, graph, wanted)
}

/// A replacement can deadlock: its user lets go only for something that needs the new one.
/// Planning refuses those changes and no others, which leaves most seeds to run.
async fn plannable(count: u64) -> Vec<u64> {
    let mut seeds = Vec::new();
    for seed in 0..count {
        let (cloud, graph, _) = random_change(seed);
        match preview(&cloud, &graph, &PlanOptions::default()).await {
            Ok(_) => seeds.push(seed),
            Err(error) => {
                let error = error.to_string();
                let replaces = |name| {
                    error.contains(&format!("Create test.Thing/{name} → Delete test.Thing/{name}"))
                };
                assert!(('a'..='l').any(replaces), "seed {seed}: {error}");
            }
        }
    }
    assert!(seeds.len() as u64 > count * 3 / 4, "only {} plans", seeds.len());
    seeds
}

async fn assert_converges(
    cloud: &Arc<Cloud>,
    graph: &Graph,
    wanted: &BTreeMap<String, Thing>,
    seed: u64,
) {
    let report = update(cloud, graph, &PlanOptions::default()).await;
    assert!(report.is_complete(), "seed {seed}: {report:?}");
    let essence = |it: &Thing| (it.needs.clone(), it.size, it.shape);
    let made = cloud.things.lock().unwrap().clone();
    assert!(made.keys().eq(wanted.keys()), "seed {seed}");
    assert!(
        made.values().map(|it| essence(&it.thing)).eq(wanted.values().map(essence)),
        "seed {seed}"
    );
    assert_eq!(preview(cloud, graph, &PlanOptions::default()).await.unwrap().changes, []);
}

#[tokio::test(start_paused = true)]
async fn no_step_runs_before_its_prerequisites() {
    for seed in plannable(SEEDS * 5).await {
        let (cloud, graph, wanted) = random_change(seed);
        assert_converges(&cloud, &graph, &wanted, seed).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_preview_writes_nothing_and_is_the_same_each_time() {
    for seed in plannable(SEEDS).await {
        let (cloud, graph, _) = random_change(seed);
        let before = cloud.things.lock().unwrap().clone();
        let first = preview(&cloud, &graph, &PlanOptions::default()).await.unwrap();
        let second = preview(&cloud, &graph, &PlanOptions::default()).await.unwrap();
        assert_eq!(first.digest(), second.digest());
        assert_eq!((cloud.things.lock().unwrap().clone(), cloud.log()), (before, vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn an_apply_stopped_at_any_step_converges_when_run_again() {
    for seed in plannable(SEEDS).await {
        for stop_after in 1.. {
            let (cloud, graph, wanted) = random_change(seed);
            let snapshot = find(&cloud, &Lifecycles::default()).await.unwrap();
            let plan = plan(&graph, &snapshot, &PlanOptions::default()).unwrap();
            let (options, mut done) = (apply_options(), 0);
            let abort = options.abort.clone();
            let report = apply(&plan, &graph, &snapshot, options, |event| {
                done += usize::from(matches!(event, Event::Done(_)));
                if done == stop_after {
                    abort.cancel();
                }
            });
            let was_complete = report.await.is_complete();
            assert_converges(&cloud, &graph, &wanted, seed).await;
            if was_complete {
                break;
            }
        }
    }
}
