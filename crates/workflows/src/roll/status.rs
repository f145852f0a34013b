//! Which machines a roll would replace, and why.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use cloudup_api::{Config, Group, Role};
use cloudup_engine::FieldChange;
use cloudup_kubernetes::{
    Client,
    nodes::{self, Node},
    objects::CERTIFICATES_EXPIRE,
};
use cloudup_models::{
    Ledger,
    pools::{CONTROL_PLANE, Fleet, Inputs, Machine, MachineState, Rolls, guards},
};
use cloudup_state::State;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{Choice, Request, watch::Nodes};
use crate::{
    Session,
    update::{self, Intent, Planned, selected_groups},
};

/// Machines renew their own certificates well before this.
const NEAR_EXPIRY: SignedDuration = SignedDuration::from_hours(30 * 24);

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

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupStatus {
    pub name: String,
    pub role: &'static str,
    pub min_size: u32,
    pub max_size: u32,
    pub in_place: bool,
    /// False when the stored manifests are ahead of the cloud.
    #[serde(rename = "applied")]
    pub is_applied: bool,
    /// An earlier roll left work unfinished.
    #[serde(rename = "interrupted")]
    pub is_interrupted: bool,
    pub machines: Vec<MachineStatus>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineStatus {
    #[serde(flatten)]
    pub machine: Machine,
    /// Whether this roll replaces it.
    pub stale: bool,
    /// How it differs from the manifests.
    pub changes: Vec<FieldChange>,
    /// Any other reason to replace it.
    pub reason: Option<String>,
    /// Absent when Kubernetes was not asked.
    pub ready: Option<bool>,
    /// The version that its kubelet reports.
    pub version: Option<String>,
}

impl GroupStatus {
    pub fn stale(&self) -> impl Iterator<Item = &MachineStatus> {
        self.machines.iter().filter(|machine| machine.stale)
    }

    pub fn has_work(&self) -> bool {
        self.is_interrupted || self.stale().next().is_some()
    }
}

/// Reads the clouds and Kubernetes, and writes nothing.
pub async fn inspect(session: &Session, request: &Request, state: &State) -> Result<Inspection> {
    let stored = update::Request { cluster: request.cluster.clone(), ..update::Request::default() };
    let planned = Intent::new(session, &stored, state)?.plan(session).await?;
    Inspection::of(session, request, state, planned).await
}

impl Inspection {
    /// For a caller that has already planned an update of the whole cluster from `state`.
    pub async fn of(
        session: &Session,
        request: &Request,
        state: &State,
        planned: Planned,
    ) -> Result<Self> {
        // Planning notes what an update would do, and none is being done.
        let applied = state.ledger::<Ledger>()?.unwrap_or_default().rolls.applied;
        let (mut client, mut nodes, mut unreachable) = (None, None, None);
        if !session.cloud_only {
            let listed = async {
                let client = client.insert(super::watch::connect(session, state, &planned).await?);
                anyhow::Ok(Nodes::new(nodes::list(client).await?))
            };
            match listed.await {
                Ok(listed) => nodes = Some(listed),
                Err(error) => unreachable = Some(format!("{error:#}")),
            }
        }
        let mut machines = planned.survey.machines();
        machines.retain(|machine| machine.state != MachineState::Deleting);
        machines.sort_by(|one, other| one.name.cmp(&other.name));
        let Intent { config, ledger, .. } = &planned.intent;
        let mut chosen = selected_groups(config, &request.groups, &request.roles)?;
        let mut forced = ledger.rolls.forced.clone();
        let mut only = None;
        match &request.choice {
            Choice::Stale => {}
            Choice::One { machine, .. } => {
                let machine = find(&machines, nodes.as_ref(), machine, config)?;
                chosen = Some(BTreeSet::from([machine.group.clone()]));
                only = Some(machine.id.clone());
            }
            // Running it again after a stop must not replace the new machines too.
            Choice::All => {
                let is_chosen =
                    |it: &&Machine| chosen.as_ref().is_none_or(|all| all.contains(&it.group));
                let ids =
                    machines.iter().filter(is_chosen).map(|it| (it.group.clone(), it.id.clone()));
                for (group, ids) in ids.into_group_map() {
                    forced.entry(group).or_insert_with(|| ids.into_iter().collect());
                }
            }
        }
        let mut groups: Vec<&Group> = config.groups.iter().collect();
        groups.retain(|group| chosen.as_ref().is_none_or(|chosen| chosen.contains(&group.name)));
        groups.sort_by_key(|group| group.role);
        let facts = Facts {
            planned: &planned,
            machines: &machines,
            fleets: planned.survey.fleets(),
            nodes,
            forced: &forced,
            applied,
            only,
        };
        let wanted: BTreeMap<_, _> =
            groups.iter().map(|it| (it.name.clone(), ledger.rolls.inputs_of(config, it))).collect();
        let status = |group: &&Group| Some(facts.group(group, wanted.get(&group.name)?));
        let groups: Vec<GroupStatus> = groups.iter().filter_map(status).collect();
        let requested =
            groups.iter().flat_map(|group| &group.machines).filter(|it| it.reason.is_some());
        let requested = requested.map(|status| status.machine.id.clone()).collect();
        let request = request.clone();
        Ok(Inspection { groups, unreachable, request, planned, client, forced, requested, wanted })
    }

    pub fn planned(&self) -> &Planned {
        &self.planned
    }

    pub fn warnings(&self) -> Vec<String> {
        let unapplied = self
            .groups
            .iter()
            .filter(|group| !group.is_applied)
            .map(|group| &group.name)
            .join(", ");
        let unapplied = (!unapplied.is_empty()).then(|| {
            format!("`cloudup update cluster` has not applied the manifests of {unapplied}")
        });
        let is_kept = |status: &&GroupStatus| {
            status.stale().next().is_some()
                && self
                    .config()
                    .group(&status.name)
                    .is_some_and(|it| !it.rolling_update.drain_and_terminate)
        };
        let kept = self.groups.iter().filter(is_kept);
        let kept = kept.map(|it| {
            format!(
                "group {} has drainAndTerminate: false, so a roll only taints its stale nodes",
                it.name
            )
        });
        let unreachable = self
            .unreachable
            .iter()
            .map(|why| format!("cannot reach Kubernetes, so the Nodes are not known: {why}"));
        let moving = moving_groups(&self.planned).into_iter().map(|group| {
            format!(
                "group {group} has moved, and cannot roll before `cloudup update cluster --prune`"
            )
        });
        unreachable.chain(unapplied).chain(moving).chain(kept).collect()
    }

    pub fn has_work(&self) -> bool {
        self.groups.iter().any(GroupStatus::has_work)
    }

    pub fn config(&self) -> &Config {
        &self.planned.intent.config
    }

    pub(super) fn ledger(&self) -> &Ledger {
        &self.planned.intent.ledger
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
}

/// The groups whose old machines wait for `--prune`. A roll would renew them where they are.
pub(super) fn moving_groups(planned: &Planned) -> BTreeSet<&str> {
    let left = planned.intent.left_behind(&planned.survey).into_iter();
    left.filter(|(key, _)| !planned.graph.contains(key)).map(|(_, group)| group).collect()
}

struct Facts<'a> {
    planned: &'a Planned,
    machines: &'a [Machine],
    fleets: Vec<Fleet>,
    nodes: Option<Nodes>,
    forced: &'a BTreeMap<String, BTreeSet<String>>,
    applied: BTreeMap<String, String>,
    /// The id of the one machine to replace.
    only: Option<String>,
}

impl Facts<'_> {
    fn group(&self, group: &Group, wanted: &Inputs) -> GroupStatus {
        let (rolls, hash) = (&self.planned.intent.ledger.rolls, wanted.hash());
        let machines = self.machines.iter().filter(|machine| machine.group == group.name);
        let mut fleets = self.fleets.iter().filter(|it| it.group == group.name);
        let pool = if group.role == Role::ControlPlane { CONTROL_PLANE } else { &group.name };
        let mut nodes = machines.clone().filter_map(|machine| self.nodes.as_ref()?.of(machine));
        let is_marked = group.rolling_update.drain_and_terminate && nodes.any(nodes::is_marked);
        // A member that is made before its disk has the latest keys would never take them up.
        let record = &self.planned.intent.ledger.cluster;
        let revision = record.revisions.unwrap_or_default().control_plane;
        let mut deliveries = machines.clone().filter_map(|machine| record.keys.get(&machine.name));
        let has_keys = deliveries.all(|delivery| delivery.revision == revision);
        GroupStatus {
            name: group.name.clone(),
            role: group.role.slug(),
            min_size: group.min_size,
            max_size: group.max_size,
            in_place: guards::updates_in_place(group),
            is_applied: self.applied.get(&group.name) == Some(&hash)
                && has_keys
                && fleets.all(|fleet| fleet.roll_hash.as_ref() == Some(&hash)),
            is_interrupted: is_marked
                || rolls.progress.contains_key(pool)
                || rolls.forced.contains_key(&group.name)
                || (pool == CONTROL_PLANE && rolls.unproven.is_some()),
            machines: machines.map(|machine| self.machine(group, machine, wanted)).collect(),
        }
    }

    fn machine(&self, group: &Group, machine: &Machine, wanted: &Inputs) -> MachineStatus {
        let nodes = self.nodes.as_ref().filter(|_| group.role != Role::Bastion);
        let node = nodes.and_then(|nodes| nodes.of(machine));
        let changes = self.planned.intent.ledger.rolls.differences(machine, wanted);
        let reason = match &self.only {
            Some(id) => (*id == machine.id).then(|| "chosen by name".to_owned()),
            None if self.forced.get(&group.name).is_some_and(|ids| ids.contains(&machine.id)) => {
                Some("forced".to_owned())
            }
            None => node.and_then(own_reason),
        };
        MachineStatus {
            machine: machine.clone(),
            stale: reason.is_some() || (self.only.is_none() && !changes.is_empty()),
            changes,
            reason,
            version: node.and_then(nodes::kubelet_version).map(str::to_owned),
            ready: nodes.map(|_| node.is_some_and(cloudup_kubernetes::validate::is_ready)),
        }
    }
}

fn own_reason(node: &Node) -> Option<String> {
    if nodes::needs_update(node) {
        return Some("annotated needs-update".to_owned());
    }
    let expires = node.metadata.annotations.as_ref()?.get(CERTIFICATES_EXPIRE)?;
    let expires: Timestamp = expires.parse().ok()?;
    (Timestamp::now().duration_until(expires) < NEAR_EXPIRY)
        .then(|| format!("certificates expire at {expires}"))
}

fn find<'a>(
    machines: &'a [Machine],
    nodes: Option<&Nodes>,
    named: &str,
    config: &Config,
) -> Result<&'a Machine> {
    let is_named = |machine: &&Machine| {
        let node = nodes.and_then(|nodes| nodes.of(machine)).map(nodes::name);
        [&machine.name, &machine.id, &machine.provider_id].iter().any(|it| *it == named)
            || node == Some(named)
    };
    let in_manifests = machines.iter().filter(|machine| config.group(&machine.group).is_some());
    in_manifests.into_iter().find(is_named).with_context(|| {
        format!("{} has no machine {named}\nhelp: `cloudup get instances` lists them", config.name)
    })
}
