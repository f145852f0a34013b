//! Runs the binary, and prints figures.

use std::time::Instant;

use cloudup_sandbox::Logged;

use crate::harness::{Run, World};

const REPEATS: usize = 7;

pub struct Measured {
    pub seconds: f64,
    pub megabytes: f64,
    pub requests: Vec<Logged>,
}

/// GNU time stands between, because a child's peak memory starts at its parent's.
pub fn once_with(world: &World, arguments: &str, variables: &[(&str, String)]) -> Measured {
    let mut command = world.program("time");
    command.args(["-f", "%M", "-o", "peak", env!("CARGO_BIN_EXE_cloudup")]);
    command.args(arguments.split_whitespace()).envs(variables.iter().cloned());
    let mut seconds = 0.0;
    let requests = world.requests_during(|| {
        let started = Instant::now();
        Run::of(&mut command).ok();
        seconds = started.elapsed().as_secs_f64();
    });
    let kilobytes: f64 =
        std::fs::read_to_string(world.path("peak")).unwrap().trim().parse().unwrap();
    Measured { seconds, megabytes: kilobytes * 1024.0 / 1e6, requests }
}

pub fn once(world: &World, arguments: &str) -> Measured {
    once_with(world, arguments, &[])
}

pub fn median(world: &World, arguments: &str) -> Measured {
    let mut runs: Vec<_> = (0..REPEATS).map(|_| once(world, arguments)).collect();
    runs.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
    runs.swap_remove(REPEATS / 2)
}

fn shown(value: f64, unit: &str) -> String {
    let digits = if value.fract() == 0.0 {
        0
    } else if value >= 10.0 {
        1
    } else {
        3
    };
    format!("{value:.digits$}{unit}")
}

pub fn figure(job: &str, value: f64, unit: &str) {
    println!("| {job} | {} | | |", shown(value, unit));
}

pub fn at_most(job: &str, value: f64, bound: f64, unit: &str) {
    let verdict = if value <= bound { "met" } else { "**missed**" };
    println!("| {job} | {} | {bound}{unit} | {verdict} |", shown(value, unit));
}
