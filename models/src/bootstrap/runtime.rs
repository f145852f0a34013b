//! containerd's configuration, the pod network where no plugin brings one, and the proxy that
//! downloads go through.

use anyhow::{Result, ensure};
use cloudup_api::{Config, Group, PodNetwork};
use itertools::Itertools;
use serde_json::json;

use super::{cloud_config::CloudConfig, kubeadm, network};

const MIRRORS: &str = "/etc/containerd/certs.d";
const CNI_TEMPLATE: &str = "/etc/cloudup/cni.json";
const GUEST_AGENT: &str = "/etc/default/instance_configs.cfg.template";
/// The default of GCP's networks.
const ROUTED_MTU: u32 = 1460;

pub(super) fn add(config: &Config, group: &Group, files: &mut CloudConfig) -> Result<()> {
    let given = &group.node.containerd;
    let settings = given.config_override.clone().unwrap_or_else(|| containerd(config, group));
    files.file("/etc/cloudup/containerd.toml", "0600", settings);
    for (registry, mirrors) in &given.registry_mirrors {
        ensure!(
            !registry.contains('/') && !registry.starts_with('.'),
            "containerd.registryMirrors: {registry:?} is not a registry's host name"
        );
        let folder = if registry == "*" { "_default" } else { registry };
        let hosts = mirrors
            .iter()
            .map(|url| format!("[host.{}]\ncapabilities = [\"pull\", \"resolve\"]\n", json!(url)));
        files.file(&format!("{MIRRORS}/{folder}/hosts.toml"), "0644", hosts.collect::<String>());
    }
    if network::is_routed(config) {
        let ipam = json!({"type": "host-local", "subnet": "{{.PodCIDR}}", "routes": [{"dst": "0.0.0.0/0"}]});
        let plugins = json!([
            {"type": "ptp", "mtu": ROUTED_MTU, "ipam": ipam},
            {"type": "portmap", "capabilities": {"portMappings": true}},
        ]);
        let template = json!({"cniVersion": "1.0.0", "name": "pods", "plugins": plugins});
        files.file(CNI_TEMPLATE, "0644", format!("{template}\n"));
    }
    if config.pod_network == PodNetwork::Gce {
        // Google's agent would make the pods' range local to the machine, so no packet reached a pod.
        files.file(GUEST_AGENT, "0644", "[IpForwarding]\nip_aliases = false\n");
        files.run(&["systemctl", "try-restart", "--no-block", "google-guest-agent*"]);
    }
    if let Some(variables) = proxy(config)? {
        files.file("/etc/cloudup/proxy", "0600", variables);
    }
    Ok(())
}

/// Version 2 of the format is the one that containerd 1 and 2 both read. JSON's strings are TOML's.
fn containerd(config: &Config, group: &Group) -> String {
    let given = &group.node.containerd;
    let pause = given
        .sandbox_image
        .clone()
        .unwrap_or_else(|| format!("{}/pause:3.10.1", kubeadm::registry(config)));
    let level = given.log_level.as_deref().unwrap_or("info");
    let template = if network::is_routed(config) { CNI_TEMPLATE } else { "" };
    format!(
        "version = 2\ndebug.level = {}\n[plugins.\"io.containerd.grpc.v1.cri\"]\nsandbox_image = {}\n\
         registry.config_path = \"{MIRRORS}\"\ncni.conf_template = \"{template}\"\n\
         containerd.runtimes.runc.runtime_type = \"io.containerd.runc.v2\"\n\
         containerd.runtimes.runc.options.SystemdCgroup = true\n",
        json!(level),
        json!(pause),
    )
}

/// Read by both systemd and the shell, whose quoting agrees only on plain text.
fn proxy(config: &Config) -> Result<Option<String>> {
    let Some(proxy) = &config.spec.egress_proxy else { return Ok(None) };
    let host = &proxy.http_proxy.host;
    let scheme = if host.contains("://") { "" } else { "http://" };
    let port = proxy.http_proxy.port.map(|port| format!(":{port}")).unwrap_or_default();
    let url = format!("{scheme}{host}{port}");
    let ranges = config
        .subnets
        .iter()
        .map(|subnet| subnet.cidr)
        .chain([config.pod_cidr, config.service_cidr]);
    let direct =
        ["localhost,127.0.0.1,169.254.169.254,.svc".to_owned(), network::internal_api_name(config)]
            .into_iter()
            .chain([format!(".{}", config.cluster_dns_domain)])
            .chain(ranges.map(|range| range.to_string()))
            .chain(proxy.excludes.iter().map(|list| list.replace(' ', "")))
            .join(",");
    ensure!(
        url.chars().chain(direct.chars()).all(|c| c.is_ascii_graphic() && c != '\''),
        "spec.egressProxy holds a quote, a space or a control character"
    );
    Ok(Some(format!("http_proxy='{url}'\nhttps_proxy='{url}'\nno_proxy='{direct}'\n")))
}
