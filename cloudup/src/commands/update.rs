use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use cloudup_engine::{Lifecycle, Lifecycles, Phase, Plan};
use cloudup_state::{State, Writer};
use cloudup_workflows::{
    Session, history,
    saved_plan::Fingerprint,
    update::{Intent, Planned, Request},
};

use super::{CHANGES_PENDING, export::Login, filter::Filter, saved_plan, terraform, validate};
use crate::{
    globals::{Globals, duration},
    input::{Input, Subject},
    output::{self, plan::PlanOutput, progress::Progress},
    target::Target,
};

/// Preview the changes that make the cloud match the manifests, and with --yes apply them
#[derive(Clone, clap::Args)]
#[command(after_help = "\
Example:
  cloudup update cluster -f cluster.yaml --state gs://my-bucket
  cloudup update cluster -f cluster.yaml --state gs://my-bucket --yes")]
pub struct Args {
    #[command(flatten)]
    pub(super) subject: Subject,

    /// Apply the changes, and store the manifests
    #[arg(short, long)]
    pub(super) yes: bool,

    #[command(flatten)]
    pub(super) output: PlanOutput,

    #[command(flatten)]
    pub(super) login: Login,

    /// After applying, wait this long for the cluster to be healthy [default: 15m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    #[arg(num_args = 0..=1, default_missing_value = "15m")]
    pub(super) wait: Option<Duration>,

    /// Exit with 2 when changes are pending
    #[arg(long)]
    pub(super) detailed_exitcode: bool,

    /// Also delete groups that the manifests no longer mention, and disks that hold data
    #[arg(long)]
    pub(super) prune: bool,

    /// Apply even though the manifests set fields that cloudup does not act on
    #[arg(long)]
    pub(super) ignore_unsupported: bool,

    /// An SSH public key to store and put on the machines
    #[arg(long, value_name = "FILE")]
    pub(super) ssh_public_key: Option<PathBuf>,

    /// Change only one part: network, security or cluster
    #[arg(long)]
    pub(super) phase: Option<Phase>,

    /// Lifecycles by kind, as in Network=ExistsAndValidates
    #[arg(long, value_name = "KIND=LIFECYCLE", env = "KOPS_LIFECYCLE_OVERRIDES")]
    #[arg(value_delimiter = ',', value_parser = lifecycle_override)]
    pub(super) lifecycle_overrides: Vec<(String, Lifecycle)>,

    #[command(flatten)]
    pub(super) filter: Filter,

    /// How long the pods of a machine that is removed may take to go [default: 15m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(super) drain_timeout: Option<Duration>,

    /// Save the preview, for --plan
    #[arg(long, value_name = "FILE", conflicts_with_all = ["yes", "plan"])]
    pub(super) save_plan: Option<PathBuf>,

    /// Do exactly what --save-plan saved, or refuse and say what has moved
    #[arg(long, value_name = "FILE", conflicts_with_all = ["prune", "phase", "groups", "roles"])]
    pub(super) plan: Option<PathBuf>,

    #[command(flatten)]
    pub(super) destination: terraform::Destination,

    /// For `rollback`: the stored revision that takes the place of `files`.
    #[arg(skip)]
    pub(super) revision: Option<u64>,

    #[arg(skip)]
    pub(super) reviewed: Option<Fingerprint>,
}

impl Args {
    fn status(&self, is_pending: bool) -> ExitCode {
        ExitCode::from(if is_pending && self.detailed_exitcode { CHANGES_PENDING } else { 0 })
    }

    /// For another command that ends with an update.
    pub fn parse(flags: &[&str]) -> Result<Self> {
        let command =
            <Self as clap::Args>::augment_args(clap::Command::new("").no_binary_name(true));
        Ok(clap::FromArgMatches::from_arg_matches(&command.try_get_matches_from(flags)?)?)
    }
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    let args = &saved_plan::complete(args)?;
    let mut input = Input::read(globals, args.subject.name.as_deref(), &args.subject.files)?;
    if let Some(path) = &args.ssh_public_key {
        input.add_ssh_key(path)?;
    }
    let target = Target::open_to(globals, Some(&input), args.yes).await?;
    if let Some(number) = args.revision {
        input.documents = history::documents_at(&target.session, &input.cluster, number).await?;
    }
    let request = Request {
        cluster: input.cluster,
        documents: input.documents,
        is_whole: args.revision.is_some(),
        lifecycles: Lifecycles {
            phase: args.phase,
            overrides: args.lifecycle_overrides.iter().cloned().collect(),
        },
        groups: args.filter.groups.clone(),
        roles: args.filter.roles.clone(),
        prune: args.prune,
        drain_timeout: args.drain_timeout,
    };
    let status = match args.destination.folder()? {
        Some(folder) => terraform::run(args, &target.session, &request, folder).await,
        None if args.yes => update(args, globals, &target.session, &request).await,
        None => only_preview(args, &target.session, &request).await,
    };
    target.close(status)
}

