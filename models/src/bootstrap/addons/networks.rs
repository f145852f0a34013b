//! The pod network's plugin.

use cloudup_api::{Config, FlannelBackend, PodNetwork};
use serde_json::json;

use super::{Addon, charts};
use crate::bootstrap::network;

/// GCP's, the smallest of the three clouds'.
const SMALLEST_MTU: u32 = 1460;

pub(super) fn plugin(config: &Config) -> Option<Addon> {
    match config.pod_network {
        PodNetwork::Cilium => Some(cilium(config)),
        PodNetwork::Calico => Some(calico(config)),
        PodNetwork::Flannel => Some(flannel(config)),
        PodNetwork::Kubenet | PodNetwork::Gce | PodNetwork::Cni => None,
    }
}

fn cilium(config: &Config) -> Addon {
    let given = config.spec.networking.cilium.clone().unwrap_or_default();
    let replaces_proxy = !config.spec.kube_proxy.enabled() || given.enable_node_port == Some(true);
    let values = json!({
        "ipam": {"mode": "kubernetes"},
        "k8sServiceHost": network::internal_api_name(config),
        "k8sServicePort": network::API_PORT,
        "kubeProxyReplacement": replaces_proxy,
        // Routing in BPF would bypass the rule that keeps pods from the metadata service.
        "bpf": {"hostLegacyRouting": true},
        "operator": {"replicas": 1, "rollOutPods": true},
        "rollOutCiliumPods": true,
        "encryption": {"enabled": given.enable_encryption == Some(true), "type": "wireguard"},
        "prometheus": {"enabled": given.enable_prometheus_metrics == Some(true)},
        "hubble": {
            "enabled": given.hubble.enabled,
            "relay": {"enabled": given.hubble.enabled},
            "peerService": {"clusterDomain": config.cluster_dns_domain},
            "metrics": {"enabled": given.hubble.metrics},
        },
    });
    Addon::upstream(charts::CILIUM.at(given.version.as_ref()), values)
}

/// VXLAN, because Azure and Linode carry no IP-in-IP.
fn calico(config: &Config) -> Addon {
    let given = config.spec.networking.calico.clone().unwrap_or_default();
    let mut pods = json!({"bgp": "Disabled", "ipPools": [{"cidr": config.pod_cidr, "encapsulation": "VXLAN"}]});
    pods["nodeAddressAutodetectionV4"] = json!({"kubernetes": "NodeInternalIP"});
    if let Some(mtu) = given.mtu {
        pods["mtu"] = mtu.into();
    }
    let mut values = json!({
        "installation": {"calicoNetwork": pods},
        "goldmane": {"enabled": false},
        "whisker": {"enabled": false},
    });
    if let Some(enabled) = given.wireguard_enabled {
        values["defaultFelixConfiguration"] = json!({"enabled": true, "wireguardEnabled": enabled});
    }
    Addon::upstream(charts::CALICO.at(given.version.as_ref()), values)
}

fn flannel(config: &Config) -> Addon {
    let backend = config.spec.networking.flannel.as_ref().and_then(|flannel| flannel.backend);
    let settings = if network::spans_clouds(config) || backend == Some(FlannelBackend::WireGuard) {
        let port = network::WIREGUARD_PORT;
        json!({"backend": "wireguard", "backendPort": port, "mtu": SMALLEST_MTU, "keepaliveInterval": 25})
    } else {
        json!({"backend": "vxlan"})
    };
    Addon::upstream(charts::FLANNEL, json!({"podCidr": config.pod_cidr, "flannel": settings}))
}
