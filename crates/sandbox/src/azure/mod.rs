//! Azure Resource Manager.
//!
//! Every resource is a JSON document under its id in lower case. As in Azure, a PUT replaces the
//! whole document, subnets and security rules live inside their parents, and an accepted write
//! finishes later.

mod boot_log;
mod catalog;
mod compute;
mod documents;
mod failure;
mod identity;
mod network;
mod operations;
mod reads;
mod route;
mod scale_set;
#[cfg(test)]
mod tests;
mod writes;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::{
    boot_log::BOOT_LOGS,
    failure::{Answer, Failure},
    operations::Operation,
    route::{Route, Target, Type},
};
use crate::{Clock, Emulator, Fault, Reply, Request};

const TENANT: &str = "00000000-0000-4000-8000-00000000cafe";

#[derive(Default, Serialize, Deserialize)]
pub struct Azure {
    resources: BTreeMap<String, Value>,
    /// By the id of the resource.
    hidden: BTreeMap<String, Hidden>,
    pending: BTreeMap<u64, Operation>,
    /// The errors that recent operations ended with, or `None` for success.
    finished: BTreeMap<u64, Option<Failure>>,
    serial: u64,
}

/// What Azure knows of a resource but never gives back.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Hidden {
    created: f64,
    custom_data: Option<String>,
    boot_log: Option<String>,
    next_instance: u64,
    is_stopped: bool,
    /// The last failure, which a scale set's instance view shows.
    failure: Option<Failure>,
}

/// One request, with what the server has decided about it.
struct Call<'a> {
    request: &'a Request,
    clock: Clock,
    fault: Option<Fault>,
}

impl Azure {
    fn serve(&mut self, call: &Call<'_>) -> Answer {
        let request = call.request;
        if let Some(id) = request.path.strip_prefix(BOOT_LOGS) {
            return self.boot_log(id, request);
        }
        if request.bearer_token().is_none() {
            let message = "Authentication failed. The 'Authorization' header is missing.";
            return Err(Failure::new(401, "AuthenticationFailed", message));
        }
        if request.parameter("api-version").is_none() {
            let message = "The api-version query parameter is required for all requests.";
            return Err(Failure::new(400, "MissingApiVersionParameter", message));
        }
        self.settle(call.clock);
        match (request.method.as_str(), Route::of(request)?) {
            ("GET", Route::Operation { number, by_location }) => {
                self.poll(number, by_location, call)
            }
            ("GET", Route::Catalog { what, subscription, region }) => {
                self.catalog(&what, &subscription, &region)
            }
            ("GET", Route::List { scope, kind }) => self.list(&scope, kind, call),
            (_, Route::Below(target, path)) => self.below(&target, &path, call),
            ("GET", Route::Resource(target)) => Ok(Reply::new(200, self.view(self.find(&target)?))),
            ("PUT", Route::Resource(target)) => self.put(&target, request.body.clone(), call),
            ("PATCH", Route::Resource(target)) => self.patch(&target, call),
            ("DELETE", Route::Resource(target)) => self.delete(&target, call),
            _ => Err(Failure::unserved(request)),
        }
    }

    fn below(&mut self, target: &Target, path: &[String], call: &Call<'_>) -> Answer {
        let path: Vec<&str> = path.iter().map(String::as_str).collect();
        match (target.kind, path.as_slice()) {
            (Type::Network, [children @ "subnets", name @ ..])
            | (Type::SecurityGroup, [children @ "securityrules", name @ ..]) => {
                let children = if *children == "subnets" { "subnets" } else { "securityRules" };
                let name = call.request.segments.last().filter(|_| name.len() == 1);
                self.child(target, children, name.map(String::as_str), call)
            }
            (Type::ScaleSet, _) => self.below_scale_set(target, &path, call),
            (Type::Machine, _) => self.below_machine(&target.key(), &path, call),
            _ => Err(Failure::unserved(call.request)),
        }
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn guid(&mut self) -> String {
        format!("00000000-0000-4000-8000-{:012x}", self.next_serial())
    }
}

impl Emulator for Azure {
    const NAME: &'static str = "azure";

    fn serves(request: &Request) -> bool {
        request.segments.first().is_some_and(|first| first.eq_ignore_ascii_case("subscriptions"))
            || request.path.starts_with(BOOT_LOGS)
    }

    fn variables(base: &str) -> Vec<(&'static str, String)> {
        vec![
            ("AZURE_RESOURCE_MANAGER_ENDPOINT", base.to_owned()),
            ("AZURE_ACCESS_TOKEN", "sandbox".to_owned()),
        ]
    }

    fn answer(&mut self, request: &Request, clock: Clock) -> Reply {
        self.serve(&Call { request, clock, fault: None }).unwrap_or_else(Failure::reply)
    }

    /// Shows custom data too, which no request can.
    fn dump(&mut self, clock: Clock) -> Value {
        self.settle(clock);
        let mut dump: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
        for (key, resource) in &self.resources {
            let mut resource = resource.clone();
            if let Some(data) = self.hidden.get(key).and_then(|it| it.custom_data.as_ref()) {
                resource["customData"] = json!(data);
            }
            dump.entry(Type::of(&resource).collection()).or_default().push(resource);
        }
        json!(dump)
    }

    fn refusal(status: u16, clock: Clock) -> Reply {
        let (code, message) = match status {
            401 => ("ExpiredAuthenticationToken", "The access token has expired."),
            429 => ("TooManyRequests", "Too many requests. Please try again later."),
            500 => ("InternalServerError", "Encountered an internal server error."),
            _ => ("ServiceUnavailable", "The service is unavailable now."),
        };
        let reply = Failure::new(status, code, message).reply();
        if status == 429 { operations::retry_after(reply, 5.0, clock) } else { reply }
    }

    fn suffer(&mut self, fault: Fault, request: &Request, clock: Clock) -> Option<Reply> {
        let can_strike = match (fault, request.method.as_str(), Route::of(request).ok()?) {
            (Fault::FailedOperation, "PUT" | "PATCH" | "DELETE", Route::Resource(target)) => {
                !target.kind.is_synchronous()
            }
            (Fault::Quota | Fault::StockOut, "PUT" | "PATCH", Route::Resource(target)) => {
                matches!(target.kind, Type::Machine | Type::ScaleSet)
            }
            (Fault::PolicyRace, "PUT", Route::Resource(_)) => request.header("if-match").is_some(),
            (Fault::StaleList, "GET", Route::List { .. }) => true,
            _ => false,
        };
        let call = Call { request, clock, fault: Some(fault) };
        can_strike.then(|| self.serve(&call).unwrap_or_else(Failure::reply))
    }

    fn is_write(request: &Request) -> bool {
        request.method != "GET" && !request.path.ends_with("/retrieveBootDiagnosticsData")
    }
}
