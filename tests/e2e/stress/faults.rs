//! Faults that need more than trying again.

use cloudup_sandbox::{Fault, Faults};
use serde_json::json;

use super::life::{AZURE, Cloud, GCE, Job, Life, on_each_cloud};
use crate::harness::World;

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

#[test]
fn an_azure_write_that_failed_after_it_showed_is_made_again() {
    let mut failed = Vec::new();
    for seed in 0..3 {
        let life = Life::new(&AZURE);
        let (kinds, only) = (vec![Fault::FailedOperation], "/networkInterfaces/".to_owned());
        assert!(
            life.attempt(Job::Create, Faults { rate: 0.5, seed, kinds, only, ..Faults::default() })
        );
        life.verify(Job::Create);
        failed.extend(life.world.sandbox.requests().into_iter().filter(|it| it.fault.is_some()));
    }
    // The write that a machine's step makes, and skips if the interface seems to have the setting.
    assert!(failed.iter().any(|it| it.body["properties"]["enableAcceleratedNetworking"] == true));
}

#[test]
fn a_growth_that_fails_after_its_roll_was_killed_is_repaired_by_the_next_roll() {
    let life = Life::new(&AZURE);
    assert!([Job::Create, Job::Change].into_iter().all(|job| life.attempt(job, Faults::default())));
    let (kinds, only) = (vec![Fault::FailedOperation], "PATCH ".to_owned());
    let failing = Faults { rate: 1.0, kinds, only, freeze_after_writes: Some(1), seed: 0 };
    while life.world.sandbox.requests().iter().all(|it| it.fault.is_none()) {
        assert!(!life.attempt(Job::Roll, failing.clone()));
    }
    assert!(life.attempt(Job::Roll, Faults::default()));
    life.verify(Job::Roll);
}
