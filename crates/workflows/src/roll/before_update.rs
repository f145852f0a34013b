//! What an update has to know and to record about rolls.

use std::{cell::LazyCell, collections::BTreeSet};

use anyhow::Result;
use cloudup_api::Group;
use cloudup_engine::{Action, Change, Stale};
use cloudup_models::{
    Context, Ledger,
    pools::{self, Machine, ZoneSizes, guards},
};
use cloudup_state::Writer;

use crate::{
    Survey,
    roster::{Roster, Rosters},
    update::{Intent, Planned},
};

/// Refuses what the running machines cannot take, and records what new ones are built from.
/// Returns a warning if nodes are held at an older version.
pub(crate) fn prepare(intent: &mut Intent, survey: &Survey) -> Result<Option<String>> {
    let (machines, fleets) = (survey.machines(), survey.fleets());
    let rosters = Rosters::new(machines.clone(), fleets.clone());
    let revision = intent.ledger.cluster.revisions.unwrap_or_default().control_plane;
    let rolls = &mut intent.ledger.rolls;
    guards::keep_members(&intent.config, rolls, &machines)?;
    guards::keep_roles(&intent.config, rolls, &machines)?;
    guards::keep_api_address(&intent.config, rolls, &machines)?;
    let held = guards::pace_upgrade(&mut intent.config, rolls, &machines)?;
    rolls.follow_rotation(&intent.config, revision);
    let only = &intent.options.only_groups;
    for group in &intent.config.groups {
        if only.as_ref().is_none_or(|only| only.contains(&group.name)) {
            guards::check_in_place(
                &intent.config,
                rolls,
                group,
                &rosters.of(&group.name).machines,
            )?;
            rolls.record(&intent.config, group);
        }
    }
    rolls.tidy(&intent.config, &machines, &fleets);
    Ok(held)
}

/// The machines that stay and that a roll would replace, with the fields that have changed.
pub(crate) fn stale_machines(planned: &Planned) -> Vec<Stale> {
    let Planned { intent, survey, graph, plan, shrinking } = planned;
    let deleted = plan.changes.iter().filter(|it| it.action == Action::Delete).map(Change::key);
    let unwanted = plan.held().map(Change::key).filter(|key| !graph.contains(key));
    let going: BTreeSet<_> = deleted.chain(unwanted).collect();
    let stays = |machine: &&Machine| {
        !going.contains(&machine.resource)
            && !shrinking.as_ref().is_some_and(|it| it.takes(machine))
    };
    let (rolls, rosters, mut stale) = (&intent.ledger.rolls, survey.rosters(), Vec::new());
    for group in intent.config.groups.iter().filter(|group| intent.selects(group)) {
        let wanted = LazyCell::new(|| rolls.inputs_of(&intent.config, group));
        for machine in rosters.of(&group.name).staying().filter(stays) {
            let fields = rolls.differences(machine, &wanted);
            if !fields.is_empty() {
                let (key, group) = (machine.resource.clone(), Some(group.name.clone()));
                stale.push(Stale { key, machine: machine.name.clone(), group, fields });
            }
        }
    }
    stale
}

/// A group's live sizes and its wanted ones, by the names that its builder uses.
pub(super) fn sizes(
    context: &Context<'_>,
    group: &Group,
    roster: &Roster,
) -> (ZoneSizes, ZoneSizes) {
    let mut live: ZoneSizes = roster.fleets.iter().map(|it| (it.zone.clone(), it.target)).collect();
    if live.is_empty() {
        live.extend(group.zones.iter().map(|zone| (zone.clone(), 0)));
        roster.staying().for_each(|machine| *live.entry(machine.zone.clone()).or_default() += 1);
    }
    let wanted = pools::wanted_sizes(context, group, pools::locations(group), live.clone());
    (live, wanted)
}

/// An update takes back the surge of an unfinished roll, which must not mistake that for an
/// autoscaler's doing.
pub(crate) fn hand_over(planned: &Planned, ledger: &mut Ledger) {
    let Planned { intent, survey, .. } = planned;
    let context = Context::new(&intent.config, &intent.ledger, &survey.snapshot, true);
    let rosters = LazyCell::new(|| survey.rosters());
    for (name, progress) in &mut ledger.rolls.progress {
        let Some(group) = intent.config.group(name).filter(|it| intent.selects(it)) else {
            continue;
        };
        let (live, wanted) = sizes(&context, group, rosters.of(name));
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
