use cloudup_api::Group;
use cloudup_engine::digest_of;

use crate::Context;

/// The label value that tells whether a machine was made from the group as it is now.
pub fn roll_hash(_context: &Context<'_>, group: &Group) -> String {
    let inputs = (&group.machine_type, &group.image, &group.root_volume, &group.node);
    format!("v1-{:.16}", digest_of(&inputs))
}
