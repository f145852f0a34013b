//! Azure's settings of a cluster, and `spec.azure` of a group.

choice! {
    pub enum Caching {
        None = "None",
        ReadOnly = "ReadOnly",
        ReadWrite = "ReadWrite",
    }

    pub enum EphemeralPlacement {
        CacheDisk = "CacheDisk",
        ResourceDisk = "ResourceDisk",
        NvmeDisk = "NvmeDisk",
    }

    pub enum SecurityEncryptionType {
        VmGuestStateOnly = "VMGuestStateOnly",
        DiskWithVmGuestState = "DiskWithVMGuestState",
    }

    pub enum SecurityType {
        TrustedLaunch = "TrustedLaunch",
        ConfidentialVm = "ConfidentialVM",
    }

    #[derive(Default)]
    pub enum EvictionPolicy {
        #[default]
        Deallocate = "Deallocate",
        Delete = "Delete",
    }

    #[derive(Default)]
    pub enum BootDiagnostics {
        #[default]
        Managed = "Managed",
        Disabled = "Disabled",
        UserManaged = "UserManaged",
    }
}

object! {
    #[schemars(extend("required" = ["subscriptionId"]))]
    pub struct AzureCluster {
        /// The subscription that holds the cluster.
        pub subscription_id: String,
        /// The subscription's tenant.
        pub tenant_id: Option<String>,
        /// An existing resource group, which is never deleted. Default: cloudup makes one.
        pub resource_group_name: Option<String>,
        /// The machines' SSH user. Default: `kops`.
        pub admin_user: Option<String>,
    }

    pub struct AzureOptions {
        /// The purchase plan that a marketplace image needs.
        pub plan: Option<AzurePlan>,
        /// Options of the boot disk. Its size and type are the group's `rootVolume…` fields.
        pub os_disk: AzureOsDisk,
        /// More disks for each machine.
        pub data_disks: Vec<AzureDataDisk>,
        /// Allows Ultra disks. Default: true when a data disk is one.
        #[serde(rename = "ultraSSDEnabled")]
        pub ultra_ssd_enabled: bool,
        /// Makes spot machines, even as `{}`.
        pub spot: Option<AzureSpot>,
        /// Encrypts temporary disks and caches on the host.
        pub encryption_at_host: bool,
        /// Trusted launch, or a confidential machine.
        pub security_type: Option<SecurityType>,
        /// Boots only signed software. Needs `securityType`.
        pub secure_boot: Option<bool>,
        /// Adds a virtual TPM. Needs `securityType`.
        pub vtpm: Option<bool>,
        /// Whether the network interface bypasses the host. Default: on if the size allows.
        pub accelerated_networking: Option<bool>,
        /// Gives the scale set an identity of its own.
        pub system_assigned_identity: bool,
        /// Ids of existing managed identities for the machines.
        pub user_assigned_identities: Vec<String>,
        /// Where boot logs go. Default: `Managed`.
        pub boot_diagnostics: BootDiagnostics,
        /// The storage account's URL for `UserManaged` boot logs.
        #[serde(rename = "bootDiagnosticsStorageURI")]
        pub boot_diagnostics_storage_uri: Option<String>,
        /// Minutes of notice that a machine gets before it is deleted, from 5 to 15.
        #[schemars(range(min = 5, max = 15))]
        pub terminate_notification_timeout: Option<u32>,
        /// The id of a capacity reservation group to use.
        #[serde(rename = "capacityReservationGroupID")]
        pub capacity_reservation_group_id: Option<String>,
        /// Whether Azure must keep the zones even.
        pub zone_balance: Option<bool>,
        /// How many fault domains to spread over.
        pub platform_fault_domain_count: Option<u32>,
    }

    #[schemars(extend("required" = ["publisher", "product", "name"]))]
    pub struct AzurePlan {
        /// The image's publisher.
        pub publisher: String,
        /// The image's offer.
        pub product: String,
        /// The image's SKU.
        pub name: String,
    }

    pub struct AzureOsDisk {
        /// The host's cache. Default: Azure's.
        pub caching: Option<Caching>,
        /// Keeps the disk on the host, even as `{}`.
        pub ephemeral: Option<EphemeralDisk>,
        /// The id of a disk encryption set that holds your own key.
        #[serde(rename = "diskEncryptionSetID")]
        pub disk_encryption_set_id: Option<String>,
        /// What a confidential machine encrypts.
        pub security_encryption_type: Option<SecurityEncryptionType>,
        /// The id of the disk encryption set for `DiskWithVMGuestState`.
        #[serde(rename = "securityDiskEncryptionSetID")]
        pub security_disk_encryption_set_id: Option<String>,
    }

    pub struct EphemeralDisk {
        /// Which of the host's disks holds it. Default: Azure's choice.
        pub placement: Option<EphemeralPlacement>,
    }

    #[schemars(extend("required" = ["size"]))]
    pub struct AzureDataDisk {
        /// The disk's slot, from 0 to 63. Default: the first that is free.
        #[schemars(range(max = 63))]
        pub lun: Option<u32>,
        /// The size in GB.
        #[schemars(range(min = 4, max = 32767))]
        pub size: u32,
        /// The disk's type. Default: `StandardSSD_LRS`.
        pub r#type: Option<String>,
        /// The host's cache. Default: Azure's.
        pub caching: Option<Caching>,
        /// The id of a disk encryption set that holds your own key.
        #[serde(rename = "diskEncryptionSetID")]
        pub disk_encryption_set_id: Option<String>,
    }

    pub struct AzureSpot {
        /// The most to pay, in US dollars an hour. Default: up to the regular price.
        pub max_price: Option<f64>,
        /// What happens to an evicted machine. Default: `Deallocate`, or `Delete` with an ephemeral disk.
        pub eviction_policy: Option<EvictionPolicy>,
    }
}
