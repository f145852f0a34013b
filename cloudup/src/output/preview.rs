//! A plan as text.

use cloudup_engine::{Action, Change, Plan, Shown};
use console::{Style, style};
use itertools::Itertools;

use super::{
    counted,
    fold::{self, Row, Section},
    printable, totals,
};

const MOST_NAMES: usize = 4;

/// With `full`, nothing is folded and new resources show every field.
pub fn text(cluster: &str, plan: &Plan, full: bool) -> String {
    let width = plan.changes.iter().map(|change| change.kind.len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for section in fold::sections(&plan.changes, !full) {
        lines.push(style(title(cluster, &section)).bold().to_string());
        lines.extend(section.rows.iter().flat_map(|row| row_lines(row, width, full)));
        lines.extend(other_groups(&section));
        lines.push(String::new());
    }
    lines.extend(totals::lines(plan));
    lines.extend(super::stale::after_plan(plan));
    lines.join("\n")
}

fn title(cluster: &str, section: &Section<'_>) -> String {
    match section.groups.first() {
        None => format!("Cluster {cluster}"),
        Some(group) => format!("Group {}", printable(group)),
    }
}

fn other_groups(section: &Section<'_>) -> Option<String> {
    let others = section.groups.get(1..).filter(|others| !others.is_empty())?;
    let removes = section.rows.iter().flatten().any(|change| change.action > Action::Update);
    let count = counted(others.len(), "more group");
    Some(format!("  {} {}", style(format!("The same for {count}:")).bold(), names(others, removes)))
}

/// What goes away is always named in full.
fn names(names: &[&str], in_full: bool) -> String {
    printable(match names {
        [first, second, .., last] if names.len() > MOST_NAMES && !in_full => {
            format!("{first}, {second}, … {last}")
        }
        _ => names.join(", "),
    })
}

fn row_lines(row: &Row<'_>, width: usize, full: bool) -> Vec<String> {
    let Some((change, others)) = row.split_first() else { return Vec::new() };
    let (sign, colour) = mark(change.action);
    let mut first = format!(
        "  {} {}",
        colour.apply_to(format!("{sign} {:width$}", change.kind)),
        printable(&change.name)
    );
    let name_others = change.action != Action::Create && !others.is_empty();
    if !others.is_empty() {
        first += &format!(" and {} more", others.len());
    }
    if !change.headline.is_empty() {
        let each = if others.is_empty() { "" } else { " each" };
        first += &style(format!("  {}{each}", printable(&change.headline))).dim().to_string();
    }
    let others = others.iter().map(|other| other.name.as_str()).collect_vec();
    let also =
        name_others.then(|| format!("also {}", names(&others, change.action > Action::Update)));
    let details = also.into_iter().chain(details(change, full));
    [first].into_iter().chain(details.map(|detail| format!("      {detail}"))).collect()
}

fn details(change: &Change, full: bool) -> Vec<String> {
    let (_, colour) = mark(change.action);
    let reason = change.reason.iter().map(|reason| match change.action {
        Action::Held => format!("held: {reason}"),
        Action::Replace => format!("replaced because {reason}"),
        _ => reason.clone(),
    });
    let succeeds = change.succeeds.iter().map(|old| format!("takes over from {old}"));
    let notes = reason.chain(succeeds).map(|note| colour.apply_to(printable(note)).to_string());
    let fields = change.fields.iter().filter_map(|field| match fold::shows_fields(change) {
        true => Some(printable(field)),
        false => full.then(|| printable(format_args!("{}: {}", field.path, Shown(&field.new)))),
    });
    notes.chain(fields).collect()
}

pub(super) fn mark(action: Action) -> (char, Style) {
    match action {
        Action::Create => ('+', Style::new().green()),
        Action::Update => ('~', Style::new().yellow()),
        Action::Replace => ('±', Style::new().magenta()),
        Action::Delete => ('-', Style::new().red()),
        Action::Held => ('!', Style::new().cyan()),
    }
}
