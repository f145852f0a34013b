//! Runs a roll: look, decide, store, act.
//!
//! Slow actions run side by side while the loop keeps looking. After a failure the same loop winds
//! the roll back, by planning as if nothing were stale.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::time::{Instant, sleep};

use crate::{
    Action, Health, Member, Policy, Pool, Progress, Stage, View, Wait, next, probation::Probation,
};

/// The first pause after something has happened. Each quiet look doubles it.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// Keeps an action that did nothing, and will be planned again, from flooding the cloud.
const PAUSE_AFTER_NOTHING: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Options {
    /// The longest pause between two looks at the pool.
    pub poll: Duration,
    /// How long a machine may take to appear, to be ready, or to go.
    pub timeout: Duration,
    /// How long a new machine must stay ready before it counts.
    pub interval: Duration,
    /// How many looks in a row must find it ready.
    pub validate_count: u32,
    pub fail_on_drain_error: bool,
    pub fail_on_validate_error: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Started(Action),
    Ready(String),
    /// A failure that the options say to pass over.
    Ignored(String),
    /// The roll has failed, and is putting the pool back to its size.
    Halting(String),
}

/// Replaces every stale machine. `progress` is what an earlier run last saved, if any.
pub async fn roll(
    pool: &dyn Pool,
    progress: Progress,
    policy: &Policy,
    options: &Options,
    report: &(dyn Fn(Event) + Sync),
) -> Result<()> {
    let first = pool.observe().await?;
    let mut driver = Driver {
        pool,
        policy,
        options,
        report,
        progress,
        probation: Probation::new(&first),
        jobs: FuturesUnordered::new(),
        finished: Vec::new(),
        started: 0,
        last_moves: HashMap::new(),
        waiting: BTreeMap::new(),
        originals: None,
    };
    let originals = first.members.iter().map(|member| member.id.clone()).collect();
    let Err(failure) = driver.run(first).await else { return Ok(()) };
    report(Event::Halting(format!("{failure:#}")));
    match driver.wind_back(originals).await {
        Ok(()) => Err(failure),
        Err(second) => Err(anyhow!(
            "{failure:#}\nthe group is not back to its size, which the next run puts right: {second:#}"
        )),
    }
}

struct Finished {
    serial: u64,
    action: Action,
    /// How many machines of a withdrawal were not withdrawn.
    result: Result<u32>,
}

struct Driver<'a> {
    pool: &'a dyn Pool,
    policy: &'a Policy,
    options: &'a Options,
    report: &'a (dyn Fn(Event) + Sync),
    progress: Progress,
    probation: Probation,
    jobs: FuturesUnordered<BoxFuture<'a, Finished>>,
    finished: Vec<Finished>,
    started: u64,
    /// The serial of the job that last moved each zone's target.
    last_moves: HashMap<String, u64>,
    waiting: BTreeMap<Wait, Instant>,
    /// While winding back: the ids of the machines that were there at the start.
    originals: Option<HashSet<String>>,
}

impl<'a> Driver<'a> {
    async fn run(&mut self, mut view: View) -> Result<()> {
        self.progress.resume(&view);
        let mut saved = None;
        let mut pause = SHORTEST_PAUSE;
        loop {
            self.judge(&mut view);
            let next = next(&view, &self.progress, self.policy);
            let is_quiet = self.jobs.is_empty() && self.finished.is_empty();
            if is_quiet && (next.is_done || self.is_wound_back(&next)) {
                return self.pool.save(&Progress::default()).await;
            }
            self.check_deadlines(next.waits, &view)?;
            self.progress = next.progress;
            if saved.as_ref() != Some(&self.progress) {
                self.meanwhile(self.pool.save(&self.progress.clone())).await?;
                saved = Some(self.progress.clone());
            }
            pause = (pause * 2).min(self.options.poll);
            if !next.actions.is_empty() {
                pause = SHORTEST_PAUSE;
            } else if self.probation.is_watching() {
                pause = pause.min(self.options.poll / 4);
            }
            for action in next.actions {
                self.start(action).await?;
            }
            self.pause(pause).await;
            // Only what finished before a look began is sure to show in it.
            for finished in std::mem::take(&mut self.finished) {
                self.take_in(finished)?;
            }
            view = self.meanwhile(self.pool.observe()).await?;
        }
    }

    /// Abandons the drains, lets the cloud finish what it was asked, and gives back the surge.
    async fn wind_back(&mut self, originals: HashSet<String>) -> Result<()> {
        if !self.last_moves.is_empty() {
            let _ = tokio::time::timeout(self.options.timeout, self.finish_moves()).await;
        }
        self.jobs.clear();
        self.finished.clear();
        self.waiting.clear();
        self.originals = Some(originals);
        let outcome = self.run(self.pool.observe().await?).await;
        if outcome.is_err() {
            for leaving in self.progress.leaving.values().filter(|it| it.stage == Stage::Draining) {
                self.pool.release(&leaving.name).await?;
            }
        }
        outcome
    }

    async fn finish_moves(&mut self) {
        loop {
            for finished in std::mem::take(&mut self.finished) {
                // The first failure is the one that is reported.
                let _ = self.take_in(finished);
            }
            if self.last_moves.is_empty() {
                return;
            }
            let Some(finished) = self.jobs.next().await else { return };
            self.finished.push(finished);
        }
    }

    fn judge(&mut self, view: &mut View) {
        let Some(originals) = &self.originals else {
            let passed = self.probation.judge(view, self.options);
            return passed.into_iter().for_each(|name| (self.report)(Event::Ready(name)));
        };
        // The planner takes surplus from the end, and a new machine has the least work to move.
        view.members.sort_by_key(|member| (!member.stale, !originals.contains(&member.id)));
        view.members.iter_mut().for_each(|member| member.stale = false);
    }

