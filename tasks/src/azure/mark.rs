//! Who owns a resource.

use std::collections::BTreeMap;

use anyhow::Result;
use cloudup_engine::{Found, Holds, Key, Kind, Labels, Owner};
use serde_json::Value;

use super::{Azure, ResourceGroup, ids, json::Json};
use crate::owners::{kops_cluster, other_cluster, stranger};

/// cloudup keeps its own notes in tags that start with this.
pub const RESERVED: &str = "cloudup-";
const CLUSTER: &str = "cloudup-cluster";
pub const ID: &str = "cloudup-id";
pub const GROUP: &str = "cloudup-group";
pub const KOPS: &str = "KubernetesCluster";
/// Holds the cluster's id, on what the cloud controller and the disk driver are told to tag.
pub const KUBERNETES: &str = "cloudup-made-for";

/// Azure ignores the case of a tag's name.
pub fn tag<'a>(resource: &'a Value, name: &str) -> Option<&'a str> {
    let mut tags = resource.at("/tags").as_object()?.iter();
    tags.find(|(key, _)| key.eq_ignore_ascii_case(name))?.1.as_str()
}

pub fn set_tag(resource: &mut Value, name: &str, value: Option<&str>) {
    let mut tags = tags_of(resource);
    tags.retain(|key, _| !key.eq_ignore_ascii_case(name));
    tags.extend(value.map(|value| (name.to_owned(), value.to_owned())));
    resource.set("/tags", tags);
}

fn tags_of(resource: &Value) -> BTreeMap<String, String> {
    let tags = resource.at("/tags").as_object().into_iter().flatten();
    tags.map(|(name, value)| (name.clone(), value.text("").to_owned())).collect()
}

/// The tags, without cloudup's own notes.
pub fn labels_of(resource: &Value) -> Labels {
    Labels(tags_of(resource).into_iter().filter(|(name, _)| !name.starts_with(RESERVED)).collect())
}

impl Azure {
    pub(super) fn owner(&self, resource: &Value) -> Owner {
        match (tag(resource, CLUSTER), tag(resource, ID), tag(resource, KOPS)) {
            (Some(name), Some(id), _) if name == self.cluster.name && id == self.cluster.id => {
                Owner::Ours
            }
            (Some(name), Some(id), _) => other_cluster(name, id),
            (.., Some(name)) => kops_cluster(name),
            _ => stranger(),
        }
    }

    /// Replaces the tags that are not cloudup's notes, and sets the mark.
    pub(super) fn write_tags(&self, body: &mut Value, labels: BTreeMap<String, String>) {
        let notes = tags_of(body).into_iter().filter(|(name, _)| name.starts_with(RESERVED));
        body.set("/tags", notes.chain(labels).collect::<BTreeMap<_, _>>());
        set_tag(body, CLUSTER, Some(&self.cluster.name));
        set_tag(body, ID, Some(&self.cluster.id));
    }

    /// The mark for kinds that have a description but no tags.
    pub(super) fn description(&self) -> String {
        format!("Made by cloudup for the cluster with id {}", self.cluster.id)
    }

    pub(super) fn owner_by_description(&self, resource: &Value) -> Owner {
        match resource.text("/properties/description") == self.description() {
            true => Owner::Ours,
            false => stranger(),
        }
    }

    /// A tagged resource, with its owner and what it uses.
    pub(super) async fn found<T: Kind>(
        &self,
        resource: &Value,
        spec: T,
        live: T::Live,
    ) -> Result<Found<T>> {
        let name = self.name_of(&resource.id("").unwrap_or_default());
        let mut found = Found::new(name, spec, live, self.owner(resource));
        found.group = tag(resource, GROUP).filter(|_| found.is_ours()).map(str::to_owned);
        if !found.is_ours() || self.cluster.is_being_deleted {
            found.uses = self.used_by(resource);
        }
        if let Some(evidence) = self.made_by_kubernetes(resource).await? {
            found.owner = Owner::Ours;
            found.evidence = Some(format!("Kubernetes made it: {evidence}"));
            found.holds = if T::HOLDS == Holds::Nothing { Holds::Nothing } else { Holds::UserData };
        }
        Ok(found)
    }

    /// The evidence, but only while the cluster is being deleted.
    async fn made_by_kubernetes(&self, resource: &Value) -> Result<Option<String>> {
        let (cluster, of_type) = (&self.cluster, resource.text("/type"));
        let is = |wanted: &str| of_type.eq_ignore_ascii_case(wanted);
        let can_be = is(ids::BALANCERS) || is(ids::ADDRESSES) || is(ids::DISKS);
        if !cluster.is_being_deleted || !can_be || tag(resource, ID).is_some() {
            return Ok(None);
        }
        if let Some(id) = tag(resource, KUBERNETES) {
            return Ok(
                (id == cluster.id).then(|| format!("its tag {KUBERNETES} is the cluster's id"))
            );
        }
        // Without our tag, Kubernetes's own marks count only in a group that is the cluster's alone.
        let (name, dashed) = (resource.text("/name"), cluster.name.replace('.', "-"));
        let sign = if is(ids::BALANCERS) {
            let name = name.strip_suffix("-internal").unwrap_or(name);
            (name == dashed).then_some("has the cluster's name")
        } else if is(ids::ADDRESSES) {
            let is_named = tag(resource, "k8s-azure-cluster-name") == Some(&dashed);
            is_named.then_some("its tag k8s-azure-cluster-name is the cluster's name")
        } else {
            tag(resource, "kubernetes.io-created-for-pv-name")
                .map(|_| "is tagged as a PersistentVolume")
        };
        let group = self.one(&cluster.group).await?;
        let is_alone = group.iter().any(|group| self.owner(group) == Owner::Ours);
        Ok(sign
            .filter(|_| is_alone)
            .map(|sign| format!("it is in the cluster's own resource group, and {sign}")))
    }

    /// What a running control plane would make again if it were deleted first.
    pub(super) async fn kept_by_kubernetes(&self) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        let types =
            ids::TYPES.iter().filter(|(name, _)| [ids::BALANCERS, ids::ADDRESSES].contains(name));
        for (of_type, kind) in types.filter(|_| self.cluster.is_being_deleted) {
            for resource in self.all(of_type).await?.iter() {
                if self.made_by_kubernetes(resource).await?.is_some() {
                    keys.push(Key::new(kind, &resource.text("/name").to_lowercase()));
                }
            }
        }
        Ok(keys)
    }

    pub(super) fn group_of(&self, resource: &Value) -> cloudup_engine::Ref<ResourceGroup> {
        cloudup_engine::Ref::named(
            &resource.id("").unwrap_or_default().resource_group().to_lowercase(),
        )
    }
}
