//! Finds the Nodes whose machines are gone, so that the plan deletes them.
//!
//! A cloud's controller does this in a cluster on GCP or Azure alone. It cannot judge the Nodes of
//! another cloud, and Linode's runs only once the user has given it a token.

use std::{collections::HashSet, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use cloudup_api::{Cloud, Config};
use cloudup_clouds::is_access_denied;
use cloudup_engine::{Finder, Found, Kind, Lifecycles, Owner, Step, fields};
use cloudup_kubernetes::{
    Client,
    nodes::{self, Node},
    validate::provider_id,
};
use itertools::Itertools;
use tokio::time::timeout;

use super::watch;
use crate::{Session, Survey, update::Planned};

/// Far less than a client's own, because a preview is useful without the Nodes.
const PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE_PER_MACHINE: Duration = Duration::from_millis(10);

struct Vanished {
    client: Client,
    nodes: Vec<Node>,
}

/// Never wanted, so each one that is found is deleted.
struct OrphanedNode {
    provider_id: String,
}

fields!(OrphanedNode { provider_id: AtCreation });

#[async_trait]
impl Kind for OrphanedNode {
    const KIND: &'static str = "cluster.Node";
    const SECONDS: (u32, u32) = (0, 1);
    type Cloud = Vanished;
    type Live = Node;

    async fn list(vanished: &Vanished) -> Result<Vec<Found<Self>>> {
        let found = |node: &Node| {
            let spec = Self { provider_id: provider_id(node).unwrap_or_default() };
            Found::new(nodes::name(node), spec, node.clone(), Owner::Ours)
        };
        Ok(vanished.nodes.iter().map(found).collect())
    }

    async fn create(&self, _: &Step<'_, Self>) -> Result<Node> {
        bail!("only a kubelet makes a Node")
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        nodes::delete_exactly(&step.cloud.client, &found.live).await
    }

    fn headline(&self) -> String {
        format!("its machine {} is gone", self.provider_id)
    }
}

/// Adds them to the snapshot, or a warning to the graph. The caller plans again if this returns true.
pub(crate) async fn find_vanished(session: &Session, planned: &mut Planned) -> Result<bool> {
    let (intent, config) = (&planned.intent, &planned.intent.config);
    let has_controller =
        config.cloud != Cloud::Linode && config.subnets.iter().all(|it| it.cloud == config.cloud);
    // With other lifecycles, machines may not have been listed.
    let saw_everything = intent.options.lifecycles.is_default();
    let has_run = intent.ledger.cluster.settings.is_some();
    if session.cloud_only || has_controller || !saw_everything || !has_run {
        return Ok(false);
    }
    let machines = u32::try_from(planned.survey.machines().len())?;
    let listed = async {
        let client = watch::connect(session, &session.read(&config.name).await?, planned).await?;
        let listing = timeout(PATIENCE + PATIENCE_PER_MACHINE * machines, nodes::list(&client));
        let nodes = listing.await.ok().context("it did not answer in time")??;
        anyhow::Ok(Vanished { client, nodes })
    };
    let mut vanished = match listed.await {
        Ok(listed) => listed,
        // An update must be able to mend a cluster that is down.
        Err(error) => {
            let cause = error.root_cause();
            planned.graph.warn(format!(
                "cannot reach Kubernetes, so Nodes whose machines are gone were not looked for: {cause}"
            ));
            return Ok(true);
        }
    };
    keep_vanished(config, &planned.survey, &mut vanished.nodes);
    if vanished.nodes.is_empty() {
        return Ok(false);
    }
    let mut finder = Finder::default();
    finder.kind::<OrphanedNode>(&Arc::new(vanished));
    planned.survey.snapshot.extend(finder.run(&Lifecycles::default(), is_access_denied).await?);
    Ok(true)
}

fn keep_vanished(config: &Config, survey: &Survey, nodes: &mut Vec<Node>) {
    let machines = survey.machines();
    let foreign = survey.snapshot.resources().filter(|(_, owner, _)| **owner != Owner::Ours);
    let existing: HashSet<_> = foreign
        .filter_map(|(key, ..)| key.name().rsplit('/').next().map(str::to_lowercase))
        .chain(machines.iter().map(|machine| machine.provider_id.to_lowercase()))
        .collect();
    // A fleet's machine that has lost its labels is not listed, but still counts in the target.
    let seen = machines.iter().counts_by(|machine| &machine.resource);
    let mut short = survey.fleets();
    short.retain(|fleet| seen.get(&fleet.resource).copied().unwrap_or(0) < fleet.target as usize);
    let searched = survey.providers.iter().map(|it| (it.cloud(), id_prefix(config, it.cloud())));
    let searched = searched.map(|(cloud, prefix)| (cloud.to_string(), prefix)).collect_vec();
    nodes.retain(|node| {
        let (Some((cloud, group)), Some(id)) = (nodes::origin(node), provider_id(node)) else {
            return false;
        };
        nodes::is_silent(node)
            && searched.iter().any(|(name, prefix)| name == cloud && id.starts_with(prefix))
            && !existing.contains(&id)
            && !existing.contains(nodes::name(node))
            && short.iter().all(|fleet| fleet.group != group)
    });
}

/// How the provider ids start of the machines that the cloud's list would hold.
fn id_prefix(config: &Config, cloud: Cloud) -> String {
    let subscription = config.azure.as_ref().map_or("", |azure| &azure.subscription_id);
    match cloud {
        Cloud::Gce => format!("gce://{}/", config.project),
        Cloud::Azure => format!("azure:///subscriptions/{}/", subscription.to_lowercase()),
        Cloud::Linode => "linode://".to_owned(),
    }
}
