//! Why machines are stale, with like reasons folded into one line.

use std::collections::BTreeMap;

use cloudup_engine::Plan;
use console::style;
use itertools::Itertools;

use super::{counted, printable};

/// The part of a preview that says what a roll would then replace.
pub fn after_plan(plan: &Plan) -> Vec<String> {
    if plan.stale.is_empty() {
        return Vec::new();
    }
    let title = format!("{} to roll:", counted(plan.stale.len(), "machine"));
    let mut lines = vec![String::new(), style(title).bold().to_string()];
    for (group, machines) in &plan.stale.iter().chunk_by(|machine| machine.group.as_deref()) {
        lines.push(format!("  Group {}", printable(group.unwrap_or_default())));
        let reasons =
            machines.flat_map(|it| it.fields.iter().map(|field| (field.to_string(), &*it.machine)));
        lines.extend(folded(reasons).into_iter().map(|line| format!("    {line}")));
    }
    lines
}

/// One line for each reason, from pairs of reason and machine. A few machines are named.
pub fn folded<'a>(reasons: impl Iterator<Item = (String, &'a str)>) -> Vec<String> {
    const MOST_NAMED: usize = 3;
    let by_reason: BTreeMap<_, _> = reasons.into_group_map().into_iter().collect();
    let line = |(reason, machines): (String, Vec<&str>)| {
        let names = if machines.len() <= MOST_NAMED {
            format!(" ({})", machines.join(", "))
        } else {
            String::new()
        };
        printable(format_args!("{reason}, {}{names}", counted(machines.len(), "machine")))
    };
    by_reason.into_iter().map(line).collect()
}
