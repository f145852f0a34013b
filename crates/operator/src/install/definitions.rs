//! The CustomResourceDefinitions, from the resources' types and the manifests' schema.

use anyhow::{Context, Result};
use cloudup_api::{Kind, schema};
use kube::CustomResourceExt;
use serde_json::{Map, Value};

use crate::resources::{Cluster, InstanceGroup, Machine};

const SPEC_FIELDS: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";

pub fn all() -> Result<Vec<Value>> {
    Ok(vec![
        with_manifest::<Cluster>(Kind::Cluster)?,
        with_manifest::<InstanceGroup>(Kind::InstanceGroup)?,
        serde_json::to_value(Machine::crd())?,
    ])
}

fn with_manifest<K: CustomResourceExt>(kind: Kind) -> Result<Value> {
    let mut definition = serde_json::to_value(K::crd())?;
    let fields = definition.pointer_mut(SPEC_FIELDS).and_then(Value::as_object_mut);
    let manifest = &schema::of(kind)["properties"]["spec"]["properties"];
    fields.context("the definition has no spec")?.extend(structural_fields(manifest));
    Ok(definition)
}

fn structural_fields(fields: &Value) -> Map<String, Value> {
    let fields = fields.as_object().into_iter().flatten();
    fields.map(|(name, field)| (name.clone(), structural(field))).collect()
}

/// Keeps the shape and the descriptions, and leaves judging to the manifests' own reader. Unknown
/// fields are kept too, so that they are reported and not silently dropped.
fn structural(schema: &Value) -> Value {
    let mut kept = Map::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let value = match keyword.as_str() {
            "type" | "description" | "x-kubernetes-int-or-string" => value.clone(),
            "properties" => structural_fields(value).into(),
            "items" | "additionalProperties" if value.is_object() => structural(value),
            _ => continue,
        };
        kept.insert(keyword.clone(), value);
    }
    let is_free = !kept.contains_key("type") && !kept.contains_key("x-kubernetes-int-or-string");
    if is_free || (schema["type"] == "object" && !kept.contains_key("additionalProperties")) {
        kept.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
    kept.into()
}
