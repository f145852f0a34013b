//! One look at a cluster before a roll: what it would replace, and whether it may.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use cloudup_api::{Config, Group};
use cloudup_engine::{Plan, PlannedStep};
use cloudup_kubernetes::Client;
use cloudup_models::{
    Ledger,
    pools::{CONTROL_PLANE, Inputs, Machine, MachineState, Rolls, is_loose_end, is_release},
};
use cloudup_state::State;
use itertools::Itertools;

use super::{
    Choice, GroupStatus, Request,
    selection::Selection,
    status::Facts,
    watch::{self, Nodes},
};
use crate::{
    Session,
    update::{self, Intent, Planned},
};

pub struct Inspection {
    /// The chosen groups, in the order in which they roll.
    pub groups: Vec<GroupStatus>,
    /// Why Kubernetes could not be asked, if it should have been.
    pub unreachable: Option<String>,
    pub(super) request: Request,
    pub(super) planned: Planned,
    pub(super) client: Option<Client>,
    /// As in [`Rolls::forced`], with the groups that this roll forces.
    pub(super) forced: BTreeMap<String, BTreeSet<String>>,
    /// The ids of the machines that go whatever they were built from.
    requested: BTreeSet<String>,
    wanted: BTreeMap<String, Inputs>,
}

/// Reads the clouds and Kubernetes, and writes nothing.
pub async fn inspect(session: &Session, request: &Request, state: &State) -> Result<Inspection> {
    let stored = update::Request::stored(&request.cluster);
    let planned = Intent::new(session, &stored, state)?.plan(session).await?;
    Inspection::of(session, request, state, planned).await
}

/// Kubernetes, as far as it was reached. A roll of the control plane may begin while it is down.
#[derive(Default)]
struct Contact {
    client: Option<Client>,
    nodes: Option<Nodes>,
    failure: Option<String>,
}

impl Contact {
    async fn make(session: &Session, state: &State, planned: &Planned) -> Self {
        let mut contact = Self::default();
        if session.cloud_only {
            return contact;
        }
        let nodes = match watch::connect(session, state, planned).await {
            Ok(client) => Nodes::list(session, contact.client.insert(client)).await,
            Err(error) => Err(error),
        };
        match nodes {
            Ok(nodes) => contact.nodes = Some(nodes),
            Err(error) => contact.failure = Some(format!("{error:#}")),
        }
        contact
    }
}

impl Inspection {
    /// For a caller that has already planned an update of the whole cluster from `state`.
    pub async fn of(
        session: &Session,
        request: &Request,
        state: &State,
        planned: Planned,
    ) -> Result<Self> {
        let Contact { client, nodes, failure } = Contact::make(session, state, &planned).await;
        let (Intent { config, ledger, .. }, rosters) = (&planned.intent, planned.survey.rosters());
        let selection = Selection::new(request, &planned.intent, &rosters, nodes.as_ref())?;
        let applied = state.ledger::<Ledger>()?.unwrap_or_default().rolls.applied;
        let facts = Facts { ledger, applied, nodes: nodes.as_ref(), selection: &selection };

        let (mut groups, mut wanted) = (Vec::new(), BTreeMap::new());
        for group in selection.groups(config) {
            let inputs = ledger.rolls.inputs_of(config, group);
            groups.push(facts.group(group, rosters.of(&group.name), &inputs));
            wanted.insert(group.name.clone(), inputs);
        }
        let requested = groups.iter().flat_map(|it| &it.machines).filter(|it| it.reason.is_some());
        let requested = requested.map(|status| status.machine.id.clone()).collect();
        let (request, forced, unreachable) = (request.clone(), selection.forced, failure);
        Ok(Self { groups, unreachable, request, planned, client, forced, requested, wanted })
    }

    pub fn planned(&self) -> &Planned {
        &self.planned
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(why) = &self.unreachable {
            warnings.push(format!("cannot reach Kubernetes, so the Nodes are not known: {why}"));
        }
        let unapplied =
            self.groups.iter().filter(|it| !it.is_applied).map(|it| &it.name).join(", ");
        if !unapplied.is_empty() {
            warnings.push(format!(
                "`cloudup update cluster` has not applied the manifests of {unapplied}"
            ));
        }
        for name in self.moving_groups() {
            warnings.push(format!(
                "group {name} has moved, and cannot roll before `cloudup update cluster --prune`"
            ));
        }
        for (status, Group { name, rolling_update, .. }) in self.with_work() {
            if !rolling_update.drain_and_terminate && status.stale().next().is_some() {
                warnings.push(format!("group {name} has drainAndTerminate: false, so a roll only taints its stale nodes"));
            }
        }
        warnings
    }

