use std::process::ExitCode;

use anyhow::Result;
use cloudup_state::Backup;
use cloudup_workflows::{Session, backup};
use indicatif::HumanBytes;
use jiff::Timestamp;

use crate::{
    globals::Globals,
    input::Input,
    output::{self, listing::table},
    target::Target,
};

/// Copy a snapshot of etcd to the state store
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup backup prod.example.com
  cloudup backup prod.example.com --before 2026-03-01T09:00Z")]
pub struct BackupArgs {
    /// The cluster
    name: Option<String>,

    /// Take no new snapshot: copy the last that the control plane took before this time, or `now`
    #[arg(long, value_name = "TIME", value_parser = time)]
    before: Option<Timestamp>,

    /// Only list the backups in the state store
    #[arg(long, conflicts_with = "before")]
    list: bool,
}

/// Preview putting a backup in place of all that Kubernetes stores, and with --yes do it
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cloudup restore prod.example.com --from 2026-03-01T080000Z.db --yes"
)]
pub struct RestoreArgs {
    /// The cluster. It is never taken from the kubeconfig
    name: Option<String>,

    /// The backup, as `cloudup backup --list` names it. Default: the newest
    #[arg(long, value_name = "BACKUP")]
    from: Option<String>,

    /// Restore it
    #[arg(short, long)]
    yes: bool,
}

pub async fn backup(args: &BackupArgs, globals: &Globals) -> Result<ExitCode> {
    let input = Input::read(globals, args.name.as_deref(), &[])?;
    let target = Target::open(globals, Some(&input)).await?;
    let (session, cluster) = (&target.session, &input.cluster);
    let run = async {
        let stored = stored(session, cluster).await?;
        if args.list {
            let row =
                |it: Backup| [it.name, HumanBytes(it.size).to_string(), format!("{:.0}", it.time)];
            return table(["BACKUP", "SIZE", "COPIED"], stored.into_iter().map(row));
        }
        let copy = async |writer: &_| backup::backup(session, writer, args.before).await;
        let (name, size) = session.locked(cluster, "backup", copy).await?;
        output::note(format_args!("Copied {} to the state store.", HumanBytes(size as u64)));
        output::result(name)
    };
    let outcome = run.await;
    target.close(outcome.map(|()| ExitCode::SUCCESS))
}

pub async fn restore(args: &RestoreArgs, globals: &Globals) -> Result<ExitCode> {
    let input = Input::read_named(globals, args.name.as_deref(), &[])?;
    let target = Target::open(globals, Some(&input)).await?;
    let (session, cluster) = (&target.session, &input.cluster);
    let run = async {
        let Backup { name, .. } =
            backup::choose(stored(session, cluster).await?, args.from.as_deref())?;
        output::result(format_args!(
            "Every Kubernetes object of {cluster} goes back to {name}. The API stops meanwhile."
        ))?;
        if !args.yes {
            output::note("This was a preview. Add --yes to restore it.");
            return Ok(());
        }
        let restore = async |writer: &_| backup::restore(session, writer, &name).await;
        session.locked(cluster, "restore", restore).await?;
        output::next_step(
            "Restored, and the control plane is starting.\n\
             To bring node labels, join tokens and add-ons up to date",
            "update cluster --yes --wait",
        );
        Ok(())
    };
    let outcome = run.await;
    target.close(outcome.map(|()| ExitCode::SUCCESS))
}

async fn stored(session: &Session, cluster: &str) -> Result<Vec<Backup>> {
    let backups = session.require_store()?.cluster(cluster)?.backups().await?;
    if backups.is_empty() && !session.read(cluster).await?.exists() {
        return Err(session.not_found(cluster));
    }
    Ok(backups)
}

fn time(text: &str) -> Result<Timestamp> {
    Ok(if text == "now" { Timestamp::now() } else { text.parse()? })
}
