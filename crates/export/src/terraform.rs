//! Terraform files, whatever the provider.
//!
//! Text is written only as plain strings and calls of `join`, never as a template, so that nothing
//! a user wrote can be evaluated.

use std::collections::{BTreeMap, BTreeSet};

use hcl::{
    Attribute, Expression, Identifier, ObjectKey, Structure,
    expr::{FuncCall, Traversal, Variable},
};

/// What an attribute is set to.
#[derive(Clone)]
pub struct Value(Expression);

impl Value {
    /// As in `google_compute_address.api.address`.
    pub fn path(root: &str, attributes: &[&str]) -> Self {
        let root = Variable::sanitized(root);
        if attributes.is_empty() {
            return Self(root.into());
        }
        let attributes = attributes.iter().map(Identifier::sanitized);
        Self(Traversal::new(root, attributes.map(hcl::expr::TraversalOperator::GetAttr)).into())
    }

    pub fn call(function: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        let call = FuncCall::builder(Identifier::sanitized(function));
        Self(arguments.into_iter().fold(call, |call, argument| call.arg(argument.0)).build().into())
    }

    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self(Expression::Array(items.into_iter().map(|item| item.into().0).collect()))
    }

    pub fn map<K: AsRef<str>, T: Into<Self>>(entries: impl IntoIterator<Item = (K, T)>) -> Self {
        let entry = |(key, value): (K, T)| {
            (ObjectKey::from(Expression::from(key.as_ref())), value.into().0)
        };
        Self(Expression::Object(entries.into_iter().map(entry).collect()))
    }

    /// The parts, one after the other.
    pub fn joined(parts: Vec<Self>) -> Self {
        match <[Self; 1]>::try_from(parts) {
            Ok([only]) => only,
            Err(parts) if parts.is_empty() => Self("".into()),
            Err(parts) => Self::list(parts).concatenated(),
        }
    }

    /// This list of strings as one string.
    #[must_use]
    pub fn concatenated(self) -> Self {
        Self::call("join", [Self("".into()), self])
    }

    fn is_absent(&self) -> bool {
        match &self.0 {
            Expression::Null => true,
            Expression::Array(items) => items.is_empty(),
            Expression::Object(entries) => entries.is_empty(),
            _ => false,
        }
    }
}

macro_rules! from_plain {
    ($($plain:ty),*) => {$(
        impl From<$plain> for Value {
            fn from(plain: $plain) -> Self {
                Self(plain.into())
            }
        }
    )*};
}

from_plain!(bool, u16, u32);

impl From<&str> for Value {
    /// hcl-rs escapes `${` and `%{`, but takes `$${` and `%%{` for escaped already, and Terraform
    /// would then drop a character. Those are written in two pieces.
    fn from(text: &str) -> Self {
        let doubled = text.match_indices("$${").chain(text.match_indices("%%{"));
        let cuts = doubled.map(|(at, _)| at + 1).chain([0, text.len()]).collect::<BTreeSet<_>>();
        let pieces =
            cuts.iter().zip(cuts.iter().skip(1)).filter_map(|(from, to)| text.get(*from..*to));
        Self::joined(pieces.map(|piece| Self(piece.into())).collect())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self(Expression::Null), Into::into)
    }
}

#[derive(Clone)]
pub struct Block(hcl::Block);

impl Block {
    pub fn new(name: &str) -> Self {
        Self(hcl::Block::new(Identifier::sanitized(name)))
    }

    #[must_use]
    pub fn labelled(mut self, label: &str) -> Self {
        self.0.labels.push(label.into());
        self
    }

    /// Nothing is written for `None`, or for an empty list or map.
    #[must_use]
    pub fn set(mut self, name: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        if !value.is_absent() {
            // Attributes go before blocks, as people write them.
            let body = &mut self.0.body.0;
            let at = body.iter().position(Structure::is_block).unwrap_or(body.len());
            body.insert(at, Attribute::new(Identifier::sanitized(name), value.0).into());
        }
        self
    }

    #[must_use]
    pub fn with(mut self, blocks: impl IntoIterator<Item = Self>) -> Self {
        self.0.body.0.extend(blocks.into_iter().map(|block| block.0.into()));
        self
    }
}

/// One Terraform configuration.
#[derive(Default)]
pub struct Module {
    pub blocks: Vec<Block>,
    /// The name of the secret that each sensitive variable needs.
    pub secrets: BTreeMap<String, String>,
}

impl Module {
    pub fn text(&self) -> hcl::Result<String> {
        let variable = |name: &String| {
            Block::new("variable")
                .labelled(name)
                .set("type", Value::path("string", &[]))
                .set("sensitive", true)
        };
        let blocks = self.blocks.iter().cloned().chain(self.secrets.keys().map(variable));
        hcl::format::to_string(&blocks.map(|block| block.0).collect::<hcl::Body>())
    }
}

/// A name that Terraform takes for a resource or a variable.
pub fn identifier(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = name.chars().map(plain).collect();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("_{name}") }
}