    /// Fails with what stands in the way of the roll.
    pub fn require_rollable(&self) -> Result<()> {
        let moving = self.moving_groups();
        if let Some((_, group)) = self.with_work().find(|(_, it)| moving.contains(it.name.as_str()))
        {
            bail!(
                "group {} has moved, and still has its old machines\n\
                 help: remove them with `cloudup update cluster --yes --prune` first",
                group.name
            );
        }
        let unapplied = self.groups.iter().filter(|it| !it.is_applied && it.has_work());
        let unapplied = unapplied.map(|it| &it.name).join(", ");
        ensure!(
            unapplied.is_empty(),
            "the manifests have changes for {unapplied} that are not applied yet\n\
             help: run `cloudup update cluster --yes` first, or `cloudup reconcile cluster --yes`"
        );
        for (status, group) in self.with_work() {
            ensure!(
                !group.gce.deletion_protection || status.stale().next().is_none(),
                "the machines of group {} are protected from deletion\n\
                 help: remove its gce.deletionProtection, and update the cluster first",
                group.name
            );
        }
        // A roll that was cut off while it replaced an API server is what brings the API back.
        let was_rolling_servers =
            self.planned.intent.ledger.rolls.progress.contains_key(CONTROL_PLANE);
        match &self.unreachable {
            Some(why) if !was_rolling_servers => bail!(
                "cannot reach Kubernetes: {why}\n\
                 help: if the cluster is down, --cloudonly replaces machines without draining them"
            ),
            _ => Ok(()),
        }
    }

    pub(super) fn with_work(&self) -> impl Iterator<Item = (&GroupStatus, &Group)> {
        let groups = self.groups.iter().filter(|status| status.has_work());
        groups.filter_map(|status| Some((status, self.config().group(&status.name)?)))
    }

    pub fn has_work(&self) -> bool {
        self.groups.iter().any(GroupStatus::has_work)
    }

    /// Whether a roll was cut off after its last machine.
    pub fn has_loose_ends(&self) -> bool {
        !self.loose_ends(&self.planned).steps.is_empty()
    }

    /// The steps that tidy up after the chosen groups' roll or remove what it has freed, and wait
    /// for no other.
    pub(super) fn loose_ends(&self, Planned { plan, survey, .. }: &Planned) -> Plan {
        let is_chosen = |group: &String| self.groups.iter().any(|it| it.name == *group);
        let pending: BTreeSet<_> = self.planned.plan.steps.iter().map(|step| &step.key).collect();
        let running: BTreeSet<_> = survey.machines().into_iter().map(|it| it.resource).collect();
        let is_loose = |step: &PlannedStep| {
            let (change, key) = (&plan.changes[step.change], &step.key);
            let is_freed = is_release(change) && !pending.contains(key) && !running.contains(key);
            is_freed || (is_loose_end(change) && change.group.as_ref().is_some_and(is_chosen))
        };
        plan.part(|step, _| holds_throughout(plan, step, &is_loose), |_| false)
    }

    pub fn config(&self) -> &Config {
        &self.planned.intent.config
    }

    pub(super) fn is_requested(&self, machine: &Machine) -> bool {
        self.requested.contains(&machine.id)
    }

    pub(super) fn wanted_hash(&self, group: &str) -> Option<String> {
        self.wanted.get(group).map(Inputs::hash)
    }

    pub(super) fn wants_replaced(&self, rolls: &Rolls, machine: &Machine) -> bool {
        let Some(wanted) = self.wanted.get(&machine.group) else { return false };
        let counts_changes = !matches!(self.request.choice, Choice::One { .. });
        let has_changed = counts_changes && !rolls.differences(machine, wanted).is_empty();
        machine.state != MachineState::Deleting && (has_changed || self.is_requested(machine))
    }

    /// The groups whose old machines wait for `--prune`. A roll would renew them where they are.
    fn moving_groups(&self) -> BTreeSet<&str> {
        let Planned { intent, survey, graph, .. } = &self.planned;
        let left = intent.left_behind(survey).into_iter();
        left.filter(|(key, _)| !graph.contains(key)).map(|(_, group)| group).collect()
    }
}

/// Whether `test` holds for a step and for all that it waits for.
fn holds_throughout(plan: &Plan, step: &PlannedStep, test: &impl Fn(&PlannedStep) -> bool) -> bool {
    test(step) && step.after.iter().all(|first| holds_throughout(plan, &plan.steps[*first], test))
}
