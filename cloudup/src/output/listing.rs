//! The choice between a table for people, and YAML or JSON for programs.

use std::ops::Range;

use anyhow::Result;
use clap::ValueEnum;
use comfy_table::{Table, presets};
use itertools::Itertools;

use super::{fit, manifests::Syntax, printable};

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
    let rows = rows.into_iter().map(|row| row.map(cell));
    let rows = [header.map(str::to_owned)].into_iter().chain(rows).collect_vec();
    let mut widths = [0; N];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = console::measure_text_width(cell).max(*width);
        }
    }
    let part = |band: Range<usize>| {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).add_rows(rows.iter().map(|row| {
            row.first().into_iter().chain(row.iter().take(band.end).skip(band.start)).collect_vec()
        }));
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, fit::COLUMN_GAP)));
        table.trim_fmt()
    };
    super::result(fit::bands(&widths, fit::width()).into_iter().map(part).join("\n\n"))
}
