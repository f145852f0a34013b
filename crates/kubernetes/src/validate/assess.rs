//! The checks behind `validate cluster`. They read nothing themselves.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Node, NodeCondition, Pod};
use kube::ResourceExt;

use super::{Failure, Group, Machine, NodeStatus, Observed, Role, Validation};
use crate::objects::{APPLIED, CERTIFICATES_EXPIRE, GROUP, LAST_SNAPSHOT, NAMESPACE};

const CRITICAL: [&str; 2] = ["system-cluster-critical", "system-node-critical"];
/// Their pods are ready while they wait for a lease of the same name, and do nothing without it.
const ELECTED: [&str; 2] = ["kube-controller-manager", "kube-scheduler"];
/// Machines renew their certificates 90 days ahead, so less than this means that renewal failed.
const EXPIRY_WARNING: SignedDuration = SignedDuration::from_hours(60 * 24);
const NO_KNOWN_REASON: &str = "if this lasts, run `journalctl -u cloudup` on it";

/// `authorities` says when each certificate authority expires. Up to `max_unready` workers may be
/// missing or not ready.
pub fn assess(
    groups: &[Group],
    observed: &Result<Observed>,
    authorities: BTreeMap<String, Timestamp>,
    max_unready: usize,
    now: Timestamp,
) -> Validation {
    let mut validation = Validation { certificates: authorities, ..Validation::default() };
    groups.iter().for_each(|group| validation.check_size(group));
    match observed {
        Ok(observed) => validation.check_kubernetes(groups, observed, max_unready),
        Err(error) => validation.report_unreachable(groups, error),
    }
    validation.check_expiry(now);
    validation
}

pub fn is_ready(node: &Node) -> bool {
    unready_reason(node).is_none()
}

/// Whether a pod can change the result. Nearly all of a healthy cluster's pods cannot.
pub(super) fn matters(pod: &Pod) -> bool {
    component(pod).is_some() || (critical_class(pod).is_some() && pod_problem(pod).is_some())
}

impl Validation {
    fn fail(&mut self, kind: &'static str, name: &str, group: Option<&Group>, message: String) {
        self.failures.push(failure(kind, name, group, message));
    }

    fn check_size(&mut self, group: &Group) {
        let (name, count, size) = (&group.name, group.machines.len(), group.size);
        if count < size {
            let message = format!("group {name} has {count} of its {size} machines");
            self.fail("InstanceGroup", name, Some(group), explained(message, &group.errors));
        }
    }

    fn report_unreachable(&mut self, groups: &[Group], error: &anyhow::Error) {
        // The client's layers each repeat the one below.
        let cause = if error.is::<kube::Error>() {
            error.root_cause().to_string()
        } else {
            format!("{error:#}")
        };
        self.fail("API", "apiserver", None, format!("cannot reach Kubernetes: {cause}"));
        for group in groups {
            let troubled = group.machines.iter().filter(|machine| machine.problem.is_some());
            self.failures.extend(troubled.map(|machine| not_joined(group, machine)));
        }
    }

