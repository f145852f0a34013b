#![allow(clippy::unwrap_used)]

mod failures;
mod random;
mod simulation;
