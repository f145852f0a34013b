//! An API that fails.

use cloudup_sandbox::{Fault, Faults};

use super::*;
use crate::harness::example;

fn census(world: &World) -> Vec<(String, usize)> {
    let tables = world.dump()["linode"].as_object().unwrap().clone();
    tables.into_iter().map(|(name, rows)| (name, rows.as_array().unwrap().len())).collect()
}

#[test]
fn with_a_fifth_of_requests_failing_the_count_is_exact() {
    let manifests = with_key(&example("linode.yaml"));
    let calm = World::new();
    calm.converge(&manifests);
    std::thread::scope(|scope| {
        for seed in 0..3 {
            let (manifests, calm) = (&manifests, &calm);
            scope.spawn(move || {
                let world = World::new();
                world.sandbox.set_faults(Faults { rate: 0.2, seed, ..Faults::default() });
                world.converge(manifests);
                assert_eq!(census(&world), census(calm), "seed {seed}");
                world.delete();
                assert_empty(&world);
            });
        }
    });
}

#[test]
fn after_a_lost_reply_nothing_is_sent_again() {
    let world = World::new();
    let (kinds, only) = (vec![Fault::LostReply], "POST".to_owned());
    world.sandbox.set_faults(Faults { rate: 1.0, kinds, only, ..Faults::default() });
    let requests = world.requests_during(|| world.converge(&with_key(CLUSTER)));
    let creates =
        requests.iter().filter(|it| it.method == "POST" && it.path.ends_with("/instances"));
    assert_eq!(
        (creates.count(), all(&world, "instances").len(), all(&world, "sshKeys").len()),
        (3, 3, 1)
    );
    let requests = world.requests_during(|| world.converge(&nodes_with("linode: {backups: true}")));
    assert_eq!(requests.iter().filter(|it| it.path.ends_with("/enable")).count(), 2);
}

#[test]
fn an_account_limit_is_reported_in_linodes_words_and_a_rerun_resumes() {
    let world = World::new();
    world.sandbox.set_faults(Faults { rate: 1.0, kinds: vec![Fault::Quota], ..Faults::default() });
    let requests =
        world.requests_during(|| world.update(CLUSTER, "--yes").fails("Account Limit reached"));
    assert_eq!(requests.iter().filter(|request| request.status == 400).count(), 3);
    world.sandbox.set_faults(Faults::default());
    assert!(!world.converge(CLUSTER).actions().contains(&"create linode.VPC".to_owned()));
}
