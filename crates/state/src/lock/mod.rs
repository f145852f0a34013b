//! One writer for each cluster: a file lock in a folder, a renewed lease in a bucket.

pub mod file;
pub mod lease;

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{Cluster, Error, layout};

#[derive(Clone, Debug)]
pub struct LockOptions {
    /// A person or a pipeline. Also the author of the revisions saved under this lock.
    pub who: String,
    /// The command, such as `update cluster`.
    pub purpose: String,
    /// How long to wait for another holder.
    pub timeout: Duration,
    /// How long a bucket's lock outlives a holder that died.
    pub lease: Duration,
}

impl LockOptions {
    pub fn new(who: impl Into<String>, purpose: impl Into<String>) -> Self {
        Self {
            who: who.into(),
            purpose: purpose.into(),
            timeout: Duration::ZERO,
            lease: Duration::from_secs(60),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    id: Uuid,
    pub who: String,
    pub purpose: String,
    pub since: Timestamp,
    lease: Duration,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let age = jiff::SignedDuration::from_secs(
            Timestamp::now().duration_since(self.since).as_secs().max(0),
        );
        let (who, purpose) = (self.who.escape_debug(), self.purpose.escape_debug());
        write!(f, "{who}, running `{purpose}` since {:.0} ({age:#} ago)", self.since)
    }
}

pub enum Attempt {
    Won(Lock),
    /// The holder is unknown while the lock changes hands.
    Held(Option<Holder>),
}

pub enum Lock {
    File(file::FileLock),
    Lease(lease::Lease),
}

impl Lock {
    pub fn lost(&self) -> CancellationToken {
        match self {
            Self::File(_) => CancellationToken::new(),
            Self::Lease(lease) => lease.lost(),
        }
    }

    pub fn is_held(&self) -> bool {
        match self {
            Self::File(_) => true,
            Self::Lease(lease) => lease.is_held(),
        }
    }

    /// With `forget`, leaves no file behind.
    pub async fn release(self, forget: bool) -> Result<()> {
        match self {
            Self::File(file) => {
                drop(file);
                Ok(())
            }
            Self::Lease(lease) => lease.release(forget).await,
        }
    }
}

pub async fn acquire(cluster: &Cluster, options: &LockOptions) -> Result<Lock> {
    let started = Instant::now();
    let mut announced = false;
    let mut pause = Duration::from_millis(20);
    loop {
        let claim = Holder {
            id: Uuid::new_v4(),
            who: options.who.clone(),
            purpose: options.purpose.clone(),
            since: Timestamp::now(),
            lease: options.lease,
        };
        let holder = match cluster.backend().try_lock(&cluster.key(layout::LOCK), &claim).await? {
            Attempt::Won(lock) => return Ok(lock),
            Attempt::Held(holder) => holder,
        };
        let left = options.timeout.saturating_sub(started.elapsed());
        // Another look is worth a moment, to be able to say who won.
        let look_again = holder.is_none() && pause < Duration::from_millis(200);
        if left.is_zero() && !look_again {
            return Err(Error::Locked {
                cluster: cluster.name().to_owned(),
                holder: holder.map(Box::new),
            }
            .into());
        }
        if let Some(holder) = holder.filter(|_| !announced) {
            tracing::warn!("waiting for the lock held by {holder}");
            announced = true;
        }
        let jittered = pause.mul_f64(0.5 + fastrand::f64());
        tokio::time::sleep(if look_again { jittered } else { jittered.min(left) }).await;
        pause = (pause * 2).min(Duration::from_secs(1));
    }
}
