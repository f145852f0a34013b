//! The machines that must have joined before a group loses others, as when it gains a zone.
//!
//! Nothing is remembered between runs, so a rerun waits for what an earlier one asked for.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Result, bail};
use cloudup_clouds::is_access_denied;
use cloudup_engine::{Finder, Key, Lifecycles};
use cloudup_kubernetes::{Client, nodes, validate::is_ready};
use cloudup_models::{
    Provider,
    pools::{Machine, MachineState},
};
use tokio::{
    sync::OnceCell,
    time::{Instant, sleep},
};

use super::{POLL, watch::Nodes};

const MOST_NAMED: usize = 5;

#[derive(Default)]
pub(super) struct Successors {
    /// The ids of the group's machines that had a Node when the plan was made.
    pub joined: BTreeSet<String>,
    /// The ids of those that the plan takes away, by their resource.
    pub going: BTreeMap<Key, BTreeSet<String>>,
    /// All of a group's drains share one wait.
    outcome: OnceCell<Result<(), String>>,
}

impl Successors {
    pub async fn wait(
        &self,
        group: &str,
        providers: &[Box<dyn Provider>],
        client: &Client,
        timeout: Duration,
    ) -> Result<()> {
        let wait = async {
            let start = Instant::now();
            loop {
                let mut missing = self.missing(group, providers, client).await?;
                if missing.is_empty() {
                    return Ok(());
                } else if start.elapsed() >= timeout {
                    missing.truncate(MOST_NAMED);
                    bail!(
                        "group {group} keeps its machines, because after {timeout:?} {}\n\
                         help: `cloudup validate cluster` says why; then run the command again",
                        missing.join("; ")
                    );
                }
                sleep(POLL.min(timeout.saturating_sub(start.elapsed()))).await;
            }
        };
        let shared = self.outcome.get_or_init(async || wait.await.map_err(|it| format!("{it:#}")));
        shared.await.clone().map_err(anyhow::Error::msg)
    }

    /// Empty once the group would be left with as many Nodes as it had, or with all that it wants.
    async fn missing(
        &self,
        group: &str,
        providers: &[Box<dyn Provider>],
        client: &Client,
    ) -> Result<Vec<String>> {
        let mut finder = Finder::default();
        providers.iter().for_each(|provider| provider.find_machines(&mut finder));
        let snapshot = finder.run(&Lifecycles::default(), is_access_denied).await?;
        let nodes = Nodes::new(nodes::list(client).await?);

        let is_going =
            |it: &Machine| self.going.get(&it.resource).is_some_and(|ids| ids.contains(&it.id));
        let mut staying = Vec::from_iter(providers.iter().flat_map(|it| it.machines(&snapshot)));
        staying
            .retain(|it| it.group == group && it.state != MachineState::Deleting && !is_going(it));
        let (serving, late): (Vec<_>, Vec<_>) = staying
            .iter()
            .partition(|it| self.joined.contains(&it.id) || nodes.of(it).is_some_and(is_ready));
        if serving.len() >= self.joined.len() {
            return Ok(Vec::new());
        }
        let fleets = providers.iter().flat_map(|it| it.fleets(&snapshot));
        let short = fleets.filter(|fleet| {
            let size = staying.iter().filter(|it| it.resource == fleet.resource).count();
            fleet.group == group
                && !self.going.contains_key(&fleet.resource)
                && size < fleet.target as usize
        });
        let unmade = short.map(|fleet| format!("a new machine has not appeared in {}", fleet.zone));
        Ok(late.iter().map(|it| format!("{} has not joined", it.name)).chain(unmade).collect())
    }
}
