//! Ctrl-C, a full disk and a closed pipe.

use std::{
    fs::File,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use cloudup_sandbox::{Faults, Timing};

use super::life::{GCE, JOBS, Job, Life};
use crate::harness::{Run, World};

fn interrupt(child: &Child) {
    Run::of(Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id()))).ok();
}

#[track_caller]
fn wait_until(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60));
        sleep(Duration::from_millis(5));
    }
}

#[test]
fn the_first_ctrl_c_finishes_what_is_in_flight_and_starts_nothing_new() {
    let life = Life::new(&GCE);
    let sandbox = &life.world.sandbox;
    let has_made = |kind| sandbox.requests().iter().any(|it| it.write && it.path.ends_with(kind));
    sandbox.set_timing(Timing { scale: 0.2, round_trip: Duration::ZERO });
    sandbox.forget_requests();
    let mut child = life.start(Job::Create);
    wait_until(|| has_made("/networks"));
    interrupt(&child);
    assert_eq!(child.wait().unwrap().code(), Some(1));
    let output = life.output();
    assert!(!has_made("/subnetworks"), "{output}");
    let (_, afterwards) = output.split_once("Stopping").unwrap();
    assert!(afterwards.contains("gce.Network/"), "{output}");

    sandbox.set_timing(Timing::FAST);
    assert!(life.attempt(Job::Create, Faults::default()));
    life.verify(Job::Create);
}

#[test]
fn the_second_ctrl_c_exits_while_the_cloud_says_nothing() {
    let life = Life::new(&GCE);
    life.world.sandbox.set_faults(Faults { freeze_after_writes: Some(3), ..Faults::default() });
    let mut child = life.start(Job::Create);
    World::block_on(life.world.sandbox.frozen());
    interrupt(&child);
    wait_until(|| life.output().contains("Waiting for "));
    assert!(child.try_wait().unwrap().is_none());
    interrupt(&child);
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert!(life.attempt(Job::Create, Faults::default()));
    life.verify(Job::Create);
}

/// A limit on the size of files stops each of the store's writes part of the way through: with an
/// error, or by killing the program.
#[test]
fn a_full_disk_corrupts_nothing() {
    for signal in ["trap '' XFSZ;", ""] {
        let life = Life::new(&GCE);
        for job in [Job::Create, Job::Change] {
            let cloudup = life.command(job);
            let succeeds_within = |blocks: u32| {
                let script = format!("{signal} ulimit -c 0; ulimit -f {blocks}; exec \"$@\"");
                let mut limited = life.world.program("sh");
                limited.args(["-c", &script, "sh"]).arg(cloudup.get_program());
                let run = Run::of(limited.args(cloudup.get_args()));
                let is_explained = run.status == Some(1) && run.stderr.contains("File too large");
                assert!(run.status == Some(0) || signal.is_empty() || is_explained, "{run}");
                life.world.run("get clusters").ok();
                run.status == Some(0)
            };
            assert!(!succeeds_within(0));
            assert!([2, 8, 1024].into_iter().any(succeeds_within));
            life.verify(job);
        }
    }
}

#[test]
fn jobs_finish_when_nobody_reads_their_output() {
    let life = Life::new(&GCE);
    for job in JOBS {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = life.command(job);
        command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert!(command.status().unwrap().success(), "{job:?}");
        life.verify(job);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_plan_that_cannot_be_shown_is_not_applied() {
    let world = World::new();
    let before = world.dump();
    world.write("cluster.yaml", GCE.manifests);
    let mut command = world.command("update cluster -f cluster.yaml --yes");
    Run::of(command.stdout(File::create("/dev/full").unwrap())).fails("No space left");
    assert_eq!(world.dump(), before);
}
