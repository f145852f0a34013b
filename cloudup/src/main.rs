//! The command line: flags, prompts, progress and printing. Decisions belong to the workflows.

mod commands;
mod globals;
mod input;
mod interrupt;
mod kops_flags;
mod output;
mod target;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// Builds and runs Kubernetes clusters on GCP, Linode and Azure from kops manifests.
#[derive(Parser)]
#[command(
    name = "cloudup",
    version,
    after_help = "\
Example:
  cloudup update cluster -f cluster.yaml --sandbox        # preview, offline
  cloudup update cluster -f cluster.yaml --sandbox --yes  # apply"
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    globals: globals::Globals,
}

fn main() -> ExitCode {
    let cli = match kops_flags::parse(std::env::args_os()) {
        Ok(cli) => cli,
        // clap's own status for a usage error is 2, which here means that changes are pending.
        Err(error) => {
            // The message may quote an argument.
            if std::env::args_os().any(|it| it.to_string_lossy().contains(char::is_control))
                && error.use_stderr()
            {
                output::note(output::printable(error.to_string().trim_end()));
            } else {
                let _ = error.print();
            }
            return if error.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    run(cli).unwrap_or_else(|error| {
        output::error(&error);
        ExitCode::FAILURE
    })
}

fn run(cli: Cli) -> Result<ExitCode> {
    output::log::start(cli.globals.verbosity, cli.command.is_service());
    output::hint::use_flags(&cli.globals);
    // An apply opens hundreds of connections at once, and a shell may allow only 256 files.
    let _ = rlimit::increase_nofile_limit(65_536);
    let runtime = tokio::runtime::Runtime::new()?;
    let status = runtime.block_on(cli.command.run(&cli.globals));
    runtime.shutdown_background();
    status
}
