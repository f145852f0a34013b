//! `spec.gce` of a group: what Compute Engine offers and kops has no field for.

use super::*;

choice! {
    #[derive(Default)]
    pub enum GceMode {
        #[default]
        Zonal = "Zonal",
        Regional = "Regional",
        Standalone = "Standalone",
    }

    pub enum DistributionShape {
        Even = "EVEN",
        Balanced = "BALANCED",
        Any = "ANY",
        AnySingleZone = "ANY_SINGLE_ZONE",
    }

    pub enum TerminationAction {
        Stop = "STOP",
        Delete = "DELETE",
    }

    pub enum HostMaintenance {
        Migrate = "MIGRATE",
        Terminate = "TERMINATE",
    }

    #[derive(Default)]
    pub enum ReservationType {
        #[default]
        Any = "ANY_RESERVATION",
        None = "NO_RESERVATION",
        Specific = "SPECIFIC_RESERVATION",
    }

    pub enum ConfidentialType {
        Sev = "SEV",
        SevSnp = "SEV_SNP",
        Tdx = "TDX",
    }

    #[derive(Default)]
    pub enum DiskInterface {
        #[default]
        Nvme = "NVME",
        Scsi = "SCSI",
    }
}

object! {
    pub struct GceOptions {
        /// `Zonal` makes a managed instance group in each zone, `Regional` one for all zones, and
        /// `Standalone` single instances with stable names. Default: `Zonal`. Machines of every
        /// role but Node are always standalone.
        pub mode: GceMode,
        /// How a regional group spreads over its zones. Default: `EVEN`.
        pub distribution_shape: Option<DistributionShape>,
        /// Machines that last at most a day. For spot machines, set `gcpProvisioningModel`.
        pub preemptible: bool,
        /// What happens to a spot machine that is taken away. Default: `STOP`.
        pub termination_action: Option<TerminationAction>,
        /// What happens when the host is serviced. Default: `MIGRATE`, unless the machine cannot.
        pub on_host_maintenance: Option<HostMaintenance>,
        /// Whether a crashed machine is restarted. Default: true, except for spot and preemptible.
        pub automatic_restart: Option<bool>,
        /// Which reserved capacity to use.
        pub reservation_affinity: Option<ReservationAffinity>,
        /// The oldest processor to accept, such as `Intel Ice Lake`.
        pub min_cpu_platform: Option<String>,
        /// Shielded VM features. Default: the image's.
        #[serde(rename = "shieldedVM")]
        pub shielded_vm: Option<ShieldedVm>,
        /// Encrypts the machines' memory with this technology.
        pub confidential_compute: Option<ConfidentialType>,
        /// Options of the boot disk. Its size, type and speed are the group's `rootVolume…` fields.
        pub boot_disk: GceBootDisk,
        /// More persistent disks for each machine.
        pub disks: Vec<GceDisk>,
        /// Local SSDs of 375 GB each.
        #[serde(rename = "localSSDs")]
        pub local_ssds: Option<LocalSsds>,
        /// The type of the first network interface, such as `GVNIC`.
        pub nic_type: Option<String>,
        /// More ranges for the first network interface.
        #[serde(rename = "aliasIPRanges")]
        pub alias_ip_ranges: Vec<AliasIpRange>,
        /// More network interfaces, each in another existing network.
        pub additional_network_interfaces: Vec<GceInterface>,
        /// Whether machines may send packets for other addresses. Default: true, unless pods use alias IPs.
        #[serde(rename = "canIPForward")]
        pub can_ip_forward: Option<bool>,
        /// Names of existing target pools, in the group's region, to add the machines to.
        pub target_pools: Vec<String>,
        /// More network tags.
        pub network_tags: Vec<String>,
        /// More instance metadata.
        #[schemars(extend("x-verbatim" = true))]
        pub metadata: StringMap,
        /// Existing resource manager tags for the machines and their disks.
        pub resource_manager_tags: Vec<ResourceManagerTag>,
        /// The account that the machines act as, in place of their role's.
        pub service_account: Option<GceServiceAccount>,
        /// Stops anyone from deleting the machines. Standalone machines only.
        pub deletion_protection: bool,
    }

