//! Settings of Kubernetes's own programs.
//!
//! kops has hundreds of these, each only a new name for a flag or a configuration key, so they are
//! rows of a table rather than fields of a struct. Adding a row is all it takes to honour one.

mod tables;

use std::{borrow::Cow, collections::BTreeMap};

use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// How a setting is written in a manifest.
#[derive(Clone, Copy)]
enum Shape {
    Bool,
    Int,
    Number,
    Text,
    Time,
    List,
    Pairs,
    /// A map from feature names to true or false.
    Gates,
    /// Text such as `a<1,b=2`, which a configuration file takes as a map.
    Thresholds,
    /// Text with commas, which a configuration file takes as a list.
    Commas,
}

/// The path in a manifest, its shape, and the flag or the dotted configuration key that it sets.
/// An empty target marks a setting that the bootstrap reads by name.
type Row = (&'static str, Shape, &'static str);

type Values = BTreeMap<String, Value>;

macro_rules! components {
    ($($name:ident: $table:ident, $program:literal;)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct $name(pub Values);

        impl $name {
            /// A setting by its dotted path in the manifest.
            pub fn get(&self, path: &str) -> Option<&Value> {
                lookup(&self.0, path)
            }

            /// The settings that are command-line flags, by name without the dashes.
            pub fn flags(&self) -> BTreeMap<String, String> {
                flags(&self.0, tables::$table)
            }

            /// The settings that belong in the program's configuration file, in its shape.
            pub fn config(&self) -> Map<String, Value> {
                config(&self.0, tables::$table)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                schema(tables::$table, $program)
            }
        }
    )*};
}

components! {
    Kubelet: KUBELET, "the kubelet";
    KubeApiServer: API_SERVER, "the API server";
    KubeControllerManager: CONTROLLER_MANAGER, "the controller manager";
    KubeScheduler: SCHEDULER, "the scheduler";
    KubeProxy: PROXY, "kube-proxy";
}

impl KubeProxy {
    pub fn enabled(&self) -> bool {
        self.get("enabled") != Some(&Value::Bool(false))
    }
}

fn lookup<'a>(values: &'a Values, path: &str) -> Option<&'a Value> {
    match path.split_once('.') {
        Some((outer, inner)) => values.get(outer)?.get(inner),
        None => values.get(path),
    }
}

fn flags(values: &Values, table: &[Row]) -> BTreeMap<String, String> {
    let flag = |(path, _, target): &Row| {
        Some((target.strip_prefix("--")?.to_owned(), flag_text(lookup(values, path)?)))
    };
    table.iter().filter_map(flag).collect()
}

fn flag_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(flag_text).join(","),
        Value::Object(pairs) => pairs
            .iter()
            .map(|(key, value)| format!("{key}={}", flag_text(value)))
            .sorted()
            .join(","),
        other => other.to_string(),
    }
}

fn config(values: &Values, table: &[Row]) -> Map<String, Value> {
    let mut file = Map::new();
    for (path, shape, target) in table {
        let is_key = !target.is_empty() && !target.starts_with("--");
        if let Some(value) = lookup(values, path).filter(|_| is_key) {
            insert(&mut file, target, config_value(value, *shape));
        }
    }
    file
}

fn config_value(value: &Value, shape: Shape) -> Value {
    let parts = value.as_str().unwrap_or_default().split(',').map(str::trim);
    match (shape, value) {
        (Shape::Commas, _) => parts.filter(|part| !part.is_empty()).collect(),
        (Shape::Thresholds, _) => parts.filter_map(|part| part.split_once(['<', '='])).collect(),
        (Shape::Gates, Value::Object(gates)) => {
            gates.iter().map(|(name, on)| (name, flag_text(on) == "true")).collect()
        }
        _ => value.clone(),
    }
}

fn insert(file: &mut Map<String, Value>, key: &str, value: Value) {
    let Some((outer, inner)) = key.split_once('.') else {
        file.insert(key.into(), value);
        return;
    };
    if let Value::Object(section) = file.entry(outer).or_insert_with(|| json!({})) {
        insert(section, inner, value);
    }
}

fn schema(table: &[Row], program: &str) -> Schema {
    let mut properties = Map::new();
    for (path, shape, target) in table {
        let mut field = shape.schema();
        field["description"] = match *target {
            "" => format!("Whether {program} runs. Default: true."),
            _ => format!("Sets `{target}` of {program}."),
        }
        .into();
        if let Some((outer, _)) = path.split_once('.') {
            let section = json!({"type": "object", "description": "A group of settings."});
            properties.entry(outer).or_insert(section);
        }
        insert(&mut properties, &path.replace('.', ".properties."), field);
    }
    json_schema!({"type": "object", "properties": properties})
}

impl Shape {
    fn schema(self) -> Value {
        let text = json!({"type": "string"});
        match self {
            Self::Bool => json!({"type": "boolean"}),
            Self::Int => json!({"type": "integer"}),
            Self::Number => json!({"type": "number"}),
            Self::Text | Self::Commas => text,
            Self::Thresholds => json!({"type": "string", "format": "thresholds"}),
            Self::Time => json!({"type": "string", "format": "go-duration"}),
            Self::List => json!({"type": "array", "items": text}),
            Self::Pairs => json!({"type": "object", "additionalProperties": text}),
            Self::Gates => {
                let switch = json!({"type": "string", "enum": ["true", "false"]});
                json!({"type": "object", "additionalProperties": switch})
            }
        }
    }
}
