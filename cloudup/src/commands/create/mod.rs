//! `create`: new manifests in the state store.

mod cluster;
mod flags;
mod group;
mod starter;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Subcommand;
use cloudup_workflows::stored::Expect;

use super::store::{announce, put, put_files};
use crate::{globals::Globals, input::Input};

const OLD_KEY_EXAMPLE: &str =
    "Example:\n  cloudup create secret sshpublickey admin --name my.k8s.local -i id.pub";

/// Store a new cluster, group or SSH key. The cloud is changed by `update cluster`
#[derive(clap::Args)]
#[command(
    arg_required_else_help = true,
    after_help = "\
Example:
  cloudup create -f cluster.yaml"
)]
pub struct Args {
    #[command(subcommand)]
    what: Option<What>,

    /// Manifests: a file, a folder, or - for standard input
    #[arg(short, long = "filename", value_name = "PATH", value_delimiter = ',')]
    files: Vec<PathBuf>,
}

#[derive(Subcommand)]
enum What {
    Cluster(Box<cluster::Args>),
    #[command(visible_alias = "ig", alias = "instancegroups")]
    Instancegroup(group::Args),
    Sshpublickey(KeyArgs),
    #[command(subcommand, hide = true, after_help = OLD_KEY_EXAMPLE)]
    Secret(Secret),
}

#[derive(Subcommand)]
enum Secret {
    Sshpublickey(OldKeyArgs),
}

/// Store the SSH public key that may log in to the machines, in place of any earlier one
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup create sshpublickey prod.example.com -i ~/.ssh/id_ed25519.pub")]
struct KeyArgs {
    /// The cluster
    name: Option<String>,

    /// The key's .pub file
    #[arg(short = 'i', long, value_name = "FILE")]
    ssh_public_key: PathBuf,
}

/// kops's older spelling of `create sshpublickey`
#[derive(clap::Args)]
#[command(after_help = OLD_KEY_EXAMPLE)]
struct OldKeyArgs {
    /// The key's name
    #[arg(value_parser = ["admin"])]
    key: Option<String>,

    /// The key's .pub file
    #[arg(short = 'i', long, alias = "pubkey", value_name = "FILE")]
    ssh_public_key: PathBuf,
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    anyhow::ensure!(
        args.what.is_none() || args.files.is_empty(),
        "give either -f or what to create, not both"
    );
    let (name, key) = match &args.what {
        None if args.files.is_empty() => anyhow::bail!(
            "nothing is named\nhelp: give cluster, instancegroup, sshpublickey or -f FILE"
        ),
        None => return put_files(globals, &args.files, Expect::Absent, "create -f").await,
        Some(What::Cluster(args)) => return cluster::run(args, globals).await,
        Some(What::Instancegroup(args)) => return group::run(args, globals).await,
        Some(What::Sshpublickey(args)) => (args.name.as_deref(), &args.ssh_public_key),
        Some(What::Secret(Secret::Sshpublickey(args))) => (None, &args.ssh_public_key),
    };
    let mut input = Input::read(globals, name, &[])?;
    input.add_ssh_key(key)?;
    let warnings = put(globals, &input, Expect::Either, "create sshpublickey").await?;
    Ok(announce(&warnings))
}
