use cloudup_engine::Key;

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
