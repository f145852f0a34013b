//! A machine's serial console.

use serde_json::Value;

use super::{Client, Id};
use crate::{Class, Error, Result, http_client};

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
        // The link is signed, so it gets no token and stays out of errors.
        let unreadable = |error: reqwest::Error| {
            Error::permanent(format!(
                "cannot read the boot log of {}: {}",
                machine.name(),
                error.without_url()
            ))
        };
        let reply = http_client(&self.environment)?.get(link).send().await.map_err(unreadable)?;
        if reply.status() == 404 {
            return Ok(Some(String::new()));
        }
        let (mut reply, mut log) = (reply.error_for_status().map_err(unreadable)?, Vec::new());
        while let Some(chunk) =
            reply.chunk().await.map_err(unreadable)?.filter(|_| log.len() < LARGEST_LOG)
        {
            log.extend_from_slice(&chunk);
        }
        Ok(Some(String::from_utf8_lossy(&log).into_owned()))
    }
}
