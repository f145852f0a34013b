//! `delete`: a cluster, or parts of one.

mod cluster;
mod parts;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use cloudup_api::Kind;

use crate::{globals::Globals, input::Input, output::plan::PlanOutput};
use parts::remove;

/// Preview or carry out a deletion
#[derive(clap::Args)]
#[command(
    arg_required_else_help = true,
    after_help = "\
Example:
  cloudup delete -f old-group.yaml --yes"
)]
pub struct Args {
    #[command(subcommand)]
    what: Option<What>,

    /// Manifests of what to delete. With a Cluster among them, it is the whole cluster
    #[arg(short, long = "filename", value_name = "PATH", value_delimiter = ',')]
    files: Vec<PathBuf>,

    #[command(flatten)]
    options: Options,
}

#[derive(clap::Subcommand)]
enum What {
    #[command(alias = "clusters")]
    Cluster(cluster::Args),
    #[command(visible_alias = "ig", alias = "instancegroups")]
    Instancegroup(Groups),
    Instance(super::roll::InstanceArgs),
    Sshpublickey(Key),
}

#[derive(clap::Args)]
pub struct Options {
    /// Delete the resources, then what is stored of them
    #[arg(short, long)]
    pub yes: bool,

    #[command(flatten)]
    pub output: PlanOutput,

    /// Also delete disks with users' data, and with a whole cluster its backups
    #[arg(long)]
    pub prune: bool,
}

/// Preview the deletion of groups and their machines, and with --yes carry it out
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup delete ig batch --name prod.example.com --yes")]
struct Groups {
    /// The groups
    #[arg(required = true)]
    groups: Vec<String>,

    #[command(flatten)]
    options: Options,
}

/// Remove the stored SSH public key. The cloud is changed by `update cluster`
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup delete sshpublickey prod.example.com")]
struct Key {
    /// The cluster
    name: Option<String>,
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    ensure!(
        args.what.is_none() || (args.files.is_empty() && !args.options.yes && !args.options.prune),
        "the flags come too early\nhelp: put them last, as in `cloudup delete cluster NAME --yes`"
    );
    match &args.what {
        None => files(&args.files, &args.options, globals).await,
        Some(What::Cluster(args)) => cluster::run(args, globals).await,
        Some(What::Instancegroup(args)) => groups(args, globals).await,
        Some(What::Instance(args)) => super::roll::delete_instance(args, globals).await,
        Some(What::Sshpublickey(args)) => key(args, globals).await,
    }
}

async fn groups(args: &Groups, globals: &Globals) -> Result<ExitCode> {
    let parts: Vec<_> =
        args.groups.iter().map(|name| (Kind::InstanceGroup, name.clone())).collect();
    remove(&args.options, globals, &Input::read(globals, None, &[])?, &parts).await
}

async fn key(args: &Key, globals: &Globals) -> Result<ExitCode> {
    let options = Options { yes: true, output: PlanOutput::default(), prune: false };
    let input = Input::read(globals, args.name.as_deref(), &[])?;
    remove(&options, globals, &input, &[(Kind::SshCredential, "admin".into())]).await
}

async fn files(files: &[PathBuf], options: &Options, globals: &Globals) -> Result<ExitCode> {
    ensure!(
        !files.is_empty(),
        "nothing is named\nhelp: give cluster, instancegroup, instance, sshpublickey or -f FILE"
    );
    let input = Input::read_named(globals, None, files)?;
    if input.documents.iter().any(|document| document.kind == Kind::Cluster) {
        return cluster::run_on(options, globals, input, None).await;
    }
    let parts: Vec<_> = input.documents.iter().map(|it| (it.kind, it.name.clone())).collect();
    remove(options, globals, &input, &parts).await
}
