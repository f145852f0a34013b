//! The `spec` of a Cluster.

use std::collections::BTreeMap;

use ipnet::IpNet;

use super::*;

choice! {
    #[derive(Default)]
    pub enum Cloud {
        #[default]
        Gce = "gce",
        Linode = "linode",
        Azure = "azure",
    }

    #[derive(Default)]
    pub enum SubnetType {
        #[default]
        Public = "Public",
        Private = "Private",
        Utility = "Utility",
        DualStack = "DualStack",
    }

    pub enum DnsType {
        Public = "Public",
        Private = "Private",
        None = "None",
    }

    #[derive(Default)]
    pub enum LoadBalancerType {
        #[default]
        Public = "Public",
        Internal = "Internal",
    }

    pub enum Egress {
        External = "External",
    }
}

impl SubnetType {
    pub fn is_public(self) -> bool {
        matches!(self, Self::Public | Self::Utility)
    }
}

object! {
    /// A Kubernetes cluster: its clouds, network, control plane and add-ons.
    #[schemars(extend("required" = ["cloudProvider", "kubernetesVersion", "subnets"]))]
    pub struct ClusterSpec {
        /// The cloud of every subnet that does not name its own.
        pub cloud_provider: Option<Cloud>,
        /// The GCP project. Required when a subnet is on GCP.
        pub project: Option<String>,
        /// Settings of each cloud.
        pub cloud_config: CloudConfig,
        /// Labels for cloud resources. A group's own labels win.
        pub cloud_labels: StringMap,
        /// The state store followed by the cluster's name. Used when no other store is named.
        pub config_base: Option<String>,
        /// The Kubernetes release, such as `1.34.1`. `1.34` means `1.34.0`.
        pub kubernetes_version: String,
        /// Makes `delete cluster` refuse.
        pub deletion_protection: bool,
        /// Paths of unsupported kops fields to go ahead without, such as `spec.ntp`. A path covers
        /// everything under it, in the cluster and in its groups.
        pub ignore_unsupported: Vec<String>,

        /// An existing network, which is never changed or deleted: `name` or `project/name` on GCP,
        /// a virtual network's name on Azure, a VPC's id or label on Linode.
        #[serde(rename = "networkID")]
        pub network_id: Option<String>,
        /// The range that holds the subnets of the cluster's own cloud. Default on Azure: `10.0.0.0/16`.
        #[serde(rename = "networkCIDR")]
        #[schemars(with = "Option<Cidr>")]
        pub network_cidr: Option<IpNet>,
        /// Where machines live. A subnet may be in another cloud than the cluster.
        pub subnets: Vec<SubnetSpec>,
        /// The range of pod addresses. Default: the upper half of `nonMasqueradeCIDR`.
        #[serde(rename = "podCIDR")]
        #[schemars(with = "Option<Cidr>")]
        pub pod_cidr: Option<IpNet>,
        /// The range of Service addresses. Default: the first eighth of `nonMasqueradeCIDR`.
        #[serde(rename = "serviceClusterIPRange")]
        #[schemars(with = "Option<Cidr>")]
        pub service_cluster_ip_range: Option<IpNet>,
        /// The range from which the pod and Service ranges are cut. Default: `100.64.0.0/10`.
        #[serde(rename = "nonMasqueradeCIDR")]
        #[schemars(with = "Option<Cidr>")]
        pub non_masquerade_cidr: Option<IpNet>,
        /// The pod network. Choose one. Default: `cilium`.
        pub networking: Networking,
        /// How the cluster is found.
        pub topology: Topology,
        /// The DNS zone that holds the API's records. Default: the closest parent of the API's name.
        pub dns_zone: Option<String>,
        /// The DNS suffix of Services. Default: `cluster.local`.
        #[serde(rename = "clusterDNSDomain")]
        pub cluster_dns_domain: Option<String>,
        /// A proxy for the machines' downloads.
        pub egress_proxy: Option<EgressProxy>,

        /// `rbac: {}`, which is always on.
        pub authorization: Option<Empty>,
        /// kops's settings for AWS. None is needed.
        pub iam: Option<Empty>,
        /// How the Kubernetes API is reached.
        pub api: ApiSpec,
        /// The API's DNS name. Default: `api.` and the cluster's name, when the cluster has DNS.
        pub master_public_name: Option<String>,
        /// More names and addresses for the API's certificate.
        pub additional_sans: Vec<String>,
        /// Who may reach the Kubernetes API. Empty lets nobody in.
        #[schemars(with = "Vec<Cidr>")]
        pub kubernetes_api_access: Vec<IpNet>,
        /// Who may reach SSH, on the bastion if there is one. Empty lets nobody in.
        #[schemars(with = "Vec<Cidr>")]
        pub ssh_access: Vec<IpNet>,
        /// Who may reach NodePort Services. Empty lets nobody in.
        #[schemars(with = "Vec<Cidr>")]
        pub node_port_access: Vec<IpNet>,

        /// etcd's disks and backups. One etcd, described by `main`, holds everything, events included.
        pub etcd_clusters: Vec<EtcdCluster>,
        /// Settings of the API server.
        #[serde(rename = "kubeAPIServer")]
        pub kube_api_server: KubeApiServer,
        /// Settings of the controller manager.
        pub kube_controller_manager: KubeControllerManager,
        /// Settings of the scheduler.
        pub kube_scheduler: KubeScheduler,
        /// Settings of kube-proxy.
        pub kube_proxy: KubeProxy,
        /// Settings of every kubelet.
        pub kubelet: Kubelet,
        /// Settings of the control plane's kubelets, over those in `kubelet`.
        pub master_kubelet: Kubelet,
        /// Settings of the container runtime.
        pub containerd: Containerd,
        /// Mirrors for programs and container images.
        pub assets: Assets,
        /// systemd units for the machines.
        pub hooks: Vec<Hook>,
        /// Files for the machines.
        pub file_assets: Vec<FileAsset>,
        /// Kernel settings for every machine, each `name=value`.
        pub sysctl_parameters: Vec<String>,
        /// More packages to install on every machine.
        pub packages: Vec<String>,
        /// How machines set themselves up.
        pub bootstrap: Bootstrap,

