//! A cloud that fails.

use std::sync::Mutex;

use cloudup_sandbox::{Fault, Faults};
use serde_json::json;

use super::life::{CLOUDS, Cloud, GCE, JOBS, Job, Life, on_each_cloud};
use crate::harness::World;

/// A life in which a fifth of the requests fail. With an even seed, each job is also killed once.
fn live_through(cloud: &'static Cloud, seed: u64) {
    let life = Life::new(cloud);
    for job in JOBS {
        let faults = Faults { rate: 0.2, seed: seed * 4 + job as u64, ..Faults::default() };
        let killed = Faults { freeze_after_writes: Some(1 + faults.seed % 19), ..faults.clone() };
        let ended = seed.is_multiple_of(2) && life.attempt(job, killed);
        assert!(ended || life.attempt(job, faults));
        life.verify(job);
    }
    assert!(life.world.sandbox.requests().iter().filter(|it| it.fault.is_some()).count() > 10);
}

fn every_job_finishes_with_a_fifth_of_requests_failing(cloud: &'static Cloud) {
    live_through(cloud, 1);
}
on_each_cloud!(every_job_finishes_with_a_fifth_of_requests_failing);

/// `CLOUDUP_TEST_SEEDS=FIRST..END` chooses the seeds. Each takes one cloud, in turn.
#[test]
#[ignore = "takes minutes"]
fn long_run_of_many_seeds() {
    // A life is mostly spent waiting to try again.
    const AT_ONCE: usize = 12;
    let chosen = std::env::var("CLOUDUP_TEST_SEEDS").unwrap_or_else(|_| "0..60".to_owned());
    let (first, end) = chosen.split_once("..").unwrap();
    let seeds = Mutex::new(first.parse::<u64>().unwrap()..end.parse().unwrap());
    let next = || seeds.lock().unwrap().next();
    let work = || {
        let fails = |seed: &u64| {
            let cloud = CLOUDS[*seed as usize % CLOUDS.len()];
            let failed = std::panic::catch_unwind(|| live_through(cloud, *seed)).is_err();
            println!("seed {seed} on {}: {}", cloud.name, if failed { "FAILED" } else { "ok" });
            failed
        };
        std::iter::from_fn(next).filter(fails).collect::<Vec<_>>()
    };
    let failed: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..AT_ONCE).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

fn a_refused_machine_is_reported_without_retries_and_made_by_the_next_run(cloud: &'static Cloud) {
    let life = Life::new(cloud);
    for fault in [Fault::Quota, Fault::StockOut] {
        life.world.sandbox.set_faults(Faults {
            rate: 1.0,
            kinds: vec![fault],
            ..Faults::default()
        });
        let requests = life.world.requests_during(|| {
            assert_eq!(
                life.start(Job::Create).wait().unwrap().code(),
                Some(1),
                "{}",
                life.output()
            );
        });
        let refused: Vec<_> = requests.iter().filter(|it| it.fault.is_some()).collect();
        assert!(!refused.is_empty());
        for request in &refused {
            let repeats =
                refused.iter().filter(|it| (&it.path, &it.body) == (&request.path, &request.body));
            assert_eq!(repeats.count(), 1, "{} was sent again", request.path);
        }
    }
    assert!(life.attempt(Job::Create, Faults::default()));
    life.verify(Job::Create);
}
on_each_cloud!(a_refused_machine_is_reported_without_retries_and_made_by_the_next_run);

fn a_create_that_meets_what_a_lagging_list_hid_makes_nothing_twice(cloud: &'static Cloud) {
    let life = Life::new(cloud);
    life.slow_down();
    assert!(
        !life.attempt(Job::Create, Faults { freeze_after_writes: Some(8), ..Faults::default() })
    );
    let lagging = Faults { rate: 0.5, kinds: vec![Fault::StaleList], ..Faults::default() };
    assert!(life.attempt(Job::Create, lagging));
    life.verify(Job::Create);
}
on_each_cloud!(a_create_that_meets_what_a_lagging_list_hid_makes_nothing_twice);

#[test]
fn roles_that_someone_else_grants_at_the_same_moment_are_kept() {
    let world = World::new();
    let (kinds, only) = (vec![Fault::PolicyRace], "/my-project:".to_owned());
    world.sandbox.set_faults(Faults { rate: 0.5, seed: 3, kinds, only, ..Faults::default() });
    world.converge(GCE.manifests);
    world.delete();
    let races = world.sandbox.requests().iter().filter(|it| it.fault.is_some()).count();
    let policy = world.sandbox.call("POST", "/v1/projects/my-project:getIamPolicy", json!({})).body;
    assert!(races > 0);
    assert_eq!(policy.to_string().matches("user:colleague").count(), races, "{policy}");
}
