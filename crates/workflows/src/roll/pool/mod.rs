//! A group, or the whole control plane, as the rollout sees it. The same on every cloud.

mod actions;
mod pace;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use cloudup_api::{Group, Role};
use cloudup_kubernetes::nodes;
use cloudup_models::{
    Ledger, Provider,
    pools::{CONTROL_PLANE, Fleet, Machine, MachineState},
};
use cloudup_rollout::{Event, Health, Policy, Progress};
use futures::{StreamExt, TryStreamExt, stream};
use semver::Version;
use tokio::time::sleep;

use super::{Choice, Declined, POLL, Run, lock, watch::Look};

/// How long the API may be away while nodes roll. It can be restarting, or electing a leader.
const LONGEST_OUTAGE: Duration = Duration::from_mins(2);
const NODES_AT_ONCE: usize = 16;

pub(super) struct GroupPool<'a> {
    pub name: &'a str,
    run: &'a Run<'a>,
    groups: &'a [&'a Group],
    /// Has the role and the cloud of them all.
    first: &'a Group,
    known: Mutex<Known>,
    is_halting: AtomicBool,
    was_declined: AtomicBool,
    followed: AtomicBool,
}

#[derive(Default)]
struct Known {
    look: Option<Arc<Look>>,
    /// The ids of the machines to replace. Fixed at the start, so that a roll always ends.
    stale: BTreeSet<String>,
    /// Machines that were broken already, and are no concern of a roll of one other machine.
    overlooked: BTreeSet<String>,
    /// The name of each machine's Node, for after the machine has gone.
    node_names: BTreeMap<String, String>,
}

