//! Results go to standard output; progress, warnings and errors to standard error.

mod fit;
mod fold;
pub mod hint;
pub mod listing;
pub mod log;
pub mod manifests;
mod markdown;
pub mod narrator;
pub mod plan;
mod preview;
pub mod progress;
pub mod roll;
mod stale;
mod totals;

use std::{
    fmt::Display,
    io::{ErrorKind, Write, stderr, stdout},
};

use anyhow::{Context, Result};
use console::style;

/// Prints a result. A reader that has gone away must not stop an apply half way.
pub fn result(text: impl Display) -> Result<()> {
    match writeln!(stdout().lock(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    let mut text = serde_json::to_string_pretty(value)?;
    // JSON allows these control characters in strings, but terminals obey them.
    while let Some(control) = text.chars().find(|c| ('\u{7f}'..='\u{9f}').contains(c)) {
        text = text.replace(control, &format!("\\u{:04x}", u32::from(control)));
    }
    result(text)
}

pub fn note(text: impl Display) {
    // There is nowhere left to report a failure to write here.
    let _ = writeln!(stderr().lock(), "{}", hint::on_help_lines(&text.to_string()));
}

/// A note that ends with a command, on a line of its own.
pub fn next_step(text: impl Display, arguments: &str) {
    note(format_args!("{text}:\n  {}", hint::command(arguments)));
}

pub fn warning(text: impl Display) {
    note(format_args!("{} {}", style("warning:").for_stderr().yellow().bold(), printable(text)));
}

pub fn error(error: &anyhow::Error) {
    let text = printable(format_args!("{error:#}"));
    note(format_args!("{} {text}", style("error:").for_stderr().red().bold()));
}

/// Text from a user or a cloud, made unable to drive the terminal.
pub fn printable(text: impl Display) -> String {
    let harmless = |c: char| if c.is_control() && c != '\n' { '\u{fffd}' } else { c };
    text.to_string().chars().map(harmless).collect()
}

/// "1 group", "2 groups".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
