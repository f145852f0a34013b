//! What a short manifest means: kops's defaults.

use cloudup_api::*;

use crate::base::cluster;

fn ranges(config: &Config) -> [String; 3] {
    [config.subnets[0].cidr, config.pod_cidr, config.service_cidr].map(|range| range.to_string())
}

#[test]
fn address_ranges_are_cut_as_kops_cuts_them() {
    let with = |cloud, spec| ranges(&cluster(cloud, spec, "").unwrap());
    assert_eq!(with(Cloud::Gce, ""), ["10.0.16.0/20", "100.96.0.0/11", "100.64.0.0/13"]);
    assert_eq!(
        with(Cloud::Gce, "networking: {gce: {}}"),
        ["10.0.32.0/19", "10.4.0.0/14", "10.1.0.0/16"]
    );
    assert_eq!(with(Cloud::Gce, "networkCIDR: 172.16.0.0/16")[0], "172.16.0.0/20");
    assert_eq!(with(Cloud::Azure, "")[0], "10.0.0.0/16");
}

#[test]
fn a_group_gets_its_clouds_machine_and_its_roles_size() {
    for (cloud, machine_type, disk) in [
        (Cloud::Gce, "e2-medium", "pd-standard"),
        (Cloud::Linode, "g6-standard-2", ""),
        (Cloud::Azure, "Standard_B2s", "StandardSSD_LRS"),
    ] {
        let groups = cluster(cloud, "", "").unwrap().groups;
        let sizes: Vec<_> =
            groups.iter().map(|it| (it.min_size, it.max_size, it.root_volume.size_gb)).collect();
        assert_eq!(sizes, [(1, 1, 64), (2, 2, 128)]);
        assert_eq!((&*groups[1].machine_type, &*groups[1].root_volume.kind), (machine_type, disk));
        assert!(groups[1].public_ip);
    }
}

#[test]
fn a_groups_settings_go_over_the_clusters() {
    let config = cluster(
        Cloud::Gce,
        "cloudLabels: {a: one, b: one}, kubelet: {maxPods: 50, kubeReserved: {cpu: 1, memory: 1Gi}}",
        "cloudLabels: {b: two}, kubelet: {kubeReserved: {cpu: 2}}",
    );
    let nodes = &config.unwrap().groups[1];
    assert_eq!(nodes.cloud_labels.values().collect::<Vec<_>>(), ["one", "two"]);
    let kubelet = serde_json::json!({"maxPods": 50, "kubeReserved": {"cpu": "2", "memory": "1Gi"}});
    assert_eq!(serde_json::json!(nodes.node.kubelet.config()), kubelet);
}

#[test]
fn an_unsupported_field_is_listed_until_its_path_is_acknowledged() {
    let listed = |more: &str| {
        let spec = format!("ntp: {{managed: false}}, channel: stable, {more}");
        let config =
            cluster(Cloud::Gce, &spec, "tenancy: dedicated, instanceProtection: false").unwrap();
        config.unacknowledged().map(|field| field.path.clone()).collect::<Vec<_>>()
    };
    assert_eq!(listed(""), ["spec.ntp", "spec.tenancy"]);
    assert_eq!(listed("ignoreUnsupported: [spec.ntp, spec.ten]"), ["spec.tenancy"]);
}
