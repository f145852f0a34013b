use std::process::ExitCode;

use anyhow::Result;

use super::update;
use crate::globals::Globals;

/// The flags of `update cluster` that would bring other manifests.
const NOT_HERE: [&str; 4] = ["files", "ssh_public_key", "plan", "save_plan"];

#[derive(clap::Args)]
#[group(id = "rollback")]
#[command(mut_args = |arg| match NOT_HERE.contains(&arg.get_id().as_str()) {
    true => arg.hide(true),
    false => arg,
})]
pub struct Args {
    /// The revision, from `cloudup history`
    #[arg(long, value_name = "REVISION", conflicts_with_all = NOT_HERE)]
    to: u64,

    #[command(flatten)]
    update: update::Args,
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    update::run(&update::Args { revision: Some(args.to), ..args.update.clone() }, globals).await
}
