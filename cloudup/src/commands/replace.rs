use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use cloudup_workflows::stored::Expect;

use crate::globals::Globals;

/// Store new versions of manifests. The cloud is changed by `update cluster`
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup replace -f cluster.yaml --force")]
pub struct Args {
    /// Manifests: a file, a folder, or - for standard input
    #[arg(short, long = "filename", value_name = "PATH", value_delimiter = ',', required = true)]
    files: Vec<PathBuf>,

    /// Also store those that are new
    #[arg(long)]
    force: bool,
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    let expect = if args.force { Expect::Either } else { Expect::Present };
    super::store::put_files(globals, &args.files, expect, "replace -f").await
}
