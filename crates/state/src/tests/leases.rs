use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use object_store::ObjectStoreExt;

use super::*;
use crate::Error;

fn is_lost<T>(outcome: anyhow::Result<T>) -> bool {
    outcome.is_err_and(|error| matches!(error.downcast_ref(), Some(Error::LockLost)))
}

#[tokio::test(start_paused = true)]
async fn a_lease_is_renewed_for_as_long_as_the_run_lasts() {
    let writer = bucket().cluster(NAME).unwrap().lock(&by("slow")).await.unwrap();
    tokio::time::sleep(Duration::from_secs(3600)).await;
    assert!(!writer.lost().is_cancelled());
    writer.save_ledger(&1).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_holder_rides_out_a_short_outage_and_stops_before_its_lease_ends_in_a_long_one() {
    let (objects, faults) = faulty::over(&Arc::default());
    let writer = bucket_on(objects).cluster(NAME).unwrap().lock(&by("cut off")).await.unwrap();
    for (seconds, stop_at, lost) in [(25, 1, false), (60, 0, false), (45, 1, true), (60, 0, true)] {
        faults.stop_at.store(stop_at, SeqCst);
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        assert_eq!(writer.lost().is_cancelled(), lost);
    }
    assert!(is_lost(writer.save_ledger(&1).await));
    assert!(is_lost(writer.save_backup("late", b"").await));
}

#[tokio::test]
async fn a_dead_holders_lock_frees_itself() {
    let memory = Arc::default();
    let (objects, faults) = faulty::over(&memory);
    let brief = LockOptions { lease: Duration::from_millis(600), ..by("dead") };
    let dead = bucket_on(objects).cluster(NAME).unwrap().lock(&brief).await.unwrap();
    faults.stop_at.store(1, SeqCst);
    let patient = LockOptions { timeout: Duration::from_secs(60), ..by("next") };
    bucket_on(memory).cluster(NAME).unwrap().lock(&patient).await.unwrap();
    faults.stop_at.store(0, SeqCst);
    assert!(is_lost(dead.save_ledger(&1).await));
}

#[tokio::test(start_paused = true)]
async fn a_holder_whose_lock_was_broken_overwrites_nothing() {
    let memory = Arc::new(InMemory::new());
    let cluster = bucket_on(memory.clone()).cluster(NAME).unwrap();
    let old = cluster.lock(&by("old")).await.unwrap();
    memory.delete(&format!("team/_cloudup/{NAME}/lock.json").into()).await.unwrap();
    let new = cluster.lock(&by("new")).await.unwrap();
    new.save_ledger(&"new").await.unwrap();

    assert!(is_lost(old.save_ledger(&"old").await));
    tokio::time::timeout(Duration::from_secs(11), old.lost().cancelled()).await.unwrap();
    assert!(is_lost(old.release().await));
    assert!(cluster.lock(&by("third")).await.err().unwrap().to_string().contains("locked by new"));
    assert_eq!(cluster.read().await.unwrap().ledger::<String>().unwrap().unwrap(), "new");
}

#[tokio::test]
async fn a_store_that_gets_conditions_wrong_is_detected() {
    for fault in 0..3 {
        let memory = Arc::default();
        let (objects, faults) = faulty::over(&memory);
        [&faults.ignore_if_absent, &faults.ignore_if_match, &faults.refuse_if_match][fault]
            .store(true, SeqCst);
        let error =
            bucket_on(objects).cluster(NAME).unwrap().lock(&by("anyone")).await.err().unwrap();
        assert!(matches!(error.downcast_ref(), Some(Error::NoConditionalWrites)), "{error}");
        assert!(memory.list_with_delimiter(None).await.unwrap().common_prefixes.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn waiting_for_the_lock_ends_at_the_timeout() {
    let cluster = bucket().cluster(NAME).unwrap();
    let _held = cluster.lock(&by("first\x1b[2J")).await.unwrap();
    let started = tokio::time::Instant::now();
    let error = cluster
        .lock(&LockOptions { timeout: Duration::from_secs(30), ..by("second") })
        .await
        .err()
        .unwrap();
    assert_eq!(started.elapsed().as_secs(), 30);
    assert!(error.to_string().contains(r"locked by first\u{1b}[2J"), "{error}");
}
