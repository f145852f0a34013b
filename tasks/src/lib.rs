//! Resource kinds of each cloud.

pub mod gce;
