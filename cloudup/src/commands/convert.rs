use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use cloudup_convert::{Options, convert};

use crate::{globals::Globals, input, output};

/// Print cloudup manifests for Cluster API, OpenShift, Gardener or older kops files
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup convert -f shoot.yaml --project my-project > cluster.yaml
  kubectl get machinesets,machineautoscalers -A -o yaml | cloudup convert -f -")]
pub struct Args {
    /// One cluster's objects: files, folders, or - for standard input
    #[arg(short, long = "filename", value_name = "PATH", value_delimiter = ',')]
    #[arg(required = true, num_args = 1..)]
    files: Vec<PathBuf>,

    /// The GCP project, where the files do not name it
    #[arg(long)]
    project: Option<String>,

    /// The Azure subscription, where the files do not name it
    #[arg(long, value_name = "ID")]
    azure_subscription_id: Option<String>,
}

pub fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    let options = Options {
        cluster: globals.name.clone(),
        project: args.project.clone(),
        subscription: args.azure_subscription_id.clone(),
    };
    let conversion = convert(&input::sources(&args.files)?, &options)?;
    conversion.notes.iter().for_each(output::note);
    output::result(conversion.text.strip_suffix('\n').unwrap_or(&conversion.text))?;
    Ok(ExitCode::SUCCESS)
}
