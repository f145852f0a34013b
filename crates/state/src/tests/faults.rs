//! Runs that stop at each of their writes in turn.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::Result;
use object_store::ObjectStoreExt;

use super::*;
use crate::{Backups, Cluster};

async fn first_run(cluster: &Cluster) -> Result<()> {
    let writer = cluster.lock(&by("first")).await?;
    writer.save_manifests(vec![group("a")], "create").await?;
    writer.release().await
}

async fn change(cluster: &Cluster) -> Result<()> {
    let writer = cluster.lock(&by("second")).await?;
    writer.save_manifests(vec![group("a"), group("b")], "grow").await?;
    writer.save_ledger(&"ledger").await?;
    writer.save_secrets(&[("key", b"1")]).await?;
    writer.save_backup("monday", b"etcd").await?;
    writer.mark_applied().await?;
    writer.release().await
}

async fn remove(cluster: &Cluster) -> Result<()> {
    let writer = cluster.lock(&by("third")).await?;
    writer.remove_cluster(Backups::Remove).await?;
    writer.release().await
}

async fn assert_changed(cluster: &Cluster) {
    let history = cluster.history().await.unwrap();
    let summary: Vec<_> =
        history.iter().map(|r| (r.number, r.manifests.len(), r.applied.is_some())).collect();
    assert_eq!(summary, [(1, 1, false), (2, 2, true)]);
    let state = cluster.read().await.unwrap();
    assert_eq!(state.ledger::<String>().unwrap().unwrap(), "ledger");
    assert!(state.secrets.contains("key"));
    assert_eq!(cluster.backup("monday").await.unwrap().unwrap(), b"etcd");
}

/// A bucket with one cluster, seen through a sound connection and through one that stops.
struct Trial {
    memory: Arc<InMemory>,
    sound: Cluster,
    stopping: Cluster,
    faults: Arc<faulty::Faults>,
}

impl Trial {
    fn stopping_at(write: usize) -> Self {
        let memory = Arc::new(InMemory::new());
        let (objects, faults) = faulty::over(&memory);
        faults.stop_at.store(write, SeqCst);
        let (sound, stopping) = (bucket_on(memory.clone()), bucket_on(objects));
        Self {
            memory,
            sound: sound.cluster(NAME).unwrap(),
            stopping: stopping.cluster(NAME).unwrap(),
            faults,
        }
    }

    async fn with_cluster(self) -> Self {
        first_run(&self.sound).await.unwrap();
        change(&self.sound).await.unwrap();
        self
    }

    /// Stands in for the minute that the dead run's lease takes to end.
    async fn expire_lock(&self) {
        tokio::time::sleep(Duration::from_millis(1)).await;
        self.memory.delete(&format!("team/_cloudup/{NAME}/lock.json").into()).await.unwrap();
    }
}

/// Tries each write in turn, until a run has none left to stop at.
async fn at_every_write(at_least: usize, trial: impl AsyncFn(Trial) -> Trial) {
    let mut write = 1;
    while trial(Trial::stopping_at(write)).await.faults.stopped() {
        write += 1;
    }
    assert!(write > at_least, "only {write} writes");
}

#[tokio::test]
async fn a_change_stopped_at_any_write_is_finished_by_the_next_run() {
    at_every_write(10, async |trial| {
        first_run(&trial.sound).await.unwrap();
        assert_eq!(change(&trial.stopping).await.is_err(), trial.faults.stopped());
        trial.expire_lock().await;
        assert!(trial.sound.read().await.unwrap().exists());
        change(&trial.sound).await.unwrap();
        assert_changed(&trial.sound).await;
        trial
    })
    .await;
}

#[tokio::test]
async fn a_removal_stopped_at_any_write_leaves_the_cluster_listed_or_wholly_gone() {
    at_every_write(8, async |trial| {
        let trial = trial.with_cluster().await;
        let _ = remove(&trial.stopping).await;
        trial.expire_lock().await;
        if trial.sound.read().await.unwrap().exists() {
            remove(&trial.sound).await.unwrap();
        }
        assert!(trial.memory.list_with_delimiter(None).await.unwrap().common_prefixes.is_empty());
        trial
    })
    .await;
}

async fn finish_move(from: &Cluster, to: &Cluster) {
    let live = async |cluster: &Cluster| cluster.read().await.is_ok_and(|state| state.exists());
    assert!(!(live(from).await && live(to).await), "the cluster is live in both stores");
    from.move_to(to.store(), &by("mover")).await.unwrap();
    assert_changed(to).await;
    let error = from.read().await.unwrap_err().to_string();
    assert!(error.contains(&format!("was moved to {}", to.store().location())), "{error}");
    assert!(from.store().clusters().await.unwrap().is_empty());
    assert!(from.files().await.unwrap().secrets.version.is_none());
}

#[tokio::test]
async fn a_move_whose_source_stops_at_any_write_is_finished_by_the_next_run() {
    at_every_write(8, async |trial| {
        let (trial, (_folder, target)) = (trial.with_cluster().await, folder());
        let _ = trial.stopping.move_to(&target, &by("mover")).await;
        trial.expire_lock().await;
        finish_move(&trial.sound, &target.cluster(NAME).unwrap()).await;
        trial
    })
    .await;
}

#[tokio::test]
async fn a_move_whose_target_stops_at_any_write_is_finished_by_the_next_run() {
    at_every_write(8, async |trial| {
        let (_folder, source) = folder();
        let source = source.cluster(NAME).unwrap();
        first_run(&source).await.unwrap();
        change(&source).await.unwrap();
        let _ = source.move_to(trial.stopping.store(), &by("mover")).await;
        trial.expire_lock().await;
        finish_move(&source, &trial.sound).await;
        trial
    })
    .await;
}

#[tokio::test]
async fn a_move_never_overwrites_a_cluster_and_can_be_reversed() {
    let trial = Trial::stopping_at(0).with_cluster().await;
    let (_folder, other) = folder();
    let namesake = other.cluster(NAME).unwrap();
    first_run(&namesake).await.unwrap();
    let error = trial.sound.move_to(&other, &by("mover")).await.unwrap_err();
    assert!(error.to_string().contains("already has a cluster"), "{error}");
    assert_changed(&trial.sound).await;

    remove(&namesake).await.unwrap();
    finish_move(&trial.sound, &namesake).await;
    finish_move(&namesake, &trial.sound).await;
}

#[tokio::test]
async fn a_conditional_write_whose_reply_is_lost_still_counts() {
    let trial = Trial::stopping_at(0);
    trial.faults.lose_replies.store(true, SeqCst);
    first_run(&trial.stopping).await.unwrap();
    change(&trial.stopping).await.unwrap();
    assert_changed(&trial.sound).await;
}

#[tokio::test]
async fn a_preview_is_two_reads_and_no_write() {
    let trial = Trial::stopping_at(0).with_cluster().await;
    trial.stopping.read().await.unwrap();
    assert_eq!((trial.faults.reads.load(SeqCst), trial.faults.writes.load(SeqCst)), (2, 0));
}
