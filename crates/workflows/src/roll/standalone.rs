//! Adds and removes machines that are tasks of their own, through the ordinary plan and apply.
//!
//! A move's steps are what the plan gains when the builders are told of it. So whatever belongs to
//! a machine comes and goes with it on every cloud, and no other pending change is applied.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use cloudup_api::Group;
use cloudup_engine::{Operation, Outcome, Plan, PlannedStep};
use cloudup_models::pools::{Machine, Move, guards};

use super::{Run, watch};
use crate::update::{self, Intent, Planned};

impl Run<'_> {
    pub(super) async fn add_machines(&self, group: &str, addition: &Move) -> Result<()> {
        // A member has a fixed place in the graph, so its absence is in every plan.
        self.apply(addition, |planned| missing_from(&planned.plan, &[group])).await?;
        let role = self.inspection.config().group(group).map(|group| group.role);
        if role.is_some_and(guards::is_server) {
            self.reconnect().await?;
        }
        Ok(())
    }

    pub(super) async fn remove_machines(&self, machines: &[Machine]) -> Result<()> {
        let names = machines.iter().map(|machine| machine.name.clone()).collect();
        let keys: Vec<_> = machines.iter().map(|machine| &machine.resource).collect();
        self.apply(&Move::Remove { names }, |it| Plan::deleting(&it.survey.snapshot, &keys)).await
    }

    /// Does what a roll that was cut off had left to do for its new machines, such as giving
    /// them their keys or attaching their disks.
    pub(super) async fn finish_machines(&self, groups: &[&Group]) -> Result<()> {
        let names: Vec<&str> = groups.iter().map(|group| group.name.as_str()).collect();
        self.apply(&no_move(), |planned| missing_from(&planned.plan, &names)).await?;
        if groups.iter().any(|group| guards::is_server(group.role)) {
            self.reconnect().await?;
        }
        Ok(())
    }

    pub(super) async fn tie_loose_ends(&self) -> Result<()> {
        self.apply(&no_move(), |planned| self.inspection.loose_ends(planned)).await
    }

    async fn reconnect(&self) -> Result<()> {
        if !self.session.cloud_only {
            let planned = self.plan(&no_move()).await?.0;
            let state = self.writer.state().await;
            self.watch.reconnect(watch::connect(self.session, &state, &planned).await?);
        }
        Ok(())
    }

    /// The plan with the move, and the plan without it.
    async fn plan(&self, movement: &Move) -> Result<(Planned, Plan)> {
        let stored = update::Request::stored(&self.inspection.request.cluster);
        let mut intent = Intent::new(self.session, &stored, &self.writer.state().await)?;
        // Nodes stay at the version that they were held at when the roll began.
        intent.config = self.inspection.config().clone();
        let survey = intent.survey(self.session).await?;
        let (_, without) = intent.build(self.session, &survey, Some(&no_move()))?;
        let (graph, plan) = intent.build(self.session, &survey, Some(movement))?;
        Ok((Planned { intent, survey, graph, plan, shrinking: None }, without))
    }

    /// `otherwise` gives the steps for a move that makes no difference to the builders.
    async fn apply(&self, movement: &Move, otherwise: impl Fn(&Planned) -> Plan) -> Result<()> {
        let mut turn = None;
        let planned = loop {
            let (mut planned, without) = self.plan(movement).await?;
            let gained =
                planned.plan.part(|_, change| !without.changes.contains(change), |_| false);
            planned.plan = if gained.steps.is_empty() { otherwise(&planned) } else { gained };
            let is_update = |step: &PlannedStep| step.operation == Operation::Update;
            if turn.is_some() || !planned.plan.steps.iter().any(is_update) {
                break planned;
            }
            turn = Some(self.shared_resources.lock().await);
        };
        let report = planned.run(self.session, self.writer, &mut ()).await?;
        let is_complete = report.is_complete();
        for (step, outcome) in planned.plan.steps.iter().zip(report.0) {
            if let Outcome::Failed(error) = outcome {
                return Err(error.context(step.key.to_string()));
            }
        }
        if !is_complete {
            bail!("interrupted");
        }
        Ok(())
    }
}

fn no_move() -> Move {
    Move::Remove { names: BTreeSet::new() }
}

/// The steps that complete these groups, and those that follow from them.
fn missing_from(plan: &Plan, groups: &[&str]) -> Plan {
    let keeps = |step: &PlannedStep| step.operation != Operation::Delete;
    let is_theirs = |group: Option<&str>| group.is_some_and(|group| groups.contains(&group));
    plan.part(|step, change| keeps(step) && is_theirs(change.group.as_deref()), keeps)
}
