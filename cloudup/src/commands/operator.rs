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
    Run {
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
    },

    /// Print the resource definitions, the RBAC and the Deployment
    #[command(
        after_help = "Example:\n  cloudup operator manifests --state gs://my-bucket/fleet \\\n    \
        --image registry.example/cloudup | kubectl apply --server-side -f -"
    )]
    Manifests {
        /// An image built from the project's Containerfile
        #[arg(long, default_value = concat!("localhost/cloudup:", env!("CARGO_PKG_VERSION")))]
        image: String,
        /// Where the operator runs
        #[arg(short, long, default_value = "cloudup-system")]
        namespace: String,
        /// Manage only the objects with these labels, as in shard=a
        #[arg(long, value_name = "LABELS")]
        selector: Option<String>,
    },

    /// Print a stored cluster as the operator's resources, and with --yes hand its state over
    #[command(
        after_help = "Example:\n  cloudup operator adopt prod.example.com -n team-a \\\n    \
        --operator-state gs://my-bucket/fleet --yes > prod.yaml"
    )]
    Adopt {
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
    },
}

pub async fn run(command: Command, globals: &Globals) -> Result<ExitCode> {
    let store = || {
        named_store(globals)?.context("the operator needs a state store\nhelp: give --state URL")
    };
    match command {
        Command::Run { selector, drift_interval, concurrency, lease_seconds, listen } => {
            ensure!(!globals.sandbox, "to try the operator, point it at `cloudup sandbox serve`");
            ensure!(drift_interval.as_secs() > 0, "--drift-interval must be at least 1s");
            let mut session = Target::open(globals, None).await?.session;
            session.who = "the operator".to_owned();
            let (state, clusters_at_once) = (store()?, concurrency);
            let options = Options {
                session,
                state,
                selector,
                drift_interval,
                clusters_at_once,
                lease_seconds,
                listen,
            };
            cloudup_operator::run(options).await?;
        }
        Command::Manifests { image, namespace, selector } => {
            let state = store()?;
            ensure!(
                !matches!(state, Location::Local(_)),
                "a pod's folder would lose the clusters' keys\nhelp: give --state a bucket, such as gs://BUCKET"
            );
            print(&cloudup_operator::installation(&Installation {
                namespace,
                image,
                state,
                selector,
            })?)?;
        }
        Command::Adopt { name, namespace, operator_state, yes } => {
            let input = Input::read(globals, name.as_deref(), &[])?;
            let target = Target::open(globals, Some(&input)).await?;
            let destination = yes.then_some(&operator_state);
            print(
                &cloudup_operator::adopt(&target.session, &input.cluster, &namespace, destination)
                    .await?,
            )?;
            output::note(match yes {
                true => format!(
                    "The state is now in {operator_state}/{namespace}. Make the Secret {}-credentials, then apply these resources.",
                    input.cluster
                ),
                false => "This was a preview. Add --yes to move the state to the operator's store."
                    .to_owned(),
            });
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn print(objects: &[Value]) -> Result<()> {
    output::result(serde_saphyr::to_string_multiple(objects)?.trim_end())
}
