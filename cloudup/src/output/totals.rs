//! The lines under a preview: how many changes, and what the cluster then consumes.

use cloudup_engine::{Action, Plan};
use itertools::Itertools;

use super::preview::mark;

pub fn lines(plan: &Plan) -> Vec<String> {
    let summary = plan.summary();
    let counts = [
        (Action::Create, summary.create, "to create"),
        (Action::Update, summary.update, "to update"),
        (Action::Replace, summary.replace, "to replace"),
        (Action::Delete, summary.delete, "to delete"),
        (Action::Held, summary.held, "held"),
    ];
    let counts = counts.into_iter().filter(|(_, count, _)| *count > 0);
    let counts =
        counts.map(|(action, count, what)| mark(action).1.apply_to(format!("{count} {what}")));
    match plan.changes.is_empty() {
        true if !plan.stale.is_empty() => {
            vec!["No resource changes, but some machines are stale.".to_owned()]
        }
        true => vec!["No changes: the cloud matches the manifests.".to_owned()],
        false => {
            [format!("Plan: {}.", counts.format(", "))].into_iter().chain(usage(plan)).collect()
        }
    }
}

fn usage(plan: &Plan) -> Vec<String> {
    let (before, after) = (plan.before, plan.after);
    let amounts = [
        ("machines", before.machines, after.machines, ""),
        ("vCPUs", before.vcpus, after.vcpus, ""),
        ("GPUs", before.gpus, after.gpus, ""),
        ("disk", before.disk_gb, after.disk_gb, " GB"),
        ("balancers", before.balancers, after.balancers, ""),
    ];
    let amounts = amounts.into_iter().filter(|(_, old, new, _)| (*old, *new) != (0, 0));
    let amounts = amounts
        .map(|(what, old, new, unit)| {
            format!("{what} {}{unit}", moved(old, new, |n| n.to_string()))
        })
        .join(", ");
    let dollars = |cents| format!("${}.{:02}", cents / 100, cents % 100);
    let (old, new) = (before.monthly_cents, after.monthly_cents);
    let cost = ((old, new) != (0, 0))
        .then(|| format!("Linode cost: {} a month", moved(old, new, dollars)));
    (!amounts.is_empty()).then(|| format!("Totals: {amounts}")).into_iter().chain(cost).collect()
}

fn moved(old: u64, new: u64, show: impl Fn(u64) -> String) -> String {
    if old == new { show(new) } else { format!("{} → {}", show(old), show(new)) }
}
