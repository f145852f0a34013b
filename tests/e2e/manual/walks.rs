//! Runs each page's `console` blocks, in order, and compares what they print with what it shows.
//!
//! In the output shown, `…` stands for any text, and on a line of its own for any lines.
//! `<!-- by hand: METHOD PATH -->` is a request that someone else sends to the cloud.

use std::{fs, path::Path, process::Command, sync::LazyLock};

use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::Value;

use super::{keep_current, pages};
use crate::harness::{Run, World, example, project};

/// The pages that end by deleting their cluster.
const WALKS: [&str; 4] = ["gcp.md", "linode.md", "azure.md", "operations.md"];

struct Reader<'a> {
    world: &'a World,
    /// Gives a shell with or without the variables that lead to the world's clouds.
    shell: fn(&World) -> Command,
    exports: String,
}

impl Reader<'_> {
    fn follow(&mut self, page: &str) {
        let steps =
            Regex::new(r"(?ms)^```console\n(.*?)^```|<!-- by hand: (\S+) (\S+) -->").unwrap();
        let text = fs::read_to_string(project(page)).unwrap();
        assert!(steps.is_match(&text), "{page} shows no command");
        let replayed = steps.replace_all(&text, |step: &Captures<'_>| match step.get(1) {
            Some(block) => format!("```console\n{}```", self.replay(block.as_str())),
            None => {
                self.by_hand(&step[2], &step[3]);
                step[0].to_owned()
            }
        });
        keep_current(page, &replayed);
    }

    /// The block, with the real output in place of any that does not match.
    fn replay(&mut self, block: &str) -> String {
        let commands = Regex::new(r"(?m)^\$ ((?:.*[\\|]\n)*.*)\n").unwrap();
        let shown = commands.split(block).skip(1);
        let replay = |(command, shown): (Captures<'_>, &str)| {
            let printed = self.run(&command[1], shown.lines().any(|it| it.starts_with("error:")));
            format!("{}{}", &command[0], if matches(shown, &printed) { shown } else { &printed })
        };
        commands.captures_iter(block).zip(shown).map(replay).collect()
    }

    fn run(&mut self, command: &str, should_fail: bool) -> String {
        let script = format!("exec 2>&1\nPATH=\"$0:$PATH\"\n{}{command}", self.exports);
        let programs = Path::new(env!("CARGO_BIN_EXE_cloudup")).parent().unwrap();
        let run = Run::of((self.shell)(self.world).args(["-c", &script]).arg(programs));
        if command.starts_with("export ") {
            self.exports.extend([command, "\n"]);
        }
        // Reminders depend on how busy the machine is.
        let printed = run.exits(should_fail.into()).stdout;
        printed.split_inclusive('\n').filter(|it| !it.starts_with("Still waiting")).collect()
    }

    fn by_hand(&self, method: &str, path: &str) {
        let sandbox = &self.world.sandbox;
        let reply = sandbox.call(method, path, Value::Null);
        assert!(reply.status < 300, "{method} {path}: {}", reply.body);
        while sandbox.call("GET", path, Value::Null).status != 404 {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    }
}

fn matches(shown: &str, printed: &str) -> bool {
    let line = |line: &str| match line.trim() {
        "…" => "(?:.*\n)*".to_owned(),
        _ => line.split('…').map(regex::escape).join(".*") + "\n",
    };
    let pattern: String = steady(shown).lines().map(line).collect();
    Regex::new(&format!(r"\A{pattern}\z")).unwrap().is_match(&steady(printed))
}

/// Without what differs from run to run: times, machines' random names and addresses, and padding.
fn steady(text: &str) -> String {
    static VARYING: LazyLock<Regex> = LazyLock::new(|| {
        let address = r"\b\d+\.\d+\.\d+\.\d+ ";
        let name = r"-[0-9a-f]{8}(?:-[a-z0-9]{4})?\b";
        Regex::new(&format!(r"\d+\.\ds\b|\d{{4}}-\d\d-\d\dT[\d:]+Z|{address}|{name}")).unwrap()
    });
    static PADDING: LazyLock<Regex> = LazyLock::new(|| Regex::new(" +").unwrap());
    PADDING.replace_all(&VARYING.replace_all(text, "# "), " ").into_owned()
}

fn walk(page: &str) -> World {
    let world = World::new();
    world.write("cluster.yaml", example("multi-cloud.yaml"));
    world.write("shoot.yaml", include_str!("../convert/shoot.yaml"));
    let shell = |world: &World| world.program("sh");
    Reader { world: &world, shell, exports: String::new() }.follow(&format!("docs/{page}"));
    world
}

#[test]
fn each_page_prints_what_it_shows() {
    let shown = pages().into_iter().filter(|(_, text)| text.contains("```console"));
    let names = shown.map(|(path, _)| path.file_name().unwrap().to_str().unwrap().to_owned());
    let names = names.filter(|name| name != "README.md").collect_vec();
    assert!(WALKS.iter().all(|page| names.iter().any(|name| name == page)), "{names:?}");
    std::thread::scope(|scope| {
        for name in &names {
            scope.spawn(move || {
                let world = walk(name);
                if WALKS.contains(&name.as_str()) {
                    world.run("get clusters").fails("there are no clusters");
                }
            });
        }
    });
}

#[test]
fn the_readme_needs_no_credentials() {
    let world = World::new();
    world.write("examples/multi-cloud.yaml", example("multi-cloud.yaml"));
    let readme = fs::read_to_string(project("README.md")).unwrap();
    let main_job = Regex::new(r"cargo run -- (.*)").unwrap().captures(&readme).unwrap();
    world.run_bare(&main_job[1]).ok();
    world.run_bare(&main_job[1]).ok().says("No changes");
    let shell = |world: &World| world.bare("sh");
    Reader { world: &world, shell, exports: String::new() }.follow("README.md");
}

#[test]
fn only_what_is_left_out_or_random_may_differ() {
    let printed = "a-0d1ce579-3td0  10.0.0.2  up\nb\nPlan: 2 to create in 0.1s.\n";
    assert!(matches("a-1051ecba-ih4v 10.0.0.13 up\n…\nPlan: 2 to … in 12.0s.\n", printed));
    assert!(!matches("…\nPlan: 3 to create in 0.1s.\n", printed));
    assert!(!matches("…\nb\n", printed));
}
