//! A lock in a bucket, taken, renewed and given back by conditional writes.
//!
//! The holder gives up after two thirds of a lease without a renewal, and others wait for a whole
//! one, which leaves a third for requests in flight and for clocks that disagree. Should two runs
//! overlap even so, the state files' own conditional writes stop one of them.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::{Attempt, Holder, Lock};
use crate::backend::bucket::Bucket;
use crate::backend::{Backend, Version};
use crate::{Error, document};

#[derive(Serialize, Deserialize)]
struct Record {
    holder: Holder,
    /// `None` once given back. Removing the file instead could not be made conditional.
    expires: Option<Timestamp>,
}

pub struct Lease {
    lost: CancellationToken,
    safe_until: watch::Receiver<Instant>,
    /// Dropping it gives the lock back too, if the runtime lives long enough.
    stop: oneshot::Sender<bool>,
    keeper: JoinHandle<Result<()>>,
}

impl Lease {
    pub fn lost(&self) -> CancellationToken {
        self.lost.child_token()
    }

    /// Asks the clock too, because a process that was paused may get here before its keeper wakes.
    pub fn is_held(&self) -> bool {
        !self.lost.is_cancelled() && Instant::now() < *self.safe_until.borrow()
    }

    pub async fn release(self, forget: bool) -> Result<()> {
        let _ = self.stop.send(forget);
        self.keeper.await?
    }
}

pub async fn try_lock(bucket: &Bucket, key: &str, holder: &Holder) -> Result<Attempt> {
    let stored = bucket.read(key).await?;
    if let Some(stored) = &stored {
        let record: Record = document::decode(&format!("{}/{key}", bucket.url), &stored.bytes)?;
        if record.expires.is_some_and(|expires| Timestamp::now() < expires) {
            return Ok(Attempt::Held(Some(record.holder)));
        }
    }
    let (safe_until, deadline) = watch::channel(Instant::now());
    let version = stored.map(|stored| stored.version);
    let mut keeper = Keeper {
        bucket: bucket.clone(),
        key: key.to_owned(),
        holder: holder.clone(),
        version,
        safe_until,
    };
    if !keeper.renew().await? {
        return Ok(Attempt::Held(None));
    }
    if let Err(error) = keeper.check_conditional_writes().await {
        let _ = match error.downcast_ref() {
            Some(Error::NoConditionalWrites) => bucket.remove(key).await,
            _ => keeper.give_back(false).await,
        };
        return Err(error);
    }
    let lost = CancellationToken::new();
    let (stop, stopped) = oneshot::channel();
    let keeper = tokio::spawn(keeper.run(stopped, lost.clone()));
    Ok(Attempt::Won(Lock::Lease(Lease { lost, safe_until: deadline, stop, keeper })))
}

struct Keeper {
    bucket: Bucket,
    key: String,
    holder: Holder,
    version: Option<Version>,
    safe_until: watch::Sender<Instant>,
}

impl Keeper {
    fn record(&self, lasting: Option<Duration>) -> Result<bytes::Bytes> {
        let expires = lasting.map(|lasting| Timestamp::now().checked_add(lasting)).transpose()?;
        document::encode(&Record { holder: self.holder.clone(), expires })
    }

    /// False when someone else has written the lock.
    async fn renew(&mut self) -> Result<bool> {
        let started = Instant::now();
        let record = self.record(Some(self.holder.lease))?;
        let Some(version) = self.bucket.swap(&self.key, record, self.version.as_ref()).await?
        else {
            return Ok(false);
        };
        self.version = Some(version);
        self.safe_until.send_replace(started + self.holder.lease * 2 / 3);
        Ok(true)
    }

    /// Some S3 look-alikes ignore conditions, and some refuse even true ones.
    async fn check_conditional_writes(&mut self) -> Result<()> {
        let record = self.record(Some(self.holder.lease))?;
        let stale = Version { e_tag: Some("\"0x1\"".to_owned()), version: Some("1".to_owned()) };
        let (created, replaced) = tokio::try_join!(
            self.bucket.put_if(&self.key, record.clone(), None),
            self.bucket.put_if(&self.key, record, Some(&stale)),
        )?;
        if created.is_some() || replaced.is_some() || !self.renew().await? {
            return Err(Error::NoConditionalWrites.into());
        }
        Ok(())
    }

    async fn run(
        mut self,
        mut stop: oneshot::Receiver<bool>,
        lost: CancellationToken,
    ) -> Result<()> {
        let _cancel_on_exit = lost.drop_guard();
        loop {
            tokio::select! {
                forget = &mut stop => return self.give_back(forget.unwrap_or(false)).await,
                () = sleep(self.holder.lease / 6) => {}
            }
            let deadline = *self.safe_until.borrow();
            match timeout_at(deadline, self.renew()).await {
                Ok(Ok(true)) => {}
                Ok(Err(error)) if Instant::now() + self.holder.lease / 6 < deadline => {
                    tracing::warn!("the lock was not renewed: {error:#}");
                }
                _ => return Err(Error::LockLost.into()),
            }
        }
    }

    async fn give_back(&mut self, forget: bool) -> Result<()> {
        // Renewing first shows that the file is still ours to remove.
        if forget && self.renew().await? {
            return self.bucket.remove(&self.key).await;
        }
        self.bucket.swap(&self.key, self.record(None)?, self.version.as_ref()).await.map(drop)
    }
}
