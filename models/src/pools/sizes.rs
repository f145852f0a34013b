//! How many machines a group has in each zone.

use std::collections::BTreeMap;

pub type ZoneSizes = BTreeMap<String, u32>;

/// kops's split: an equal share for each zone, and one more for the first zones in name order.
pub fn spread(total: u32, zones: &[String]) -> ZoneSizes {
    let mut sizes: ZoneSizes = zones.iter().map(|zone| (zone.clone(), 0)).collect();
    let count = u32::try_from(sizes.len()).unwrap_or(u32::MAX);
    for (at, size) in (0..).zip(sizes.values_mut()) {
        *size = total / count + u32::from(at < total % count);
    }
    sizes
}

/// The live sizes, moved as little as it takes to bring their total within the bounds. A fixed
/// size or a change of zones spreads the machines anew.
pub(super) fn within(min: u32, max: u32, zones: &[String], mut live: ZoneSizes) -> ZoneSizes {
    // Once the group runs in all of its zones, what it left elsewhere must not be counted again.
    let present: Option<Vec<u32>> = zones.iter().map(|zone| live.get(zone).copied()).collect();
    if present.is_some_and(|sizes| sizes.iter().any(|size| *size > 0)) {
        live.retain(|zone, _| zones.contains(zone));
    }
    live.values_mut().for_each(|size| *size = max.min(*size));
    let live_total = live.values().fold(0, |sum: u32, size| sum.saturating_add(*size));
    let total = live_total.min(max).max(min);
    let even = spread(total, zones);
    if min == max || !even.keys().eq(live.keys()) {
        return even;
    }
    for _ in live_total..total {
        live.values_mut().min().into_iter().for_each(|smallest| *smallest += 1);
    }
    for _ in total..live_total {
        live.values_mut().max().into_iter().for_each(|largest| *largest -= 1);
    }
    live
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sized(min: u32, max: u32, live: &[u32]) -> Vec<u32> {
        let zones = ["c", "a", "b"].map(String::from);
        let live = ["a", "b", "c"].map(String::from).into_iter().zip(live.iter().copied());
        within(min, max, &zones, live.collect()).into_values().collect()
    }

    #[test]
    fn a_new_group_is_spread_as_in_kops() {
        assert_eq!(sized(5, 9, &[]), [2, 2, 1]);
    }

    #[test]
    fn an_autoscalers_sizes_are_left_alone_within_the_bounds() {
        assert_eq!(sized(2, 10, &[0, 6, 1]), [0, 6, 1]);
    }

    #[test]
    fn a_size_outside_the_bounds_moves_to_the_nearest_one() {
        assert_eq!(sized(9, 10, &[0, 6, 1]), [2, 6, 1]);
        assert_eq!(sized(2, 4, &[0, 6, 1]), [0, 3, 1]);
        assert_eq!(sized(2, 4, &[0, u32::MAX, 1]), [0, 3, 1]);
    }

    #[test]
    fn a_new_zone_gets_its_share_of_the_live_size() {
        assert_eq!(sized(2, 10, &[3, 3]), [2, 2, 2]);
    }
}
