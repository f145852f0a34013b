//! How every cloud names the owner of a resource that is not ours.

use cloudup_engine::Owner;

pub fn stranger() -> Owner {
    Owner::Foreign("someone else".to_owned())
}

pub fn kops_cluster(name: &str) -> Owner {
    Owner::Foreign(format!("the kops cluster {}", name.escape_debug()))
}

pub fn other_cluster(name: &str, id: &str) -> Owner {
    Owner::Foreign(format!("{}{})", up_to_id(name), id.escape_debug()))
}

/// The id, if the owner is an [`other_cluster`] of this name.
pub fn namesake<'a>(owner: &'a Owner, name: &str) -> Option<&'a str> {
    let Owner::Foreign(words) = owner else { return None };
    words.strip_prefix(&up_to_id(name))?.strip_suffix(')')
}

fn up_to_id(name: &str) -> String {
    format!("the cloudup cluster {} (id ", name.escape_debug())
}
