//! `validate cluster`: whether every machine that the clouds should have is a healthy Node.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cloudup_api::{Group, Role};
use cloudup_kubernetes::validate::{self, Validation};
use cloudup_models::pools::{Machine, MachineState};
use futures::future::join_all;
use itertools::Itertools;
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::{Session, access, running::Running};

const NEEDS_UPDATE: &str = "run `cloudup update cluster --yes` without --cloudonly";

#[derive(Clone, Copy)]
pub struct Options {
    pub wait: Duration,
    /// How many passes in a row it takes.
    pub count: u32,
    pub interval: Duration,
    pub max_unready: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { wait: Duration::ZERO, count: 1, interval: Duration::from_secs(10), max_unready: 0 }
    }
}

/// Returns the last result, and whether enough in a row had passed. `retrying` sees the others.
pub async fn until_healthy(
    session: &Session,
    cluster: &str,
    options: Options,
    mut retrying: impl FnMut(&Validation),
) -> Result<(Validation, bool)> {
    let (started, mut passes) = (Instant::now(), 0);
    loop {
        let validation =
            once(session, &Running::read(session, cluster).await?, options.max_unready).await?;
        passes = if validation.failures.is_empty() { passes + 1 } else { 0 };
        let is_healthy = passes >= options.count.max(1);
        let left = options.wait.saturating_sub(started.elapsed());
        if is_healthy || left.is_zero() {
            return Ok((validation, is_healthy));
        }
        retrying(&validation);
        session
            .stop
            .run_until_cancelled(sleep(options.interval.min(left)))
            .await
            .context("interrupted")?;
    }
}

/// An API server that cannot be reached is one of the failures, beside what the clouds report.
pub async fn once(session: &Session, cluster: &Running, max_unready: usize) -> Result<Validation> {
    let Running { state, survey, access, .. } = cluster;
    require_kubernetes(session)?;
    let keyring = access::keyring(state)?;
    let expiry = keyring
        .authorities()
        .map(|(name, keys)| anyhow::Ok((name.to_owned(), keys.primary.expires()?)));
    let authorities = expiry.into_iter().try_collect()?;
    let observe =
        async { validate::observe(&access::client(session, state, survey, access).await?).await };
    let mut machines = survey.machines().into_iter().into_group_map_by(|it| it.group.clone());
    let groups = cluster.config.groups.iter();
    let groups = groups
        .map(|group| describe(cluster, group, machines.remove(&group.name).unwrap_or_default()));
    let both = futures::future::join(join_all(groups), observe);
    let (groups, observed) = session.stop.run_until_cancelled(both).await.context("interrupted")?;
    Ok(validate::assess(&groups, &observed, authorities, max_unready, Timestamp::now()))
}

pub fn require_kubernetes(session: &Session) -> Result<()> {
    ensure!(
        !session.cloud_only || session.api_server.is_some() || session.kubeconfig.is_some(),
        "this needs Kubernetes, which --cloudonly, CLOUDUP_CLOUDONLY and --sandbox rule out"
    );
    Ok(())
}

async fn describe(cluster: &Running, group: &Group, mut machines: Vec<Machine>) -> validate::Group {
    let snapshot = &cluster.survey.snapshot;
    machines.retain(|machine| machine.state != MachineState::Deleting);
    let (mut size, mut errors) = (group.min_size as usize, Vec::new());
    if let Some(provider) = cluster.survey.provider(group.cloud) {
        let fleets = provider.fleets(snapshot).into_iter().filter(|it| it.group == group.name);
        size = size.max(fleets.map(|fleet| fleet.target as usize).sum());
        if machines.iter().filter(|it| it.state == MachineState::Running).count() < size {
            let reported = provider.group_errors(snapshot, &group.name).await;
            errors = reported
                .unwrap_or_else(|error| vec![format!("cannot ask the cloud why: {error:#}")]);
        }
    }
    let role = match group.role {
        Role::ControlPlane => validate::Role::ControlPlane,
        Role::ApiServer => validate::Role::ApiServer,
        Role::Node => validate::Role::Node,
        Role::Bastion => validate::Role::Bastion,
    };
    let with_problem = |machine: Machine| {
        let problem = problem(cluster, group, &machine);
        validate::Machine { name: machine.name, provider_id: machine.provider_id, problem }
    };
    let machines = machines.into_iter().map(with_problem).collect();
    validate::Group { name: group.name.clone(), role, size, machines, errors }
}

fn problem(cluster: &Running, group: &Group, machine: &Machine) -> Option<String> {
    let (record, name) = (&cluster.ledger.cluster, &machine.name);
    let has_own_token = cluster.access.joiners.iter().any(|joiner| joiner.name == *name);
    let lacks = match (machine.state, group.role) {
        (MachineState::Starting, _) => return Some("the cloud is still starting it".into()),
        (MachineState::Stopped, _) => return Some("it is stopped".into()),
        (MachineState::Failed, _) => return Some("the cloud could not start it".into()),
        (_, Role::Bastion) => return None,
        _ if group.spec.user_data.is_some() => {
            return Some("it runs the group's own userData".into());
        }
        (_, Role::Node) if has_own_token && record.admitted.contains_key(name) => return None,
        (_, Role::Node) if !has_own_token && record.settings.is_some() => return None,
        (_, Role::Node) => "its join token has not been registered",
        _ if record.keys.contains_key(name) => return None,
        _ => "it has not been given the cluster's keys",
    };
    Some(format!("{lacks}: {NEEDS_UPDATE}"))
}
