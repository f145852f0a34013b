//! Brings a cluster one step nearer to its resources.

use anyhow::{Result, ensure};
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
    resources::{PlanStatus, is_deleting},
    tenant::Credentials,
};

struct Look {
    inspection: Inspection,
    /// The store holds these manifests, and says that they were applied.
    is_stored: bool,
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
        let look = Look::take(session, credentials, &request, state).await?;
        self.status.plan = look.proposal();
        let missing = self.take_inventory(&groups, &look.inspection).await?;

        let has_steps = !look.inspection.planned().plan.steps.is_empty();
        let has_roll = look.inspection.has_work();
        let manifests = digest_of(&request.documents.iter().map(|it| &it.text).collect_vec());
        let roll_is_approved = self.status.approved_roll.as_ref() == Some(&manifests);
        let waiting =
            self.awaited_approval().filter(|_| has_steps || (has_roll && !roll_is_approved));
        if waiting.is_none() {
            self.status.approved_roll = has_roll.then_some(manifests);
        }
        let is_applied =
            look.is_stored && look.inspection.groups.iter().all(|group| group.is_applied);
        let proposal = look.proposal();
        drop(look);

        let summary = proposal.as_ref().map_or("storing the manifests", |plan| &plan.summary);
        let (verdict, choice) = match (waiting, self.deleted_machine()) {
            (None, _) if has_steps || !is_applied => (Verdict::no("Applying", summary), None),
            (_, Some(machine)) => {
                (Verdict::no("Replacing", &machine), Some(Choice::One { machine, surge: true }))
            }
            (Some(waiting), None) => return Ok(Ending::Settled(waiting)),
            (None, None) if has_roll => (Verdict::no("Rolling", summary), Some(Choice::Stale)),
            (None, None) => return Ok(self.at_rest(missing)),
        };
        self.report(&verdict).await?;
        let writer = session.lock(&request.cluster, "operator").await?;
        let outcome = match choice {
            Some(choice) => replace(session, &writer, &request.cluster, choice).await,
            None => {
                let approved = proposal.filter(|_| self.cluster.spec.operator.manual_approval);
                let exact = self.cluster.spec.operator.manual_approval.then_some(approved);
                apply(session, credentials, &request, &writer, exact).await
            }
        };
        writer.finish(outcome).await?;
        Ok(Ending::Unsettled(verdict))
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

impl Look {
    async fn take(
        session: &Session,
        credentials: &Credentials,
        request: &Request,
        state: &State,
    ) -> Result<Self> {
        let intent = Intent::new(session, request, state)?;
        intent.require_supported().map_err(|error| Verdict::no("Invalid", error.to_string()))?;
        credentials.require(intent.ledger.scopes.keys().copied())?;
        let planned = intent.plan(session).await?;
        let is_stored = planned.is_applied(state);
        let inspection = Inspection::of(session, &roll::Request::default(), state, planned).await?;
        Ok(Self { inspection, is_stored })
    }

    fn proposal(&self) -> Option<PlanStatus> {
        let stale = self.inspection.groups.iter().flat_map(|group| group.stale());
        let stale =
            stale.map(|it| (it.machine.name.as_str(), it.changes.as_slice(), it.reason.as_deref()));
        proposal::of(&self.inspection.planned().plan, &stale.collect_vec())
    }
}

/// With `exact`, the plan made under the lock must be that one.
async fn apply(
    session: &Session,
    credentials: &Credentials,
    request: &Request,
    writer: &Writer,
    exact: Option<Option<PlanStatus>>,
) -> Result<()> {
    let state = writer.state().await;
    if let Some(approved) = exact {
        let look = Look::take(session, credentials, request, &state).await?;
        let digest = |plan: Option<PlanStatus>| plan.map(|plan| plan.digest);
        ensure!(
            digest(look.proposal()) == digest(approved),
            "the plan changed before it could run"
        );
        let planned = look.inspection.planned();
        return planned.apply(session, writer, &mut ()).await?.require_complete(&planned.plan);
    }
    let planned = Intent::new(session, request, &state)?.plan(session).await?;
    planned.apply(session, writer, &mut ()).await?.require_complete(&planned.plan)
}

async fn replace(session: &Session, writer: &Writer, cluster: &str, choice: Choice) -> Result<()> {
    let request = roll::Request { cluster: cluster.to_owned(), choice, ..roll::Request::default() };
    roll::inspect(session, &request, &writer.state().await).await?.roll(session, writer, &()).await
}
