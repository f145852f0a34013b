//! Cloud labels in the form that Compute Engine accepts.

use std::collections::BTreeMap;

use cloudup_api::{Group, Origin, Problem, StringMap};
use cloudup_engine::digest;
use cloudup_tasks::gce::LABEL_PREFIX;

use super::names::LIMIT;

/// Google allows 64, and cloudup needs four.
const MOST_LABELS: usize = 60;

pub fn of_group(group: &Group) -> Result<BTreeMap<String, String>, Problem> {
    fitted(&group.cloud_labels, &group.origin, "spec.cloudLabels")
}

/// Labels that kops accepts, such as `k8s.io/Team`, are rewritten instead of refused.
pub fn fitted(
    labels: &StringMap,
    origin: &Origin,
    path: &str,
) -> Result<BTreeMap<String, String>, Problem> {
    let refuse = |cause: String, help| Err(origin.problem(path, cause).help(help));
    if labels.len() > MOST_LABELS {
        let cause = format!("{} labels pass Google's limit of {MOST_LABELS}", labels.len());
        return refuse(cause, "remove some from the cluster or the group");
    }
    let mut all = BTreeMap::new();
    for (written, value) in labels {
        let key = fit(written);
        if !key.starts_with(char::is_alphabetic) || key.starts_with(LABEL_PREFIX) {
            let cause = format!("{written:?} cannot be a label on Google Cloud");
            return refuse(cause, "start it with a letter, and not with `cloudup-`");
        }
        if all.insert(key.clone(), fit(value)).is_some() {
            let cause = format!("{written:?} and another label both become {key} on Google Cloud");
            return refuse(cause, "rename one of them");
        }
    }
    Ok(all)
}

fn fit(text: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    let plain: String = text.to_ascii_lowercase().chars().map(allowed).collect();
    if plain.len() <= LIMIT { plain } else { format!("{plain:.54}-{:.8}", digest(text)) }
}
