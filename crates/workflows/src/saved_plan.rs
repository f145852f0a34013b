//! A reviewed plan. cloudup plans again and goes ahead only if nothing has moved.
//!
//! Manifests can hold passwords and keys, so the file has their digests, and those of the changes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use cloudup_engine::{Change, digest, digest_of};
use cloudup_state::{Manifest, State};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{manifests::storable, update::Planned};

const MOST_DIFFERENCES: usize = 20;

type Digests = BTreeMap<String, String>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fingerprint {
    pub cluster: String,
    /// Absent before the first apply.
    cluster_id: Option<String>,
    /// What the store held, by `Kind/name`.
    stored: Digests,
    /// What was to be applied.
    manifests: Digests,
    digest: String,
    /// Only to say what moved: `digest` decides.
    changes: BTreeMap<String, Reviewed>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Reviewed {
    action: String,
    fields: Digests,
}

impl Fingerprint {
    pub fn of(planned: &Planned, state: &State) -> Result<Self> {
        let named = |it: &Manifest| {
            (format!("{}/{}", it.kind, it.name), digest(it.text.replace("\r\n", "\n").trim()))
        };
        let reviewed = |change: &Change| {
            let fields = change.fields.iter().map(|it| (it.path.clone(), digest_of(it))).collect();
            let action = format!("{:?}", change.action).to_lowercase();
            (change.key().to_string(), Reviewed { action, fields })
        };
        Ok(Self {
            cluster: planned.intent.config.name.clone(),
            cluster_id: state.ledger::<cloudup_models::Ledger>()?.map(|ledger| ledger.id),
            stored: state.manifests().iter().map(named).collect(),
            manifests: planned
                .intent
                .manifests
                .wanted
                .iter()
                .map(|it| named(&storable(it)))
                .collect(),
            digest: planned.plan.digest(),
            changes: planned.plan.changes.iter().map(reviewed).collect(),
        })
    }

    pub fn require_same(&self, now: &Self) -> Result<()> {
        let mut moved = Vec::new();
        if (&self.cluster, &self.cluster_id) != (&now.cluster, &now.cluster_id) {
            moved.push(
                "the cluster has since been made or made again, or this is another store"
                    .to_owned(),
            );
        }
        moved.extend(
            differing(&self.stored, &now.stored)
                .map(|name| format!("{name} has changed in the state store")),
        );
        moved.extend(
            differing(&self.manifests, &now.manifests)
                .map(|name| format!("{name} is not the manifest that was reviewed")),
        );
        moved.extend(differing(&self.changes, &now.changes).map(|key| {
            format!("{key}: {}", what_moved(self.changes.get(key), now.changes.get(key)))
        }));
        if moved.is_empty() && self.digest != now.digest {
            moved.push("the same changes now have other reasons".to_owned());
        }
        let more = moved.len().checked_sub(MOST_DIFFERENCES).filter(|more| *more > 0);
        ensure!(
            moved.is_empty(),
            "the saved plan is out of date, so nothing was changed:\n  {}{}\n\
             help: save a new plan with --save-plan, and review that",
            moved.iter().take(MOST_DIFFERENCES).format("\n  "),
            more.map(|more| format!("\n  and {more} more")).unwrap_or_default()
        );
        Ok(())
    }
}

fn what_moved(then: Option<&Reviewed>, now: Option<&Reviewed>) -> String {
    match (then, now) {
        (Some(then), Some(now)) if then.action == now.action => {
            format!("not as reviewed in {}", differing(&then.fields, &now.fields).format(", "))
        }
        _ => {
            let action = |change: Option<&Reviewed>| {
                change.map_or("no change".to_owned(), |it| it.action.clone())
            };
            format!("reviewed as {}, now {}", action(then), action(now))
        }
    }
}

fn differing<'a, T: PartialEq>(
    then: &'a BTreeMap<String, T>,
    now: &'a BTreeMap<String, T>,
) -> impl Iterator<Item = &'a String> {
    let keys: BTreeSet<&String> = then.keys().chain(now.keys()).collect();
    keys.into_iter().filter(|key| then.get(*key) != now.get(*key))
}
