//! One module for each command.

mod about;
mod backup;
mod check;
mod convert;
mod create;
mod delete;
mod edit;
mod editor;
mod explain;
mod export;
mod filter;
mod get;
mod graph;
mod history;
mod operator;
mod reconcile;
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

/// The exit status of `--detailed-exitcode`.
const CHANGES_PENDING: u8 = 2;

// In the order in which a cluster's life needs them, which is the help's order.
#[derive(Subcommand)]
pub enum Command {
    Create(create::Args),

    /// Preview or apply the changes that make the cloud match the manifests
    #[command(subcommand, after_help = "Example:\n  cloudup update cluster -f cluster.yaml --yes")]
    Update(Update),

    /// Check a cluster's health
    #[command(
        subcommand,
        after_help = "Example:\n  cloudup validate cluster my.k8s.local --wait 10m"
    )]
    Validate(validate::Validate),

    /// Write what other programs need to use a cluster
    #[command(
        subcommand,
        after_help = "Example:\n  cloudup export kubeconfig my.k8s.local --admin"
    )]
    Export(export::Export),

    Get(get::Args),

    /// Change a stored manifest. The cloud is changed by `update cluster`
    #[command(subcommand, after_help = "Example:\n  cloudup edit ig nodes --name my.k8s.local")]
    Edit(edit::Edit),

    Replace(replace::Args),

    /// Replace the machines that are out of date
    #[command(
        subcommand,
        after_help = "Example:\n  cloudup rolling-update cluster my.k8s.local --yes"
    )]
    RollingUpdate(RollingUpdate),

    /// Update and roll in one go, the control plane first
    #[command(subcommand, after_help = "Example:\n  cloudup reconcile cluster my.k8s.local --yes")]
    Reconcile(Reconcile),

    /// Move to another Kubernetes version
    #[command(
        subcommand,
        after_help = "Example:\n  cloudup upgrade cluster my.k8s.local --kubernetes-version 1.35.0"
    )]
    Upgrade(Upgrade),

    /// Replace the cluster's keys, in stages
    #[command(subcommand, after_help = "Example:\n  cloudup rotate credentials my.k8s.local --yes")]
    Rotate(Rotate),

    History(history::Args),

    /// Preview an earlier revision of the manifests, and with --yes apply it
    #[command(after_help = "Example:\n  cloudup rollback prod.example.com --to 7 --yes")]
    Rollback(rollback::Args),

    Backup(backup::BackupArgs),
    Restore(backup::RestoreArgs),
    Delete(delete::Args),
    Check(check::Args),
    Explain(explain::Args),
    Convert(convert::Args),
    Graph(graph::Args),

    /// Move, encrypt or look for a cluster's state
    #[command(
        subcommand,
        after_help = "Example:\n  cloudup state move my.k8s.local --to gs://my-bucket"
    )]
    State(state::State),

    /// Look inside a cluster
    #[command(subcommand, after_help = "Example:\n  cloudup toolbox dump my.k8s.local")]
    Toolbox(toolbox::Toolbox),

    /// Run the emulated clouds on their own
    #[command(
        subcommand,
        after_help = "Example:\n  cloudup sandbox serve --port 4000 > sandbox.env"
    )]
    Sandbox(sandbox::Sandbox),

    /// Run a fleet of clusters from Kubernetes
    #[command(
        subcommand,
        after_help = "Example:\n  cloudup operator manifests --state gs://my-bucket/fleet"
    )]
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
    Cluster(reconcile::Args),
}

#[derive(Subcommand)]
pub enum Rotate {
    Credentials(rotate::Args),
}

impl Command {
    /// Whether it runs until it is stopped, with nobody watching.
    pub fn is_service(&self) -> bool {
        matches!(self, Self::Operator(operator::Command::Run(_)))
    }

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
            Self::Reconcile(Reconcile::Cluster(args)) => reconcile::run(&args, globals).await,
            Self::Rotate(Rotate::Credentials(args)) => rotate::run(&args, globals).await,
            Self::Delete(args) => delete::run(&args, globals).await,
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
