//! A small valid cluster on each cloud, and changes to it.

use cloudup_api::*;
use serde_json::{Value, json};

pub fn yaml(text: &str) -> Value {
    let (sources, mut problems) = ([Source::new("test", text)], Vec::new());
    let parsed = yaml::read(&sources, &mut problems);
    assert_eq!(problems, [], "{text}");
    parsed[0].root.to_value()
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter()
                .for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over,
    }
}

fn document(kind: &str, name: &str, parts: &[&str]) -> Value {
    let mut spec = json!({});
    parts.iter().for_each(|part| merge(&mut spec, yaml(&format!("{{{part}}}"))));
    json!({"apiVersion": "kops.k8s.io/v1alpha2", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A cluster with the groups `cp` and `nodes`. The changes are flow-style entries of the specs of
/// the cluster and of `nodes`.
pub fn documents(cloud: Cloud, cluster: &str, nodes: &str) -> [Value; 3] {
    let (account, place) = match cloud {
        Cloud::Gce => {
            ("project: my-project, subnets: [{name: a, region: us-east1}]", "zones: [us-east1-b]")
        }
        Cloud::Linode => ("subnets: [{name: a, region: us-ord, cidr: 10.0.0.0/24}]", ""),
        Cloud::Azure => {
            ("cloudConfig: {azure: {subscriptionId: s}}, subnets: [{name: a, region: eastus}]", "")
        }
    };
    let basics = format!("cloudProvider: {cloud}, kubernetesVersion: 1.34.1");
    [
        document("Cluster", "test.example.com", &[&basics, account, cluster]),
        document("InstanceGroup", "cp", &["role: Master, subnets: [a]", place]),
        document("InstanceGroup", "nodes", &["role: Node, subnets: [a]", place, nodes]),
    ]
}

pub fn load_values(documents: &[Value]) -> Result<Config, Problems> {
    load(&[Source::new("test.json", format!("{:#}", json!(documents)))])
}

pub fn cluster(cloud: Cloud, cluster: &str, nodes: &str) -> Result<Config, Problems> {
    load_values(&documents(cloud, cluster, nodes))
}

pub const TEXT: &str = "\
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: test.example.com
spec:
  cloudProvider: gce
  project: my-project
  kubernetesVersion: 1.34.1
  subnets:
  - {name: a, region: us-east1}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
spec:
  role: Node
  minSize: 2
  maxSize: 3
  zones: [us-east1-b]
";
