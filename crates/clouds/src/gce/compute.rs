//! Compute Engine's lists and operations.

use std::{
    sync::{Arc, PoisonError},
    time::Duration,
};

use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::{Client, Method, Service, entries, errors, take_list, text};
use crate::{Backoff, Class, Error, Request, Result, optional, poll, retry};

/// The server holds a wait for up to two minutes.
const WAIT_TIMEOUT: Duration = Duration::from_secs(150);
const OPERATION_LIMIT: Duration = Duration::from_secs(3600);
/// Counted for each collection, so that a thousand groups do not delay the news of one firewall.
/// A wait that had to queue usually finds its operation finished.
const MOST_WAITS: usize = 64;
/// Users are deleted first, so this covers only the lag until Google notices.
const IN_USE_PATIENCE: Duration = Duration::from_secs(10);

/// What a list asks for. Either part may be empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    pub filter: &'a str,
    /// The fields of each item, separated by commas.
    pub fields: &'a str,
}

/// A link from `projects/` onward, which is the only part that Google keeps as it was sent.
pub fn relative(link: &str) -> &str {
    link.find("projects/").and_then(|start| link.get(start..)).unwrap_or(link)
}

impl Client {
    pub async fn list(&self, path: &str, query: Query<'_>) -> Result<Vec<Value>> {
        let mask = format!("nextPageToken,items({})", query.fields);
        self.all(&self.listing(path, query, &mask), "items").await
    }

    /// One collection in every zone and region of a project.
    pub async fn aggregated(
        &self,
        project: &str,
        collection: &str,
        query: Query<'_>,
    ) -> Result<Vec<Value>> {
        let path = format!("projects/{project}/aggregated/{collection}");
        let items = format!("items/*/{collection}({})", query.fields);
        let mask = format!("nextPageToken,unreachables,items/*/warning/code,{items}");
        let mut all = Vec::new();
        for mut page in self.pages(&self.listing(&path, query, &mask)).await? {
            if let Some(scope) = unreachable(&page) {
                return Err(Error::permanent(format!(
                    "Google Cloud cannot reach {scope}, so its {collection} are unknown"
                )));
            }
            let scopes = page.get_mut("items").and_then(Value::as_object_mut).into_iter().flatten();
            all.extend(scopes.flat_map(|(_, scope)| take_list(scope, collection)));
        }
        Ok(all)
    }

    fn listing(&self, path: &str, query: Query<'_>, mask: &str) -> Request {
        let mut request = self.request(Service::Compute, Method::GET, path);
        if !query.filter.is_empty() {
            request = request.query("filter", query.filter);
        }
        if query.fields.is_empty() { request } else { request.query("fields", mask) }
    }

    /// Writes, and gives the finished operation. A null body is not sent.
    pub async fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let request = self.request(Service::Compute, method, path);
        self.operate(&if body.is_null() { request } else { request.json(body) }).await
    }

    /// As [`Client::call`], for a request with a query.
    pub fn operate<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move {
            retry(|| async {
                // A repeat with the same id returns the first operation, even a failed one. So the id
                // is kept while the request is resent, and changed once the operation has failed.
                let once = request.clone().query("requestId", &Uuid::new_v4().to_string());
                let started = self.send(&once.repeatable()).await?;
                let finished = self.finish(started).await?;
                errors::operation_error(&finished).map_or(Ok(finished), Err)
            })
            .await
        })
    }

    /// Succeeds if the resource is already gone.
    pub async fn delete(&self, path: &str) -> Result<()> {
        let mut backoff = Backoff::up_to(IN_USE_PATIENCE / 4);
        loop {
            match optional(self.call(Method::DELETE, path, &Value::Null).await) {
                Err(error) if errors::is_in_use(&error) && backoff.elapsed() < IN_USE_PATIENCE => {
                    backoff.pause().await;
                }
                result => return result.map(drop),
            }
        }
    }

    async fn finish(&self, operation: Value) -> Result<Value> {
        if operation["status"] == "DONE" {
            return Ok(operation);
        }
        let path = relative(text(&operation["selfLink"]));
        if !path.contains("/operations/") {
            return Err(Error::permanent("Google Cloud answered a write with no operation"));
        }
        let wait = self.request(Service::Compute, Method::POST, &format!("{path}/wait"));
        let wait = Request { long_poll: true, ..wait.timeout(WAIT_TIMEOUT) };
        let waiting = self.waiting_room(text(&operation["targetLink"]));
        let _place = waiting.acquire().await;
        let check = || async {
            let operation = match self.send(&wait).await {
                // A proxy may cut every long wait short, so only a plain read's failure counts.
                Err(error) if error.class == Class::Transient => {
                    self.get(Service::Compute, path).await
                }
                result => result,
            }?;
            Ok((operation["status"] == "DONE").then_some(operation))
        };
        // An operation that cannot be read says nothing of whether its resource exists.
        poll(path, OPERATION_LIMIT, check).await.map_err(|error| error.in_class(Class::Permanent))
    }

    fn waiting_room(&self, target: &str) -> Arc<Semaphore> {
        let collection = target.rsplit('/').nth(1).unwrap_or_default().to_owned();
        let mut rooms = self.0.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        rooms.entry(collection).or_insert_with(|| Arc::new(Semaphore::new(MOST_WAITS))).clone()
    }
}

fn unreachable(page: &Value) -> Option<&str> {
    let mut scopes = page["items"].as_object().into_iter().flatten();
    let warned = scopes.find(|(_, scope)| scope["warning"]["code"] == "UNREACHABLE");
    entries(&page["unreachables"]).map(text).next().or(warned.map(|(name, _)| name.as_str()))
}
