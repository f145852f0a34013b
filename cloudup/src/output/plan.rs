//! The forms in which a plan is printed.

use anyhow::Result;
use clap::{Args, ValueEnum};
use cloudup_engine::{Change, Plan, Stale, Summary, Usage};
use serde::Serialize;

use super::{fit, preview};

const FORMAT_VERSION: u32 = 1;

#[derive(Args, Clone, Default)]
pub struct PlanOutput {
    /// How to print the plan
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "text")]
    format: Format,

    /// Fold nothing, and show every field of new resources
    #[arg(long)]
    full: bool,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Json<'a> {
    format_version: u32,
    cluster: &'a str,
    digest: String,
    changes: &'a [Change],
    summary: Summary,
    /// The machines that a roll would then replace.
    stale: &'a [Stale],
    totals: Totals,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct Totals {
    before: Usage,
    after: Usage,
}

impl PlanOutput {
    pub fn print(&self, cluster: &str, plan: &Plan) -> Result<()> {
        plan.warnings.iter().for_each(super::warning);
        match self.format {
            Format::Text => {
                super::result(fit::wrapped(&preview::text(cluster, plan, self.full), fit::width()))
            }
            Format::Markdown => super::result(super::markdown::text(cluster, plan, self.full)),
            Format::Json => super::json(&Json {
                format_version: FORMAT_VERSION,
                cluster,
                digest: plan.digest(),
                changes: &plan.changes,
                summary: plan.summary(),
                stale: &plan.stale,
                totals: Totals { before: plan.before, after: plan.after },
                warnings: &plan.warnings,
            }),
        }
    }

    pub fn print_deletion(&self, cluster: &str, plan: &Plan) -> Result<()> {
        match self.format == Format::Text && plan.changes.is_empty() {
            true => super::result(format_args!("{cluster} has nothing in the cloud.")),
            false => self.print(cluster, plan),
        }
    }
}
