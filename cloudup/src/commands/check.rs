use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use cloudup_workflows::check::{Checked, check, require_supported};

use crate::{
    input,
    output::{self, counted},
};

/// Validate manifests, with no credentials, state store or network
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup check -f cluster.yaml -f groups/")]
pub struct Args {
    /// One cluster's manifests: a file, a folder, or - for standard input
    #[arg(short, long = "filename", value_name = "PATH", value_delimiter = ',', required = true)]
    files: Vec<PathBuf>,

    /// Pass even though the manifests set fields that cloudup does not act on
    #[arg(long)]
    ignore_unsupported: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let Checked { config, warnings } = check(&input::documents(&args.files)?)?;
    warnings.iter().for_each(output::warning);
    if args.ignore_unsupported {
        config.unacknowledged().for_each(output::warning);
    } else {
        require_supported(&config)?;
    }
    let machines = config.groups.iter().map(|group| group.min_size as usize).sum();
    output::result(format_args!(
        "{} is valid: {}, {}.",
        config.name,
        counted(config.groups.len(), "group"),
        counted(machines, "machine"),
    ))?;
    Ok(ExitCode::SUCCESS)
}
