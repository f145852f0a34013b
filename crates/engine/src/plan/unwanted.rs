//! Picks the resources to delete, and holds those that must not go yet.

use super::{Action, Decision, Existing, Planner, Refusal};
use crate::{Holds, Key, Lifecycle, Owner};

impl Planner<'_> {
    pub(super) fn remove_unwanted(&mut self) {
        let unread = self.snapshot.kinds().find(|kind| self.snapshot.unread(kind.name).is_some());
        for (key, found) in &self.existing {
            let seen = &found.seen;
            let is_unwanted = *seen.owner == Owner::Ours
                && !self.graph.contains(key)
                && !self.graph.kept.contains(key)
                && self.lifecycle(&seen.kind, seen.group) == Lifecycle::Sync;
            if !is_unwanted {
                continue;
            }
            if let Some(why) = seen.protection.filter(|_| self.options.teardown) {
                self.refusals.push(Refusal::new(format!("{key} is protected from deletion"), why));
            }
            let mut decision = Decision::new(Action::Delete, seen.kind, key, seen.group);
            decision.change.headline = seen.spec.describe();
            decision.change.reason = seen.evidence.map(str::to_owned);
            let unseen_user =
                unread.map(|it| format!("{} could not be read and may use it", it.name));
            if let Some(reason) = self.reason_to_hold(key, found).or(unseen_user) {
                decision.hold(reason);
            }
            self.decisions.insert(key.clone(), decision);
        }
        self.hold_what_is_still_used();
        self.drop_needless_preparations();
    }

    fn reason_to_hold(&self, key: &Key, found: &Existing<'_>) -> Option<String> {
        let seen = &found.seen;
        if let Some(why) = seen.protection {
            return Some(format!("it is protected: {why}"));
        }
        let options = self.options;
        let forgotten = seen.group.filter(|group| !options.groups.contains(*group));
        let why = match (seen.holds, forgotten) {
            _ if options.prune => None,
            (Holds::UserData, _) => Some("it holds users' data".to_owned()),
            _ if options.teardown => None,
            (Holds::ClusterData, _) => Some("it holds the cluster's data".to_owned()),
            (_, Some(group)) => Some(format!("group {group} is no longer in the manifests")),
            _ => [key]
                .into_iter()
                .chain(&found.uses)
                .find_map(|it| self.graph.retired.get(it))
                .cloned(),
        };
        why.map(|why| format!("{why}; --prune deletes it")).or(self.graph.held.get(key).cloned())
    }

    /// Whatever stays keeps what it uses, and so on down.
    fn hold_what_is_still_used(&mut self) {
        let goes = |key: &Key| matches!(self.action(key), Some(Action::Delete | Action::Replace));
        let mut staying: Vec<&Key> = self.existing.keys().filter(|key| !goes(key)).collect();
        while let Some((user, found)) = staying.pop().and_then(|it| self.existing.get_key_value(it))
        {
            for used in &found.uses {
                let is_released =
                    self.decisions.get(user).is_some_and(|it| it.releases.contains(used));
                let Some(decision) = self.decisions.get_mut(used).filter(|_| !is_released) else {
                    continue;
                };
                if let Some(root) = &decision.root {
                    self.blockers.entry(root.clone()).or_default().insert(user.clone());
                } else if decision.change.action == Action::Delete {
                    decision.hold(match found.seen.owner {
                        Owner::Ours => format!("{user} still uses it"),
                        Owner::Foreign(owner) => format!("{user} of {owner} still uses it"),
                    });
                    staying.push(used);
                }
            }
        }
    }

    fn drop_needless_preparations(&mut self) {
        for node in self.graph.nodes.iter().filter(|node| !node.before.is_empty()) {
            if node.before.iter().all(|later| self.action(later) == Some(Action::Held)) {
                self.decisions.remove(&node.key);
            }
        }
    }
}
