use std::process::ExitCode;

use anyhow::{Context, Result};
use cloudup_state::{Manifest, Revision, Stamp};
use cloudup_workflows::history::{differences, revisions};
use itertools::Itertools;
use serde::Serialize;

use crate::{
    globals::Globals,
    input::Input,
    output::{
        self,
        listing::{Format, table},
        printable,
    },
    target::Target,
};

const MOST_NAMES: usize = 3;

/// List who stored and applied each revision of the manifests
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup history prod.example.com
  cloudup history prod.example.com --revision 7 --diff")]
pub struct Args {
    /// The cluster
    name: Option<String>,

    /// Only this revision
    #[arg(long, value_name = "NUMBER")]
    revision: Option<u64>,

    /// Show the lines that each revision changed
    #[arg(long, conflicts_with = "format")]
    diff: bool,

    /// How to print
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "table")]
    format: Format,
}

#[derive(Serialize)]
struct Line<'a> {
    revision: u64,
    saved: &'a Stamp,
    applied: Option<&'a Stamp>,
    command: &'a str,
    changed: Vec<String>,
    #[serde(skip)]
    manifests: [&'a [Manifest]; 2],
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    let input = Input::read(globals, args.name.as_deref(), &[])?;
    let target = Target::open(globals, Some(&input)).await?;
    let outcome = revisions(&target.session, &input.cluster).await;
    let revisions = target.close(outcome)?;
    let earlier = [&[][..]].into_iter().chain(revisions.iter().map(|it| it.manifests.as_slice()));
    let mut lines = earlier.zip(&revisions).map(line).collect_vec();
    if let Some(number) = args.revision {
        lines.retain(|line| line.revision == number);
        lines.first().with_context(|| format!("{} has no revision {number}", input.cluster))?;
    }
    match args.format.syntax() {
        Some(syntax) => output::manifests::print_value(&lines, syntax)?,
        None if args.diff => {
            output::result(printable(lines.iter().map(diff).join("\n").trim_end()))?
        }
        None => table(
            ["REVISION", "SAVED", "BY", "APPLIED", "BY", "COMMAND", "CHANGED"],
            lines.iter().map(row),
        )?,
    }
    Ok(ExitCode::SUCCESS)
}

fn line<'a>((before, revision): (&'a [Manifest], &'a Revision)) -> Line<'a> {
    Line {
        revision: revision.number,
        saved: &revision.saved,
        applied: revision.applied.as_ref(),
        command: &revision.reason,
        changed: differences(before, &revision.manifests)
            .into_iter()
            .map(|(name, ..)| name)
            .collect(),
        manifests: [before, &revision.manifests],
    }
}

fn row(line: &Line<'_>) -> [String; 7] {
    let stamp = |stamp: &Stamp| [format!("{:.0}", stamp.at), stamp.by.clone()];
    let [saved, saved_by] = stamp(line.saved);
    let [applied, applied_by] = line.applied.map(stamp).unwrap_or_default();
    let changed = match line.changed.len() {
        ..=MOST_NAMES => line.changed.join(", "),
        count => output::counted(count, "manifest"),
    };
    [
        line.revision.to_string(),
        saved,
        saved_by,
        applied,
        applied_by,
        line.command.to_owned(),
        changed,
    ]
}

fn diff(line: &Line<'_>) -> String {
    let [before, after] = line.manifests;
    let diffs = differences(before, after).into_iter().map(|(name, old, new)| {
        let (old, new) =
            (old.unwrap_or_default().replace('\r', ""), new.unwrap_or_default().replace('\r', ""));
        let diff = similar::TextDiff::from_lines(&old, &new);
        diff.unified_diff().missing_newline_hint(false).header(&name, &name).to_string()
    });
    let Stamp { by, at } = line.saved;
    format!(
        "Revision {}: `{}` by {by} at {at:.0}\n{}",
        line.revision,
        line.command,
        diffs.format("")
    )
}
