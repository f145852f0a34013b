//! What a deleted Cluster's finalizer waits for.

use anyhow::{Result, ensure};
use cloudup_models::Ledger;
use cloudup_state::{State, Writer};
use cloudup_workflows::{
    Session,
    delete::{self, Teardown},
};

use super::{Ending, Pass, proposal};
use crate::{conditions::Verdict, tenant::Credentials};

impl Pass<'_> {
    pub(super) async fn remove(
        &mut self,
        session: &Session,
        credentials: &Credentials,
        state: &State,
    ) -> Result<Ending> {
        if self.cluster.spec.manifest.get("deletionProtection").is_some_and(|it| *it == true) {
            let message = "the cluster goes once deletionProtection is false";
            return Ok(Ending::Settled(Verdict::no("DeletionProtected", message)));
        }
        credentials.require(state.ledger::<Ledger>()?.unwrap_or_default().scopes.into_keys())?;
        let teardown = self.teardown(session, state).await?;
        self.status.plan = proposal::of(&teardown.plan, &[]);
        if teardown.plan.steps.is_empty() && self.status.plan.is_some() {
            return Ok(Ending::Settled(held()));
        }
        if let Some(waiting) = self.awaited_approval() {
            return Ok(Ending::Settled(waiting));
        }
        let summary = self.status.plan.as_ref().map(|plan| plan.summary.clone());
        self.report(&Verdict::no("Deleting", summary.unwrap_or_default())).await?;
        let writer = session.lock(&self.reference.name, "operator").await?;
        let outcome = self.remove_locked(session, &writer).await;
        writer.finish(outcome).await
    }

    async fn teardown(&self, session: &Session, state: &State) -> Result<Teardown> {
        let (ledger, prune) =
            (state.ledger()?.unwrap_or_default(), self.cluster.spec.operator.prune);
        Teardown::plan_unprotected(session, &self.reference.name, ledger, prune).await
    }

    async fn remove_locked(&mut self, session: &Session, writer: &Writer) -> Result<Ending> {
        let mut teardown = self.teardown(session, &writer.state().await).await?;
        self.status.plan = proposal::of(&teardown.plan, &[]);
        ensure!(self.awaited_approval().is_none(), "the plan changed before it could run");
        let ending = teardown.apply(session, writer, &mut ()).await?;
        self.status.plan = proposal::of(&teardown.plan, &[]);
        if let delete::Ending::Failed(report) = &ending {
            report.require_complete(&teardown.plan)?;
        }
        Ok(if matches!(ending, delete::Ending::Deleted { .. }) {
            Ending::Gone
        } else {
            Ending::Settled(held())
        })
    }
}

fn held() -> Verdict {
    Verdict::no(
        "Held",
        "status.plan says what is left and why; data goes only with operator.prune: true",
    )
}
