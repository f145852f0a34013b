//! Keeps the manual true: its commands are real, its outputs are current, its links lead somewhere.

use std::{fs, path::PathBuf};

use regex::Regex;

use crate::harness::{Run, World, project};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let all = docs.chain(["README.md", "CONTRIBUTING.md"].map(project));
    let pages = all.filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[track_caller]
fn keep_current(page: &str, wanted: &str) {
    if std::env::var_os("CLOUDUP_UPDATE_DOCS").is_some() {
        fs::write(project(page), wanted).unwrap();
    }
    let written = fs::read_to_string(project(page)).unwrap();
    let diff = similar::TextDiff::from_lines(written.as_str(), wanted).unified_diff().to_string();
    assert!(diff.is_empty(), "{page} is out of date; CLOUDUP_UPDATE_DOCS=1 rewrites it\n{diff}");
}

/// Each command that does something itself, with its help.
pub fn helps(world: &World, command: &str) -> Vec<(String, String)> {
    let help = Run::of(world.command(&format!("{command} -h")).env("COLUMNS", "100")).ok().stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    let inner: Vec<_> = names
        .filter(|name| *name != "help")
        .flat_map(|name| helps(world, &format!("{command} {name}")))
        .collect();
    let only_groups = !command.is_empty()
        && help.lines().any(|line| line.starts_with("Usage:") && line.ends_with("<COMMAND>"));
    (!only_groups).then(|| (command.to_owned(), help)).into_iter().chain(inner).collect()
}

#[test]
fn the_command_reference_is_the_help_and_each_has_an_example() {
    let globals = Regex::new(r"Global options:\n(?: .*\n)+\n?").unwrap();
    let values = Regex::new(r"(\[env:\s+\w+)=[^\]]*\]").unwrap();
    let mut page =
        "# Commands\n\nGenerated from `--help`. Every command takes the global options.\n"
            .to_owned();
    let mut without_example = Vec::new();
    for (command, help) in helps(&World::new(), "") {
        let own =
            if command.is_empty() { help.as_str().into() } else { globals.replace(&help, "") };
        page += &format!(
            "\n## cloudup{command}\n\n```text\n{}\n```\n",
            values.replace_all(own.trim_end(), "$1]")
        );
        without_example.extend((!help.contains("Example")).then_some(command));
    }
    keep_current("docs/commands.md", &page);
    assert_eq!(without_example, [""; 0]);
}

#[test]
fn every_command_line_in_the_manual_is_accepted() {
    let world = World::new();
    let line = Regex::new(r"(?m)^ *(?:\$ |- run: |run: )?cloudup ([a-z][^|>#&;\n]*)").unwrap();
    let block = Regex::new(r"(?ms)^```.*?^```|(?:^    [^\n]*\n)+").unwrap();
    let (mut checked, mut refused) = (0, Vec::new());
    for (path, text) in pages() {
        let blocks: String =
            block.find_iter(&text).map(|it| it.as_str().replace("\\\n", " ") + "\n").collect();
        for arguments in line.captures_iter(&blocks).filter_map(|it| shlex::split(&it[1])) {
            // The help is printed only if all that comes before it is understood.
            let run = Run::of(world.command("").args(&arguments).arg("--help"));
            checked += 1;
            if run.status != Some(0) && !arguments.iter().any(|it| it.starts_with(['[', '<'])) {
                refused.push(format!("{}: {arguments:?}: {}", path.display(), run.stderr));
            }
        }
    }
    assert!(checked > 30 && refused.is_empty(), "{checked} checked\n{}", refused.join("\n"));
}

#[test]
fn the_readmes_previews_are_real() {
    let world = World::new();
    world.write("examples/multi-cloud.yaml", crate::harness::example("multi-cloud.yaml"));
    let readme = fs::read_to_string(project("README.md")).unwrap();
    let main_job = Regex::new(r"cargo run --release -- (.*)").unwrap().captures(&readme).unwrap()
        [1]
    .to_owned();
    keep_current(
        "docs/plan.svg",
        &world.run_bare("graph -f examples/multi-cloud.yaml --sandbox").ok().stdout,
    );
    world.run_bare(&main_job).ok();
    world.run_bare(&main_job).ok().says("No changes");

    let session = Regex::new(r"(?s)```console\n\$ (.*?[^\\|])\n.*?```").unwrap();
    let replay = |shown: &regex::Captures<'_>| {
        let script = format!(
            "cloudup() {{ '{}' \"$@\"; }}; {} 2>&1",
            env!("CARGO_BIN_EXE_cloudup"),
            &shown[1]
        );
        format!(
            "```console\n$ {}\n{}```",
            &shown[1],
            Run::of(world.bare("sh").args(["-c", &script])).ok().stdout
        )
    };
    assert!(session.is_match(&readme));
    keep_current("README.md", &session.replace_all(&readme, replay));
}

#[test]
fn every_link_leads_to_a_file() {
    let link = Regex::new(r"\]\(([^):#]+)[)#]").unwrap();
    let mut broken = Vec::new();
    for (path, text) in pages() {
        let targets = link.captures_iter(&text).map(|it| path.with_file_name(&it[1]));
        broken.extend(targets.filter(|target| !target.exists()));
    }
    assert_eq!(broken, [] as [PathBuf; 0]);
}
