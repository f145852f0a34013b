//! `delete cluster`: a plan against an empty graph, repeated until nothing is left.

use anyhow::{Result, ensure};
use cloudup_api::Document;
use cloudup_engine::{Event, Graph, Lifecycles, NoSecrets, Outcome, Plan, PlanOptions, Report};
use cloudup_models::Ledger;
use cloudup_state::{Backups, State, Writer};

use crate::{Observer, Session, Survey, manifests};

/// Kubernetes can make more while its machines are going, but not for ever.
const MOST_PASSES: usize = 5;

pub struct Request {
    pub cluster: String,
    /// From `-f`. They can only name the cluster, or protect it.
    pub documents: Vec<Document>,
    pub prune: bool,
    /// For a cluster whose store is lost. `documents` then say where to look for it.
    pub lost_id: Option<String>,
}

pub struct Teardown {
    pub ledger: Ledger,
    pub plan: Plan,
    survey: Survey,
    prune: bool,
}

pub enum Ending {
    /// Nothing is left, in the clouds or the store, but this many backups.
    Deleted { backups_kept: usize },
    /// Only users' data is left, which `--prune` would delete. The state is kept.
    DataHeld,
    /// Something stays in the way of what is left. The state is kept.
    Blocked,
    /// The last plan did not finish. The state is kept.
    Failed(Report),
}

impl Teardown {
    /// Writes nothing.
    pub async fn plan(session: &Session, request: &Request, state: &State) -> Result<Self> {
        let cluster = &request.cluster;
        let ledger = match (&request.lost_id, state.exists()) {
            (None, true) => state.ledger()?.unwrap_or_default(),
            (None, false) => return Err(session.not_found(cluster)),
            (Some(id), false) => crate::inventory::rebuilt_ledger(&request.documents, id)?,
            (Some(_), true) => anyhow::bail!(
                "this state store has a cluster called {cluster}\n\
                 help: leave out --lost-id to delete that one, or give --state an empty folder"
            ),
        };
        ensure!(
            !manifests::protects_from_deletion(&request.documents, state)?,
            "{cluster} has deletionProtection: true\n\
             help: set it to false and store that first, with `cloudup update cluster -f FILE --yes` \
             or `cloudup edit cluster`"
        );
        let teardown = Self::plan_unprotected(session, cluster, ledger, request.prune).await?;
        ensure!(
            request.lost_id.is_none() || !teardown.plan.changes.is_empty(),
            "nothing has the id {}\nhelp: `cloudup state find -f FILE` lists the ids that there are",
            teardown.ledger.id
        );
        Ok(teardown)
    }

    /// For a caller that has checked `deletionProtection` itself.
    pub async fn plan_unprotected(
        session: &Session,
        cluster: &str,
        ledger: Ledger,
        prune: bool,
    ) -> Result<Self> {
        let survey = Survey::take(session, cluster, None, &ledger, &Lifecycles::default()).await?;
        let plan = removal(&survey, prune)?;
        Ok(Self { ledger, plan, survey, prune })
    }

    /// Afterwards, `plan` is the last one made.
    pub async fn apply(
        &mut self,
        session: &Session,
        writer: &Writer,
        observer: &mut dyn Observer,
    ) -> Result<Ending> {
        for pass in 1..=MOST_PASSES {
            if self.plan.steps.is_empty() {
                break;
            }
            observer.applying(&self.plan);
            let (graph, options) = (Graph::default(), session.apply_options(writer, &NoSecrets));
            let on_event = |event: Event<'_>| observer.event(event);
            let report =
                cloudup_engine::apply(&self.plan, &graph, &self.survey.snapshot, options, on_event)
                    .await;
            let progressed = report.0.iter().any(|outcome| matches!(outcome, Outcome::Done));
            let is_stopped = session.stop.is_cancelled() || writer.lost().is_cancelled();
            if !report.is_complete() && (!progressed || is_stopped || pass == MOST_PASSES) {
                return Ok(Ending::Failed(report));
            }
            self.survey.refresh(session, &Lifecycles::default()).await?;
            self.plan = removal(&self.survey, self.prune)?;
        }
        self.finish(writer).await
    }

    async fn finish(&self, writer: &Writer) -> Result<Ending> {
        if self.plan.changes.is_empty() {
            writer.remove_cluster(if self.prune { Backups::Remove } else { Backups::Keep }).await?;
            return Ok(Ending::Deleted { backups_kept: writer.cluster().backups().await?.len() });
        }
        let only_data =
            self.plan.steps.is_empty() && removal(&self.survey, true)?.held().next().is_none();
        Ok(if only_data { Ending::DataHeld } else { Ending::Blocked })
    }
}

fn removal(survey: &Survey, prune: bool) -> Result<Plan> {
    let options = PlanOptions { prune, teardown: true, ..PlanOptions::default() };
    Ok(cloudup_engine::plan(&Graph::default(), &survey.snapshot, &options)?)
}
