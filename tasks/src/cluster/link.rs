//! The ways into one cluster: its API server, and SSH to its control plane.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use cloudup_engine::{Kind, Secrets, Step, Text};
use cloudup_kubernetes::{Client, Dialer, objects};
use cloudup_pki::Keyring;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::{
    sync::{OnceCell, Semaphore},
    time::{Instant, sleep},
};

use super::{Home, Record, Shell, Target, home::Errands, record::HostKeys, secrets};

/// Below sshd's limit on connections that have not yet logged in.
const WRITES_AT_ONCE: usize = 8;
/// A login that hangs is given up early enough to try again.
const LOGINS_PER_PATIENCE: u32 = 5;
pub(super) const PAUSE: Duration = Duration::from_secs(3);
/// For a machine that has answered before.
pub(super) const SHORT_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Default, Serialize)]
pub struct Route {
    pub api: Text,
    pub members: Vec<Target<Text>>,
}

pub struct Link {
    pub dialer: Dialer,
    record: Mutex<Record>,
    keyring: OnceLock<Keyring>,
    errands: Errands,
    /// How long a new machine may take to answer.
    pub(super) patience: Duration,
    /// Set when the API server has failed us, or cannot be up yet.
    pub(super) api_is_down: AtomicBool,
    client: OnceCell<Client>,
    writes: Semaphore,
}

#[async_trait]
impl Secrets for Link {
    async fn get(&self, name: &str) -> Result<String> {
        secrets::reveal(self.keyring()?, name)
    }
}

impl Link {
    pub fn new(dialer: Dialer, record: Record, patience: Duration) -> Self {
        Self {
            dialer,
            record: Mutex::new(record),
            keyring: OnceLock::new(),
            errands: Errands::new(),
            patience,
            api_is_down: AtomicBool::new(false),
            client: OnceCell::new(),
            writes: Semaphore::new(WRITES_AT_ONCE),
        }
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets `work` use the cluster's keys and change its record.
    pub async fn serve<T>(
        &self,
        keyring: Keyring,
        home: &dyn Home,
        work: impl Future<Output = T>,
    ) -> T {
        self.keyring.get_or_init(|| keyring);
        tokio::select! {
            done = work => done,
            never = self.errands.run(home) => match never {},
        }
    }

    pub(super) fn keyring(&self) -> Result<&Keyring> {
        self.keyring.get().context("the cluster's keys have not been read")
    }

    pub async fn edit(&self, change: impl Fn(&mut Record) + Send + Sync + 'static) -> Result<()> {
        change(&mut self.record());
        self.errands.save(Arc::new(change)).await
    }

    /// The API server at this address. Sends no request.
    pub async fn client(&self, address: &str) -> Result<&Client> {
        let keyring = self.keyring()?;
        self.client.get_or_try_init(|| self.dialer.connect(address, keyring)).await
    }

    /// Waits until the machine lets us in. Its host key comes from its cloud where that can tell,
    /// and is otherwise trusted at first use. Either way it is then held to it.
    pub async fn log_in(&self, target: &Target<String>, patience: Duration) -> Result<Shell> {
        let deadline = Instant::now() + patience;
        let keys = self.host_keys(target, deadline).await?;
        let shell = Shell::new(target, &self.keyring()?.ssh, &keys)?;
        shell.wait_until_up(deadline, self.patience / LOGINS_PER_PATIENCE).await?;
        let seen = HostKeys { machine: target.id.clone(), keys: shell.host_keys()? };
        let name = target.name.clone();
        self.edit(move |record| drop(record.host_keys.insert(name.clone(), seen.clone()))).await?;
        Ok(shell)
    }

    async fn host_keys(&self, target: &Target<String>, deadline: Instant) -> Result<Vec<String>> {
        let known = self.record().host_keys.get(&target.name).cloned();
        if let Some(known) = known.filter(|known| known.machine == target.id) {
            return Ok(known.keys);
        }
        loop {
            match self.errands.host_keys(&target.name).await? {
                Some(keys) if keys.is_empty() => ensure!(
                    Instant::now() < deadline,
                    "{} has not published its SSH host keys\n\
                     help: read its serial console, and check that guest attributes are allowed",
                    target.name
                ),
                keys => return Ok(keys.unwrap_or_default()),
            }
            sleep(PAUSE).await;
        }
    }

    /// Writes objects through the API. Where that cannot be reached, as before it first starts,
    /// they are left on a member, which applies them as soon as it can.
    pub(super) async fn write<T: Kind>(
        &self,
        step: &Step<'_, T>,
        route: &Route,
        mut objects: Vec<Value>,
    ) -> Result<()> {
        let _turn = self.writes.acquire().await?;
        let now = format!("{:.3}", Timestamp::now());
        for object in &mut objects {
            object["metadata"]["annotations"] = json!({"cloudup.dev/written": now});
        }
        let mut reason = anyhow!("the API server is not reachable");
        if !self.api_is_down.load(Ordering::Relaxed) {
            match self.apply(&step.resolve(&route.api).await?, &objects).await {
                Err(error) if !objects::was_refused(&error) && !self.dialer.is_directed() => {
                    reason = error
                }
                answered => return answered,
            }
            self.api_is_down.store(true, Ordering::Relaxed);
        }
        let left = self.leave_on_a_member(step, route, &objects).await;
        left.with_context(|| format!("{reason:#}; and SSH failed too"))
    }

    async fn apply(&self, address: &str, all: &[Value]) -> Result<()> {
        let client = self.client(address).await?;
        for object in all {
            objects::apply(client, object).await?;
        }
        Ok(())
    }

    async fn leave_on_a_member<T: Kind>(
        &self,
        step: &Step<'_, T>,
        route: &Route,
        objects: &[Value],
    ) -> Result<()> {
        let mut failure = anyhow!("no control-plane machine can be reached");
        for member in &route.members {
            let left = async {
                let shell = self.log_in(&member.resolve(step).await?, SHORT_PATIENCE).await?;
                shell.run("objects", &serde_json::to_vec(objects)?, self.patience).await
            };
            match left.await {
                Ok(_) => return Ok(()),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}
