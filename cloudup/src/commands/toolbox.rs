use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use cloudup_engine::Owner;
use cloudup_workflows::inventory::Inventory;
use serde_json::json;

use crate::{
    globals::Globals,
    input::Input,
    output::manifests::{Syntax, print_value},
    target::Target,
};

#[derive(Subcommand)]
pub enum Toolbox {
    /// List everything that a cluster owns in its clouds
    #[command(after_help = "Example:\n  cloudup toolbox dump prod.example.com -o json")]
    Dump {
        /// The cluster
        name: Option<String>,

        /// How to print
        #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
        output: Syntax,
    },
}

pub async fn run(Toolbox::Dump { name, output }: &Toolbox, globals: &Globals) -> Result<ExitCode> {
    let input = Input::read(globals, name.as_deref(), &[])?;
    let target = Target::open(globals, Some(&input)).await?;
    let outcome = Inventory::take(&target.session, &input.cluster).await;
    let Inventory { survey, ledger } = target.close(outcome)?;
    let ours = survey.snapshot.resources().filter(|(_, owner, _)| **owner == Owner::Ours);
    let resources =
        ours.map(|(key, _, group)| json!({"type": key.kind(), "name": key.name(), "group": group}));
    let dump = json!({
        "formatVersion": 1,
        "cluster": input.cluster,
        "id": ledger.id,
        "resources": resources.collect::<Vec<_>>(),
        "instances": survey.machines(),
    });
    print_value(&dump, *output)?;
    Ok(ExitCode::SUCCESS)
}
