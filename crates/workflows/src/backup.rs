//! Copies etcd's snapshots to the state store, and brings one back. Both go over SSH, so they
//! work while the API server is down.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use cloudup_models::bootstrap;
use cloudup_state::{Backup, Writer};
use cloudup_tasks::cluster::{Record, Shell, Target};
use futures::future::try_join_all;
use itertools::Itertools;
use jiff::Timestamp;

use crate::{Session, access, running::Running};

const LOGIN: Duration = Duration::from_secs(30);
const TRANSFER: Duration = Duration::from_hours(1);
/// How machines name their snapshots.
const STAMP: &str = "%FT%H%M%SZ";

/// Takes a snapshot, or with `before` copies the newest that a machine took earlier than that.
/// Returns the backup's name and size.
pub async fn backup(
    session: &Session,
    writer: &Writer,
    before: Option<Timestamp>,
) -> Result<(String, usize)> {
    let (cluster, members) = open(session, writer).await?;
    let command =
        before.map_or("snapshot".into(), |time| format!("saved {}", time.strftime(STAMP)));
    let fetch = async {
        let mut failures = Vec::new();
        for member in &members {
            let fetched = async {
                cluster.survey.link.log_in(member, LOGIN).await?.run(&command, &[], TRANSFER).await
            };
            match fetched.await {
                Ok(output) => return Ok(output),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        Err(anyhow!("no control-plane machine gave a snapshot:\n  {}", failures.join("\n  ")))
    };
    let fetch = access::with_keys(writer, &cluster.survey, access::keyring(&cluster.state)?, fetch);
    let fetch = session.waiting(|| Some("the snapshot has not arrived".to_owned()), fetch);
    let output = session.stop.run_until_cancelled(fetch).await.context("interrupted")??;
    let mut parts = output.splitn(2, |byte| *byte == b'\n');
    let (name, snapshot) = parts.next_tuple().context("the machine sent no snapshot")?;
    let name = str::from_utf8(name)?;
    writer.save_backup(name, snapshot).await?;
    Ok((name.to_owned(), snapshot.len()))
}

/// The backup of this name, or the newest.
pub fn choose(backups: Vec<Backup>, name: Option<&str>) -> Result<Backup> {
    ensure!(!backups.is_empty(), "the cluster has no backups\nhelp: `cloudup backup` makes one");
    let chosen = backups.into_iter().rfind(|backup| name.is_none_or(|name| backup.name == name));
    chosen.with_context(|| {
        format!(
            "there is no backup {}\nhelp: `cloudup backup --list` names them",
            name.unwrap_or_default()
        )
    })
}

/// The first member starts alone from the snapshot, and the others join it afresh. Each keeps its
/// old data beside the new. Once begun this does not stop half way, and it may be repeated.
pub async fn restore(session: &Session, writer: &Writer, name: &str) -> Result<()> {
    let snapshot = writer
        .cluster()
        .backup(name)
        .await?
        .with_context(|| format!("there is no backup {name}"))?;
    let (cluster, members) = open(session, writer).await?;
    let link = &cluster.survey.link;
    let restore = async {
        // One that kept running on its old data would be a second cluster.
        let shells = try_join_all(members.iter().map(|member| link.log_in(member, LOGIN))).await;
        let shells = shells
            .context("a restore needs every control-plane machine, and nothing was changed")?;
        let (first, others) = shells.split_first().context("the cluster has no control plane")?;
        first
            .run("unpack", &snapshot, TRANSFER)
            .await
            .context("cannot unpack the backup, and nothing was changed")?;
        link.edit(Record::forget_settings).await?;
        run_on_all(&shells, "stop").await?;
        first.run("start restored", &[], TRANSFER).await?;
        run_on_all(others, "start").await
    };
    let restore = session.waiting(|| Some("the control plane is restoring".to_owned()), restore);
    access::with_keys(writer, &cluster.survey, access::keyring(&cluster.state)?, restore).await
}

async fn run_on_all(shells: &[Shell], command: &str) -> Result<()> {
    try_join_all(shells.iter().map(|shell| shell.run(command, &[], TRANSFER))).await.map(drop)
}

async fn open(session: &Session, writer: &Writer) -> Result<(Running, Vec<Target<String>>)> {
    ensure!(
        !session.cloud_only,
        "this needs SSH to the control plane\n{}",
        crate::validate::CLOUD_ONLY
    );
    let cluster = Running::of(session, writer.cluster().name(), writer.state().await).await?;
    let known = |member: &Target<_>| {
        let known = member.known(&cluster.survey.snapshot);
        known.with_context(|| {
            format!(
                "the machine {} does not exist\nhelp: run `cloudup update cluster --yes`",
                member.name
            )
        })
    };
    let members = bootstrap::route(&cluster.config, &cluster.access)
        .members
        .iter()
        .map(known)
        .try_collect()?;
    Ok((cluster, members))
}
