//! The `fields` parameter, which trims a reply.

use std::collections::BTreeMap;

use serde_json::Value;

use super::error::{Error, Result};

const DEEPEST: usize = 32;

/// A mask with no children keeps everything.
#[derive(Clone, Debug, Default)]
pub struct Mask(BTreeMap<String, Mask>);

impl Mask {
    pub fn parse(fields: &str) -> Result<Self> {
        let mut mask = Self::default();
        let compact = fields.replace(' ', "");
        if compact.is_empty() || mask.read_list(&compact, 0) == Some("") {
            return Ok(mask);
        }
        Err(Error::new(400, "invalidParameter", format!("Invalid field selection {fields}")))
    }

    fn read_list<'a>(&mut self, mut text: &'a str, depth: usize) -> Option<&'a str> {
        loop {
            text = self.read_path(text, depth)?;
            let Some(rest) = text.strip_prefix(',') else { return Some(text) };
            text = rest;
        }
    }

    fn read_path<'a>(&mut self, text: &'a str, depth: usize) -> Option<&'a str> {
        let end = text.find([',', '/', '.', '(', ')']).unwrap_or(text.len());
        let (name, rest) = text.split_at(end);
        if name.is_empty() || depth > DEEPEST {
            return None;
        }
        let child = self.0.entry(name.to_owned()).or_default();
        if let Some(rest) = rest.strip_prefix(['/', '.']) {
            child.read_path(rest, depth + 1)
        } else if let Some(rest) = rest.strip_prefix('(') {
            child.read_list(rest, depth + 1)?.strip_prefix(')')
        } else {
            Some(rest)
        }
    }

    /// The mask for one field, or `None` if the field is left out.
    pub fn child(&self, key: &str) -> Option<&Self> {
        if self.0.is_empty() { Some(self) } else { self.0.get(key).or(self.0.get("*")) }
    }

    pub fn trim(&self, value: Value) -> Value {
        if self.0.is_empty() { value } else { self.select(&value) }
    }

    pub fn select(&self, value: &Value) -> Value {
        match value {
            _ if self.0.is_empty() => value.clone(),
            Value::Array(items) => items.iter().map(|item| self.select(item)).collect(),
            Value::Object(fields) => fields
                .iter()
                .filter_map(|(key, field)| Some((key.as_str(), self.child(key)?.select(field))))
                .collect(),
            _ => value.clone(),
        }
    }
}
