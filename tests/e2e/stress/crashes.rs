//! `kill -9`, at a moment when the cloud has taken a write and not yet answered it.

use cloudup_sandbox::Faults;

use super::life::{Cloud, JOBS, Life, on_each_cloud};

/// Each run gets one write in before it is killed, so every write is some run's last.
fn a_job_killed_at_each_write_in_turn_ends_as_if_undisturbed(cloud: &'static Cloud) {
    let life = Life::new(cloud);
    for job in JOBS {
        let (mut writes, mut kills) = (1, 0);
        loop {
            let before = life.census();
            if life.attempt(job, Faults { freeze_after_writes: Some(writes), ..Faults::default() })
            {
                break;
            }
            // A run may begin by repeating a write that changes nothing.
            writes = if life.census() == before { writes + 1 } else { 1 };
            kills += 1;
            assert!(kills < 200, "{job:?} gets nowhere:\n{}", life.output());
        }
        assert!(kills > 2, "{job:?} made only {kills} writes");
        life.verify(job);
    }
}
on_each_cloud!(a_job_killed_at_each_write_in_turn_ends_as_if_undisturbed);

/// One life for each write, in which a single run must finish what the killed one began.
fn long_run_of_one_kill_at_each_write(cloud: &'static Cloud) {
    for writes in 1.. {
        let life = Life::new(cloud);
        life.slow_down();
        let ended = JOBS.map(|job| {
            let faults = Faults { freeze_after_writes: Some(writes), ..Faults::default() };
            let ended = life.attempt(job, faults);
            assert!(ended || life.attempt(job, Faults::default()));
            life.verify(job);
            ended
        });
        if ended == [true; 4] {
            println!("{}: killed at each of {} writes", cloud.name, writes - 1);
            return;
        }
    }
}
on_each_cloud!(
    #[ignore = "takes minutes"]
    long_run_of_one_kill_at_each_write
);
