//! `delete cluster`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use cloudup_kubernetes::kubeconfig;
use cloudup_state::{State, Writer};
use cloudup_workflows::{
    Session, access,
    delete::{Ending, Request, Teardown},
};

use super::Options;
use crate::{
    globals::Globals,
    input::{Input, Subject},
    output::{self, counted, printable, progress::Progress},
    target::{Target, default_kubeconfig},
};

/// Preview the deletion of a cluster, and with --yes carry it out. The cluster is never taken from
/// the kubeconfig
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup delete cluster prod.example.com
  cloudup delete cluster prod.example.com --yes")]
pub struct Args {
    #[command(flatten)]
    subject: Subject,

    #[command(flatten)]
    options: Options,

    /// For a cluster whose state store is lost: its id, from `cloudup state find`
    #[arg(long, value_name = "ID", requires = "files")]
    lost_id: Option<String>,
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    let input = Input::read_named(globals, args.subject.name.as_deref(), &args.subject.files)?;
    run_on(&args.options, globals, input, args.lost_id.clone()).await
}

pub async fn run_on(
    options: &Options,
    globals: &Globals,
    input: Input,
    lost_id: Option<String>,
) -> Result<ExitCode> {
    let target = Target::open_to(globals, Some(&input), options.yes).await?;
    let Input { cluster, documents } = input;
    let request = Request { cluster, documents, prune: options.prune, lost_id };
    let outcome = delete(options, globals, &target.session, &request).await;
    target.close(outcome.map(|()| ExitCode::SUCCESS))
}

async fn delete(
    options: &Options,
    globals: &Globals,
    session: &Session,
    request: &Request,
) -> Result<()> {
    if options.yes {
        let apply = async |writer: &_| apply(options, globals, session, request, writer).await;
        return session.locked(&request.cluster, "delete cluster", apply).await;
    }
    preview(options, session, request, &session.read(&request.cluster).await?).await?;
    output::note("This was a preview. Add --yes to delete the cluster and its stored state.");
    Ok(())
}

/// Later commands would otherwise take the deleted cluster for the current one.
fn forget_context(globals: &Globals, cluster: &str, state: &State) {
    let (Ok(path), Ok(keys)) = (default_kubeconfig(globals), access::keyring(state)) else {
        return;
    };
    match kubeconfig::remove_from(&path, cluster, &keys.kubernetes.bundle()) {
        Ok(true) => output::note(format_args!("Removed its context from {}.", path.display())),
        Ok(false) => {}
        Err(error) => output::warning(format_args!("{error:#}")),
    }
}

async fn preview(
    options: &Options,
    session: &Session,
    request: &Request,
    state: &State,
) -> Result<Teardown> {
    let teardown = Teardown::plan(session, request, state).await?;
    options.output.print_deletion(&request.cluster, &teardown.plan)?;
    for shared in &teardown.ledger.shared {
        output::note(format_args!("Leaving {}: cloudup did not make it.", printable(shared)));
    }
    Ok(teardown)
}

async fn apply(
    options: &Options,
    globals: &Globals,
    session: &Session,
    request: &Request,
    writer: &Writer,
) -> Result<()> {
    let state = writer.state().await;
    let mut teardown = preview(options, session, request, &state).await?;
    let mut progress = Progress::default();
    let ending = teardown.apply(session, writer, &mut progress).await?;
    progress.end();
    let cluster = &request.cluster;
    if matches!(ending, Ending::Deleted { .. } | Ending::DataHeld) {
        forget_context(globals, cluster, &state);
    }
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
