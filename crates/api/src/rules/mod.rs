//! What must hold between fields, checked with no cloud.
//!
//! Lists that a cloud keeps extending appear here only as what is known not to work, so a value
//! that is new to cloudup is left for the cloud to judge.

mod azure;
mod cluster;
mod gce;
mod gce_disks;
mod group;
mod linode;
mod network;
mod node;
mod syntax;

use std::{collections::BTreeSet, fmt::Debug};

use crate::*;
use syntax::Syntax;

#[derive(Default)]
pub struct Findings {
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

/// `whole` says that every group is in `config`, so that one's absence means something.
pub fn check(config: &Config, whole: bool) -> Findings {
    let mut findings = Findings::default();
    let check = &mut Check { origin: &config.origin, findings: &mut findings };
    cluster::check(config, check);
    network::check(config, check);
    node::of_cluster(&config.spec, check);
    if whole {
        cluster::check_members(config, check);
    }
    for group in &config.groups {
        if findings.problems.len() >= limits::PROBLEMS {
            break;
        }
        let check = &mut Check { origin: &group.origin, findings: &mut findings };
        group::check(config, group, check);
        node::of_group(&group.spec, check);
        match group.cloud {
            Cloud::Gce => gce::check(group, check),
            Cloud::Linode => linode::check(config, group, check),
            Cloud::Azure => azure::check(group, check),
        }
    }
    findings
}

/// Collects what is wrong with one document. Paths start below `spec`, or with `metadata`.
struct Check<'a> {
    origin: &'a Origin,
    findings: &'a mut Findings,
}

impl Check<'_> {
    fn problem(&self, path: &str, message: &str, help: &str) -> Problem {
        let path = if path == "metadata.name" { path.to_owned() } else { format!("spec.{path}") };
        self.origin.problem(&path, message).help(help)
    }

    fn refuse_if(&mut self, broken: bool, path: &str, message: &str, help: &str) {
        if broken && self.findings.problems.len() < limits::PROBLEMS {
            self.findings.problems.push(self.problem(path, message, help));
        }
    }

    fn warn_if(&mut self, doubtful: bool, path: &str, message: &str, help: &str) {
        if doubtful && self.findings.warnings.len() < limits::PROBLEMS {
            self.findings.warnings.push(self.problem(path, message, help));
        }
    }

    fn is_set(&self, path: &str) -> bool {
        self.origin.root.get(&format!("spec.{path}")).is_some()
    }

    /// Refuses each of the fields that the document sets.
    fn forbid(&mut self, paths: &[&str], message: &str, help: &str) {
        for path in paths {
            self.refuse_if(self.is_set(path), path, message, help);
        }
    }

    fn text<'t>(&mut self, path: &str, text: impl Into<Option<&'t String>>, syntax: &Syntax) {
        if let Some(text) = text.into().filter(|text| !syntax.allows(text)) {
            // `user:password@host` is not repeated.
            let has_password = text.split_once('@').is_some_and(|(user, _)| user.contains(':'));
            let shown = if has_password { "this".to_owned() } else { format!("{text:?}") };
            self.refuse_if(true, path, &format!("{shown} is not {}", syntax.name), syntax.help);
        }
    }

    fn texts(&mut self, path: &str, texts: &[String], syntax: &Syntax) {
        for (path, text) in each(path, texts) {
            self.text(&path, text, syntax);
        }
    }

    /// Refuses each value that an earlier item also has.
    fn distinct<T: Ord + Debug>(&mut self, values: impl IntoIterator<Item = (String, T)>) {
        let mut seen = BTreeSet::new();
        for (path, value) in values {
            if let Some(value) = seen.replace(value) {
                let message = format!("{value:?} is given twice");
                self.refuse_if(true, &path, &message, "change or remove one of them");
            }
        }
    }
}

/// A list's items with their paths.
fn each<'a, T>(path: &str, items: &'a [T]) -> impl Iterator<Item = (String, &'a T)> + use<'a, T> {
    let path = path.to_owned();
    items.iter().enumerate().map(move |(index, item)| (format!("{path}[{index}]"), item))
}

/// A cloud's disks with their paths. Those that came from the group's `volumes` are last.
fn disks<'a, T>(group: &Group, path: &str, all: &'a [T]) -> Vec<(String, &'a T)> {
    let (own, volumes) = all.split_at(all.len().saturating_sub(group.spec.volumes.len()));
    each(path, own).chain(each("volumes", volumes)).collect()
}
