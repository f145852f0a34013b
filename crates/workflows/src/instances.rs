//! `get instances`: the machines that exist, and the reasons for those that do not.

use anyhow::Result;
use cloudup_api::{Group, Role};
use cloudup_engine::Lifecycles;
use cloudup_models::pools::{Machine, guards};
use futures::future::try_join_all;
use serde::Serialize;

use crate::{
    Session, Survey,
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
        let request = Request { cluster: cluster.to_owned(), ..Request::default() };
        let Intent { mut config, mut ledger, .. } =
            Intent::new(session, &request, &session.read(cluster).await?)?;
        let selected = selected_groups(&config, groups, roles)?;
        let is_selected =
            |group: &String| selected.as_ref().is_none_or(|only| only.contains(group));
        let survey =
            Survey::take(session, cluster, Some(&config), &ledger, &Lifecycles::default()).await?;
        let mut machines = survey.machines();
        // A version that an update would refuse is still shown as a difference.
        let _ = guards::pace_upgrade(&mut config, &ledger.rolls, &machines);
        ledger
            .rolls
            .follow_rotation(&config, ledger.cluster.revisions.unwrap_or_default().control_plane);
        machines.retain(|machine| is_selected(&machine.group));
        machines.sort_by(|one, other| (&one.group, &one.name).cmp(&(&other.group, &other.name)));

        let groups = config.groups.iter().filter(|group| is_selected(&group.name));
        let fleets = survey.fleets();
        let shortfalls =
            try_join_all(groups.map(|group| shortfall(&survey, group, &fleets, &machines))).await?;
        let instance = |machine: Machine| {
            let group = config.group(&machine.group);
            let wanted = group.map(|group| ledger.rolls.inputs_of(&config, group));
            let changes = wanted.map(|wanted| ledger.rolls.differences(&machine, &wanted));
            let status = match changes.as_deref() {
                None => Status::Unwanted,
                Some([]) => Status::UpToDate,
                Some(_) => Status::NeedsUpdate,
            };
            let changed = changes.into_iter().flatten().map(|change| change.to_string()).collect();
            Instance { machine, role: group.map(|group| group.role.slug()), status, changed }
        };
        Ok(Self {
            instances: machines.into_iter().map(instance).collect(),
            shortfalls: shortfalls.into_iter().flatten().collect(),
        })
    }
}

async fn shortfall(
    survey: &Survey,
    group: &Group,
    fleets: &[cloudup_models::pools::Fleet],
    machines: &[Machine],
) -> Result<Option<String>> {
    let Some(provider) = survey.provider(group.cloud) else { return Ok(None) };
    let fleets = fleets.iter().filter(|it| it.group == group.name);
    let wanted = fleets.map(|fleet| fleet.target).sum::<u32>().max(group.min_size) as usize;
    let own = machines.iter().filter(|machine| machine.group == group.name);
    let running = own.filter(|it| it.state == cloudup_models::pools::MachineState::Running).count();
    if running >= wanted {
        return Ok(None);
    }
    let reasons = provider.group_errors(&survey.snapshot, &group.name).await?;
    let reasons: String = reasons.iter().map(|reason| format!("\n  {reason}")).collect();
    Ok(Some(format!("{} is running {running} of {wanted} machines{reasons}", group.name)))
}
