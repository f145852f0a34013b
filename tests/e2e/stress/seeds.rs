//! Jobs in which a fifth of the requests fail. A seed chooses those, and the write after which the
//! job is killed. Four seeds in a row are the create, change, roll and delete of one cluster.

use std::{
    panic::catch_unwind,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use cloudup_sandbox::Faults;

use super::life::{CLOUDS, Cloud, JOBS, Life, on_each_cloud};

#[derive(Debug, Default)]
struct Totals {
    requests: AtomicUsize,
    faults: AtomicUsize,
    kills: AtomicUsize,
}

fn live_through(cloud: &'static Cloud, first_seed: u64, with_kills: bool, totals: &Totals) {
    let life = Life::new(cloud);
    for (job, seed) in JOBS.into_iter().zip(first_seed..) {
        let faults = Faults { rate: 0.2, seed, ..Faults::default() };
        // Repeated writes count too, and a job that needs fewer ends without a kill.
        let last_write = fastrand::Rng::with_seed(seed).u64(1..=cloud.writes(job) * 3 / 2);
        let killed =
            Faults { freeze_after_writes: with_kills.then_some(last_write), ..faults.clone() };
        let requests = life.world.requests_during(|| {
            if !life.attempt(job, killed) {
                totals.kills.fetch_add(1, Relaxed);
                assert!(life.attempt(job, faults));
            }
        });
        totals.requests.fetch_add(requests.len(), Relaxed);
        totals.faults.fetch_add(requests.iter().filter(|it| it.fault.is_some()).count(), Relaxed);
        life.verify(job);
    }
}

fn every_job_finishes_with_a_fifth_of_requests_failing(cloud: &'static Cloud) {
    let totals = Totals::default();
    live_through(cloud, 4, false, &totals);
    assert!(totals.faults.into_inner() > 10);
}
on_each_cloud!(every_job_finishes_with_a_fifth_of_requests_failing);

/// Returns what happened in all.
fn run_seeds(first: u64, end: u64) -> Totals {
    // A life is mostly spent waiting to try again.
    const AT_ONCE: usize = 128;
    let (lives, totals) = (Mutex::new(first / 4..end.div_ceil(4)), Totals::default());
    let next = || lives.lock().unwrap().next();
    let fails = |life: &u64| {
        let (cloud, seed) = (CLOUDS[*life as usize % CLOUDS.len()], life * 4);
        let failed = catch_unwind(|| live_through(cloud, seed, true, &totals)).is_err();
        let outcome = if failed { "FAILED" } else { "ok" };
        println!("seeds {seed}..{} on {}: {outcome}", seed + 4, cloud.name);
        failed
    };
    let work = || std::iter::from_fn(next).filter(fails).map(|life| life * 4).collect::<Vec<_>>();
    let failed: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..AT_ONCE).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    println!("{totals:?}");
    assert!(failed.is_empty(), "the lives that start at these seeds failed: {failed:?}");
    totals
}

#[test]
fn jobs_that_are_killed_while_requests_fail_are_finished_by_the_next_run() {
    assert!(run_seeds(0, 12).kills.into_inner() > 3);
}

/// `CLOUDUP_TEST_SEEDS=FIRST..END` chooses the seeds.
#[test]
#[ignore = "takes minutes"]
fn long_run_of_many_seeds() {
    let chosen = std::env::var("CLOUDUP_TEST_SEEDS").unwrap_or_else(|_| "0..240".to_owned());
    let (first, end) = chosen.split_once("..").unwrap();
    run_seeds(first.parse().unwrap(), end.parse().unwrap());
}
