//! What cannot be done, said during planning.

use std::fmt;

use itertools::Itertools;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub problem: String,
    pub details: Vec<String>,
    pub help: String,
}

impl Refusal {
    pub(crate) fn new(problem: impl Into<String>, help: impl Into<String>) -> Self {
        Self { problem: problem.into(), details: Vec::new(), help: help.into() }
    }

    pub(crate) fn with(mut self, details: impl IntoIterator<Item = impl ToString>) -> Self {
        self.details.extend(details.into_iter().map(|detail| detail.to_string()));
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.problem)?;
        self.details.iter().try_for_each(|detail| writeln!(f, "  {detail}"))?;
        write!(f, "help: {}", self.help)
    }
}

/// Every refusal of one plan.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.iter().format("\n\n"))]
pub struct PlanError(pub Vec<Refusal>);

impl From<Refusal> for PlanError {
    fn from(refusal: Refusal) -> Self {
        Self(vec![refusal])
    }
}
