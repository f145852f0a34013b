//! `spec.linode` of a group: what Linode offers and kops has no field for.

choice! {
    #[derive(Default)]
    pub enum InterfaceGeneration {
        #[default]
        Linode = "linode",
        LegacyConfig = "legacy_config",
    }

    #[derive(Default)]
    pub enum PlacementPolicy {
        #[default]
        Strict = "strict",
        Flexible = "flexible",
    }
}

object! {
    pub struct LinodeOptions {
        /// Linode interfaces, or the older ones of configuration profiles. Default: `linode`.
        pub interface_generation: InterfaceGeneration,
        /// Keeps the machines on different hosts.
        pub placement_group: Option<PlacementGroup>,
        /// Block storage volumes for each machine.
        pub volumes: Vec<LinodeVolume>,
        /// Whether the machines' own disks are encrypted. Default: the region's.
        pub disk_encryption: Option<bool>,
        /// Enrols the machines in Linode's paid backups.
        pub backups: bool,
    }

    pub struct PlacementGroup {
        /// Groups that give the same name share a placement group. Default: the group's name.
        pub name: Option<String>,
        /// Whether a machine that cannot be kept apart is refused. Default: `strict`.
        pub policy: PlacementPolicy,
    }

    #[schemars(extend("required" = ["name", "size"]))]
    pub struct LinodeVolume {
        /// Tells the machine's volumes apart.
        pub name: String,
        /// The size in GB.
        #[schemars(range(min = 10, max = 16384))]
        pub size: u32,
        /// Whether the volume is encrypted. Default: the region's.
        pub encrypted: Option<bool>,
        /// Whether the volume goes with its machine. Default: false.
        pub delete_with_machine: bool,
    }
}
