//! What a job is given: credentials, a store, and a way to be stopped.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use cloudup_clouds::{Environment, Limiters};
use cloudup_engine::{ApplyOptions, Event, Plan, Secrets};
use cloudup_kubernetes::Dialer;
use cloudup_state::{LockOptions, State, Store, Writer};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

/// High enough that the clouds' own rate limits are what holds an apply back.
const STEPS_AT_ONCE: usize = 2048;
const FIRST_REMINDER: Duration = Duration::from_secs(10);
const BETWEEN_REMINDERS: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Session {
    pub environment: Environment,
    pub limiters: Limiters,
    /// A first preview needs none.
    pub store: Option<Store>,
    /// Contact no machine and no Kubernetes API.
    pub cloud_only: bool,
    /// The API server's URL, instead of the cluster's own address.
    pub api_server: Option<String>,
    /// A kubeconfig whose context for the cluster is used, instead of cloudup's own credential.
    pub kubeconfig: Option<PathBuf>,
    /// The person or program, for the lock and the history.
    pub who: String,
    pub lock_timeout: Duration,
    /// Once cancelled, nothing new is started.
    pub stop: CancellationToken,
    /// Hears, now and then, what a slow job is waiting for.
    pub remind: fn(&str),
}

/// Follows an apply.
pub trait Observer: Send {
    fn applying(&mut self, _plan: &Plan) {}

    fn event(&mut self, _event: Event<'_>) {}
}

/// For a caller that has nobody to tell.
impl Observer for () {}

impl Session {
    pub fn require_store(&self) -> Result<&Store> {
        self.store.as_ref().context(
            "no state store is named, and cloudup keeps the cluster's keys there\n\
             help: give --state or set CLOUDUP_STATE_STORE to a folder or a bucket, such as \
             ~/.cloudup or gs://BUCKET; or try cloudup without a cloud by adding --sandbox",
        )
    }

    /// Reads a cluster without taking its lock.
    pub async fn read(&self, cluster: &str) -> Result<State> {
        let Some(store) = &self.store else { return Ok(State::default()) };
        let state = store.cluster(cluster)?.read().await?;
        if !state.exists() {
            self.refuse_kops_cluster(cluster).await?;
        }
        Ok(state)
    }

    /// Runs `work` under the cluster's lock, which is given back whatever the outcome.
    pub async fn locked<T>(
        &self,
        cluster: &str,
        purpose: &str,
        work: impl AsyncFnOnce(&Writer) -> Result<T>,
    ) -> Result<T> {
        let writer = self.lock(cluster, purpose).await?;
        let outcome = work(&writer).await;
        writer.finish(outcome).await
    }

    /// End with [`Writer::finish`].
    pub async fn lock(&self, cluster: &str, purpose: &str) -> Result<Writer> {
        self.refuse_kops_cluster(cluster).await?;
        let options = self.lock_options(purpose);
        let cluster = self.require_store()?.cluster(cluster)?;
        self.stop.run_until_cancelled(cluster.lock(&options)).await.context("interrupted")?
    }

    /// Runs `work`. While that is slow, passes on what `why` then says.
    pub(crate) async fn waiting<T>(
        &self,
        why: impl Fn() -> Option<String>,
        work: impl Future<Output = T>,
    ) -> T {
        let (started, mut patience, mut work) = (Instant::now(), FIRST_REMINDER, Box::pin(work));
        loop {
            if let Ok(output) = timeout(patience, &mut work).await {
                return output;
            }
            if let Some(why) = why() {
                let seconds = started.elapsed().as_secs();
                (self.remind)(&format!("Still waiting after {seconds}s: {why}."));
            }
            patience = BETWEEN_REMINDERS;
        }
    }

    pub fn lock_options(&self, purpose: &str) -> LockOptions {
        LockOptions { timeout: self.lock_timeout, ..LockOptions::new(&self.who, purpose) }
    }

    /// Two clusters of one name would fight over its DNS records and its users' volumes.
    async fn refuse_kops_cluster(&self, name: &str) -> Result<()> {
        let store = self.require_store()?;
        anyhow::ensure!(
            !store.has_kops_cluster(name).await? || store.cluster(name)?.read().await?.exists(),
            "kops manages {name} in {}, and cloudup leaves its clusters alone\n\
             help: give the new cluster another name, or see \"Moving a cluster\" in docs/from-kops.md",
            store.location()
        );
        Ok(())
    }

    pub(crate) fn dialer(&self, cluster: &str) -> Dialer {
        let variable = |names| self.environment.first(names).map(str::to_owned);
        Dialer {
            server: self.api_server.clone(),
            kubeconfig: self.kubeconfig.clone().map(|path| (path, cluster.to_owned())),
            proxy: variable(&["HTTPS_PROXY", "https_proxy"]),
            no_proxy: variable(&["NO_PROXY", "no_proxy"]).unwrap_or_default(),
        }
    }

    pub fn not_found(&self, cluster: &str) -> anyhow::Error {
        match self.require_store() {
            Ok(store) => anyhow::anyhow!(
                "there is no cluster {cluster} in the state store {}\n\
                 help: `cloudup get clusters` lists what it has, and --state chooses another store",
                store.location()
            ),
            Err(error) => error,
        }
    }

    pub(crate) fn apply_options<'a>(
        &self,
        writer: &Writer,
        secrets: &'a dyn Secrets,
    ) -> ApplyOptions<'a> {
        let (stop, abort) = (self.stop.clone(), writer.lost());
        ApplyOptions { secrets, concurrency: STEPS_AT_ONCE, stop, abort }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_slow_work_says_what_it_waits_for() {
        static HEARD: Mutex<Vec<String>> = Mutex::new(Vec::new());
        let session = Session {
            environment: std::iter::empty::<(String, String)>().collect(),
            limiters: Limiters::default(),
            store: None,
            cloud_only: true,
            api_server: None,
            kubeconfig: None,
            who: String::new(),
            lock_timeout: Duration::ZERO,
            stop: CancellationToken::new(),
            remind: |text| HEARD.lock().unwrap().push(text.to_owned()),
        };
        for seconds in [9, 45] {
            let work = tokio::time::sleep(Duration::from_secs(seconds));
            session.waiting(|| Some("a has pods".to_owned()), work).await;
        }
        let expected = [10, 40].map(|it| format!("Still waiting after {it}s: a has pods."));
        assert_eq!(*HEARD.lock().unwrap(), expected);
    }
}
