//! Compares a wanted value with a found one, down to the field that differs.

use std::{collections::BTreeSet, fmt};

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{
    Field, Key,
    value::{AUTO, LABELS, REF, TEXT, WRITE_ONLY, marked},
};

const UNKNOWN: &str = "(known after apply)";

/// One difference. The values are safe to show; null means absent.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldChange {
    pub path: String,
    pub old: Value,
    pub new: Value,
    /// The struct's field that the path starts in.
    #[serde(skip)]
    pub(crate) field: &'static str,
}

impl FieldChange {
    /// A difference that is only shown, and belongs to no task.
    pub fn new(path: impl Into<String>, old: Value, new: Value) -> Self {
        Self { path: path.into(), old, new, field: "" }
    }
}

impl fmt::Display for FieldChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} → {}", self.path, Shown(&self.old), Shown(&self.new))
    }
}

/// A value as a person would write it, with control characters escaped.
pub struct Shown<'a>(pub &'a Value);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Null => f.write_str("(none)"),
            Value::String(text) if text.is_empty() || text.contains(char::is_control) => {
                write!(f, "{text:?}")
            }
            Value::String(text) => f.write_str(text),
            Value::Array(items) => write!(f, "[{}]", items.iter().map(Shown).format(", ")),
            Value::Object(map) => {
                let entry = |(key, value): (&String, _)| {
                    format!("{}: {}", key.escape_debug(), Shown(value))
                };
                write!(f, "{{{}}}", map.iter().map(entry).format(", "))
            }
            plain => write!(f, "{plain}"),
        }
    }
}

pub(crate) struct Differ<'a> {
    /// An output's value, unless this plan makes its resource anew.
    pub output: &'a dyn Fn(&Key, &str) -> Option<String>,
    pub label_keys: &'a BTreeSet<String>,
}

impl Differ<'_> {
    pub fn changes(&self, wanted: &Field, found: &Field) -> Vec<FieldChange> {
        let mut changes = Vec::new();
        if wanted.value != found.value {
            let (path, field) = (camel_case(wanted.name), wanted.name);
            self.compare(path, &wanted.value, &found.value, &mut |path, old, new| {
                changes.push(FieldChange { path, old, new, field });
            });
        }
        changes
    }

    /// A field of a resource that does not exist yet, unless there is nothing in it.
    pub fn addition(&self, wanted: &Field) -> Option<FieldChange> {
        let (path, new) = (camel_case(wanted.name), self.show(&wanted.value));
        (!is_blank(&new)).then_some(FieldChange { path, old: Value::Null, new, field: wanted.name })
    }

    fn compare(
        &self,
        path: String,
        wanted: &Value,
        found: &Value,
        report: &mut dyn FnMut(String, Value, Value),
    ) {
        match (marked(wanted), marked(found), wanted, found) {
            (Some((AUTO, _)), ..) => {}
            (Some((LABELS, Value::Object(new))), Some((LABELS, Value::Object(old))), ..) => {
                let is_ours = |key: &str| new.contains_key(key) || self.label_keys.contains(key);
                self.compare_entries(&path, new, old, &is_ours, report);
            }
            (None, None, Value::Object(new), Value::Object(old)) => {
                self.compare_entries(&path, new, old, &|_| true, report);
            }
            (None, None, Value::Array(new), Value::Array(old))
                if new.len() == old.len() && new.iter().any(is_record) =>
            {
                for (at, (new, old)) in new.iter().zip(old).enumerate() {
                    self.compare(format!("{path}[{at}]"), new, old, report);
                }
            }
            _ => {
                let (mut old, mut new) = (self.show(found), self.show(wanted));
                // A set of texts is ordered by its holes, so it is ordered again once they are filled.
                if wanted.as_array().is_some_and(|items| items.iter().all(is_text)) {
                    for items in [&mut old, &mut new].into_iter().filter_map(Value::as_array_mut) {
                        items.sort_by_cached_key(Value::to_string);
                        items.dedup();
                    }
                }
                if old != new {
                    report(path, old, new);
                }
            }
        }
    }

    fn compare_entries(
        &self,
        path: &str,
        wanted: &Map<String, Value>,
        found: &Map<String, Value>,
        is_ours: &dyn Fn(&str) -> bool,
        report: &mut dyn FnMut(String, Value, Value),
    ) {
        let keys: BTreeSet<&String> = wanted.keys().chain(found.keys()).collect();
        for key in keys.into_iter().filter(|key| is_ours(key)) {
            let [new, old] = [wanted, found].map(|map| map.get(key).unwrap_or(&Value::Null));
            if new != old {
                self.compare(format!("{path}.{key}"), new, old, report);
            }
        }
    }

    /// The value without markers, and without anything private.
    fn show(&self, value: &Value) -> Value {
        match (marked(value), value) {
            (Some((REF, Value::String(key))), _) => Key::parse(key).name().into(),
            (Some((LABELS, labels)), _) => labels.clone(),
            (Some((TEXT, Value::Array(parts))), _) => {
                parts.iter().map(|part| self.show_part(part)).collect::<String>().into()
            }
            (Some((WRITE_ONLY, inner)), _) => {
                format!("(hidden, digest {})", inner[0].as_str().unwrap_or_default()).into()
            }
            (Some(_), _) => Value::Null,
            (None, Value::Array(items)) => items.iter().map(|item| self.show(item)).collect(),
            (None, Value::Object(map)) => {
                let shown = map.iter().map(|(key, item)| (key.clone(), self.show(item)));
                Value::Object(shown.filter(|(_, item)| !item.is_null()).collect())
            }
            (None, plain) => plain.clone(),
        }
    }

    fn show_part(&self, part: &Value) -> String {
        if let Some(literal) = part.as_str() {
            return literal.to_owned();
        }
        match (part["of"][REF].as_str(), part["output"].as_str()) {
            (Some(key), Some(output)) => {
                (self.output)(&Key::parse(key), output).unwrap_or_else(|| UNKNOWN.to_owned())
            }
            _ => format!("(secret {})", part["secret"].as_str().unwrap_or_default()),
        }
    }
}

fn is_text(value: &Value) -> bool {
    matches!(marked(value), Some((TEXT, _)))
}

fn is_record(value: &Value) -> bool {
    value.is_object() && !matches!(marked(value), Some((TEXT | REF, _)))
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Plans spell fields as manifests do.
fn camel_case(snake: &str) -> String {
    let mut words = snake.trim_start_matches("r#").split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        camel.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        camel.extend(letters);
    }
    camel
}
