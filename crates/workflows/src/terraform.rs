//! `--target terraform`: the tasks of an update, written out instead of carried out.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use cloudup_api::Cloud;
use cloudup_engine::{Action, Change, Key};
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
    let Planned { intent, survey, graph, plan, .. } = planned;
    // Terraform deletes whatever its files no longer have, and drains nothing first.
    let running: BTreeSet<Key> = survey.machines().into_iter().map(|it| it.resource).collect();
    let is_lost = |change: &&Change| match change.action {
        Action::Held => true,
        Action::Delete | Action::Replace => running.contains(&change.key()),
        Action::Create | Action::Update => false,
    };
    let lost = plan.changes.iter().filter(is_lost).map(Change::key).take(10).join(", ");
    ensure!(
        lost.is_empty(),
        "Terraform would not spare or drain these: {lost}\n\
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
