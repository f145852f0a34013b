//! `cloudup sandbox serve`, used as its help says.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use crate::harness::{Run, World, example};

struct Served<'a> {
    world: &'a World,
    child: Child,
}

impl<'a> Served<'a> {
    fn start(world: &'a World, flags: &str) -> Self {
        let mut command = world.bare(env!("CARGO_BIN_EXE_cloudup"));
        command.args(["sandbox", "serve"]).args(flags.split_whitespace());
        command.env("TMPDIR", world.path("")).stderr(Stdio::piped());
        command.stdout(std::fs::File::create(world.path("sandbox.env")).unwrap());
        let mut child = command.spawn().unwrap();
        let ready = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        assert!(ready.contains("http://127.0.0.1:"), "{ready}");
        Self { world, child }
    }

    fn run(&self, arguments: &str) -> Run {
        let mut shell = self.world.bare("sh");
        shell.args(["-c", ". ./sandbox.env; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_cloudup")]);
        shell.env("KOPS_STATE_STORE", self.world.path("real"));
        Run::of(shell.args(arguments.split_whitespace()))
    }
}

impl Drop for Served<'_> {
    fn drop(&mut self) {
        Run::of(Command::new("sh").arg("-c").arg(format!("kill {}", self.child.id())));
        self.child.wait().unwrap();
    }
}

#[test]
fn the_printed_variables_are_enough_and_keep_clusters_out_of_a_real_store() {
    let world = World::new();
    world.write("cluster.yaml", example("multi-cloud.yaml"));
    let served = Served::start(&world, "--fault-rate 0.05 --seed 7 --request-log requests");
    served.run("update cluster -f cluster.yaml --yes").ok();
    served.run("update cluster demo.k8s.local --detailed-exitcode").ok();
    assert!(!world.path("real").exists());
    assert!(std::fs::read_to_string(world.path("requests")).unwrap().contains("\"fault\":\""));
}

#[test]
fn only_with_keep_does_it_serve_what_the_sandbox_flag_made() {
    let world = World::new();
    world.write("cluster.yaml", example("multi-cloud.yaml"));
    world.run_bare("update cluster -f cluster.yaml --sandbox --yes").ok();
    let preview = "update cluster -f cluster.yaml --detailed-exitcode";
    Served::start(&world, "").run(preview).exits(2);
    Served::start(&world, "--keep").run(preview).ok();
}

#[test]
fn bad_flags_are_refused() {
    let world = World::new();
    world.run_bare("sandbox serve --fault-rate 20").fails("between 0 and 1");
    world.run_bare("sandbox serve --fault-rate 1 --faults fire").fails("lost-reply");
    let taken = world.sandbox.url().rsplit(':').next().unwrap();
    world.run_bare(&format!("sandbox serve --port {taken}")).fails("cannot listen on port");
}
