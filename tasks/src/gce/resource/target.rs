//! Inserts, changes and deletes one resource.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use cloudup_clouds::{
    Class,
    gce::{Method, Service},
};
use cloudup_engine::{Kind, Labels, Step};
use serde_json::{Value, json};

use super::{Name, Resource, compact, labels, merged};
use crate::gce::{Project, mark::Mark};

/// How often to read again after someone else wrote first.
const MOST_CONFLICTS: usize = 5;

/// The requests about one resource.
pub(in crate::gce) struct Target<'a> {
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
