//! Stays under Linode's rate limits by reading them from its replies.
//!
//! The limits differ by operation and change from year to year, so none is written here.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use aws_lc_rs::digest::{SHA256, digest};
use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use crate::{Reply, Request};

/// Sent before any reply has told the limit: the lowest that Linode has ever had.
const OPENING_BURST: u64 = 5;
const LONGEST_WINDOW: Duration = Duration::from_secs(300);

/// Stands for a token, which is what Linode counts requests by.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct TokenDigest(Vec<u8>);

impl TokenDigest {
    pub fn of(token: &str) -> Self {
        Self(digest(&SHA256, token.as_bytes()).as_ref().to_vec())
    }
}

/// One pacer for each token and operation.
#[derive(Debug, Default)]
pub(crate) struct Pacers(Mutex<HashMap<(TokenDigest, String), Arc<Pacer>>>);

impl Pacers {
    pub(super) fn of(&self, token: &TokenDigest, request: &Request) -> Arc<Pacer> {
        let without_ids = request.url.path().replace(|c: char| c.is_ascii_digit(), "");
        let operation = format!("{} {without_ids}", request.method);
        let mut pacers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pacers.entry((token.clone(), operation)).or_default().clone()
    }
}

#[derive(Debug, Default)]
pub(super) struct Pacer {
    /// A fair queue, so that requests leave in the order that they came.
    queue: tokio::sync::Mutex<()>,
    allowance: Mutex<Allowance>,
    changed: Notify,
}

#[derive(Debug, Default)]
struct Allowance {
    limit: Option<u64>,
    in_flight: u64,
    /// The newest `X-RateLimit-Reset`, which tells one window from the next.
    reset: i64,
    /// When the window closes, and what was left of it at the least.
    window: Option<(Instant, u64)>,
}

pub(super) struct Turn<'a>(&'a Pacer);

impl Pacer {
    pub async fn turn(&self) -> Turn<'_> {
        let _front = self.queue.lock().await;
        loop {
            let window = {
                let mut allowance = self.allowance();
                allowance.window.take_if(|(closes, _)| *closes <= Instant::now());
                let left = allowance.window.map(|(_, left)| left).or(allowance.limit);
                if allowance.in_flight < left.unwrap_or(OPENING_BURST) {
                    allowance.in_flight += 1;
                    return Turn(self);
                }
                allowance.window
            };
            let closes =
                window.map_or_else(|| Instant::now() + LONGEST_WINDOW, |(closes, _)| closes);
            timeout_at(closes, self.changed.notified()).await.ok();
        }
    }

    fn allowance(&self) -> MutexGuard<'_, Allowance> {
        self.allowance.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn<'_> {
    pub fn answered(&self, reply: &Reply) {
        let number = |name: &str| reply.header(&format!("x-ratelimit-{name}"))?.parse::<u32>().ok();
        let mut allowance = self.0.allowance();
        allowance.limit = Some(number("limit").map_or(u64::MAX, |limit| limit.max(1).into()));
        let (Some(left), Some(reset)) = (number("remaining"), number("reset")) else { return };
        let (left, reset) = (u64::from(left), i64::from(reset));
        if reset > allowance.reset {
            allowance.reset = reset;
            allowance.window = Some((Instant::now() + time_until(reset, reply), left));
        } else if let Some((_, least)) = &mut allowance.window {
            *least = left.min(*least);
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.allowance().in_flight -= 1;
        self.0.changed.notify_one();
    }
}

/// Our own clock is finer than the `Date` header, but is believed only where the two agree.
fn time_until(reset: i64, reply: &Reply) -> Duration {
    let date =
        reply.header("date").and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
    let ours = Timestamp::now();
    let agrees = |date: &Timestamp| (0..2).contains(&(ours.as_second() - date.as_second()));
    let now = date.filter(|date| !agrees(date)).unwrap_or(ours);
    let wait = SignedDuration::from_secs(reset) - now.as_duration();
    Duration::try_from(wait).unwrap_or_default().min(LONGEST_WINDOW)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::future::join_all;

    use super::*;
    use crate::{Environment, Limiters, linode::Client};

    #[test]
    fn clients_share_a_pace_only_if_they_share_a_token() {
        let limiters = Limiters::default();
        let pacer = |token: &str| {
            let environment = Environment::default().with("LINODE_TOKEN", token);
            let client = Client::new(&environment, &limiters).unwrap();
            client.pacer(&client.request(http::Method::POST, "linode/instances"))
        };
        assert!(Arc::ptr_eq(&pacer("first-token"), &pacer("first-token")));
        assert!(!Arc::ptr_eq(&pacer("first-token"), &pacer("second-token")));
    }

    /// Twenty creates in each 15 s, each answered after 1.5 s, by a server whose clock is years
    /// from ours.
    #[tokio::test(start_paused = true)]
    async fn a_crowd_of_creates_fills_each_window_and_none_is_refused() {
        let (pacer, start) = (Pacer::default(), Instant::now());
        let (closes, used) = (Cell::new(0.0), Cell::new(0));
        let clock = || 1e9 + 0.4 + start.elapsed().as_secs_f64();
        let create = |_| async {
            let turn = pacer.turn().await;
            if closes.get() <= clock() {
                closes.set(clock() + 15.0);
                used.set(0);
            }
            used.set(used.get() + 1);
            assert!(used.get() <= 20, "refused after {:?}", start.elapsed());
            let (left, reset) = (20 - used.get(), closes.get().ceil());
            tokio::time::sleep(Duration::from_millis(1500)).await;
            let date = Timestamp::from_second(clock() as i64).unwrap();
            let headers = [
                ("x-ratelimit-limit", "20".to_owned()),
                ("x-ratelimit-remaining", left.to_string()),
                ("x-ratelimit-reset", reset.to_string()),
                ("date", date.strftime("%a, %d %b %Y %T GMT").to_string()),
            ];
            let headers =
                headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            turn.answered(&Reply { headers: headers.into_iter().collect(), ..Reply::default() });
        };
        join_all((0..53).map(create)).await;
        assert!((31..37).contains(&start.elapsed().as_secs()), "{:?}", start.elapsed());
    }
}