    /// Winding back does not wait for machines that may never come.
    fn is_wound_back(&self, next: &crate::Next) -> bool {
        let at_size = next.progress.zones.values().all(|it| it.target == it.size);
        let is_idle = next.actions.is_empty() && next.progress.leaving.is_empty();
        self.originals.is_some() && at_size && is_idle
    }

    fn check_deadlines(&mut self, waits: Vec<Wait>, view: &View) -> Result<()> {
        let now = Instant::now();
        let since = |wait: &Wait| self.waiting.get(wait).copied().unwrap_or(now);
        self.waiting = waits.into_iter().map(|wait| (wait.clone(), since(&wait))).collect();
        let limit = self.options.timeout.saturating_add(self.options.interval);
        for (wait, _) in self.waiting.iter().filter(|(_, since)| now - **since > limit) {
            let complaint = format!("after {:?}, {}", self.options.timeout, describe(wait, view));
            match wait {
                Wait::Ready(id) if !self.options.fail_on_validate_error => {
                    self.probation.excuse(id);
                    (self.report)(Event::Ignored(complaint));
                }
                _ => return Err(anyhow!(complaint)),
            }
        }
        Ok(())
    }

    async fn start(&mut self, action: Action) -> Result<()> {
        (self.report)(Event::Started(action.clone()));
        self.started += 1;
        let (pool, serial) = (self.pool, self.started);
        match &action {
            // These two end first, because a replacement may take the same name.
            Action::Release { id, .. } | Action::Forget { id, .. } => {
                self.meanwhile(perform(pool, &action)).await?;
                self.progress.dismiss(id);
                return Ok(());
            }
            Action::Grow { zone, .. }
            | Action::Withdraw { zone, .. }
            | Action::Remove { zone, .. } => {
                self.last_moves.insert(zone.clone(), serial);
            }
            Action::Drain(_) | Action::Renew(_) => {}
        }
        let job = async move { Finished { serial, result: perform(pool, &action).await, action } };
        self.jobs.push(job.boxed());
        Ok(())
    }

    fn take_in(&mut self, Finished { serial, action, result }: Finished) -> Result<()> {
        match action {
            Action::Grow { zone, .. }
            | Action::Withdraw { zone, .. }
            | Action::Remove { zone, .. } => {
                let is_last = self.last_moves.get(&zone) == Some(&serial);
                if is_last {
                    self.last_moves.remove(&zone);
                }
                let shortfall = result?;
                if is_last {
                    self.progress.fell_short(&zone, shortfall);
                    self.progress.settle(&zone);
                }
            }
            Action::Drain(member) => {
                match result {
                    Err(error) if !self.options.fail_on_drain_error => {
                        (self.report)(Event::Ignored(format!("{error:#}")));
                    }
                    result => _ = result?,
                }
                self.progress.advance(&member.id, Stage::Drained);
            }
            Action::Renew(member) => {
                result?;
                self.probation.restart(&member.id);
                self.progress.advance(&member.id, Stage::Interrupted);
            }
            Action::Release { .. } | Action::Forget { .. } => _ = result?,
        }
        Ok(())
    }

    /// Sleeps, unless a job ends first.
    async fn pause(&mut self, pause: Duration) {
        if self.finished.is_empty() {
            tokio::select! {
                Some(finished) = self.jobs.next() => self.finished.push(finished),
                () = sleep(pause) => {}
            }
        }
    }

    /// Keeps the jobs running during `work`, which may need a lock that one of them holds.
    async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                Some(finished) = self.jobs.next() => self.finished.push(finished),
                output = &mut work => return output,
            }
        }
    }
}

async fn perform(pool: &dyn Pool, action: &Action) -> Result<u32> {
    let cannot = |verb: &str, name: &str| format!("cannot {verb} {name}");
    let done = match action {
        Action::Withdraw { zone, by } => {
            let withdrawn = pool.withdraw(zone, *by).await;
            let withdrawn = withdrawn.with_context(|| cannot("take back the surge in", zone))?;
            if withdrawn == 0 {
                sleep(PAUSE_AFTER_NOTHING).await;
            }
            return Ok(by.saturating_sub(withdrawn));
        }
        Action::Grow { zone, by } => {
            pool.grow(zone, *by).await.with_context(|| cannot("add a machine in", zone))
        }
        Action::Drain(it) => pool.drain(it).await.with_context(|| cannot("drain", &it.name)),
        Action::Renew(it) => pool.renew(it).await.with_context(|| cannot("update", &it.name)),
        Action::Remove { members, .. } => {
            let names: Vec<&str> = members.iter().map(|member| member.name.as_str()).collect();
            pool.remove(members).await.with_context(|| cannot("delete", &names.join(", ")))
        }
        Action::Release { name, .. } => {
            pool.release(name).await.with_context(|| cannot("uncordon", name))
        }
        Action::Forget { name, .. } => {
            pool.forget(name).await.with_context(|| cannot("delete the Node of", name))
        }
    };
    done.map(|()| 0)
}

fn describe(wait: &Wait, view: &View) -> String {
    match wait {
        Wait::Ready(id) | Wait::Gone(id) => {
            match view.members.iter().find(|member| member.id == *id) {
                Some(Member { name, health: Health::Unready(why), .. }) => format!("{name} {why}"),
                Some(Member { name, health: Health::Down, .. }) => format!("{name} is not running"),
                Some(Member { name, .. }) => format!("{name} is still being deleted"),
                None => format!("machine {id} is missing"),
            }
        }
        Wait::Machines(zone) => format!("a new machine has not appeared in {zone}"),
    }
}
