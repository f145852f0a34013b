//! Keeps requests under a cloud's rate limits, which count per account and not per cluster.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::time::{Instant, sleep_until};

use crate::linode::pace::Pacers;

/// Lets a whole burst through at once, but never more than `requests` in any `window`.
#[derive(Clone, Debug)]
pub struct Limiter {
    requests: usize,
    window: Duration,
    // Tokio's mutex is fair, so requests leave in the order that they came.
    sent: Arc<tokio::sync::Mutex<VecDeque<Instant>>>,
    resume: Arc<Mutex<Instant>>,
}

impl Limiter {
    pub fn new(requests: usize, window: Duration) -> Self {
        let resume = Arc::new(Mutex::new(Instant::now()));
        Self { requests, window, sent: Arc::default(), resume }
    }

    pub async fn acquire(&self) {
        let mut sent = self.sent.lock().await;
        if let Some(oldest) = sent.front().filter(|_| sent.len() >= self.requests) {
            sleep_until(*oldest + self.window).await;
            sent.pop_front();
        }
        while let Some(resume) = self.held_until() {
            sleep_until(resume).await;
        }
        sent.push_back(Instant::now());
    }

    /// Holds back every request for a while, when the cloud has told one of them to wait.
    pub fn hold(&self, pause: Duration) {
        let mut resume = self.resume.lock().unwrap_or_else(PoisonError::into_inner);
        *resume = (*resume).max(Instant::now() + pause.min(self.window));
    }

    fn held_until(&self) -> Option<Instant> {
        let resume = *self.resume.lock().unwrap_or_else(PoisonError::into_inner);
        (resume > Instant::now()).then_some(resume)
    }
}

/// The limiters of a process. Clients that are given the same `Limiters` share their quotas.
#[derive(Clone, Debug, Default)]
pub struct Limiters {
    fixed: Arc<Mutex<HashMap<String, Limiter>>>,
    /// Linode's limits are learnt from its replies.
    pub(crate) linode: Arc<Pacers>,
}

impl Limiters {
    /// `key` names the cloud, the account and the quota.
    pub fn get(&self, key: &str, requests: usize, window: Duration) -> Limiter {
        let mut limiters = self.fixed.lock().unwrap_or_else(PoisonError::into_inner);
        limiters.entry(key.to_owned()).or_insert_with(|| Limiter::new(requests, window)).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn clients_of_one_account_share_a_window() {
        let (limiters, start) = (Limiters::default(), Instant::now());
        let mut seconds = Vec::new();
        for _ in 0..5 {
            limiters.get("account", 2, Duration::from_secs(10)).acquire().await;
            seconds.push(start.elapsed().as_secs());
        }
        assert_eq!(seconds, [0, 0, 10, 10, 20]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_hold_delays_other_requests() {
        let (limiter, start) = (Limiter::new(100, Duration::from_secs(60)), Instant::now());
        limiter.hold(Duration::from_secs(7));
        limiter.acquire().await;
        assert_eq!(start.elapsed().as_secs(), 7);
    }
}