    #[schemars(extend("required" = ["consumeReservationType"]))]
    pub struct ReservationAffinity {
        /// Whether to use any matching reservation, none, or those named.
        pub consume_reservation_type: Option<ReservationType>,
        /// For a specific reservation: usually `compute.googleapis.com/reservation-name`.
        pub key: Option<String>,
        /// For a specific reservation: names, or `projects/P/reservations/R`.
        pub values: Vec<String>,
    }

    pub struct ShieldedVm {
        /// Boots only signed software. Default: false.
        pub secure_boot: Option<bool>,
        /// Adds a virtual TPM. Default: true.
        pub vtpm: Option<bool>,
        /// Watches the boot's measurements, which needs the TPM. Default: true.
        pub integrity_monitoring: Option<bool>,
    }

    pub struct GceBootDisk {
        /// Whether the disk goes with its machine. Default: true.
        pub auto_delete: Option<bool>,
        /// More labels for the disk.
        pub labels: StringMap,
        /// Your own key for the disk.
        pub encryption_key: Option<GceDiskKey>,
        /// The path of a storage pool to make the disk in.
        pub storage_pool: Option<String>,
    }

    #[schemars(extend("required" = ["name", "size"]))]
    pub struct GceDisk {
        /// The device's name: the machine sees `/dev/disk/by-id/google-NAME`.
        pub name: String,
        /// The size in GB.
        #[schemars(range(min = 1, max = 65536))]
        pub size: u32,
        /// The disk's type. Default: `pd-standard`.
        pub r#type: Option<String>,
        /// Provisioned operations per second.
        pub iops: Option<u32>,
        /// Provisioned throughput in MB per second.
        pub throughput: Option<u32>,
        /// An image to fill the disk from. Default: blank.
        pub image: Option<String>,
        /// Whether the disk goes with its machine. Default: true.
        pub auto_delete: Option<bool>,
        /// More labels for the disk.
        pub labels: StringMap,
        /// Your own key for the disk.
        pub encryption_key: Option<GceDiskKey>,
        /// The path of a storage pool to make the disk in.
        pub storage_pool: Option<String>,
    }

    pub struct GceDiskKey {
        /// A Cloud KMS key: `projects/P/locations/L/keyRings/R/cryptoKeys/K`.
        pub kms_key_name: Option<String>,
        /// The service account that uses the KMS key.
        pub kms_key_service_account: Option<String>,
        /// The environment variable that holds a customer-supplied key in base64. Standalone machines only.
        pub raw_key_env: Option<String>,
        /// The environment variable that holds an RSA-wrapped customer-supplied key in base64.
        /// Standalone machines only.
        pub rsa_encrypted_key_env: Option<String>,
    }

    #[schemars(extend("required" = ["count"]))]
    pub struct LocalSsds {
        /// How many each machine gets.
        #[schemars(range(min = 1, max = 64))]
        pub count: u32,
        /// How they are attached. Default: `NVME`.
        pub interface: DiskInterface,
    }

    #[schemars(extend("required" = ["ipCidrRange"]))]
    pub struct AliasIpRange {
        /// A mask such as `/24`. A group of one machine may give an IPv4 range or address.
        pub ip_cidr_range: String,
        /// The subnet's secondary range to take it from. Default: the primary range.
        pub subnetwork_range_name: Option<String>,
    }

    #[schemars(extend("required" = ["network", "subnetwork"]))]
    pub struct GceInterface {
        /// The name of an existing network.
        pub network: String,
        /// The name of an existing subnet in the group's region.
        pub subnetwork: String,
        /// The project that holds the network. Default: the cluster's.
        pub project: Option<String>,
        /// Whether the interface gets a public address.
        #[serde(rename = "publicIP")]
        pub public_ip: bool,
        /// The interface's type, such as `GVNIC`.
        pub nic_type: Option<String>,
        /// More ranges for the interface.
        #[serde(rename = "aliasIPRanges")]
        pub alias_ip_ranges: Vec<AliasIpRange>,
    }

    #[schemars(extend("required" = ["parentID", "key", "value"]))]
    pub struct ResourceManagerTag {
        /// The organisation's number or the project's id that holds the tag.
        #[serde(rename = "parentID")]
        pub parent_id: String,
        /// The tag's short key.
        pub key: String,
        /// The tag's short value.
        pub value: String,
    }

    pub struct GceServiceAccount {
        /// An existing account's address, or `default`. Default: the role's account.
        pub email: Option<String>,
        /// OAuth scopes, as URLs or short names. Default: `cloud-platform`.
        pub scopes: Vec<String>,
    }
}
