use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use clap::Subcommand;
use cloudup_kubernetes::validate::{Failure, Validation};
use cloudup_workflows::{
    Session,
    validate::{Options, until_healthy},
};
use jiff::{SignedDuration, Timestamp};

use crate::{
    globals::{Globals, duration},
    input::Input,
    output::{
        self, counted,
        listing::{Format, table},
        manifests::print_value,
        printable,
    },
    target::Target,
};

#[derive(Subcommand)]
pub enum Validate {
    Cluster(Args),
}

/// Check that every machine is a ready Node, and that the critical pods run
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cloudup validate cluster prod.example.com --wait 10m --count 3"
)]
pub struct Args {
    /// The cluster
    name: Option<String>,

    /// How long to keep trying
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = duration)]
    wait: Duration,

    /// How many passes in a row it takes
    #[arg(long, default_value_t = 1)]
    count: u32,

    /// The time between tries
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    interval: Duration,

    /// How many workers may be missing or not ready
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    max_unready_nodes: usize,

    /// Reach Kubernetes through this kubeconfig's context for the cluster
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

pub async fn run(Validate::Cluster(args): &Validate, globals: &Globals) -> Result<ExitCode> {
    ensure!(args.count <= 1 || !args.wait.is_zero(), "--count above 1 needs --wait");
    let input = Input::read(globals, args.name.as_deref(), &[])?;
    let mut target = Target::open(globals, Some(&input)).await?;
    target.session.kubeconfig = args.kubeconfig.clone().or(target.session.kubeconfig);
    let Args { wait, count, interval, max_unready_nodes: max_unready, .. } = *args;
    let options = Options { wait, count, interval, max_unready };
    let show = |validation: &Validation| match args.output.syntax() {
        Some(syntax) => print_value(validation, syntax),
        None => print(validation),
    };
    let outcome = require_healthy(&target.session, &input.cluster, options, show).await;
    target.close(outcome.map(|()| ExitCode::SUCCESS))
}

/// For `update cluster --wait`, whose standard output is the plan's.
pub async fn wait(session: &Session, cluster: &str, wait: Duration) -> Result<()> {
    let show = |validation: &Validation| {
        validation.failures.iter().for_each(|failure| output::note(message(failure)));
        Ok(())
    };
    require_healthy(session, cluster, Options { wait, ..Options::default() }, show).await
}

async fn require_healthy(
    session: &Session,
    cluster: &str,
    options: Options,
    show: impl FnOnce(&Validation) -> Result<()>,
) -> Result<()> {
    let mut last = String::new();
    let retrying = |validation: &Validation| {
        let line = match validation.failures.as_slice() {
            [] => "Healthy; checking again".to_owned(),
            [only] => format!("Waiting: {}", message(only)),
            [first, others @ ..] => {
                format!("Waiting: {}; and {} more", message(first), others.len())
            }
        };
        if line != last {
            output::note(&line);
            last = line;
        }
    };
    let (validation, is_healthy) = until_healthy(session, cluster, options, retrying).await?;
    show(&validation)?;
    validation.warnings.iter().for_each(output::warning);
    let failures = validation.failures.len();
    ensure!(
        failures == 0,
        "the cluster {cluster} is not healthy: {}",
        counted(failures, "failure")
    );
    ensure!(is_healthy, "--wait ran out before {} passes in a row", options.count);
    output::note(format_args!("The cluster {cluster} is healthy."));
    Ok(())
}

fn message(failure: &Failure) -> String {
    output::hint::within(&printable(&failure.message))
}

fn print(validation: &Validation) -> Result<()> {
    let nodes = validation.nodes.iter();
    table(
        ["NODE", "ROLE", "ZONE", "READY"],
        nodes.map(|it| {
            [it.name.clone(), it.role.as_str().into(), it.zone.clone(), it.status.clone()]
        }),
    )?;
    output::result("")?;
    let certificates = validation.certificates.iter();
    table(
        ["CERTIFICATE", "EXPIRES"],
        certificates.map(|(name, at)| [name.clone(), at.strftime("%F").to_string()]),
    )?;
    let age = |at: Timestamp| {
        let minutes = at.duration_until(Timestamp::now()).as_mins();
        if minutes < 1 {
            "under a minute ago".into()
        } else {
            format!("{:#} ago", SignedDuration::from_mins(minutes))
        }
    };
    output::result(format_args!(
        "\nLast etcd snapshot: {}",
        validation.last_snapshot.map_or("none known".into(), age)
    ))?;
    if !validation.failures.is_empty() {
        output::result("")?;
        let failures = validation.failures.iter();
        table(
            ["KIND", "NAME", "FAILURE"],
            failures.map(|it| [it.kind.into(), it.name.clone(), message(it)]),
        )?;
    }
    Ok(())
}
