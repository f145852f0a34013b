//! Generated user data, read by the programs that machines read it with.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::Value;

use crate::{
    bootstrap::{CLOUDS, cloud_config, files, small, user_data_of, with, with_group},
    harness::{Run, World, project, tool},
};

const SETTINGS: &str = r#"
additionalSans: [api.example.org]
sysctlParameters: [net.core.somaxconn=4096]
packages: [nfs-common]
bootstrap: {timeout: 20m}
assets: {containerProxy: proxy.example.org, fileRepository: "https://files.example.org/k8s"}
egressProxy: {httpProxy: {host: proxy.example.org, port: 3128}, excludes: ".example.org"}
containerd: {registryMirrors: {docker.io: ["https://mirror.example.org"]}}
kubelet: {maxPods: 50, evictionHard: "memory.available<200Mi", kubeReserved: {cpu: 100m}, housekeepingInterval: 30s}
kubeAPIServer: {auditLogPath: /var/log/audit.log, auditPolicyFile: /etc/audit.yaml, oidcIssuerURL: "https://id.example.org"}
kubeControllerManager: {nodeMonitorGracePeriod: 1m}
kubeScheduler: {logLevel: 2}
kubeProxy: {proxyMode: ipvs, conntrackMaxPerCore: 65536}
hooks:
- {name: tune, before: [kubelet.service], manifest: "ExecStart=/bin/true"}
- {name: greet, execContainer: {image: busybox, command: [sh, -c, "echo '$HOME' 100%"]}}
- {name: apt-daily.timer, disabled: true}"#;
const GROUP: &str = r##"
taints: ["dedicated=gpu:NoSchedule"]
additionalUserData:
- {name: mine.yaml, type: text/cloud-config, content: "#cloud-config\nruncmd: [[echo, mine]]"}"##;
/// What a machine fills in.
const FACTS: [(&str, &str); 6] = [
    ("NODE_NAME", "node"),
    ("NODE_IP", "192.0.2.2"),
    ("API_ADDRESS", "192.0.2.3"),
    ("RESOLV_CONF", "/etc/resolv.conf"),
    ("ETCD_CLUSTER", "node=https://192.0.2.2:2380"),
    ("PROVIDER_ID", "linode://1"),
];
/// cloud-init's schema lets a misspelt key pass at the top level.
const TOP_KEYS: [&str; 5] = ["users", "write_files", "packages", "runcmd", "merge_how"];

#[test]
#[ignore = "needs tests/tools/install"]
fn every_generated_file_passes_its_own_checker() {
    for cloud in CLOUDS {
        let plain = with_group(
            &with_group(&small(cloud), "apiservers", "APIServer"),
            "bastions",
            "Bastion",
        );
        let rich = with(&with(&small(cloud), "cluster", SETTINGS), "nodes", GROUP);
        for (manifests, groups) in [(plain, 4), (rich, 2)] {
            let world = World::new();
            world.converge(&manifests);
            for group in ["control-plane", "nodes", "apiservers", "bastions"].iter().take(groups) {
                let data = user_data_of(&world, group);
                check_cloud_config(&world, cloud_config(&data)).ok();
                check_files(&world, &files(&data));
            }
        }
    }
}

#[test]
#[ignore = "needs tests/tools/install"]
fn the_checkers_refuse_bad_files() {
    let world = World::new();
    check_cloud_config(&world, "#cloud-config\nwrite_files: [{path: /a, contnet: b}]\n").exits(1);
    check_script(&world, "#!/bin/sh\nrm $1\n").exits(1);
    let misspelt = "{apiVersion: kubeadm.k8s.io/v1beta4, kind: ClusterConfiguration, kubernetesVersion: v1.34.3, etdc: {}}";
    check_kubeadm(&world, misspelt).fails("etdc");
}

#[test]
#[ignore = "needs tests/tools/install"]
fn cloud_init_runs_both_the_users_parts_and_ours() {
    let world = World::new();
    world.converge(&with(&small("gce"), "nodes", GROUP));
    let mut python = world.bare(tool("cloud-init-python"));
    let merged = Run::fed(
        python.arg(project("tests/e2e/outside/merge_user_data.py")),
        &user_data_of(&world, "nodes"),
    );
    let commands = merged.ok().json()["runcmd"].to_string();
    assert!(
        commands.contains(r#"["echo","mine"]"#) && commands.contains(r#""cloudup"]"#),
        "{commands}"
    );
}

fn check_cloud_config(world: &World, config: &str) -> Run {
    let parsed: BTreeMap<String, Value> = serde_saphyr::from_str(config).unwrap();
    assert!(parsed.keys().all(|key| TOP_KEYS.contains(&key.as_str())), "{:?}", parsed.keys());
    let path = world.write("user-data", config);
    Run::of(world.bare(tool("cloud-init")).args(["schema", "--config-file"]).arg(path))
}

/// Every role gets the same settings, of which it uses only some. The values are quoted on purpose.
fn check_script(world: &World, script: &str) -> Run {
    Run::fed(world.bare(tool("shellcheck")).args(["--exclude=SC2034,SC2016", "-"]), script)
}

fn check_kubeadm(world: &World, config: &str) -> Run {
    let path = world.write("kubeadm.yaml", config);
    Run::of(world.bare(tool("kubeadm")).args(["config", "validate", "--config"]).arg(path))
}

fn check_files(world: &World, files: &BTreeMap<String, String>) {
    for script in files.values().filter(|content| content.starts_with("#!")) {
        let reads = "# shellcheck source=/dev/null\nsource /etc/cloudup/settings\n";
        check_script(world, &script.replace(reads, &files["/etc/cloudup/settings"])).ok();
    }
    let Some(config) = files.get("/etc/cloudup/templates/kubeadm.yaml") else { return };
    let kubelet = &files["/etc/cloudup/templates/patches/kubeletconfiguration+merge.json"];
    let header = r#"{"apiVersion":"kubelet.config.k8s.io/v1beta1","kind":"KubeletConfiguration","#;
    let mut all = config.clone();
    if config.contains("InitConfiguration") {
        all += &format!("---\n{}", kubelet.replacen('{', header, 1));
    }
    let discovery = world.write("discovery.conf", "");
    all = all.replace("/etc/cloudup/discovery.conf", discovery.to_str().unwrap());
    for hole in Regex::new("__([A-Z_]+?)__").unwrap().captures_iter(&all.clone()) {
        let fact = FACTS.iter().find(|(name, _)| *name == &hole[1]);
        all = all.replace(&hole[0], fact.map_or("something", |(_, value)| value));
    }
    let checked = check_kubeadm(world, &all).ok();
    assert!(!checked.stderr.contains("unknown field"), "{checked}");
}
