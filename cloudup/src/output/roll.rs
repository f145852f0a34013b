//! A roll's preview, and its progress.

use std::io::{BufRead, stdin};

use anyhow::Result;
use cloudup_workflows::roll::{Action, Event, GroupStatus, Inspection, Observer};
use console::style;
use itertools::Itertools;
use serde_json::json;

use super::{counted, fit, hint, note, printable, stale::folded, warning};

const FORMAT_VERSION: u32 = 1;

pub fn preview(inspection: &Inspection, as_json: bool) -> Result<()> {
    inspection.warnings().iter().for_each(|it| warning(hint::within(it)));
    let stale: usize = inspection.groups.iter().map(|group| group.stale().count()).sum();
    if as_json {
        let (cluster, groups) = (&inspection.config().name, &inspection.groups);
        return super::json(&json!({
            "formatVersion": FORMAT_VERSION, "cluster": cluster, "groups": groups, "summary": {"stale": stale},
        }));
    }
    let width = inspection.groups.iter().map(|group| group.name.len()).max().unwrap_or(0).max(5);
    let header =
        format!("{:width$}  {:13}  {:11}  STALE  TOTAL  MIN  MAX", "GROUP", "ROLE", "STATUS");
    let mut lines = vec![style(header).bold().to_string()];
    lines.extend(inspection.groups.iter().flat_map(|group| group_lines(group, width)));
    lines.push(String::new());
    lines.push(match stale {
        0 if inspection.has_work() => {
            "No machine is stale, but an earlier roll has to be finished.".into()
        }
        0 => "No machine needs to be rolled.".into(),
        _ => format!("{} to roll.", counted(stale, "machine")),
    });
    super::result(fit::wrapped(&lines.join("\n"), fit::width()))
}

fn group_lines(group: &GroupStatus, width: usize) -> Vec<String> {
    let GroupStatus { name, role, min_size, max_size, .. } = group;
    let (stale, machines) = (group.stale().count(), group.machines.len());
    let status = match group {
        GroupStatus { is_applied: false, .. } => "NotApplied",
        GroupStatus { is_interrupted: true, .. } => "Interrupted",
        _ if stale > 0 => "NeedsUpdate",
        _ if machines < *min_size as usize => "Incomplete",
        _ => "Ready",
    };
    let row = format!(
        "{name:width$}  {role:13}  {status:11}  {stale:<5}  {machines:<5}  {min_size:<3}  {max_size}"
    );
    let reasons = group.stale().flat_map(|it| {
        let reasons = it.changes.iter().map(ToString::to_string).chain(it.reason.clone());
        reasons.map(|reason| (reason, &*it.machine.name))
    });
    let in_place = (group.in_place && stale > 0).then(|| "updated in place".to_owned());
    let details = folded(reasons).into_iter().chain(in_place).map(|line| format!("    {line}"));
    [printable(row)].into_iter().chain(details).collect()
}

pub struct Progress;

impl Observer for Progress {
    fn event(&self, pool: &str, event: Event) {
        let text = match event {
            Event::Started(Action::Grow { zone, by }) => {
                format!("adding {} in {zone}", counted(by as usize, "machine"))
            }
            Event::Started(Action::Withdraw { zone, by }) => {
                format!("giving up on {} in {zone}", counted(by as usize, "machine"))
            }
            Event::Started(Action::Drain(member)) => {
                format!("taking {} out of service", member.name)
            }
            Event::Started(Action::Renew(member)) => format!("updating {} in place", member.name),
            Event::Started(Action::Remove { members, .. }) => {
                format!("deleting {}", members.iter().map(|member| &member.name).join(", "))
            }
            Event::Started(Action::Release { name, .. }) => {
                format!("putting {name} back in service")
            }
            Event::Started(Action::Forget { name, .. }) => format!("{name} is gone"),
            Event::Ready(name) => format!("{name} is ready"),
            Event::Ignored(failure) => return warning(format_args!("{pool}: {failure}; going on")),
            Event::Halting(failure) => format!("{failure}; putting the group back to its size"),
        };
        note(printable(format_args!("{pool}: {text}")));
    }

    fn may_drain(&self, machine: &str) -> bool {
        note(printable(format_args!("Replace {machine}? [y/N]")));
        let answer = stdin().lock().lines().next().and_then(Result::ok).unwrap_or_default();
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }
}
