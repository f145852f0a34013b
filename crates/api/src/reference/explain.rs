//! One field and what is under it, as text for a terminal.

use itertools::Itertools;
use serde_json::Value;

use super::*;
use crate::{
    Place, Problem,
    spelling::{nearest, same_word},
    versions::canonical_path,
};

/// Explains a path such as `instancegroup.spec.gce`, in either version's spelling.
pub fn explain(subject: &str, recursive: bool) -> Result<String, Problem> {
    let (kind, rest) = subject.split_once('.').unwrap_or((subject, ""));
    let kind = kind_named(kind)?;
    let rest = canonical_path(kind, &kops_fields::without_indexes(rest).replace("[]", ""));
    let (mut path, mut field) = (String::new(), schema::of(kind));
    for name in rest.split('.').filter(|name| !name.is_empty()) {
        let others = other_fields(kind, &path, field);
        let honoured = || schema::fields(item(field));
        if let Some((name, child)) = honoured().find(|(it, _)| same_word(it, name)) {
            (path, field) = (child_path(&path, field, name), child);
        } else if let Some(other) = others.iter().find(|other| same_word(other.name, name)) {
            let path = child_path(&path, field, other.name);
            return Ok(format!("{kind}.{path}\n\n  {}", other.description()));
        } else if let Some(moved) = moved_under(kind, &rest) {
            return Ok(moved);
        } else {
            let known = honoured().map(|(name, _)| name).chain(others.iter().map(|it| it.name));
            let parent = schema::join(&kind.as_str().to_lowercase(), &path).replace("[]", "");
            let parent = parent.trim_end_matches('.');
            let help = match nearest(name, known) {
                Some(meant) => format!("did you mean {parent}.{meant}?"),
                None => format!("`cloudup explain {parent}` lists the fields"),
            };
            return Err(refusal(format!("{parent} has no field {name:?}"), help));
        }
    }
    Ok(describe(kind, &path, field, recursive))
}

fn refusal(message: String, help: impl Into<String>) -> Problem {
    Problem::new(Place::default(), "", message).help(help)
}

fn kind_named(name: &str) -> Result<Kind, Problem> {
    let singular = name.strip_suffix('s').unwrap_or(name);
    let short = (singular == "ig").then_some(Kind::InstanceGroup);
    short.or_else(|| Kind::named(singular)).ok_or_else(|| {
        let help = "start with cluster, instancegroup or sshcredential, as in cluster.spec.api";
        refusal(format!("unknown kind {name:?}"), help)
    })
}

/// Explains a map that only v1alpha3 has, such as `spec.rootVolume`.
fn moved_under(kind: Kind, path: &str) -> Option<String> {
    let prefix = format!("{}.", path.strip_prefix("spec.")?);
    let moves = crate::versions::moves(kind).iter();
    let lines = moves
        .filter_map(|(old, new)| Some(format!("  {}: see spec.{old}", new.strip_prefix(&prefix)?)))
        .join("\n");
    (!lines.is_empty()).then(|| format!("{kind}.{path} <object>\n\nFields:\n{lines}"))
}

fn describe(kind: Kind, path: &str, field: &Value, recursive: bool) -> String {
    let title = schema::join(kind.as_str(), path);
    let mut lines = vec![format!("{} <{}>", title.trim_end_matches('.'), type_name(field))];
    lines.extend(new_spelling(kind, path).map(|new| format!("In v1alpha3: {new}")));
    lines.push(format!("\n{}", wrapped(description(field), "  ")));
    if schema::fields(item(field)).next().is_some() {
        lines.push("\nFields:".into());
        list_fields(field, "  ", recursive, &mut lines);
    }
    let others = other_fields(kind, path, field);
    for (harmless, title) in [(true, "with no effect"), (false, "that are unsupported")] {
        let names = others.iter().filter(|it| it.harmless == harmless).map(|it| it.name).join(", ");
        if !names.is_empty() {
            lines.push(format!("\nkops fields {title}:\n{}", wrapped(&names, "  ")));
        }
    }
    lines.join("\n")
}

fn list_fields(parent: &Value, indent: &str, recursive: bool, lines: &mut Vec<String>) {
    for (name, field) in schema::fields(item(parent)) {
        let required = if is_required(parent, name) { " required" } else { "" };
        lines.push(format!("{indent}{name} <{}>{required}", type_name(field)));
        if recursive {
            list_fields(field, &format!("{indent}  "), recursive, lines);
        } else {
            lines.push(wrapped(description(field), "      "));
        }
    }
}

fn wrapped(text: &str, indent: &str) -> String {
    const WIDTH: usize = 80;
    let words = text.split_whitespace().map(str::to_owned);
    let lines = words.coalesce(|line, word| match indent.len() + line.len() + word.len() < WIDTH {
        true => Ok(format!("{line} {word}")),
        false => Err((line, word)),
    });
    lines.map(|line| format!("{indent}{line}")).join("\n")
}
