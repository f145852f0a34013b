//! What groups of machines have in common on every cloud.

pub mod autoscaler;
mod fleet;
pub mod guards;
mod machine;
mod places;
mod roll_hash;
mod rolls;
mod sizes;
mod slots;

use cloudup_api::Group;

pub use fleet::{Fleet, is_loose_end, is_release};
pub use machine::{Machine, MachineState};
pub use places::{left_behind, locations};
pub use roll_hash::{Inputs, roll_hash};
pub use rolls::Rolls;
pub use sizes::{ZoneSizes, spread};
pub use slots::{Move, Slot, in_order_of_leaving, slots, zones_of};

use crate::Context;

/// The name under which all control-plane groups roll together. No group can have it.
pub const CONTROL_PLANE: &str = "control plane";

/// A group's live size, less any surge, within its bounds. So cloudup resizes, and never fights
/// an autoscaler. `live` has an entry for each zone in which the group exists; a cloud that
/// sizes the group as a whole passes one name of its choice as the only zone.
pub fn wanted_sizes(
    context: &Context<'_>,
    group: &Group,
    zones: &[String],
    mut live: ZoneSizes,
) -> ZoneSizes {
    if let Some(progress) = context.ledger.rolls.progress.get(&group.name) {
        live.iter_mut().for_each(|(zone, size)| *size = progress.size(zone, *size));
    }
    sizes::within(group.min_size, group.max_size, zones, live)
}
