//! Describes the fields to people and to editors, from the same schema that reads them.

mod editor;
mod explain;
mod markdown;

pub use editor::json_schema;
pub use explain::explain;
use itertools::Itertools;
pub use markdown::markdown;
use serde_json::Value;

use crate::{ApiVersion, Kind, kops_fields, schema};

/// A field's type in a few words.
fn type_name(field: &Value) -> String {
    if let Some(choices) = field["enum"].as_array() {
        return choices.iter().filter_map(Value::as_str).join(" | ");
    }
    match (field["type"].as_str(), field["format"].as_str()) {
        (Some("array"), _) => format!("list of {}", type_name(&field["items"])),
        (Some("object"), _) => match field.get("additionalProperties") {
            Some(values) => format!("map of {}", type_name(values)),
            None => "object".into(),
        },
        (Some("string"), Some("cidr")) => "CIDR".into(),
        (Some("string"), Some("go-duration")) => "duration".into(),
        (Some(name), _) => name.into(),
        (None, _) => "integer or percentage".into(),
    }
}

fn description(field: &Value) -> &str {
    field["description"].as_str().unwrap_or_default()
}

/// The schema of a list's items, or else the field's own.
fn item(field: &Value) -> &Value {
    field.get("items").unwrap_or(field)
}

fn is_required(parent: &Value, name: &str) -> bool {
    item(parent)["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name))
}

/// v1alpha3's path for a field, where it differs.
fn new_spelling(kind: Kind, path: &str) -> Option<String> {
    Some(ApiVersion::V1Alpha3.spell(kind, path)).filter(|new| new != path)
}

/// A kops field that is not in cloudup's types.
struct OtherField {
    name: &'static str,
    harmless: bool,
    /// The value at which it has no effect.
    harmless_value: Option<&'static str>,
    reason: &'static str,
}

impl OtherField {
    fn description(&self) -> String {
        match (self.harmless, self.harmless_value) {
            (true, _) => format!("No effect: {}.", self.reason),
            (_, Some(value)) => format!("Unsupported, unless it is {value}: {}.", self.reason),
            (_, None) => format!("Unsupported: {}.", self.reason),
        }
    }
}

/// The kops fields beside the honoured ones of the field at `path`.
fn other_fields(kind: Kind, path: &str, field: &Value) -> Vec<OtherField> {
    let entries = kops_fields::entries(kind, &as_parent(path, field));
    let fields = entries.flat_map(|entry| {
        entry.fields().map(|(name, harmless_value)| OtherField {
            name,
            harmless: entry.harmless,
            harmless_value,
            reason: entry.reason,
        })
    });
    fields.collect()
}

fn as_parent(path: &str, field: &Value) -> String {
    if field.get("items").is_some() { format!("{path}[]") } else { path.to_owned() }
}

fn child_path(path: &str, field: &Value, name: &str) -> String {
    schema::join(&as_parent(path, field), name)
}
