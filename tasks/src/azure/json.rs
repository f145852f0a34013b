//! Reads and edits resources by JSON pointer. What is absent reads as empty.

use cloudup_clouds::azure::Id;
use cloudup_engine::Auto;
use serde::Serialize;
use serde_json::{Value, json};

pub trait Json {
    fn at(&self, path: &str) -> &Value;

    /// Makes the objects on the way. `None` removes the field.
    fn set(&mut self, path: &str, value: impl Serialize);

    /// Changes the entry of a list whose `key` has this value, after adding it if need be.
    fn edit_entry(&mut self, list: &str, key: &str, value: &str, edit: impl FnOnce(&mut Value));

    fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    fn string(&self, path: &str) -> Option<String> {
        Some(self.text(path).to_owned()).filter(|text| !text.is_empty())
    }

    fn number(&self, path: &str) -> Option<u32> {
        self.at(path).as_u64()?.try_into().ok()
    }

    fn is_on(&self, path: &str) -> bool {
        self.at(path).as_bool().unwrap_or_default()
    }

    fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    fn strings(&self, path: &str) -> impl Iterator<Item = String> {
        self.items(path).iter().filter_map(|item| item.string(""))
    }

    /// The id of the resource or the reference at `path`.
    fn id(&self, path: &str) -> Option<Id> {
        self.at(path).string("/id").map(Id::new)
    }

    fn ids(&self, path: &str) -> impl Iterator<Item = Id> {
        self.items(path).iter().filter_map(|item| item.id(""))
    }

    fn entry(&self, list: &str, name: &str) -> &Value {
        let is_named = |entry: &&Value| entry.text("/name").eq_ignore_ascii_case(name);
        self.items(list).iter().find(is_named).unwrap_or(&Value::Null)
    }

    /// Leaves out a switch that was never on, since some need a registered feature even to be off.
    fn switch(&mut self, path: &str, is_on: bool) {
        if is_on || self.is_on(path) {
            self.set(path, is_on);
        }
    }

    /// Drops the fields that only Azure writes, at any depth.
    fn without(&self, fields: &[&str]) -> Value {
        match self.at("") {
            Value::Array(items) => items.iter().map(|item| item.without(fields)).collect(),
            Value::Object(all) => {
                let kept = all.iter().filter(|(name, _)| !fields.contains(&name.as_str()));
                let copy = |(name, value): (&String, &Value)| match name.as_str() {
                    // Their keys are the user's own words.
                    "tags" | "settings" => (name.clone(), value.clone()),
                    _ => (name.clone(), value.without(fields)),
                };
                Value::Object(kept.map(copy).collect())
            }
            plain => plain.clone(),
        }
    }
}

impl Json for Value {
    fn at(&self, path: &str) -> &Value {
        self.pointer(path).unwrap_or(&Value::Null)
    }

    fn set(&mut self, path: &str, value: impl Serialize) {
        let Some((parent, name)) = path.rsplit_once('/') else { return };
        let value = json!(value);
        if !value.is_null() && !self.at(parent).is_object() {
            self.set(parent, json!({}));
        }
        match self.pointer_mut(parent).and_then(Value::as_object_mut) {
            Some(fields) if value.is_null() => drop(fields.remove(name)),
            Some(fields) => drop(fields.insert(name.to_owned(), value)),
            None => {}
        }
    }

    fn edit_entry(&mut self, list: &str, key: &str, value: &str, edit: impl FnOnce(&mut Value)) {
        let mut entries = self.items(list).to_vec();
        let is_it = |entry: &Value| entry[key].text("").eq_ignore_ascii_case(value);
        if !entries.iter().any(is_it) {
            entries.push(json!({key: value}));
        }
        if let Some(entry) = entries.iter_mut().find(|entry| is_it(entry)) {
            edit(entry);
        }
        self.set(list, entries);
    }
}

pub fn link(id: &Id) -> Value {
    json!({"id": id.as_str()})
}

/// Leaves Azure's choice in place.
pub fn choose(value: &mut Value, path: &str, choice: &Auto<impl Serialize>) {
    if let Auto::Is(chosen) = choice {
        value.set(path, chosen);
    }
}