impl<'a> GroupPool<'a> {
    pub fn new(run: &'a Run<'a>, groups: &'a [&'a Group]) -> Option<Self> {
        let first = *groups.first()?;
        let name = if first.role == Role::ControlPlane { CONTROL_PLANE } else { &first.name };
        let [is_halting, was_declined, followed] = Default::default();
        Some(Self {
            name,
            run,
            groups,
            first,
            known: Mutex::default(),
            is_halting,
            was_declined,
            followed,
        })
    }

    pub fn followed_another_failure(&self) -> bool {
        self.followed.load(Relaxed)
    }

    pub async fn roll(&self) -> Result<()> {
        let (run, rolls) = (self.run, self.run.ledger().await?.rolls);
        let progress = rolls.progress.get(self.name).cloned().unwrap_or_default();
        let look = self.look().await?;
        if !progress.is_empty() && self.fleets(&look).next().is_none() {
            run.finish_machines(self.groups).await?;
        }
        let stale = self.machines(&look).filter(|it| run.inspection.wants_replaced(&rolls, it));
        let stale: Vec<&Machine> = stale.collect();
        if self.first.role == Role::Node && !self.is_single() {
            self.mark_nodes(&look, &stale, true).await?;
        }
        if progress.is_empty()
            && !stale.is_empty()
            && stale.iter().all(|it| self.is_only_tainted(it))
        {
            return Ok(());
        }
        self.remember(&look, &stale);
        let versions =
            self.machines(&look).filter_map(|it| rolls.built_from(it)?.kubernetes_version());
        let oldest = versions.chain(rolls.unproven.clone()).min();
        self.hold_nodes_at(oldest).await?;
        let outcome = self.drive(progress, &self.policy(&stale)).await;
        let unmarked = self.unmark_all().await;
        if let Err(error) = outcome {
            return Err(self.explained(error).await);
        }
        self.hold_nodes_at(None).await?;
        unmarked
    }

    fn is_single(&self) -> bool {
        matches!(self.run.inspection.request.choice, Choice::One { .. })
    }

    fn is_only_tainted(&self, machine: &Machine) -> bool {
        let group = self.groups.iter().find(|group| group.name == machine.group);
        !self.is_single() && group.is_some_and(|group| !group.rolling_update.drain_and_terminate)
    }

    fn remember(&self, look: &Look, stale: &[&Machine]) {
        let mut known = lock(&self.known);
        let going = stale.iter().filter(|machine| !self.is_only_tainted(machine));
        known.stale = going.map(|machine| machine.id.clone()).collect();
        if self.is_single() && self.first.role != Role::ControlPlane {
            let others = self.machines(look).filter(|machine| !stale.contains(machine));
            let broken = others.filter(|it| look.health(it, self.first.role) != Health::Ready);
            known.overlooked = broken.map(|machine| machine.id.clone()).collect();
        }
    }

    /// A new control plane's version counts only once its roll has ended well.
    async fn hold_nodes_at(&self, version: Option<Version>) -> Result<()> {
        if self.first.role != Role::ControlPlane {
            return Ok(());
        }
        self.run.writer.edit_ledger(|ledger: &mut Ledger| ledger.rolls.unproven = version).await
    }

    async fn drive(&self, progress: Progress, policy: &Policy) -> Result<()> {
        let report = |event: Event| {
            if matches!(event, Event::Halting(_)) {
                self.is_halting.store(true, Relaxed);
                self.run.has_failed.store(true, Relaxed);
            }
            self.run.observer.event(self.name, event);
        };
        let options = self.options();
        let rolling = cloudup_rollout::roll(self, progress, policy, &options, &report);
        self.run.session.waiting(|| self.awaited(), rolling).await
    }

    /// The first thing that the last look found unfinished.
    fn awaited(&self) -> Option<String> {
        let look = self.last_look().ok()?;
        let unready = self.machines(&look).find_map(|it| match look.health(it, self.first.role) {
            Health::Unready(why) => Some(format!("{} {why}", it.name)),
            Health::Deleting => Some(format!("{} is being deleted", it.name)),
            Health::Ready | Health::Down => None,
        });
        let (roster, name) = (look.rosters.of(&self.first.name), self.name);
        let is_short = roster.running() < roster.due(self.first);
        unready.or_else(|| is_short.then(|| format!("a machine of {name} has not appeared")))
    }

    /// The control plane's own roll may take the API away, so it does not wait for it here.
    async fn look(&self) -> Result<Arc<Look>> {
        let start = Instant::now();
        loop {
            let look = self.run.watch.look().await?;
            let needs_api = matches!(self.first.role, Role::Node | Role::ApiServer);
            let patience = LONGEST_OUTAGE.min(self.run.inspection.request.pace.validation_timeout);
            match look.kubernetes_failure().filter(|_| needs_api) {
                Some(error) if start.elapsed() > patience => {
                    bail!("cannot reach Kubernetes: {}", error.root_cause())
                }
                Some(_) => sleep(POLL / 4).await,
                None => {
                    let mut known = lock(&self.known);
                    let named = |it: &Machine| {
                        Some((it.name.clone(), nodes::name(look.node(it)?).to_owned()))
                    };
                    known.node_names.extend(self.machines(&look).filter_map(named));
                    return Ok(known.look.insert(look).clone());
                }
            }
        }
    }

    fn last_look(&self) -> Result<Arc<Look>> {
        lock(&self.known).look.clone().context("the group has not been read")
    }

    fn machines<'l>(&self, look: &'l Look) -> impl Iterator<Item = &'l Machine> {
        self.groups.iter().flat_map(move |group| &look.rosters.of(&group.name).machines)
    }

    fn fleets<'l>(&self, look: &'l Look) -> impl Iterator<Item = &'l Fleet> {
        self.groups.iter().flat_map(move |group| &look.rosters.of(&group.name).fleets)
    }

    /// What is resized as one: a fleet, a zone of standalone machines, or a control-plane group.
    fn zone_of<'l>(&self, look: &'l Look, machine: &'l Machine) -> &'l str {
        match self.fleets(look).find(|fleet| fleet.resource == machine.resource) {
            Some(fleet) => &fleet.zone,
            None if self.first.role == Role::ControlPlane => &machine.group,
            None => &machine.zone,
        }
    }

    fn provider(&self) -> Result<&dyn Provider> {
        let provider = self.run.inspection.planned.survey.provider(self.first.cloud);
        provider.with_context(|| format!("the cluster has never used {}", self.first.cloud))
    }

    /// The Node's name, unless the machine never has one or Kubernetes is not asked.
    fn node_name(&self, machine: &str) -> Option<String> {
        let has_node = !self.run.session.cloud_only && self.first.role != Role::Bastion;
        let known = lock(&self.known).node_names.get(machine).cloned();
        has_node.then(|| known.unwrap_or_else(|| machine.to_owned()))
    }

    async fn mark_nodes(&self, look: &Look, machines: &[&Machine], as_stale: bool) -> Result<()> {
        let nodes = machines.iter().filter_map(|machine| look.node(machine));
        let names = nodes
            .filter(|node| as_stale || nodes::is_marked(node))
            .map(|it| nodes::name(it).to_owned());
        let change = |name: String| async move {
            let client = self.run.watch.client()?;
            if as_stale {
                nodes::taint_stale(&client, &name).await
            } else {
                nodes::release(&client, &name).await
            }
        };
        stream::iter(names.collect::<Vec<_>>())
            .map(change)
            .buffer_unordered(NODES_AT_ONCE)
            .try_collect()
            .await
    }

    async fn unmark_all(&self) -> Result<()> {
        let look = self.run.watch.look().await?;
        let staying =
            self.machines(&look).filter(|machine| machine.state != MachineState::Deleting);
        self.mark_nodes(&look, &staying.collect::<Vec<_>>(), false).await
    }

    /// The cloud's own words on why machines are not appearing.
    async fn trouble(&self, look: &Look) -> Option<String> {
        let errors =
            self.provider().ok()?.group_errors(&look.snapshot, &self.first.name).await.ok()?;
        (!errors.is_empty()).then(|| errors.join("; "))
    }

    async fn explained(&self, error: anyhow::Error) -> anyhow::Error {
        if self.was_declined.load(Relaxed) {
            return error.context(Declined);
        }
        let Ok(look) = self.last_look() else { return error };
        match self.trouble(&look).await {
            Some(trouble) => anyhow!("{error:#}\nthe cloud says: {trouble}"),
            None => error,
        }
    }
}
