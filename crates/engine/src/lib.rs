//! Finds what exists, diffs it against a graph of tasks, and applies the difference.
//!
//! The engine knows no cloud. A cloud's resources are [`Kind`]s: a [`Finder`] lists them into a
//! [`Snapshot`], builders put tasks in a [`Graph`], [`plan`] compares the two without any I/O, and
//! [`apply`] runs the result.

mod apply;
mod diff;
mod erased;
mod graph;
mod hash;
mod key;
mod kind;
mod lifecycle;
mod plan;
mod report;
mod snapshot;
mod step;
mod text;
mod usage;
mod value;

pub use apply::{ApplyOptions, Event, apply};
pub use diff::{FieldChange, Shown};
pub use graph::Graph;
pub use hash::{digest, digest_of};
pub use key::{Key, Ref};
pub use kind::{Field, Fields, Found, Holds, Kind, Owner, Rule};
pub use lifecycle::{Lifecycle, Lifecycles, Phase};
pub use plan::{
    Action, Change, Operation, Plan, PlanError, PlanOptions, PlannedStep, Refusal, Stale, Summary,
    plan,
};
pub use report::{Outcome, Report};
pub use snapshot::{Finder, Snapshot};
pub use step::{NoSecrets, Secrets, Step};
pub use text::{Part, Text, WriteOnly};
pub use usage::{Lookup, Usage};
pub use value::{Auto, Labels};
