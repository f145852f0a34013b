//! What lies in a local store.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::*;
use crate::{Backups, Error};

pub fn all(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                all(&path)
            } else {
                [(path.clone(), fs::read(path).unwrap())].into()
            }
        })
        .collect()
}

fn plant(folder: &TempDir, key: &str, text: &str) {
    let path = folder.path().join("store").join(key);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[cfg(unix)]
#[tokio::test]
async fn everything_is_readable_only_by_its_owner() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, store) = folder();
    let writer = store.cluster(NAME).unwrap().lock(&by("owner")).await.unwrap();
    writer.save_secrets(&[("ca", b"key")]).await.unwrap();
    writer.save_backup("monday", b"etcd").await.unwrap();
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let modes: Vec<_> =
        all(folder.path()).keys().map(|path| (mode(path), mode(path.parent().unwrap()))).collect();
    assert_eq!(modes, [(0o600, 0o700); 3]);
}

#[tokio::test]
async fn a_name_cannot_leave_its_folder() {
    let (folder, store) = folder();
    let writer = store.cluster(NAME).unwrap().lock(&by("anyone")).await.unwrap();
    for name in [
        "",
        ".",
        "..",
        "../x",
        "a/../../x",
        "/etc",
        "a\\b",
        "a\nb",
        "%2e%2e",
        "_cloudup",
        &"a".repeat(254),
    ] {
        assert!(store.cluster(name).is_err(), "{name}");
        assert!(store.kops_manifests(name).await.is_err(), "{name}");
        assert!(writer.save_backup(name, b"x").await.is_err(), "{name}");
        assert!(writer.cluster().backup(name).await.is_err(), "{name}");
    }
    writer.release().await.unwrap();
    assert!(all(folder.path()).is_empty());
}

#[tokio::test]
async fn a_newer_format_is_left_alone() {
    let (folder, store) = folder();
    plant(
        &folder,
        "_cloudup/a.example/cluster.json",
        r#"{"formatVersion": 2, "revision": "changed"}"#,
    );
    let before = all(folder.path());
    let error = store.cluster(NAME).unwrap().lock(&by("old")).await.err().unwrap();
    assert!(matches!(error.downcast_ref(), Some(Error::NewerFormat { found: 2, .. })), "{error}");
    assert_eq!(all(folder.path()), before);
}

#[tokio::test]
async fn a_damaged_file_is_named_and_never_quoted_or_taken_for_empty() {
    for text in ["", "{", r#"{"formatVersion": 1, "recipients": [], "values": "planted"}"#] {
        let (folder, store) = folder();
        plant(&folder, "_cloudup/a.example/secrets.json", text);
        let error = format!("{:#}", store.cluster(NAME).unwrap().read().await.unwrap_err());
        assert!(error.contains("secrets.json is damaged") && !error.contains("planted"), "{error}");
    }
}

#[tokio::test]
async fn what_a_killed_writer_left_is_cleared_by_the_next() {
    let (folder, store) = folder();
    plant(&folder, "_cloudup/a.example/lock.json", "{\"half");
    plant(&folder, "_cloudup/a.example/.unfinished-abc", "half a secret");
    store.cluster(NAME).unwrap().lock(&by("next")).await.unwrap().release().await.unwrap();
    assert!(all(folder.path()).is_empty());
}

#[tokio::test]
async fn kopss_clusters_are_read_and_never_changed() {
    let (folder, store) = folder();
    plant(&folder, "a.example/config", "cluster");
    plant(&folder, "a.example/instancegroup/nodes", "nodes");
    plant(&folder, "a.example/pki/ssh/public/admin/f00", "ssh-ed25519 AAAA");
    plant(&folder, "unrelated/file", "");
    let before = all(folder.path());

    let writer = store.cluster(NAME).unwrap().lock(&by("anyone")).await.unwrap();
    writer.save_manifests(vec![group("config")], "create").await.unwrap();
    assert_eq!(store.kops_clusters().await.unwrap(), [NAME]);
    let texts: Vec<_> =
        store.kops_manifests(NAME).await.unwrap().into_iter().map(|file| file.text).collect();
    assert_eq!(texts, ["cluster", "nodes"]);
    assert_eq!(store.kops_ssh_keys(NAME).await.unwrap()[0].text, "ssh-ed25519 AAAA");
    writer.remove_cluster(Backups::Remove).await.unwrap();
    writer.release().await.unwrap();
    assert_eq!(all(folder.path()), before);
}

#[test]
fn a_bucket_without_credentials_says_how_to_give_them_and_asks_no_metadata_server() {
    for (url, advice) in [
        ("gs://b", "GOOGLE_APPLICATION_CREDENTIALS"),
        ("s3://b", "S3_ACCESS_KEY_ID"),
        ("linode://b", "S3_ENDPOINT"),
        ("azureblob://a/c", "az login"),
    ] {
        let error = format!("{:#}", Store::open(url.parse().unwrap(), &access(&[])).err().unwrap());
        assert!(error.contains(advice), "{error}");
    }
}
