use std::sync::Arc;

use cloudup_engine::*;

use crate::cloud::*;

fn labels(pairs: &[(&str, &str)]) -> Labels {
    Labels(pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect())
}

fn overriding(lifecycle: Lifecycle) -> PlanOptions {
    let lifecycles = Lifecycles { phase: None, overrides: [("Thing".into(), lifecycle)].into() };
    PlanOptions { lifecycles, ..PlanOptions::default() }
}

async fn planned(cloud: &Arc<Cloud>, graph: &Graph) -> Plan {
    preview(cloud, graph, &PlanOptions::default()).await.unwrap()
}

async fn refusal(cloud: &Arc<Cloud>, graph: &Graph) -> String {
    preview(cloud, graph, &PlanOptions::default()).await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_cycle_is_printed() {
    let graph = graph([("x", thing(&["a"])), ("a", thing(&["b"])), ("b", thing(&["a"]))]);
    let error = refusal(&Cloud::with([]), &graph).await;
    assert!(error.contains("test.Thing/a → test.Thing/b → test.Thing/a"), "{error}");
}

#[tokio::test]
async fn what_the_cloud_chose_and_what_others_labelled_is_no_change() {
    let found = Thing { priority: Auto::Is(1000), labels: labels(&[("x", "1")]), ..thing(&[]) };
    let plan = planned(&Cloud::with([("a", ours(found))]), &graph([("a", thing(&[]))])).await;
    assert_eq!(plan.changes, []);
}

#[tokio::test]
async fn a_label_that_we_set_is_removed_and_others_stay() {
    let found = Thing { labels: labels(&[("ours", "1"), ("theirs", "2")]), ..thing(&[]) };
    let (cloud, graph) = (Cloud::with([("a", ours(found))]), graph([("a", thing(&[]))]));
    let options = PlanOptions { label_keys: ["ours".into()].into(), ..PlanOptions::default() };
    let plan = preview(&cloud, &graph, &options).await.unwrap();
    assert_eq!(plan.changes[0].fields[0].to_string(), "labels.ours: 1 → (none)");
    update(&cloud, &graph, &options).await;
    assert_eq!(cloud.things.lock().unwrap()["a"].thing.labels, labels(&[("theirs", "2")]));
}

#[tokio::test]
async fn an_output_is_unknown_until_its_resource_exists() {
    let note = Ref::<Thing>::named("a").output("address");
    let graph = graph([("a", thing(&[])), ("b", Thing { note, ..thing(&[]) })]);
    let cloud = Cloud::with([]);
    let plan = planned(&cloud, &graph).await;
    assert!(plan.changes[1].fields.iter().any(|field| field.new == "(known after apply)"));
    update(&cloud, &graph, &PlanOptions::default()).await;
    assert_eq!(cloud.things.lock().unwrap()["b"].thing.note, "address-of-a".into());
    assert_eq!(planned(&cloud, &graph).await.changes, []);
}

#[tokio::test]
async fn a_write_only_value_is_compared_but_never_shown() {
    let with = |text: &str| Thing { user_data: Some(WriteOnly::new(text.into())), ..thing(&[]) };
    let stored = Some(WriteOnly::stored(Text::from("hunter2").fingerprint()));
    let cloud = Cloud::with([("a", ours(Thing { user_data: stored, ..thing(&[]) }))]);
    assert_eq!(planned(&cloud, &graph([("a", with("hunter2"))])).await.changes, []);
    let plan = planned(&cloud, &graph([("a", with("hunter3"))])).await;
    assert_eq!(actions(&plan), ["Update a"]);
    assert!(!serde_json::to_string(&plan).unwrap().contains("hunter"));
}

#[tokio::test]
async fn a_foreign_resource_with_a_wanted_name_is_refused_and_never_deleted() {
    let cloud = Cloud::with([("a", Stored { foreign: true, ..Stored::default() })]);
    assert!(refusal(&cloud, &graph([("a", thing(&[]))])).await.contains("belongs to kops"));
    assert_eq!(planned(&cloud, &graph([])).await.changes, []);
}

#[tokio::test]
async fn an_existing_resource_must_exist() {
    let mut graph = Graph::default();
    graph.existing::<Thing>("shared");
    assert!(refusal(&Cloud::with([]), &graph).await.contains("test.Thing/shared does not exist"));
}

#[tokio::test]
async fn a_replacement_spreads_to_its_users_but_never_to_machines() {
    let graph = graph([("a", Thing { shape: 2, ..thing(&[]) }), ("b", thing(&["a"]))]);
    let cloud = Cloud::with([("a", ours(thing(&[]))), ("b", ours(thing(&["a"])))]);
    assert_eq!(actions(&planned(&cloud, &graph).await), ["Replace a", "Replace b"]);
    cloud.things.lock().unwrap().get_mut("b").unwrap().holds = Holds::Machines;
    let error = refusal(&cloud, &graph).await;
    assert!(error.contains("shape: 0 → 2\n  replacing it would destroy test.Thing/b"), "{error}");
}

#[tokio::test]
async fn rules_refuse_or_mark_as_stale() {
    let cloud = Cloud::with([("a", ours(thing(&[])))]);
    let error = refusal(&cloud, &graph([("a", Thing { region: 1, ..thing(&[]) })])).await;
    assert!(error.ends_with("region: 0 → 1\nhelp: make a new one there"), "{error}");
    let plan = planned(&cloud, &graph([("a", Thing { image: 1, ..thing(&[]) })])).await;
    assert_eq!((plan.changes.len(), plan.stale[0].fields[0].path.as_str()), (0, "image"));
}

#[tokio::test]
async fn a_forgotten_group_is_held_with_what_it_uses_and_is_not_drained() {
    let pool = Stored { group: Some("nodes".into()), ..ours(thing(&["subnet"])) };
    let cloud = Cloud::with([("pool", pool), ("subnet", ours(thing(&[])))]);
    let mut graph = Graph::default();
    let drain = graph.add("drain", thing(&[]));
    graph.before(&drain, Ref::<Thing>::named("pool").key());
    assert_eq!(actions(&planned(&cloud, &graph).await), ["Held pool", "Held subnet"]);
    update(&cloud, &graph, &PlanOptions { prune: true, ..PlanOptions::default() }).await;
    assert_eq!(cloud.log(), ["start drain", "wrote drain", "deleted pool", "deleted subnet"]);
}

#[tokio::test]
async fn teardown_holds_users_data_and_what_strangers_use() {
    let cloud = Cloud::with([
        ("etcd", Stored { holds: Holds::ClusterData, ..Stored::default() }),
        ("network", ours(thing(&[]))),
        ("stranger", Stored { foreign: true, ..ours(thing(&["network"])) }),
        ("volume", Stored { holds: Holds::UserData, ..Stored::default() }),
    ]);
    let options = PlanOptions { teardown: true, ..PlanOptions::default() };
    let plan = preview(&cloud, &graph([]), &options).await.unwrap();
    assert_eq!(actions(&plan), ["Delete etcd", "Held network", "Held volume"]);
    assert_eq!(planned(&cloud, &graph([])).await.summary().held, 3);
}

#[tokio::test]
async fn a_group_filter_makes_nothing_look_unwanted() {
    let cloud = Cloud::with([("old", Stored { group: Some("b".into()), ..Stored::default() })]);
    let mut graph = Graph::default();
    graph.add_to("a", "in-a", thing(&[]));
    graph.add_to("b", "in-b", thing(&[]));
    let options =
        PlanOptions { only_groups: Some(["a".into()].into()), prune: true, ..Default::default() };
    assert_eq!(actions(&preview(&cloud, &graph, &options).await.unwrap()), ["Create in-a"]);
}

#[tokio::test]
async fn each_lifecycle_treats_missing_changed_and_unwanted_as_kops_does() {
    let cloud = Cloud::with([("changed", ours(thing(&[]))), ("unwanted", ours(thing(&[])))]);
    let graph = graph([("changed", Thing { size: 1, ..thing(&[]) }), ("missing", thing(&[]))]);
    let under = async |lifecycle| preview(&cloud, &graph, &overriding(lifecycle)).await;
    let sync = actions(&under(Lifecycle::Sync).await.unwrap());
    assert_eq!(sync, ["Update changed", "Create missing", "Delete unwanted"]);
    assert_eq!(actions(&under(Lifecycle::WarnIfInsufficientAccess).await.unwrap()), sync[..2]);
    let ignored = under(Lifecycle::Ignore).await.unwrap();
    assert_eq!((ignored.changes.len(), ignored.warnings.len()), (0, 0));
    let warned = under(Lifecycle::ExistsAndWarnIfChanges).await.unwrap();
    assert_eq!((warned.changes.len(), warned.warnings.len()), (0, 2));
    let error = under(Lifecycle::ExistsAndValidates).await.unwrap_err().to_string();
    assert!(error.contains("size: 0 → 1") && error.contains("missing does not exist"), "{error}");
}

#[tokio::test]
async fn a_failed_list_is_an_error_unless_access_was_denied_and_that_is_forgiven() {
    let failing = |error| Arc::new(Cloud { list_error: Some(error), ..Cloud::default() });
    let (graph, lenient) =
        (graph([("a", thing(&[]))]), overriding(Lifecycle::WarnIfInsufficientAccess));
    assert!(preview(&failing("denied"), &graph, &PlanOptions::default()).await.is_err());
    assert!(preview(&failing("outage"), &graph, &lenient).await.is_err());
    let plan = preview(&failing("denied"), &graph, &lenient).await.unwrap();
    assert_eq!((plan.changes.len(), plan.warnings.len()), (0, 1));
}

#[tokio::test]
async fn a_phase_syncs_its_own_kinds_ignores_later_ones_and_requires_earlier_ones() {
    let (cloud, graph) = (Cloud::with([]), graph([("a", thing(&[]))]));
    let in_phase = async |phase| {
        let lifecycles = Lifecycles { phase: Some(phase), ..Lifecycles::default() };
        preview(&cloud, &graph, &PlanOptions { lifecycles, ..Default::default() }).await
    };
    assert_eq!(in_phase(Phase::Network).await.unwrap().changes, []);
    assert_eq!(actions(&in_phase(Phase::Security).await.unwrap()), ["Create a"]);
    assert!(in_phase(Phase::Cluster).await.is_err());
}

#[tokio::test]
async fn a_misspelt_override_is_refused() {
    let mut options = PlanOptions::default();
    options.lifecycles.overrides.insert("Thnig".into(), Lifecycle::Ignore);
    let error = preview(&Cloud::with([]), &graph([]), &options).await.unwrap_err();
    assert!(error.to_string().contains("use one of test.Thing"), "{error}");
}

#[tokio::test]
async fn totals_count_what_is_held_as_staying() {
    let sized = |size| Thing { size, ..thing(&[]) };
    let held = Stored { group: Some("gone".into()), ..ours(sized(100)) };
    let cloud = Cloud::with([("a", ours(sized(1))), ("b", ours(sized(10))), ("held", held)]);
    let plan = planned(&cloud, &graph([("a", sized(2)), ("c", sized(20))])).await;
    assert_eq!((plan.before.machines, plan.after.machines), (111, 122));
}
