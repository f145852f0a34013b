//! What all of Compute Engine's kinds do alike: naming, listing, inserting and deleting.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use anyhow::{Result, bail};
use cloudup_clouds::{
    Class,
    gce::{Method, Query, Service, entries, relative, text},
    optional,
};
use cloudup_engine::{Found, Kind, Labels, Ref, Step};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{LABEL_PREFIX, Project, mark::Mark};

/// How often to read again after someone else wrote first.
const MOST_CONFLICTS: usize = 5;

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

/// The requests about one resource.
pub(super) struct Target<'a> {
    project: &'a Project,
    name: Name<'a>,
    collection: &'static str,
}

impl<'a> Target<'a> {
    pub fn of<T: Resource>(step: &Step<'a, T>) -> Self {
        Self::named::<T>(step.cloud, step.name)
    }

    pub fn named<T: Resource>(project: &'a Project, name: &'a str) -> Self {
        Self { project, name: Name::parse(name), collection: T::COLLECTION }
    }

    pub fn path(&self) -> String {
        self.name.path(&self.project.id, self.collection)
    }

    pub async fn insert(&self, body: Value) -> Result<Value> {
        self.insert_marked(self.project.identity.mark(), body).await
    }

    pub async fn insert_marked(&self, mark: Mark, body: Value) -> Result<Value> {
        let parent = self.name.parent(&self.project.id, self.collection);
        let body = self.whole(&mark, body);
        match self.project.client.call(Method::POST, &parent, &body).await {
            // Lists can lag behind what an interrupted run has just made.
            Err(error) if error.class == Class::Exists => match self.get().await {
                Ok(now) if now["description"] == body["description"] => {
                    Ok(json!({"targetId": now["id"]}))
                }
                _ => Err(error.into()),
            },
            outcome => Ok(outcome?),
        }
    }

    /// Replaces the resource, which resets every field that `body` leaves out.
    pub async fn put(&self, body: Value) -> Result<()> {
        let body = self.whole(&self.project.identity.mark(), body);
        self.write(Method::PUT, "", body).await
    }

    fn whole(&self, mark: &Mark, body: Value) -> Value {
        let own = json!({"name": self.name.short, "description": mark.written()});
        compact(merged(body, own))
    }

    pub async fn get(&self) -> Result<Value> {
        Ok(self.project.client.get(Service::Compute, &self.path()).await?)
    }

    pub async fn post(&self, verb: &str, body: Value) -> Result<()> {
        self.write(Method::POST, verb, body).await
    }

    pub async fn write(&self, method: Method, verb: &str, body: Value) -> Result<()> {
        let path = format!("{}/{verb}", self.path());
        Ok(self.project.client.call(method, &path, &body).await.map(drop)?)
    }

    /// A `POST` whose arguments go in the query.
    pub async fn post_query(&self, verb: &str, name: &str, value: &str) -> Result<()> {
        let (client, path) = (&self.project.client, format!("{}/{verb}", self.path()));
        let request = client.request(Service::Compute, Method::POST, &path).query(name, value);
        Ok(client.operate(&request).await.map(drop)?)
    }

    /// Writes a body made from the resource as it is now, for calls that take a fingerprint.
    pub async fn edit(
        &self,
        method: Method,
        verb: &str,
        body: impl Fn(&Value) -> Value,
    ) -> Result<()> {
        for _ in 0..MOST_CONFLICTS {
            let body = body(&self.get().await?);
            match self.write(method.clone(), verb, body).await {
                Err(error) if cloudup_clouds::class_of(&error) == Some(Class::Conflict) => {}
                result => return result,
            }
        }
        bail!("someone else keeps changing {}", self.path())
    }

    pub async fn set_labels<T: Kind>(&self, step: &Step<'_, T>, wanted: &Labels) -> Result<()> {
        self.edit_labels(|now| step.labels(wanted, &now)).await
    }

    pub async fn edit_labels(
        &self,
        change: impl Fn(Labels) -> BTreeMap<String, String>,
    ) -> Result<()> {
        let body = |now: &Value| {
            let labels = change(labels(now));
            json!({"labels": labels, "labelFingerprint": now["labelFingerprint"]})
        };
        self.edit(Method::POST, "setLabels", body).await
    }

    pub async fn delete(&self) -> Result<()> {
        Ok(self.project.client.delete(&self.path()).await?)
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

pub(super) fn mark_of(item: &Value) -> Mark {
    Mark::read(text(&item["description"]))
}

/// The name at the end of a link.
pub(super) fn last(link: &Value) -> &str {
    text(link).rsplit('/').next().unwrap_or_default()
}

pub(super) fn optional_text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub(super) fn strings(list: &Value) -> BTreeSet<String> {
    entries(list).map(|entry| text(entry).to_owned()).collect()
}

/// Google writes 64-bit numbers as strings, and smaller ones as numbers.
pub(super) fn number<N: FromStr>(value: &Value) -> Option<N> {
    value.as_str().map_or_else(|| value.to_string().parse().ok(), |text| text.parse().ok())
}

pub(super) fn labels(item: &Value) -> Labels {
    let labels = item["labels"].as_object().into_iter().flatten();
    Labels(labels.map(|(key, value)| (key.clone(), text(value).to_owned())).collect())
}

pub(super) fn users_labels(item: &Value) -> BTreeMap<String, String> {
    labels(item).0.into_iter().filter(|(key, _)| !key.starts_with(LABEL_PREFIX)).collect()
}

/// An object with the fields of both.
pub(super) fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}

/// Leaves out nulls and empty collections, which some of Google's checks count as set.
pub(super) fn compact(value: Value) -> Value {
    let is_blank = |value: &Value| match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    };
    match value {
        Value::Array(items) => items.into_iter().map(compact).collect(),
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(key, value)| (key, compact(value)));
            Value::Object(fields.filter(|(_, value)| !is_blank(value)).collect())
        }
        plain => plain,
    }
}
