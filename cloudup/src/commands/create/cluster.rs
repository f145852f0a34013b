use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, anyhow};
use cloudup_api::{ApiVersion, Document, Source};
use cloudup_workflows::stored::Expect;

use super::{
    flags::{Machines, Network, Place},
    starter::Starter,
};
use crate::{
    commands::{
        edit::Fields,
        store::{DryRun, announce, put},
        update,
    },
    globals::Globals,
    input::Input,
    output,
};

const KUBERNETES_VERSION: &str = "1.34.3";
const USUAL_KEYS: [&str; 2] = [".ssh/id_ed25519.pub", ".ssh/id_rsa.pub"];

/// Write a new cluster's manifests from flags and store them. With --yes, also build the cluster
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  cloudup create cluster my.k8s.local --project my-project --zones us-central1-a
  cloudup create cluster my.k8s.local --cloud linode --zones us-ord --dry-run")]
pub struct Args {
    /// The cluster. It is never taken from the kubeconfig
    name: Option<String>,

    /// The Kubernetes release
    #[arg(long, value_name = "VERSION", default_value = KUBERNETES_VERSION)]
    kubernetes_version: String,

    /// The key that may log in. Default: ~/.ssh/id_ed25519.pub or ~/.ssh/id_rsa.pub
    #[arg(long, value_name = "FILE")]
    ssh_public_key: Option<PathBuf>,

    /// Build the cluster, as `update cluster --yes --admin` does
    #[arg(short, long, conflicts_with = "dry_run")]
    yes: bool,

    #[command(flatten)]
    dry_run: DryRun,

    #[command(flatten)]
    fields: Fields,

    // kops's flags whose usual values are what cloudup always does.
    #[arg(long, hide = true, value_parser = ["RBAC"], ignore_case = true)]
    authorization: Option<String>,
    #[arg(long, hide = true, value_parser = ["stable"])]
    channel: Option<String>,
    #[arg(long, hide = true, value_parser = ["main", "events"], value_delimiter = ',')]
    etcd_clusters: Vec<String>,

    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    machines: Machines,
    #[command(flatten)]
    network: Network,
}

pub async fn run(args: &Args, globals: &Globals) -> Result<ExitCode> {
    let mut input = Input::read_named(globals, args.name.as_deref(), &[])?;
    input.documents = documents(args, &input.cluster)?;
    if let Some(path) =
        args.ssh_public_key.clone().or_else(|| usual_key().filter(|_| !args.dry_run.is_set()))
    {
        output::note(format_args!("Using the SSH public key {}.", path.display()));
        input.add_ssh_key(&path)?;
    }
    if args.dry_run.is_set() {
        cloudup_workflows::check::check(&input.documents)?;
        return args.dry_run.print(&input.documents);
    }
    let warnings = put(globals, &input, Expect::Absent, "create cluster").await?;
    if !args.yes {
        return Ok(announce(&warnings));
    }
    // As in kops, the new cluster goes into the kubeconfig. The sandbox has one of its own.
    let admin = (globals.sandbox || !globals.cloudonly).then_some("--admin");
    let flags: Vec<&str> = admin.into_iter().chain(["--yes", "--", &input.cluster]).collect();
    update::run(&update::Args::parse(&flags)?, globals).await.map_err(|error| {
        anyhow!(
            "{error:#}\nhelp: the cluster is stored, so go on with `cloudup update cluster --yes`, \
             or start again after `cloudup delete cluster --yes`"
        )
    })
}

fn documents(args: &Args, name: &str) -> Result<Vec<Document>> {
    let Args { kubernetes_version, place, machines, network, .. } = args;
    let manifests = Starter { name, kubernetes_version, place, machines, network }.manifests()?;
    let source = |manifest: &cloudup_api::Manifest| {
        let name = format!("new {}/{}", manifest.spec.kind(), manifest.name);
        Source::new(name, manifest.to_yaml(ApiVersion::V1Alpha2))
    };
    let mut documents = cloudup_api::parse(&manifests.iter().map(source).collect::<Vec<_>>())?;
    if let Some(cluster) = documents.first_mut() {
        *cluster = args.fields.apply(cluster)?;
    }
    Ok(documents)
}

fn usual_key() -> Option<PathBuf> {
    let home = std::env::home_dir()?;
    USUAL_KEYS.iter().map(|key| home.join(key)).find(|path| path.exists())
}
