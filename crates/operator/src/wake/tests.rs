use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::resources::GROUP_LABEL;

fn object<K: DeserializeOwned + Resource<DynamicType = ()>>(name: &str, spec: Value) -> K {
    let labels = json!({"kops.k8s.io/cluster": "prod", GROUP_LABEL: "nodes"});
    let metadata = json!({"name": name, "namespace": "team", "generation": 1, "labels": labels});
    let object = json!({"metadata": metadata, "spec": spec, "status": {}});
    serde_json::from_value(object).unwrap()
}

fn cluster() -> Cluster {
    object("prod", json!({"operator": {"credentialsSecret": "login"}}))
}

fn group() -> InstanceGroup {
    let operator = json!({"bootstrapSecret": {"name": "boot", "key": "value"}});
    object("nodes.prod", json!({"machineType": "small", "minSize": 1, "operator": operator}))
}

fn machine() -> Machine {
    object("nodes-abcd.prod", json!({"machineName": "nodes-abcd", "machineId": "1"}))
}

fn prod() -> ClusterRef {
    ObjectRef::from_obj(&cluster())
}

fn edited<K: Resource>(mut object: K, edit: impl FnOnce(&mut K)) -> K {
    edit(&mut object);
    object.meta_mut().generation = Some(2);
    object
}

fn deleting<K: Resource>(object: K) -> K {
    edited(object, |it| it.meta_mut().deletion_timestamp = Some(jiff::Timestamp::UNIX_EPOCH.into()))
}

#[test]
fn a_cluster_change_wakes_its_groups_unless_it_is_being_deleted() {
    let paused = edited(cluster(), |it| it.spec.operator.paused = true);
    let both = [Wake::Cluster(prod()), Wake::GroupsOf(prod())];
    assert_eq!(after_cluster(Some(&cluster()), Some(&paused)), both);
    assert_eq!(
        after_cluster(Some(&cluster()), Some(&deleting(cluster()))),
        [Wake::Cluster(prod())]
    );
}

#[test]
fn a_groups_model_change_wakes_its_machines_and_its_size_does_not() {
    let machines = Wake::MachinesOf(prod(), "nodes".into());
    for (field, wakes) in [("machineType", true), ("minSize", false)] {
        let new = edited(group(), |it| it.spec.manifest[field] = "2".into());
        let woken = after_group(Some(&group()), Some(&new));
        assert!(woken.contains(&Wake::Cluster(prod())));
        assert_eq!(woken.contains(&machines), wakes, "{field}");
    }
}

#[test]
fn a_group_that_moves_wakes_both_clusters() {
    let mut moved = group();
    moved.labels_mut().insert("kops.k8s.io/cluster".into(), "test".into());
    let both = [Wake::Cluster(prod()), Wake::Cluster(ObjectRef::new("test").within("team"))];
    assert_eq!(after_group(Some(&group()), Some(&moved))[..2], both);
}

#[test]
fn only_the_four_counted_fields_of_a_machine_wake_its_group() {
    let cases = [
        (json!({"latestModel": true}), true),
        (json!({"version": "v1.34.1"}), true),
        (json!({"provisioningState": "Running"}), true),
        (json!({"ready": true}), true),
        (json!({"zone": "b", "observedGeneration": 1}), false),
    ];
    for (status, wakes) in cases {
        let new = Machine { status: serde_json::from_value(status.clone()).unwrap(), ..machine() };
        let expected = Vec::from_iter(wakes.then(|| Wake::GroupNamed(prod(), "nodes".into())));
        assert_eq!(after_machine(Some(&machine()), Some(&new)), expected, "{status}");
    }
}

#[test]
fn deleting_a_machine_wakes_its_cluster() {
    assert_eq!(
        after_machine(Some(&machine()), Some(&deleting(machine()))),
        [Wake::Cluster(prod())]
    );
}

#[test]
fn a_secret_wakes_only_those_that_use_it() {
    let woken = |name| after_secret(name, [cluster()].iter(), [group()].iter());
    assert_eq!(woken("login"), [Wake::Cluster(prod())]);
    assert_eq!(woken("boot"), [Wake::Cluster(prod()), Wake::Group(ObjectRef::from_obj(&group()))]);
    assert_eq!(woken("other"), []);
}

#[test]
fn the_operators_own_writes_wake_nothing() {
    let (mut written_cluster, mut written_group) = (cluster(), group());
    written_cluster.status.as_mut().unwrap().machines = 3;
    written_cluster.finalizers_mut().push("cloudup.dev/operator".into());
    written_group.status.as_mut().unwrap().replicas = 3;
    assert_eq!(after_cluster(Some(&cluster()), Some(&written_cluster)), []);
    assert_eq!(after_group(Some(&group()), Some(&written_group)), []);
}
