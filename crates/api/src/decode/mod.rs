//! Reads a YAML tree by its schema.
//!
//! serde stops at the first error and knows no lines, so this walk does the checking, and hands serde
//! only values that fit. It also rewrites each scalar of the tree in its usual spelling.

mod scalar;

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::{
    ApiVersion, Kind, Place, Problem, Unsupported,
    kops_fields::{self, Treatment},
    limits,
    schema::{self, join},
    spelling::nearest,
    yaml::{Content, Node, placeholder},
};

pub struct Decoder<'a> {
    pub file: &'a Arc<str>,
    pub kind: Kind,
    pub version: ApiVersion,
    pub problems: &'a mut Vec<Problem>,
    pub unsupported: Vec<Unsupported>,
}

pub fn unrendered(place: Place, path: &str, placeholder: &str) -> Problem {
    Problem::new(place, path, format!("{placeholder} is an unrendered placeholder"))
        .help("run your template tool first, such as envsubst or `kops toolbox template`")
}

impl Decoder<'_> {
    /// The honoured fields of a document. Whatever is wrong is reported and left out.
    pub fn document(&mut self, root: &mut Node) -> Value {
        self.value(root, schema::of(self.kind), "", false).unwrap_or_default()
    }

    fn value(
        &mut self,
        node: &mut Node,
        schema: &Value,
        path: &str,
        verbatim: bool,
    ) -> Option<Value> {
        if self.problems.len() >= limits::PROBLEMS {
            return None;
        }
        let verbatim = verbatim || schema.get("x-verbatim").is_some();
        if !verbatim && self.is_unrendered(node.text().unwrap_or_default(), node.line, path) {
            return None;
        }
        let line = node.line;
        if !verbatim && self.has_control(node.text().unwrap_or_default(), line, path) {
            return None;
        }
        match (schema["type"].as_str(), &mut node.content) {
            (Some("object"), Content::Map(entries)) => {
                Some(match schema.get("additionalProperties") {
                    Some(values) => self.map(entries, values, path, verbatim),
                    None => self.object(entries, schema, path, line),
                })
            }
            (Some("array"), Content::List(items)) => {
                let item = |(index, item)| {
                    self.value(item, &schema["items"], &format!("{path}[{index}]"), verbatim)
                };
                Some(items.iter_mut().enumerate().filter_map(item).collect())
            }
            (Some("object" | "array"), _)
            | (_, Content::Map(_) | Content::List(_) | Content::Null) => {
                self.wrong_shape(node, schema, path);
                None
            }
            (_, Content::Plain(text) | Content::Text(text)) => match scalar::read(text, schema) {
                Ok(value) => {
                    node.content = Node::from(&value).content;
                    Some(value)
                }
                Err((message, help)) => {
                    self.report(line, path, message, help);
                    None
                }
            },
        }
    }

    fn map(
        &mut self,
        entries: &mut [(String, Node)],
        values: &Value,
        path: &str,
        verbatim: bool,
    ) -> Value {
        let mut map = Map::new();
        for (key, child) in entries {
            let path = join(path, key);
            if child.is_null() && values["type"] == "string" {
                child.content = Content::Text(String::new());
            }
            if !self.is_unrendered(key, child.line, &path)
                && !self.has_control(key, child.line, &path)
            {
                map.extend(
                    self.value(child, values, &path, verbatim).map(|value| (key.clone(), value)),
                );
            }
        }
        map.into()
    }

    fn object(
        &mut self,
        entries: &mut [(String, Node)],
        schema: &Value,
        path: &str,
        line: usize,
    ) -> Value {
        let mut object = Map::new();
        let mut misspelt = Vec::new();
        for (key, child) in entries.iter_mut() {
            match schema["properties"].get(&*key) {
                Some(field) if is_absent(child, field) => child.content = Content::Null,
                Some(field) => {
                    let value = self.value(child, field, &join(path, key), false);
                    object.extend(value.map(|value| (key.clone(), value)));
                }
                None => misspelt.extend(self.other_field(key, child, schema, path)),
            }
        }
        for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            let given = entries.iter().any(|(key, child)| key == name && !child.is_null());
            if !given && !misspelt.contains(&name) {
                let about = schema["properties"][name]["description"].as_str().unwrap_or_default();
                self.report(
                    line,
                    &join(path, name),
                    "this field is required",
                    format!("add it. {about}"),
                );
            }
        }
        object.into()
    }

    /// Deals with a key that is not honoured. Returns the field that it was probably meant to be.
    fn other_field<'s>(
        &mut self,
        key: &str,
        node: &Node,
        schema: &'s Value,
        parent: &str,
    ) -> Option<&'s str> {
        let path = join(parent, key);
        match kops_fields::treatment(self.kind, parent, key, node) {
            Some(Treatment::NoEffect) => None,
            Some(Treatment::Unsupported(reason)) => {
                let (place, path) = (self.place(node.line), self.version.spell(self.kind, &path));
                self.unsupported.push(Unsupported { place, path, reason, acknowledged: false });
                None
            }
            None if self.problems.len() >= limits::PROBLEMS => None,
            None if self.is_unrendered(key, node.line, &path) => None,
            None => {
                let honoured = schema::fields(schema).map(|(name, _)| name);
                let others = kops_fields::names(self.kind, parent).map(|name| -> &'s str { name });
                let meant = nearest(key, honoured.chain(others));
                let help = self.help_for_unknown(key, parent, meant);
                self.report(node.line, &path, "unknown field", help);
                meant
            }
        }
    }

    fn help_for_unknown(&self, key: &str, parent: &str, meant: Option<&str>) -> String {
        let shared =
            |path: &str| path.bytes().zip(parent.bytes()).take_while(|(a, b)| a == b).count();
        let elsewhere = schema::all_fields(schema::of(self.kind), "")
            .into_iter()
            .map(|(path, _)| path)
            .filter(|path| path.rsplit('.').next() == Some(key))
            .max_by_key(|path| (shared(path), std::cmp::Reverse(path.len())));
        match (meant, elsewhere) {
            (Some(meant), None) => {
                format!("did you mean {}?", self.version.spell(self.kind, &join(parent, meant)))
            }
            (_, Some(path)) => {
                format!(
                    "check the indentation: did you mean {}?",
                    self.version.spell(self.kind, &path)
                )
            }
            (None, None) => {
                let subject =
                    join(&self.kind.as_str().to_lowercase(), &kops_fields::without_indexes(parent));
                format!(
                    "`cloudup explain {}` lists the fields",
                    subject.replace("[]", "").trim_end_matches('.')
                )
            }
        }
    }

    fn wrong_shape(&mut self, node: &Node, schema: &Value, path: &str) {
        let found = match node.content {
            Content::Null => "nothing",
            Content::List(_) => "a list",
            Content::Map(_) => "a map",
            _ => "a single value",
        };
        let (wanted, help) = match schema["type"].as_str() {
            Some("array") => {
                ("a list", "write it as `[a, b]`, or start each item's line with `- `")
            }
            Some("object") => ("a map", "indent `key: value` lines under it, or write `{}`"),
            _ => (
                "a single value",
                "put one value on this line, in quotes if it holds `: ` or brackets",
            ),
        };
        self.report(node.line, path, format!("expected {wanted}, found {found}"), help);
    }

    fn is_unrendered(&mut self, text: &str, line: usize, path: &str) -> bool {
        let Some(placeholder) = placeholder(text) else { return false };
        let path = self.version.spell(self.kind, path);
        self.problems.push(unrendered(self.place(line), &path, placeholder));
        true
    }

    /// Only the fields that hold a file or a script have any use for these.
    fn has_control(&mut self, text: &str, line: usize, path: &str) -> bool {
        let is_break = |character| matches!(character, '\u{2028}' | '\u{2029}');
        let found = text.contains(char::is_control) || text.contains(is_break);
        if found {
            let help =
                "write it on one line; after `|` or `>`, add `-` to drop the last line break";
            self.report(line, path, "this holds a line break or a control character", help);
        }
        found
    }

    fn report(
        &mut self,
        line: usize,
        path: &str,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        let path = self.version.spell(self.kind, path);
        self.problems.push(Problem::new(self.place(line), path, message).help(help));
    }

    fn place(&self, line: usize) -> Place {
        Place { file: self.file.clone(), line }
    }
}

/// As in kops, an empty string means that a field is not set.
fn is_absent(node: &Node, field: &Value) -> bool {
    node.is_null() || (node.text() == Some("") && field.get("x-verbatim").is_none())
}
