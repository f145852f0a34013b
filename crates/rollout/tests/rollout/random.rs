//! Random sizes, zones, budgets, broken machines and crash points.

use std::time::Duration;

use cloudup_rollout::{Amount, Strategy as Rolling};
use proptest::{collection::vec, prelude::*};
use tokio::time::timeout;

use crate::simulation::{Simulation, on_paused_clock};

const A_DAY: Duration = Duration::from_secs(86_400);

fn amount() -> impl Strategy<Value = Amount> {
    prop_oneof![(0..4u32).prop_map(Amount::Count), (0..=100u32).prop_map(Amount::Percent)]
}

/// Milliseconds that each killed run lasts. The short ones end between a write and its reply.
fn crashes() -> impl Strategy<Value = Vec<u64>> {
    vec(prop_oneof![0..1_500u64, 0..400_000u64], 0..6)
}

async fn roll_through(pool: &Simulation, crashes: &[u64]) {
    for millis in crashes {
        if let Ok(finished) = timeout(Duration::from_millis(*millis), pool.roll()).await {
            finished.unwrap();
        }
    }
    timeout(A_DAY, pool.roll()).await.unwrap().unwrap();
}

fn assert_rolled_within_budget(pool: &Simulation, sizes: &[u32], serving_before: usize) {
    let size: u32 = sizes.iter().sum();
    let (surge, unavailable) = pool.policy.budget(size);
    let state = pool.state();
    assert!(state.most_machines <= (size + surge) as usize, "{} machines", state.most_machines);
    let floor = serving_before.min(size.saturating_sub(unavailable) as usize);
    assert!(state.fewest_serving >= floor, "{} serving", state.fewest_serving);
    assert!(state.most_unproven <= 1, "{} machines before one worked", state.most_unproven);
    assert_eq!(state.sizes.keys().map(|zone| state.count(zone)).collect::<Vec<_>>(), sizes);
    assert_eq!(state.serving(), size as usize);
    assert!(state.machines.iter().all(|machine| !machine.stale));
    assert!(state.saved.is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_roll_keeps_its_budget_and_replaces_each_machine_once(
        sizes in vec(0..6u32, 1..4),
        surge in amount(),
        unavailable in amount(),
        broken in vec(0..15usize, 0..3),
        crashes in crashes(),
    ) {
        on_paused_clock(async {
            let pool = Simulation::new(&sizes, surge, unavailable);
            for at in broken {
                pool.state().machines.get_mut(at).into_iter().for_each(|it| it.ready_at = None);
            }
            let serving = pool.state().serving();
            roll_through(&pool, &crashes).await;
            assert_rolled_within_budget(&pool, &sizes, serving);
            assert_eq!(pool.state().made, 2 * sizes.iter().sum::<u32>() as usize);
        });
    }

    #[test]
    fn an_in_place_roll_keeps_its_budget_and_its_machines(
        sizes in vec(0..6u32, 1..4),
        unavailable in amount(),
        crashes in crashes(),
    ) {
        on_paused_clock(async {
            let mut pool = Simulation::new(&sizes, Amount::Count(1), unavailable);
            pool.policy.strategy = Rolling::InPlace;
            let serving = pool.state().serving();
            roll_through(&pool, &crashes).await;
            assert_rolled_within_budget(&pool, &sizes, serving);
            assert_eq!(pool.state().made, serving);
        });
    }

    #[test]
    fn voting_members_go_one_at_a_time_whatever_the_budget(
        members in prop_oneof![Just(1usize), Just(3), Just(5)],
        budget in amount(),
        crashes in crashes(),
    ) {
        on_paused_clock(async {
            let sizes = vec![1; members];
            let mut pool = Simulation::new(&sizes, budget, budget);
            pool.policy.strategy = Rolling::Quorum;
            roll_through(&pool, &crashes).await;
            assert_rolled_within_budget(&pool, &sizes, members);
            assert_eq!(pool.state().fewest_serving, members - 1);
        });
    }
}
