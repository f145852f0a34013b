//! What groups of machines have in common on every cloud.

mod machine;
mod roll_hash;
mod sizes;

use cloudup_api::Group;

pub use machine::{Machine, MachineState};
pub use roll_hash::roll_hash;
pub use sizes::{ZoneSizes, spread};

use crate::Context;

/// A group's live size, less any surge, within its bounds. So cloudup resizes, and never fights
/// an autoscaler. `live` has an entry for each zone in which the group exists; a cloud that
/// sizes the group as a whole passes one name of its choice as the only zone.
pub fn wanted_sizes(
    context: &Context<'_>,
    group: &Group,
    zones: &[String],
    mut live: ZoneSizes,
) -> ZoneSizes {
    for (zone, extra) in context.ledger.surge.get(&group.name).into_iter().flatten() {
        live.entry(zone.clone()).and_modify(|size| *size = size.saturating_sub(*extra));
    }
    sizes::within(group.min_size, group.max_size, zones, live)
}
