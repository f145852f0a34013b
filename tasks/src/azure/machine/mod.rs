//! Standalone machines and scale sets.

mod disks;
mod fleet;
mod hardware;
mod identities;
mod image;
mod instances;
mod options;
mod scale_set;
mod standalone;

pub use self::{
    disks::{DataDisk, OsDisk},
    hardware::Hardware,
    identities::Identities,
    image::{Image, Plan},
    instances::{Instance, Power},
    options::{Security, Spot},
    scale_set::ScaleSet,
    standalone::{LastingDisk, VirtualMachine},
};
pub use super::interface::Attachment;

/// The tag for the roll hash of a machine, or of a scale set's next machine.
const ROLL_HASH: &str = "cloudup-roll-hash";
/// The tag for the fingerprint of custom data, which Azure never gives back.
const USER_DATA: &str = "cloudup-user-data";
