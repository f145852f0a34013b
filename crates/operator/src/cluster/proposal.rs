//! A plan as it appears in a cluster's status.

use cloudup_engine::{Action, Change, FieldChange, Plan, digest_of};
use cloudup_workflows::roll::Inspection;
use itertools::Itertools;

use crate::resources::PlanStatus;

/// Keeps the object far below etcd's limit.
const MOST_CHANGES: usize = 200;
const LONGEST_CHANGE: usize = 1000;

/// A machine to be replaced, and why.
type Replacement<'a> = (&'a str, &'a [FieldChange], Option<&'a str>);

/// An update, with the roll that follows it.
pub fn of_update(inspection: &Inspection) -> Option<PlanStatus> {
    let stale = inspection.groups.iter().flat_map(|group| group.stale());
    let stale =
        stale.map(|it| (it.machine.name.as_str(), it.changes.as_slice(), it.reason.as_deref()));
    of(&inspection.planned().plan, &stale.collect_vec())
}

/// `None` when there is nothing to do.
pub fn of(plan: &Plan, replacements: &[Replacement<'_>]) -> Option<PlanStatus> {
    let counts = plan.changes.iter().map(|change| change.action).sorted().dedup_with_count();
    let counts = counts.map(|(count, action)| format!("{} {count}", verb(action)));
    let rolled = (!replacements.is_empty()).then(|| format!("roll {}", replacements.len()));
    let summary = counts.chain(rolled).join(", ");

    // What destroys most comes first, so that it is never what is cut.
    let changes = plan.changes.iter().sorted_by_key(|change| std::cmp::Reverse(change.action));
    let rolls = replacements
        .iter()
        .map(|(name, fields, reason)| line(format!("roll {name}"), fields, *reason));
    let mut changes: Vec<String> = changes.map(describe).chain(rolls).collect();
    if changes.len() > MOST_CHANGES {
        let more = changes.drain(MOST_CHANGES..).count();
        changes.push(format!("and {more} more, which the digest also covers"));
    }
    let digest = format!(
        "{:.16}",
        digest_of(&(
            plan.digest(),
            replacements.iter().map(|it| (it.1, it.2)).dedup().collect_vec()
        ))
    );
    (!changes.is_empty()).then_some(PlanStatus { digest, summary, changes })
}

fn verb(action: Action) -> String {
    format!("{action:?}").to_lowercase()
}

fn describe(change: &Change) -> String {
    let is_new = change.action == Action::Create && change.succeeds.is_none();
    let fields = if is_new { &[][..] } else { &change.fields };
    let note =
        change.reason.as_deref().or(Some(change.headline.as_str()).filter(|it| !it.is_empty()));
    line(format!("{} {}", verb(change.action), change.key()), fields, note)
}

fn line(subject: String, fields: &[FieldChange], note: Option<&str>) -> String {
    let details = fields.iter().map(ToString::to_string).chain(note.map(str::to_owned));
    [subject].into_iter().chain(details).join("; ").chars().take(LONGEST_CHANGE).collect()
}
