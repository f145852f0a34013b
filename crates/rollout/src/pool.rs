//! What a roll needs from a set of machines.

use std::collections::BTreeMap;

use anyhow::Result;
use async_trait::async_trait;

use crate::Progress;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub zones: BTreeMap<String, Zone>,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Zone {
    /// How many machines the cloud has been asked for, without those that it is deleting.
    pub target: u32,
    /// How many belong here when no roll is under way. Read once, at the start of a roll.
    pub size: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// Differs between two machines that had the same name.
    pub id: String,
    pub name: String,
    pub zone: String,
    pub stale: bool,
    pub health: Health,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Ready,
    /// Running, but not known to work. The text completes "NAME ...".
    Unready(String),
    /// Certainly not running.
    Down,
    Deleting,
}

/// Every method may be repeated after a crash.
#[async_trait]
pub trait Pool: Sync {
    async fn observe(&self) -> Result<View>;

    /// Stores the progress where the next run will find it.
    async fn save(&self, progress: &Progress) -> Result<()>;

    /// Raises the zone's target from whatever it is now.
    async fn grow(&self, zone: &str, by: u32) -> Result<()>;

    /// Lowers the zone's target by up to this many machines that have not appeared, and returns by
    /// how many. It must not delete one that has.
    async fn withdraw(&self, zone: &str, by: u32) -> Result<u32>;

    /// Deletes machines of one zone, and lowers its target by as many.
    async fn remove(&self, members: &[Member]) -> Result<()>;

    /// Moves the work off a machine and keeps new work away. It sets its own time limit.
    async fn drain(&self, member: &Member) -> Result<()>;

    /// Undoes [`Pool::drain`].
    async fn release(&self, name: &str) -> Result<()>;

    /// Brings a drained machine up to date without replacing it.
    async fn renew(&self, member: &Member) -> Result<()>;

    /// Clears up after a machine that is gone.
    async fn forget(&self, name: &str) -> Result<()>;
}
