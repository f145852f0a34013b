//! Machines' serial consoles. Azure keeps them in storage, behind a link that takes no token.

use serde_json::{Value, json};

use super::{
    Azure, Call,
    documents::at,
    failure::{Answer, Failure},
};
use crate::{Reply, Request};

/// Followed by the machine's id.
pub const BOOT_LOGS: &str = "/sandbox/azure/bootLogs";

pub fn link(key: &str, machine: &Value, call: &Call<'_>) -> Answer {
    if at(machine, "/properties/diagnosticsProfile/bootDiagnostics/enabled") != true {
        return Err(Failure::new(409, "OperationNotAllowed", "Boot diagnostics are not enabled."));
    }
    let link = format!("{}{BOOT_LOGS}{key}", call.request.base);
    Ok(Reply::new(200, json!({"serialConsoleLogBlobUri": link})))
}

impl Azure {
    pub(super) fn boot_log(&mut self, id: &str, request: &Request) -> Answer {
        let missing = || Failure::new(404, "BlobNotFound", "There is no such log.");
        let log = &mut self.hidden.get_mut(&id.to_lowercase()).ok_or_else(missing)?.boot_log;
        if request.method == "PUT" {
            *log = request.body.as_str().map(str::to_owned);
        }
        Ok(Reply::new(200, json!(log.as_ref().ok_or_else(missing)?)))
    }
}
