//! `check`: all that can be said of manifests without a cloud.

use anyhow::{Result, ensure};
use cloudup_api::{Config, Document};
use cloudup_engine::Snapshot;
use cloudup_models::Context;
use itertools::Itertools;

use crate::update::new_ledger;

pub struct Checked {
    pub config: Config,
    pub warnings: Vec<String>,
}

/// Also runs the builders, which know the limits that depend on generated names and user data.
pub fn check(documents: &[Document]) -> Result<Checked> {
    let config = cloudup_api::resolve(documents)?;
    let mut ledger = new_ledger();
    cloudup_models::record_intent(&config, &mut ledger)?;
    // A cluster that has its keys needs no way in, so the lack of one is only a warning here.
    let cloud_only = true;
    let snapshot = Snapshot::default();
    let graph = cloudup_models::build(&Context::new(&config, &ledger, &snapshot, cloud_only))?;
    let warnings = config.warnings.iter().map(ToString::to_string);
    Ok(Checked { warnings: warnings.chain(graph.warnings().iter().cloned()).collect(), config })
}

pub fn require_supported(config: &Config) -> Result<()> {
    ensure!(
        config.unacknowledged().next().is_none(),
        "cloudup would not act on these fields:\n  {}\n\
         help: remove them, list their paths in the Cluster's `spec.ignoreUnsupported`, \
         or give --ignore-unsupported",
        config.unacknowledged().format("\n  ")
    );
    Ok(())
}
