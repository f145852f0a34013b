//! The evidence that a resource is a cluster's, and the tags that carry it.
//!
//! Tags ignore case and hold 50 characters. A kind without tags ends its label with the cluster's id.

use std::collections::BTreeMap;

use cloudup_engine::{Found, Kind, Labels, Owner, Step};

use crate::owners::{kops_cluster, other_cluster, stranger};

pub const LONGEST_TAG: usize = 50;
const OWN: &str = "cloudup-";
const KOPS_CLUSTER: &str = "kops.k8s.io/cluster:";
/// A longer group name goes on in a second tag.
const GROUP_NAME_ROOM: usize = 35;

#[derive(Clone, Debug, Default)]
pub struct Mark {
    pub cluster: String,
    /// Short, and different for each cluster name.
    pub prefix: String,
    pub id: String,
    /// The manifests' labels, by their tags in lower case. Linode gives a tag back as it was
    /// first spelt in the account.
    pub spellings: BTreeMap<String, (String, String)>,
}

pub fn is_reserved_tag(tag: &str) -> bool {
    tag.to_lowercase().starts_with(OWN)
}

pub(super) fn own_tag(key: &str, value: &str) -> String {
    format!("{OWN}{key}:{value}")
}

pub(super) fn own_value(tags: &[String], key: &str) -> Option<String> {
    let start = own_tag(key, "");
    tags.iter().find_map(|tag| Some(tag.to_lowercase().strip_prefix(&start)?.to_owned()))
}

pub(super) fn group_tags(group: &str) -> Vec<String> {
    match group.split_at_checked(GROUP_NAME_ROOM).filter(|(_, rest)| !rest.is_empty()) {
        Some((start, rest)) => vec![own_tag("group", start), own_tag("group2", rest)],
        None => vec![own_tag("group", group)],
    }
}

pub(super) fn group_of(tags: &[String]) -> Option<String> {
    Some(own_value(tags, "group")? + &own_value(tags, "group2").unwrap_or_default())
}

impl Mark {
    pub(super) fn cluster_tag(&self) -> String {
        own_tag("cluster", &self.prefix)
    }

    pub(super) fn kops_tag(&self) -> String {
        format!("{KOPS_CLUSTER}{}", self.cluster)
    }

    /// What the cloud controller and the CSI driver are told to put on all that they make.
    pub(super) fn kubernetes_tag(&self) -> String {
        own_tag("kubernetes", &self.id)
    }

    pub(super) fn owner(&self, tags: &[String]) -> Owner {
        let kops = tags.iter().find_map(|tag| tag.strip_prefix(KOPS_CLUSTER));
        match (own_value(tags, "id"), kops) {
            (Some(id), _) if id == self.id => Owner::Ours,
            (Some(id), _) => {
                match own_value(tags, "cluster").filter(|prefix| *prefix != self.prefix) {
                    Some(prefix) => other_cluster(&prefix, &id),
                    None => other_cluster(&self.cluster, &id),
                }
            }
            (None, Some(name)) => kops_cluster(name),
            (None, None) => stranger(),
        }
    }

    pub(super) fn description(&self) -> String {
        format!("cloudup cluster {:.200} {}", self.cluster, self.id)
    }

    pub(super) fn owner_by_description(&self, description: &str) -> Owner {
        match description.strip_prefix("cloudup cluster ").and_then(|rest| rest.rsplit_once(' ')) {
            Some((_, id)) if id == self.id => Owner::Ours,
            Some((name, id)) => other_cluster(name, id),
            None => stranger(),
        }
    }

    pub(super) fn label(&self, name: &str) -> String {
        format!("{name}-{}", self.id)
    }

    /// The name in a label that [`Mark::label`] made.
    pub(super) fn name_in<'a>(&self, label: &'a str) -> Option<&'a str> {
        label.strip_suffix(&self.id)?.strip_suffix('-')
    }

    /// The tags of a new resource.
    pub(super) fn tags(&self, labels: &Labels, more: Vec<String>) -> Vec<String> {
        let own = [self.cluster_tag(), own_tag("id", &self.id)];
        sorted(labels.0.iter().map(as_tag).chain(own).chain(more))
    }

    pub(super) fn labels(&self, tags: &[String]) -> Labels {
        Labels(tags.iter().filter_map(|tag| self.label_in(tag)).collect())
    }

    /// The whole list to write so that the labels change, and every other tag stays.
    pub(super) fn relabelled<T: Kind>(
        &self,
        tags: &[String],
        wanted: &Labels,
        step: &Step<'_, T>,
    ) -> Vec<String> {
        let after = step.labels(wanted, &self.labels(tags));
        let is_others = |key: &String| after.contains_key(key) && !wanted.0.contains_key(key);
        let kept =
            tags.iter().filter(|tag| self.label_in(tag).is_none_or(|(key, _)| is_others(&key)));
        sorted(kept.cloned().chain(wanted.0.iter().map(as_tag)))
    }

    fn label_in(&self, tag: &str) -> Option<(String, String)> {
        let split = || tag.split_once(':').map(|(key, value)| (key.to_owned(), value.to_owned()));
        let label = self.spellings.get(&tag.to_lowercase()).cloned().or_else(split);
        label.filter(|_| !is_reserved_tag(tag))
    }
}

/// Claims a resource that Kubernetes made, and says on what evidence.
pub(super) fn claimed<T: Kind>(found: Found<T>, evidence: Option<String>) -> Found<T> {
    match evidence {
        Some(_) if !found.is_ours() => Found { owner: Owner::Ours, evidence, ..found },
        _ => found,
    }
}

fn as_tag((key, value): (&String, &String)) -> String {
    format!("{key}:{value}")
}

fn sorted(tags: impl Iterator<Item = String>) -> Vec<String> {
    let mut tags: Vec<String> = tags.collect();
    tags.sort();
    tags
}
