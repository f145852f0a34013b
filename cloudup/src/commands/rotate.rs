//! `rotate credentials`.

use std::process::ExitCode;

use anyhow::Result;
use cloudup_state::{State, Writer};
use cloudup_workflows::{
    Session,
    rotate::{Credential, Rotation, Stage},
};
use itertools::Itertools;

use super::roll::PaceArgs;
use crate::{
    globals::Globals,
    input::Input,
    output::{self, counted, narrator::Narrator},
    target::Target,
};

/// Show the next of the three stages of a rotation, and with --yes run it
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup rotate credentials my.k8s.local --yes  # 1: trust the new keys
  cloudup rotate credentials my.k8s.local --yes  # 2: use them
  cloudup rotate credentials my.k8s.local --yes  # 3: drop the old ones")]
pub struct Args {
    /// The cluster
    name: Option<String>,

    /// Run the stage
    #[arg(short, long)]
    yes: bool,

    /// Rotate only these: ca, service-account, join-token
    #[arg(long, value_name = "CREDENTIAL", value_delimiter = ',')]
    only: Vec<Credential>,

    #[command(flatten)]
    pace: PaceArgs,
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    let cluster = Input::read(globals, args.name.as_deref(), &[])?.cluster;
    let target = Target::open_to(globals, None, args.yes).await?;
    let outcome = next_stage(args, &target.session, &cluster).await;
    target.close(outcome.map(|()| ExitCode::SUCCESS))
}

async fn next_stage(args: &Args, session: &Session, cluster: &str) -> Result<()> {
    let preview = async |state: State| {
        let rotation = Rotation::plan(session, cluster, &state, &args.only).await?;
        output::result(describe(&rotation))?;
        anyhow::Ok(rotation)
    };
    if !args.yes {
        preview(session.read(cluster).await?).await?;
        output::note("This was a preview. Add --yes to run the stage.");
        return Ok(());
    }
    let run = async |writer: &Writer| {
        let rotation = preview(writer.state().await).await?;
        let waiting =
            rotation.run(session, writer, args.pace.pace(), &mut Narrator::new(cluster)).await?;
        Ok((rotation, waiting))
    };
    let (rotation, waiting) = session.locked(cluster, "rotate credentials", run).await?;
    let stage = rotation.stage as u8;
    output::note(match rotation.stage {
        _ if !waiting.is_empty() => format!(
            "Stage {stage} waits for {}, which put off their roll. Remove rollingUpdate.postponeRotation \
             when they can roll, and run this again.",
            waiting.iter().format(", ")
        ),
        Stage::DropOld => "The rotation is complete.".to_owned(),
        _ if rotation.credentials.contains(&Credential::Authorities) => format!(
            "Stage {stage} is complete. Everyone must now run `{}` again, with --admin if they \
             use that, or the next stage locks them out. Then run this again.",
            output::hint::command("export kubeconfig")
        ),
        _ => format!("Stage {stage} is complete. Run this again for the next."),
    });
    Ok(())
}

fn describe(rotation: &Rotation) -> String {
    let what = match rotation.stage {
        Stage::TrustNew => "trust new keys beside the old ones",
        Stage::UseNew => "sign with the new keys",
        Stage::DropOld => "stop trusting the old keys",
    };
    let (verb, stage) = (if rotation.has_begun { "Finish" } else { "Begin" }, rotation.stage as u8);
    let (keys, machines) =
        (rotation.credentials.iter().format(", "), counted(rotation.machines, "machine"));
    format!("{verb} stage {stage} of 3 for {keys}: {what}.\n{machines} to roll.")
}
