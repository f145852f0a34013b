//! Every upstream chart and image that cloudup installs, pinned.

use std::borrow::Cow;

pub(super) struct Chart {
    pub name: &'static str,
    pub repository: &'static str,
    pub version: Cow<'static, str>,
    pub namespace: &'static str,
}

const SYSTEM: &str = "kube-system";

pub(super) const CILIUM: Chart = chart("cilium", "1.19.6", "https://helm.cilium.io", SYSTEM);
pub(super) const CALICO: Chart =
    chart("tigera-operator", "v3.31.3", "https://docs.tigera.io/calico/charts", "tigera-operator");
pub(super) const FLANNEL: Chart =
    chart("flannel", "v0.28.9", "https://flannel-io.github.io/flannel", "kube-flannel");
pub(super) const METRICS_SERVER: Chart =
    chart("metrics-server", "3.13.0", "https://kubernetes-sigs.github.io/metrics-server", SYSTEM);
pub(super) const CERT_MANAGER: Chart =
    chart("cert-manager", "v1.19.1", "https://charts.jetstack.io", "cert-manager");
pub(super) const AUTOSCALER: Chart =
    chart("cluster-autoscaler", "9.59.0", "https://kubernetes.github.io/autoscaler", SYSTEM);
pub(super) const LINODE_CONTROLLER: Chart = chart(
    "ccm-linode",
    "v0.9.5",
    "https://linode.github.io/linode-cloud-controller-manager",
    SYSTEM,
);
pub(super) const LINODE_DISKS: Chart = chart(
    "linode-blockstorage-csi-driver",
    "v1.1.5",
    "https://linode.github.io/linode-blockstorage-csi-driver",
    SYSTEM,
);
pub(super) const AZURE_DISKS: Chart = chart(
    "azuredisk-csi-driver",
    "1.33.7",
    "https://raw.githubusercontent.com/kubernetes-sigs/azuredisk-csi-driver/master/charts",
    SYSTEM,
);

pub(super) const AZURE_CONTROLLER: Chart = chart(
    "cloud-provider-azure",
    "1.37.5",
    "https://raw.githubusercontent.com/kubernetes-sigs/cloud-provider-azure/master/helm/repo",
    SYSTEM,
);

/// The chart picks its image by the cluster's release, and fails on one that it does not know.
pub(super) fn azure_controller_tag(minor: u64) -> Option<&'static str> {
    (minor > 37).then_some("v1.37.4")
}

/// Each release simulates the scheduler of one minor version of Kubernetes.
pub(super) fn autoscaler_tag(minor: u64) -> &'static str {
    match minor {
        ..=31 => "v1.31.0",
        32 => "v1.32.0",
        33 => "v1.33.0",
        34 => "v1.34.6",
        35 => "v1.35.2",
        36 => "v1.36.1",
        _ => "v1.37.0",
    }
}

/// Google publishes images but no charts. These are paths in Kubernetes's registry.
pub(super) const GCE_DISK_IMAGES: [(&str, &str); 5] = [
    ("driver", "cloud-provider-gcp/gcp-compute-persistent-disk-csi-driver:v1.26.0"),
    ("provisioner", "sig-storage/csi-provisioner:v5.3.0"),
    ("attacher", "sig-storage/csi-attacher:v4.8.1"),
    ("resizer", "sig-storage/csi-resizer:v1.14.0"),
    ("registrar", "sig-storage/csi-node-driver-registrar:v2.13.0"),
];

pub(super) fn gce_controller_image(minor: u64) -> String {
    let version = match minor {
        // Images of v32 disagree on where the program is.
        ..=34 => "v33.1.1",
        35 | 36 => "v35.0.0",
        _ => "v37.0.1",
    };
    format!("cloud-provider-gcp/cloud-controller-manager:{version}")
}

const fn chart(
    name: &'static str,
    version: &'static str,
    repository: &'static str,
    namespace: &'static str,
) -> Chart {
    Chart { name, repository, version: Cow::Borrowed(version), namespace }
}

impl Chart {
    /// The user's choice of release, if there is one. Helm takes it with or without a `v`.
    pub fn at(self, version: Option<&String>) -> Self {
        Self { version: version.map_or(self.version, |it| it.clone().into()), ..self }
    }
}
