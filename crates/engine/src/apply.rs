//! Runs the steps of a plan.
//!
//! A step starts the moment its own prerequisites finish, longest remaining chain first. Only
//! this loop touches the queue, so it needs no lock. A failure skips its dependents; unrelated
//! steps carry on.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    sync::Mutex,
};

use anyhow::{Context, Result};
use futures::{StreamExt, stream::FuturesUnordered};
use tokio_util::sync::CancellationToken;

use crate::{
    Graph, Operation, Outcome, Plan, PlannedStep, Report, Secrets, Snapshot,
    step::{Run, Work},
};

pub struct ApplyOptions<'a> {
    pub secrets: &'a dyn Secrets,
    /// The most steps in flight. The clouds' rate limits are their clients' job.
    pub concurrency: usize,
    /// Starts nothing new, and waits for what is in flight.
    pub stop: CancellationToken,
    /// Also abandons what is in flight, as when the lock is lost.
    pub abort: CancellationToken,
}

pub enum Event<'a> {
    Started(&'a PlannedStep),
    Done(&'a PlannedStep),
    Failed(&'a PlannedStep, &'a anyhow::Error),
    /// Told to stop while steps are in flight.
    Stopping,
}

pub async fn apply(
    plan: &Plan,
    graph: &Graph,
    snapshot: &Snapshot,
    options: ApplyOptions<'_>,
    mut on_event: impl FnMut(Event<'_>),
) -> Report {
    let (secrets, label_keys) = (options.secrets, &plan.label_keys);
    let run = &Run { graph, snapshot, secrets, label_keys, written: Mutex::default() };
    let mut outcomes: Vec<Outcome> = plan.steps.iter().map(|_| Outcome::Skipped).collect();
    let mut queue = Queue::new(plan);
    let mut running = FuturesUnordered::new();
    let mut is_stopping = false;
    loop {
        while running.len() < options.concurrency.max(1)
            && !options.stop.is_cancelled()
            && !options.abort.is_cancelled()
            && let Some(at) = queue.start_next()
        {
            on_event(Event::Started(&plan.steps[at]));
            outcomes[at] = Outcome::Abandoned;
            running.push(async move { (at, perform(run, plan, &plan.steps[at]).await) });
        }
        let finished = tokio::select! {
            biased;
            () = options.abort.cancelled() => None,
            finished = running.next() => finished,
            () = options.stop.cancelled(), if !is_stopping => {
                is_stopping = true;
                on_event(Event::Stopping);
                continue;
            }
        };
        let Some((at, result)) = finished else { return Report(outcomes) };
        queue.finish(at, result.is_ok());
        on_event(match &result {
            Ok(()) => Event::Done(&plan.steps[at]),
            Err(error) => Event::Failed(&plan.steps[at], error),
        });
        outcomes[at] = result.map_or_else(Outcome::Failed, |()| Outcome::Done);
    }
}

async fn perform(run: &Run<'_>, plan: &Plan, step: &PlannedStep) -> Result<()> {
    let key = &step.key;
    let driver = run.snapshot.driver(key.kind());
    let driver = driver.with_context(|| format!("{} was never listed", key.kind()))?;
    let work = Work { run, key, changed: &plan.changes[step.change].fields };
    match step.operation {
        Operation::Create => run.record(key, driver.create(work).await?),
        Operation::Update => run.record(key, driver.update(work).await?),
        Operation::Delete => driver.delete(work).await?,
    }
    Ok(())
}

type Ready = BinaryHeap<(u32, Reverse<usize>)>;

struct Queue<'a> {
    steps: &'a [PlannedStep],
    dependents: Vec<Vec<usize>>,
    unfinished: Vec<usize>,
    ready: Ready,
    /// The locks that are taken, each with the ready steps that wait for it.
    locks: HashMap<&'a str, Ready>,
}

impl<'a> Queue<'a> {
    fn new(plan: &'a Plan) -> Self {
        let roots = plan.steps.iter().enumerate().filter(|(_, step)| step.after.is_empty());
        Self {
            steps: &plan.steps,
            dependents: plan.dependents(),
            unfinished: plan.steps.iter().map(|step| step.after.len()).collect(),
            ready: roots.map(|(at, step)| (step.chain, Reverse(at))).collect(),
            locks: HashMap::new(),
        }
    }

    fn start_next(&mut self) -> Option<usize> {
        loop {
            let entry @ (_, Reverse(at)) = self.ready.pop()?;
            let Some(lock) = self.steps[at].lock.as_deref() else { return Some(at) };
            let Some(waiting) = self.locks.get_mut(lock) else {
                self.locks.insert(lock, Ready::new());
                return Some(at);
            };
            waiting.push(entry);
        }
    }

    fn finish(&mut self, at: usize, succeeded: bool) {
        let lock = self.steps[at].lock.as_deref();
        self.ready.extend(lock.and_then(|lock| self.locks.remove(lock)).into_iter().flatten());
        for next in self.dependents[at].iter().filter(|_| succeeded) {
            self.unfinished[*next] -= 1;
            if self.unfinished[*next] == 0 {
                self.ready.push((self.steps[*next].chain, Reverse(*next)));
            }
        }
    }
}
