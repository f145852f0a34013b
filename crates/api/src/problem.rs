//! What is wrong with a manifest, and where.

use std::{error::Error, fmt, sync::Arc};

use itertools::Itertools;
use serde::Serialize;

use crate::limits;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub file: Arc<str>,
    /// Counted from 1. Zero means the file as a whole.
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", Printable(&self.file))?;
        if self.line > 0 {
            write!(formatter, ":{}", self.line)?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    pub place: Place,
    /// The field, as the document's own version spells it. May be empty.
    pub path: String,
    pub message: String,
    /// The way forward. May be empty.
    pub help: String,
}

impl Problem {
    pub fn new(place: Place, path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { place, path: path.into(), message: message.into(), help: String::new() }
    }

    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.place.file.is_empty() {
            write!(formatter, "{}: ", self.place)?;
        }
        if !self.path.is_empty() {
            write!(formatter, "{}: ", Printable(&self.path))?;
        }
        write!(formatter, "{}", Printable(&self.message))?;
        if !self.help.is_empty() {
            write!(formatter, "\n  help: {}", Printable(&self.help))?;
        }
        Ok(())
    }
}

impl Error for Problem {}

/// Everything that is wrong, in the order of the files' lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    /// `value` if nothing is wrong.
    pub fn or<T>(mut problems: Vec<Problem>, value: T) -> Result<T, Self> {
        problems.sort();
        problems.dedup();
        if problems.is_empty() { Ok(value) } else { Err(Self(problems)) }
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.len() {
            0 | 1 => {}
            count @ ..limits::PROBLEMS => writeln!(formatter, "{count} problems in the manifests")?,
            _ => writeln!(formatter, "the first {} problems in the manifests", limits::PROBLEMS)?,
        }
        write!(formatter, "{}", self.0.iter().take(limits::PROBLEMS).format("\n"))
    }
}

impl Error for Problems {}

/// A kops field that a manifest sets and cloudup does not act on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Unsupported {
    pub place: Place,
    /// The field, as the document's own version spells it.
    pub path: String,
    pub reason: &'static str,
    /// Whether the cluster's `spec.ignoreUnsupported` covers it.
    pub acknowledged: bool,
}

impl fmt::Display for Unsupported {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}: {}", self.place, Printable(&self.path), self.reason)
    }
}

/// Text from a manifest, cut short and unable to steer a terminal.
struct Printable<'a>(&'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 500;
        let mut characters = self.0.chars();
        for character in characters.by_ref().take(LONGEST) {
            match character {
                '"' | '\'' | '\\' => write!(formatter, "{character}")?,
                _ => write!(formatter, "{}", character.escape_debug())?,
            }
        }
        characters.next().map_or(Ok(()), |_| formatter.write_str("…"))
    }
}
