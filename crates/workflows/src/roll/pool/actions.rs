//! What the rollout sees of a pool, and what it can do to it.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use cloudup_api::{Group, Role};
use cloudup_kubernetes::nodes;
use cloudup_models::{
    Ledger,
    pools::{Machine, Move},
};
use cloudup_rollout::{Health, Member, Pool, Progress, View, Zone};
use tokio::time::sleep;

use super::{GroupPool, lock};

#[async_trait]
impl Pool for GroupPool<'_> {
    async fn observe(&self) -> Result<View> {
        if !self.is_halting.load(Relaxed) {
            if self.was_declined.load(Relaxed) {
                bail!("asked to stop");
            } else if self.run.has_failed.load(Relaxed) {
                self.followed.store(true, Relaxed);
                bail!("the roll of another group has failed");
            }
        }
        let look = self.look().await?;
        let known = lock(&self.known);
        let mut view = View::default();
        for fleet in self.fleets(&look) {
            view.zones
                .insert(fleet.zone.clone(), Zone { target: fleet.target, size: fleet.target });
        }
        let is_standalone = view.zones.is_empty();
        let is_control_plane = self.first.role == Role::ControlPlane;
        if is_control_plane {
            let zone =
                |group: &&Group| (group.name.clone(), Zone { target: 0, size: group.min_size });
            view.zones.extend(self.groups.iter().map(zone));
        } else if is_standalone {
            let zones = cloudup_models::pools::zones_of(self.first).iter();
            view.zones.extend(zones.map(|zone| (zone.clone(), Zone::default())));
        }
        for machine in self.machines(&look) {
            let zone = self.zone_of(&look, machine).to_owned();
            let mut health = look.health(machine, self.first.role);
            if health != Health::Deleting && known.overlooked.contains(&machine.id) {
                health = Health::Ready;
            }
            if is_standalone && health != Health::Deleting {
                let zone = view.zones.entry(zone.clone()).or_default();
                zone.target += 1;
                zone.size += u32::from(!is_control_plane);
            }
            let (id, name) = (machine.id.clone(), machine.name.clone());
            view.members.push(Member { stale: known.stale.contains(&id), id, name, zone, health });
        }
        Ok(view)
    }

    async fn save(&self, progress: &Progress) -> Result<()> {
        let change = |ledger: &mut Ledger| {
            ledger.rolls.progress.insert(self.name.to_owned(), progress.clone());
            ledger.rolls.progress.retain(|_, progress| !progress.is_empty());
        };
        self.run.writer.edit_ledger(change).await
    }

    async fn grow(&self, zone: &str, count: u32) -> Result<()> {
        let look = self.last_look()?;
        if let Some(fleet) = self.fleets(&look).find(|fleet| fleet.zone == zone) {
            return self.provider()?.grow(&look.snapshot, fleet, count).await;
        }
        let group = if self.first.role == Role::ControlPlane { zone } else { self.name };
        self.run
            .add_machines(group, &Move::Add { group: group.into(), zone: zone.into(), count })
            .await
    }

    async fn withdraw(&self, zone: &str, count: u32) -> Result<u32> {
        let look = self.last_look()?;
        let Some(fleet) = self.fleets(&look).find(|fleet| fleet.zone == zone) else { return Ok(0) };
        self.provider()?.withdraw(fleet, count).await
    }

    async fn remove(&self, members: &[Member]) -> Result<()> {
        let look = self.last_look()?;
        let is_named = |machine: &&Machine| members.iter().any(|member| member.id == machine.id);
        let machines: Vec<Machine> = self.machines(&look).filter(is_named).cloned().collect();
        let resource = machines.first().map(|machine| &machine.resource);
        if let Some(fleet) = self.fleets(&look).find(|fleet| Some(&fleet.resource) == resource) {
            return self.provider()?.delete_machines(&look.snapshot, fleet, &machines).await;
        }
        // The API may go with the machine, and its replacement must not inherit a Ready Node.
        if self.first.role == Role::ControlPlane {
            for name in machines.iter().filter_map(|machine| self.node_name(&machine.name)) {
                nodes::delete(&self.run.watch.client()?, &name).await?;
            }
        }
        self.run.remove_machines(&machines).await
    }

    async fn drain(&self, member: &Member) -> Result<()> {
        let request = &self.run.inspection.request;
        let must_ask = request.interactive && !self.is_halting.load(Relaxed);
        if must_ask && !self.run.observer.may_drain(&member.name) {
            // Not an error of the drain, which an option could pass over: the next look stops the roll.
            self.was_declined.store(true, Relaxed);
            return std::future::pending().await;
        }
        let Some(node) = self.node_name(&member.name) else { return Ok(()) };
        let client = self.run.watch.client()?;
        let drain = cloudup_kubernetes::drain(&client, &node, request.pace.drain_timeout);
        self.run.session.waiting(|| Some(format!("{node} still has pods")), drain).await?;
        if member.health == Health::Ready {
            sleep(request.pace.post_drain_delay).await;
        }
        Ok(())
    }

    async fn release(&self, name: &str) -> Result<()> {
        // If the API is away, the cordon is lifted when the roll ends.
        let is_away = self.last_look()?.kubernetes_failure().is_some();
        let Some(node) = self.node_name(name).filter(|_| !is_away) else { return Ok(()) };
        nodes::release(&self.run.watch.client()?, &node).await
    }

    async fn renew(&self, member: &Member) -> Result<()> {
        let inspection = self.run.inspection;
        let node = self.node_name(&member.name).context(
            "its group is updated in place, which needs Kubernetes\nhelp: leave out --cloudonly",
        )?;
        let script = cloudup_models::bootstrap::in_place_script(self.first)?;
        let (client, timeout) =
            (self.run.watch.client()?, inspection.request.pace.validation_timeout);
        cloudup_kubernetes::run_on_host(&client, &node, &script, timeout).await?;
        nodes::wait_for_kubelet(
            &client,
            &node,
            &self.first.kubernetes_version.to_string(),
            timeout,
        )
        .await?;
        let hash = inspection.wanted_hash(self.name).context("its group was not inspected")?;
        let record =
            |ledger: &mut Ledger| drop(ledger.rolls.renewed.insert(member.id.clone(), hash));
        self.run.writer.edit_ledger(record).await?;
        lock(&self.known).stale.remove(&member.id);
        Ok(())
    }

    async fn forget(&self, name: &str) -> Result<()> {
        let node = self.node_name(name).filter(|_| self.first.role != Role::ControlPlane);
        let Some(node) = node else { return Ok(()) };
        nodes::delete(&self.run.watch.client()?, &node).await
    }
}
