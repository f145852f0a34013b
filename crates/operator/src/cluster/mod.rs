//! A cluster's pass: one look at its clouds, then at most one apply, roll or deletion.
//!
//! Looking takes no lock and writes only what has changed, so an idle cluster writes nothing.

mod converge;
mod inventory;
mod proposal;
mod removal;

use std::{sync::Arc, time::Instant};

use anyhow::{Context, Result};
use cloudup_api::Problems;
use cloudup_workflows::{Session, open_store};
use kube::{
    Resource, ResourceExt,
    runtime::{
        controller::Action,
        events::{Event, EventType},
        reflector::ObjectRef,
    },
};
use tokio_util::sync::CancellationToken;

use crate::{
    conditions::Verdict,
    fleet::Fleet,
    objects::{api_of, set_finalizer, write_status},
    resources::{Cluster, ClusterStatus, generation, is_deleting},
    tenant::{self, Credentials},
};

/// The API server refuses an event with a longer note.
const LONGEST_NOTE_BYTES: usize = 1000;

enum Ending {
    /// Nothing more happens until someone edits something, or the cloud drifts.
    Settled(Verdict),
    Unsettled(Verdict),
    Gone,
}

struct Pass<'a> {
    fleet: &'a Fleet,
    reference: ObjectRef<Cluster>,
    /// With the status as it was last written.
    cluster: Cluster,
    status: ClusterStatus,
}

pub async fn reconcile(cached: Arc<Cluster>, fleet: Arc<Fleet>) -> Result<Action> {
    let reference = ObjectRef::from_obj(&*cached);
    let stop = fleet.options.session.stop.child_token();
    fleet.remember(&reference, |memory| memory.stop = Some(stop.clone()));
    // A pause or an approval is never judged from the cache.
    let Some(cluster) = api_of(&fleet.client, &*cached).get_opt(&cached.name_any()).await? else {
        return Ok(Action::await_change());
    };
    let labels =
        [("namespace", cluster.namespace().unwrap_or_default()), ("cluster", cluster.name_any())];
    let status = cluster.status.clone().unwrap_or_default();
    let mut pass = Pass { fleet: &fleet, reference, cluster, status };

    let started = Instant::now();
    let ending = pass.run(stop).await;
    fleet.metrics.pass_seconds.observe(started.elapsed().as_secs_f64());
    let (verdict, is_settled) = match ending {
        Ok(Ending::Settled(verdict)) => (verdict, true),
        Ok(Ending::Unsettled(verdict)) => (verdict, false),
        Ok(Ending::Gone) => {
            fleet.metrics.cluster_ready.remove(&labels);
            return set_finalizer(&fleet.client, &pass.cluster, false)
                .await
                .map(|()| Action::await_change());
        }
        Err(error) => (failure(error), false),
    };
    fleet.metrics.cluster_ready.get_or_create(&labels).set(verdict.holds.into());
    pass.report(&verdict).await?;
    Ok(Action::requeue(fleet.pause(&pass.reference, is_settled)))
}

fn failure(error: anyhow::Error) -> Verdict {
    let reason = if error.is::<Problems>() { "Invalid" } else { "Failed" };
    error.downcast().unwrap_or_else(|error| Verdict::no(reason, format!("{error:#}")))
}

impl Pass<'_> {
    async fn run(&mut self, stop: CancellationToken) -> Result<Ending> {
        let Fleet { client, options, .. } = self.fleet;
        if self.cluster.spec.operator.paused {
            return Ok(Ending::Settled(Verdict::no("Paused", "operator.paused is true")));
        }
        let (name, namespace) =
            (self.cluster.name_any(), self.cluster.namespace().context("no namespace")?);
        let own = &options.session.environment;
        let store = open_store(tenant::store_of(&options.state, &namespace)?, own)?;
        let state = store.cluster(&name)?.read().await?;
        if is_deleting(&self.cluster) && !state.exists() {
            return Ok(Ending::Gone);
        }
        let secret = &self.cluster.spec.operator.credentials_secret;
        let credentials = Credentials::read(client, &namespace, secret, own).await?;
        let environment = credentials.environment.clone();
        let remind: fn(&str) = |text| tracing::debug!("{text}");
        let session =
            Session { environment, store: Some(store), stop, remind, ..options.session.clone() };
        if is_deleting(&self.cluster) {
            return self.remove(&session, &credentials, &state).await;
        }
        set_finalizer(client, &self.cluster, true).await?;
        self.converge(&session, &credentials, &state).await
    }

    /// Writes the status if it has changed, with an event if the verdict has.
    async fn report(&mut self, verdict: &Verdict) -> Result<()> {
        let old = self.cluster.status.clone().unwrap_or_default();
        self.status.observed_generation = generation(&self.cluster);
        self.status.conditions =
            vec![verdict.condition("Ready", generation(&self.cluster), &old.conditions)];
        if self.status != old {
            write_status(&self.fleet.client, &self.cluster, &self.status).await?;
            self.cluster.status = Some(self.status.clone());
        }
        if old.conditions.iter().all(|condition| condition.reason != verdict.reason) {
            self.announce(verdict).await;
        }
        Ok(())
    }

    async fn announce(&self, Verdict { reason, message, .. }: &Verdict) {
        tracing::info!("{}: {reason} {message:?}", self.reference);
        let is_trouble = matches!(*reason, "Failed" | "Invalid") || reason.ends_with("Missing");
        let event = Event {
            type_: if is_trouble { EventType::Warning } else { EventType::Normal },
            reason: (*reason).to_owned(),
            note: message.get(..message.floor_char_boundary(LONGEST_NOTE_BYTES)).map(str::to_owned),
            action: "Reconcile".to_owned(),
            secondary: None,
        };
        if let Err(error) = self.fleet.recorder.publish(&event, &self.cluster.object_ref(&())).await
        {
            tracing::warn!("cannot record an event for {}: {error}", self.reference);
        }
    }

    /// Under manual approval, why the plan in the status may not run yet.
    fn awaited_approval(&self) -> Option<Verdict> {
        let (controls, plan) = (&self.cluster.spec.operator, self.status.plan.as_ref()?);
        let is_approved =
            !controls.manual_approval || controls.approved_plan.as_ref() == Some(&plan.digest);
        let message =
            format!("{}; set operator.approvedPlan to {} to run it", plan.summary, plan.digest);
        (!is_approved).then(|| Verdict::no("AwaitingApproval", message))
    }
}
