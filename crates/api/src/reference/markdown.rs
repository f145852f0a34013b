//! The field reference in `docs/`.

use itertools::Itertools;
use serde_json::Value;

use super::*;

const INTRODUCTION: &str = "\
# Field reference

Generated from the manifest types by `cloudup explain --output markdown`. Paths are v1alpha2's, with
v1alpha3's beside them where it differs; either is read in both versions. [manifests.md](manifests.md)
says what *no effect* and *unsupported* mean.";

pub fn markdown() -> String {
    let mut parts = vec![INTRODUCTION.to_owned()];
    for kind in Kind::ALL {
        parts.push(format!("## {kind}"));
        section(kind, "spec", &schema::of(kind)["properties"]["spec"], &mut parts);
    }
    parts.join("\n\n")
}

fn section(kind: Kind, path: &str, parent: &Value, parts: &mut Vec<String>) {
    let fields = || schema::fields(item(parent));
    let others = other_fields(kind, path, parent);
    if fields().next().is_none() && others.is_empty() {
        return;
    }
    parts.push(format!("### {kind} `{}`", as_parent(path, parent)));
    let is_kubelet = ["spec.kubelet", "spec.masterKubelet"].contains(&path);
    if is_kubelet && (kind, path) != (Kind::Cluster, "spec.kubelet") {
        return parts.push("The same fields as the Cluster's `spec.kubelet`.".into());
    }
    let row = |(name, field): (&str, &Value)| {
        let in_parent = new_spelling(kind, path).map(|new| child_path(&new, parent, name));
        let new = new_spelling(kind, &child_path(path, parent, name));
        let new = new.filter(|new| Some(new) != in_parent.as_ref());
        format!(
            "| `{name}` | {} | {}{}{} |",
            type_name(field).replace(" | ", ", "),
            if is_required(parent, name) { "Required. " } else { "" },
            description(field).replace('|', "\\|"),
            new.map(|new| format!(" v1alpha3: `{new}`.")).unwrap_or_default(),
        )
    };
    if fields().next().is_some() {
        parts.push(format!(
            "| Field | Type | Meaning |\n|---|---|---|\n{}",
            fields().map(row).join("\n")
        ));
    }
    for ((harmless, reason), alike) in &others.iter().chunk_by(|it| (it.harmless, it.reason)) {
        let name = |other: &OtherField| match other.harmless_value {
            Some(value) => format!("`{}` (unless {value})", other.name),
            None => format!("`{}`", other.name),
        };
        let treatment = if harmless { "No effect" } else { "Unsupported" };
        parts.push(format!("*{treatment}* ({reason}): {}.", alike.map(name).join(", ")));
    }
    for (name, field) in fields() {
        section(kind, &child_path(path, parent, name), field, parts);
    }
}
