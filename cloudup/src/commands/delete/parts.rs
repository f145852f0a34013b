//! Deleting some of a cluster's groups and keys.

use std::process::ExitCode;

use anyhow::Result;
use cloudup_api::Kind;
use cloudup_state::{State, Writer};
use cloudup_workflows::{Session, removal::Removal};

use super::Options;
use crate::{
    globals::Globals,
    input::Input,
    output::{self, progress::Progress},
    target::Target,
};

pub async fn remove(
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
    let apply = async |writer: &Writer| {
        let removal = preview(writer.state().await).await?;
        let mut progress = Progress::default();
        let unfinished = removal.apply(session, writer, &mut progress).await?;
        progress.end();
        if let Some((planned, report)) = removal.planned.as_ref().zip(unfinished) {
            report.require_complete(&planned.plan)?;
        }
        output::note(format_args!("Deleted {names}."));
        Ok(())
    };
    session.locked(cluster, &format!("delete {names}"), apply).await
}
