//! A cluster as builders see it: valid, with every default filled in and every list in one order.

use std::collections::BTreeMap;

use ipnet::IpNet;
use semver::Version;

use crate::{Origin, Problem, Unsupported, spec::*};

/// Where a field is both here and in `spec`, the one here is the one to use.
#[derive(Clone, Debug)]
pub struct Config {
    pub name: String,
    /// The cloud of the control plane.
    pub cloud: Cloud,
    pub kubernetes_version: Version,
    /// The GCP project. Empty when no subnet is on GCP.
    pub project: String,
    /// Present when a subnet is on Azure, with `admin_user` filled in.
    pub azure: Option<AzureCluster>,
    /// Sorted by name.
    pub subnets: Vec<Subnet>,
    /// Sorted by name.
    pub groups: Vec<Group>,
    pub pod_network: PodNetwork,
    pub pod_cidr: IpNet,
    pub service_cidr: IpNet,
    pub non_masquerade_cidr: IpNet,
    pub cluster_dns_domain: String,
    pub dns: DnsType,
    /// The API's DNS name. Absent when `dns` is `None`.
    pub api_name: Option<String>,
    pub load_balancer: Option<LoadBalancerType>,
    /// OpenSSH public keys, sorted and distinct.
    pub ssh_keys: Vec<String>,
    /// kops fields that the manifests set and cloudup does not act on.
    pub unsupported: Vec<Unsupported>,
    /// What is valid but probably not meant.
    pub warnings: Vec<Problem>,
    /// The manifest as written, with the access lists sorted and distinct.
    pub spec: ClusterSpec,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodNetwork {
    Cilium,
    Calico,
    Flannel,
    Kubenet,
    /// Alias IP ranges on GCP.
    Gce,
    /// The user installs their own.
    Cni,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Subnet {
    pub name: String,
    pub cloud: Cloud,
    pub region: String,
    pub kind: SubnetType,
    /// For an existing subnet whose manifest gives no range, this is only a guess: ask the cloud.
    pub cidr: IpNet,
    /// Whether the manifest gave `cidr`.
    pub cidr_given: bool,
    pub secondary_ranges: BTreeMap<String, IpNet>,
    /// An existing subnet, which is never changed or deleted.
    pub id: Option<String>,
    /// The user provides the way out, so no NAT is made.
    pub external_egress: bool,
    /// The position in the manifest's list, for pointing at it in errors.
    pub index: usize,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub role: Role,
    pub cloud: Cloud,
    pub region: String,
    /// The name of one of the cluster's subnets.
    pub subnet: String,
    /// Sorted and distinct. GCP: `us-central1-a`, at least one. Azure: `eastus-1`, maybe none.
    /// Linode: the region.
    pub zones: Vec<String>,
    pub min_size: u32,
    pub max_size: u32,
    pub machine_type: String,
    pub architecture: Architecture,
    /// On GCP, `projects/P/global/images/NAME` or `projects/P/global/images/family/NAME`.
    pub image: String,
    pub root_volume: Disk,
    /// The disk of each control-plane machine that outlives it. Absent for other roles.
    pub etcd_volume: Option<Disk>,
    pub public_ip: bool,
    /// Spot on GCP or Azure.
    pub spot: bool,
    /// The cluster's labels with the group's over them, as written.
    pub cloud_labels: StringMap,
    pub node_labels: StringMap,
    /// Sorted and distinct.
    pub taints: Vec<Taint>,
    /// The group's own version, or else the cluster's.
    pub kubernetes_version: Version,
    pub rolling_update: RollingUpdate,
    pub node: NodeSettings,
    /// With `volumes` among the disks. On GCP, every option that documents a fixed default holds it.
    pub gce: GceOptions,
    /// With `volumes` among the volumes.
    pub linode: LinodeOptions,
    /// With `volumes` among the data disks, each with its `lun` and type.
    pub azure: AzureOptions,
    /// The manifest as written.
    pub spec: GroupSpec,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    Amd64,
    Arm64,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Disk {
    pub size_gb: u32,
    /// The cloud's disk type. Empty on Linode.
    pub kind: String,
    pub iops: Option<u32>,
    pub throughput: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RollingUpdate {
    pub max_surge: Amount,
    pub max_unavailable: Amount,
    pub drain_and_terminate: bool,
    pub strategy: RollStrategy,
    pub postpone_rotation: bool,
}

/// The cluster's settings for a role, with the group's over them.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct NodeSettings {
    pub kubelet: Kubelet,
    pub containerd: Containerd,
    pub hooks: Vec<Hook>,
    pub file_assets: Vec<FileAsset>,
    pub sysctl_parameters: Vec<String>,
    pub packages: Vec<String>,
}

impl Config {
    /// The clouds that hold a subnet, each once.
    pub fn clouds(&self) -> Vec<Cloud> {
        Cloud::ALL
            .iter()
            .copied()
            .filter(|cloud| self.subnets_in(*cloud).next().is_some())
            .collect()
    }

    pub fn subnets_in(&self, cloud: Cloud) -> impl Iterator<Item = &Subnet> {
        self.subnets.iter().filter(move |subnet| subnet.cloud == cloud)
    }

    pub fn groups_in(&self, cloud: Cloud) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(move |group| group.cloud == cloud)
    }

    pub fn groups_with(&self, role: Role) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(move |group| group.role == role)
    }

    pub fn subnet(&self, name: &str) -> Option<&Subnet> {
        self.subnets.iter().find(|subnet| subnet.name == name)
    }

    pub fn group(&self, name: &str) -> Option<&Group> {
        let index = self.groups.binary_search_by(|group| group.name.as_str().cmp(name)).ok()?;
        self.groups.get(index)
    }

    /// The existing network to use in a cloud. `networkID` speaks only of the cluster's own cloud.
    pub fn network_id(&self, cloud: Cloud) -> Option<&str> {
        self.spec.network_id.as_deref().filter(|_| self.spec.cloud_provider == Some(cloud))
    }

    /// The range that holds a cloud's subnets, where the manifest or Azure's default gives one.
    pub fn network_cidr(&self, cloud: Cloud) -> Option<IpNet> {
        self.spec.network_cidr.filter(|_| self.spec.cloud_provider == Some(cloud))
    }

    /// The unsupported fields that `spec.ignoreUnsupported` does not cover.
    pub fn unacknowledged(&self) -> impl Iterator<Item = &Unsupported> {
        self.unsupported.iter().filter(|field| !field.acknowledged)
    }

    /// The settings of the one etcd that the control plane runs.
    pub fn etcd(&self) -> Option<&EtcdCluster> {
        self.spec.main_etcd()
    }
}

impl ClusterSpec {
    pub(crate) fn main_etcd(&self) -> Option<&EtcdCluster> {
        self.etcd_clusters.iter().find(|etcd| etcd.name == "main")
    }
}
