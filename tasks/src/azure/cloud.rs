//! One reading of a cluster's resource group, and the way to write to it.

use std::{
    collections::BTreeMap,
    future::ready,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result};
use cloudup_clouds::{
    Error,
    azure::{Client, Id},
};
use cloudup_engine::Owner;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use super::json::Json;

/// Fields that Azure adds to resources of any type, and takes no orders about.
const READ_ONLY: [&str; 7] =
    ["etag", "provisioningState", "resourceGuid", "uniqueId", "timeCreated", "systemData", "vmId"];

/// Replies take about 50 KB of memory for each machine of a scale set, and the client bounds the sum.
const MOST_MACHINES_READ_AT_ONCE: u32 = 2000;

#[derive(Clone, Debug)]
pub struct Cluster {
    pub name: String,
    pub id: String,
    /// How the names of its resources start.
    pub prefix: String,
    pub group: Id,
    /// The networks that it uses or used, but did not make.
    pub existing_networks: Vec<Id>,
    /// The one that the manifests name now.
    pub region: Option<String>,
    /// Then what Kubernetes made for the cluster counts as the cluster's.
    pub is_being_deleted: bool,
}

pub type Listed = Arc<Vec<Value>>;

pub struct Azure {
    pub client: Client,
    pub cluster: Cluster,
    /// Several kinds read the same list.
    lists: Mutex<BTreeMap<String, Arc<OnceCell<Listed>>>>,
    reading: Semaphore,
}

impl Azure {
    pub fn new(client: Client, cluster: Cluster) -> Self {
        let reading = Semaphore::new(MOST_MACHINES_READ_AT_ONCE as usize);
        Self { client, cluster, lists: Mutex::default(), reading }
    }

    /// To be held while a scale set's machines are listed.
    pub(super) async fn room_for(&self, machines: u32) -> Result<SemaphorePermit<'_>> {
        Ok(self.reading.acquire_many(machines.min(MOST_MACHINES_READ_AT_ONCE)).await?)
    }

    pub(super) fn subscription(&self) -> Id {
        Id::subscription(self.cluster.group.subscription_id())
    }

    /// The resources of one type in the cluster's group.
    pub(super) async fn all(&self, of_type: &str) -> Result<Listed> {
        self.list(&self.collection(of_type), &[]).await
    }

    pub(super) async fn list(&self, collection: &Id, query: &[(&str, &str)]) -> Result<Listed> {
        self.once(collection, self.client.list(collection, query)).await
    }

    /// A list of one resource, or of none.
    pub(super) async fn one(&self, id: &Id) -> Result<Listed> {
        self.once(id, async { Ok(self.client.get(id).await?.into_iter().collect()) }).await
    }

    async fn once(
        &self,
        id: &Id,
        read: impl Future<Output = Result<Vec<Value>, Error>>,
    ) -> Result<Listed> {
        let cell = {
            let mut lists = self.lists.lock().unwrap_or_else(PoisonError::into_inner);
            lists.entry(id.to_string()).or_default().clone()
        };
        Ok(cell.get_or_try_init(|| async { read.await.map(Arc::new) }).await?.clone())
    }

    /// Writes a tagged resource as `edit` leaves it. `read_only` names its type's own such fields.
    pub(super) async fn save(
        &self,
        id: &Id,
        read_only: &[&str],
        edit: impl Fn(&mut Value),
    ) -> Result<Value> {
        let merge = |current: Option<Value>| {
            let body = self.editable(id, current, read_only);
            ready(body.map(|mut body| {
                edit(&mut body);
                if body.at("/properties").is_null() {
                    body.set("/properties", json!({}));
                }
                Some(body)
            }))
        };
        written(id, self.client.write(id, merge).await?)
    }

    /// The start of a PUT's body. Fails if someone else has taken the name since the plan.
    pub(super) fn editable(
        &self,
        id: &Id,
        current: Option<Value>,
        read_only: &[&str],
    ) -> Result<Value, Error> {
        match current.as_ref().map(|current| self.owner(current)) {
            Some(Owner::Foreign(owner)) => Err(taken(id, &owner)),
            _ => Ok(writable(current, read_only)),
        }
    }
}

pub fn writable(current: Option<Value>, read_only: &[&str]) -> Value {
    let mut body = current.unwrap_or(json!({})).without(&READ_ONLY).without(read_only);
    for path in ["/id", "/name", "/type"] {
        body.set(path, Value::Null);
    }
    body
}

pub fn taken(id: &Id, owner: &str) -> Error {
    Error::permanent(format!("{} now exists and belongs to {owner}", id.name()))
}

pub fn written(id: &Id, resource: Option<Value>) -> Result<Value> {
    resource.with_context(|| format!("{id} was deleted as soon as it was written"))
}

/// A write that failed or was cut short leaves a resource that must be written again.
pub fn is_provisioned(resource: &Value) -> bool {
    let state = resource.text("/properties/provisioningState");
    !matches!(state, "Failed" | "Canceled" | "Creating" | "Deleting")
}
