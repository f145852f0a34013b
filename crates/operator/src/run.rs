//! Starts the watches and the controllers, while this replica is the leader.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use cloudup_state::Location;
use cloudup_workflows::Session;
use futures::{
    Stream, StreamExt,
    channel::mpsc::{UnboundedReceiver, unbounded},
    future::ready,
    stream,
};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client, ResourceExt,
    core::PartialObjectMeta,
    runtime::{
        Controller, WatchStreamExt,
        controller::{self, Action},
        events::Recorder,
        reflector::ObjectRef,
        watcher,
    },
};
use kube_lease_manager::LeaseManagerBuilder;
use tokio::net::TcpListener;

use crate::{
    cache::{Cache, Change},
    cluster,
    fleet::{Fleet, Kept},
    group,
    health::Metrics,
    install::shard_name,
    machine,
    objects::{MANAGER, Object},
    resources::{Cluster, is_deleting},
    wake::{self, Wake},
};

/// Gathers the objects of one `kubectl apply` into one pass.
const DEBOUNCE: Duration = Duration::from_millis(200);
/// The cache may not have shown an earlier write, so a status is checked once more after each.
const RECHECK: Duration = Duration::from_secs(2);
const STATUSES_AT_ONCE: u16 = 16;

#[derive(Clone)]
pub struct Options {
    /// The operator's own: only its endpoints, limiters and flags reach a cluster.
    pub session: Session,
    pub state: Location,
    /// Only objects with these labels are managed.
    pub selector: Option<String>,
    pub drift_interval: Duration,
    pub clusters_at_once: u16,
    pub lease_seconds: u64,
    pub listen: SocketAddr,
}

