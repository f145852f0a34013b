//! The JSON Schema for editors: every field that cloudup reads, in both versions' spellings.

use serde_json::{Value, json};

use super::*;
use crate::{Cloud, versions};

pub fn json_schema() -> Value {
    let kinds = Kind::ALL.map(|kind| {
        let is_kind =
            json!({"properties": {"kind": {"const": kind.as_str()}}, "required": ["kind"]});
        json!({"if": is_kind, "then": document(kind)})
    });
    let mut schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "cloudup manifest",
        "type": "object",
        "required": ["apiVersion", "kind"],
        "properties": {"kind": {"enum": Kind::ALL.map(Kind::as_str)}},
        "allOf": kinds,
    });
    schema.sort_all_objects();
    schema
}

fn document(kind: Kind) -> Value {
    let mut root = schema::of(kind).clone();
    complete(kind, "", &mut root);
    root["patternProperties"] = json!({"^x-": {}});
    let spec = &mut root["properties"]["spec"];
    for (old, new) in versions::moves(kind) {
        let field = slot(&mut spec.clone(), old).take();
        *slot(spec, new) = if field.is_null() { json!({}) } else { field };
    }
    if kind == Kind::Cluster {
        // v1alpha3 has its subnets under `networking`, and a map of clouds.
        spec["required"] = json!(["cloudProvider", "kubernetesVersion"]);
        *slot(spec, "cloudProvider.linode") = json!({"type": "object"});
        *slot(spec, "cloudProvider.default") = json!({
            "description": "With several clouds, the cluster's own.",
            "enum": Cloud::ALL,
        });
        let clouds = slot(spec, "cloudProvider");
        let map = json!({"type": "object", "properties": clouds["properties"]});
        *clouds = json!({"description": description(clouds), "anyOf": [{"enum": Cloud::ALL}, map]});
    }
    root
}

/// Adds kops's other fields, closes each object, and drops the keywords that only cloudup knows.
fn complete(kind: Kind, path: &str, field: &mut Value) {
    let (others, parent) = (other_fields(kind, path, field), as_parent(path, field));
    let Value::Object(keywords) = field else { return };
    if keywords.contains_key("x-kubernetes-int-or-string") {
        keywords.insert("type".into(), json!(["integer", "string"]));
    }
    keywords.retain(|key, _| !key.starts_with("x-") && key != "format");
    if let Some(items) = field.get_mut("items") {
        return complete(kind, &parent, items);
    }
    if field["type"] != "object" || field.get("additionalProperties").is_some() {
        return;
    }
    for (name, child) in field["properties"].as_object_mut().into_iter().flatten() {
        complete(kind, &schema::join(&parent, name), child);
    }
    for other in others {
        field["properties"][other.name] =
            json!({"description": other.description(), "deprecated": !other.harmless});
    }
    if field["properties"].is_null() {
        field["properties"] = json!({});
    }
    field["additionalProperties"] = false.into();
}

/// The place of a path's schema, which is made if it is missing.
fn slot<'a>(schema: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(schema, |parent, name| match name.strip_suffix("[]") {
        Some(list) => &mut parent["properties"][list]["items"],
        None => &mut parent["properties"][name],
    })
}
