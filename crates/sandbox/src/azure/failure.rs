//! Errors in Azure's shape.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Reply, Request};

pub type Answer<T = Reply> = Result<T, Failure>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    status: u16,
    pub code: String,
    pub message: String,
}

impl Failure {
    pub fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.to_owned(), message: message.into() }
    }

    pub fn unserved(request: &Request) -> Self {
        let message = format!("The sandbox does not serve {} {}.", request.method, request.path);
        Self::new(400, "InvalidResourceType", message)
    }

    pub fn unchangeable(property: &str) -> Self {
        let message = format!("Changing property '{property}' is not allowed.");
        Self::new(409, "PropertyChangeNotAllowed", message)
    }

    pub fn body(&self) -> Value {
        json!({"code": self.code, "message": self.message})
    }

    pub fn reply(self) -> Reply {
        Reply::new(self.status, json!({"error": self.body()}))
    }
}

/// Answers 400 unless `holds`.
pub fn require(holds: bool, code: &str, message: impl Into<String>) -> Answer<()> {
    if holds { Ok(()) } else { Err(Failure::new(400, code, message)) }
}
