use cloudup_engine::{Action, Change, Key, Kind};
use cloudup_tasks::gce::{Router, Template};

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

/// Whether a change only tidies up after a roll: it deletes a template, or repeats a write that
/// failed while nobody was waiting for it.
pub fn is_loose_end(change: &Change) -> bool {
    match change.action {
        Action::Delete => change.key().kind() == Template::KIND,
        Action::Update => matches!(&change.fields[..], [only] if only.path == "provisioned"),
        _ => false,
    }
}

/// Whether a change only lets go of something: a resource, or a subnet's place behind a NAT.
pub fn is_release(change: &Change) -> bool {
    change.action == Action::Delete
        || (change.action == Action::Update && change.kind == Router::KIND)
}