        /// The metrics-server add-on.
        pub metrics_server: MetricsServer,
        /// The cert-manager add-on.
        pub cert_manager: CertManager,
        /// The cluster-autoscaler add-on.
        pub cluster_autoscaler: ClusterAutoscaler,
        /// How machines are replaced, for groups that do not say.
        pub rolling_update: RollingUpdateSpec,
    }

    pub struct CloudConfig {
        /// An existing GCP service account, or `default`, for every machine. cloudup then makes no
        /// accounts and grants no roles.
        pub gce_service_account: Option<String>,
        /// The driver for GCP persistent disks.
        #[serde(rename = "gcpPDCSIDriver")]
        pub gcp_pd_csi_driver: PdCsiDriver,
        /// Whether to make a default StorageClass. Default: true.
        pub manage_storage_classes: Option<bool>,
        /// Required when a subnet is on Azure.
        pub azure: Option<AzureCluster>,
    }

    #[schemars(extend("required" = ["name"]))]
    pub struct SubnetSpec {
        /// What groups call this subnet.
        pub name: String,
        /// The subnet's cloud. Default: the cluster's.
        pub cloud_provider: Option<Cloud>,
        /// Machines in `Public` and `Utility` subnets get public addresses. Default: `Public`.
        pub r#type: Option<SubnetType>,
        /// The cloud's region. Default: the region of `zone`.
        pub region: Option<String>,
        /// A zone, for groups that list none. Not on GCP, where a subnet spans its region.
        pub zone: Option<String>,
        /// The subnet's IPv4 range. Default: a free range; required on Linode.
        #[schemars(with = "Option<Cidr>")]
        pub cidr: Option<IpNet>,
        /// More ranges by name, for groups' `gce.aliasIPRanges`. GCP only.
        #[schemars(with = "BTreeMap<String, Cidr>")]
        pub secondary_ranges: BTreeMap<String, IpNet>,
        /// An existing subnet, which is never changed or deleted.
        pub id: Option<String>,
        /// `External` means that you provide a private subnet's way out, so no NAT is made.
        pub egress: Option<Egress>,
    }

    pub struct Topology {
        /// The API's DNS records.
        pub dns: Dns,
    }

    pub struct Dns {
        /// Whether the API gets records in a public zone, in a private zone, or none. Default:
        /// `Public` on GCP, `None` elsewhere. A name ending in `.k8s.local` always means `None`.
        pub r#type: Option<DnsType>,
    }

    pub struct ApiSpec {
        /// A load balancer in front of the control plane.
        pub load_balancer: Option<LoadBalancerSpec>,
    }

    pub struct LoadBalancerSpec {
        /// Whether the balancer faces the internet or only the network. Default: `Public`.
        pub r#type: Option<LoadBalancerType>,
    }

    #[schemars(extend("required" = ["name"]))]
    pub struct EtcdCluster {
        /// `main` or `events`.
        pub name: String,
        /// One member for each control-plane group.
        pub etcd_members: Vec<EtcdMember>,
        /// Snapshots.
        pub manager: EtcdManager,
        /// The tag of etcd's image. Default: the one that kubeadm picks.
        pub version: Option<String>,
        /// etcd's whole image name.
        pub image: Option<String>,
        /// The time between the leader's heartbeats.
        pub heartbeat_interval: Option<Duration>,
        /// How long a member waits for a heartbeat before it calls an election.
        pub leader_election_timeout: Option<Duration>,
    }

    #[schemars(extend("required" = ["name", "instanceGroup"]))]
    pub struct EtcdMember {
        /// Tells the members apart here. In etcd, a member has its machine's name.
        pub name: String,
        /// The control-plane group that runs this member.
        pub instance_group: String,
        /// The size of the member's disk in GB. Default: 20.
        #[schemars(range(min = 1, max = 65536))]
        pub volume_size: Option<u32>,
        /// The disk's type. Default: `pd-ssd` on GCP, `StandardSSD_LRS` on Azure.
        pub volume_type: Option<String>,
        /// Provisioned operations per second.
        pub volume_iops: Option<u32>,
        /// Provisioned throughput in MB per second.
        pub volume_throughput: Option<u32>,
    }

    pub struct EtcdManager {
        /// The time between snapshots.
        pub backup_interval: Option<Duration>,
        /// How long snapshots are kept. Default: 90.
        #[schemars(range(min = 1))]
        pub backup_retention_days: Option<u32>,
        /// etcd's own `ETCD_…` variables.
        pub env: Vec<Variable>,
    }

    #[schemars(extend("required" = ["name"]))]
    pub struct Variable {
        /// The variable's name.
        pub name: String,
        /// The variable's value.
        pub value: String,
    }

    /// A public key that may log in to the machines.
    #[schemars(extend("required" = ["publicKey"]))]
    pub struct SshCredentialSpec {
        /// The key as OpenSSH writes it, such as `ssh-ed25519 AAAA…`.
        #[schemars(extend("x-verbatim" = true))]
        pub public_key: String,
    }
}
