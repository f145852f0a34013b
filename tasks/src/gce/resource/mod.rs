//! How all of Compute Engine's kinds are named and listed.

mod json;
mod target;

use std::{collections::BTreeSet, fmt};

use anyhow::Result;
use cloudup_clouds::{
    gce::{Query, Service, relative, text},
    optional,
};
use cloudup_engine::{Found, Kind, Ref};
use futures::future::try_join_all;
use serde_json::Value;

pub(super) use self::{json::*, target::Target};
use super::Project;

pub trait Resource: Kind<Cloud = Project> {
    /// As in a URL: `networks`.
    const COLLECTION: &'static str;
    /// The field mask of all that [`Resource::read`] looks at.
    const FIELDS: &'static str;

    fn read(project: &Project, item: &Value) -> (Self, Self::Live);
}

/// The parts of a task's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a> {
    /// A region or zone.
    pub location: Option<&'a str>,
    pub short: &'a str,
    /// Present only when it is not the cluster's.
    pub project: Option<&'a str>,
}

impl<'a> Name<'a> {
    pub fn parse(name: &'a str) -> Self {
        let (name, project) = name.split_once('@').map_or((name, None), |(n, p)| (n, Some(p)));
        let (location, short) = name.split_once('/').map_or((None, name), |(l, s)| (Some(l), s));
        Self { location, short, project }
    }

    /// Regions end in a digit, and zones in a letter.
    pub fn is_regional(&self) -> bool {
        self.location.is_some_and(|location| location.ends_with(|c: char| c.is_ascii_digit()))
    }

    /// The path of its collection.
    fn parent(&self, own_project: &str, collection: &str) -> String {
        let project = self.project.unwrap_or(own_project);
        match self.location {
            None => format!("projects/{project}/global/{collection}"),
            Some(region) if self.is_regional() => {
                format!("projects/{project}/regions/{region}/{collection}")
            }
            Some(zone) => format!("projects/{project}/zones/{zone}/{collection}"),
        }
    }

    pub fn path(&self, own_project: &str, collection: &str) -> String {
        format!("{}/{}", self.parent(own_project, collection), self.short)
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.map_or(Ok(()), |location| write!(f, "{location}/"))?;
        f.write_str(self.short)?;
        self.project.map_or(Ok(()), |project| write!(f, "@{project}"))
    }
}

/// Which lists hold a kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lists {
    Global,
    Regional,
    /// These two also cover the hosts of shared networks.
    GlobalWithHosts,
    RegionalWithHosts,
    Aggregated,
}

impl Project {
    pub fn path<T: Resource>(&self, name: &str) -> String {
        Name::parse(name).path(&self.id, T::COLLECTION)
    }

    pub fn link<T: Resource>(&self, reference: &Ref<T>) -> String {
        self.path::<T>(reference.name())
    }

    /// The task name of the resource at a link.
    pub fn name_at(&self, link: &Value) -> String {
        let parts: Vec<&str> = relative(text(link)).split('/').collect();
        let (project, location, short) = match parts.as_slice() {
            ["projects", project, "global", _, short] => (*project, None, *short),
            ["projects", project, _, location, _, short] => (*project, Some(*location), *short),
            _ => return last(link).to_owned(),
        };
        Name { location, short, project: (project != self.id).then_some(project) }.to_string()
    }

    pub(super) fn reference<T: Kind>(&self, link: &Value) -> Ref<T> {
        Ref::named(&self.name_at(link))
    }

    pub(super) fn optional_reference<T: Kind>(&self, link: &Value) -> Option<Ref<T>> {
        link.is_string().then(|| self.reference(link))
    }

    pub fn found<T: Resource>(&self, item: &Value) -> Found<T> {
        let (spec, live) = T::read(self, item);
        let mark = mark_of(item);
        let owner = self.identity.owner(&mark);
        Found::new(self.name_at(&item["selfLink"]), spec, live, owner).in_group(mark.group)
    }

    /// Everything of a kind that is named like the cluster's resources.
    pub(super) async fn find<T: Resource>(&self, lists: Lists) -> Result<Vec<Found<T>>> {
        let items = self.items::<T>(lists, &format!("name eq {}-.*", self.identity.prefix)).await?;
        Ok(items.into_iter().map(|item| self.found(&item)).collect())
    }

    pub(super) async fn items<T: Resource>(
        &self,
        lists: Lists,
        filter: &str,
    ) -> Result<Vec<Value>> {
        let fields = format!("selfLink,description,{}", T::FIELDS);
        self.list(T::COLLECTION, lists, Query { filter, fields: &fields }).await
    }

    pub(super) async fn list(
        &self,
        collection: &str,
        lists: Lists,
        query: Query<'_>,
    ) -> Result<Vec<Value>> {
        let scopes: Vec<String> = match lists {
            Lists::Aggregated => {
                return Ok(self.client.aggregated(&self.id, collection, query).await?);
            }
            Lists::Global | Lists::GlobalWithHosts => vec!["global".into()],
            _ => self.reach.regions.iter().map(|region| format!("regions/{region}")).collect(),
        };
        let with_hosts = matches!(lists, Lists::GlobalWithHosts | Lists::RegionalWithHosts);
        let hosts = self.reach.host_projects.iter().filter(|_| with_hosts);
        let mut paths = Vec::new();
        for project in hosts.chain([&self.id]) {
            paths.extend(scopes.iter().map(|at| format!("projects/{project}/{at}/{collection}")));
        }
        let list = |path| async move { in_known_region(self.client.list(path, query).await) };
        let lists = try_join_all(paths.iter().map(|path| list(path.as_str()))).await?;
        Ok(lists.into_iter().flatten().flatten().collect())
    }

    /// Those of the named resources that exist.
    pub(super) async fn find_named<T: Resource>(
        &self,
        names: &BTreeSet<String>,
    ) -> Result<Vec<Found<T>>> {
        let get = |name: &String| {
            let path = self.path::<T>(name);
            async move {
                optional(in_known_region(self.client.get(Service::Compute, &path).await))
                    .map(Option::flatten)
            }
        };
        let items = try_join_all(names.iter().map(get)).await?;
        Ok(items.iter().flatten().map(|item| self.found(item)).collect())
    }
}

/// Nothing is in a region that does not exist. The builder reports the region, with its place.
pub(super) fn in_known_region<T>(
    reply: cloudup_clouds::Result<T>,
) -> cloudup_clouds::Result<Option<T>> {
    match reply {
        Err(error) if error.status == Some(400) && error.message.contains("Unknown region") => {
            Ok(None)
        }
        other => other.map(Some),
    }
}
