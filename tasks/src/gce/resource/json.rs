//! Reads and writes values in Compute Engine's JSON.

use std::{
    collections::{BTreeMap, BTreeSet},
    str::FromStr,
};

use cloudup_clouds::gce::{entries, text};
use cloudup_engine::Labels;
use serde_json::Value;

use crate::gce::{LABEL_PREFIX, mark::Mark};

pub(in crate::gce) fn mark_of(item: &Value) -> Mark {
    Mark::read(text(&item["description"]))
}

/// The name at the end of a link.
pub(in crate::gce) fn last(link: &Value) -> &str {
    text(link).rsplit('/').next().unwrap_or_default()
}

pub(in crate::gce) fn optional_text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub(in crate::gce) fn strings(list: &Value) -> BTreeSet<String> {
    entries(list).map(|entry| text(entry).to_owned()).collect()
}

/// Google writes 64-bit numbers as strings, and smaller ones as numbers.
pub(in crate::gce) fn number<N: FromStr>(value: &Value) -> Option<N> {
    value.as_str().map_or_else(|| value.to_string().parse().ok(), |text| text.parse().ok())
}

pub(in crate::gce) fn labels(item: &Value) -> Labels {
    let labels = item["labels"].as_object().into_iter().flatten();
    Labels(labels.map(|(key, value)| (key.clone(), text(value).to_owned())).collect())
}

pub(in crate::gce) fn users_labels(item: &Value) -> BTreeMap<String, String> {
    labels(item).0.into_iter().filter(|(key, _)| !key.starts_with(LABEL_PREFIX)).collect()
}

/// An object with the fields of both.
pub(in crate::gce) fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}

/// Leaves out nulls and empty collections, which some of Google's checks count as set.
pub(in crate::gce) fn compact(value: Value) -> Value {
    let is_blank = |value: &Value| match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    };
    match value {
        Value::Array(items) => items.into_iter().map(compact).collect(),
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(key, value)| (key, compact(value)));
            Value::Object(fields.filter(|(_, value)| !is_blank(value)).collect())
        }
        plain => plain,
    }
}
