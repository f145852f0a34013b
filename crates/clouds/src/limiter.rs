//! Keeps requests under a cloud's rate limits, which count per account and not per cluster.
//!
//! A limit that we know is kept by counting. One that we do not know shows itself by a refusal.
//! After that one request at a time asks whether it has lifted while the rest wait, and each answer
//! lets two more go.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use crate::{Class, Result, http::Reached, linode::pace::Pacers};

/// The most requests that await an answer, and so the most that a spent quota can refuse at once.
const WIDEST: usize = 128;
/// A refusal comes quickly, so a request that has met none after this long was let in.
const VERDICT_TIME: Duration = Duration::from_secs(2);

/// Lets a whole burst through at once, but never more than `requests` in any `window`.
#[derive(Clone, Debug)]
pub struct Limiter(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    // Tokio's mutexes are fair, so requests leave in the order that they came. A repeat passes the
    // first queue by, or a long queue would use up its patience.
    newcomers: tokio::sync::Mutex<()>,
    front: tokio::sync::Mutex<()>,
    gate: Mutex<Gate>,
    answered: Notify,
}

#[derive(Debug)]
struct Gate {
    requests: usize,
    window: Duration,
    sent: VecDeque<Instant>,
    resume: Instant,
    /// How many requests may await a verdict.
    width: usize,
    /// Those that do, by ticket, with when their silence becomes one.
    awaited: BTreeMap<u64, Instant>,
    last_ticket: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Attempt {
    pub is_repeat: bool,
    /// The server holds it open, so it waits for others' answers only after a refusal.
    pub is_long_poll: bool,
}

impl Limiter {
    pub fn new(requests: usize, window: Duration) -> Self {
        let gate = Gate {
            requests,
            window,
            sent: VecDeque::new(),
            resume: Instant::now(),
            width: WIDEST,
            awaited: BTreeMap::new(),
            last_ticket: 0,
        };
        Self(Arc::new(Shared {
            newcomers: tokio::sync::Mutex::default(),
            front: tokio::sync::Mutex::default(),
            gate: Mutex::new(gate),
            answered: Notify::new(),
        }))
    }

    /// Runs `send` when its turn comes, and learns from the answer.
    pub(crate) async fn pace<T>(
        &self,
        attempt: Attempt,
        send: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let ticket = self.turn(attempt).await;
        let result = send.await;
        match &result {
            Err(error) if error.class == Class::Throttled => {
                self.gate().refused(error.retry_after.unwrap_or_default());
            }
            _ => self.gate().accepted(ticket),
        }
        self.0.answered.notify_one();
        result
    }

    async fn turn(&self, attempt: Attempt) -> u64 {
        let _place = if attempt.is_repeat { None } else { Some(self.0.newcomers.lock().await) };
        let _front = self.0.front.lock().await;
        loop {
            let admission = self.gate().admit(attempt);
            match admission {
                Ok(ticket) => return ticket,
                Err(later) => timeout_at(later, self.0.answered.notified()).await.ok(),
            };
        }
    }

    fn gate(&self) -> MutexGuard<'_, Gate> {
        self.0.gate.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Gate {
    /// A ticket, or when to ask again if no answer comes sooner.
    fn admit(&mut self, attempt: Attempt) -> Result<u64, Instant> {
        let now = Instant::now();
        while let Some((&ticket, _)) = self.awaited.first_key_value().filter(|it| *it.1 <= now) {
            self.accepted(ticket);
        }
        while self.sent.front().is_some_and(|sent| *sent + self.window <= now) {
            self.sent.pop_front();
        }
        let is_exempt = attempt.is_long_poll && self.width == WIDEST;
        let is_crowded = self.awaited.len() >= self.width && !is_exempt;
        let crowd = self.awaited.values().next().copied().filter(|_| is_crowded);
        let oldest = self.sent.front().filter(|_| self.sent.len() >= self.requests);
        let refill = oldest.map(|oldest| *oldest + self.window);
        let opens = crowd.into_iter().chain(refill).fold(self.resume, Instant::max);
        if opens > now {
            return Err(opens);
        }
        self.sent.push_back(now);
        self.last_ticket += 1;
        self.awaited.insert(self.last_ticket, now + VERDICT_TIME);
        Ok(self.last_ticket)
    }

    fn accepted(&mut self, ticket: u64) {
        if self.awaited.remove(&ticket).is_some() {
            self.width = WIDEST.min(self.width + 1);
        }
    }

    fn refused(&mut self, pause: Duration) {
        self.resume = self.resume.max(Instant::now() + pause.min(self.window));
        self.width = 1;
        // What was sent before says nothing of whether the limit has lifted since.
        self.awaited.clear();
    }
}

/// The limiters of a process. Clients that are given the same `Limiters` share their quotas.
#[derive(Clone, Debug, Default)]
pub struct Limiters {
    fixed: Arc<Mutex<HashMap<String, Limiter>>>,
    /// Linode's limits are learnt from its replies.
    pub(crate) linode: Arc<Pacers>,
    pub(crate) reached: Reached,
}

impl Limiters {
    /// `key` names the cloud, the account and the quota.
    pub fn get(&self, key: &str, requests: usize, window: Duration) -> Limiter {
        let mut limiters = self.fixed.lock().unwrap_or_else(PoisonError::into_inner);
        limiters.entry(key.to_owned()).or_insert_with(|| Limiter::new(requests, window)).clone()
    }
}

#[cfg(test)]
mod tests;
