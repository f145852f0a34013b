//! How close a roll comes to the ideal schedule, on a simulated clock.
//!
//! Run with `cargo run -p cloudup-rollout --example schedule`.

#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
#[path = "../tests/rollout/simulation.rs"]
mod simulation;

use std::time::Duration;

use anyhow::{Result, ensure};
use cloudup_rollout::Amount;
use simulation::{BOOT, DELETE, DRAIN, Simulation, on_paused_clock};
use tokio::time::Instant;

const ZONES: [u32; 3] = [10, 10, 10];

fn timed(surge: Amount) -> Result<Duration> {
    on_paused_clock(async {
        let start = Instant::now();
        Simulation::new(&ZONES, surge, Amount::Count(0)).roll().await?;
        Ok(start.elapsed())
    })
}

/// No waiting but for the cloud: one slot opens at once, the rest when its machine is ready.
fn ideal(machines: u32, slots: usize) -> Duration {
    let mut free_at = vec![BOOT; slots - 1];
    free_at.push(Duration::ZERO);
    for _ in 0..machines {
        free_at.iter_mut().min().into_iter().for_each(|first| *first += BOOT + DRAIN + DELETE);
    }
    free_at.into_iter().max().unwrap_or_default()
}

fn main() -> Result<()> {
    let surged = timed(Amount::Percent(25))?;
    let (one_by_one, ideal) = (timed(Amount::Count(1))?, ideal(30, 8));
    let (overhead, gain) = (surged.div_duration_f64(ideal), one_by_one.div_duration_f64(surged));
    println!("30 nodes in 3 zones; boot {BOOT:?}, drain {DRAIN:?}, delete {DELETE:?}");
    println!("maxSurge 25%:  {surged:.0?}, {overhead:.2} times the ideal {ideal:.0?}");
    println!("one at a time: {one_by_one:.0?}, {gain:.1} times as long");
    ensure!(overhead <= 1.1 && gain >= 5.0, "the roll is slower than its target");
    Ok(())
}

/// The clock is simulated, so this does not depend on the computer's speed.
#[test]
fn the_schedule_meets_its_targets() -> Result<()> {
    main()
}
