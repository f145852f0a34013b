//! Reading a request's body, and refusing it as Linode does.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::Reply;

pub type Answer<T = Value> = Result<T, Refusal>;

#[derive(Debug)]
pub struct Refusal {
    status: u16,
    field: Option<String>,
    reason: String,
}

impl Refusal {
    pub fn new(status: u16, reason: impl Into<String>) -> Self {
        Self { status, field: None, reason: reason.into() }
    }

    pub fn field(field: &str, reason: impl Into<String>) -> Self {
        Self { field: Some(field.to_owned()), ..Self::new(400, reason) }
    }

    pub fn not_found() -> Self {
        Self::new(404, "Not found")
    }

    pub fn busy() -> Self {
        Self::new(400, "Linode busy.")
    }

    pub fn reply(&self) -> Reply {
        let body = match &self.field {
            Some(field) => json!({"errors": [{"reason": self.reason, "field": field}]}),
            None => json!({"errors": [{"reason": self.reason}]}),
        };
        Reply::new(self.status, body)
    }
}

pub fn require(holds: bool, field: &str, reason: &str) -> Answer<()> {
    if holds { Ok(()) } else { Err(Refusal::field(field, reason)) }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text<'a>(body: &'a Value, field: &str) -> Answer<&'a str> {
    body[field].as_str().ok_or_else(|| Refusal::field(field, format!("{field} is required")))
}

pub fn or(body: &Value, field: &str, default: impl Into<Value>) -> Value {
    body.get(field).filter(|value| !value.is_null()).cloned().unwrap_or_else(|| default.into())
}

/// The first of `allowed` is the default.
pub fn choice<'a>(body: &Value, field: &str, allowed: &[&'a str]) -> Answer<&'a str> {
    let given = &body[field];
    let found = allowed.iter().find(|one| given.is_null() || given == **one);
    found
        .copied()
        .ok_or_else(|| Refusal::field(field, format!("Must be one of {}", allowed.join(", "))))
}

pub fn number(body: &Value, field: &str, range: RangeInclusive<u64>, default: u64) -> Answer<u64> {
    let reason = || format!("Must be {}-{}", range.start(), range.end());
    let given = or(body, field, default).as_u64().filter(|number| range.contains(number));
    given.ok_or_else(|| Refusal::field(field, reason()))
}

/// Tags ignore case, and come back in an order of the server's own.
pub fn tags(body: &Value) -> Answer {
    let mut tags = Vec::new();
    for tag in items(&body["tags"]) {
        let tag = tag.as_str().filter(|tag| (3..=50).contains(&tag.chars().count()));
        tags.push(tag.ok_or_else(|| Refusal::field("tags", "Length must be 3-50 characters"))?);
    }
    tags.sort_by_key(|tag| std::cmp::Reverse(tag.to_lowercase()));
    tags.dedup_by_key(|tag| tag.to_lowercase());
    Ok(json!(tags))
}

pub struct LabelRule {
    pub length: RangeInclusive<usize>,
    pub punctuation: &'static str,
    /// Starts with a letter and ends with a letter or a digit.
    pub tidy_ends: bool,
    pub doubles_allowed: bool,
}

impl LabelRule {
    pub fn read<'a>(&self, body: &'a Value) -> Answer<&'a str> {
        let label = text(body, "label")?;
        let (shortest, longest) = (self.length.start(), self.length.end());
        let length = format!("Length must be {shortest}-{longest} characters");
        require(self.length.contains(&label.len()), "label", &length)?;
        let allowed = |c: char| c.is_ascii_alphanumeric() || self.punctuation.contains(c);
        // Linode says this even of labels in which an underscore is refused.
        let characters = "Must only use ASCII letters, numbers, and underscores";
        require(label.chars().all(allowed), "label", characters)?;
        let doubled = self.punctuation.chars().any(|c| label.contains(&format!("{c}{c}")));
        require(self.doubles_allowed || !doubled, "label", "Must not repeat a separator")?;
        let tidy = label.starts_with(|c: char| c.is_ascii_alphabetic())
            && label.ends_with(|c: char| c.is_ascii_alphanumeric());
        let ends = "Must begin with a letter and end with an alphanumeric character";
        require(tidy || !self.tidy_ends, "label", ends)?;
        Ok(label)
    }
}