/// Runs until `options.session.stop` is cancelled, and lets the steps in flight finish.
pub async fn run(options: Options) -> Result<()> {
    let metrics = Metrics::default();
    let listener = TcpListener::bind(options.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", options.listen))?;
    tracing::info!("health and metrics are at http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, metrics.routes()).into_future());

    let client = Client::try_default().await.context("cannot connect to Kubernetes")?;
    let lease = LeaseManagerBuilder::new(client.clone(), shard_name(options.selector.as_deref()))
        .with_namespace(client.default_namespace())
        .with_duration(options.lease_seconds)
        .with_grace(options.lease_seconds.div_ceil(2));
    let (mut is_leader, holder) =
        lease.build().await.context("cannot use the Lease")?.watch().await;
    metrics.started.set(1);

    let stop = options.session.stop.clone();
    let mut was_deposed = false;
    if stop.run_until_cancelled(is_leader.wait_for(|leads| *leads)).await.transpose()?.is_some() {
        tracing::info!("this replica leads");
        metrics.leader.set(1);
        let deposed = async {
            was_deposed =
                stop.run_until_cancelled(is_leader.wait_for(|leads| !leads)).await.is_some();
            stop.cancel();
        };
        tokio::join!(lead(client, options, metrics), deposed);
    }
    // Closing the channel gives the Lease up, so that a standby need not wait for it to run out.
    drop(is_leader);
    let _ = tokio::time::timeout(Duration::from_secs(5), holder).await;
    if was_deposed {
        bail!("another replica has taken the Lease");
    }
    Ok(())
}

async fn lead(client: Client, options: Options, metrics: Metrics) {
    let config = watcher::Config { label_selector: options.selector.clone(), ..Default::default() };
    let (clusters, cluster_changes, cluster_queue) = keep(&client, &config);
    let (groups, group_changes, group_queue) = keep(&client, &config);
    let (machines, machine_changes, machine_queue) = keep(&client, &config);
    let recorder = Recorder::new(client.clone(), MANAGER.into());
    let memory = Default::default();
    let fleet =
        Arc::new(Fleet { client, options, recorder, metrics, clusters, groups, machines, memory });

    let own = fleet.clone();
    let cluster_changes = cluster_changes.inspect(move |change| interrupt(&own, change));
    tokio::spawn(follow(fleet.clone(), cluster_changes, wake::after_cluster));
    tokio::spawn(follow(fleet.clone(), group_changes, wake::after_group));
    tokio::spawn(follow(fleet.clone(), machine_changes, wake::after_machine));
    tokio::spawn(follow_secrets(fleet.clone()));

    // A pass that started before the groups were known would take them for deleted.
    let filled = async {
        let (clusters, groups) = (&fleet.clusters.cache.store, &fleet.groups.cache.store);
        let machines = &fleet.machines.cache.store;
        tokio::try_join!(
            clusters.wait_until_ready(),
            groups.wait_until_ready(),
            machines.wait_until_ready()
        )
    };
    if fleet.options.session.stop.run_until_cancelled(filled).await.is_none() {
        return;
    }
    let again_if =
        |wrote: bool| if wrote { Action::requeue(RECHECK) } else { Action::await_change() };
    tokio::join!(
        control(
            &fleet,
            &fleet.clusters,
            cluster_queue,
            fleet.options.clusters_at_once,
            cluster::reconcile
        ),
        control(
            &fleet,
            &fleet.groups,
            group_queue,
            STATUSES_AT_ONCE,
            move |it, fleet| async move { group::reconcile(it, &fleet).await.map(again_if) }
        ),
        control(
            &fleet,
            &fleet.machines,
            machine_queue,
            STATUSES_AT_ONCE,
            move |it, fleet| async move { machine::reconcile(it, &fleet).await.map(again_if) }
        ),
    );
}

fn keep<K: Object>(
    client: &Client,
    config: &watcher::Config,
) -> (Kept<K>, impl Stream<Item = Change<K>> + Send + use<K>, UnboundedReceiver<ObjectRef<K>>) {
    let (cache, changes) = Cache::watch(Api::all(client.clone()), config.clone());
    let (queue, woken) = unbounded();
    (Kept { cache, queue }, changes, woken)
}

/// A pause or a deletion does not wait for a long roll to end.
fn interrupt(fleet: &Fleet, change: &Change<Cluster>) {
    let halts = |cluster: &Cluster| (cluster.spec.operator.paused, is_deleting(cluster));
    if let Change::One { old: Some(old), new: Some(new) } = change
        && halts(old) != halts(new)
        && let Some(stop) = fleet.remember(&ObjectRef::from_obj(new), |memory| memory.stop.take())
    {
        stop.cancel();
    }
}

async fn follow<K: Object>(
    fleet: Arc<Fleet>,
    changes: impl Stream<Item = Change<K>>,
    rule: fn(Option<&K>, Option<&K>) -> Vec<Wake>,
) {
    let react = |change| {
        match change {
            Change::One { old, new } => {
                rule(old.as_deref(), new.as_deref()).into_iter().for_each(|it| fleet.wake(it))
            }
            Change::Everything => wake_all(&fleet),
        }
        ready(())
    };
    changes.for_each(react).await;
}

fn wake_all(fleet: &Fleet) {
    fleet.clusters.wake_each(fleet.clusters.cache.store.state());
    fleet.groups.wake_each(fleet.groups.cache.store.state());
    fleet.machines.wake_each(fleet.machines.cache.store.state());
}

/// Watches only names, so that other people's Secrets are never in memory.
async fn follow_secrets(fleet: Arc<Fleet>) {
    let api: Api<PartialObjectMeta<Secret>> = Api::all(fleet.client.clone());
    let mut events = watcher(api, watcher::Config::default()).default_backoff().boxed();
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::Apply(secret) | watcher::Event::Delete(secret)) => {
                let namespace = &secret.metadata.namespace;
                let (clusters, groups) =
                    (fleet.clusters.cache.store.state(), fleet.groups.cache.store.state());
                let clusters = clusters
                    .iter()
                    .map(Arc::as_ref)
                    .filter(|it| it.metadata.namespace == *namespace);
                let groups =
                    groups.iter().map(Arc::as_ref).filter(|it| it.metadata.namespace == *namespace);
                wake::after_secret(&secret.name_any(), clusters, groups)
                    .into_iter()
                    .for_each(|it| fleet.wake(it));
            }
            Ok(watcher::Event::InitDone) => wake_all(&fleet),
            Ok(_) => {}
            Err(error) => tracing::warn!("cannot watch secrets: {error}"),
        }
    }
}

async fn control<K: Object, F: Future<Output = Result<Action>> + Send + 'static>(
    fleet: &Arc<Fleet>,
    kept: &Kept<K>,
    queue: UnboundedReceiver<ObjectRef<K>>,
    at_once: u16,
    reconcile: impl Fn(Arc<K>, Arc<Fleet>) -> F,
) {
    let counted = |object: Arc<K>, fleet: Arc<Fleet>| {
        let work = reconcile(object.clone(), fleet.clone());
        async move {
            let result = work.await;
            let outcome = if result.is_ok() { "ok" } else { "error" };
            let labels = [("kind", K::kind(&()).into()), ("result", outcome.into())];
            fleet.metrics.reconciles.get_or_create(&labels).inc();
            Ok::<_, std::convert::Infallible>(result.unwrap_or_else(|error| {
                let is_race =
                    matches!(error.downcast_ref(), Some(kube::Error::Api(it)) if it.is_conflict());
                if !is_race {
                    tracing::warn!("{}: {error:#}", ObjectRef::from_obj(&*object));
                }
                Action::requeue(RECHECK)
            }))
        }
    };
    Controller::for_stream(stream::empty(), kept.cache.store.clone())
        .reconcile_on(queue)
        .with_config(controller::Config::default().debounce(DEBOUNCE).concurrency(at_once))
        .graceful_shutdown_on(fleet.options.session.stop.clone().cancelled_owned())
        .run(counted, |_, never, _| match *never {}, fleet.clone())
        .for_each(|_| ready(()))
        .await;
}
