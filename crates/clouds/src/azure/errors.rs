//! What Azure's errors mean. The code decides before the status does.

use serde_json::Value;

use crate::{Class, Dialect, Error, Reply, Request};

pub(super) struct Arm;

impl Dialect for Arm {
    fn error(&self, _request: &Request, reply: &Reply) -> Error {
        let by_status = match reply.status {
            401 => Class::Unauthenticated,
            403 => Class::Denied,
            404 => Class::NotFound,
            412 => Class::Conflict,
            429 => Class::Throttled,
            408 | 500 | 502..=504 => Class::Transient,
            _ => Class::Permanent,
        };
        let body = reply.json::<Value>().unwrap_or_default();
        read(body.get("error").unwrap_or(&body), by_status)
    }
}

/// Reads the `error` object of a reply or of a failed operation.
pub(super) fn read(error: &Value, otherwise: Class) -> Error {
    let code = error["code"].as_str().unwrap_or_default();
    let says = |words| error["message"].as_str().is_some_and(|it| it.contains(words));
    let class = match code {
        // As when two instances of a scale set are deleted at once. The code has lasting uses too.
        "Conflict" if says("concurrent request") => Class::Busy,
        // How a scale set speaks of an instance that is gone or going.
        "InvalidParameter" if says("not an active Virtual Machine Scale Set VM") => Class::NotFound,
        "AnotherOperationInProgress"
        | "RetryableError"
        | "RetryableErrorDueToAnotherOperation"
        | "ReferencedResourceNotProvisioned"
        | "NicReservedForAnotherVm"
        | "PrincipalNotFound" => Class::Busy,
        "InternalServerError"
        | "InternalExecutionError"
        | "InternalOperationError"
        | "NetworkingInternalOperationError" => Class::Transient,
        "SecurityRuleConflict"
        | "OperationPreempted"
        | "CanceledAndSupersededDueToAnotherOperation" => Class::Conflict,
        "RoleAssignmentExists" => Class::Exists,
        // A wrong subscription must not look like an empty one.
        "SubscriptionNotFound" | "InvalidResourceType" => Class::Permanent,
        _ => otherwise,
    };
    let details = error["details"].as_array().into_iter().flatten();
    let messages = [error].into_iter().chain(details).filter_map(|it| it["message"].as_str());
    let mut messages: Vec<&str> = messages.collect();
    messages.dedup();
    if messages.is_empty() {
        messages.push("Azure gave no reason");
    }
    Error::new(class, code, messages.join(" "))
}

/// Whether Azure itself said that something does not exist. A proxy's bare 404 does not count.
pub(super) fn is_absence(error: &Error) -> bool {
    error.class == Class::NotFound
        && (error.code.ends_with("NotFound") || error.code == "InvalidParameter")
}
