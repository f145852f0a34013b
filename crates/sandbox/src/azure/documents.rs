//! Reading and editing JSON that a client sent, which may have any shape.

use serde_json::{Value, json};

pub fn at<'a>(value: &'a Value, path: &str) -> &'a Value {
    value.pointer(path).unwrap_or(&Value::Null)
}

pub fn text<'a>(value: &'a Value, path: &str) -> &'a str {
    at(value, path).as_str().unwrap_or_default()
}

/// The id at `path`, as a key of the store.
pub fn key(value: &Value, path: &str) -> String {
    text(value, path).to_lowercase()
}

pub fn items<'a>(value: &'a Value, path: &str) -> &'a [Value] {
    at(value, path).as_array().map_or(&[], Vec::as_slice)
}

pub fn items_mut<'a>(value: &'a mut Value, path: &str) -> &'a mut [Value] {
    value.pointer_mut(path).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// Makes the objects on the way.
pub fn set(value: &mut Value, path: &str, new: Value) {
    let slot = path.split('/').skip(1).fold(value, |value, name| {
        if !value.is_object() {
            *value = json!({});
        }
        &mut value[name]
    });
    *slot = new;
}

pub fn set_default(value: &mut Value, path: &str, default: Value) {
    if at(value, path).is_null() {
        set(value, path, default);
    }
}

pub fn take(value: &mut Value, path: &str) -> Option<Value> {
    let (parent, name) = path.rsplit_once('/')?;
    value.pointer_mut(parent)?.as_object_mut()?.remove(name)
}

/// JSON merge patch.
pub fn merge(value: &mut Value, patch: &Value) {
    match (value.as_object_mut(), patch.as_object()) {
        (Some(fields), Some(changes)) => {
            for (name, change) in changes {
                if change.is_null() {
                    fields.remove(name);
                } else {
                    merge(fields.entry(name).or_insert(Value::Null), change);
                }
            }
        }
        _ => *value = patch.clone(),
    }
}

/// The keys of the other resources and their children that a resource refers to.
pub fn references(resource: &Value) -> Vec<String> {
    fn collect(value: &Value, into: &mut Vec<String>) {
        match value {
            Value::Object(fields) => {
                into.extend(fields.get("id").and_then(Value::as_str).map(str::to_lowercase));
                fields.values().for_each(|field| collect(field, into));
            }
            Value::Array(items) => items.iter().for_each(|item| collect(item, into)),
            _ => {}
        }
    }
    let (mut all, own) = (Vec::new(), key(resource, "/id"));
    collect(&resource["properties"], &mut all);
    all.retain(|id| !super::route::is_within(id, &own));
    all
}
