//! `delete instancegroup`, `delete sshpublickey` and `delete -f`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use cloudup_api::Kind;
use cloudup_state::State;
use cloudup_workflows::{Session, removal::Removal};

use crate::{
    globals::Globals,
    input::Input,
    output::{self, plan::PlanOutput, progress::Progress},
    target::Target,
};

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
    Cluster(super::delete::Args),
    #[command(visible_alias = "ig", alias = "instancegroups")]
    Instancegroup(Groups),
    Instance(super::roll::InstanceArgs),
    Sshpublickey(Key),
}

#[derive(Clone, clap::Args)]
pub struct Options {
    /// Delete
    #[arg(short, long)]
    pub yes: bool,

    #[command(flatten)]
    pub output: PlanOutput,

    /// Also delete disks that hold data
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
        "put the flags after what is to be deleted, as in `cloudup delete cluster NAME --yes`"
    );
    match &args.what {
        None => files(&args.files, &args.options, globals).await,
        Some(What::Cluster(args)) => super::delete::run(args, globals).await,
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
        "nothing is named\nhelp: `cloudup delete --help` says what can be deleted"
    );
    let input = Input::read_named(globals, None, files)?;
    if input.documents.iter().any(|document| document.kind == Kind::Cluster) {
        return super::delete::run_on(&options.into(), globals, input).await;
    }
    let parts: Vec<_> = input.documents.iter().map(|it| (it.kind, it.name.clone())).collect();
    remove(options, globals, &input, &parts).await
}

async fn remove(
    options: &Options,
    globals: &Globals,
    input: &Input,
    parts: &[(Kind, String)],
) -> Result<ExitCode> {
    let target = Target::open_to(globals, Some(input), options.yes).await?;
    let outcome = delete(options, &target.session, &input.cluster, parts).await;
    target.close(outcome.map(|()| ExitCode::SUCCESS))
}

async fn delete(
    options: &Options,
    session: &Session,
    cluster: &str,
    parts: &[(Kind, String)],
) -> Result<()> {
    let names =
        parts.iter().map(|(kind, name)| format!("{kind}/{name}")).collect::<Vec<_>>().join(", ");
    let preview = async |state: State| {
        let removal = Removal::plan(session, cluster, parts, options.prune, &state).await?;
        if let Some(planned) = removal.planned.as_ref().filter(|it| !it.plan.changes.is_empty()) {
            options.output.print(cluster, &planned.plan)?;
        }
        anyhow::Ok(removal)
    };
    if !options.yes {
        preview(session.read(cluster).await?).await?;
        output::note(format_args!("This was a preview. Add --yes to delete {names}."));
        return Ok(());
    }
    let writer = session.lock(cluster, &format!("delete {names}")).await?;
    let outcome = async {
        let removal = preview(writer.state().await).await?;
        let mut progress = Progress::default();
        let unfinished = removal.apply(session, &writer, &mut progress).await?;
        progress.end();
        if let Some((planned, report)) = removal.planned.as_ref().zip(unfinished) {
            report.require_complete(&planned.plan)?;
        }
        output::note(format_args!("Deleted {names}."));
        Ok(())
    };
    let outcome = outcome.await;
    writer.finish(outcome).await
}
