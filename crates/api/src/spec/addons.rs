//! Pod networks and add-ons.

use super::*;

choice! {
    pub enum CiliumEncryption {
        WireGuard = "wireguard",
    }

    pub enum FlannelBackend {
        Vxlan = "vxlan",
        WireGuard = "wireguard",
    }
}

object! {
    pub struct Networking {
        /// Cilium.
        pub cilium: Option<Cilium>,
        /// Calico.
        pub calico: Option<Calico>,
        /// Flannel.
        pub flannel: Option<Flannel>,
        /// A bridge on each node, with the cloud's routes between nodes.
        pub kubenet: Option<Empty>,
        /// Pod addresses from GCP's alias IP ranges. Needs exactly one subnet.
        pub gce: Option<Empty>,
        /// No pod network: you install your own.
        pub cni: Option<Empty>,
    }

    pub struct Cilium {
        /// The release to install.
        pub version: Option<String>,
        /// Encrypts traffic between nodes.
        pub enable_encryption: Option<bool>,
        /// How traffic is encrypted.
        pub encryption_type: Option<CiliumEncryption>,
        /// Lets Cilium serve NodePort Services, as it must without kube-proxy.
        pub enable_node_port: Option<bool>,
        /// Serves Prometheus metrics.
        pub enable_prometheus_metrics: Option<bool>,
        /// Flow observability.
        pub hubble: Hubble,
    }

    pub struct Hubble {
        /// Switches Hubble on.
        pub enabled: bool,
        /// The metrics to collect.
        pub metrics: Vec<String>,
    }

    pub struct Calico {
        /// The release to install.
        pub version: Option<String>,
        /// The MTU of pod interfaces.
        pub mtu: Option<u32>,
        /// Encrypts traffic between nodes.
        pub wireguard_enabled: Option<bool>,
    }

    pub struct Flannel {
        /// How traffic is carried between nodes. Default: `vxlan`, or `wireguard` across clouds.
        pub backend: Option<FlannelBackend>,
    }

    pub struct PdCsiDriver {
        /// Installs the driver. Default: true.
        pub enabled: Option<bool>,
        /// The StorageClass to make the default.
        pub default_storage_class_name: Option<String>,
    }

    pub struct MetricsServer {
        /// Installs the add-on.
        pub enabled: bool,
        /// Skips checking the kubelets' certificates. Default: true.
        pub insecure: Option<bool>,
    }

    pub struct CertManager {
        /// Installs the add-on.
        pub enabled: bool,
        /// When false, you install it yourself. Default: true.
        pub managed: Option<bool>,
        /// The ClusterIssuer for Ingresses that name none.
        pub default_issuer: Option<String>,
    }

    pub struct ClusterAutoscaler {
        /// Installs the add-on.
        pub enabled: bool,
        /// How a group is picked to grow, such as `least-waste` or `priority`.
        pub expander: Option<String>,
        /// Keeps like groups at like sizes.
        pub balance_similar_node_groups: Option<bool>,
        /// The share of a node's capacity in use below which it may be removed, from 0 to 1.
        pub scale_down_utilization_threshold: Option<String>,
        /// How long after growing nothing is removed.
        pub scale_down_delay_after_add: Option<Duration>,
        /// How long a node is unneeded before it is removed.
        pub scale_down_unneeded_time: Option<Duration>,
        /// How long a node is unready before it is removed.
        pub scale_down_unready_time: Option<Duration>,
        /// How old a pending pod must be to cause growth.
        pub new_pod_scale_up_delay: Option<Duration>,
        /// How long a new node may take to join.
        pub max_node_provision_time: Option<Duration>,
        /// Never removes a node whose pods use local storage.
        pub skip_nodes_with_local_storage: Option<bool>,
        /// Never removes a node that runs pods of `kube-system`.
        pub skip_nodes_with_system_pods: Option<bool>,
    }
}
