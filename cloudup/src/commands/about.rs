//! `version`, `completion` and `man-pages`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, output};

/// Print cloudup's version
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cloudup version --short")]
pub struct Version {
    /// Only the number
    #[arg(long)]
    short: bool,
}

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(cloudup completion bash)")]
pub struct Completion {
    /// The shell
    shell: Shell,
}

/// Write a manual page for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cloudup man-pages ~/.local/share/man/man1")]
pub struct ManPages {
    /// The folder, which is made if it is missing
    folder: PathBuf,
}

pub fn man_pages(ManPages { folder }: &ManPages) -> Result<ExitCode> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}

pub fn version(args: &Version) -> Result<ExitCode> {
    let prefix = if args.short { "" } else { "cloudup " };
    output::result(format_args!("{prefix}{}", env!("CARGO_PKG_VERSION")))?;
    Ok(ExitCode::SUCCESS)
}

pub fn completion(args: &Completion) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "cloudup", &mut script);
    output::result(String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}
