//! What Linode's errors mean. They have no codes, so the status and the wording must do.

use serde::Deserialize;

use crate::{Class, Dialect, Error, Reply, Request};

pub struct Errors;

#[derive(Deserialize)]
struct Body {
    errors: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    reason: String,
    field: Option<String>,
}

impl Entry {
    fn says(&self, words: &str) -> bool {
        self.reason.to_lowercase().contains(words)
    }

    fn is_duplicate(&self) -> bool {
        self.says("unique") || self.says("already")
    }

    fn describe(&self) -> String {
        let field = self.field.as_ref().map(|field| format!("{field}: ")).unwrap_or_default();
        field + &self.reason
    }
}

impl Dialect for Errors {
    fn error(&self, _: &Request, reply: &Reply) -> Error {
        let entries = reply.json::<Body>().map(|body| body.errors).unwrap_or_default();
        let class = class(reply, &entries);
        let mut message = entries.iter().map(Entry::describe).collect::<Vec<_>>().join("; ");
        if message.is_empty() {
            message = "Linode gave no reason".to_owned();
        }
        let help = match (class, reply.header("x-accepted-oauth-scopes")) {
            (Class::Unauthenticated, _) => "\nhelp: put a current token in LINODE_TOKEN".to_owned(),
            (Class::Denied, Some(scopes)) => format!(
                "\nhelp: this needs a token with the scope {scopes}, from a user with that grant; \
                 make one at https://cloud.linode.com/profile/tokens"
            ),
            _ if is_in_maintenance(reply) => "\nhelp: Linode's API is in maintenance".to_owned(),
            _ => String::new(),
        };
        Error::new(class, "", message + &help)
    }
}

fn is_in_maintenance(reply: &Reply) -> bool {
    reply.status == 503 && reply.header("x-maintenance-mode").is_some()
}

fn class(reply: &Reply, entries: &[Entry]) -> Class {
    let says = |words| entries.iter().any(|entry| entry.says(words));
    match reply.status {
        400 if says("linode busy") => Class::Busy,
        // A volume goes in the configuration that was booted last, so a new machine has none.
        400 if says("choose a configuration profile") => Class::Busy,
        // The proxy in front of the API sometimes answers for it, in HTML.
        400 if entries.is_empty() => Class::Transient,
        400 if entries.iter().any(Entry::is_duplicate) => Class::Exists,
        // A token that lacks a scope gets 401 too.
        401 if says("not authorized") => Class::Denied,
        401 => Class::Unauthenticated,
        403 => Class::Denied,
        404 => Class::NotFound,
        429 => Class::Throttled,
        _ if is_in_maintenance(reply) => Class::Permanent,
        408 | 500.. => Class::Transient,
        _ => Class::Permanent,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(status: u16, header: Option<(&'static str, &str)>, body: &str) -> Error {
        let headers = header.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let (headers, body) = (headers.into_iter().collect(), body.to_owned().into());
        let request = Request::new(http::Method::GET, "http://127.0.0.1".parse().unwrap());
        Errors.error(&request, &Reply { status, headers, body, ..Reply::default() })
    }

    #[test]
    fn only_passing_faults_are_worth_another_try() {
        let reason = |reason: &str| format!(r#"{{"errors":[{{"reason":"{reason}"}}]}}"#);
        for (status, body, class) in [
            (400, reason("Linode busy."), Class::Busy),
            (400, reason("Couldn't choose a configuration profile"), Class::Busy),
            (400, "<html>nginx</html>".to_owned(), Class::Transient),
            (400, reason("Label must be unique among your linodes"), Class::Exists),
            (400, reason("Account Limit reached. Please open a support ticket."), Class::Permanent),
            (401, reason("Invalid Token"), Class::Unauthenticated),
            (408, reason("Please try again"), Class::Transient),
            (429, reason("Too Many Requests"), Class::Throttled),
            (503, String::new(), Class::Transient),
        ] {
            assert_eq!(read(status, None, &body).class, class, "{status} {body}");
        }
        assert_eq!(read(503, Some(("x-maintenance-mode", "on")), "").class, Class::Permanent);
    }
}
