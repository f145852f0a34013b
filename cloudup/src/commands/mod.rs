//! One module for each command.

mod check;
mod delete;
mod explain;
mod update;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::globals::Globals;

#[derive(Subcommand)]
pub enum Command {
    Check(check::Args),
    Explain(explain::Args),

    /// Preview or apply the changes that make the cloud match the manifests
    #[command(subcommand)]
    Update(Update),

    /// Preview or carry out a deletion
    #[command(subcommand)]
    Delete(Delete),
}

#[derive(Subcommand)]
pub enum Update {
    Cluster(update::Args),
}

#[derive(Subcommand)]
pub enum Delete {
    #[command(alias = "clusters")]
    Cluster(delete::Args),
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        match self {
            Self::Check(args) => check::run(&args),
            Self::Explain(args) => explain::run(&args),
            Self::Update(Update::Cluster(args)) => update::run(&args, globals).await,
            Self::Delete(Delete::Cluster(args)) => delete::run(&args, globals).await,
        }
    }
}
