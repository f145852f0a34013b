//! Google Cloud: Compute Engine, IAM, Resource Manager, Secret Manager and Cloud DNS.
//!
//! Every project exists, and starts with a `default` network and a DNS zone for `example.com`.
//! Any token is accepted.

mod accounts;
mod batch;
mod compute;
mod control;
mod dns;
mod error;
mod filter;
mod json;
mod limits;
mod mask;
mod paging;
mod policies;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::{
    error::{Error, Result},
    mask::Mask,
};
use crate::{Clock, Emulator, Fault, Reply, Request, faults::hash};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Gce {
    store: compute::Store,
    operations: compute::Operations,
    groups: compute::Groups,
    accounts: BTreeMap<String, accounts::Account>,
    policies: BTreeMap<String, policies::Policy>,
    secrets: BTreeMap<String, secrets::Secret>,
    zones: BTreeMap<String, dns::Zone>,
    settings: control::Settings,
    serial: u64,
    #[serde(skip)]
    minutes: limits::Minutes,
    /// These two describe the request being answered.
    #[serde(skip)]
    clock: Clock,
    #[serde(skip)]
    fault: Option<Fault>,
}

impl Gce {
    /// A number that was never given out before, with as many digits as Google's ids.
    fn new_id(&mut self) -> u64 {
        self.serial += 1;
        hash(self.serial) >> 1 | 1 << 60
    }

    fn timestamp(&self) -> String {
        let pacific = jiff::tz::Offset::constant(-8);
        format!("{:.3}", self.clock.timestamp().display_with_offset(pacific))
    }

    fn route(&mut self, request: &Request) -> Result<Reply> {
        let parts = request.parts();
        if let ["sandbox", "gce", rest @ ..] = parts.as_slice() {
            return Ok(Reply::new(200, self.control(request, rest)?));
        }
        if request.bearer_token().is_none() {
            return Ok(Self::refusal(401, self.clock));
        }
        if parts.first() == Some(&"batch") {
            return self.batch(request);
        }
        if !(request.body.is_object() || request.body.is_null()) {
            return Err(Error::new(400, "parseError", "Invalid JSON payload received."));
        }
        self.admit(request)?;
        let mask = Mask::parse(request.parameter("fields").unwrap_or_default())?;
        let mut reply = match parts.as_slice() {
            ["compute", _, "projects", project, rest @ ..] => {
                self.compute(request, project, rest, &mask)?
            }
            ["dns", _, "projects", project, "managedZones", rest @ ..] => {
                Reply::new(200, self.dns(request, project, rest)?)
            }
            [_, "projects", project, "serviceAccounts", rest @ ..] => {
                self.service_accounts(request, project, rest)?
            }
            [_, "projects", project, "secrets", rest @ ..] => {
                Reply::new(200, self.secret_manager(request, project, rest)?)
            }
            [_, "projects", project] => self.resource_manager(request, project)?,
            _ => return Err(Error::unknown_call()),
        };
        reply.body = mask.trim(reply.body);
        Ok(reply)
    }
}

fn project_number(project: &str) -> String {
    match project.parse::<u64>() {
        Ok(_) => project.to_owned(),
        Err(_) => (100_000_000_000 + hash(project) % 900_000_000_000).to_string(),
    }
}

/// Splits `name:verb`. A project in a domain has a colon of its own, before a lower-case id.
fn split_verb(segment: &str) -> (&str, &str) {
    let is_verb = |verb: &str| {
        verb.contains(char::is_uppercase)
            || ["access", "destroy", "disable", "enable"].contains(&verb)
    };
    segment.rsplit_once(':').filter(|(_, verb)| is_verb(verb)).unwrap_or((segment, ""))
}

impl Emulator for Gce {
    const NAME: &'static str = "gce";

    fn serves(request: &Request) -> bool {
        let roots = [
            "/compute/",
            "/batch/compute/",
            "/dns/",
            "/v1/projects/",
            "/v3/projects/",
            "/sandbox/gce/",
        ];
        roots.iter().any(|root| request.path.starts_with(root))
    }

    fn variables(base: &str) -> Vec<(&'static str, String)> {
        vec![
            ("GOOGLE_OAUTH_ACCESS_TOKEN", "sandbox".to_owned()),
            ("GOOGLE_COMPUTE_CUSTOM_ENDPOINT", format!("{base}/compute/v1/")),
            ("GOOGLE_IAM_CUSTOM_ENDPOINT", format!("{base}/v1/")),
            ("GOOGLE_RESOURCE_MANAGER_CUSTOM_ENDPOINT", format!("{base}/v1/")),
            ("GOOGLE_SECRET_MANAGER_CUSTOM_ENDPOINT", format!("{base}/v1/")),
            ("GOOGLE_DNS_CUSTOM_ENDPOINT", format!("{base}/dns/v1/")),
        ]
    }

    fn answer(&mut self, request: &Request, clock: Clock) -> Reply {
        self.advance(clock);
        let with_status = request.path.starts_with("/v");
        self.route(request).unwrap_or_else(|error| error.reply(with_status))
    }

    fn dump(&mut self, clock: Clock) -> Value {
        self.advance(clock);
        let accounts = self.accounts.values().map(|account| &account.body);
        let accounts = accounts.map(|body| (json::text(&body["name"]).to_owned(), body.clone()));
        let policies = self
            .policies
            .iter()
            .filter_map(|(path, policy)| Some((format!("{path}:policy"), policy.dump()?)));
        let secrets = self.secrets.iter().map(|(path, secret)| (path.clone(), secret.dump()));
        let zones = self.zones.iter().filter(|(_, zone)| !zone.is_as_given());
        let zones = zones.map(|(path, zone)| (path.clone(), zone.dump()));
        self.store.dump().chain(accounts).chain(policies).chain(secrets).chain(zones).collect()
    }

    fn refusal(status: u16, _: Clock) -> Reply {
        let (reason, message) = match status {
            401 => ("authError", "Request had invalid authentication credentials."),
            429 => ("rateLimitExceeded", "Rate Limit Exceeded"),
            _ => ("backendError", "Internal error. Please try again."),
        };
        Error::new(status, reason, message).reply(true)
    }

    fn suffer(&mut self, fault: Fault, request: &Request, clock: Clock) -> Option<Reply> {
        let path = request.path.as_str();
        let (is_compute, is_write) = (path.starts_with("/compute/"), Self::is_write(request));
        let makes_machines = ["/instances", "/instanceGroupManagers", "/resize"]
            .iter()
            .any(|end| path.ends_with(end));
        let can_strike = match fault {
            Fault::FailedOperation => is_compute && is_write,
            Fault::StaleList => request.method == "GET" && compute::is_list(request),
            Fault::UnreachableZone => path.contains("/aggregated/"),
            Fault::PolicyRace => path.ends_with(":setIamPolicy"),
            Fault::Quota | Fault::StockOut => is_write && makes_machines,
            _ => false,
        };
        can_strike.then(|| {
            self.advance(clock);
            self.fault = Some(fault);
            let reply = self.answer(request, clock);
            self.fault = None;
            reply
        })
    }

    fn is_write(request: &Request) -> bool {
        let last = request.path.rsplit(['/', ':']).next().unwrap_or_default();
        let reads =
            ["wait", "getIamPolicy", "testIamPermissions", "getHealth", "listManagedInstances"];
        request.method != "GET" && !reads.contains(&last) && last != "listInstances"
    }
}
