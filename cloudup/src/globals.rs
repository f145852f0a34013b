//! Flags that every command takes.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{ArgAction, Args, builder::BoolishValueParser};

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The cluster, instead of naming it as an argument [env: KOPS_CLUSTER_NAME]
    #[arg(long = "name", id = "cluster_name", value_name = "NAME", global = true)]
    pub name: Option<String>,

    /// The state store: a path, file://, gs://, s3://, linode:// or azureblob://
    /// [env: CLOUDUP_STATE_STORE, KOPS_STATE_STORE]
    #[arg(long, value_name = "URL", global = true)]
    pub state: Option<String>,

    /// Use emulated clouds, which need no credentials and keep their contents between runs
    #[arg(long, global = true)]
    pub sandbox: bool,

    /// Leave out every step that contacts a machine or Kubernetes
    #[arg(long, env = "CLOUDUP_CLOUDONLY", value_parser = BoolishValueParser::new(), global = true)]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true, value_name = "BOOL")]
    #[arg(
        default_value = "false",
        default_missing_value = "true",
        hide_default_value = true,
        hide_possible_values = true
    )]
    pub cloudonly: bool,

    /// The Kubernetes API's URL, where it is not reached at the cluster's own address
    #[arg(long, value_name = "URL", global = true)]
    pub api_server: Option<String>,

    /// Reach Kubernetes through your kubeconfig's context for the cluster
    #[arg(long, global = true, conflicts_with = "api_server")]
    pub use_kubeconfig: bool,

    /// How long to wait for another writer's lock
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = duration, global = true)]
    pub lock_timeout: Duration,

    /// Log more, from 1 to 3
    #[arg(short = 'v', long = "v", value_name = "LEVEL", default_value_t = 0, global = true)]
    #[arg(num_args = 0..=1, default_missing_value = "1", hide_default_value = true)]
    pub verbosity: u8,
}

impl Globals {
    /// The cluster that the command line names, if it names one.
    pub fn named_cluster(&self, argument: Option<&str>) -> Result<Option<String>> {
        match (argument, self.name.as_deref()) {
            (Some(one), Some(other)) if one != other => {
                bail!("the cluster is named both {one} and, by --name, {other}")
            }
            (argument, flag) => Ok(argument.or(flag).map(str::to_owned)),
        }
    }
}

/// As in `1h30m`.
pub fn duration(text: &str) -> Result<Duration> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let signed = text.parse::<jiff::SignedDuration>().ok();
    signed.and_then(|it| it.try_into().ok()).context("write it with units, as in 90s, 10m or 1h30m")
}
