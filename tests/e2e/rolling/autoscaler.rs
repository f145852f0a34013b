//! What cluster-autoscaler finds in the cloud.

use super::*;

#[test]
fn an_empty_group_publishes_what_its_nodes_would_be_like() {
    let nodes = "minSize: 0, maxSize: 6, nodeLabels: {tier: batch}, taints: ['gpu=yes:NoSchedule'], \
        clusterAutoscaler: {scaleDownUnneededTime: 5m, scaleDownUtilizationThreshold: 0.4, \
        capacity: {example.com/dongle: '2'}}";
    let dump = running(&GCE.manifests("", nodes), 1).dump();
    let mut all = dump["gce"].as_object().unwrap().iter();
    let (_, template) = all.find(|(path, _)| path.contains("/instanceTemplates/")).unwrap();
    let mut items = template["properties"]["metadata"]["items"].as_array().unwrap().iter();
    let expected = "AUTOSCALER_ENV_VARS: \"os=linux;os_distribution=ubuntu;arch=amd64;\
        node_labels=cloudup.dev/cloud=gce,cloudup.dev/group=nodes,kops.k8s.io/instancegroup=nodes,\
        node-role.kubernetes.io/node=,tier=batch;node_taints=gpu=yes:NoSchedule;\
        extended_resources=example.com/dongle=2;\
        autoscaling_options=scaledownunneededtime=300s,scaledownutilizationthreshold=0.4\"\n";
    assert_eq!(items.find(|item| item["key"] == "kube-env").unwrap()["value"], expected);
}

#[test]
fn a_group_that_the_autoscaler_cannot_resize_is_named() {
    let manifests = LINODE.manifests("", "minSize: 1, maxSize: 3");
    let manifests =
        manifests.replacen("spec:\n", "spec:\n  clusterAutoscaler: {enabled: true}\n", 1);
    World::new().update(&manifests, "").ok().says("cluster-autoscaler cannot resize nodes");
}
