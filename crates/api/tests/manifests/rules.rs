//! Each rule between fields, with the nearest manifest that passes it.
//!
//! In a case, `<a|b>` is the part that differs: with `a` the manifest is valid, and with `b` it has
//! exactly one problem, at the given path. `;` separates the cluster's changes from the group's.

use cloudup_api::{Cloud, Config, Problems};
use regex::Regex;

use crate::base::{cluster, documents, load_values};

fn both_ways(cloud: Cloud, case: &str) -> [Result<Config, Problems>; 2] {
    let choice = Regex::new(r"<([^<>|]*)\|([^<>]*)>").unwrap();
    ["$1", "$2"].map(|side| {
        let text = choice.replace_all(case, side);
        let (own, group) = text.split_once(';').unwrap_or(("", &text));
        cluster(cloud, own, group)
    })
}

fn cases(table: &str) -> impl Iterator<Item = (String, &str)> {
    let rows = table.lines().filter_map(|line| line.trim().split_once(' '));
    rows.map(|(path, case)| (format!("spec.{path}"), case))
}

#[track_caller]
fn assert_refused(cloud: Cloud, table: &str) {
    let failures = cases(table).filter_map(|(path, case)| match both_ways(cloud, case) {
        [Err(problems), _] => Some(format!("{case}\n  the valid side fails: {problems}")),
        [_, Ok(_)] => Some(format!("{case}\n  the wrong side passes")),
        [_, Err(problems)] => match &problems.0[..] {
            [only] if only.path == path && only.place.line > 0 && !only.help.is_empty() => None,
            _ => Some(format!("{case}\n  expected {path}, got {problems}")),
        },
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_cluster_holds_together() {
    assert_refused(Cloud::Gce, include_str!("rules/cluster.txt"));
}

#[test]
fn a_group_holds_together() {
    assert_refused(Cloud::Gce, include_str!("rules/group.txt"));
}

#[test]
fn compute_engine_options_hold_together() {
    assert_refused(Cloud::Gce, include_str!("rules/gce.txt"));
}

#[test]
fn linode_options_hold_together() {
    assert_refused(Cloud::Linode, include_str!("rules/linode.txt"));
}

#[test]
fn azure_options_hold_together() {
    assert_refused(Cloud::Azure, include_str!("rules/azure.txt"));
}

#[test]
fn what_is_valid_but_doubtful_gets_a_warning() {
    let table = "
        rootVolumeSize <|rootVolumeSize: 100>
        associatePublicIp subnets: [{name: a, region: us-ord, cidr: 10.0.0.0/24, type: <Public|Private>}]; associatePublicIp: true
        etcdClusters[1] etcdClusters: [{name: main, version: 3.6.4}, {name: events, version: 3.6.<4|5>}];
        kubelet role: <Node|Bastion>, kubelet: {maxPods: 50}
        autoscalePriority clusterAutoscaler: {enabled: <true|false>}; autoscalePriority: 1
        etcdClusters role: Master, minSize: <2|1>
        rollingUpdate role: Master, minSize: 2, rollingUpdate: {maxSurge: <0|1>}";
    for (path, case) in cases(table) {
        let warned = both_ways(Cloud::Linode, case).map(|config| {
            config.unwrap().warnings.into_iter().map(|it| it.path).collect::<Vec<_>>()
        });
        assert_eq!(warned, [vec![], vec![path]], "{case}");
    }
}

#[test]
fn groups_that_share_a_placement_group_agree_on_its_policy() {
    let with = |policy: &str| {
        let mut all = documents(Cloud::Linode, "", "linode: {placementGroup: {name: cp}}");
        all[1]["spec"]["linode"]["placementGroup"]["policy"] = policy.into();
        load_values(&all)
    };
    with("strict").unwrap();
    assert_eq!(with("flexible").unwrap_err().0[0].path, "spec.linode.placementGroup.policy");
}

#[test]
fn a_key_given_in_place_of_its_variable_is_not_repeated() {
    let key = "SGVsbG8gZnJvbSBHb29nbGUgQ2xvdWQgUGxhdGZvcm0=";
    let group =
        format!("gce: {{mode: Standalone, bootDisk: {{encryptionKey: {{rawKeyEnv: '{key}'}}}}}}");
    assert!(!cluster(Cloud::Gce, "", &group).unwrap_err().to_string().contains(key));
}
