//! `rolling-update cluster` and `delete instance`: say which machines are stale, and replace them.
//!
//! [`inspect`] writes nothing. [`Inspection::roll`] hands each group in turn to the rollout, as a
//! pool that joins what its cloud says of a machine with what Kubernetes says of its Node.

mod before_update;
mod inspection;
mod pool;
mod selection;
mod shrink;
mod standalone;
mod status;
mod successors;
mod vanished;
mod watch;

use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use cloudup_api::{Group, Role};
use cloudup_models::{Ledger, pools::MachineState};
pub use cloudup_rollout::{Action, Event};
use cloudup_state::Writer;
use futures::future::join_all;
use itertools::Itertools;
use tokio::time::{sleep, timeout};

pub(crate) use before_update::{hand_over, prepare, settle, stale_machines};
pub use inspection::{Inspection, inspect};
pub(crate) use shrink::Shrinking;
pub use status::{GroupStatus, MachineStatus};
pub(crate) use vanished::find_vanished;

use crate::Session;
use pool::GroupPool;
use watch::Watch;

/// The longest pause between two looks at a group.
const POLL: Duration = Duration::from_secs(4);

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub cluster: String,
    pub groups: Vec<String>,
    pub roles: Vec<Role>,
    pub choice: Choice,
    /// Roll all groups of nodes at once.
    pub parallel: bool,
    /// Go one machine at a time, and ask [`Observer::may_drain`] before each.
    pub interactive: bool,
    pub pace: Pace,
}

/// Which machines of the chosen groups are replaced.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Choice {
    #[default]
    Stale,
    All,
    /// By its name, its id, or its Node's name. With `surge`, its replacement comes first.
    One {
        machine: String,
        surge: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Pace {
    /// How long a new machine must stay ready. Unset: 15 s, or none when Kubernetes is not asked.
    pub bastion_interval: Option<Duration>,
    pub control_plane_interval: Option<Duration>,
    pub node_interval: Option<Duration>,
    pub drain_timeout: Duration,
    /// Lets balancers notice that a Node is out. Applies only where there was a Node to drain.
    pub post_drain_delay: Duration,
    pub validation_timeout: Duration,
    pub validate_count: u32,
    pub fail_on_drain_error: bool,
    pub fail_on_validate_error: bool,
}

/// kops's defaults.
impl Default for Pace {
    fn default() -> Self {
        Self {
            bastion_interval: None,
            control_plane_interval: None,
            node_interval: None,
            drain_timeout: Duration::from_mins(15),
            post_drain_delay: Duration::from_secs(5),
            validation_timeout: Duration::from_mins(15),
            validate_count: 2,
            fail_on_drain_error: true,
            fail_on_validate_error: true,
        }
    }
}

/// Follows a roll.
pub trait Observer: Sync {
    fn event(&self, _pool: &str, _event: Event) {}

    fn may_drain(&self, _machine: &str) -> bool {
        true
    }
}

/// For a caller that has nobody to tell.
impl Observer for () {}

/// The error of a roll that [`Observer::may_drain`] stopped.
#[derive(Debug, thiserror::Error)]
#[error("stopped as asked; run the command again to go on")]
pub struct Declined;

/// What all the pools of one roll share.
struct Run<'a> {
    session: &'a Session,
    writer: &'a Writer,
    inspection: &'a Inspection,
    observer: &'a dyn Observer,
    watch: Watch<'a>,
    /// Held while a move changes something that other machines share, such as a firewall.
    shared_resources: tokio::sync::Mutex<()>,
    has_failed: AtomicBool,
    first_failure: Mutex<Option<anyhow::Error>>,
}

impl Inspection {
    /// The inspection must have been made from the state that `writer` read under its lock. After
    /// a failure every group is put back to its size. After a stop, the next roll resumes.
    pub async fn roll(
        &self,
        session: &Session,
        writer: &Writer,
        observer: &dyn Observer,
    ) -> Result<()> {
        self.require_rollable()?;
        let save_forced = |ledger: &mut Ledger| ledger.rolls.forced.clone_from(&self.forced);
        writer.edit_ledger(save_forced).await?;
        let run = Run {
            session,
            writer,
            inspection: self,
            observer,
            watch: Watch::new(session, self),
            shared_resources: tokio::sync::Mutex::default(),
            has_failed: AtomicBool::new(false),
            first_failure: Mutex::default(),
        };
        let lost = writer.lost();
        tokio::select! {
            biased;
            () = lost.cancelled() => bail!("the cluster's lock was lost; run the command again to resume"),
            () = session.stop.cancelled() => bail!("interrupted; run the command again to resume"),
            outcome = run.all() => outcome,
        }
    }

