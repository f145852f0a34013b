//! What an update has to know and to record about rolls.

use std::collections::BTreeSet;

use anyhow::Result;
use cloudup_api::Group;
use cloudup_engine::Stale;
use cloudup_models::{
    Context, Ledger,
    pools::{self, Fleet, Machine, MachineState, ZoneSizes, guards},
};
use cloudup_state::Writer;
use itertools::Itertools;

use crate::{
    Survey,
    update::{Intent, Planned},
};

/// Refuses what the running machines cannot take, and records what new ones are built from.
/// Returns a warning if nodes are held at an older version.
pub(crate) fn prepare(intent: &mut Intent, survey: &Survey) -> Result<Option<String>> {
    let machines = survey.machines();
    let revision = intent.ledger.cluster.revisions.unwrap_or_default().control_plane;
    let rolls = &mut intent.ledger.rolls;
    guards::keep_members(&intent.config, rolls, &machines)?;
    let held = guards::pace_upgrade(&mut intent.config, rolls, &machines)?;
    rolls.follow_rotation(&intent.config, revision);
    let only = &intent.options.only_groups;
    for group in &intent.config.groups {
        if only.as_ref().is_none_or(|only| only.contains(&group.name)) {
            guards::check_in_place(&intent.config, rolls, group, &machines)?;
            rolls.record(&intent.config, group);
        }
    }
    rolls.tidy(&intent.config, &machines, &survey.fleets());
    Ok(held)
}

/// The machines that stay and that a roll would replace, with the fields that have changed.
pub(crate) fn stale_machines(planned: &Planned) -> Vec<Stale> {
    let Intent { config, ledger, .. } = &planned.intent;
    let going: BTreeSet<_> = planned
        .plan
        .changes
        .iter()
        .filter(|change| change.action == cloudup_engine::Action::Delete)
        .map(cloudup_engine::Change::key)
        .chain(
            planned
                .plan
                .held()
                .map(cloudup_engine::Change::key)
                .filter(|key| !planned.graph.contains(key)),
        )
        .collect();
    let mut machines = planned.survey.machines();
    machines.retain(|it| it.state != MachineState::Deleting && !going.contains(&it.resource));
    machines.retain(|it| !planned.shrinking.as_ref().is_some_and(|all| all.takes(it)));
    machines.sort_by(|one, other| (&one.group, &one.name).cmp(&(&other.group, &other.name)));
    let mut stale = Vec::new();
    for (group, machines) in &machines.into_iter().chunk_by(|machine| machine.group.clone()) {
        let Some(group) = config.group(&group).filter(|it| planned.intent.selects(it)) else {
            continue;
        };
        let wanted = ledger.rolls.inputs_of(config, group);
        for machine in machines {
            let fields = ledger.rolls.differences(&machine, &wanted);
            if !fields.is_empty() {
                let (key, group) = (machine.resource, Some(machine.group));
                stale.push(Stale { key, machine: machine.name, group, fields });
            }
        }
    }
    stale
}

/// A group's live sizes and its wanted ones, by the names that its builder uses.
pub(super) fn sizes(
    context: &Context<'_>,
    group: &Group,
    machines: &[Machine],
    fleets: &[Fleet],
) -> (ZoneSizes, ZoneSizes) {
    let fleets = fleets.iter().filter(|fleet| fleet.group == group.name);
    let mut live: ZoneSizes = fleets.map(|fleet| (fleet.zone.clone(), fleet.target)).collect();
    if live.is_empty() {
        live.extend(group.zones.iter().map(|zone| (zone.clone(), 0)));
        let own = machines
            .iter()
            .filter(|it| it.group == group.name && it.state != MachineState::Deleting);
        own.for_each(|machine| *live.entry(machine.zone.clone()).or_default() += 1);
    }
    let wanted = pools::wanted_sizes(context, group, pools::locations(group), live.clone());
    (live, wanted)
}

/// An update takes back the surge of an unfinished roll, which must not mistake that for an
/// autoscaler's doing.
pub(crate) fn hand_over(planned: &Planned, ledger: &mut Ledger) {
    let Planned { intent, survey, .. } = planned;
    let context = Context::new(&intent.config, &intent.ledger, &survey.snapshot, true);
    for (name, progress) in &mut ledger.rolls.progress {
        let Some(group) = intent.config.group(name).filter(|it| intent.selects(it)) else {
            continue;
        };
        let (live, wanted) = sizes(&context, group, &survey.machines(), &survey.fleets());
        for (zone, live) in live {
            progress.hand_over(&zone, live, wanted.get(&zone).copied().unwrap_or(0));
        }
    }
}

/// After a complete update, the groups that it resized have no surge left.
pub(crate) async fn settle(planned: &Planned, writer: &Writer) -> Result<()> {
    let intent = &planned.intent;
    let held: BTreeSet<_> = planned.plan.held().filter_map(|it| it.group.as_ref()).collect();
    let change = |ledger: &mut Ledger| {
        for (name, progress) in &mut ledger.rolls.progress {
            let is_done = intent.config.group(name).is_some_and(|it| intent.selects(it));
            if is_done && intent.options.lifecycles.is_default() && !held.contains(name) {
                progress.forget_sizes();
            }
        }
        ledger.rolls.progress.retain(|_, progress| !progress.is_empty());
    };
    writer.edit_ledger(change).await
}
