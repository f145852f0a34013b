//! `reconcile cluster`.

use std::process::ExitCode;

use anyhow::Result;
use cloudup_state::Writer;
use cloudup_workflows::{
    Session,
    reconcile::reconcile,
    roll,
    update::{Planned, Request},
};

use super::{roll::PaceArgs, update::intent};
use crate::{
    globals::Globals,
    input::{Input, Subject},
    output::{self, narrator::Narrator, plan::PlanOutput},
    target::Target,
};

/// Update and roll the control plane, and then everything else
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup reconcile cluster -f cluster.yaml --yes")]
pub struct Args {
    #[command(flatten)]
    subject: Subject,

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
    let input = Input::read(globals, args.subject.name.as_deref(), &args.subject.files)?;
    let target = Target::open_to(globals, Some(&input), args.yes).await?;
    let Input { cluster, documents } = input;
    let drain_timeout = Some(args.pace.pace().drain_timeout);
    let request =
        Request { cluster, documents, prune: args.prune, drain_timeout, ..Request::default() };
    let outcome = match args.yes {
        true => update_and_roll(args, &target.session, &request).await,
        false => preview(&target.session, &request).await,
    };
    target.close(outcome.map(|()| ExitCode::SUCCESS))
}

async fn preview(session: &Session, request: &Request) -> Result<()> {
    let state = session.read(&request.cluster).await?;
    let Planned { intent, plan, .. } =
        intent(session, request, &state, false)?.plan(session).await?;
    PlanOutput::default().print(&request.cluster, &plan)?;
    if !plan.steps.is_empty() || !plan.stale.is_empty() || !intent.is_applied(&state) {
        output::note("This was a preview. Add --yes to apply it and roll the machines.");
    }
    Ok(())
}

async fn update_and_roll(args: &Args, session: &Session, request: &Request) -> Result<()> {
    let cluster = &request.cluster;
    let (parallel, pace) = (args.parallel, args.pace.pace());
    let roll = roll::Request { cluster: cluster.clone(), parallel, pace, ..Default::default() };
    let run = async |writer: &Writer| {
        intent(session, request, &writer.state().await, !args.ignore_unsupported)?;
        reconcile(session, writer, request, &roll, &mut Narrator::new(cluster)).await
    };
    session.locked(cluster, "reconcile cluster", run).await?;
    output::note("The updates and rolls are complete.");
    Ok(())
}
