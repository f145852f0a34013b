//! Rolls and shrinks against real Kubernetes programs.

mod cluster;
mod joining;
mod kubelet;

use std::process::Stdio;

use serde_json::{Value, json};

use self::{
    cluster::{NO_SSH, PODS, with_cluster},
    kubelet::Counts,
};
use crate::{
    harness::{Kubernetes, Run, edited},
    rolling::{Cloud, GCE, LINODE, NAME, ids, machines, running, settled},
};

fn a_roll_keeps_every_budget(cloud: Cloud) {
    let nodes = "minSize: 6, rollingUpdate: {maxSurge: 2, maxUnavailable: 1}";
    let manifests = cloud.manifests(&format!("minSize: 3, {NO_SSH}"), nodes);
    with_cluster(&manifests, 3, 6, |cluster| {
        let larger = cloud.enlarged(&cloud.enlarged(&manifests, "Node"), "Master");
        cluster.update(&larger, "--yes").ok();
        cluster.roll("").ok();
        assert!(settled(cluster.world, "", 9).iter().all(|it| it.machine_type == cloud.large));
        cluster.assert_tidy();
        let record = cluster.kubelets.record();
        assert!(record.fewest.nodes >= 5 && record.fewest.pods >= PODS - 1, "{:?}", record.fewest);
        assert_eq!(record.fewest.members, 2);
        assert!((7..=8).contains(&record.most_machines), "{} machines", record.most_machines);
    });
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_roll_keeps_every_budget_on_gce() {
    a_roll_keeps_every_budget(GCE);
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_roll_keeps_every_budget_on_linode() {
    a_roll_keeps_every_budget(LINODE);
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_budget_that_allows_nothing_is_named_and_a_killed_roll_leaves_no_cordon() {
    let manifests = GCE.manifests(NO_SSH, "minSize: 1, rollingUpdate: {maxSurge: 1}");
    with_cluster(&manifests, 1, 1, |cluster| {
        let before = machines(cluster.world, "");
        cluster.update(&GCE.enlarged(&manifests, "Node"), "--yes").ok();
        cluster.require_available(PODS);
        cluster
            .roll("--drain-timeout 1s")
            .fails("pod default/web-")
            .says("web-budget needs 4 healthy pods");
        assert_eq!(settled(cluster.world, "", 2), before);
        cluster.assert_tidy();

        let mut killed =
            cluster.roll_command("").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let is_cordoned =
            || cluster.nodes().iter().any(|node| node["spec"]["unschedulable"] == true);
        cluster.kubernetes.wait_until("a node is cordoned", is_cordoned);
        killed.kill().unwrap();
        killed.wait().unwrap();
        let surge = &machines(cluster.world, "") - &before;
        cluster.require_available(PODS - 1);
        cluster.roll("").ok();
        assert_eq!(settled(cluster.world, "nodes", 1), surge);
        cluster.assert_tidy();
        assert!(cluster.kubelets.record().fewest.pods >= PODS - 1);
    });
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_machine_that_never_joins_stops_the_roll_and_goes_first_once_the_manifest_is_fixed() {
    let nodes = |more: &str| LINODE.manifests(NO_SSH, &format!("minSize: 3, {more}"));
    with_cluster(&nodes(""), 1, 3, |cluster| {
        let before = ids(cluster.world, "nodes");
        cluster.kubelets.record().new_machines_fail = true;
        cluster
            .update(&nodes("kubelet: {maxPods: 1}, rollingUpdate: {maxUnavailable: 2}"), "--yes")
            .ok();
        for _ in 0..2 {
            cluster.roll("--validation-timeout 5s").fails("has not joined");
            assert_eq!(ids(cluster.world, "nodes").intersection(&before).count(), 2);
        }
        cluster.kubelets.record().new_machines_fail = false;
        let broken = machines(cluster.world, "nodes")
            .into_iter()
            .find(|it| !before.contains(&it.id))
            .unwrap();
        cluster.update(&nodes("kubelet: {maxPods: 50}"), "--yes").ok();
        let log = cluster.roll("").ok().stderr;
        let first = log.lines().find(|line| line.contains("deleting")).unwrap();
        assert!(first.ends_with(&broken.name), "{log}");
        assert_eq!(cluster.kubelets.record().fewest.nodes, 2);
        cluster.assert_tidy();
    });
}

#[test]
#[ignore = "needs tests/tools/install"]
fn shrinking_and_deleting_a_group_drain_first() {
    let sized = |size: usize| GCE.manifests(NO_SSH, &format!("minSize: {size}"));
    let alone = GCE.group("nodes-alone", "Node", "minSize: 2, gce: {mode: Standalone}");
    with_cluster(&(sized(4) + &alone), 1, 6, |cluster| {
        let before = machines(cluster.world, "");
        cluster.require_available(PODS);
        cluster.update(&sized(0), "--yes --prune --drain-timeout 1s").fails("web-budget");
        // Machines without the workload's pods may have gone, but none with them.
        assert_eq!(cluster.kubelets.record().fewest.pods, PODS);
        cluster.require_available(PODS - 1);
        cluster.update(&(sized(4) + &alone), "--yes").ok();
        settled(cluster.world, "", before.len());
        cluster.settle(Counts { nodes: 6, members: 1, pods: PODS });

        cluster.update(&(sized(1) + &alone), "--yes").ok().says("cluster.Drain");
        Run::of(&mut cluster.command(&format!("delete ig nodes-alone --name {NAME} --yes"))).ok();
        settled(cluster.world, "nodes", 1);
        cluster.assert_tidy();
        assert!(cluster.kubelets.record().fewest.pods >= PODS - 1);
        cluster.update(&sized(1), "--detailed-exitcode").ok();
    });
}

#[test]
#[ignore = "needs tests/tools/install"]
fn an_in_place_upgrade_keeps_the_machines_and_a_cordon_that_was_not_ours() {
    let manifests =
        GCE.manifests(NO_SSH, "minSize: 3, rollingUpdate: {strategy: InPlace, maxUnavailable: 1}");
    with_cluster(&manifests, 1, 3, |cluster| {
        let before = machines(cluster.world, "nodes");
        let own = format!("/api/v1/nodes/{}", before.first().unwrap().name);
        cluster
            .kubernetes
            .request("PATCH", &own, &json!({"spec": {"unschedulable": true}}))
            .unwrap();
        cluster.world.write("newer.yaml", edited(&manifests, "1.33.4", "1.34.1"));
        let quickly = "--node-interval 0 --control-plane-interval 0 --post-drain-delay 0";
        Run::of(&mut cluster.command(&format!("reconcile cluster -f newer.yaml --yes {quickly}")))
            .ok();
        assert_eq!(machines(cluster.world, "nodes"), before);
        assert_eq!(cluster.kubelets.record().scripts.len(), 3);
        let node = cluster.kubernetes.get(&own);
        assert_eq!(node["status"]["nodeInfo"]["kubeletVersion"], "v1.34.1");
        assert_eq!(node["spec"]["unschedulable"], true);
        cluster.roll("").ok().says("No machine needs to be rolled");

        let annotation = json!({"metadata": {"annotations": {"kops.k8s.io/needs-update": ""}}});
        cluster.kubernetes.request("PATCH", &own, &annotation).unwrap();
        cluster.roll("").ok().says("annotated needs-update");
        assert_eq!(
            Vec::from_iter(before.difference(&settled(cluster.world, "nodes", 3))),
            [before.first().unwrap()]
        );
        cluster.assert_tidy();
    });
}

#[test]
#[ignore = "needs tests/tools/install"]
fn the_autoscaler_is_given_each_zones_bounds_and_each_groups_priority() {
    let manifests = GCE.manifests("", "minSize: 1, maxSize: 5, autoscalePriority: 20")
        + &GCE.group("spare", "Node", "minSize: 0, maxSize: 1")
        + &GCE.group("manual", "Node", "minSize: 0, maxSize: 9, autoscale: false");
    let enabled = "spec:\n  clusterAutoscaler: {enabled: true, scaleDownUnneededTime: 2m}\n";
    let world = running(&edited(&manifests, "spec:\n", enabled), 2);
    let kubernetes = Kubernetes::of(&world, NAME);
    let flags =
        format!("--yes --api-server {} --lifecycle-overrides cluster.Keys=Ignore", kubernetes.url);
    Run::of(
        world.command(&format!("update cluster {NAME} {flags}")).env_remove("CLOUDUP_CLOUDONLY"),
    )
    .ok();
    let stored = kubernetes.get("/api/v1/namespaces/kube-system/configmaps/cloudup-settings");
    let settings: Value =
        serde_json::from_str(stored["data"]["settings.json"].as_str().unwrap()).unwrap();
    let values = &settings["addons"]["cluster-autoscaler"]["values"];
    let bounds = values["autoscalingGroups"].as_array().unwrap().iter().map(|it| {
        let place = it["name"].as_str().unwrap().split_once("/zones/us-central1-").unwrap().1;
        format!(
            "{}:{}:{} {}",
            it["minSize"],
            it["maxSize"],
            &place[..1],
            place.rsplit('-').next().unwrap()
        )
    });
    assert_eq!(
        Vec::from_iter(bounds),
        ["1:2:a nodes", "0:2:b nodes", "0:1:c nodes", "0:1:a spare"]
    );
    assert_eq!(values["extraArgs"]["expander"], "priority,least-waste");
    assert_eq!(values["extraArgs"]["scale-down-unneeded-time"], "120s");
    let ranks = Vec::from_iter(values["expanderPriorities"].as_str().unwrap().lines());
    assert!(ranks[0].starts_with("20: ") && ranks[0].ends_with("-nodes$\"]"), "{ranks:?}");
    assert!(ranks[1].starts_with("0: ") && ranks[1].ends_with("-spare$\"]"), "{ranks:?}");
}

#[test]
fn nothing_is_deleted_while_kubernetes_cannot_be_reached() {
    let sized = |size: usize| LINODE.manifests(NO_SSH, &format!("minSize: {size}"));
    let world = running(&sized(2), 3);
    // The sandbox speaks no TLS, so this is an API server that cannot be talked to.
    let server = world.sandbox.url().replace("http:", "https:");
    let run = |arguments: &str| {
        Run::of(
            world
                .command(&format!("{arguments} --api-server {server}"))
                .env_remove("CLOUDUP_CLOUDONLY"),
        )
    };
    run(&format!("rolling-update cluster {NAME} --force --yes")).fails("cannot reach Kubernetes");
    world.write("fewer.yaml", sized(1));
    run("update cluster -f fewer.yaml --yes").ok().says("held: its machines cannot be drained");
    assert_eq!(machines(&world, "nodes").len(), 2);
    world.converge(&sized(1));
    settled(&world, "nodes", 1);
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_group_that_gains_a_zone_loses_no_node_before_the_new_ones_have_joined() {
    let wide = GCE.manifests(NO_SSH, "minSize: 3");
    let nodes = "role: Node, zones: [us-central1-a";
    let narrow = edited(&wide, &format!("{nodes}, us-central1-b, us-central1-c"), nodes);
    with_cluster(&narrow, 1, 3, |cluster| {
        let stock_out = |zones: Value| {
            cluster.world.sandbox.call("PUT", "/sandbox/gce/settings", json!({"stockOut": zones}))
        };
        stock_out(json!(["us-central1-c"]));
        for _ in 0..2 {
            cluster
                .update(&wide, "--yes --drain-timeout 1s")
                .fails("a new machine has not appeared in us-central1-c");
        }
        stock_out(json!([]));
        cluster.update(&wide, "--yes").ok().says("cluster.Drain");
        let zones = settled(cluster.world, "nodes", 3).into_iter().map(|it| it.zone);
        assert_eq!(std::collections::BTreeSet::from_iter(zones).len(), 3);
        assert_eq!(cluster.kubelets.record().fewest.nodes, 3);
        cluster.assert_tidy();
    });
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_node_near_expiry_is_rolled_and_a_pod_that_never_ends_stops_that_until_it_is_forced() {
    with_cluster(&LINODE.manifests(NO_SSH, "minSize: 1"), 1, 1, |cluster| {
        let (kubernetes, before) = (cluster.kubernetes, machines(cluster.world, "nodes"));
        let name = &before.first().unwrap().name;
        let expire_in = |days: i64| {
            let at = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * days);
            let annotations = json!({"cloudup.dev/certificates-expire": at.to_string()});
            let patch = json!({"metadata": {"annotations": annotations}});
            kubernetes.request("PATCH", &format!("/api/v1/nodes/{name}"), &patch).unwrap();
        };
        expire_in(31);
        cluster.roll("").ok().says("No machine needs to be rolled");

        expire_in(29);
        let pod = json!({
            "metadata": {"name": "stuck", "finalizers": ["example.com/never"]},
            "spec": {"nodeName": name, "containers": [{"name": "it", "image": "it"}]},
        });
        kubernetes.request("POST", "/api/v1/namespaces/default/pods", &pod).unwrap();
        cluster.require_available(0);
        cluster
            .roll("--drain-timeout 2s")
            .says("certificates expire at")
            .fails("pod default/stuck has not terminated");
        assert_eq!(machines(cluster.world, "nodes"), before);
        cluster.roll("--drain-timeout 1s --fail-on-drain-error=false").ok();
        assert!(settled(cluster.world, "nodes", 1).is_disjoint(&before));
    });
}
