//! `get instances`: the machines that exist, and the reasons for those that do not.

use anyhow::Result;
use cloudup_api::{Group, Role};
use cloudup_engine::{FieldChange, Lifecycles};
use cloudup_models::pools::{Machine, guards};
use futures::future::try_join_all;
use itertools::Itertools;
use serde::Serialize;

use crate::{
    Session, Survey,
    roster::Roster,
    update::{Intent, Request, selected_groups},
};

pub struct Instances {
    pub instances: Vec<Instance>,
    /// One sentence for each group that has fewer machines than it should.
    pub shortfalls: Vec<String>,
}

#[derive(Serialize)]
pub struct Instance {
    #[serde(flatten)]
    pub machine: Machine,
    /// Absent for a group that the manifests no longer mention.
    pub role: Option<&'static str>,
    pub status: Status,
    /// What only a new machine would get, each as `field: old → new`.
    pub changed: Vec<String>,
}

#[derive(Debug, Serialize)]
pub enum Status {
    UpToDate,
    NeedsUpdate,
    Unwanted,
}

impl Instances {
    pub async fn find(
        session: &Session,
        cluster: &str,
        groups: &[String],
        roles: &[Role],
    ) -> Result<Self> {
        let state = session.read(cluster).await?;
        let Intent { mut config, mut ledger, .. } =
            Intent::new(session, &Request::stored(cluster), &state)?;
        let selected = selected_groups(&config, groups, roles)?;
        let is_selected =
            |group: &String| selected.as_ref().is_none_or(|only| only.contains(group));
        let survey =
            Survey::take(session, cluster, Some(&config), &ledger, &Lifecycles::default()).await?;
        // A version that an update would refuse is still shown as a difference.
        let _ = guards::pace_upgrade(&mut config, &ledger.rolls, &survey.machines());
        let revision = ledger.cluster.revisions.unwrap_or_default().control_plane;
        ledger.rolls.follow_rotation(&config, revision);

        let rosters = survey.rosters();
        let groups = config.groups.iter().filter(|group| is_selected(&group.name));
        let shortfalls = groups.map(|group| shortfall(&survey, group, rosters.of(&group.name)));
        let shortfalls = try_join_all(shortfalls).await?.into_iter().flatten().collect();
        let machines = rosters.machines().filter(|machine| is_selected(&machine.group));
        let mut instances = Vec::new();
        for (name, machines) in &machines.chunk_by(|machine| machine.group.clone()) {
            let group = config.group(&name);
            let wanted = group.map(|group| ledger.rolls.inputs_of(&config, group));
            instances.extend(machines.map(|machine| {
                let changes =
                    wanted.as_ref().map(|wanted| ledger.rolls.differences(machine, wanted));
                Instance::new(machine, group, changes)
            }));
        }
        Ok(Self { instances, shortfalls })
    }
}

impl Instance {
    fn new(machine: &Machine, group: Option<&Group>, changes: Option<Vec<FieldChange>>) -> Self {
        let status = match changes.as_deref() {
            None => Status::Unwanted,
            Some([]) => Status::UpToDate,
            Some(_) => Status::NeedsUpdate,
        };
        Self {
            machine: machine.clone(),
            role: group.map(|group| group.role.slug()),
            status,
            changed: changes.iter().flatten().map(ToString::to_string).collect(),
        }
    }
}

async fn shortfall(survey: &Survey, group: &Group, roster: &Roster) -> Result<Option<String>> {
    let (running, due) = (roster.running(), roster.due(group));
    let Some(provider) = survey.provider(group.cloud).filter(|_| running < due) else {
        return Ok(None);
    };
    let reasons = provider.group_errors(&survey.snapshot, &group.name).await?;
    let reasons: String = reasons.iter().map(|reason| format!("\n  {reason}")).collect();
    Ok(Some(format!("{} is running {running} of {due} machines{reasons}", group.name)))
}