    /// Waits for the machines that a cloud was deleting by itself, as after a group has shrunk.
    /// Returns whether there were any.
    pub(crate) async fn outlast_deletions(&self, session: &Session) -> Result<bool> {
        let mut going = self.planned.survey.machines();
        going.retain(|machine| machine.state == MachineState::Deleting);
        let (watch, had_any) = (Watch::new(session, self), !going.is_empty());
        let wait = async {
            while !going.is_empty() {
                sleep(POLL).await;
                let look = watch.look().await?;
                going.retain(|old| {
                    look.rosters.of(&old.group).machines.iter().any(|it| it.id == old.id)
                });
            }
            Ok(())
        };
        let why = || Some("machines are being deleted".to_owned());
        let wait = session.waiting(why, timeout(self.request.pace.validation_timeout, wait));
        // What a slower machine still holds is left to the next update.
        let waited = session.stop.run_until_cancelled(wait).await.context("interrupted")?;
        waited.unwrap_or(Ok(())).map(|()| had_any)
    }
}

impl Run<'_> {
    async fn all(&self) -> Result<()> {
        let inspection = self.inspection;
        let of = |role: Role| {
            let groups = inspection.with_work().filter(move |(_, group)| group.role == role);
            groups.map(|(_, group)| vec![group]).collect_vec()
        };
        // The members of all groups vote together, so they are one pool.
        let members = inspection.config().groups_with(Role::ControlPlane).collect_vec();
        let members = if of(Role::ControlPlane).is_empty() { Vec::new() } else { vec![members] };
        let request = &inspection.request;
        let stages = [
            (of(Role::Bastion), !request.interactive),
            (members, false),
            (of(Role::ApiServer), false),
            (of(Role::Node), request.parallel && !request.interactive),
        ];
        for (pools, together) in stages {
            for batch in pools.chunks(if together { pools.len().max(1) } else { 1 }) {
                join_all(batch.iter().map(|groups| self.one(groups))).await;
                lock(&self.first_failure).take().map_or(Ok(()), Err)?;
            }
        }
        self.finish().await
    }

    async fn one(&self, groups: &[&Group]) {
        let Some(pool) = GroupPool::new(self, groups) else { return };
        let outcome =
            pool.roll().await.with_context(|| format!("the roll of {} stopped", pool.name));
        if let Err(error) = outcome
            && !pool.followed_another_failure()
        {
            self.has_failed.store(true, Ordering::Relaxed);
            lock(&self.first_failure).get_or_insert(error);
        }
    }

    /// A roll ends only when nothing that it was asked to replace is left.
    async fn finish(&self) -> Result<()> {
        let look = self.watch.look().await?;
        let mut ledger = self.ledger().await?;
        let machines = look.rosters.machines().cloned().collect_vec();
        let fleets = look.rosters.fleets().cloned().collect_vec();
        ledger.rolls.tidy(self.inspection.config(), &machines, &fleets);
        let stale = machines.iter().filter(|machine| {
            let group = self.inspection.config().group(&machine.group);
            group.is_some_and(|group| group.rolling_update.drain_and_terminate)
                && self.inspection.wants_replaced(&ledger.rolls, machine)
        });
        let stale = stale.map(|machine| &machine.name).join(", ");
        if stale.is_empty() && !matches!(self.inspection.request.choice, Choice::One { .. }) {
            for group in &self.inspection.groups {
                ledger.rolls.forced.remove(&group.name);
            }
        }
        self.writer.save_ledger(&ledger).await?;
        ensure!(
            stale.is_empty(),
            "these machines are still stale: {stale}\nhelp: run the command again"
        );
        if let Err(error) = self.tie_loose_ends().await {
            tracing::warn!("the next update tidies up after the roll: {error:#}");
        }
        Ok(())
    }

    async fn ledger(&self) -> Result<Ledger> {
        self.writer.state().await.ledger()?.context("the cluster has no ledger")
    }
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
