//! Names that every cloud accepts: lower-case letters, digits and single hyphens, a letter first.
//!
//! They depend only on the manifests, never on the cluster's id or a secret. None ends in the
//! cluster's dashed name, which is what `kops delete cluster` looks for.

use cloudup_engine::digest;
use itertools::Itertools;

const CLUSTER_SLUG_LENGTH: usize = 12;
const HASH_LENGTH: usize = 8;

#[derive(Clone, Debug)]
pub struct Names {
    cluster: String,
    prefix: String,
}

impl Names {
    pub fn new(cluster: &str) -> Self {
        let first_label = cluster.split('.').next().unwrap_or(cluster);
        let prefix = hashed(first_label, cluster, CLUSTER_SLUG_LENGTH + 1 + HASH_LENGTH);
        Self { cluster: cluster.to_owned(), prefix }
    }

    /// How every [`Names::resource`] of 30 characters or more starts, for server-side filters.
    /// At most 21 characters.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// `<prefix>-<purpose>`, cut and given a hash if it would not fit or is not a valid name.
    pub fn resource(&self, purpose: &str, limit: usize) -> String {
        fit(&format!("{}-{purpose}", self.prefix), limit)
    }

    /// `<group>-<suffix>`, the same for one cluster, group and number, and for no other.
    pub fn machine(&self, group: &str, number: u32, limit: usize) -> String {
        hashed(group, &format!("{}\0{group}\0{number}", self.cluster), limit)
    }
}

/// The text itself if it is a valid name within the limit, else a readable part and a hash.
pub fn fit(text: &str, limit: usize) -> String {
    if text.len() <= limit && slug(text) == text {
        text.to_owned()
    } else {
        hashed(text, text, limit)
    }
}

fn hashed(readable: &str, identity: &str, limit: usize) -> String {
    let room = limit.saturating_sub(HASH_LENGTH + 1).max(1);
    let readable: String = slug(readable).chars().take(room).collect();
    let hash: String = digest(identity).chars().take(HASH_LENGTH).collect();
    format!("{}-{hash}", readable.trim_end_matches('-'))
}

fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.map(str::to_ascii_lowercase).join("-");
    if slug.starts_with(|c: char| c.is_ascii_lowercase()) { slug } else { format!("k{slug}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_and_lossy_names_fit_and_stay_distinct() {
        let long = "a".repeat(70);
        let clusters =
            ["a.example", "a-example", "prod.a.example", "9.x", &long, &format!("{long}b")];
        let purposes = ["api", "a.b", "a-b", "A_b", &long, &format!("{long}b")];
        for limit in [30, 32, 63] {
            let all = clusters.iter().cartesian_product(purposes);
            let names = all.map(|(cluster, purpose)| {
                let names = Names::new(cluster);
                let name = names.resource(purpose, limit);
                assert!(name.starts_with(names.prefix()), "{name}");
                assert!(name.len() <= limit && slug(&name) == name, "{name}");
                name
            });
            assert!(names.collect_vec().iter().all_unique());
        }
    }

    #[test]
    fn machines_are_named_for_their_group_and_differ_between_clusters() {
        let [a, b] =
            ["a.example", "b.example"].map(|name| Names::new(name).machine("nodes", 0, 63));
        assert!(a.starts_with("nodes-") && a != b, "{a} {b}");
    }
}
