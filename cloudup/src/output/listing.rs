//! The choice between a table for people, and YAML or JSON for programs.

use anyhow::Result;
use clap::ValueEnum;
use comfy_table::{Table, presets};

use super::{manifests::Syntax, printable};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Table,
    Yaml,
    Json,
}

impl Format {
    pub fn syntax(self) -> Option<Syntax> {
        match self {
            Self::Table => None,
            Self::Yaml => Some(Syntax::Yaml),
            Self::Json => Some(Syntax::Json),
        }
    }
}

/// An empty cell shows `-`, so that `awk` counts the columns right.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    let cell = |text: String| {
        if text.is_empty() { "-".to_owned() } else { printable(text).replace('\n', " ") }
    };
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header)
        .add_rows(rows.into_iter().map(|row| row.map(cell)));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    super::result(table.trim_fmt())
}
