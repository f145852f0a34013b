//! These run on tokio's paused clock, so their seconds take no time.

use cloudup_engine::*;

use crate::cloud::*;

fn taking(seconds: u64, needs: &[&str]) -> Thing {
    Thing { seconds, ..thing(needs) }
}

#[tokio::test(start_paused = true)]
async fn a_step_waits_only_for_its_own_prerequisites() {
    let cloud = Cloud::with([]);
    let graph = graph([("slow", taking(60, &[])), ("a", taking(1, &[])), ("b", taking(1, &["a"]))]);
    update(&cloud, &graph, &PlanOptions::default()).await;
    assert_eq!(cloud.log()[3..], ["start b", "wrote b", "wrote slow"]);
}

#[tokio::test(start_paused = true)]
async fn the_longest_chain_starts_first() {
    let cloud = Cloud::with([]);
    let graph = graph([("a", thing(&[])), ("y", thing(&[])), ("z", thing(&["y"]))]);
    let plan = preview(&cloud, &graph, &PlanOptions::default()).await.unwrap();
    assert_eq!(plan.critical_path(), [1, 2]);
    update(&cloud, &graph, &PlanOptions::default()).await;
    assert_eq!(cloud.log()[0], "start y");
}

#[tokio::test(start_paused = true)]
async fn a_failure_skips_only_its_dependents() {
    let failing = Thing { fails: true, ..thing(&[]) };
    let graph = graph([("a", failing), ("b", thing(&["a"])), ("c", taking(9, &[]))]);
    let report = update(&Cloud::with([]), &graph, &PlanOptions::default()).await;
    assert!(matches!(report.0[..], [Outcome::Failed(_), Outcome::Skipped, Outcome::Done]));
}

#[tokio::test(start_paused = true)]
async fn steps_with_one_lock_key_never_overlap() {
    let cloud = Cloud::with([]);
    let locked = || Thing { lock: Some("policy".into()), ..taking(1, &[]) };
    update(&cloud, &graph([("a", locked()), ("b", locked())]), &PlanOptions::default()).await;
    assert_eq!(cloud.log(), ["start a", "wrote a", "start b", "wrote b"]);
}

#[tokio::test(start_paused = true)]
async fn a_successor_is_made_and_used_before_its_predecessor_goes() {
    let cloud = Cloud::with([("old", ours(thing(&[]))), ("pool", ours(thing(&["old"])))]);
    let mut graph = graph([("new", Thing { size: 2, ..thing(&[]) }), ("pool", thing(&["new"]))]);
    graph.succeeds(&Ref::<Thing>::named("new"), "old");
    let plan = preview(&cloud, &graph, &PlanOptions::default()).await.unwrap();
    assert_eq!(plan.changes[0].fields.len(), 1);
    update(&cloud, &graph, &PlanOptions::default()).await;
    assert_eq!(cloud.log(), ["start new", "wrote new", "start pool", "wrote pool", "deleted old"]);
}

#[tokio::test(start_paused = true)]
async fn stopping_finishes_what_is_in_flight_and_starts_nothing() {
    let (cloud, graph) = (Cloud::with([]), graph([("a", taking(5, &[])), ("b", thing(&["a"]))]));
    let snapshot = find(&cloud, &Lifecycles::default()).await.unwrap();
    let plan = plan(&graph, &snapshot, &PlanOptions::default()).unwrap();
    let options = apply_options();
    let stop = options.stop.clone();
    let report = apply(&plan, &graph, &snapshot, options, |_| stop.cancel()).await;
    assert!(matches!(report.0[..], [Outcome::Done, Outcome::Skipped]));
}
