//! Compute Engine's resources, with the indexes that keep each request cheap in a large project.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::paths;
use crate::gce::error::{Error, Result};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum State {
    #[default]
    Ready,
    Creating,
    Changing,
    Deleting,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Resource {
    pub body: Value,
    pub state: State,
    pub created: f64,
    /// What cannot be deleted while this exists.
    pub uses: BTreeSet<String>,
    /// What no other resource can have at the same time, such as an address.
    pub claims: Vec<String>,
    /// Amounts of quota, each under `PROJECT/REGION/METRIC`.
    pub charges: Vec<(String, i64)>,
    /// Came with the project.
    pub given: bool,
    pub guest_attributes: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Store {
    collections: BTreeMap<String, BTreeMap<String, Resource>>,
    users: BTreeMap<String, BTreeSet<String>>,
    claims: BTreeMap<String, String>,
    usage: BTreeMap<String, i64>,
    /// Resources whose users have changed since their bodies were brought up to date.
    pub touched: BTreeSet<String>,
    pub projects: BTreeSet<String>,
    /// For each range, the last address given out.
    pub cursors: BTreeMap<String, u32>,
}

impl Store {
    pub fn find(&self, path: &str) -> Option<&Resource> {
        self.collections.get(paths::collection(path))?.get(path)
    }

    pub fn get(&self, path: &str) -> Result<&Resource> {
        self.find(path).ok_or_else(|| Error::not_found(path))
    }

    /// Not for changing `uses`, `claims` or `charges`, which are indexed.
    pub fn edit(&mut self, path: &str) -> Option<&mut Resource> {
        self.collections.get_mut(paths::collection(path))?.get_mut(path)
    }

    /// The body of something that another resource may refer to.
    pub fn ready(&self, path: &str) -> Result<&Value> {
        let Resource { body, state, .. } = self.get(path)?;
        let is_network = ["networks", "subnetworks"].contains(&paths::collection(path));
        match state {
            State::Ready => Ok(body),
            State::Changing if !is_network => Ok(body),
            _ => Err(Error::not_ready(path)),
        }
    }

    pub fn under<'a>(
        &'a self,
        collection: &str,
        prefix: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a Resource)> + use<'a> {
        let all = self.collections.get(collection).into_iter();
        all.flat_map(move |all| all.range(prefix.to_owned()..))
            .take_while(move |(path, _)| path.starts_with(prefix))
    }

    pub fn users<'a>(&'a self, path: &str) -> impl Iterator<Item = &'a String> + use<'a> {
        self.users.get(path).into_iter().flatten()
    }

    pub fn holder(&self, claim: &str) -> Option<&String> {
        self.claims.get(claim)
    }

    pub fn usage(&self, quota: &str) -> i64 {
        self.usage.get(quota).copied().unwrap_or_default()
    }

    pub fn put(&mut self, path: &str, resource: Resource) {
        self.remove(path);
        for used in &resource.uses {
            self.users.entry(used.clone()).or_default().insert(path.to_owned());
            self.touched.insert(used.clone());
        }
        self.claims.extend(resource.claims.iter().map(|claim| (claim.clone(), path.to_owned())));
        for (quota, amount) in &resource.charges {
            *self.usage.entry(quota.clone()).or_default() += amount;
        }
        self.touched.insert(path.to_owned());
        let collection = self.collections.entry(paths::collection(path).to_owned()).or_default();
        collection.insert(path.to_owned(), resource);
    }

    pub fn remove(&mut self, path: &str) -> Option<Resource> {
        let resource = self.collections.get_mut(paths::collection(path))?.remove(path)?;
        for used in &resource.uses {
            self.users.get_mut(used).map(|users| users.remove(path));
            self.touched.insert(used.clone());
        }
        for claim in &resource.claims {
            self.claims.remove(claim);
        }
        for (quota, amount) in &resource.charges {
            *self.usage.entry(quota.clone()).or_default() -= amount;
        }
        Some(resource)
    }

    pub fn dump(&self) -> impl Iterator<Item = (String, Value)> {
        let made = self.collections.values().flatten().filter(|(_, resource)| !resource.given);
        made.map(|(path, resource)| (path.clone(), resource.body.clone()))
    }
}
