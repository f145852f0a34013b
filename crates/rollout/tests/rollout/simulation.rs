//! A pool on tokio's paused clock, which records the worst that a roll does to it.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use anyhow::{Result, bail};
use async_trait::async_trait;
use cloudup_rollout::{
    Amount, Health, Member, Options, Policy, Pool, Progress, Strategy, View, Zone, roll,
};
use tokio::time::{Instant, sleep};

pub const BOOT: Duration = Duration::from_secs(120);
pub const DRAIN: Duration = Duration::from_secs(30);
pub const DELETE: Duration = Duration::from_secs(45);
/// How long a request takes to arrive, and its reply to come back.
const LATENCY: Duration = Duration::from_millis(100);

pub struct Machine {
    pub name: String,
    pub zone: String,
    pub stale: bool,
    pub cordoned: bool,
    /// `None` for one that never works.
    pub ready_at: Option<Instant>,
    gone_at: Option<Instant>,
}

impl Machine {
    fn is_ready(&self) -> bool {
        self.gone_at.is_none() && self.ready_at.is_some_and(|at| at <= Instant::now())
    }
}

#[derive(Default)]
pub struct State {
    pub machines: Vec<Machine>,
    pub sizes: BTreeMap<String, u32>,
    pub saved: Progress,
    pub made: usize,
    pub new_machines_fail: bool,
    pub is_out_of_stock: bool,
    /// Machines that were asked for and have not appeared, by zone.
    pub owed: BTreeMap<String, u32>,
    pub undrainable: Option<String>,
    pub removed: Vec<String>,
    pub most_machines: usize,
    pub fewest_serving: usize,
    /// The most new machines there have been while none of them worked.
    pub most_unproven: usize,
}

impl State {
    pub fn add(&mut self, zone: &str) {
        if self.is_out_of_stock {
            return *self.owed.entry(zone.to_owned()).or_default() += 1;
        }
        self.made += 1;
        self.machines.push(Machine {
            name: format!("m{}", self.made),
            zone: zone.to_owned(),
            stale: false,
            cordoned: false,
            ready_at: (!self.new_machines_fail).then(|| Instant::now() + BOOT),
            gone_at: None,
        });
        self.measure();
    }

    pub fn count(&self, zone: &str) -> u32 {
        self.machines.iter().filter(|it| it.zone == zone && it.gone_at.is_none()).map(|_| 1).sum()
    }

    pub fn serving(&self) -> usize {
        self.machines.iter().filter(|it| it.is_ready() && !it.cordoned).count()
    }

    fn edit(&mut self, name: &str, change: impl FnOnce(&mut Machine)) {
        self.machines.iter_mut().find(|it| it.name == name).map(change);
        self.measure();
    }

    fn measure(&mut self) {
        self.most_machines = self.most_machines.max(self.machines.len());
        self.fewest_serving = self.fewest_serving.min(self.serving());
        let fresh = || self.machines.iter().filter(|it| !it.stale);
        if !fresh().any(Machine::is_ready) {
            self.most_unproven = self.most_unproven.max(fresh().count());
        }
    }
}

pub struct Simulation {
    state: Mutex<State>,
    pub policy: Policy,
}

impl Simulation {
    /// Stale, ready machines named `m1`, `m2` and so on, in zones `z0`, `z1` and so on.
    pub fn new(sizes: &[u32], max_surge: Amount, max_unavailable: Amount) -> Self {
        let mut state = State::default();
        for (at, size) in sizes.iter().enumerate() {
            state.sizes.insert(format!("z{at}"), *size);
            (0..*size).for_each(|_| state.add(&format!("z{at}")));
        }
        for machine in &mut state.machines {
            (machine.stale, machine.ready_at) = (true, Some(Instant::now()));
        }
        (state.fewest_serving, state.most_unproven) = (state.machines.len(), 0);
        let policy =
            Policy { strategy: Strategy::Replace, max_surge, max_unavailable, bounds: 0..=1000 };
        Self { state: Mutex::new(state), policy }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap();
        state.machines.retain(|it| it.gone_at.is_none_or(|at| at > Instant::now()));
        state
    }

    pub async fn roll(&self) -> Result<()> {
        let options = Options {
            poll: Duration::from_secs(4),
            timeout: Duration::from_secs(900),
            interval: Duration::ZERO,
            validate_count: 2,
            fail_on_drain_error: true,
            fail_on_validate_error: true,
        };
        let saved = self.state().saved.clone();
        roll(self, saved, &self.policy, &options, &|_| {}).await
    }

    async fn request<T>(&self, act: impl FnOnce(&mut State) -> T) -> Result<T> {
        sleep(LATENCY).await;
        let reply = act(&mut self.state());
        sleep(LATENCY).await;
        Ok(reply)
    }
}

#[async_trait]
impl Pool for Simulation {
    async fn observe(&self) -> Result<View> {
        let member = |it: &Machine| Member {
            id: it.name.clone(),
            name: it.name.clone(),
            zone: it.zone.clone(),
            stale: it.stale,
            health: match it.gone_at {
                Some(_) => Health::Deleting,
                None if it.is_ready() => Health::Ready,
                None => Health::Unready("has not joined".into()),
            },
        };
        self.request(|state| {
            let zone = |name: &str, size| Zone {
                target: state.count(name) + state.owed.get(name).unwrap_or(&0),
                size,
            };
            View {
                zones: state.sizes.iter().map(|(it, size)| (it.clone(), zone(it, *size))).collect(),
                members: state.machines.iter().map(member).collect(),
            }
        })
        .await
    }

    async fn save(&self, progress: &Progress) -> Result<()> {
        self.request(|state| state.saved = progress.clone()).await
    }

    async fn grow(&self, zone: &str, by: u32) -> Result<()> {
        self.request(|state| (0..by).for_each(|_| state.add(zone))).await
    }

    async fn withdraw(&self, zone: &str, by: u32) -> Result<u32> {
        self.request(|state| {
            let owed = state.owed.entry(zone.to_owned()).or_default();
            let withdrawn = by.min(*owed);
            *owed -= withdrawn;
            withdrawn
        })
        .await
    }

    async fn remove(&self, members: &[Member]) -> Result<()> {
        self.request(|state| {
            for member in members {
                state.removed.push(member.name.clone());
                state.edit(&member.name, |machine| {
                    assert!(machine.cordoned, "{} was not drained", machine.name);
                    machine.gone_at = Some(Instant::now() + DELETE);
                });
            }
        })
        .await?;
        sleep(DELETE).await;
        Ok(())
    }

    async fn drain(&self, member: &Member) -> Result<()> {
        self.request(|state| state.edit(&member.name, |it| it.cordoned = true)).await?;
        sleep(DRAIN).await;
        if self.state().undrainable.as_ref() == Some(&member.name) {
            bail!("a budget allows no eviction");
        }
        Ok(())
    }

    async fn release(&self, name: &str) -> Result<()> {
        self.request(|state| state.edit(name, |it| it.cordoned = false)).await
    }

    async fn renew(&self, member: &Member) -> Result<()> {
        sleep(BOOT).await;
        self.request(|state| state.edit(&member.name, |it| it.stale = false)).await
    }

    async fn forget(&self, name: &str) -> Result<()> {
        self.request(|state| assert!(state.machines.iter().all(|it| it.name != name))).await
    }
}

pub fn on_paused_clock<T>(work: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(work)
}
