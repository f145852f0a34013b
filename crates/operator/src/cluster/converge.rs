//! Brings a cluster one step nearer to its resources.

use std::sync::Arc;

use anyhow::Result;
use cloudup_engine::digest_of;
use cloudup_state::{State, Writer};
use cloudup_workflows::{
    Session,
    roll::{self, Choice, Inspection},
    update::{Intent, Request},
};
use itertools::Itertools;
use kube::ResourceExt;

use super::{Ending, Pass, proposal};
use crate::{
    conditions::Verdict,
    manifests,
    resources::{InstanceGroup, is_deleting},
    tenant::Credentials,
};

/// What a cluster's resources ask for.
struct Wish<'a> {
    session: &'a Session,
    credentials: &'a Credentials,
    groups: Vec<Arc<InstanceGroup>>,
    request: Request,
}

enum Next {
    Rest(Ending),
    Apply(Verdict),
    Replace(Verdict, Box<roll::Request>),
}

impl Pass<'_> {
    pub(super) async fn converge(
        &mut self,
        session: &Session,
        credentials: &Credentials,
        state: &State,
    ) -> Result<Ending> {
        let groups = self.fleet.groups.cache.of(&self.reference);
        if groups.is_empty() {
            let message = "no InstanceGroup names this cluster in its label kops.k8s.io/cluster";
            return Ok(Ending::Settled(Verdict::no("NoGroups", message)));
        }
        let request = Request {
            cluster: self.cluster.name_any(),
            documents: manifests::documents(&self.fleet.client, &self.cluster, &groups).await?,
            is_whole: true,
            prune: self.cluster.spec.operator.prune,
            ..Request::default()
        };
        let wish = Wish { session, credentials, groups, request };
        let intent = wish.intent(state)?;
        // An edit that needs no approval is sure to be applied, so its only look is under the lock.
        let mut replacing = None;
        if self.cluster.spec.operator.manual_approval || intent.is_applied(state) {
            let (next, _) = self.look(&wish, intent, state).await?;
            match next {
                Next::Rest(ending) => return Ok(ending),
                Next::Replace(verdict, request) => replacing = Some((verdict, request)),
                Next::Apply(_) => {}
            }
        }
        let writer = session.lock(&wish.request.cluster, "operator").await?;
        let outcome = match replacing {
            Some((verdict, request)) => self.replace(session, &writer, verdict, &request).await,
            None => self.apply(&wish, &writer).await,
        };
        writer.finish(outcome).await
    }

    /// Only a plan that is made under the lock is run, and its approval is judged afresh.
    async fn apply(&mut self, wish: &Wish<'_>, writer: &Writer) -> Result<Ending> {
        let state = writer.state().await;
        let (next, inspection) = self.look(wish, wish.intent(&state)?, &state).await?;
        let verdict = match next {
            Next::Rest(ending) => return Ok(ending),
            Next::Replace(verdict, _) => return Ok(Ending::Unsettled(verdict)),
            Next::Apply(verdict) => verdict,
        };
        self.report(&verdict).await?;
        let planned = inspection.planned();
        planned.apply(wish.session, writer, &mut ()).await?.require_complete(&planned.plan)?;
        Ok(Ending::Unsettled(verdict))
    }

    async fn replace(
        &mut self,
        session: &Session,
        writer: &Writer,
        verdict: Verdict,
        request: &roll::Request,
    ) -> Result<Ending> {
        self.report(&verdict).await?;
        let inspection = roll::inspect(session, request, &writer.state().await).await?;
        inspection.roll(session, writer, &()).await?;
        Ok(Ending::Unsettled(verdict))
    }

    /// Plans, puts what it saw in the status, and decides what comes next.
    async fn look(
        &mut self,
        wish: &Wish<'_>,
        intent: Intent,
        state: &State,
    ) -> Result<(Next, Inspection)> {
        let is_stored = intent.is_applied(state);
        let planned = intent.plan(wish.session).await?;
        let inspection =
            Inspection::of(wish.session, &roll::Request::default(), state, planned).await?;
        self.status.plan = proposal::of_update(&inspection);
        let missing = self.take_inventory(&wish.groups, &inspection).await?;

        let has_steps = !inspection.planned().plan.steps.is_empty();
        let is_applied = is_stored && inspection.groups.iter().all(|group| group.is_applied);
        let waiting = self.judge_approval(&wish.request, has_steps, inspection.has_work());
        let summary = self.status.plan.as_ref().map_or("storing the manifests", |it| &it.summary);
        let roll = |choice, groups| {
            let cluster = wish.request.cluster.clone();
            Box::new(roll::Request { cluster, choice, groups, ..Default::default() })
        };
        let next = match (waiting, self.deleted_machine()) {
            (None, _) if has_steps || !is_applied => Next::Apply(Verdict::no("Applying", summary)),
            (_, Some(machine)) => Next::Replace(
                Verdict::no("Replacing", &machine),
                roll(Choice::One { machine, surge: true }, Vec::new()),
            ),
            (Some(waiting), None) => Next::Rest(Ending::Settled(waiting)),
            (None, None) if inspection.has_work() => {
                // By name, because a roll reads the store, which also has the groups that are held.
                let wanted = inspection.config().groups.iter().map(|it| it.name.clone()).collect();
                Next::Replace(Verdict::no("Rolling", summary), roll(Choice::Stale, wanted))
            }
            (None, None) => Next::Rest(self.at_rest(missing)),
        };
        Ok((next, inspection))
    }

    /// Says what is awaited. An approval also covers the roll, while the manifests stay the same.
    fn judge_approval(
        &mut self,
        request: &Request,
        has_steps: bool,
        has_roll: bool,
    ) -> Option<Verdict> {
        let manifests = digest_of(&request.documents.iter().map(|it| &it.text).collect_vec());
        let roll_is_approved = self.status.approved_roll.as_ref() == Some(&manifests);
        let waiting =
            self.awaited_approval().filter(|_| has_steps || (has_roll && !roll_is_approved));
        if waiting.is_none() {
            self.status.approved_roll = has_roll.then_some(manifests);
        }
        waiting
    }

    /// A machine that still runs though its object has been deleted.
    fn deleted_machine(&self) -> Option<String> {
        let seen = self.fleet.seen(&self.reference)?;
        let mut objects = self.fleet.machines.cache.of(&self.reference).into_iter();
        let deleted = objects.find(|object| {
            let found = seen.machines.get(&object.spec.machine_name);
            is_deleting(&**object)
                && found.is_some_and(|it| it.id == object.spec.machine_id && it.is_replaceable)
        });
        deleted.map(|object| object.spec.machine_name.clone())
    }

    fn at_rest(&self, missing: usize) -> Ending {
        let (ready, wanted) = (self.status.ready_machines, self.status.machines + missing);
        if ready < wanted {
            let message = format!("{ready} of {wanted} machines are ready");
            return Ending::Unsettled(Verdict::no("WaitingForMachines", message));
        }
        Ending::Settled(match self.status.plan {
            Some(_) => {
                Verdict::no("Held", "status.plan has steps that wait for operator.prune: true")
            }
            None => Verdict::yes("Ready"),
        })
    }
}

impl Wish<'_> {
    fn intent(&self, state: &State) -> Result<Intent> {
        let intent = Intent::new(self.session, &self.request, state)?;
        intent.require_supported().map_err(|error| Verdict::no("Invalid", error.to_string()))?;
        self.credentials.require(intent.ledger.scopes.keys().copied())?;
        Ok(intent)
    }
}
