//! Resource kinds of each cloud.

pub mod azure;
pub mod cluster;
pub mod gce;
pub mod linode;
pub mod owners;
