//! `--target terraform`: the tasks of an update, written out instead of carried out.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use cloudup_api::Cloud;
use cloudup_engine::Action;
use cloudup_state::Writer;
use itertools::Itertools;

use crate::{
    access,
    update::{Intent, Planned},
};

pub struct Files {
    pub configuration: String,
    /// The values of its sensitive variables.
    pub secrets: BTreeMap<String, String>,
}

pub fn require_gcp(intent: &Intent) -> Result<()> {
    let others = intent.ledger.scopes.keys().filter(|cloud| **cloud != Cloud::Gce).join(" and ");
    ensure!(
        others.is_empty(),
        "--target terraform is only for GCP, and this cluster uses {others}\n\
         help: leave it out; --save-plan and `-o markdown` give a plan to review on every cloud"
    );
    Ok(())
}

/// Stores the manifests, and the id and keys that the files refer to. Changes no cloud.
pub async fn render(planned: &Planned, writer: &Writer) -> Result<Files> {
    let Planned { intent, graph, plan, .. } = planned;
    // Terraform deletes whatever its files no longer have, and drains nothing first.
    let held = plan.changes.iter().filter(|change| change.action == Action::Held);
    let held = held.map(|change| change.key()).take(10).join(", ");
    ensure!(
        held.is_empty(),
        "Terraform would not spare what cloudup holds back: {held}\n\
         help: restore the manifests, or first remove these with `cloudup delete ig` or \
         `cloudup update cluster --prune --yes`"
    );
    let module = cloudup_models::terraform(&intent.config, &intent.ledger, graph)?;
    planned.save_intent(writer).await?;
    let keyring = access::keyring_or_new(writer).await?;
    let reveal = |(variable, name): (&String, &String)| {
        anyhow::Ok((variable.clone(), cloudup_tasks::cluster::secrets::reveal(&keyring, name)?))
    };
    Ok(Files {
        configuration: module.text()?,
        secrets: module.secrets.iter().map(reveal).try_collect()?,
    })
}
