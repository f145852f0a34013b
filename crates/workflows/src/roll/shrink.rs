//! Drains the machines that an update takes away, as ordinary steps of its plan.
//!
//! A fleet that is only resized would choose its own victims, so its step also deletes the drained
//! machines. The resize that follows then has nothing left to do.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, Result, bail};
use async_trait::async_trait;
use cloudup_api::Role;
use cloudup_clouds::is_access_denied;
use cloudup_engine::{
    Action, Finder, Found, Key, Kind, Lifecycles, Operation, Outcome, Report, Step, fields,
};
use cloudup_kubernetes::{Client, nodes, validate::is_ready};
use cloudup_models::{
    Connection, Context, Provider,
    pools::{Fleet, Machine, MachineState, in_order_of_leaving},
};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use tokio_util::sync::CancellationToken;

use super::{
    Pace,
    before_update::sizes,
    successors::Successors,
    watch::{self, Nodes},
};
use crate::{Session, update::Planned};

const DRAINS_AT_ONCE: usize = 32;

/// What one resource loses.
struct Loss {
    group: String,
    machines: Vec<Machine>,
    node_names: Vec<String>,
    /// Set when the resource is a fleet that stays.
    fleet: Option<Fleet>,
}

pub(crate) struct Shrinking {
    client: Client,
    providers: Vec<Box<dyn Provider>>,
    losses: BTreeMap<Key, Loss>,
    /// By group.
    successors: BTreeMap<String, Successors>,
    timeout: Duration,
    stop: CancellationToken,
}

struct Drain {
    machines: Vec<String>,
    resource: String,
}

fields!(Drain { machines: AtCreation, resource: AtCreation });

#[async_trait]
impl Kind for Drain {
    const KIND: &'static str = "cluster.Drain";
    const SECONDS: (u32, u32) = (60, 0);
    type Cloud = Shrinking;
    type Live = ();

    async fn list(_: &Shrinking) -> Result<Vec<Found<Self>>> {
        Ok(Vec::new())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        let shrinking = step.cloud;
        let mut losses = shrinking.losses.iter();
        let found = losses.find(|(key, _)| key.to_string() == self.resource);
        let (_, loss) = found.context("the machines to drain are not known")?;
        shrinking.drain(loss).await?;
        let (Some(fleet), Some(first)) = (&loss.fleet, loss.machines.first()) else {
            return Ok(());
        };
        let provider = shrinking.providers.iter().find(|it| it.cloud() == first.cloud);
        let provider = provider.context("the machines' cloud is not known")?;
        provider.delete_machines(step.snapshot(), fleet, &loss.machines).await
    }

    async fn delete(_: &Found<Self>, _: &Step<'_, Self>) -> Result<()> {
        bail!("a drain leaves nothing to delete")
    }

    fn headline(&self) -> String {
        format!("evict the pods of {}", self.machines.join(", "))
    }
}

impl Shrinking {
    /// Adds a drain before each step that takes machines away, or holds the step if Kubernetes
    /// cannot be reached. The caller plans again if this returns true.
    pub async fn prepare(session: &Session, planned: &mut Planned) -> Result<bool> {
        if session.cloud_only || losses(planned, None).is_empty() {
            return Ok(false);
        }
        let (client, nodes) = match reach(session, planned).await {
            Ok(reached) => reached,
            Err(error) => {
                let reason = format!(
                    "its machines cannot be drained ({error:#}); --cloudonly deletes them without a drain"
                );
                losses(planned, None).keys().for_each(|key| planned.graph.hold(key, &reason));
                return Ok(true);
            }
        };
        let losses = losses(planned, Some(&nodes));
        let (rosters, growing) = (planned.survey.rosters(), growing_fleets(planned));
        let gains = planned.plan.changes.iter();
        let gains = gains.filter(|it| it.action == Action::Create || growing.contains(&it.key()));
        let gains = gains.filter_map(|it| Some((it.group.clone()?, it.key()))).into_group_map();
        let mut successors = BTreeMap::<String, Successors>::new();
        for (key, loss) in &losses {
            let ids = loss.machines.iter().map(|machine| machine.id.clone()).collect();
            successors.entry(loss.group.clone()).or_default().going.insert(key.clone(), ids);
            let machines =
                loss.machines.iter().map(|machine| machine.name.clone()).sorted().collect();
            let task = Drain { machines, resource: key.to_string() };
            let drain = planned.graph.add_to(&loss.group, key.name(), task);
            planned.graph.before(&drain, key);
            // A group that moves gains its new machines before it drains the old.
            for gain in gains.get(&loss.group).into_iter().flatten() {
                planned.graph.after(&drain, gain);
            }
        }
        for (group, successors) in &mut successors {
            let joined = rosters.of(group).staying().filter(|it| nodes.of(it).is_some());
            successors.joined = joined.map(|machine| machine.id.clone()).collect();
        }
        let intent = &planned.intent;
        let providers = cloudup_models::connect(&Connection {
            cluster: &intent.config.name,
            ledger: &intent.ledger,
            config: Some(&intent.config),
            environment: &session.environment,
            limiters: &session.limiters,
        })?;
        let timeout = intent.drain_timeout.unwrap_or(Pace::default().drain_timeout);
        let shrinking = Arc::new(Self {
            client,
            providers,
            losses,
            successors,
            timeout,
            stop: session.stop.clone(),
        });
        let mut finder = Finder::default();
        finder.kind::<Drain>(&shrinking);
        planned.survey.snapshot.extend(finder.run(&Lifecycles::default(), is_access_denied).await?);
        planned.shrinking = Some(shrinking);
        Ok(true)
    }

