use std::{cell::Cell, future::ready};

use futures::future::join_all;
use tokio::time::sleep;

use super::*;
use crate::{Error, retry};

const MINUTE: Duration = Duration::from_secs(60);
const HALF_A_TRIP: Duration = Duration::from_millis(25);

fn refusal(seconds: u64) -> Error {
    let retry_after = Some(Duration::from_secs(seconds));
    Error { retry_after, ..Error::new(Class::Throttled, "", "slow down") }
}

/// A quota that the limiter is not told of, and that refills on the minute.
struct Quota {
    limiter: Limiter,
    a_minute: u32,
    start: Instant,
    used: Cell<(u64, u32)>,
    refused: Cell<u32>,
}

impl Quota {
    fn new(a_minute: u32) -> Self {
        let (limiter, start) = (Limiter::new(6000, MINUTE), Instant::now());
        Self { limiter, a_minute, start, used: Cell::default(), refused: Cell::default() }
    }

    async fn answer(&self, work: Duration) -> Result<()> {
        sleep(HALF_A_TRIP).await;
        let (minute, (last, used)) = (self.start.elapsed().as_secs() / 60, self.used.get());
        let used = if minute == last { used + 1 } else { 1 };
        self.used.set((minute, used));
        sleep(HALF_A_TRIP).await;
        if used > self.a_minute {
            self.refused.set(self.refused.get() + 1);
            return Err(refusal(1));
        }
        sleep(work).await;
        Ok(())
    }

    /// Sends `count` requests at once, and gives the seconds on the clock when all are answered.
    async fn crowd(&self, count: usize, work: Duration) -> f64 {
        let send = |_| {
            let mut attempt = Attempt { is_repeat: false, is_long_poll: !work.is_zero() };
            retry(move || {
                let paced = self.limiter.pace(attempt, self.answer(work));
                attempt.is_repeat = true;
                paced
            })
        };
        join_all((0..count).map(send)).await.into_iter().for_each(Result::unwrap);
        self.start.elapsed().as_secs_f64()
    }
}

#[tokio::test(start_paused = true)]
async fn clients_of_one_account_share_a_window() {
    let (limiters, start) = (Limiters::default(), Instant::now());
    let mut seconds = Vec::new();
    for _ in 0..5 {
        let limiter = limiters.get("account", 2, Duration::from_secs(10));
        limiter.pace(Attempt::default(), ready(Ok(()))).await.unwrap();
        seconds.push(start.elapsed().as_secs());
    }
    assert_eq!(seconds, [0, 0, 10, 10, 20]);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_delays_other_requests() {
    let (limiter, start) = (Limiter::new(100, MINUTE), Instant::now());
    limiter.pace(Attempt::default(), ready(Err::<(), _>(refusal(7)))).await.unwrap_err();
    limiter.pace(Attempt::default(), ready(Ok(()))).await.unwrap();
    assert_eq!(start.elapsed().as_secs(), 7);
}

#[tokio::test(start_paused = true)]
async fn a_crowd_uses_each_refill_at_once_and_few_are_refused() {
    let quota = Quota::new(1500);
    sleep(Duration::from_secs(36)).await;
    let seconds = quota.crowd(4000, Duration::ZERO).await;
    assert!((120.0..122.5).contains(&seconds), "{seconds} s");
    // For each spent minute: those in flight, and then one a second.
    assert!(quota.refused.get() <= 2 * 128 + 24 + 60, "{} refused", quota.refused.get());
}

#[tokio::test(start_paused = true)]
async fn a_lone_request_is_not_late_for_the_refill() {
    let seconds = Quota::new(1).crowd(2, Duration::ZERO).await;
    assert!((60.0..61.5).contains(&seconds), "{seconds} s");
}

#[tokio::test(start_paused = true)]
async fn a_queue_that_outlasts_the_patience_for_one_request_still_drains() {
    let seconds = Quota::new(100).crowd(2000, Duration::ZERO).await;
    assert!((1140.0..1142.0).contains(&seconds), "{seconds} s");
}

#[tokio::test(start_paused = true)]
async fn without_a_refusal_nothing_waits_longer_than_for_a_connection() {
    let seconds = Quota::new(1500).crowd(10 * WIDEST, Duration::ZERO).await;
    assert!(seconds < 0.55, "{seconds} s");
    let seconds = Quota::new(1500).crowd(10 * WIDEST, MINUTE).await;
    assert!(seconds < 60.1, "{seconds} s");
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_held_open_does_not_hold_back_the_rest() {
    let quota = Quota::new(1500);
    quota.limiter.pace(Attempt::default(), ready(Err::<(), _>(refusal(1)))).await.unwrap_err();
    let seconds = quota.crowd(60, MINUTE).await;
    assert!(seconds < 72.0, "{seconds} s");
}
