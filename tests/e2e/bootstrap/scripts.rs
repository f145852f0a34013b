//! Functions of the machines' script that need no machine.

use std::fs;

use jiff::{Timestamp, ToSpan};

use crate::harness::{Run, World, project};

fn run(world: &World, part: &str, script: &str) -> Run {
    let part = project("models/src/bootstrap/scripts").join(part);
    let script = format!(
        "set -euo pipefail; fail() {{ echo \"$*\" >&2; exit 1; }}; source \"$0\"; {script}"
    );
    Run::of(world.bare("bash").args(["-c", &script]).arg(part))
}

#[test]
fn a_download_comes_from_the_mirror_and_must_match_its_digest() {
    let world = World::new();
    world.write("mirror/release/kubelet", "program");
    let download = |digests: String| {
        world.write("mirror/release/sums", digests);
        let url = "https://upstream.invalid/release";
        run(
            &world,
            "install.sh",
            &format!("FILE_REPOSITORY=file://$PWD/mirror/; download {url}/kubelet {url}/sums"),
        )
    };
    let (right, wrong) = (cloudup_engine::digest("program"), cloudup_engine::digest("other"));
    download(right.clone()).ok();
    download(format!("{wrong}  kubeadm\n{right}  kubelet\n")).ok();
    download(wrong).fails("does not match its digest");
    download(format!("{right}  kubeadm\n")).fails("does not match its digest");
}

#[test]
fn etcdutl_comes_from_the_release_that_the_images_etcdctl_belongs_to() {
    let world = World::new();
    world.write("etcdctl", "#!/bin/sh\nprintf 'etcdctl version: 3.5.21\\nAPI version: 3.5\\n'\n");
    let (release, name) = ("etcd-io/etcd/releases/download/v3.5.21", "etcd-v3.5.21-linux-arm64");
    world.write(&format!("{release}/{name}/etcdutl"), "program");
    let script = format!(
        "(cd {release}; tar -czf {name}.tar.gz {name}; sha256sum *.gz >SHA256SUMS); chmod +x etcdctl
         source \"${{0%/*}}/install.sh\"; dpkg() {{ echo arm64; }}; FILE_REPOSITORY=file://$PWD; download_etcdutl"
    );
    run(&world, "member.sh", &script).ok();
    assert_eq!(fs::read_to_string(world.path("etcdutl")).unwrap(), "program");
}

#[test]
fn snapshots_are_thinned_and_expire_but_the_newest_always_stays() {
    let kept = |hours_ago: &[i64], disk_use: u32| {
        let (world, now) = (World::new(), Timestamp::now());
        let name =
            |hours: &i64| format!("kept/{}.db", (now - hours.hours()).strftime("%FT%H%M%SZ"));
        hours_ago.iter().for_each(|hours| drop(world.write(&name(hours), "")));
        let script = format!(
            "snapshots=kept RETENTION_DAYS=7; df() {{ echo {disk_use}%; }}; prune_snapshots"
        );
        run(&world, "snapshots.sh", &script).ok();
        let exists = |hours: &&i64| fs::exists(world.path(&name(hours))).unwrap();
        hours_ago.iter().filter(exists).copied().collect::<Vec<_>>()
    };
    assert_eq!(kept(&[1, 2, 3, 100, 200], 10), [1, 2, 3, 100]);
    assert!(kept(&[1, 100, 101, 102, 103], 10).len() <= 3, "one for each older day");
    assert_eq!(kept(&[300, 400], 10), [300]);
    assert_eq!(kept(&[1, 2, 3], 80), [1]);
}
