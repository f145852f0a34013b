//! What the commands that write only the state store share.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use cloudup_api::{Document, Problem};
use cloudup_workflows::{
    listing::Entry,
    stored::{self, Expect},
};

use crate::{
    globals::Globals,
    input::Input,
    output::{self, manifests::Syntax},
    target::Target,
};

#[derive(clap::Args)]
pub struct DryRun {
    /// Print the manifests, and store nothing
    #[arg(long)]
    dry_run: bool,

    /// How --dry-run prints. Default: yaml
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    output: Option<Syntax>,
}

impl DryRun {
    pub fn is_set(&self) -> bool {
        self.dry_run
    }

    pub fn print(&self, documents: &[Document]) -> Result<ExitCode> {
        let entries: Vec<Entry> = documents.iter().map(Entry::from).collect();
        output::manifests::print(
            &entries.iter().collect::<Vec<_>>(),
            self.output.unwrap_or(Syntax::Yaml),
        )?;
        Ok(ExitCode::SUCCESS)
    }
}

pub async fn put_files(
    globals: &Globals,
    files: &[PathBuf],
    expect: Expect,
    reason: &str,
) -> Result<ExitCode> {
    let input = Input::read(globals, None, files)?;
    Ok(announce(&put(globals, &input, expect, reason).await?))
}

/// Returns warnings.
pub async fn put(
    globals: &Globals,
    input: &Input,
    expect: Expect,
    reason: &str,
) -> Result<Vec<Problem>> {
    let target = Target::open(globals, Some(input)).await?;
    let put = |state: &_| stored::put(state, &input.documents, expect);
    let outcome = stored::change(&target.session, &input.cluster, reason, put).await;
    target.close(outcome)
}

pub fn announce(warnings: &[Problem]) -> ExitCode {
    warnings.iter().for_each(output::warning);
    output::next_step("Stored. To preview the change to the cloud", "update cluster");
    ExitCode::SUCCESS
}
