use cloudup_engine::{Key, Kind};
use cloudup_tasks::gce::Template;

/// Machines that their cloud keeps at a number: a managed instance group or a scale set.
#[derive(Clone, Debug, PartialEq)]
pub struct Fleet {
    /// The same as [`super::Machine::resource`] of its machines.
    pub resource: Key,
    pub group: String,
    /// Its name in [`super::wanted_sizes`].
    pub zone: String,
    pub target: u32,
    /// The hash that its next machine will carry.
    pub roll_hash: Option<String>,
}

/// Whether a resource only describes a fleet's machines, so that it can go when they have.
pub fn is_template(resource: &Key) -> bool {
    resource.kind() == Template::KIND
}
