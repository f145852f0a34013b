//! A pool's budget and patience, from its manifest and the request.

use std::time::Duration;

use cloudup_api::{Group, Role};
use cloudup_models::pools::{Machine, guards};
use cloudup_rollout::{Amount, Options, Policy, Strategy};

use super::{Choice, GroupPool, POLL};

const USUAL_INTERVAL: Duration = Duration::from_secs(15);

impl GroupPool<'_> {
    pub(super) fn policy(&self, stale: &[&Machine]) -> Policy {
        let (group, inspection) = (self.first, self.run.inspection);
        let amount = |amount| match amount {
            cloudup_api::Amount::Count(count) => Amount::Count(count),
            cloudup_api::Amount::Percent(percent) => Amount::Percent(percent),
        };
        let one_by_one =
            |surge: bool| (Amount::Count(surge.into()), Amount::Count((!surge).into()));
        let settings = &group.rolling_update;
        let (max_surge, max_unavailable) = match inspection.request.choice {
            _ if group.role != Role::Node => one_by_one(false),
            Choice::One { surge, .. } => one_by_one(surge),
            _ if inspection.request.interactive => one_by_one(!settings.max_surge.is_zero()),
            _ => (amount(settings.max_surge), amount(settings.max_unavailable)),
        };
        // Whoever asks for a new machine is given one, and nothing is updated without Kubernetes.
        let is_in_place =
            guards::updates_in_place(group) && !stale.iter().any(|it| inspection.is_requested(it));
        let strategy = match group.role {
            Role::ControlPlane => Strategy::Quorum,
            _ if is_in_place => Strategy::InPlace,
            _ => Strategy::Replace,
        };
        let sum = |of: fn(&Group) -> u32| self.groups.iter().map(|group| of(group)).sum();
        let bounds = sum(|group| group.min_size)..=sum(|group| group.max_size);
        Policy { strategy, max_surge, max_unavailable, bounds }
    }

    pub(super) fn options(&self) -> Options {
        let pace = &self.run.inspection.request.pace;
        let interval = match self.first.role {
            Role::Bastion => pace.bastion_interval,
            Role::ControlPlane | Role::ApiServer => pace.control_plane_interval,
            Role::Node => pace.node_interval,
        };
        let cloud_only = self.run.session.cloud_only;
        // Passing over a member that never came back would be a step towards losing etcd.
        let may_pass_over = self.first.role != Role::ControlPlane;
        Options {
            poll: POLL,
            timeout: pace.validation_timeout,
            interval: interval.unwrap_or(if cloud_only { Duration::ZERO } else { USUAL_INTERVAL }),
            validate_count: if cloud_only { 1 } else { pace.validate_count },
            fail_on_drain_error: pace.fail_on_drain_error,
            fail_on_validate_error: pace.fail_on_validate_error || !may_pass_over,
        }
    }
}
