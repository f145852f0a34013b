//! A YAML tree that remembers lines, and leaves the meaning of a scalar to whoever reads it.
//!
//! `1.30` is a version in one field and a number in another, so its text has to survive parsing.

mod read;

pub use read::{Parsed, read};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    /// For a map's value, the line of its key.
    pub line: usize,
    pub content: Content,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Content {
    #[default]
    Null,
    /// An unquoted scalar.
    Plain(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Plain(text) | Content::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Node] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    pub fn entries(&self) -> &[(String, Node)] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    pub fn is_null(&self) -> bool {
        self.content == Content::Null
    }

    /// The node at a path such as `spec.subnets[0].cidr`. Keys may hold dots.
    pub fn get(&self, path: &str) -> Option<&Node> {
        let (node, rest) = self.descend(path);
        Some(node).filter(|node| rest.is_empty() && !node.is_null())
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.get(path)?.text()
    }

    /// The line of a path, or of as much of it as exists.
    pub fn line_of(&self, path: &str) -> usize {
        self.descend(path).0.line
    }

    fn descend<'a>(&self, path: &'a str) -> (&Node, &'a str) {
        let child = match path.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((index, rest)) => {
                index.parse().ok().and_then(|index: usize| Some((self.items().get(index)?, rest)))
            }
            None => self
                .entries()
                .iter()
                .filter_map(|(key, child)| Some((child, after_prefix(path, key)?)))
                .min_by_key(|(_, rest)| rest.len()),
        };
        match child.filter(|_| !path.is_empty()) {
            Some((child, rest)) => child.descend(rest.strip_prefix('.').unwrap_or(rest)),
            None => (self, path),
        }
    }

    pub(crate) fn child_mut(&mut self, key: &str) -> Option<&mut Node> {
        let Content::Map(entries) = &mut self.content else { return None };
        entries.iter_mut().find(|(name, _)| name == key).map(|(_, child)| child)
    }

    pub(crate) fn items_mut(&mut self) -> &mut [Node] {
        if let Content::List(items) = &mut self.content { items } else { &mut [] }
    }

    /// Removes the node at a path of keys.
    pub(crate) fn take(&mut self, path: &str) -> Option<Node> {
        if let Some((key, rest)) = path.split_once('.') {
            return self.child_mut(key)?.take(rest);
        }
        let Content::Map(entries) = &mut self.content else { return None };
        let index = entries.iter().position(|(key, _)| key == path)?;
        Some(entries.remove(index).1)
    }

    /// Adds a node at a path of keys, making maps on the way. False if something else is there.
    pub(crate) fn put(&mut self, path: &str, node: Node) -> bool {
        if self.is_null() {
            self.content = Content::Map(Vec::new());
        }
        let (key, rest) = path.split_once('.').unwrap_or((path, ""));
        let Content::Map(entries) = &mut self.content else { return false };
        if !entries.iter().any(|(name, _)| name == key) {
            entries.push((key.into(), Node { line: node.line, content: Content::Null }));
        }
        match self.child_mut(key) {
            Some(child) if !rest.is_empty() => child.put(rest, node),
            Some(child) if child.is_null() => {
                *child = node;
                true
            }
            _ => false,
        }
    }

    /// The tree as JSON. An unquoted scalar is a number or a boolean only if that keeps its text.
    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Null => Value::Null,
            Content::Text(text) => text.as_str().into(),
            Content::Plain(text) => match text.parse::<Value>() {
                Ok(Value::Bool(value)) => value.into(),
                Ok(Value::Number(number)) if number.to_string() == *text => number.into(),
                _ => text.as_str().into(),
            },
            Content::List(items) => items.iter().map(Self::to_value).collect(),
            Content::Map(entries) => {
                entries.iter().map(|(key, child)| (key, child.to_value())).collect()
            }
        }
    }
}

impl From<&Value> for Node {
    fn from(value: &Value) -> Self {
        let content = match value {
            Value::Null => Content::Null,
            Value::String(text) => Content::Text(text.clone()),
            Value::Array(items) => Content::List(items.iter().map(Self::from).collect()),
            Value::Object(map) => {
                Content::Map(map.iter().map(|(key, value)| (key.clone(), value.into())).collect())
            }
            scalar => Content::Plain(scalar.to_string()),
        };
        Self { line: 0, content }
    }
}

/// What follows `prefix` in `path`, if the prefix ends where a part of the path does.
pub fn after_prefix<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    path.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The first `${VARIABLE}` or `{{ expression }}` that a template tool should have replaced.
pub fn placeholder(text: &str) -> Option<&str> {
    [("${", "}"), ("{{", "}}")].into_iter().find_map(|(open, close)| {
        let rest = text.get(text.find(open)?..)?;
        rest.get(..rest.find(close)? + close.len())
    })
}
