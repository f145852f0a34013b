//! The `spec` of an InstanceGroup.

use super::*;

choice! {
    #[derive(Default)]
    pub enum Role {
        Bastion = "Bastion",
        ControlPlane = "Master" | "ControlPlane",
        ApiServer = "APIServer",
        #[default]
        Node = "Node",
    }

    pub enum ProvisioningModel {
        Standard = "STANDARD",
        Spot = "SPOT",
    }
}

impl Role {
    /// The role as it appears in labels, names and flags.
    pub fn slug(self) -> &'static str {
        match self {
            Self::Bastion => "bastion",
            Self::ControlPlane => "control-plane",
            Self::ApiServer => "apiserver",
            Self::Node => "node",
        }
    }
}

object! {
    /// A set of like machines.
    #[schemars(extend("required" = ["role"]))]
    pub struct GroupSpec {
        /// What the machines do. `Master` and `ControlPlane` mean the same.
        pub role: Option<Role>,
        /// The fewest machines, over all zones. Default: 2 for nodes, otherwise 1.
        pub min_size: Option<u32>,
        /// The most machines. A size that an autoscaler sets within the bounds is left alone.
        /// Default: `minSize`.
        pub max_size: Option<u32>,
        /// The cloud's machine type. Default: `e2-medium`, `g6-standard-2` or `Standard_B2s`, and a
        /// smaller one for bastions.
        pub machine_type: Option<String>,
        /// The boot image. GCP: `project/name`, `project/family/name` or a URL. Linode: `linode/…` or
        /// `private/…`. Azure: `publisher:offer:sku:version` or an id. Default: Ubuntu 24.04.
        pub image: Option<String>,
        /// The name of one of the cluster's subnets, which decides the group's cloud. May be left out
        /// when the cluster has only one.
        pub subnets: Vec<String>,
        /// The zones to spread over, such as `us-central1-a` or `eastus-1`. Required on GCP.
        pub zones: Vec<String>,
        /// Whether machines get a public address. Default: true in `Public` and `Utility` subnets.
        pub associate_public_ip: Option<bool>,
        /// The boot disk's size in GB. Default: 128 for nodes, 64 for the control plane, 32 for bastions.
        #[schemars(range(min = 1, max = 65536))]
        pub root_volume_size: Option<u32>,
        /// The boot disk's type. Default: `pd-standard` on GCP, `StandardSSD_LRS` on Azure.
        pub root_volume_type: Option<String>,
        /// The boot disk's provisioned operations per second.
        pub root_volume_iops: Option<u32>,
        /// The boot disk's provisioned throughput in MB per second.
        pub root_volume_throughput: Option<u32>,
        /// More disks for each machine. They are attached, not formatted.
        pub volumes: Vec<Volume>,
        /// `SPOT` for GCP machines that are cheaper and can be taken away.
        pub gcp_provisioning_model: Option<ProvisioningModel>,
        /// GPUs to attach on GCP.
        pub guest_accelerators: Vec<Accelerator>,
        /// Labels for the group's cloud resources, over the cluster's.
        pub cloud_labels: StringMap,
        /// Labels for the group's Nodes.
        pub node_labels: StringMap,
        /// Annotations for the group's Nodes.
        #[schemars(extend("x-verbatim" = true))]
        pub node_annotations: StringMap,
        /// Taints for the group's Nodes, each `key=value:Effect`.
        pub taints: Vec<Taint>,
        /// Holds the group at a Kubernetes release up to three minor versions older than the cluster's.
        pub kubernetes_version: Option<String>,
        /// Settings of the kubelet, over the cluster's.
        pub kubelet: Kubelet,
        /// Settings of the container runtime, over the cluster's.
        pub containerd: Containerd,
        /// systemd units, beside the cluster's. One with the same name replaces the cluster's.
        pub hooks: Vec<Hook>,
        /// Files, beside the cluster's. One with the same name replaces the cluster's.
        pub file_assets: Vec<FileAsset>,
        /// Kernel settings, after the cluster's, each `name=value`.
        pub sysctl_parameters: Vec<String>,
        /// More packages to install, beside the cluster's.
        pub packages: Vec<String>,
        /// More cloud-init parts, beside cloudup's own.
        pub additional_user_data: Vec<UserDataPart>,
        /// The machines' whole user data, passed through untouched in place of cloudup's bootstrap.
        #[schemars(extend("x-verbatim" = true))]
        pub user_data: Option<String>,
        /// How machines are replaced, over the cluster's settings.
        pub rolling_update: RollingUpdateSpec,
        /// Whether cluster-autoscaler may resize the group. Default: true.
        pub autoscale: Option<bool>,
        /// The group's rank for the autoscaler's `priority` expander. Higher goes first.
        pub autoscale_priority: Option<i32>,
        /// The autoscaler's settings for this group.
        pub cluster_autoscaler: GroupAutoscaler,
        /// Options of machines on GCP.
        pub gce: Option<GceOptions>,
        /// Options of machines on Linode.
        pub linode: Option<LinodeOptions>,
        /// Options of machines on Azure.
        pub azure: Option<AzureOptions>,
    }

    #[schemars(extend("required" = ["device", "size"]))]
    pub struct Volume {
        /// The disk's name. Of a path such as `/dev/sdb`, the last part is used.
        pub device: String,
        /// The size in GB.
        #[schemars(range(min = 1, max = 65536))]
        pub size: u32,
        /// The cloud's disk type. Not on Linode.
        pub r#type: Option<String>,
        /// Provisioned operations per second. GCP only.
        pub iops: Option<u32>,
        /// Provisioned throughput in MB per second. GCP only.
        pub throughput: Option<u32>,
        /// A Cloud KMS key on GCP, or a disk encryption set on Azure.
        pub key: Option<String>,
        /// Whether the disk goes with its machine. Default: true. Azure cannot keep it.
        pub delete_on_termination: Option<bool>,
    }

    #[schemars(extend("required" = ["acceleratorType", "acceleratorCount"]))]
    pub struct Accelerator {
        /// The GPU's model, such as `nvidia-tesla-t4`.
        pub accelerator_type: String,
        /// How many each machine gets.
        #[schemars(range(min = 1))]
        pub accelerator_count: u32,
    }
}
