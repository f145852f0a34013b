//! `rolling-update cluster` and `delete instance`.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::{ArgAction, ValueEnum};
use cloudup_state::Writer;
use cloudup_workflows::{
    Session,
    roll::{self, Choice, Declined, Pace, Request},
};

use super::{CHANGES_PENDING, filter::Filter};
use crate::{
    globals::{Globals, duration},
    input::Input,
    output::{self, roll::Progress},
    target::Target,
};

/// As in kops.
const DECLINED: u8 = 3;

/// Show which machines are stale and why, and with --yes replace them
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup rolling-update cluster my.k8s.local
  cloudup rolling-update cluster my.k8s.local --instance-group nodes --yes")]
pub struct Args {
    /// The cluster
    name: Option<String>,

    /// Replace the machines
    #[arg(short, long)]
    yes: bool,

    /// Replace every machine, stale or not
    #[arg(long)]
    force: bool,

    /// Ask before each machine
    #[arg(short, long)]
    interactive: bool,

    /// Roll all groups of nodes at once, each within its own budget
    #[arg(long, conflicts_with = "interactive")]
    parallel: bool,

    #[command(flatten)]
    filter: Filter,

    /// How to print the preview
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "text")]
    format: Format,

    /// Exit with 2 when the preview finds work to do
    #[arg(long)]
    detailed_exitcode: bool,

    /// kops's lifetime for its own credential. cloudup issues itself one
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    admin: Option<Option<String>>,

    #[command(flatten)]
    pace: PaceArgs,
}

/// Replace one machine, as a roll would
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup delete instance nodes-x7k2 --name my.k8s.local --yes")]
pub struct InstanceArgs {
    /// The machine's name or id, or its Node's name
    instance: String,

    /// Replace the machine
    #[arg(short, long)]
    yes: bool,

    /// Start the replacement of a node before draining it
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    surge: bool,

    #[command(flatten)]
    pace: PaceArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Pace of the roll")]
pub struct PaceArgs {
    /// How long a new bastion must run before the next [default: 15s, or 0 with --cloudonly]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    bastion_interval: Option<Duration>,

    /// How long a new control-plane machine must stay ready before it counts [default: the same]
    #[arg(long, alias = "master-interval", value_name = "DURATION", value_parser = duration)]
    control_plane_interval: Option<Duration>,

    /// How long a new node must stay ready before it counts [default: the same]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    node_interval: Option<Duration>,

    /// How long the pods of one node may take to go
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = duration)]
    drain_timeout: Duration,

    /// How long to wait between a drain and the deletion
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = duration)]
    post_drain_delay: Duration,

    /// How long a machine may take to be ready, or to go
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = duration)]
    validation_timeout: Duration,

    /// How many looks in a row must find a new machine ready
    #[arg(long, value_name = "COUNT", default_value_t = 2)]
    validate_count: u32,

    /// With false, a node that cannot be drained is deleted with its pods
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    fail_on_drain_error: bool,

    /// With false, a new node that is not ready in time counts as ready
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    fail_on_validate_error: bool,
}

impl PaceArgs {
    pub fn pace(&self) -> Pace {
        Pace {
            bastion_interval: self.bastion_interval,
            control_plane_interval: self.control_plane_interval,
            node_interval: self.node_interval,
            drain_timeout: self.drain_timeout,
            post_drain_delay: self.post_drain_delay,
            validation_timeout: self.validation_timeout,
            validate_count: self.validate_count,
            fail_on_drain_error: self.fail_on_drain_error,
            fail_on_validate_error: self.fail_on_validate_error,
        }
    }
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    let request = Request {
        cluster: Input::read(globals, args.name.as_deref(), &[])?.cluster,
        groups: args.filter.groups.clone(),
        roles: args.filter.roles.clone(),
        choice: if args.force { Choice::All } else { Choice::Stale },
        parallel: args.parallel,
        interactive: args.interactive,
        pace: args.pace.pace(),
    };
    let target = Target::open_to(globals, None, args.yes).await?;
    let outcome = preview_or_roll(&target.session, &request, args.yes, args.format).await;
    match target.close(outcome) {
        Ok(true) if args.detailed_exitcode => Ok(CHANGES_PENDING.into()),
        Ok(_) => Ok(ExitCode::SUCCESS),
        Err(error) if error.is::<Declined>() => {
            output::note(Declined);
            Ok(DECLINED.into())
        }
        Err(error) => Err(error),
    }
}

pub async fn delete_instance(args: &InstanceArgs, globals: &Globals) -> Result<ExitCode> {
    let request = Request {
        cluster: Input::read(globals, None, &[])?.cluster,
        choice: Choice::One { machine: args.instance.clone(), surge: args.surge },
        pace: args.pace.pace(),
        ..Request::default()
    };
    let target = Target::open_to(globals, None, args.yes).await?;
    let outcome = preview_or_roll(&target.session, &request, args.yes, Format::Text).await;
    target.close(outcome).map(|_| ExitCode::SUCCESS)
}

/// Returns whether work is pending.
async fn preview_or_roll(
    session: &Session,
    request: &Request,
    yes: bool,
    format: Format,
) -> Result<bool> {
    let inspect = async |state| {
        let inspection = roll::inspect(session, request, &state).await?;
        output::roll::preview(&inspection, format == Format::Json)?;
        anyhow::Ok(inspection)
    };
    if !yes {
        let inspection = inspect(session.read(&request.cluster).await?).await?;
        match inspection.require_rollable() {
            _ if !inspection.has_work() => {}
            Ok(()) => output::note("This was a preview. Add --yes to carry it out."),
            Err(why) => output::note(output::printable(format_args!("This cannot run yet: {why}"))),
        }
        return Ok(inspection.has_work());
    }
    let roll = async |writer: &Writer| {
        let inspection = inspect(writer.state().await).await?;
        if inspection.has_work() || inspection.has_loose_ends() {
            inspection.roll(session, writer, &Progress).await?;
            output::note("The roll is complete.");
        }
        Ok(false)
    };
    session.locked(&request.cluster, "rolling-update cluster", roll).await
}
