use std::{net::SocketAddr, process::ExitCode, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use cloudup_operator::{Installation, Options};
use cloudup_state::Location;
use serde_json::Value;

use crate::{
    globals::{Globals, duration},
    input::Input,
    output,
    target::{Target, named_store},
};

#[derive(Subcommand)]
pub enum Command {
    /// Run the controller, against the Kubernetes of the pod or of the kubeconfig
    #[command(after_help = "Example:\n  cloudup operator run --state gs://my-bucket/fleet")]
    Run(Run),

    /// Print the resource definitions, the RBAC and the Deployment
    #[command(
        after_help = "Example:\n  cloudup operator manifests --state gs://my-bucket/fleet \\\n    \
        --image registry.example/cloudup | kubectl apply --server-side -f -"
    )]
    Manifests(Manifests),

    /// Print a stored cluster as the operator's resources, and with --yes hand its state over
    #[command(
        after_help = "Example:\n  cloudup operator adopt prod.example.com -n team-a \\\n    \
        --operator-state gs://my-bucket/fleet --yes > prod.yaml"
    )]
    Adopt(Adopt),
}

#[derive(clap::Args)]
pub struct Run {
    /// Manage only the objects with these labels, as in shard=a
    #[arg(long, value_name = "LABELS")]
    selector: Option<String>,
    /// How often an unchanged cluster is compared with its clouds
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    drift_interval: Duration,
    /// How many clusters are worked on at once
    #[arg(long, value_name = "N", default_value_t = 64)]
    concurrency: u16,
    /// How long a standby waits for a silent leader
    #[arg(long, value_name = "SECONDS", default_value_t = 15)]
    #[arg(value_parser = clap::value_parser!(u64).range(2..3600))]
    lease_seconds: u64,
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
}

#[derive(clap::Args)]
pub struct Manifests {
    /// An image built from the project's Containerfile
    #[arg(long, default_value = concat!("localhost/cloudup:", env!("CARGO_PKG_VERSION")))]
    image: String,
    /// Where the operator runs
    #[arg(short, long, default_value = "cloudup-system")]
    namespace: String,
    /// Manage only the objects with these labels, as in shard=a
    #[arg(long, value_name = "LABELS")]
    selector: Option<String>,
}

#[derive(clap::Args)]
pub struct Adopt {
    /// The cluster
    name: Option<String>,
    /// The namespace for its resources
    #[arg(short, long)]
    namespace: String,
    /// The operator's --state
    #[arg(long, value_name = "URL")]
    operator_state: Location,
    /// Move the state. No machine is touched
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(command: Command, globals: &Globals) -> Result<ExitCode> {
    match command {
        Command::Run(args) => serve(args, globals).await?,
        Command::Manifests(args) => manifests(args, globals)?,
        Command::Adopt(args) => adopt(args, globals).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn serve(args: Run, globals: &Globals) -> Result<()> {
    let Run { selector, drift_interval, concurrency: clusters_at_once, lease_seconds, listen } =
        args;
    ensure!(!globals.sandbox, "to try the operator, point it at `cloudup sandbox serve`");
    ensure!(drift_interval.as_secs() > 0, "--drift-interval must be at least 1s");
    let mut session = Target::open(globals, None).await?.session;
    session.who = "the operator".to_owned();
    let state = store(globals)?;
    let options = Options {
        session,
        state,
        selector,
        drift_interval,
        clusters_at_once,
        lease_seconds,
        listen,
    };
    cloudup_operator::run(options).await
}

fn manifests(Manifests { image, namespace, selector }: Manifests, globals: &Globals) -> Result<()> {
    let state = store(globals)?;
    ensure!(
        !matches!(state, Location::Local(_)),
        "a pod's folder would lose the clusters' keys\nhelp: give --state a bucket, such as gs://BUCKET"
    );
    print(&cloudup_operator::installation(&Installation { namespace, image, state, selector })?)
}

async fn adopt(args: Adopt, globals: &Globals) -> Result<()> {
    let Adopt { name, namespace, operator_state, yes } = args;
    let input = Input::read(globals, name.as_deref(), &[])?;
    let (session, cluster) = (Target::open(globals, Some(&input)).await?.session, input.cluster);
    let destination = yes.then_some(&operator_state);
    print(&cloudup_operator::adopt(&session, &cluster, &namespace, destination).await?)?;
    match yes {
        true => output::note(format_args!(
            "The state is now in {operator_state}/{namespace}. \
             Make the Secret {cluster}-credentials, then apply these resources."
        )),
        false => {
            output::note("This was a preview. Add --yes to move the state to the operator's store.")
        }
    }
    Ok(())
}

fn store(globals: &Globals) -> Result<Location> {
    named_store(globals)?.context("the operator needs a state store\nhelp: give --state URL")
}

fn print(objects: &[Value]) -> Result<()> {
    // kubectl cannot read a block of text that starts with a tab.
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    output::result(serde_saphyr::to_string_multiple_with_options(objects, options)?.trim_end())
}
