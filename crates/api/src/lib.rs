//! Manifests: their types, and the way from text to a valid cluster.
//!
//! [`parse`] reads each document alone. [`resolve`] puts one cluster's documents together, fills in
//! the defaults and checks them against each other. Neither touches a file or the network, and each
//! reports all that it finds wrong.

mod config;
mod decode;
mod document;
mod kops_fields;
pub mod limits;
mod print;
mod problem;
pub mod reference;
mod resolve;
mod rules;
pub mod schema;
mod set;
mod spec;
mod spelling;
mod versions;
pub mod yaml;

pub use config::*;
pub use document::{CLUSTER_LABEL, Document, Kind, Origin, Source, Spec, parse};
pub use print::Manifest;
pub use problem::{Place, Problem, Problems, Unsupported};
pub use resolve::{parse_version, region_of, resolve};
pub use spec::*;
pub use versions::ApiVersion;

/// Parses and resolves the manifests of one cluster.
pub fn load(sources: &[Source]) -> Result<Config, Problems> {
    resolve(&parse(sources)?)
}
