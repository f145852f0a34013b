//! `upgrade cluster` and `reconcile cluster`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use cloudup_state::State;
use cloudup_workflows::{
    Session, roll,
    update::{Intent, Request},
    upgrade::{self, Upgrade},
};

use super::roll::PaceArgs;
use crate::{
    globals::Globals,
    input::Input,
    output::{self, narrator::Narrator, plan::PlanOutput},
    target::Target,
};

/// Check a new Kubernetes version against the running cluster, and with --yes store it
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup upgrade cluster my.k8s.local --kubernetes-version 1.34.1 --yes
  cloudup reconcile cluster my.k8s.local --yes")]
pub struct Args {
    /// The cluster
    name: Option<String>,

    /// The release, at most one minor version ahead of the control plane
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: String,

    /// Store the version. The cloud is changed by `reconcile cluster`
    #[arg(short, long)]
    yes: bool,
}

/// Update and roll the control plane, and then everything else
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup reconcile cluster -f cluster.yaml --yes")]
pub struct ReconcileArgs {
    /// The cluster. With -f, the manifests name it
    name: Option<String>,

    /// Manifests: a file, a folder, or - for standard input. Without it, the stored ones
    #[arg(short, long = "filename", value_name = "PATH", value_delimiter = ',')]
    files: Vec<PathBuf>,

    /// Apply the changes and replace the stale machines
    #[arg(short, long)]
    yes: bool,

    /// Also delete groups that the manifests no longer mention, and disks that hold data
    #[arg(long)]
    prune: bool,

    /// Apply even though the manifests set fields that cloudup does not act on
    #[arg(long)]
    ignore_unsupported: bool,

    /// Roll all groups of nodes at once, each within its own budget
    #[arg(long)]
    parallel: bool,

    #[command(flatten)]
    pace: PaceArgs,
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    let cluster = Input::read(globals, args.name.as_deref(), &[])?.cluster;
    let target = Target::open(globals, None).await?;
    let outcome = change_version(args, &target.session, &cluster).await;
    target.close(outcome.map(|()| ExitCode::SUCCESS))
}

async fn change_version(args: &Args, session: &Session, cluster: &str) -> Result<()> {
    let preview = async |state: State| {
        let upgrade = Upgrade::plan(session, cluster, &state, &args.kubernetes_version).await?;
        output::result(match upgrade.from == upgrade.to {
            true => format!("kubernetesVersion is {} already.", upgrade.to),
            false => format!("kubernetesVersion: {} → {}", upgrade.from, upgrade.to),
        })?;
        for (group, version) in upgrade.pinned_groups() {
            output::result(output::printable(format_args!(
                "Group {group} pins its own, and stays at {version}."
            )))?;
        }
        anyhow::Ok(upgrade)
    };
    if !args.yes {
        preview(session.read(cluster).await?).await?;
        output::note("This was a preview. Add --yes to store it.");
        return Ok(());
    }
    let writer = session.lock(cluster, "upgrade cluster").await?;
    let outcome = async { preview(writer.state().await).await?.save(&writer).await }.await;
    writer.finish(outcome).await?;
    output::note(format_args!(
        "Stored. `cloudup reconcile cluster {cluster} --yes` upgrades the machines."
    ));
    Ok(())
}

pub async fn reconcile(args: &ReconcileArgs, globals: &Globals) -> Result<ExitCode> {
    let input = Input::read(globals, args.name.as_deref(), &args.files)?;
    let target = Target::open_to(globals, Some(&input), args.yes).await?;
    let Input { cluster, documents } = input;
    let request = Request { cluster, documents, prune: args.prune, ..Request::default() };
    let outcome = update_and_roll(args, &target.session, request).await;
    target.close(outcome.map(|()| ExitCode::SUCCESS))
}

async fn update_and_roll(
    args: &ReconcileArgs,
    session: &Session,
    mut request: Request,
) -> Result<()> {
    let cluster = request.cluster.clone();
    let read = |request: &Request, state: &State| {
        let intent = Intent::new(session, request, state)?;
        if args.yes && !args.ignore_unsupported {
            intent.require_supported()?;
        }
        intent.config.warnings.iter().for_each(output::warning);
        intent.config.unacknowledged().for_each(output::warning);
        anyhow::Ok(intent)
    };
    if !args.yes {
        let planned = read(&request, &session.read(&cluster).await?)?.plan(session).await?;
        PlanOutput::default().print(&cluster, &planned.plan)?;
        output::note("This was a preview. Add --yes to apply it and roll the machines.");
        return Ok(());
    }
    let pace = args.pace.pace();
    request.drain_timeout = Some(pace.drain_timeout);
    let roll = roll::Request {
        cluster: cluster.clone(),
        parallel: args.parallel,
        pace,
        ..Default::default()
    };
    let writer = session.lock(&cluster, "reconcile cluster").await?;
    let outcome = async {
        read(&request, &writer.state().await)?;
        upgrade::reconcile(session, &writer, &request, &roll, &mut Narrator::new(&cluster)).await
    };
    let outcome = outcome.await;
    writer.finish(outcome).await?;
    output::note("The updates and rolls are complete.");
    Ok(())
}