    fn check_kubernetes(&mut self, groups: &[Group], observed: &Observed, max_unready: usize) {
        // A machine with user data of its own may register without a provider id.
        let id = |node: &Node| provider_id(node).unwrap_or_else(|| node.name_any());
        let by_id: HashMap<_, _> = observed.nodes.iter().map(|node| (id(node), node)).collect();
        let components: Components = observed.pods.iter().filter_map(component).collect();
        let mut group_of_node = HashMap::new();
        let mut unready_workers = Vec::new();
        for group in groups.iter().filter(|group| group.role != Role::Bastion) {
            for machine in &group.machines {
                let node =
                    by_id.get(&machine.provider_id.to_lowercase()).or(by_id.get(&machine.name));
                let unready = match node {
                    None => Some(not_joined(group, machine)),
                    Some(node) => self.check_node(group, node, &components),
                };
                if let (Some(node), None) = (node, &unready) {
                    group_of_node.insert(node.name_any(), group);
                }
                match group.role {
                    Role::Node => unready_workers.extend(unready),
                    _ => self.failures.extend(unready),
                }
            }
        }
        if unready_workers.len() > max_unready {
            self.failures.append(&mut unready_workers);
        }
        self.warnings.extend(unready_workers.into_iter().map(|forgiven| forgiven.message));
        observed.pods.iter().for_each(|pod| self.check_pod(pod, &group_of_node));
        for name in ELECTED.into_iter().filter(|name| lacks_leader(observed, name)) {
            self.fail("Lease", name, None, format!("no {name} has won its election yet"));
        }
        for (name, error) in &observed.failed_addons {
            self.fail("Addon", name, None, format!("add-on {name} is not installed: {error}"));
        }
    }

    /// Returns the failure of a node that is not ready, which the caller may forgive.
    fn check_node(&mut self, group: &Group, node: &Node, running: &Components) -> Option<Failure> {
        let name = node.name_any();
        self.nodes.push(status(group.role, node));
        let time = |annotation: &str| node.annotations().get(annotation)?.parse::<Timestamp>().ok();
        self.last_snapshot = self.last_snapshot.max(time(LAST_SNAPSHOT));
        self.certificates.extend(time(CERTIFICATES_EXPIRE).map(|at| (format!("node {name}"), at)));
        if let Some(reason) = unready_reason(node) {
            let message = format!("node {name} is not ready: {reason}");
            return Some(failure("Node", &name, Some(group), message));
        }
        if node.labels().contains_key(GROUP) && !node.labels().contains_key(APPLIED) {
            let message = format!("node {name} has not been given its group's labels yet");
            return Some(failure("Node", &name, Some(group), message));
        }
        let needed: &[_] = match group.role {
            Role::ControlPlane => {
                &["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"]
            }
            Role::ApiServer => &["kube-apiserver"],
            Role::Node | Role::Bastion => &[],
        };
        for component in needed.iter().filter(|needed| !running.contains(&(&*name, **needed))) {
            self.fail("Node", &name, Some(group), format!("node {name} has no {component} pod"));
        }
        None
    }

    /// Pods on nodes that are gone or not ready are passed over: the node is the cause.
    fn check_pod(&mut self, pod: &Pod, ready_nodes: &HashMap<String, &Group>) {
        let Some(spec) = &pod.spec else { return };
        let critical = critical_class(pod);
        let group = spec.node_name.as_ref().map(|node| ready_nodes.get(node).copied());
        if let (Some(class), None | Some(Some(_)), Some(why)) = (critical, group, pod_problem(pod))
        {
            let name = format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name_any());
            self.fail("Pod", &name, group.flatten(), format!("{class} pod {name} {why}"));
        }
    }

    fn check_expiry(&mut self, now: Timestamp) {
        for (name, expires) in self.certificates.clone() {
            if expires <= now {
                let message = format!("the certificate of {name} expired at {expires}");
                self.fail("Certificate", &name, None, message);
            } else if now.duration_until(expires) < EXPIRY_WARNING {
                self.warnings.push(format!("the certificate of {name} expires at {expires}"));
            }
        }
    }
}

/// Pairs of node and control-plane component.
type Components<'a> = HashSet<(&'a str, &'a str)>;

fn component(pod: &Pod) -> Option<(&str, &str)> {
    pod.metadata.namespace.as_deref().filter(|it| *it == NAMESPACE)?;
    Some((pod.spec.as_ref()?.node_name.as_deref()?, pod.labels().get("component")?))
}

