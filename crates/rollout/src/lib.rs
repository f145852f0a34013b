//! Replaces the machines of a pool within a budget. Knows no cloud, and no Kubernetes.
//!
//! [`next`] is pure: it takes what a [`Pool`] looks like and the [`Progress`] so far, and says
//! what to start. [`roll`] owns the clock, and stores the progress before it starts anything, so a
//! roll that is killed at any point can be run again.

mod census;
mod driver;
mod planner;
mod policy;
mod pool;
mod probation;
mod progress;

pub use driver::{Event, Options, roll};
pub use planner::{Action, Next, Wait, next};
pub use policy::{Amount, Policy, Strategy};
pub use pool::{Health, Member, Pool, View, Zone};
pub use progress::{Progress, Stage};
