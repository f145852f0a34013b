//! Stands in for the kubelets of the sandbox's machines, and records the worst that it sees.
//!
//! Nothing becomes ready except by its hand, and it measures before it acts, so no dip in ready
//! Nodes or pods can pass unseen.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, MutexGuard},
};

use serde_json::{Value, json};

use crate::{
    harness::{Kubernetes, World},
    rolling::{Machine, machines},
};

#[derive(Default)]
pub struct Record {
    /// The ids of the machines that have registered. A kubelet does that only once.
    joined: BTreeSet<String>,
    pub new_machines_fail: bool,
    /// The scripts that pods have been asked to run on their hosts, by Node.
    pub scripts: BTreeMap<String, String>,
    pub now: Counts,
    pub fewest: Counts,
    pub most_machines: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    /// Workers that exist, are ready and take pods.
    pub nodes: usize,
    pub members: usize,
    /// Ready pods of the workload, on machines that exist.
    pub pods: usize,
}

pub struct Kubelets<'a> {
    world: &'a World,
    kubernetes: &'a Kubernetes,
    record: Mutex<Record>,
}

impl<'a> Kubelets<'a> {
    pub fn new(world: &'a World, kubernetes: &'a Kubernetes) -> Self {
        Self { world, kubernetes, record: Mutex::default() }
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap()
    }

    pub fn start_measuring(&self) {
        let mut record = self.record();
        (record.fewest, record.most_machines) = (record.now, 0);
    }

    pub fn work(&self) {
        let list = |path| self.kubernetes.get(path)["items"].as_array().unwrap().clone();
        let (nodes, pods) = (list("/api/v1/nodes"), list("/api/v1/pods"));
        let all = machines(self.world, "");
        let running = Vec::from_iter(all.iter().filter(|machine| machine.is_running));
        let is_alive =
            |node: &&Value| running.iter().any(|it| node["spec"]["providerID"] == it.provider_id);
        let alive = Vec::from_iter(nodes.iter().filter(is_alive));
        let has_kubelet =
            |pod: &&Value| alive.iter().any(|it| it["metadata"]["name"] == pod["spec"]["nodeName"]);
        let pods = Vec::from_iter(pods.iter().filter(has_kubelet));
        self.measure(&all, &alive, &pods);
        running.into_iter().for_each(|machine| self.join(machine));
        pods.into_iter().for_each(|pod| self.run(pod));
    }

    fn measure(&self, all: &BTreeSet<Machine>, nodes: &[&Value], pods: &[&Value]) {
        let is_ready = |it: &Value| {
            let mut conditions = it["status"]["conditions"].as_array().into_iter().flatten();
            it["metadata"]["deletionTimestamp"].is_null()
                && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
        };
        let ready = |objects: &[&Value], start: &str| {
            let named = objects
                .iter()
                .filter(|it| it["metadata"]["name"].as_str().unwrap().starts_with(start));
            named.filter(|it| is_ready(it) && it["spec"]["unschedulable"] != true).count()
        };
        let now = Counts {
            nodes: ready(nodes, "nodes"),
            members: ready(pods, "etcd"),
            pods: ready(pods, "web"),
        };
        let mut record = self.record();
        let Counts { nodes, members, pods } = record.fewest;
        record.fewest = Counts {
            nodes: nodes.min(now.nodes),
            members: members.min(now.members),
            pods: pods.min(now.pods),
        };
        record.now = now;
        let workers = all.iter().filter(|machine| machine.name.starts_with("nodes")).count();
        record.most_machines = record.most_machines.max(workers);
    }

    fn join(&self, machine: &Machine) {
        let fails = self.record().new_machines_fail;
        if !self.record().joined.insert(machine.id.clone()) || fails {
            return;
        }
        let is_member = machine.name.starts_with("control");
        let reserved =
            json!([{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]);
        let room = json!({"cpu": "4", "memory": "8Gi", "pods": "110"});
        let node = json!({
            "metadata": {"name": machine.name, "labels": {"kubernetes.io/hostname": machine.name}},
            "spec": {"providerID": machine.provider_id, "taints": if is_member { reserved } else { json!([]) }},
            "status": {"capacity": room, "allocatable": room, "nodeInfo": {"kubeletVersion": "v1.33.4"}},
        });
        // This fails if the Node of an earlier machine of that name was left behind.
        self.kubernetes.request("POST", "/api/v1/nodes", &node).unwrap();
        self.kubernetes.set_ready(&format!("/api/v1/nodes/{}", machine.name), true);
        if is_member {
            let own = format!(
                "/api/v1/namespaces/kube-system/pods?gracePeriodSeconds=0&fieldSelector=spec.nodeName={}",
                machine.name
            );
            self.kubernetes.request("DELETE", &own, &Value::Null).unwrap();
            self.kubernetes.add_control_plane_pods(&machine.name);
        }
    }

    /// A request may fail because the pod has just gone. The next round sees to whatever is left.
    fn run(&self, pod: &Value) {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let (namespace, name) =
            (text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]));
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
        let patch = |path: &str, status: Value| {
            let _ = self.kubernetes.request(
                "PATCH",
                &format!("{path}/status"),
                &json!({"status": status}),
            );
        };
        if !pod["metadata"]["deletionTimestamp"].is_null() {
            let _ = self.kubernetes.request(
                "DELETE",
                &format!("{path}?gracePeriodSeconds=0"),
                &Value::Null,
            );
        } else if pod["status"]["phase"] == "Pending" && pod["spec"]["hostPID"] == true {
            let node = text(&pod["spec"]["nodeName"]);
            let script =
                text(pod["spec"]["containers"][0]["command"].as_array().unwrap().last().unwrap());
            let version = script.split_once("KUBERNETES='").unwrap().1.split('\'').next().unwrap();
            patch(
                &format!("/api/v1/nodes/{node}"),
                json!({"nodeInfo": {"kubeletVersion": format!("v{version}")}}),
            );
            self.record().scripts.insert(node, script);
            patch(&path, json!({"phase": "Succeeded"}));
        } else if pod["status"]["phase"] == "Pending" {
            patch(
                &path,
                json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
            );
        }
    }
}
