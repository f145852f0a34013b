//! Reading and editing JSON that a client sent, whatever its shape.

use std::hash::Hash;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Map, Value};

use crate::faults::hash;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn list_mut<'a>(object: &'a mut Value, key: &str) -> &'a mut [Value] {
    object.get_mut(key).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// Google reads a number from a string too.
pub fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

pub fn set(object: &mut Value, key: &str, value: impl Into<Value>) {
    let value = value.into();
    match object {
        Value::Object(fields) if value.is_null() => drop(fields.remove(key)),
        Value::Object(fields) => drop(fields.insert(key.to_owned(), value)),
        _ => *object = Value::Object(Map::from_iter([(key.to_owned(), value)])),
    }
}

pub fn take(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.remove(key)).unwrap_or_default()
}

/// JSON merge patch: objects merge, null removes, and anything else replaces.
pub fn merge(target: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else {
        *target = patch;
        return;
    };
    if !target.is_object() {
        *target = Map::new().into();
    }
    for (key, value) in fields {
        let mut merged = take(target, &key);
        merge(&mut merged, value);
        set(target, &key, merged);
    }
}

/// Adds the defaults that the target lacks.
pub fn fill(target: &mut Value, mut defaults: Value) {
    if !target.is_null() {
        merge(&mut defaults, target.take());
    }
    *target = defaults;
}

/// Drops nulls and empty lists, which Google never sends back.
pub fn prune(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            prune(field);
            !field.is_null() && !field.as_array().is_some_and(Vec::is_empty)
        }),
        // Terraform's provider sends `"nodeAffinities": [null]`, and crashes if that comes back.
        Value::Array(items) => items.retain_mut(|item| {
            prune(item);
            !item.is_null()
        }),
        _ => {}
    }
}

/// Visits the values at a dotted path, looking into every list on the way.
pub fn visit<E>(
    value: &mut Value,
    path: &str,
    action: &mut impl FnMut(&mut Value) -> Result<(), E>,
) -> Result<(), E> {
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| visit(item, path, action)),
        _ if path.is_empty() => action(value),
        _ => {
            let (key, rest) = path.split_once('.').unwrap_or((path, ""));
            value.get_mut(key).map_or(Ok(()), |field| visit(field, rest, action))
        }
    }
}

/// The values at a dotted path, looking into every list on the way.
pub fn find<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(|item| find(item, path)).collect(),
        _ if path.is_empty() => vec![value],
        _ => {
            let (key, rest) = path.split_once('.').unwrap_or((path, ""));
            find(&value[key], rest)
        }
    }
}

pub fn fingerprint(of: impl Hash) -> String {
    STANDARD.encode(hash(of).to_be_bytes())
}
