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

use crate::{Session, access, roster::Roster, running::Running};

pub(crate) const CLOUD_ONLY: &str = "help: leave out --cloudonly and CLOUDUP_CLOUDONLY. \
    The sandbox implies them, because its machines run nothing";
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
    let rosters = survey.rosters();
    let groups = cluster.config.groups.iter();
    let groups = groups.map(|group| describe(cluster, group, rosters.of(&group.name)));
    let both = futures::future::join(join_all(groups), observe);
    let (groups, observed) = session.stop.run_until_cancelled(both).await.context("interrupted")?;
    Ok(validate::assess(&groups, &observed, authorities, max_unready, Timestamp::now()))
}

pub fn require_kubernetes(session: &Session) -> Result<()> {
    ensure!(
        !session.cloud_only || session.api_server.is_some() || session.kubeconfig.is_some(),
        "this needs Kubernetes\n{CLOUD_ONLY}"
    );
    Ok(())
}

async fn describe(cluster: &Running, group: &Group, roster: &Roster) -> validate::Group {
    let (size, mut errors) = (roster.due(group), Vec::new());
    if let Some(provider) = cluster.survey.provider(group.cloud).filter(|_| roster.running() < size)
    {
        let reported = provider.group_errors(&cluster.survey.snapshot, &group.name).await;
        errors =
            reported.unwrap_or_else(|error| vec![format!("cannot ask the cloud why: {error:#}")]);
    }
    let role = match group.role {
        Role::ControlPlane => validate::Role::ControlPlane,
        Role::ApiServer => validate::Role::ApiServer,
        Role::Node => validate::Role::Node,
        Role::Bastion => validate::Role::Bastion,
    };
    let with_problem = |machine: &Machine| validate::Machine {
        name: machine.name.clone(),
        provider_id: machine.provider_id.clone(),
        problem: problem(cluster, group, machine),
    };
    let machines = roster.staying().map(with_problem).collect();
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
