//! Google's errors, in both of their spellings.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::json::merge;
use crate::Reply;

pub type Result<T = Value> = std::result::Result<T, Error>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    pub status: u16,
    pub reason: String,
    pub message: String,
    /// The request is accepted, and the error arrives in its finished operation.
    pub late: bool,
}

impl Error {
    pub fn new(status: u16, reason: &str, message: impl Into<String>) -> Self {
        Self { status, reason: reason.to_owned(), message: message.into(), late: false }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(400, "badRequest", message)
    }

    pub fn invalid(field: &str, value: &Value, why: &str) -> Self {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Self::new(400, "invalid", format!("Invalid value for field '{field}': '{value}'. {why}"))
    }

    pub fn not_found(path: &str) -> Self {
        Self::new(404, "notFound", format!("The resource '{path}' was not found"))
    }

    pub fn exists(path: &str) -> Self {
        Self::new(409, "alreadyExists", format!("The resource '{path}' already exists"))
    }

    pub fn not_ready(path: &str) -> Self {
        Self::new(400, "resourceNotReady", format!("The resource '{path}' is not ready"))
    }

    pub fn in_use(kind: &str, path: &str, user: &str) -> Self {
        let message = format!("The {kind} resource '{path}' is already being used by '{user}'");
        Self::new(400, "resourceInUseByAnotherResource", message)
    }

    pub fn unknown_call() -> Self {
        Self::new(400, "notImplemented", "The sandbox does not emulate this call")
    }

    #[must_use]
    pub fn late(self) -> Self {
        Self { late: true, ..self }
    }

    /// As an operation spells it: `resourceNotReady` becomes `RESOURCE_NOT_READY`.
    pub fn entry(&self) -> Value {
        let mut code = String::new();
        for letter in self.reason.chars() {
            if letter.is_ascii_uppercase() {
                code.push('_');
            }
            code.push(letter.to_ascii_uppercase());
        }
        json!({"code": code, "message": self.message})
    }

    /// Compute Engine and Cloud DNS leave `status` out.
    pub fn reply(&self, with_status: bool) -> Reply {
        let Self { status, reason, message, .. } = self;
        let is_limit = ["rateLimitExceeded", "accessNotConfigured"].contains(&reason.as_str());
        let domain = if is_limit && *status == 403 { "usageLimits" } else { "global" };
        let errors = json!([{"domain": domain, "reason": reason, "message": message}]);
        let mut error = json!({"code": status, "message": message, "errors": errors});
        if with_status {
            merge(&mut error, json!({"status": self.canonical()}));
        }
        Reply::new(*status, json!({"error": error}))
    }

    fn canonical(&self) -> &'static str {
        match (self.status, self.reason.as_str()) {
            (400, "failedPrecondition") => "FAILED_PRECONDITION",
            (400, _) => "INVALID_ARGUMENT",
            (401, _) => "UNAUTHENTICATED",
            (403, _) => "PERMISSION_DENIED",
            (404, _) => "NOT_FOUND",
            (409, "aborted") => "ABORTED",
            (409, _) => "ALREADY_EXISTS",
            (429, _) => "RESOURCE_EXHAUSTED",
            (502 | 503, _) => "UNAVAILABLE",
            _ => "INTERNAL",
        }
    }
}

/// Refuses the body unless a rule about the field at this dotted path holds.
pub fn require(holds: bool, body: &Value, field: &str, why: &str) -> Result<()> {
    if holds {
        return Ok(());
    }
    let value = field.split('.').fold(body, |value, key| &value[key]);
    Err(Error::invalid(&format!("resource.{field}"), value, why))
}
