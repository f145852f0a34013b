//! Status conditions that stay byte for byte the same while nothing changes.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

const LONGEST_MESSAGE: usize = 4000;

/// Whether something holds, and if not, why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub holds: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Verdict {
    pub fn yes(reason: &'static str) -> Self {
        Self { holds: true, reason, message: String::new() }
    }

    pub fn no(reason: &'static str, message: impl Into<String>) -> Self {
        let message = message.into().chars().take(LONGEST_MESSAGE).collect();
        Self { holds: false, reason, message }
    }

    pub fn condition(&self, kind: &str, generation: i64, before: &[Condition]) -> Condition {
        let status = if self.holds { "True" } else { "False" };
        let unchanged = before.iter().find(|old| old.type_ == kind && old.status == status);
        // The API server keeps whole seconds.
        let now = || Time(Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default());
        Condition {
            type_: kind.to_owned(),
            status: status.to_owned(),
            reason: self.reason.to_owned(),
            message: self.message.clone(),
            observed_generation: Some(generation),
            last_transition_time: unchanged
                .map_or_else(now, |old| old.last_transition_time.clone()),
        }
    }
}

/// A failure with a reason of its own, for the condition.
impl std::error::Error for Verdict {}

impl std::fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}
