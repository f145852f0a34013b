use anyhow::anyhow;
use serde_json::{from_value, json};

use super::*;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn group(role: Role, names: &[&str]) -> Group {
    let machine = |name: &&str| Machine {
        name: (*name).into(),
        provider_id: format!("x://{name}"),
        problem: None,
    };
    let machines = names.iter().map(machine).collect();
    Group { name: "g".into(), role, size: names.len(), machines, errors: Vec::new() }
}

fn node(name: &str, ready: &str) -> Node {
    from_value(json!({
        "metadata": {"name": name},
        "spec": {"providerID": format!("X://{name}")},
        "status": {"conditions": [{"type": "Ready", "status": ready}]},
    }))
    .unwrap()
}

fn pending_pod(node: &str, class: &str) -> Pod {
    from_value(json!({
        "metadata": {"name": "p", "namespace": "n"},
        "spec": {"containers": [], "nodeName": node, "priorityClassName": class},
        "status": {"phase": "Pending"},
    }))
    .unwrap()
}

fn messages(group: Group, observed: Result<Observed>, max_unready: usize) -> Vec<String> {
    let validation = assess(&[group], &observed, BTreeMap::new(), max_unready, NOW);
    validation.failures.into_iter().map(|failure| failure.message).collect()
}

fn with(nodes: Vec<Node>, pods: Vec<Pod>) -> Result<Observed> {
    Ok(Observed { nodes, pods, ..Observed::default() })
}

#[test]
fn the_clouds_error_is_shown_even_when_kubernetes_is_unreachable() {
    let group = Group { size: 2, errors: vec!["out of stock".into()], ..group(Role::Node, &[]) };
    assert_eq!(
        messages(group, Err(anyhow!("refused")), 0),
        ["group g has 0 of its 2 machines: out of stock", "cannot reach Kubernetes: refused"]
    );
}

#[test]
fn unready_workers_are_forgiven_only_up_to_the_limit() {
    let observed = || with(vec![node("a", "True"), node("b", "False")], Vec::new());
    assert_eq!(messages(group(Role::Node, &["a", "b", "c"]), observed(), 1).len(), 2);
    assert!(messages(group(Role::Node, &["a", "b", "c"]), observed(), 2).is_empty());
    assert_eq!(messages(group(Role::ControlPlane, &["b"]), observed(), 2).len(), 1);
}

#[test]
fn a_control_plane_node_needs_its_components_and_a_bastion_needs_no_node() {
    let observed = || with(vec![node("a", "True")], Vec::new());
    assert_eq!(
        messages(group(Role::ControlPlane, &["a"]), observed(), 0)[0],
        "node a has no etcd pod"
    );
    assert!(messages(group(Role::Bastion, &["jump"]), observed(), 0).is_empty());
}

#[test]
fn a_lease_counts_only_if_it_is_held_and_was_renewed_after_its_program_started() {
    let failures = |elects: bool, holder: &str, renewed: &str| {
        let running = json!({"running": {"startedAt": "2027-01-01T10:00:05Z"}});
        let pod = json!({
            "metadata": {"namespace": "kube-system", "labels": {"component": "kube-scheduler"}},
            "spec": {"nodeName": "a", "containers": [{"command": [format!("--leader-elect={elects}")]}]},
            "status": {"containerStatuses": [{"state": running}]},
        });
        let lease = json!({
            "metadata": {"name": "kube-scheduler"},
            "spec": {"holderIdentity": holder, "renewTime": format!("2027-01-01T10:00:{renewed}Z")},
        });
        let (pods, leases) = (vec![from_value(pod).unwrap()], vec![from_value(lease).unwrap()]);
        messages(group(Role::Node, &[]), Ok(Observed { pods, leases, ..Observed::default() }), 0)
            .len()
    };
    assert_eq!([failures(true, "a_1", "04"), failures(true, "", "06")], [1, 1]);
    assert_eq!([failures(true, "a_1", "06"), failures(false, "a_1", "04")], [0, 0]);
}

#[test]
fn only_critical_pods_on_live_nodes_count() {
    let critical = "system-node-critical";
    let pods =
        vec![pending_pod("a", critical), pending_pod("gone", critical), pending_pod("a", "low")];
    assert_eq!(
        messages(group(Role::Node, &["a"]), with(vec![node("a", "True")], pods), 0),
        ["system-node-critical pod n/p is Pending"]
    );
}

#[test]
fn a_certificate_near_its_end_is_a_warning_and_an_expired_one_a_failure() {
    let expiring_in = |days: i64| {
        let expires = NOW + jiff::SignedDuration::from_hours(24 * days);
        let result = assess(&[], &Ok(Observed::default()), [("ca".into(), expires)].into(), 0, NOW);
        (result.warnings.len(), result.failures.len())
    };
    assert_eq!([expiring_in(300), expiring_in(30), expiring_in(-1)], [(0, 0), (1, 0), (0, 1)]);
}
