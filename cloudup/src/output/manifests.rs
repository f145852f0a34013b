//! Manifests as YAML or JSON.

use anyhow::Result;
use clap::ValueEnum;
use cloudup_workflows::listing::Entry;
use itertools::Itertools;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Syntax {
    Yaml,
    Json,
}

/// As in kops, the JSON of one manifest is an object, and that of any other number is a list.
pub fn print(entries: &[&Entry], syntax: Syntax) -> Result<()> {
    match (syntax, entries) {
        (Syntax::Json, [one]) => super::json(&one.value),
        (Syntax::Json, all) => super::json(&all.iter().map(|entry| &entry.value).collect_vec()),
        (Syntax::Yaml, all) => {
            let text = |entry: &&Entry| {
                format!("{}\n", entry.yaml.strip_suffix('\n').unwrap_or(&entry.yaml))
            };
            let all = all.iter().map(text).join("---\n");
            super::result(all.strip_suffix('\n').unwrap_or(&all))
        }
    }
}

pub fn print_value(value: &impl serde::Serialize, syntax: Syntax) -> Result<()> {
    match syntax {
        Syntax::Json => super::json(value),
        Syntax::Yaml => super::result(serde_saphyr::to_string(value)?.trim_end()),
    }
}
