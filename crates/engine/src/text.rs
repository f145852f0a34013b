//! Text with holes that are filled in at apply time.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{Key, Snapshot, digest_of, value};

/// The longest output: a DNS name. Addresses and ids are shorter.
const LONGEST_OUTPUT: usize = 253;
const FINGERPRINT_LENGTH: usize = 16;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Literal(String),
    /// A literal that comes with the release, such as a script. Fingerprints leave it out, so that
    /// a new release with the same manifests plans no change.
    Stock(String),
    Output {
        key: Key,
        output: &'static str,
    },
    Secret {
        name: String,
        max_len: usize,
    },
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Literal(text) | Self::Stock(text) => text.serialize(serializer),
            Self::Output { key, output } => {
                json!({"of": {value::REF: key}, "output": output}).serialize(serializer)
            }
            Self::Secret { name, .. } => json!({"secret": name}).serialize(serializer),
        }
    }
}

/// Literals, outputs of other tasks and named secrets. As a field it is compared with the found
/// text once its outputs are known, and it is shown in plans: wrap anything private in
/// [`WriteOnly`].
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text(Vec<Part>);

impl Text {
    /// A hole for the secret that [`crate::Secrets`] gives under this name.
    pub fn secret(name: impl Into<String>, max_len: usize) -> Self {
        Part::Secret { name: name.into(), max_len }.into()
    }

    pub fn push(&mut self, more: impl Into<Text>) -> &mut Self {
        for part in more.into().0 {
            // Joined, so that equal texts are equal however they were put together.
            match (self.0.last_mut(), part) {
                (Some(Part::Literal(last)), Part::Literal(next)) => last.push_str(&next),
                (_, part) => self.0.push(part),
            }
        }
        self
    }

    #[must_use]
    pub fn then(mut self, more: impl Into<Text>) -> Self {
        self.push(more);
        self
    }

    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The most bytes that the resolved text can have.
    pub fn max_len(&self) -> usize {
        let len = |part: &Part| match part {
            Part::Literal(text) | Part::Stock(text) => text.len(),
            Part::Output { .. } => LONGEST_OUTPUT,
            Part::Secret { max_len, .. } => *max_len,
        };
        self.0.iter().map(len).sum()
    }

    /// A short digest of the unresolved text. It depends on no output and no secret's bytes.
    pub fn fingerprint(&self) -> String {
        let own = self.0.iter().filter(|part| !matches!(part, Part::Stock(_)));
        let own = own.fold(Self::default(), |all, part| all.then(part.clone()));
        digest_of(&own.0).chars().take(FINGERPRINT_LENGTH).collect()
    }

    /// The text as it resolves today with secrets left as their names, or `None` while an
    /// output is still unknown.
    pub fn known(&self, snapshot: &Snapshot) -> Option<String> {
        let known = |part: &Part| match part {
            Part::Literal(text) | Part::Stock(text) => Some(text.clone()),
            Part::Output { key, output } => snapshot.output(key, output),
            Part::Secret { name, .. } => Some(format!("(secret {name})")),
        };
        self.0.iter().map(known).collect()
    }

    fn references(&self) -> Vec<&Part> {
        self.0.iter().filter(|part| matches!(part, Part::Output { .. })).collect()
    }
}

impl From<Part> for Text {
    fn from(part: Part) -> Self {
        match part {
            Part::Literal(text) if text.is_empty() => Self::default(),
            part => Self(vec![part]),
        }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Part::Literal(text).into()
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        value::mark(serializer, value::TEXT, &self.0)
    }
}

// User data can carry users' own secrets, so logs get only its fingerprint.
impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Text({})", self.fingerprint())
    }
}

/// A value that is never shown and that the cloud may not give back, such as user data or a key.
/// The task stores its fingerprint on the resource, and the two fingerprints are compared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WriteOnly {
    fingerprint: String,
    text: Text,
}

impl WriteOnly {
    pub fn new(text: Text) -> Self {
        Self { fingerprint: text.fingerprint(), text }
    }

    /// What a reader knows of the value.
    pub fn stored(fingerprint: impl Into<String>) -> Self {
        Self { fingerprint: fingerprint.into(), text: Text::default() }
    }

    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    pub fn text(&self) -> &Text {
        &self.text
    }
}

impl Serialize for WriteOnly {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        value::mark(serializer, value::WRITE_ONLY, &(&self.fingerprint, self.text.references()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_follows_everything_but_stock_text() {
        let with =
            |stock: &str, end: &str| Text::from("a").then(Part::Stock(stock.into())).then(end);
        assert_eq!(with("old", "b").fingerprint(), with("new", "b").fingerprint());
        assert_eq!(with("added", "b").fingerprint(), Text::from("ab").fingerprint());
        assert_ne!(with("old", "b").fingerprint(), with("old", "c").fingerprint());
    }
}
