//! `--set` and `--unset`: changes to single fields that leave the rest of the text alone.

use serde_json::Value;
use yaml_edit::{YamlFile, YamlValue, path::YamlPath};

use crate::{Document, Problem, schema, versions::canonical_path, yaml::after_prefix};

/// A field, as the editor and the schema know it.
struct Field {
    /// In the document's own version, with the dots inside a map's key escaped.
    path: String,
    /// Null for a field that the schema lacks. Parsing the result then says what is wrong.
    schema: &'static Value,
}

impl Document {
    /// The document's text with each of `unset` removed, then each `path=value` of `set` set.
    /// Paths may be in either version's spelling. A list is replaced by a comma-separated value.
    pub fn changed(&self, set: &[String], unset: &[String]) -> Result<String, Problem> {
        let refusal = |path: &str, why: String| {
            let message = format!("cannot change this field: {why}");
            Problem::new(self.origin.place(path), path, message).help("change it in the editor")
        };
        let file: Result<YamlFile, _> = self.text.parse();
        let file = file.map_err(|error| refusal("", error.to_string()))?;
        let root = file.document().ok_or_else(|| refusal("", "it is empty".into()))?;
        for path in unset {
            let field = self.field(path)?;
            if root.try_get_path(&field.path).is_ok() {
                root.try_remove_path(&field.path).map_err(|it| refusal(path, it.to_string()))?;
            } else if field.schema.is_null() {
                return Err(malformed(path, "unknown field"));
            }
        }
        for assignment in set {
            let (path, text) = assignment
                .split_once('=')
                .ok_or_else(|| malformed(assignment, "this has no value"))?;
            let mut field = self.field(path)?;
            let mut text = text;
            // kops also writes an entry of a map as `spec.nodeLabels=key=value`.
            if let (Some(_), Some((key, value))) =
                (field.schema.get("additionalProperties"), text.split_once('='))
            {
                (field, text) = (self.field(&format!("{path}.{key}"))?, value);
            }
            root.try_set_path(&field.path, typed(text, field.schema))
                .map_err(|error| refusal(path, error.to_string()))?;
        }
        Ok(file.to_string())
    }

    fn field(&self, given: &str) -> Result<Field, Problem> {
        let path = given.strip_prefix("cluster.").unwrap_or(given);
        if after_prefix(path, "spec").or(after_prefix(path, "metadata")).is_none() {
            return Err(malformed(given, "a path starts with `spec.` or `metadata.`"));
        }
        let path = canonical_path(self.kind, path);
        let (mut schema, mut rest, mut key) = (schema::of(self.kind), path.as_str(), "");
        while !rest.is_empty() {
            if let Some(values) = schema.get("additionalProperties") {
                (schema, key) = (values, rest);
                break;
            }
            let (part, after) = rest.split_once('.').unwrap_or((rest, ""));
            let name = part.split('[').next().unwrap_or(part);
            // The editor overflows on the largest numbers.
            let is_index =
                |it: &str| it.strip_suffix(']').is_some_and(|it| it.parse::<u16>().is_ok());
            if !part.split('[').skip(1).all(is_index) {
                return Err(malformed(given, "a place in a list is written as in `[0]`"));
            }
            schema = &schema["properties"][name];
            schema = if name == part { schema } else { &schema["items"] };
            rest = after;
        }
        let parent = path.strip_suffix(key).unwrap_or(&path).trim_end_matches('.');
        let mut path = self.version().spell(self.kind, parent);
        if !key.is_empty() {
            let escape =
                |c: char| if ".[]\\".contains(c) { format!("\\{c}") } else { c.to_string() };
            path = format!("{path}.{}", key.chars().map(escape).collect::<String>());
        }
        Ok(Field { path, schema })
    }
}

fn malformed(path: &str, message: &str) -> Problem {
    Problem::new(Default::default(), path, message).help(
        "write `--set spec.minSize=3` or `--unset spec.taints`; `cloudup explain` lists the fields",
    )
}

fn typed(text: &str, schema: &Value) -> YamlValue {
    let number = text.parse::<i64>().ok().filter(|number| number.to_string() == text);
    match (schema["type"].as_str(), number, text.parse::<bool>()) {
        (Some("array"), ..) => {
            let items = text.split(',').filter(|item| !item.is_empty());
            YamlValue::Sequence(items.map(|item| typed(item, &schema["items"])).collect())
        }
        (Some("object"), ..) if matches!(text, "" | "{}") => YamlValue::Mapping(Default::default()),
        (Some("string"), ..) => text.into(),
        (_, Some(number), _) => number.into(),
        (_, _, Ok(flag)) => flag.into(),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::*;

    const GROUP: &str = "# Spot machines.
apiVersion: kops.k8s.io/v1alpha3
kind: InstanceGroup
metadata:
  name: nodes
spec:
  role: Node
  minSize: 1 # never fewer
  taints:
  - a=b:NoSchedule
";

    fn changed(set: &[&str], unset: &[&str]) -> Result<Document, Problems> {
        let owned = |list: &[&str]| list.iter().map(ToString::to_string).collect::<Vec<_>>();
        let read = |text| parse(&[Source::new("group", text)]).map(|mut all| all.remove(0));
        read(read(GROUP.to_owned())?.changed(&owned(set), &owned(unset))?)
    }

    #[test]
    fn setting_a_field_keeps_the_comments() {
        let text = changed(&["spec.minSize=3"], &[]).unwrap().text;
        assert_eq!(text, GROUP.replace("minSize: 1", "minSize: 3"));
    }

    #[test]
    fn values_take_the_shape_of_their_field() {
        let set = [
            "spec.rootVolumeSize=50",
            "spec.zones=a,b",
            "spec.nodeLabels.example.com/tier=1.30",
            "spec.nodeLabels=note=x: y # z",
            "spec.autoscale=false",
        ];
        let document = changed(&set, &["spec.taints", "spec.image"]).unwrap();
        let expected = json!({
            "role": "Node", "minSize": 1, "rootVolume": {"size": 50}, "zones": ["a", "b"],
            "nodeLabels": {"example.com/tier": "1.30", "note": "x: y # z"}, "autoscale": false,
        });
        assert_eq!(document.to_value(ApiVersion::V1Alpha3)["spec"], expected);
    }

    #[test]
    fn a_misspelt_path_is_an_error() {
        let error = changed(&["spec.minsize=3"], &[]).unwrap_err().to_string();
        assert!(error.contains("did you mean spec.minSize?"), "{error}");
        assert!(changed(&[], &["spec.tainst"]).is_err());
        assert!(changed(&["spec.minSize"], &[]).is_err());
        assert!(changed(&["spec.taints[18446744073709551615]=a"], &[]).is_err());
    }
}
