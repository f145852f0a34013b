//! The one script that a machine runs: the parts that its role needs, and the settings that they read.

use std::time::Duration;

use anyhow::Result;
use cloudup_api::{Cloud, Config, Group, Role};
use itertools::Itertools;

use super::{Join, Site, kubeadm, network};

pub(super) const PATH: &str = "/opt/cloudup/main";
pub(super) const SETTINGS: &str = "/etc/cloudup/settings";
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(10);
const DEFAULT_RETENTION_DAYS: u32 = 90;

pub(super) fn script(group: &Group) -> String {
    let cloud = match group.cloud {
        Cloud::Gce => include_str!("scripts/gce.sh"),
        Cloud::Linode => include_str!("scripts/linode.sh"),
        Cloud::Azure => include_str!("scripts/azure.sh"),
    };
    let server = include_str!("scripts/server.sh");
    let role: &[&str] = match group.role {
        Role::ControlPlane => {
            &[server, include_str!("scripts/member.sh"), include_str!("scripts/snapshots.sh")]
        }
        Role::ApiServer => &[server],
        Role::Node | Role::Bastion => &[include_str!("scripts/worker.sh")],
    };
    let common = [
        include_str!("scripts/common.sh"),
        include_str!("scripts/install.sh"),
        include_str!("scripts/host.sh"),
        cloud,
    ];
    let parts: String = common.iter().chain(role).map(|part| without_comments(part)).collect();
    format!("#!/bin/bash\n{parts}\"job_$1\" \"${{@:2}}\"\n")
}

/// Gives a worker that has joined its group's Kubernetes release and kubelet settings. It runs as
/// root, holds no secret, and may be repeated.
pub fn in_place_script(group: &Group) -> Result<String> {
    let version = &group.kubernetes_version;
    let mut script =
        format!("set -e\nsed -i \"s/^KUBERNETES=.*/KUBERNETES='{version}'/\" {SETTINGS}\n");
    for (path, content) in kubeadm::kubelet_templates(group) {
        script += &format!("printf %s {} >/etc/cloudup/templates/{path}\n", quote(&content)?);
    }
    Ok(format!("{script}{PATH} upgrade\n"))
}

/// Comments would cost a tenth of Linode's limit.
pub(super) fn without_comments(source: &str) -> String {
    let is_kept = |line: &&str| {
        let line = line.trim_start();
        let is_comment = line.starts_with("# ") || line == "#" || line.starts_with("\"\"\"");
        line.starts_with("# shellcheck source") || !(line.is_empty() || is_comment)
    };
    source.lines().filter(is_kept).flat_map(|line| [line, "\n"]).collect()
}

/// How long each step of setting up a machine may take.
pub fn timeout(config: &Config) -> Duration {
    config.spec.bootstrap.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0)
}

pub(super) fn settings(
    config: &Config,
    group: &Group,
    site: &Site,
    hooks: &[String],
) -> Result<String> {
    let runtime = &group.node.containerd;
    let pinned =
        |version: Option<&String>| version.map_or("", |it| it.trim_start_matches('v')).to_owned();
    let containerd = pinned(runtime.version.as_ref());
    let runc = pinned(runtime.runc.as_ref().and_then(|runc| runc.version.as_ref()));
    let flag = |on: bool| if on { "yes" } else { "" }.to_owned();
    let retention = config.etcd().and_then(|etcd| etcd.manager.backup_retention_days);
    let role = match group.role {
        Role::ControlPlane => "member",
        Role::ApiServer => "apiserver",
        Role::Node | Role::Bastion => "worker",
    };
    let mut values = vec![
        ("ROLE", role.to_owned()),
        ("KUBERNETES", group.kubernetes_version.to_string()),
        ("PINNED_CONTAINERD", containerd),
        ("PINNED_RUNC", runc),
        ("OWN_RUNTIME", flag(runtime.skip_install == Some(true))),
        ("FILE_REPOSITORY", config.spec.assets.file_repository.clone().unwrap_or_default()),
        ("API_NAME", network::internal_api_name(config)),
        (
            "API_SERVICE",
            config.service_cidr.hosts().next().map(|it| it.to_string()).unwrap_or_default(),
        ),
        ("MULTI_CLOUD", flag(network::spans_clouds(config))),
        ("MASQUERADE", network::masquerade_rule(config).unwrap_or_default()),
    ];
    if let (Role::Node, Join::SecretManager { secret }) = (group.role, &site.join) {
        values.push(("JOIN_SECRET", secret.clone()));
    }
    if group.role != Role::Node {
        values.extend([
            ("DATA_DEVICE", site.data_device.clone().unwrap_or_default()),
            ("KUBE_PROXY", flag(config.spec.kube_proxy.enabled())),
            ("TIMEOUT", timeout(config).as_secs().to_string()),
            ("RETENTION_DAYS", retention.unwrap_or(DEFAULT_RETENTION_DAYS).to_string()),
        ]);
    }
    let mut text = String::new();
    if config.cloud == Cloud::Azure {
        // Its disk driver wants zones in lower case, which its metadata does not always give.
        text += "declare -l REGION\n";
    }
    for (name, value) in values {
        text += &format!("{name}={}\n", quote(&value)?);
    }
    for (name, list) in [("PACKAGES", group.node.packages.as_slice()), ("HOOKS", hooks)] {
        let words: Vec<_> = list.iter().map(|word| quote(word)).try_collect()?;
        text += &format!("{name}=({})\n", words.join(" "));
    }
    Ok(text)
}

/// One word for the shell, whatever it holds.
pub(super) fn quote(word: &str) -> Result<String> {
    anyhow::ensure!(!word.contains('\0'), "{word:?} holds a NUL, which no program can be given");
    Ok(format!("'{}'", word.replace('\'', r"'\''")))
}