async fn only_preview(args: &Args, session: &Session, request: &Request) -> Result<ExitCode> {
    let state = session.read(&request.cluster).await?;
    let Planned { intent, plan, .. } = preview(args, session, request, &state).await?;
    // On a cloud without templates, new machine settings are applied by storing them.
    if !plan.steps.is_empty() || !intent.is_applied(&state) {
        output::note("This was a preview. Add --yes to apply it.");
    } else if args.login.is_wanted() || args.wait.is_some() {
        output::note("This was a preview. --admin, --user, --kubeconfig and --wait need --yes.");
    } else {
        suggest_roll(&plan);
    }
    Ok(args.status(!plan.changes.is_empty()))
}

async fn update(
    args: &Args,
    globals: &Globals,
    session: &Session,
    request: &Request,
) -> Result<ExitCode> {
    if args.wait.is_some() {
        cloudup_workflows::validate::require_kubernetes(session).context("cannot --wait")?;
    }
    let purpose = args.revision.map_or("update cluster".into(), |to| format!("rollback --to {to}"));
    let apply = async |writer: &_| apply(args, session, request, writer).await;
    let is_pending = session.locked(&request.cluster, &purpose, apply).await?;
    if args.login.is_wanted() {
        args.login.export(globals, session, &request.cluster, false).await?;
    }
    if let Some(wait) = args.wait {
        validate::wait(session, &request.cluster, wait).await?;
    }
    Ok(args.status(is_pending))
}

/// Reads the manifests and prints their warnings. With `is_strict`, unsupported fields stop it.
pub(super) fn intent(
    session: &Session,
    request: &Request,
    state: &State,
    is_strict: bool,
) -> Result<Intent> {
    let intent = Intent::new(session, request, state)?;
    if is_strict {
        intent.require_supported()?;
    }
    intent.config.warnings.iter().for_each(output::warning);
    intent.config.unacknowledged().for_each(output::warning);
    Ok(intent)
}

pub(super) async fn preview(
    args: &Args,
    session: &Session,
    request: &Request,
    state: &State,
) -> Result<Planned> {
    let intent = intent(session, request, state, args.yes && !args.ignore_unsupported)?;
    let given = if args.revision.is_none() { request.documents.as_slice() } else { &[] };
    let undone = history::undone_edits(session, &request.cluster, given, state);
    let (mut planned, undone) = tokio::try_join!(intent.plan(session), undone)?;
    planned.plan.warnings.extend(undone);
    saved_plan::check_or_save(args, &planned, state)?;
    args.output.print(&request.cluster, &planned.plan)?;
    Ok(planned)
}

/// Returns whether held changes remain.
async fn apply(args: &Args, session: &Session, request: &Request, writer: &Writer) -> Result<bool> {
    let planned = preview(args, session, request, &writer.state().await).await?;
    let mut progress = Progress::default();
    let report = planned.apply(session, writer, &mut progress).await?;
    let account = progress.end();
    report.require_complete(&planned.plan)?;
    account.into_iter().for_each(output::note);
    suggest_roll(&planned.plan);
    Ok(planned.plan.held().next().is_some())
}

fn suggest_roll(plan: &Plan) {
    if !plan.stale.is_empty() {
        output::next_step("To preview the roll of the stale machines", "rolling-update cluster");
    }
}

fn lifecycle_override(text: &str) -> Result<(String, Lifecycle)> {
    let (kind, lifecycle) = text.split_once('=').context("write it as KIND=LIFECYCLE")?;
    Ok((kind.trim().to_owned(), lifecycle.trim().parse()?))
}
