//! cloudup as a Kubernetes controller.
//!
//! One look at a cloud serves all of a cluster's groups, so only the cluster's reconciler talks to
//! clouds. It publishes what it saw, and the reconcilers of groups and machines turn that into
//! their statuses. [`wake`] alone decides which change wakes which of them.

mod adopt;
mod cache;
mod cluster;
mod conditions;
mod fleet;
mod group;
mod health;
mod install;
mod machine;
mod manifests;
mod objects;
mod resources;
mod run;
mod tenant;
mod wake;

pub use adopt::adopt;
pub use install::{Installation, installation};
pub use run::{Options, run};
