//! Keeps the manual true: its commands are real, its outputs are current, its links lead somewhere.

mod walks;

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
    let mut all = all_helps(world, command);
    all.retain(|(command, help)| acts(command, help));
    all
}

fn acts(command: &str, help: &str) -> bool {
    command.is_empty()
        || !help.lines().any(|it| it.starts_with("Usage:") && it.ends_with("<COMMAND>"))
}

fn all_helps(world: &World, command: &str) -> Vec<(String, String)> {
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
        .flat_map(|name| all_helps(world, &format!("{command} {name}")))
        .collect();
    [(command.to_owned(), help)].into_iter().chain(inner).collect()
}

#[test]
fn the_command_reference_is_the_help_and_each_has_an_example() {
    let globals = Regex::new(r"Global options:\n(?: .*\n)+\n?").unwrap();
    let values = Regex::new(r"(\[env:\s+\w+)=[^\]]*\]").unwrap();
    let mut page =
        "# Commands\n\nGenerated from `--help`. Every command takes the global options.\n"
            .to_owned();
    for (command, help) in all_helps(&World::new(), "") {
        let (_, example) =
            help.split_once("\nExample:\n").unwrap_or_else(|| panic!("no example:\n{help}"));
        assert!(example.lines().all(|line| line.chars().count() <= 80), "too wide:\n{example}");
        if !acts(&command, &help) {
            continue;
        }
        let own =
            if command.is_empty() { help.as_str().into() } else { globals.replace(&help, "") };
        page += &format!(
            "\n## cloudup{command}\n\n```text\n{}\n```\n",
            values.replace_all(own.trim_end(), "$1]")
        );
    }
    keep_current("docs/commands.md", &page);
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
fn the_readmes_picture_is_real() {
    let world = World::new();
    world.write("cluster.yaml", crate::harness::example("multi-cloud.yaml"));
    keep_current("docs/plan.svg", &world.run_bare("graph -f cluster.yaml --sandbox").ok().stdout);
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
