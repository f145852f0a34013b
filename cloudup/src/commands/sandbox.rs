use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use cloudup_sandbox::{Fault, Faults, Options, Timing};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    globals::Globals,
    output,
    target::{named_store, sandbox_folder},
};

#[derive(Subcommand)]
pub enum Sandbox {
    /// Run the emulated clouds, and print the variables that point programs at them
    #[command(after_help = "\
Example:
  cloudup sandbox serve --port 4000 > sandbox.env
  . ./sandbox.env    # in another terminal
  cloudup sandbox serve --fault-rate 0.2 --seed 7")]
    Serve(Serve),
}

#[derive(clap::Args)]
pub struct Serve {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,

    /// Serve and keep the contents that --sandbox uses, instead of starting empty
    #[arg(long)]
    keep: bool,

    /// Seconds for each second that a real cloud would take: 1 is about as slow as the real ones
    #[arg(long, value_name = "SCALE", value_parser = share)]
    time_scale: Option<f64>,

    /// Refuse requests to Google Cloud past this many a minute, in each group of methods
    #[arg(long, value_name = "N")]
    requests_per_minute: Option<u32>,

    /// The share of requests that meet a fault, from 0 to 1
    #[arg(long, value_name = "SHARE", default_value_t = 0.0, value_parser = share)]
    fault_rate: f64,

    /// Only these faults [default: all but quota and stock-out, which do not pass]
    ///
    /// throttle, server-error, dropped-connection, lost-reply, html, hang, expired-token,
    /// failed-operation, stale-list, unreachable-zone, policy-race, quota, stock-out
    #[arg(long, value_name = "KINDS", value_delimiter = ',', requires = "fault_rate")]
    faults: Vec<Fault>,

    /// The same seed strikes the same requests
    #[arg(long, value_name = "N", default_value_t = 0, requires = "fault_rate")]
    seed: u64,

    /// Append each request, with its body, to this file as a line of JSON
    #[arg(long, value_name = "FILE")]
    request_log: Option<PathBuf>,
}

fn share(text: &str) -> Result<f64> {
    let share = text.parse()?;
    ensure!((0.0..=1.0).contains(&share), "it must be between 0 and 1");
    Ok(share)
}

pub async fn run(Sandbox::Serve(args): Sandbox, globals: &Globals) -> Result<ExitCode> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let scratch = tempfile::Builder::new().prefix("cloudup-sandbox-").tempdir();
    let scratch = scratch.context("cannot make a folder for the sandbox's state store")?;
    let folder = match args.keep {
        true => std::path::absolute(sandbox_folder(named_store(globals)?.as_ref())?)?,
        false => scratch.path().to_owned(),
    };
    let options = Options {
        port: args.port,
        directory: args.keep.then(|| folder.join("clouds")),
        timing: args.time_scale.map(Timing::realistic).unwrap_or_default(),
        faults: Faults {
            rate: args.fault_rate,
            seed: args.seed,
            kinds: args.faults,
            ..Faults::default()
        },
        request_log: args.request_log,
    };
    let sandbox = cloudup_sandbox::Sandbox::start(options).await?;
    let settings = json!({"requestsPerMinute": args.requests_per_minute});
    sandbox.call("PUT", "/sandbox/gce/settings", settings);

    // Without a store and a kubeconfig of its own, its clusters would be among real ones.
    let mut variables = sandbox.variables();
    variables.insert("CLOUDUP_STATE_STORE".into(), folder.join("state").display().to_string());
    variables.insert("KUBECONFIG".into(), folder.join("kubeconfig").display().to_string());
    let mut lines = Vec::new();
    for (name, value) in &variables {
        lines.push(format!("export {name}={}", shlex::try_quote(value)?));
    }
    output::result(lines.join("\n"))?;
    output::note(format_args!("The sandbox is at {}. Press Ctrl-C to stop it.", sandbox.url()));

    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    sandbox.flush()?;
    Ok(ExitCode::SUCCESS)
}
