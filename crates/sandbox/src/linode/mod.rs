//! Linode's API, written from its OpenAPI document and from recordings of the real service.

mod account;
mod balancers;
mod catalog;
mod domains;
mod firewalls;
mod input;
mod instances;
mod interfaces;
mod limits;
mod list;
mod placement;
mod routes;
mod volumes;
mod vpcs;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::{
    account::{Account, Table, merged},
    input::Refusal,
    limits::Limits,
    list::Listing,
    routes::Call,
};
use crate::{Clock, Emulator, Fault, Reply, Request};

const CUSTOMER: &str = "00000000-0000-4000-800000000000CAFE";
const TOKEN: &str = "sandbox-linode-token";
const STALE_SECONDS: f64 = 3.0;

#[derive(Default, Serialize, Deserialize)]
pub struct Linode {
    account: Account,
    #[serde(skip)]
    limits: Limits,
}

impl Emulator for Linode {
    const NAME: &'static str = "linode";

    fn serves(request: &Request) -> bool {
        matches!(request.parts().first(), Some(&("v4" | "v4beta")))
    }

    fn variables(base: &str) -> Vec<(&'static str, String)> {
        vec![("LINODE_URL", base.to_owned()), ("LINODE_TOKEN", TOKEN.to_owned())]
    }

    fn answer(&mut self, request: &Request, clock: Clock) -> Reply {
        self.account.advance(clock);
        let operation = operation(request);
        let is_list = request.method == "GET" && !operation.ends_with('*');
        let verdict = self.limits.count(&operation, is_list, clock);
        let answer = authorize(request).and_then(|()| match verdict.allowed {
            true => self.route(request),
            false => Err(Refusal::new(429, "Too Many Requests")),
        });
        let mut reply = match answer {
            Ok(body) => Reply::new(200, body).after(duration(&operation)),
            Err(refusal) => refusal.reply(),
        };
        reply.headers.extend(verdict.headers);
        let reply = reply.with_header("x-customer-uuid", CUSTOMER);
        reply.with_header("x-accepted-oauth-scopes", scope(request))
    }

    fn dump(&mut self, clock: Clock) -> Value {
        self.account.advance(clock);
        let account = &self.account;
        let rows = |table: Table| {
            let shown = account.rows(table).map(|(id, row)| {
                let mut shown = routes::show(account, table, id).unwrap_or_default();
                if row.parent != 0 {
                    shown["parent"] = row.parent.into();
                }
                merged(shown, row.hidden.clone())
            });
            (table, shown.collect::<Vec<_>>())
        };
        json!(account.tables().map(rows).collect::<std::collections::BTreeMap<_, _>>())
    }

    fn refusal(status: u16, _: Clock) -> Reply {
        match status {
            // A personal token that has expired stays expired. What passes on Linode is a timeout.
            401 => Refusal::new(408, "Please try again").reply(),
            429 => Refusal::new(429, "Too Many Requests").reply().with_header("retry-after", "0"),
            _ => Refusal::new(status, "Please try again").reply(),
        }
    }

    fn suffer(&mut self, fault: Fault, request: &Request, clock: Clock) -> Option<Reply> {
        let operation = operation(request);
        let refusal = match (fault, operation.as_str()) {
            (Fault::Quota, "POST linode/instances") => {
                Refusal::new(400, "Account Limit reached. Please open a support ticket.")
            }
            (Fault::StockOut, "POST linode/instances") => Refusal::new(
                403,
                "The Linode plan you chose is not currently available in the selected region.",
            ),
            (Fault::FailedOperation, "DELETE linode/instances/*" | "POST volumes/*/attach") => {
                Refusal::busy()
            }
            (Fault::StaleList, _) if request.method == "GET" => {
                self.account.unlisted_since = Some(clock.after(-STALE_SECONDS));
                let reply = self.answer(request, clock);
                self.account.unlisted_since = None;
                return Some(reply);
            }
            _ => return None,
        };
        Some(refusal.reply())
    }
}

impl Linode {
    fn route(&mut self, request: &Request) -> input::Answer {
        if !(request.body.is_null() || request.body.is_object()) {
            return Err(Refusal::new(400, "Invalid JSON"));
        }
        let listing = Listing {
            filter: request.header("x-filter"),
            page: request.parameter("page"),
            page_size: request.parameter("page_size"),
        };
        let parts = request.parts();
        let path = parts.get(1..).unwrap_or_default();
        let call = Call { method: &request.method, path, listing, body: &request.body };
        routes::answer(&mut self.account, &call)
    }
}

/// The method and the path, without the version and with `*` for each id.
fn operation(request: &Request) -> String {
    let parts = request.parts().into_iter().skip(1);
    let parts = parts.map(|part| if part.parse::<u64>().is_ok() { "*" } else { part });
    format!("{} {}", request.method, parts.collect::<Vec<_>>().join("/"))
}

fn duration(operation: &str) -> f64 {
    match operation {
        "POST linode/instances" => 1.5,
        _ if operation.starts_with("GET") => 0.0,
        _ => 0.3,
    }
}

/// Every token is good, unless it is like `expired` or `token-without-vpc:read_write`.
fn authorize(request: &Request) -> input::Answer<()> {
    match request.bearer_token() {
        Some(token) if token.ends_with(&format!("-without-{}", scope(request))) => {
            Err(Refusal::new(401, "Your OAuth token is not authorized to use this endpoint."))
        }
        Some(token) if !token.starts_with("expired") => Ok(()),
        _ => Err(Refusal::new(401, "Invalid Token")),
    }
}

fn scope(request: &Request) -> String {
    let area = match request.parts().get(1..).unwrap_or_default() {
        ["linode", "instances", ..] | ["placement", ..] => "linodes",
        ["networking", "firewalls", ..] => "firewall",
        ["profile", ..] => "account",
        ["vpcs", _, "ips"] => "ips",
        ["vpcs", ..] if request.method != "GET" => "vpc",
        [area @ ("nodebalancers" | "volumes" | "domains" | "images"), ..] => area,
        _ => return "*".to_owned(),
    }
    .to_owned();
    format!("{area}:{}", if request.method == "GET" { "read_only" } else { "read_write" })
}
