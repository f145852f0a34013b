//! A pool's machines, counted the way the budget sees them.

use std::collections::BTreeMap;

use crate::{Health, Member, Progress, View};

/// Counts are signed, because a zone can be over or under its size.
#[derive(Default)]
pub(crate) struct ZoneCensus<'a> {
    pub size: i64,
    pub ready: i64,
    /// Asked for, but not listed yet.
    pub pending: i64,
    /// Out of service, but still part of the target.
    pub leaving: i64,
    pub deleting: i64,
    /// In service and out of date, the broken ones last.
    pub stale: Vec<&'a Member>,
    /// In service and up to date, the broken ones last.
    pub fresh: Vec<&'a Member>,
    /// The last move of the target has not shown yet, so another would be ambiguous.
    pub is_moving: bool,
}

pub(crate) fn count<T>(items: impl IntoIterator<Item = T>) -> i64 {
    items.into_iter().fold(0, |count, _| count + 1)
}

pub(crate) fn is_broken(member: &Member) -> bool {
    member.health != Health::Ready
}

impl ZoneCensus<'_> {
    /// Machines over the zone's size, once the leaving ones are gone.
    pub fn surplus(&self) -> i64 {
        count(&self.stale) - self.missing()
    }

    /// Up-to-date machines still to be asked for.
    pub fn missing(&self) -> i64 {
        self.size - count(&self.fresh) - self.pending
    }

    pub fn machines(&self) -> i64 {
        self.size + self.surplus() + self.leaving + self.deleting
    }

    /// Replacements that have begun and not ended.
    pub fn unsettled(&self) -> i64 {
        let starting = self.pending + count(self.fresh.iter().filter(|it| is_broken(it)));
        starting + self.leaving + self.deleting.max(-self.surplus() - self.leaving)
    }
}

pub(crate) fn census<'a>(view: &'a View, progress: &Progress) -> BTreeMap<&'a str, ZoneCensus<'a>> {
    let mut zones: BTreeMap<&str, ZoneCensus<'_>> =
        view.zones.keys().map(|name| (name.as_str(), ZoneCensus::default())).collect();
    for member in &view.members {
        let zone = zones.entry(&member.zone).or_default();
        if progress.is_going(member) {
            zone.deleting += 1;
        } else if progress.is_leaving(&member.id) {
            zone.leaving += 1;
        } else {
            zone.ready += i64::from(!is_broken(member));
            if member.stale { &mut zone.stale } else { &mut zone.fresh }.push(member);
        }
    }
    for (name, zone) in &mut zones {
        zone.stale.sort_by_key(|member| (is_broken(member), member.health == Health::Down));
        zone.fresh.sort_by_key(|member| is_broken(member));
        let Some(tally) = progress.zones.get(*name) else { continue };
        let listed = count(&zone.stale) + count(&zone.fresh) + zone.leaving;
        zone.size = tally.size.into();
        zone.pending = (i64::from(tally.target) - listed).max(0);
        zone.is_moving = tally.from.is_some();
    }
    zones
}
