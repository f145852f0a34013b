//! What a manifest can say, in the shape of `kops.k8s.io/v1alpha2`.
//!
//! Every field here is honoured. Doc comments are the user's field reference, and the schema
//! derived from these types is what reads manifests: its `required`, `format` and bounds are checked.

#[macro_use]
mod macros;

mod addons;
mod azure;
mod cluster;
mod components;
mod gce;
mod group;
mod linode;
mod node;
mod rolling;
mod values;

pub use addons::*;
pub use azure::*;
pub use cluster::*;
pub use components::*;
pub use gce::*;
pub use group::*;
pub use linode::*;
pub use node::*;
pub use rolling::*;
pub use values::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn choice_schema(spellings: &[&str]) -> schemars::Schema {
    schemars::json_schema!({"type": "string", "enum": spellings})
}
