//! What Google's errors mean. The same failure can come as a reply, spelt `resourceNotReady`, or
//! later inside a finished operation, spelt `RESOURCE_NOT_READY`.

use std::time::Duration;

use serde_json::Value;

use super::{advice, entries, text};
use crate::{Class, Dialect, Error, Reply, Request};

/// Google sends no `Retry-After`, and refills its quotas by the minute.
const THROTTLED_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Google;

impl Dialect for Google {
    fn error(&self, request: &Request, reply: &Reply) -> Error {
        let body = reply.json().unwrap_or_else(|_| Value::String(reply.text()));
        let mut error = reply_error(reply.status, &body);
        if let Some(advice) =
            advice::for_refusal(&request.url, &body).filter(|_| reply.status == 403)
        {
            error.message += &format!("\nhelp: {advice}");
        }
        let pause = reply.retry_after().unwrap_or(THROTTLED_PAUSE);
        Error { retry_after: (error.class == Class::Throttled).then_some(pause), ..error }
    }
}

pub fn reply_error(status: u16, body: &Value) -> Error {
    let error = &body["error"];
    let reasons = entries(&error["errors"]).chain(entries(&error["details"]));
    let codes = reasons.map(|entry| &entry["reason"]).chain([&error["status"]]);
    let codes: Vec<&str> = codes.filter_map(Value::as_str).collect();
    let class = named_class(&codes).unwrap_or(match status {
        408 | 500 | 502..=504 => Class::Transient,
        other => status_class(other.into()),
    });
    let message = error["message"].as_str().or(body.as_str()).filter(|words| !words.is_empty());
    let code = codes.first().copied().unwrap_or_default();
    Error::new(class, code, message.unwrap_or("Google Cloud gave no reason"))
}

/// The failure inside a finished operation. Its status alone is never a reason to try again: a
/// zone that is out of machines gives 503.
pub fn operation_error(operation: &Value) -> Option<Error> {
    let errors: Vec<&Value> = entries(&operation.get("error")?["errors"]).collect();
    let codes: Vec<&str> = errors.iter().map(|error| text(&error["code"])).collect();
    let messages: Vec<&str> = errors.iter().map(|error| text(&error["message"])).collect();
    let status = operation["httpErrorStatusCode"].as_u64().unwrap_or_default();
    let class = named_class(&codes).unwrap_or(status_class(status));
    Some(Error::new(class, codes.first().copied().unwrap_or_default(), messages.join("; ")))
}

pub(super) fn is_in_use(error: &Error) -> bool {
    plain(&error.code) == "resourceinusebyanotherresource"
}

fn plain(code: &str) -> String {
    code.replace('_', "").to_ascii_lowercase()
}

fn named_class(codes: &[&str]) -> Option<Class> {
    let codes: Vec<String> = codes.iter().map(|code| plain(code)).collect();
    let classes: [(Class, &[&str]); 5] = [
        (
            Class::Throttled,
            &[
                "ratelimitexceeded",
                "userratelimitexceeded",
                "concurrentoperationsquotaexceeded",
                "resourceoperationrateexceeded",
            ],
        ),
        (Class::Busy, &["resourcenotready"]),
        (Class::Conflict, &["aborted", "conditionnotmet"]),
        (Class::Permanent, &["quotaexceeded", "accessnotconfigured", "servicedisabled"]),
        (Class::Transient, &["internalerror"]),
    ];
    let applies = |names: &[&str]| codes.iter().any(|code| names.contains(&code.as_str()));
    classes.into_iter().find(|(_, names)| applies(names)).map(|(class, _)| class)
}

fn status_class(status: u64) -> Class {
    match status {
        401 => Class::Unauthenticated,
        403 => Class::Denied,
        404 => Class::NotFound,
        409 => Class::Exists,
        412 => Class::Conflict,
        429 => Class::Throttled,
        _ => Class::Permanent,
    }
}
