//! What turns machines into a cluster.
//!
//! User data runs upstream programs and holds no private key. The keys, the join tokens and the
//! settings that can change without new machines follow in steps of their own.

mod addons;
mod checks;
mod cloud_config;
mod extras;
mod kubeadm;
mod labels;
mod network;
mod runtime;
mod script;
mod site;
mod steps;
mod user_data;

pub(crate) use checks::check;
pub(crate) use labels::node_labels;
pub use network::{API_PORT, Opening, openings};
pub use script::{in_place_script, timeout};
pub use site::*;
pub(crate) use steps::add_steps;
pub use steps::route;
pub use user_data::{join_token, ssh_user, user_data};

/// For the `startup-script` metadata of machines on GCP.
pub const GCE_STARTUP_SCRIPT: &str = include_str!("scripts/gce-startup.sh");
