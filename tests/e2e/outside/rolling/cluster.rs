//! Sandbox machines as the Nodes of a real API server, controller manager and scheduler, with a
//! workload under a disruption budget.

use std::{
    collections::BTreeSet,
    process::Command,
    thread::{scope, sleep},
    time::Duration,
};

use serde_json::{Value, json};

use super::kubelet::{Counts, Kubelets};
use crate::{
    harness::{Kubernetes, Run, World},
    rolling::{NAME, machines, running},
};

/// With user data of its own the control plane is given no keys, so nothing dials its made-up address.
pub const NO_SSH: &str = "userData: '#cloud-config'";
pub const PODS: usize = 4;
const BUDGET: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
const QUICKLY: &str = "--node-interval 0 --control-plane-interval 0 --post-drain-delay 0";

pub struct Cluster<'a> {
    pub world: &'a World,
    pub kubernetes: &'a Kubernetes,
    pub kubelets: Kubelets<'a>,
}

/// Runs `test` once everything is ready. The budget lets one pod go at a time.
pub fn with_cluster(
    manifests: &str,
    members: usize,
    nodes: usize,
    test: impl FnOnce(&Cluster<'_>) + Send,
) {
    let world = running(manifests, members + nodes);
    let mut kubernetes = Kubernetes::of(&world, NAME);
    let common = "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0";
    let controllers = "--controllers=replicaset,daemonset,disruption,nodelifecycle --node-monitor-period=200ms \
        --node-monitor-grace-period=1h --kube-api-qps=200 --kube-api-burst=200";
    kubernetes.start("kube-controller-manager", &format!("{common} {controllers}"));
    kubernetes.start("kube-scheduler", common);
    add_workload(&kubernetes);
    let cluster = Cluster {
        world: &world,
        kubernetes: &kubernetes,
        kubelets: Kubelets::new(&world, &kubernetes),
    };
    scope(|threads| {
        let test = threads.spawn(|| {
            cluster.settle(Counts { nodes, members, pods: PODS });
            test(&cluster);
        });
        while !test.is_finished() {
            cluster.kubelets.work();
            sleep(Duration::from_millis(100));
        }
    });
}

fn add_workload(kubernetes: &Kubernetes) {
    let add = |resource: &str, name: &str, mut spec: Value| {
        let labels = json!({"app": name});
        let pod = json!({"containers": [{"name": "it", "image": name}]});
        spec["selector"] = json!({"matchLabels": labels});
        spec["template"] = json!({"metadata": {"labels": labels}, "spec": pod});
        let path = format!("/apis/apps/v1/namespaces/default/{resource}");
        kubernetes
            .request("POST", &path, &json!({"metadata": {"name": name}, "spec": spec}))
            .unwrap();
    };
    add("replicasets", "web", json!({"replicas": PODS}));
    add("daemonsets", "agent", json!({}));
    let spec = json!({"minAvailable": PODS - 1, "selector": {"matchLabels": {"app": "web"}}});
    kubernetes
        .request("POST", BUDGET, &json!({"metadata": {"name": "web-budget"}, "spec": spec}))
        .unwrap();
}

impl Cluster<'_> {
    /// Waits for these counts, and measures from there.
    #[track_caller]
    pub fn settle(&self, counts: Counts) {
        self.kubernetes.wait_until(&format!("{counts:?}"), || self.kubelets.record().now == counts);
        self.kubelets.start_measuring();
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command =
            self.world.command(&format!("{arguments} --api-server {}", self.kubernetes.url));
        command.env_remove("CLOUDUP_CLOUDONLY");
        command
    }

    pub fn update(&self, manifests: &str, flags: &str) -> Run {
        self.world.write("cluster.yaml", manifests);
        Run::of(&mut self.command(&format!("update cluster -f cluster.yaml {flags}")))
    }

    pub fn roll_command(&self, flags: &str) -> Command {
        self.command(&format!("rolling-update cluster {NAME} --yes {QUICKLY} {flags}"))
    }

    pub fn roll(&self, flags: &str) -> Run {
        Run::of(&mut self.roll_command(flags))
    }

    pub fn require_available(&self, pods: usize) {
        let path = format!("{BUDGET}/web-budget");
        self.kubernetes.request("PATCH", &path, &json!({"spec": {"minAvailable": pods}})).unwrap();
        let is_known = || self.kubernetes.get(&path)["status"]["desiredHealthy"] == pods;
        self.kubernetes.wait_until("the budget is counted", is_known);
    }

    pub fn nodes(&self) -> Vec<Value> {
        self.kubernetes.get("/api/v1/nodes")["items"].as_array().unwrap().clone()
    }

    /// Every machine has a Node, every Node has a machine, and none bears a mark of the roll.
    #[track_caller]
    pub fn assert_tidy(&self) {
        let nodes = self.nodes();
        let ids = BTreeSet::from_iter(
            nodes.iter().map(|it| it["spec"]["providerID"].as_str().unwrap().to_owned()),
        );
        assert_eq!(ids, machines(self.world, "").into_iter().map(|it| it.provider_id).collect());
        for node in nodes {
            let marks = format!(
                "{} {} {}",
                node["spec"], node["metadata"]["labels"], node["metadata"]["annotations"]
            );
            assert!(node["spec"]["unschedulable"] != true, "{marks}");
            assert!(!marks.contains("cloudup.dev") && !marks.contains("exclude-from"), "{marks}");
        }
    }
}
