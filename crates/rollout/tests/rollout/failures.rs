//! Rolls that meet trouble.

use std::time::Duration;

use cloudup_rollout::{Amount::*, Strategy};
use tokio::time::sleep;

use crate::simulation::Simulation;

fn names(pool: &Simulation) -> Vec<String> {
    pool.state().machines.iter().map(|machine| machine.name.clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_surge_machine_that_never_joins_is_named_and_taken_back() {
    let pool = Simulation::new(&[2, 1], Count(3), Count(2));
    pool.state().new_machines_fail = true;
    let error = pool.roll().await.unwrap_err().to_string();
    assert_eq!(error, "after 900s, m4 has not joined");
    assert_eq!(names(&pool), ["m1", "m2", "m3"]);
    assert_eq!(pool.state().fewest_serving, 3);
    assert!(pool.state().saved.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_surge_machine_that_never_appears_is_no_longer_asked_for() {
    let pool = Simulation::new(&[2], Count(1), Count(0));
    pool.state().is_out_of_stock = true;
    let error = pool.roll().await.unwrap_err().to_string();
    assert_eq!(error, "after 900s, a new machine has not appeared in z0");
    assert_eq!(names(&pool), ["m1", "m2"]);
    assert_eq!(pool.state().owed["z0"], 0);
}

#[tokio::test(start_paused = true)]
async fn a_rerun_after_a_failed_first_machine_takes_down_no_other() {
    let pool = Simulation::new(&[4], Count(0), Count(3));
    pool.state().new_machines_fail = true;
    pool.roll().await.unwrap_err();
    pool.roll().await.unwrap_err();
    assert_eq!(pool.state().removed.len(), 1);
    assert_eq!(pool.state().fewest_serving, 3);
}

#[tokio::test(start_paused = true)]
async fn a_failed_drain_keeps_the_machine_and_lifts_the_cordon() {
    let pool = Simulation::new(&[2], Count(1), Count(0));
    pool.state().undrainable = Some("m2".into());
    let error = format!("{:#}", pool.roll().await.unwrap_err());
    assert_eq!(error, "cannot drain m2: a budget allows no eviction");
    assert_eq!(names(&pool), ["m1", "m2"]);
    assert_eq!(pool.state().serving(), 2);
}

#[tokio::test(start_paused = true)]
async fn broken_machines_are_replaced_first() {
    let pool = Simulation::new(&[3, 3], Count(1), Count(0));
    pool.state().machines[1].ready_at = None;
    pool.roll().await.unwrap();
    assert_eq!(pool.state().removed[0], "m2");
}

#[tokio::test(start_paused = true)]
async fn machines_that_all_look_broken_are_not_all_taken_at_once() {
    let pool = Simulation::new(&[3, 3], Count(2), Count(2));
    pool.state().machines.iter_mut().for_each(|machine| machine.ready_at = None);
    pool.state().new_machines_fail = true;
    pool.roll().await.unwrap_err();
    assert_eq!(pool.state().removed.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn no_member_goes_while_the_rest_are_short_of_a_majority() {
    let mut pool = Simulation::new(&[1, 1, 1], Count(0), Count(1));
    pool.policy.strategy = Strategy::Quorum;
    pool.state().machines.iter_mut().skip(1).for_each(|machine| machine.ready_at = None);
    pool.roll().await.unwrap_err();
    assert!(pool.state().removed.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_drained_member_stays_if_another_has_failed_meanwhile() {
    let mut pool = Simulation::new(&[1, 1, 1], Count(0), Count(1));
    pool.policy.strategy = Strategy::Quorum;
    let failure = async {
        sleep(Duration::from_secs(10)).await;
        let mut state = pool.state();
        let other = state.machines.iter_mut().find(|machine| !machine.cordoned).unwrap();
        other.ready_at = None;
        other.name.clone()
    };
    let (outcome, failed) = tokio::join!(pool.roll(), failure);
    outcome.unwrap();
    assert_eq!(pool.state().removed[0], failed);
}

#[tokio::test(start_paused = true)]
async fn what_an_autoscaler_adds_during_a_roll_stays() {
    let pool = Simulation::new(&[2, 2], Count(1), Count(0));
    let autoscaler = async {
        sleep(Duration::from_secs(250)).await;
        (0..3).for_each(|_| pool.state().add("z1"));
    };
    tokio::join!(pool.roll(), autoscaler).0.unwrap();
    let state = pool.state();
    assert_eq!((state.count("z0"), state.count("z1")), (2, 5));
}

#[tokio::test(start_paused = true)]
async fn what_an_autoscaler_removes_during_a_roll_comes_back_only_up_to_the_minimum() {
    for (minimum, expected) in [(1, 2), (3, 3)] {
        let mut pool = Simulation::new(&[4], Count(1), Count(0));
        pool.policy.bounds = minimum..=9;
        let autoscaler = async {
            sleep(Duration::from_secs(60)).await;
            pool.state().machines.drain(..2);
        };
        tokio::join!(pool.roll(), autoscaler).0.unwrap();
        assert_eq!(pool.state().count("z0"), expected);
    }
}

#[test]
fn percentages_round_up_for_surge_and_down_for_unavailable() {
    let budget = |surge, unavailable| {
        crate::simulation::on_paused_clock(async {
            Simulation::new(&[], surge, unavailable).policy.budget(10)
        })
    };
    assert_eq!(budget(Percent(25), Percent(25)), (3, 2));
    assert_eq!(budget(Percent(0), Percent(5)), (0, 1));
}