/// A leader renews its lease every few seconds, so a lease from before the latest start may be
/// that of a process which has ended. This computer's clock plays no part.
fn lacks_leader(observed: &Observed, name: &str) -> bool {
    let is_candidate = |pod: &&Pod| {
        let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
        let mut words = containers.flat_map(|it| it.command.iter().flatten());
        component(pod).is_some_and(|(_, it)| it == name)
            && words.any(|it| it == "--leader-elect=true")
    };
    let started = |pod: &Pod| {
        let state = pod.status.as_ref()?.container_statuses.as_ref()?.first()?.state.as_ref()?;
        Some(state.running.as_ref()?.started_at.as_ref()?.0)
    };
    let Some(latest_start) = observed.pods.iter().filter(is_candidate).map(started).max() else {
        return false;
    };
    let lease = observed.leases.iter().find(|lease| lease.name_any() == name);
    let held = lease.and_then(|lease| lease.spec.as_ref());
    let held = held.filter(|spec| spec.holder_identity.as_ref().is_some_and(|it| !it.is_empty()));
    held.and_then(|spec| spec.renew_time.as_ref()).is_none_or(|at| Some(at.0) < latest_start)
}

fn critical_class(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.priority_class_name.as_deref().filter(|class| CRITICAL.contains(class))
}

fn failure(kind: &'static str, name: &str, group: Option<&Group>, message: String) -> Failure {
    let instance_group = group.map(|group| group.name.clone());
    Failure { kind, name: name.to_owned(), message, instance_group }
}

fn explained(message: String, reasons: &[String]) -> String {
    if reasons.is_empty() { message } else { format!("{message}: {}", reasons.join("; ")) }
}

fn not_joined(group: &Group, machine: &Machine) -> Failure {
    let mut reasons: Vec<_> = machine.problem.iter().chain(&group.errors).cloned().collect();
    if reasons.is_empty() {
        reasons.push(NO_KNOWN_REASON.into());
    }
    let message = explained(format!("machine {} has not joined", machine.name), &reasons);
    failure("Machine", &machine.name, Some(group), message)
}

/// In lower case, because Azure does not keep the case of a resource's id.
pub fn provider_id(node: &Node) -> Option<String> {
    Some(node.spec.as_ref()?.provider_id.as_ref()?.to_lowercase())
}

fn condition<'a>(node: &'a Node, kind: &str) -> Option<&'a NodeCondition> {
    node.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
}

pub fn unready_reason(node: &Node) -> Option<String> {
    let Some(ready) = condition(node, "Ready") else {
        return Some("its kubelet has not reported".into());
    };
    let no_network = condition(node, "NetworkUnavailable").filter(|it| it.status == "True");
    let bad = Some(ready).filter(|ready| ready.status != "True").or(no_network)?;
    Some(bad.message.clone().unwrap_or_else(|| format!("{} is {}", bad.type_, bad.status)))
}

fn status(role: Role, node: &Node) -> NodeStatus {
    let label = |key: &str| node.labels().get(key).cloned().unwrap_or_default();
    NodeStatus {
        name: node.name_any(),
        zone: label("topology.kubernetes.io/zone"),
        role,
        hostname: label("kubernetes.io/hostname"),
        status: condition(node, "Ready").map_or("Unknown".into(), |ready| ready.status.clone()),
    }
}

fn pod_problem(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let containers = status.container_statuses.iter().flatten();
    let unready: Vec<_> = containers
        .filter(|container| !container.ready)
        .map(|container| {
            let waiting = container.state.as_ref().and_then(|state| state.waiting.as_ref());
            let reason = waiting.and_then(|waiting| waiting.reason.as_deref());
            format!("{} ({})", container.name, reason.unwrap_or("not ready"))
        })
        .collect();
    match status.phase.as_deref() {
        // An evicted pod stays listed after its controller has replaced it.
        Some("Succeeded" | "Failed") => None,
        Some("Running") if unready.is_empty() => None,
        Some("Running") => Some(explained("is not ready".into(), &unready)),
        phase => Some(explained(format!("is {}", phase.unwrap_or("Unknown")), &unready)),
    }
}
