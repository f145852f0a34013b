//! Keeps a new machine from counting as ready until it has stayed so.

use std::collections::{HashMap, HashSet};

use tokio::time::Instant;

use crate::{Health, Options, View};

pub(crate) struct Probation {
    /// Machines that need not prove themselves.
    passed: HashSet<String>,
    /// Machines that count as ready whatever they do.
    excused: HashSet<String>,
    /// Since when, and over how many looks, each of the others has been ready.
    streaks: HashMap<String, (Instant, u32)>,
}

impl Probation {
    pub fn new(first: &View) -> Self {
        let ready = first.members.iter().filter(|member| member.health == Health::Ready);
        let passed = ready.map(|member| member.id.clone()).collect();
        Self { passed, excused: HashSet::new(), streaks: HashMap::new() }
    }

    pub fn restart(&mut self, id: &str) {
        self.passed.remove(id);
    }

    pub fn excuse(&mut self, id: &str) {
        self.excused.insert(id.to_owned());
    }

    /// Returns the names of the machines that have just passed.
    pub fn judge(&mut self, view: &mut View, options: &Options) -> Vec<String> {
        let mut newly_passed = Vec::new();
        for member in view.members.iter_mut().filter(|it| it.health != Health::Deleting) {
            if self.excused.contains(&member.id) {
                member.health = Health::Ready;
            } else if member.health != Health::Ready {
                self.streaks.remove(&member.id);
            } else if !member.stale && !self.passed.contains(&member.id) {
                let streak = self.streaks.entry(member.id.clone()).or_insert((Instant::now(), 0));
                streak.1 = streak.1.saturating_add(1);
                if streak.0.elapsed() < options.interval || streak.1 < options.validate_count {
                    member.health = Health::Unready("has not stayed ready for long enough".into());
                } else {
                    self.streaks.remove(&member.id);
                    self.passed.insert(member.id.clone());
                    newly_passed.push(member.name.clone());
                }
            }
        }
        newly_passed
    }

    pub fn is_watching(&self) -> bool {
        !self.streaks.is_empty()
    }
}
