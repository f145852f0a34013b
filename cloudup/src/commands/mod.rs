//! One module for each command.

mod about;
mod backup;
mod check;
mod convert;
mod create;
mod delete;
mod delete_parts;
mod edit;
mod editor;
mod explain;
mod export;
mod get;
mod graph;
mod history;
mod operator;
mod replace;
mod roll;
mod rollback;
mod rotate;
mod sandbox;
mod saved_plan;
mod state;
mod store;
mod terraform;
mod toolbox;
mod update;
mod upgrade;
mod validate;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::globals::Globals;

#[derive(Subcommand)]
pub enum Command {
    Check(check::Args),
    Convert(convert::Args),
    Explain(explain::Args),

    /// Preview or apply the changes that make the cloud match the manifests
    #[command(subcommand)]
    Update(Update),

    /// Check a cluster's health
    #[command(subcommand)]
    Validate(validate::Validate),

    /// Write what other programs need to use a cluster
    #[command(subcommand)]
    Export(export::Export),

    Backup(backup::BackupArgs),
    Restore(backup::RestoreArgs),
    /// Replace the machines that are out of date
    #[command(subcommand)]
    RollingUpdate(RollingUpdate),

    /// Move to another Kubernetes version
    #[command(subcommand)]
    Upgrade(Upgrade),

    /// Update and roll in one go, the control plane first
    #[command(subcommand)]
    Reconcile(Reconcile),

    /// Replace the cluster's keys, in stages
    #[command(subcommand)]
    Rotate(Rotate),

    Delete(delete_parts::Args),
    Create(create::Args),
    Get(get::Args),

    /// Change a stored manifest. The cloud is changed by `update cluster`
    #[command(subcommand)]
    Edit(edit::Edit),

    Replace(replace::Args),
    Graph(graph::Args),
    History(history::Args),

    /// Preview an earlier revision of the manifests, and with --yes apply it
    #[command(after_help = "Example:\n  cloudup rollback prod.example.com --to 7 --yes")]
    Rollback(rollback::Args),

    /// Move, encrypt or look for a cluster's state
    #[command(subcommand)]
    State(state::State),

    /// Look inside a cluster
    #[command(subcommand)]
    Toolbox(toolbox::Toolbox),

    /// Run the emulated clouds on their own
    #[command(subcommand)]
    Sandbox(sandbox::Sandbox),

    /// Run a fleet of clusters from Kubernetes
    #[command(subcommand)]
    Operator(operator::Command),

    Version(about::Version),
    Completion(about::Completion),
    ManPages(about::ManPages),
}

#[derive(Subcommand)]
pub enum Update {
    Cluster(update::Args),
}

#[derive(Subcommand)]
pub enum RollingUpdate {
    Cluster(roll::Args),
}

#[derive(Subcommand)]
pub enum Upgrade {
    Cluster(upgrade::Args),
}

#[derive(Subcommand)]
pub enum Reconcile {
    Cluster(upgrade::ReconcileArgs),
}

#[derive(Subcommand)]
pub enum Rotate {
    Credentials(rotate::Args),
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        match self {
            Self::Check(args) => check::run(&args),
            Self::Convert(args) => convert::run(&args, globals),
            Self::Explain(args) => explain::run(&args),
            Self::Update(Update::Cluster(args)) => update::run(&args, globals).await,
            Self::Validate(args) => validate::run(&args, globals).await,
            Self::Export(args) => export::run(&args, globals).await,
            Self::Backup(args) => backup::backup(&args, globals).await,
            Self::Restore(args) => backup::restore(&args, globals).await,
            Self::RollingUpdate(RollingUpdate::Cluster(args)) => roll::run(&args, globals).await,
            Self::Upgrade(Upgrade::Cluster(args)) => upgrade::run(&args, globals).await,
            Self::Reconcile(Reconcile::Cluster(args)) => upgrade::reconcile(&args, globals).await,
            Self::Rotate(Rotate::Credentials(args)) => rotate::run(&args, globals).await,
            Self::Delete(args) => delete_parts::run(&args, globals).await,
            Self::Create(args) => create::run(&args, globals).await,
            Self::Get(args) => get::run(&args, globals).await,
            Self::Edit(args) => edit::run(&args, globals).await,
            Self::Replace(args) => replace::run(&args, globals).await,
            Self::Graph(args) => graph::run(&args, globals).await,
            Self::History(args) => history::run(&args, globals).await,
            Self::Rollback(args) => rollback::run(&args, globals).await,
            Self::State(args) => state::run(&args, globals).await,
            Self::Toolbox(args) => toolbox::run(&args, globals).await,
            Self::Sandbox(args) => sandbox::run(args, globals).await,
            Self::ManPages(args) => about::man_pages(&args),
            Self::Operator(command) => operator::run(command, globals).await,
            Self::Version(args) => about::version(&args),
            Self::Completion(args) => about::completion(&args),
        }
    }
}
