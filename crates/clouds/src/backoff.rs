//! Waiting between attempts.

use std::{collections::HashMap, time::Duration};

use tokio::time::{Instant, sleep};

use crate::{Class, Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_POLL_PAUSE: Duration = Duration::from_secs(2);
/// One attempt that hangs, or waits for a quota, can use up all of a class's patience.
const FEWEST_TRIES: u32 = 3;

impl Class {
    /// How long an error of this class is worth repeating a request for.
    fn patience(self) -> Duration {
        Duration::from_secs(match self {
            // Quotas refill by the minute, and a large apply can need several refills.
            Self::Throttled => 600,
            // A new identity can take minutes to be known everywhere.
            Self::Busy => 300,
            Self::Transient => 60,
            _ => 0,
        })
    }
}

/// Pauses that grow by half each time, with jitter so that parallel steps drift apart.
pub struct Backoff {
    started: Instant,
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn up_to(longest: Duration) -> Self {
        Self { started: Instant::now(), next: FIRST_PAUSE.min(longest), longest }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub async fn pause(&mut self) {
        sleep(self.next.mul_f64(0.75 + fastrand::f64() / 2.0)).await;
        self.next = self.next.mul_f64(1.5).min(self.longest);
    }
}

/// Repeats `attempt` while it fails with an error that passes. [`crate::Http`] does this for each
/// request; a client needs it only for failures that arrive later, inside an operation.
pub async fn retry<T, F>(mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let mut backoff = Backoff::up_to(LONGEST_PAUSE);
    // For each class apart, or a minute of throttling would leave no patience for one 503.
    let mut spent = HashMap::<Class, (u32, Duration)>::new();
    let mut last_failure: Option<(Class, Instant)> = None;
    loop {
        let error = match attempt().await {
            Err(error) if !error.class.patience().is_zero() => error,
            result => return result,
        };
        if let Some((class, at)) = last_failure.replace((error.class, Instant::now())) {
            spent.entry(class).or_default().1 += at.elapsed();
        }
        let (tries, waited) = spent.entry(error.class).or_default();
        *tries += 1;
        let (asked, patience) = (error.retry_after.unwrap_or_default(), error.class.patience());
        if asked > patience || (*tries >= FEWEST_TRIES && *waited + asked > patience) {
            // Made permanent, so that an outer `retry` does not start over.
            let message = format!("{}; gave up after {} s", error.message, waited.as_secs());
            return Err(Error { class: Class::Permanent, message, ..error });
        }
        tracing::debug!("trying again: {error}");
        sleep(asked).await;
        // A growing pause would only make a throttled request late for the refill.
        if error.class != Class::Throttled || asked.is_zero() {
            backoff.pause().await;
        }
    }
}

/// Asks until `check` gives a value. `what` completes "gave up waiting for".
pub async fn poll<T, F>(what: &str, limit: Duration, mut check: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Option<T>>>,
{
    let mut backoff = Backoff::up_to(LONGEST_POLL_PAUSE);
    loop {
        if let Some(value) = check().await? {
            return Ok(value);
        }
        if backoff.elapsed() > limit {
            let seconds = limit.as_secs();
            return Err(Error::permanent(format!("gave up waiting for {what} after {seconds} s")));
        }
        backoff.pause().await;
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, future::ready};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn throttling_is_outwaited_across_a_quota_minute() {
        let refill = Instant::now() + Duration::from_secs(61);
        let throttled = || Error::new(Class::Throttled, "", "slow down");
        let attempt = || ready(if Instant::now() < refill { Err(throttled()) } else { Ok(()) });
        retry(attempt).await.unwrap();
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_wait_for_a_quota_leaves_patience_for_server_errors() {
        let start = Instant::now();
        let attempt = || {
            ready(match start.elapsed().as_secs() {
                0 | 120..150 => Err(Error::new(Class::Transient, "", "try again")),
                1..120 => Err(Error::new(Class::Throttled, "", "slow down")),
                _ => Ok(()),
            })
        };
        retry(attempt).await.unwrap();
    }

    #[tokio::test(start_paused = true)]
    async fn nested_retries_give_up_once() {
        let rounds = Cell::new(0);
        let inner = || {
            rounds.set(rounds.get() + 1);
            retry(|| ready(Err::<(), _>(Error::new(Class::Busy, "inUse", "still in use"))))
        };
        let error = retry(inner).await.unwrap_err();
        assert!(error.to_string().starts_with("still in use; gave up after 3"), "{error}");
        assert_eq!(rounds.get(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn polling_ends_at_its_limit() {
        let never = poll("the disk", Duration::from_secs(30), || ready(Ok(None::<()>))).await;
        assert_eq!(never.unwrap_err().to_string(), "gave up waiting for the disk after 30 s");
    }
}
