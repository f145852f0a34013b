//! Failures, in the cloud's own words and sorted by what to do next.

use std::{fmt, time::Duration};

pub type Result<T, E = Error> = std::result::Result<T, E>;

const LONGEST_MESSAGE: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Permanent,
    /// The credentials are missing, wrong or expired.
    Unauthenticated,
    /// The credentials are good but lack a permission.
    Denied,
    NotFound,
    /// The name is taken.
    Exists,
    /// Someone else wrote first: read again before writing again.
    Conflict,
    /// Refused for now and not carried out, as with a resource that is not ready, or an outage.
    Busy,
    /// Refused by a rate limit and not carried out.
    Throttled,
    /// A fault that may have come after the work was done. Only a repeatable request is sent again.
    Transient,
}

#[derive(Clone, Debug, thiserror::Error)]
pub struct Error {
    pub class: Class,
    /// The HTTP status, if there was an answer.
    pub status: Option<u16>,
    /// The cloud's name for the error, or nothing.
    pub code: String,
    pub message: String,
    /// The method and path, without the query.
    pub request: String,
    pub retry_after: Option<Duration>,
}

impl Error {
    /// Cuts the message short and drops control characters, since it reaches a terminal.
    pub fn new(class: Class, code: impl Into<String>, message: impl AsRef<str>) -> Self {
        let printable = |c: char| if c.is_control() && c != '\n' { ' ' } else { c };
        let message = message.as_ref().trim().chars().take(LONGEST_MESSAGE).map(printable);
        Self {
            class,
            status: None,
            code: code.into().replace(char::is_control, " "),
            message: message.collect(),
            request: String::new(),
            retry_after: None,
        }
    }

    pub fn permanent(message: impl AsRef<str>) -> Self {
        Self::new(Class::Permanent, "", message)
    }

    #[must_use]
    pub fn in_class(self, class: Class) -> Self {
        Self { class, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self.status.map(|status| format!("HTTP {status}")).unwrap_or_default();
        let details = [self.code.as_str(), &status, &self.request];
        let details: Vec<&str> = details.into_iter().filter(|detail| !detail.is_empty()).collect();
        let help_at = self.message.find("\nhelp:").unwrap_or(self.message.len());
        let (words, help) = self.message.split_at(help_at);
        match details.is_empty() {
            true => f.write_str(&self.message),
            false => write!(f, "{words} ({}){help}", details.join(", ")),
        }
    }
}

/// The class of the cloud's error anywhere among the causes.
pub fn class_of(error: &anyhow::Error) -> Option<Class> {
    error.chain().find_map(|cause| cause.downcast_ref::<Error>()).map(|error| error.class)
}

pub fn is_access_denied(error: &anyhow::Error) -> bool {
    class_of(error) == Some(Class::Denied)
}

/// Turns "not found" into `None`.
pub fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.class == Class::NotFound => Ok(None),
        other => other.map(Some),
    }
}
