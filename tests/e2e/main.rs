//! cloudup as its users meet it: the binary, against a sandbox on loopback.

// A helper that fails should fail its test.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod harness;

mod azure;
mod bootstrap;
mod command_line;
mod convert;
mod fuzz;
mod gce;
mod google_logins;
mod graph;
mod input;
mod linode;
mod manual;
mod outside;
mod releases;
mod rolling;
mod serve;
mod state;
mod stress;
