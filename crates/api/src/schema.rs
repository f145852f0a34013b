//! The JSON Schema of each kind. It both reads manifests and describes them.

use std::sync::LazyLock;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{ClusterSpec, GroupSpec, Kind, SshCredentialSpec};

/// The schema of a whole v1alpha2 document, holding only the fields that are honoured.
pub fn of(kind: Kind) -> &'static Value {
    static CLUSTER: LazyLock<Value> = LazyLock::new(|| document::<ClusterSpec>(Kind::Cluster));
    static GROUP: LazyLock<Value> = LazyLock::new(|| document::<GroupSpec>(Kind::InstanceGroup));
    static KEY: LazyLock<Value> =
        LazyLock::new(|| document::<SshCredentialSpec>(Kind::SshCredential));
    match kind {
        Kind::Cluster => &CLUSTER,
        Kind::InstanceGroup => &GROUP,
        Kind::SshCredential => &KEY,
    }
}

fn document<T: JsonSchema>(kind: Kind) -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut spec = settings.into_generator().subschema_for::<T>().to_value();
    tidy(&mut spec);
    let mut metadata = json!({
        "type": "object",
        "description": "What the document is called.",
        "properties": {
            "name": {"type": "string", "description": "The name."},
            "labels": {
                "type": "object",
                "description": "`kops.k8s.io/cluster` names the cluster that a group or a key belongs to.",
                "additionalProperties": {"type": "string"},
            },
        },
    });
    let mut required = vec!["apiVersion", "kind", "spec"];
    if kind != Kind::SshCredential {
        metadata["required"] = json!(["name"]);
        required.push("metadata");
    }
    json!({
        "type": "object",
        "description": spec["description"],
        "required": required,
        "properties": {
            "apiVersion": {
                "type": "string",
                "description": "`kops.k8s.io/v1alpha2` or `kops.k8s.io/v1alpha3`.",
            },
            "kind": {"type": "string", "enum": [kind.as_str()], "description": "What the document describes."},
            "metadata": metadata,
            "spec": spec,
        },
    })
}

/// A null always counts as an absent field, so it is left out of each field's type.
fn tidy(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    if let Some(Value::Array(choices)) = keywords.remove("anyOf")
        && let Some(Value::Object(first)) = choices.into_iter().next()
    {
        first.into_iter().for_each(|(key, value)| _ = keywords.entry(key).or_insert(value));
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("type", value @ Value::Array(_)) => *value = value[0].clone(),
            ("enum", Value::Array(values)) => values.retain(|value| !value.is_null()),
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(tidy),
            ("items" | "additionalProperties", inner) => tidy(inner),
            _ => {}
        }
    }
}

/// An object's fields, by name.
pub(crate) fn fields(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, field)| (name.as_str(), field))
}

/// Every field under a schema with its path, parents first. Lists add `[]` to their fields' paths.
pub(crate) fn all_fields<'a>(schema: &'a Value, path: &str) -> Vec<(String, &'a Value)> {
    if let Some(items) = schema.get("items") {
        return all_fields(items, &format!("{path}[]"));
    }
    let mut found = Vec::new();
    for (name, field) in fields(schema) {
        let path = join(path, name);
        let inner = all_fields(field, &path);
        found.push((path, field));
        found.extend(inner);
    }
    found
}

pub(crate) fn join(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}
