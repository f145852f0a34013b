//! `check`: all that can be said of manifests without a cloud.

use anyhow::{Result, ensure};
use cloudup_api::{Config, Document};
use cloudup_engine::Snapshot;
use cloudup_models::Context;
use itertools::Itertools;

use crate::update::new_ledger;

/// Also runs the builders, which know the limits that depend on generated names and user data.
pub fn check(documents: &[Document]) -> Result<Config> {
    let config = cloudup_api::resolve(documents)?;
    let mut ledger = new_ledger();
    cloudup_models::record_intent(&config, &mut ledger)?;
    cloudup_models::build(&Context::new(&config, &ledger, &Snapshot::default(), false))?;
    Ok(config)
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
