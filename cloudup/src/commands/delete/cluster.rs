//! `delete cluster`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, bail};
use cloudup_state::{State, Writer};
use cloudup_workflows::{
    Session,
    delete::{Ending, Request, Teardown},
};

use super::Options;
use crate::{
    globals::Globals,
    input::Input,
    output::{self, counted, plan::PlanOutput, printable, progress::Progress},
    target::Target,
};

/// Preview the deletion of a cluster, and with --yes carry it out
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup delete cluster prod.example.com
  cloudup delete cluster prod.example.com --yes")]
pub struct Args {
    /// The cluster. It is never taken from the kubeconfig
    name: Option<String>,

    /// Manifests that name the cluster: a file, a folder, or - for standard input
    #[arg(short, long = "filename", value_name = "PATH", value_delimiter = ',')]
    files: Vec<PathBuf>,

    /// Delete the resources, then the stored state
    #[arg(short, long)]
    yes: bool,

    #[command(flatten)]
    output: PlanOutput,

    /// Also delete volumes with users' data, and backups
    #[arg(long)]
    prune: bool,

    /// For a cluster whose state store is lost: its id, from `cloudup state find`
    #[arg(long, value_name = "ID", requires = "files")]
    lost_id: Option<String>,
}

impl From<&Options> for Args {
    fn from(options: &Options) -> Self {
        let Options { yes, output, prune } = options.clone();
        Self { name: None, files: Vec::new(), yes, output, prune, lost_id: None }
    }
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    run_on(args, globals, Input::read_named(globals, args.name.as_deref(), &args.files)?).await
}

pub async fn run_on(args: &Args, globals: &Globals, input: Input) -> Result<ExitCode> {
    let target = Target::open_to(globals, Some(&input), args.yes).await?;
    let request = Request {
        cluster: input.cluster,
        documents: input.documents,
        prune: args.prune,
        lost_id: args.lost_id.clone(),
    };
    let outcome = delete(args, &target.session, &request).await;
    target.close(outcome.map(|()| ExitCode::SUCCESS))
}

async fn delete(args: &Args, session: &Session, request: &Request) -> Result<()> {
    if args.yes {
        let apply = async |writer: &_| apply(args, session, request, writer).await;
        return session.locked(&request.cluster, "delete cluster", apply).await;
    }
    preview(args, session, request, &session.read(&request.cluster).await?).await?;
    output::note("This was a preview. Add --yes to delete the cluster and its stored state.");
    Ok(())
}

async fn preview(
    args: &Args,
    session: &Session,
    request: &Request,
    state: &State,
) -> Result<Teardown> {
    let teardown = Teardown::plan(session, request, state).await?;
    args.output.print_deletion(&request.cluster, &teardown.plan)?;
    for shared in &teardown.ledger.shared {
        output::note(format_args!("Leaving {}: cloudup did not make it.", printable(shared)));
    }
    Ok(teardown)
}

async fn apply(args: &Args, session: &Session, request: &Request, writer: &Writer) -> Result<()> {
    let mut teardown = preview(args, session, request, &writer.state().await).await?;
    let mut progress = Progress::default();
    let ending = teardown.apply(session, writer, &mut progress).await?;
    progress.end();
    let cluster = &request.cluster;
    let left = || -> String {
        let line = |change: &cloudup_engine::Change| {
            format!("\n  {}: {}", change.key(), change.reason.as_deref().unwrap_or("it came back"))
        };
        printable(teardown.plan.changes.iter().map(line).collect::<String>())
    };
    match ending {
        Ending::Failed(report) => report.require_complete(&teardown.plan)?,
        Ending::Blocked => bail!(
            "{cluster} is not fully deleted, so its state is kept. Left:{}\n\
             help: remove what is in the way, and run the command again",
            left()
        ),
        Ending::DataHeld => output::note(format_args!(
            "Deleted {cluster}, except for what follows. Its state is kept until these are gone.{}",
            left()
        )),
        Ending::Deleted { backups_kept: 0 } => output::note(format_args!("Deleted {cluster}.")),
        Ending::Deleted { backups_kept } => output::note(format_args!(
            "Deleted {cluster}, leaving {} in the state store.",
            counted(backups_kept, "backup")
        )),
    }
    Ok(())
}
