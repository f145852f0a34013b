//! How groups are replaced and autoscaled.

use super::*;

choice! {
    #[derive(Default)]
    pub enum RollStrategy {
        #[default]
        Replace = "Replace",
        InPlace = "InPlace",
    }
}

object! {
    pub struct RollingUpdateSpec {
        /// How many machines may be added during a roll, over all zones: a number or a percentage.
        /// Default: 0. The control plane never surges.
        pub max_surge: Option<Amount>,
        /// How many machines may be out of service during a roll, over all zones: a number or a
        /// percentage. Default: 1 without surge, otherwise 0.
        pub max_unavailable: Option<Amount>,
        /// When false, a roll taints stale nodes and stops. Default: true.
        pub drain_and_terminate: Option<bool>,
        /// `InPlace` applies Kubernetes and kubelet changes without replacing machines. Default: `Replace`.
        pub strategy: Option<RollStrategy>,
        /// Puts off the roll that a credential rotation asks for, until this is removed.
        pub postpone_rotation: Option<bool>,
    }

    pub struct GroupAutoscaler {
        /// The share of a node's capacity in use below which it may be removed, from 0 to 1.
        #[schemars(range(min = 0, max = 1))]
        pub scale_down_utilization_threshold: Option<f64>,
        /// The same for nodes with GPUs.
        #[schemars(range(min = 0, max = 1))]
        pub scale_down_gpu_utilization_threshold: Option<f64>,
        /// How long a node is unneeded before it is removed.
        pub scale_down_unneeded_time: Option<Duration>,
        /// How long a node is unready before it is removed.
        pub scale_down_unready_time: Option<Duration>,
        /// How long a new node may take to join.
        pub max_node_provision_time: Option<Duration>,
        /// The resources of one node, such as `nvidia.com/gpu: "1"`, for scaling from zero.
        pub capacity: StringMap,
    }
}
