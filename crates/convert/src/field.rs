//! A place in a source object. Reading its value marks it as carried over.

use std::{fmt::Display, str::FromStr};

use cloudup_api::{
    Place, Problem, StringMap,
    yaml::{self, Content, Node},
};
use ipnet::IpNet;
use itertools::Itertools;

use crate::{Note, NoteKind, input::Object};

#[derive(Clone)]
pub struct Field<'a> {
    pub object: &'a Object,
    pub node: Option<&'a Node>,
    pub path: String,
    /// For an absent field, the line of its nearest parent.
    line: usize,
}

impl<'a> Field<'a> {
    pub fn root(object: &'a Object) -> Self {
        Self { object, node: Some(&object.root), path: String::new(), line: object.root.line }
    }

    pub fn at(&self, path: &str) -> Self {
        path.split('.').fold(self.clone(), |field, key| field.key(key))
    }

    /// One key, which may hold dots.
    pub fn key(&self, key: &str) -> Self {
        let entry = self.node.and_then(|node| node.entries().iter().find(|(name, _)| name == key));
        self.child(key, entry.map(|(_, node)| node))
    }

    fn child(&self, key: &str, node: Option<&'a Node>) -> Self {
        let path =
            if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) };
        let line = node.map_or(self.line, |node| node.line);
        Self { object: self.object, node: node.filter(|node| !node.is_null()), path, line }
    }

    pub fn exists(&self) -> bool {
        self.node.is_some()
    }

    /// This field, or if it is absent, another spelling of it.
    pub fn or(self, other: Self) -> Self {
        if self.exists() || !other.exists() { self } else { other }
    }

    /// `read` of this field, if it is there.
    pub fn present<T>(&self, read: impl FnOnce(&Self) -> T) -> Option<T> {
        self.exists().then(|| read(self))
    }

    pub fn place(&self) -> Place {
        self.object.place(self.line)
    }

    pub fn items(&self) -> Vec<Self> {
        let Some(node) = self.node else { return Vec::new() };
        if !matches!(node.content, Content::List(_)) {
            self.refuse("expected a list", "write it as `[a, b]`");
        }
        let item = |(index, node): (usize, &'a Node)| Self {
            object: self.object,
            node: Some(node),
            path: format!("{}[{index}]", self.path),
            line: node.line,
        };
        node.items().iter().enumerate().map(item).collect()
    }

    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        let Some(node) = self.node else { return Vec::new() };
        if !matches!(node.content, Content::Map(_)) {
            self.refuse("expected a map", "indent `key: value` lines under it");
        }
        node.entries()
            .iter()
            .map(|(key, node)| (key.as_str(), self.child(key, Some(node))))
            .collect()
    }

    /// An empty text counts as absent.
    pub fn text(&self) -> Option<String> {
        let text = self.node?.text();
        self.skip();
        match text.map(|text| (text, yaml::placeholder(text))) {
            None => self.refuse("expected a single value", "put one value on this line"),
            Some((text, None)) => return Some(text.to_owned()).filter(|text| !text.is_empty()),
            Some((_, Some(placeholder))) => self.refuse(
                format!("{placeholder} is an unrendered placeholder"),
                "run your template tool first",
            ),
        }
        None
    }

    /// A script or a file, which may hold anything.
    pub fn verbatim(&self) -> String {
        self.skip();
        self.node.and_then(Node::text).unwrap_or_default().to_owned()
    }

    pub fn text_or(&self, default: &str) -> Option<String> {
        self.text().or_else(|| Some(default.to_owned()))
    }

    pub fn required(&self) -> String {
        if self.node.is_none_or(|node| node.text() == Some("")) {
            self.refuse("this field is required", "add it");
        }
        self.text().unwrap_or_default()
    }

    pub fn texts(&self) -> Vec<String> {
        self.items().iter().filter_map(Self::text).collect()
    }

    pub fn map(&self) -> StringMap {
        let entry = |(key, value): (&str, Self)| (key.to_owned(), value.text().unwrap_or_default());
        self.entries().into_iter().map(entry).collect()
    }

    pub fn parse<T: FromStr<Err: Display>>(&self) -> Option<T> {
        let refuse = |error: T::Err| self.refuse(error.to_string(), "correct the value");
        self.text()?.parse().map_err(refuse).ok()
    }

    /// `what` names the kind of value that `read` takes.
    pub fn read<T>(&self, what: &str, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let text = self.text()?;
        let value = read(&text);
        if value.is_none() {
            self.refuse(format!("{text:?} is not {what}"), "correct the value");
        }
        value
    }

    pub fn number<T: FromStr>(&self) -> Option<T> {
        self.read("a whole number in range, with no leading zero", |text| {
            let digits = text.strip_suffix(".0").unwrap_or(text);
            digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with('0'))
        })
    }

    pub fn cidr(&self) -> Option<IpNet> {
        self.read("an address range", |text| text.parse::<IpNet>().ok()).map(|range| range.trunc())
    }

    pub fn flag(&self) -> Option<bool> {
        self.choice(&[
            ("true", true),
            ("false", false),
            ("yes", true),
            ("no", false),
            ("on", true),
            ("off", false),
        ])
    }

    pub fn enabled(&self) -> Option<bool> {
        self.choice(&[("Enabled", true), ("Disabled", false)])
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let what = format!("one of {}", choices.iter().map(|(name, _)| name).join(", "));
        self.read(&what, |text| {
            choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, it)| *it)
        })
    }

    /// Marks the field as dealt with, and everything under it.
    pub fn skip(&self) {
        if self.exists() {
            self.object.log.borrow_mut().read.insert(self.path.clone());
        }
    }

    /// Says why the field is not carried over, if it is there.
    pub fn dropped(&self, reason: &str) {
        if self.node.is_some_and(|node| node.text() != Some("")) {
            self.note(NoteKind::Dropped, reason);
        }
    }

    /// Says what the user has to do about the field, whether or not it is there.
    pub fn to_do(&self, message: impl Into<String>) {
        let about = Problem::new(self.place(), &self.path, message);
        self.object.log.borrow_mut().notes.insert(Note { kind: NoteKind::Change, about });
    }

    pub fn note(&self, kind: NoteKind, message: impl Into<String>) {
        self.skip();
        let about = Problem::new(self.place(), &self.path, message);
        self.object.log.borrow_mut().notes.insert(Note { kind, about });
    }

    pub fn refuse(&self, message: impl Into<String>, help: &str) {
        let problem = Problem::new(self.place(), &self.path, message).help(help);
        self.object.log.borrow_mut().problems.insert(problem);
    }
}
