//! A machine's serial console.

use serde_json::Value;

use super::{Client, Id};
use crate::{Class, Error, Result, http_client, retry};

const LARGEST_LOG: usize = 16 << 20;

impl Client {
    /// Empty until the machine has written to it, and `None` if boot diagnostics are off.
    pub async fn boot_log(&self, machine: &Id) -> Result<Option<String>> {
        let links = match self.act(&machine.join("retrieveBootDiagnosticsData"), None).await {
            Err(error) if error.status == Some(409) && error.class == Class::Permanent => None,
            links => links?,
        };
        let link = links.as_ref().and_then(|it| it.get("serialConsoleLogBlobUri"));
        let Some(link) = link.and_then(Value::as_str) else { return Ok(None) };
        let client = http_client(&self.environment)?;
        let attempt =
            || async { download(&client, link).await.map_err(|it| unreadable(machine, it)) };
        retry(attempt).await.map(Some)
    }
}

/// The link is signed, so it gets no token and stays out of errors.
async fn download(client: &reqwest::Client, link: &str) -> reqwest::Result<String> {
    let reply = client.get(link).send().await?;
    if reply.status() == 404 {
        return Ok(String::new());
    }
    let (mut reply, mut log) = (reply.error_for_status()?, Vec::new());
    while let Some(chunk) = reply.chunk().await?.filter(|_| log.len() < LARGEST_LOG) {
        log.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&log).into_owned())
}

fn unreadable(machine: &Id, error: reqwest::Error) -> Error {
    let lasts = error.is_builder() || error.status().is_some_and(|it| it.is_client_error());
    let class = if lasts { Class::Permanent } else { Class::Transient };
    let (name, error) = (machine.name(), error.without_url());
    Error::new(class, "", format!("cannot read the boot log of {name}: {error}"))
}
