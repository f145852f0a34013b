//! Waits for the work behind an accepted write.

use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;

use super::{Client, Id, errors};
use crate::{Backoff, Class, Error, Reply, Result};

/// Azure gives a machine 20 minutes to boot and its extensions 90 more.
const LIMIT: Duration = Duration::from_secs(2 * 60 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(60);

impl Client {
    /// Gives false if the write was already complete. Neither 200 nor `Succeeded` shows that: only
    /// the lack of a link does. On 201, `Location` is the resource itself.
    pub(super) async fn finish(&self, accepted: &Reply, id: &Id) -> Result<bool> {
        let operation = accepted.header("azure-asyncoperation");
        let location = accepted.header("location").filter(|_| accepted.status == 202);
        let Some(link) = operation.or(location) else { return Ok(false) };
        let request = self.follow(link, id)?;
        let about_the_write = |error| Error { request: accepted.request.clone(), ..error };
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        let mut asked = accepted.retry_after();
        while backoff.elapsed() < LIMIT {
            match asked.filter(|pause| !pause.is_zero()) {
                Some(pause) => sleep(pause.min(LONGEST_ASKED_PAUSE)).await,
                None => backoff.pause().await,
            }
            // A lost operation says nothing of the resource, so it must not pass for "not found".
            let reply = self.http.send(&request).await.map_err(|error| match error.class {
                Class::NotFound => about_the_write(error.in_class(Class::Transient)),
                _ => about_the_write(error),
            })?;
            let is_done = match operation {
                Some(_) => has_succeeded(&reply.json()?).map_err(about_the_write)?,
                None => reply.status != 202,
            };
            if is_done {
                return Ok(true);
            }
            asked = reply.retry_after();
        }
        Err(about_the_write(Error::permanent("Azure had not finished after two hours")))
    }
}

fn has_succeeded(operation: &Value) -> Result<bool> {
    match operation["status"].as_str().unwrap_or_default().to_ascii_lowercase().as_str() {
        "succeeded" => Ok(true),
        "failed" => Err(errors::read(&operation["error"], Class::Permanent)),
        "canceled" => Err(errors::read(&operation["error"], Class::Conflict)),
        _ => Ok(false),
    }
}
