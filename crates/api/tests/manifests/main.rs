//! Manifests, from text to a resolved cluster.

// A helper that fails should fail its test.
#![allow(clippy::unwrap_used, clippy::panic)]

mod base;
mod defaults;
mod errors;
mod fuzz;
mod kops;
mod reference;
mod rules;
