//! A plan as a comment on a pull request.

use cloudup_engine::{Action, Plan};
use itertools::Itertools;

use super::{counted, preview, printable, totals};

/// GitHub refuses a comment of more than 65,536 characters.
const MOST_DETAIL: usize = 50_000;
const MOST_LISTED: usize = 20;

pub fn text(cluster: &str, plan: &Plan, full: bool) -> String {
    let plain = |text: &str| console::strip_ansi_codes(text).into_owned();
    let totals = totals::lines(plan);
    let stale = (!plan.stale.is_empty())
        .then(|| format!("Then {} to roll.", counted(plan.stale.len(), "machine")));
    let mut parts = vec![format!("### {}", code(cluster))];
    parts.push(totals.iter().chain(&stale).map(|line| escaped(&plain(line))).join("  \n"));
    let lost =
        plan.changes.iter().filter(|it| matches!(it.action, Action::Replace | Action::Delete));
    let lost = lost.map(|it| format!("{:?} {}", it.action, code(&it.key().to_string())));
    parts.extend(alert("CAUTION", lost.collect()));
    parts.extend(alert("WARNING", plan.warnings.iter().map(|it| code(it)).collect()));
    if !plan.changes.is_empty() || stale.is_some() {
        let text = plain(&preview::text(cluster, plan, full));
        let body = text.replacen(&plain(&totals.join("\n")), "", 1).replace("\n\n\n\n", "\n\n");
        parts.push(format!(
            "<details open><summary>Changes</summary>\n\n{}\n\n</details>",
            diff(body.trim_start())
        ));
    }
    parts.join("\n\n")
}

fn alert(level: &str, items: Vec<String>) -> Option<String> {
    let more = items.len().checked_sub(MOST_LISTED).filter(|more| *more > 0);
    let lines =
        items.into_iter().take(MOST_LISTED).chain(more.map(|more| format!("and {more} more")));
    let lines = lines.map(|item| format!("\n> - {item}")).join("");
    (!lines.is_empty()).then(|| format!("> [!{level}]{lines}"))
}

/// With each sign in the first column, where a `diff` block colours it.
fn diff(body: &str) -> String {
    let mut text = String::new();
    for line in body.trim_end().lines() {
        if text.len() + line.len() > MOST_DETAIL {
            text += "… cut short: the preview without -o markdown shows it all\n";
            break;
        }
        text.extend([line.strip_prefix("  ").unwrap_or(line), "\n"]);
    }
    let fence = "`".repeat(longest_backticks(&text).max(2) + 1);
    format!("{fence}diff\n{text}{fence}")
}

/// Inside a code span, text cannot become a link, a mention or markup.
fn code(text: &str) -> String {
    let text: String = printable(text).replace('\n', " ").chars().take(300).collect();
    match longest_backticks(&text) {
        0 => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

fn escaped(text: &str) -> String {
    let escape =
        |c: char| if "\\`*_[]<>$#@&".contains(c) { format!("\\{c}") } else { c.to_string() };
    text.chars().map(escape).collect::<String>().replace('\n', "  \n")
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_close_its_block_or_span() {
        assert_eq!(diff("  + a ```\n```"), "````diff\n+ a ```\n```\n````");
        assert_eq!(code("a`\n@all"), "`` a` @all ``");
    }

    #[test]
    fn a_huge_plan_still_fits_in_a_comment() {
        let text = diff(&"  + gce.Disk a\n".repeat(10_000));
        assert!(text.len() < 51_000 && text.ends_with("shows it all\n```"));
    }
}
