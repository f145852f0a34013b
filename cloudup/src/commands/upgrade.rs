//! `upgrade cluster`.

use std::process::ExitCode;

use anyhow::Result;
use cloudup_state::{State, Writer};
use cloudup_workflows::{Session, upgrade::Upgrade};

use crate::{globals::Globals, input::Input, output, target::Target};

/// Check a new Kubernetes version against the running cluster, and with --yes store it
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup upgrade cluster my.k8s.local --kubernetes-version 1.35.0 --yes
  cloudup reconcile cluster my.k8s.local --yes")]
pub struct Args {
    /// The cluster
    name: Option<String>,

    /// The release, at most one minor version ahead of the control plane
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: String,

    /// Store the version. The cloud is changed by `reconcile cluster`
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    let cluster = Input::read(globals, args.name.as_deref(), &[])?.cluster;
    let target = Target::open(globals, None).await?;
    let outcome = change_version(args, &target.session, &cluster).await;
    target.close(outcome.map(|()| ExitCode::SUCCESS))
}

async fn change_version(args: &Args, session: &Session, cluster: &str) -> Result<()> {
    let preview = async |state: State| {
        let upgrade = Upgrade::plan(session, cluster, &state, &args.kubernetes_version).await?;
        output::result(match upgrade.from == upgrade.to {
            true => format!("kubernetesVersion is {} already.", upgrade.to),
            false => format!("kubernetesVersion: {} → {}", upgrade.from, upgrade.to),
        })?;
        for (group, version) in upgrade.pinned_groups() {
            output::result(output::printable(format_args!(
                "Group {group} pins its own, and stays at {version}."
            )))?;
        }
        anyhow::Ok(upgrade)
    };
    if !args.yes {
        let upgrade = preview(session.read(cluster).await?).await?;
        if upgrade.from != upgrade.to {
            output::note("This was a preview. Add --yes to store it.");
        }
        return Ok(());
    }
    let save = async |writer: &Writer| preview(writer.state().await).await?.save(writer).await;
    session.locked(cluster, "upgrade cluster", save).await?;
    output::next_step("Stored. To upgrade the machines", "reconcile cluster --yes");
    Ok(())
}
