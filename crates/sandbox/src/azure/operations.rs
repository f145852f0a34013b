//! Work that finishes after its request was answered.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Azure, Call,
    documents::{set, text},
    failure::{Answer, Failure},
    route::{Type, is_within, leading},
};
use crate::{Clock, Fault, Reply};

const MOST_REMEMBERED: usize = 5000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Work {
    Write,
    Delete,
}

#[derive(Serialize, Deserialize)]
pub struct Operation {
    pub key: String,
    pub work: Work,
    due: f64,
    failure: Option<Failure>,
}

impl Azure {
    /// Starts the work behind `reply`, and adds the links by which to follow it.
    pub(super) fn start(&mut self, key: &str, work: Work, reply: Reply, call: &Call<'_>) -> Reply {
        let resource = self.resources.get(key).unwrap_or(&Value::Null);
        let (kind, region) = (Type::of(resource), text(resource, "/location").to_owned());
        let seconds = if work == Work::Write { kind.seconds().0 } else { kind.seconds().1 };
        let failure = call.fault.and_then(|fault| failure_of(fault, kind, &region));
        let number = self.next_serial();
        let due = call.clock.after(seconds);
        self.pending.insert(number, Operation { key: key.to_owned(), work, due, failure });

        let subscription = format!("{}{}", call.request.base, leading(key, 2));
        let version = call.request.parameter("api-version").unwrap_or_default();
        let query = format!("{number}?api-version={version}&s=signature-{number}");
        let provider = kind.name().split('/').next().unwrap_or_default();
        let mut reply = retry_after(reply, seconds.min(5.0), call.clock);
        if reply.status == 202 {
            reply =
                reply.with_header("location", format!("{subscription}/operationresults/{query}"));
        }
        if kind != Type::Group {
            let link = format!("{subscription}/providers/{provider}/locations/{region}/operations");
            reply = reply.with_header("azure-asyncoperation", format!("{link}/{query}"));
        }
        reply
    }

    pub(super) fn work_on(&self, key: &str) -> Option<Work> {
        self.pending.values().rfind(|operation| operation.key == key).map(|it| it.work)
    }

    pub(super) fn poll(&self, number: u64, by_location: bool, call: &Call<'_>) -> Answer {
        let is_signed = call.request.parameter("s") == Some(&format!("signature-{number}"));
        let reply = |status, body| Reply::new(status, body);
        match (self.finished.get(&number), by_location) {
            _ if !is_signed => Err(Failure::new(403, "InvalidSignature", "The link was changed.")),
            (Some(None), true) => Ok(reply(200, Value::Null)),
            (Some(None), false) => Ok(reply(200, json!({"status": "Succeeded"}))),
            (Some(Some(failure)), true) => Err(failure.clone()),
            (Some(Some(failure)), false) => {
                Ok(reply(200, json!({"status": "Failed", "error": failure.body()})))
            }
            (None, _) if !self.pending.contains_key(&number) => {
                Err(Failure::new(404, "NotFound", "The operation was not found."))
            }
            (None, true) => Ok(retry_after(reply(202, Value::Null), 5.0, call.clock)),
            (None, false) => Ok(reply(200, json!({"status": "InProgress"}))),
        }
    }

    /// Finishes the operations whose time has come.
    pub(super) fn settle(&mut self, clock: Clock) {
        let due: Vec<_> = self.pending.extract_if(.., |_, it| it.due <= clock.now).collect();
        for (number, Operation { key, work, failure, .. }) in due {
            match (work, &failure) {
                (Work::Delete, None) => self.remove(&key),
                _ => self.conclude(&key, failure.clone()),
            }
            self.finished.insert(number, failure);
            if self.finished.len() > MOST_REMEMBERED {
                self.finished.pop_first();
            }
        }
    }

    fn conclude(&mut self, key: &str, failure: Option<Failure>) {
        let state = if failure.is_some() { "Failed" } else { "Succeeded" };
        let is_busy = self.work_on(key).is_some();
        let address = self.public_address();
        let Some(resource) = self.resources.get_mut(key).filter(|_| !is_busy) else { return };
        set(resource, "/properties/provisioningState", json!(state));
        if Type::of(resource) == Type::Address && failure.is_none() {
            super::documents::set_default(resource, "/properties/ipAddress", json!(address));
        }
        self.conclude_instances(key, failure.as_ref());
        self.hidden.entry(key.to_owned()).or_default().failure = failure;
    }

    /// Removes a resource with everything below it, and the disks that go with it.
    pub(super) fn remove(&mut self, key: &str) {
        self.release_disks(key);
        self.resources.retain(|other, _| !is_within(other, key));
        self.hidden.retain(|other, _| !is_within(other, key));
    }
}

fn failure_of(fault: Fault, kind: Type, region: &str) -> Option<Failure> {
    match fault {
        Fault::FailedOperation if kind.is_network() => {
            Some(Failure::new(500, "InternalServerError", "An error occurred."))
        }
        Fault::FailedOperation => Some(Failure::new(
            500,
            "InternalExecutionError",
            "An internal execution error occurred.",
        )),
        Fault::StockOut => {
            let message = format!("Allocation failed: {region} has no capacity for this VM size.");
            Some(Failure::new(409, "ZonalAllocationFailed", message))
        }
        _ => None,
    }
}

/// The header holds whole seconds, so a fast clock leaves it out.
pub fn retry_after(reply: Reply, emulated_seconds: f64, clock: Clock) -> Reply {
    match (emulated_seconds * clock.scale) as u64 {
        0 => reply,
        seconds => reply.with_header("retry-after", seconds.to_string()),
    }
}
