//! Operations, and the work that falls due as time passes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{paths, store::State};
use crate::{
    Clock, Fault, Reply, Request,
    gce::{
        Gce,
        error::{Error, Result},
        json::{merge, set},
    },
};

const LONGEST_WAIT: f64 = 120.0;
const FAILURE_SECONDS: f64 = 2.0;
/// In real seconds, since a client may be slow to ask whatever the sandbox's speed.
const KEPT_SECONDS: f64 = 3600.0;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Event {
    Ready(String),
    Remove(String),
    /// A group's machine has finished its current action.
    Member {
        group: String,
        machine: String,
        turn: u64,
    },
    Forget {
        operation: String,
        request: Option<String>,
    },
}

#[derive(Serialize, Deserialize)]
struct Operation {
    body: Value,
    done_at: f64,
    error: Option<Error>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Operations {
    by_path: BTreeMap<String, Operation>,
    by_request: BTreeMap<String, String>,
    /// In microseconds.
    due: BTreeSet<(i64, Event)>,
}

impl Gce {
    pub(super) fn schedule(&mut self, seconds: f64, event: Event) {
        self.operations.due.insert(((self.clock.after(seconds) * 1e6) as i64, event));
    }

    pub(in crate::gce) fn advance(&mut self, clock: Clock) {
        while self.operations.due.first().is_some_and(|(at, _)| *at as f64 <= clock.now * 1e6) {
            let Some((at, event)) = self.operations.due.pop_first() else { break };
            self.clock = Clock { now: at as f64 / 1e6, ..clock };
            match event {
                Event::Ready(path) => self.become_ready(&path),
                Event::Remove(path) => self.remove(&path),
                Event::Member { group, machine, turn } => {
                    self.finish_action(&group, &machine, turn)
                }
                Event::Forget { operation, request } => {
                    self.operations.by_path.remove(&operation);
                    request.map(|request| self.operations.by_request.remove(&request));
                }
            }
        }
        self.clock = clock;
        self.retry_members();
        self.refresh();
    }

    /// Marks a resource as busy until its operation ends.
    pub(super) fn occupy(&mut self, path: &str, state: State, seconds: f64) -> f64 {
        if let Some(resource) = self.store.edit(path) {
            resource.state = state;
        }
        let event = if state == State::Deleting { Event::Remove } else { Event::Ready };
        self.schedule(seconds, event(path.to_owned()));
        seconds
    }

    /// Runs a write, which says how many seconds it takes, and answers with its operation.
    pub(super) fn operate(
        &mut self,
        request: &Request,
        (verb, target): (&str, &str),
        write: impl FnOnce(&mut Self) -> Result<f64>,
    ) -> Result {
        let request_id = request.parameter("requestId");
        if request_id.is_some_and(|id| !Uuid::try_parse(id).is_ok_and(|id| !id.is_nil())) {
            return Err(Error::invalid("requestId", &request_id.into(), "It must be a UUID."));
        }
        let key = request_id.map(|id| format!("{id} {verb} {target}"));
        if let Some(first) = key.as_ref().and_then(|key| self.operations.by_request.get(key)) {
            return self.operation(first);
        }
        let outcome = match self.fault {
            Some(Fault::FailedOperation) => {
                Err(Error::new(503, "internalError", "Internal error. Please try again.").late())
            }
            _ => write(self),
        };
        let (seconds, error) = match outcome {
            Ok(seconds) => (seconds, None),
            Err(error) if error.late => (FAILURE_SECONDS, Some(error)),
            Err(error) => return Err(error),
        };
        self.refresh();

        let (id, scope, now) = (self.new_id(), paths::scope(target), self.timestamp());
        let name = format!("operation-{}-{id:x}", (self.clock.now * 1e3) as u64);
        let path = format!("{scope}/operations/{name}");
        let mut body = json!({"kind": "compute#operation", "id": id.to_string(), "name": name,
            "operationType": verb, "targetLink": paths::link(target), "user": "user@example.com",
            "insertTime": now, "startTime": now, "selfLink": paths::link(&path)});
        set(&mut body, "clientOperationId", request_id);
        set(&mut body, "targetId", self.store.find(target).map(|it| it.body["id"].clone()));
        super::place(&mut body, target);
        let operation = Operation { body, done_at: self.clock.after(seconds), error };
        self.operations.by_path.insert(path.clone(), operation);
        self.operations.by_request.extend(key.clone().map(|key| (key, path.clone())));
        let forget_at = ((self.clock.after(seconds) + KEPT_SECONDS) * 1e6) as i64;
        let forget = Event::Forget { operation: path.clone(), request: key };
        self.operations.due.insert((forget_at, forget));
        self.operation(&path)
    }

    pub(super) fn operation(&self, path: &str) -> Result {
        let found = self.operations.by_path.get(path).ok_or_else(|| Error::not_found(path))?;
        let mut body = found.body.clone();
        if self.clock.now < found.done_at {
            merge(&mut body, json!({"status": "RUNNING", "progress": 0}));
            return Ok(body);
        }
        let end = Clock { now: found.done_at, ..self.clock }.timestamp();
        merge(&mut body, json!({"status": "DONE", "progress": 100, "endTime": end}));
        if let Some(error) = &found.error {
            let status = axum::http::StatusCode::from_u16(error.status).unwrap_or_default();
            let failure = json!({"error": {"errors": [error.entry()]},
                "httpErrorStatusCode": error.status,
                "httpErrorMessage": status.canonical_reason().map(str::to_uppercase)});
            merge(&mut body, failure);
        }
        Ok(body)
    }

    pub(super) fn wait(&self, path: &str) -> Result<Reply> {
        let mut reply = Reply::new(200, self.operation(path)?);
        let done_at = self.operations.by_path.get(path).map(|operation| operation.done_at);
        let unfinished = done_at.filter(|at| *at > self.clock.now);
        reply.ask_again_at = unfinished.map(|at| at.min(self.clock.after(LONGEST_WAIT)));
        Ok(reply)
    }
}
