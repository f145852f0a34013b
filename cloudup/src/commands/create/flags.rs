//! The flags of `create cluster`, with kops's spellings old and new.

use clap::{Args, ValueEnum};
use cloudup_api::{Cloud, DnsType, LoadBalancerType};
use ipnet::IpNet;

#[derive(Args)]
#[command(next_help_heading = "Place")]
pub struct Place {
    /// gce, linode or azure. Default: the cloud whose zones look like these
    #[arg(long)]
    pub cloud: Option<Cloud>,

    /// Zones such as us-central1-a or eastus-1, or one Linode region
    #[arg(long, value_delimiter = ',', required = true)]
    pub zones: Vec<String>,

    /// Zones for the control plane. Default: the first of --zones
    #[arg(long, alias = "master-zones", value_name = "ZONES", value_delimiter = ',')]
    pub control_plane_zones: Vec<String>,

    /// The GCP project
    #[arg(long, env = "CLOUDSDK_CORE_PROJECT")]
    pub project: Option<String>,

    /// An existing service account for every machine, or `default`
    #[arg(long, value_name = "EMAIL")]
    pub gce_service_account: Option<String>,

    /// The Azure subscription
    #[arg(long, value_name = "ID", env = "AZURE_SUBSCRIPTION_ID")]
    pub azure_subscription_id: Option<String>,

    /// The subscription's tenant
    #[arg(long, value_name = "ID")]
    pub azure_tenant_id: Option<String>,

    /// An existing resource group
    #[arg(long, value_name = "NAME")]
    pub azure_resource_group_name: Option<String>,

    /// The machines' SSH user on Azure
    #[arg(long, value_name = "USER")]
    pub azure_admin_user: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Machines")]
pub struct Machines {
    /// Default: one in each of --control-plane-zones
    #[arg(long, alias = "master-count", value_name = "COUNT")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=9))]
    pub control_plane_count: Option<u8>,

    /// The control plane's machine type
    #[arg(long, alias = "master-size", value_name = "TYPE")]
    pub control_plane_size: Option<String>,

    /// The control plane's image
    #[arg(long, alias = "master-image", value_name = "IMAGE")]
    pub control_plane_image: Option<String>,

    /// The size of the control plane's boot disks
    #[arg(long, alias = "master-volume-size", value_name = "GB")]
    pub control_plane_volume_size: Option<u32>,

    /// The type of the control plane's boot disks
    #[arg(long, value_name = "TYPE")]
    pub control_plane_volume_type: Option<String>,

    /// Workers, over all zones. Default: one in each zone
    #[arg(long, value_name = "COUNT")]
    pub node_count: Option<u32>,

    /// The workers' machine type
    #[arg(long, value_name = "TYPE")]
    pub node_size: Option<String>,

    /// The workers' image
    #[arg(long, value_name = "IMAGE")]
    pub node_image: Option<String>,

    /// The size of the workers' boot disks
    #[arg(long, value_name = "GB")]
    pub node_volume_size: Option<u32>,

    /// The type of the workers' boot disks
    #[arg(long, value_name = "TYPE")]
    pub node_volume_type: Option<String>,

    /// The image of every machine that has none of its own
    #[arg(long)]
    pub image: Option<String>,

    /// Add a bastion. Needs --topology private
    #[arg(long)]
    pub bastion: bool,

    /// The bastion's image
    #[arg(long, value_name = "IMAGE", requires = "bastion")]
    pub bastion_image: Option<String>,

    /// Whether the control plane and the workers get public addresses
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    pub associate_public_ip: Option<bool>,

    /// The type of etcd's disks
    #[arg(long, value_name = "TYPE")]
    pub etcd_storage_type: Option<String>,

    /// Labels for the cloud's resources
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    pub cloud_labels: Vec<(String, String)>,
}

#[derive(Args)]
#[command(next_help_heading = "Network")]
pub struct Network {
    /// The pod network
    #[arg(long, default_value = "cilium")]
    #[arg(value_parser = ["cilium", "calico", "flannel", "kubenet", "gce", "gcp", "cni"])]
    pub networking: String,

    /// Whether machines have public addresses
    #[arg(short, long, default_value = "public", ignore_case = true)]
    pub topology: Topology,

    /// none, public or private. Default: public with --dns-zone, otherwise none
    #[arg(long, value_name = "TYPE")]
    pub dns: Option<DnsType>,

    /// The DNS zone for the API's records
    #[arg(long, value_name = "ZONE")]
    pub dns_zone: Option<String>,

    /// public or internal
    #[arg(long, value_name = "TYPE")]
    pub api_loadbalancer_type: Option<LoadBalancerType>,

    /// The API's DNS name
    #[arg(long, alias = "master-public-name", value_name = "NAME")]
    pub api_public_name: Option<String>,

    /// Who may reach the Kubernetes API
    #[arg(long, value_name = "CIDR", value_delimiter = ',', default_value = "0.0.0.0/0,::/0")]
    pub admin_access: Vec<IpNet>,

    /// Who may reach SSH. Default: as --admin-access
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    pub ssh_access: Vec<IpNet>,

    /// The range that holds the subnets
    #[arg(long, value_name = "CIDR")]
    pub network_cidr: Option<IpNet>,

    /// An existing network
    #[arg(long, alias = "vpc", value_name = "ID")]
    pub network_id: Option<String>,

    /// An existing subnet of that network
    #[arg(long, value_name = "ID", requires = "network_id")]
    pub subnets: Option<String>,

    /// An existing subnet for the bastion
    #[arg(long, value_name = "ID", requires_all = ["network_id", "bastion"])]
    pub utility_subnets: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Topology {
    Public,
    Private,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}