    pub fn takes(&self, machine: &Machine) -> bool {
        self.losses.get(&machine.resource).is_some_and(|loss| loss.machines.contains(machine))
    }

    /// Deletes the Nodes of the machines that went, and uncordons those that did not.
    pub async fn finish(&self, planned: &Planned, report: &Report) -> Result<()> {
        let steps = planned.plan.steps.iter().zip(&report.0);
        let done = steps.filter(|(_, outcome)| matches!(outcome, Outcome::Done));
        let done: BTreeSet<_> =
            done.map(|(step, _)| (&step.key, step.operation == Operation::Delete)).collect();
        for (key, loss) in &self.losses {
            let drain = Key::new(Drain::KIND, key.name());
            let is_gone = done.contains(&(key, true))
                || (loss.fleet.is_some() && done.contains(&(&drain, false)));
            for name in &loss.node_names {
                match is_gone {
                    true => nodes::delete(&self.client, name).await,
                    false => nodes::release(&self.client, name).await,
                }
                .with_context(|| format!("cannot tidy up Node {name}"))?;
            }
        }
        Ok(())
    }

    async fn drain(&self, loss: &Loss) -> Result<()> {
        if let Some(successors) = self.successors.get(&loss.group) {
            let wait = successors.wait(&loss.group, &self.providers, &self.client, self.timeout);
            self.stop.run_until_cancelled(wait).await.context("interrupted")??;
        }
        // All are cordoned first, so that no pod moves to another that is going.
        for name in &loss.node_names {
            nodes::cordon(&self.client, name)
                .await
                .with_context(|| format!("cannot drain {name}"))?;
        }
        let drain = |name: String| async move {
            let drained = cloudup_kubernetes::drain(&self.client, &name, self.timeout).await;
            drained.with_context(|| format!("cannot drain {name}"))
        };
        let all = stream::iter(loss.node_names.clone()).map(drain).buffer_unordered(DRAINS_AT_ONCE);
        self.stop.run_until_cancelled(all.try_collect()).await.context("interrupted")?
    }
}

async fn reach(session: &Session, planned: &Planned) -> Result<(Client, Nodes)> {
    let state = session.read(&planned.intent.config.name).await?;
    let client = watch::connect(session, &state, planned).await?;
    let nodes = Nodes::list(session, &client).await?;
    Ok((client, nodes))
}

fn growing_fleets(planned: &Planned) -> BTreeSet<Key> {
    let Planned { intent, survey, .. } = planned;
    let rosters = survey.rosters();
    let context = Context::new(&intent.config, &intent.ledger, &survey.snapshot, false);
    let grows = |fleet: &&Fleet| {
        intent.config.group(&fleet.group).is_some_and(|group| {
            let (_, wanted) = sizes(&context, group, rosters.of(&group.name));
            wanted.get(&fleet.zone) > Some(&fleet.target)
        })
    };
    rosters.fleets().filter(grows).map(|fleet| fleet.resource.clone()).collect()
}

fn losses(planned: &Planned, nodes: Option<&Nodes>) -> BTreeMap<Key, Loss> {
    let Planned { intent, survey, plan, .. } = planned;
    let changed =
        plan.changes.iter().filter(|it| matches!(it.action, Action::Update | Action::Delete));
    let changed: BTreeMap<Key, Action> = changed.map(|it| (it.key(), it.action)).collect();
    let rosters = survey.rosters();
    let context = Context::new(&intent.config, &intent.ledger, &survey.snapshot, false);
    let node = |machine: &Machine| nodes.and_then(|nodes| nodes.of(machine));
    let affected = rosters.machines().filter(|machine| {
        let is_bastion =
            intent.ledger.rolls.built_from(machine).is_some_and(|it| it.has_role(Role::Bastion));
        changed.contains_key(&machine.resource)
            && machine.state != MachineState::Deleting
            && !is_bastion
    });
    let mut losses = BTreeMap::new();
    for (key, mut going) in affected.into_group_map_by(|machine| &machine.resource) {
        let Some(group) = going.first().map(|machine| machine.group.clone()) else { continue };
        let mut fleet = None;
        if changed.get(key) == Some(&Action::Update) {
            let roster = rosters.of(&group);
            fleet = roster.fleets.iter().find(|fleet| fleet.resource == *key);
            let (Some(fleet), Some(group)) = (fleet, intent.config.group(&group)) else { continue };
            let (_, wanted) = sizes(&context, group, roster);
            let size = wanted.get(&fleet.zone).copied().unwrap_or(fleet.target);
            going = in_order_of_leaving(&context, group, going);
            going.sort_by_key(|machine| node(machine).is_some_and(is_ready));
            going.truncate(if size < fleet.target {
                going.len().saturating_sub(size as usize)
            } else {
                0
            });
        }
        if !going.is_empty() {
            let node_names =
                going.iter().filter_map(|it| node(it)).map(|it| nodes::name(it).to_owned());
            let (node_names, fleet) = (node_names.collect(), fleet.cloned());
            let machines = going.into_iter().cloned().collect();
            losses.insert(key.clone(), Loss { group, machines, node_names, fleet });
        }
    }
    losses
}
