//! Resource kinds of each cloud.

pub mod cluster;
pub mod gce;
