//! The limits of a roll.

use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Count(u32),
    Percent(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Replace,
    InPlace,
    /// The members vote, so they go one at a time and never at the cost of the majority.
    Quorum,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub strategy: Strategy,
    pub max_surge: Amount,
    pub max_unavailable: Amount,
    /// How far an autoscaler may move the pool's size during the roll.
    pub bounds: RangeInclusive<u32>,
}

impl Policy {
    /// The surge and the unavailable machines allowed in a pool of this size, over all its zones.
    /// Percentages round up for the first and down for the second, and the two are never both zero.
    pub fn budget(&self, size: u32) -> (u32, u32) {
        let of = |amount, round_up: u64| match amount {
            Amount::Count(count) => count,
            Amount::Percent(percent) => {
                let count = (u64::from(size) * u64::from(percent) + round_up) / 100;
                u32::try_from(count).unwrap_or(size)
            }
        };
        let (surge, unavailable) = match self.strategy {
            Strategy::Replace => (of(self.max_surge, 99), of(self.max_unavailable, 0)),
            Strategy::InPlace => (0, of(self.max_unavailable, 0)),
            Strategy::Quorum => (0, 1),
        };
        let surge = surge.min(size);
        (surge, unavailable.min(size).max(u32::from(surge == 0)))
    }
}
