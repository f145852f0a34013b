//! What every kind of store must do.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use secrecy::ExposeSecret;

use super::*;
use crate::Backups;

async fn keeps_what_was_saved(store: &Store) {
    let cluster = store.cluster("kept.example").unwrap();
    assert!(!cluster.read().await.unwrap().exists());
    let writer = cluster.lock(&by("first")).await.unwrap();
    assert_eq!(writer.save_manifests(vec![group("b"), group("a")], "create").await.unwrap(), 1);
    assert_eq!(writer.save_manifests(vec![group("a"), group("b")], "again").await.unwrap(), 1);
    writer.mark_applied().await.unwrap();
    writer.save_ledger(&vec![7]).await.unwrap();
    writer.save_secrets(&[("ca/key", b"\xff\x00key")]).await.unwrap();
    writer.save_backup("monday.db", b"etcd").await.unwrap();
    writer.save_manifests(vec![group("a")], "shrink").await.unwrap();
    writer.release().await.unwrap();

    let state = cluster.read().await.unwrap();
    assert_eq!(state.manifests(), [group("a")]);
    assert_eq!(state.ledger::<Vec<u8>>().unwrap(), Some(vec![7]));
    assert_eq!(state.secrets.get("ca/key").unwrap().unwrap().expose_secret(), b"\xff\x00key");
    let history = cluster.history().await.unwrap();
    let summary: Vec<_> =
        history.iter().map(|r| (r.number, r.reason.as_str(), r.applied.is_some())).collect();
    assert_eq!(summary, [(1, "create", true), (2, "shrink", false)]);
    assert_eq!(cluster.revision(1).await.unwrap().unwrap().manifests.len(), 2);
    assert_eq!(cluster.revision(3).await.unwrap(), None);
    assert_eq!(store.clusters().await.unwrap(), ["kept.example"]);

    let writer = cluster.lock(&by("first")).await.unwrap();
    writer.remove_cluster(Backups::Keep).await.unwrap();
    assert_eq!(cluster.backup("monday.db").await.unwrap().unwrap(), b"etcd");
    assert!(store.clusters().await.unwrap().is_empty());
    writer.remove_cluster(Backups::Remove).await.unwrap();
    writer.release().await.unwrap();
    assert!(store.backend.list(crate::layout::ROOT).await.unwrap().folders.is_empty());
}

async fn tells_a_second_writer_who_holds_the_lock(store: &Store) {
    let cluster = store.cluster("held.example").unwrap();
    let first = cluster.lock(&by("pipeline")).await.unwrap();
    let error = cluster.lock(&by("engineer")).await.err().unwrap().to_string();
    assert!(error.contains("locked by pipeline, running `update cluster` since 20"), "{error}");
    cluster.read().await.unwrap();
    first.release().await.unwrap();
    cluster.lock(&by("engineer")).await.unwrap().release().await.unwrap();
}

async fn loses_none_of_twenty_writers(store: &Store) {
    let cluster = store.cluster("busy.example").unwrap();
    let holders = Arc::new(AtomicUsize::new(0));
    let writers = (0..20).map(|n| {
        let (cluster, holders) = (cluster.clone(), holders.clone());
        tokio::spawn(async move {
            let options =
                LockOptions { timeout: Duration::from_secs(120), ..by(&format!("writer-{n}")) };
            let writer = cluster.lock(&options).await.unwrap();
            assert_eq!(holders.fetch_add(1, Ordering::SeqCst), 0);
            let mut manifests = writer.state().await.manifests().to_vec();
            manifests.push(group(&format!("group-{n}")));
            tokio::time::sleep(Duration::from_millis(2)).await;
            writer.save_manifests(manifests, "add").await.unwrap();
            holders.fetch_sub(1, Ordering::SeqCst);
            writer.release().await.unwrap();
        })
    });
    futures::future::try_join_all(writers).await.unwrap();
    let sizes: Vec<_> =
        cluster.history().await.unwrap().iter().map(|revision| revision.manifests.len()).collect();
    assert_eq!(sizes, (1..=20).collect::<Vec<_>>());
}

async fn check(store: &Store) {
    keeps_what_was_saved(store).await;
    tells_a_second_writer_who_holds_the_lock(store).await;
    loses_none_of_twenty_writers(store).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_folder_keeps_the_contract() {
    check(&folder().1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bucket_keeps_the_contract() {
    check(&bucket()).await;
}

#[tokio::test]
async fn reading_creates_nothing() {
    let (folder, store) = folder();
    let cluster = store.cluster(NAME).unwrap();
    cluster.read().await.unwrap();
    cluster.history().await.unwrap();
    cluster.backups().await.unwrap();
    store.clusters().await.unwrap();
    store.kops_clusters().await.unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
