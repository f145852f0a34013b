//! `reconcile cluster`: updates and rolls, in the one order that Kubernetes allows.

use anyhow::Result;
use cloudup_api::Role;
use cloudup_engine::{Plan, Report};
use cloudup_state::Writer;

use crate::{
    Observer, Session,
    roll::{self, Inspection},
    update::{self, Intent},
};

/// Follows the updates and the rolls of [`reconcile`].
pub trait Narrator: Observer + roll::Observer {
    fn planned(&mut self, plan: &Plan) -> Result<()>;

    /// An error ends the run.
    fn applied(&mut self, plan: &Plan, report: &Report) -> Result<()>;

    fn inspected(&mut self, inspection: &Inspection) -> Result<()>;
}

/// Updates and rolls the control plane, and only then updates and rolls everything else.
///
/// An update holds nodes at the control plane's running version, so the first one may cover the
/// whole cluster. The last one removes what the others and the rolls have freed.
pub async fn reconcile<N: Narrator>(
    session: &Session,
    writer: &Writer,
    update: &update::Request,
    roll: &roll::Request,
    narrator: &mut N,
) -> Result<()> {
    let roles = vec![Role::Bastion, Role::ControlPlane, Role::ApiServer];
    let is_new = apply(session, writer, update, narrator).await?;
    // A new cluster has nothing to roll, and its API is not up yet.
    if is_new {
        return Ok(());
    }
    // By name, because a roll reads the store, which also has the groups that are held.
    let wanted = Intent::new(session, update, &writer.state().await)?.options.groups;
    let groups = if roll.groups.is_empty() { Vec::from_iter(wanted) } else { roll.groups.clone() };
    let roll = &roll::Request { groups, ..roll.clone() };
    if replace(session, writer, &roll::Request { roles, ..roll.clone() }, narrator)
        .await?
        .has_work()
    {
        apply(session, writer, update, narrator).await?;
    }
    let last = replace(session, writer, roll, narrator).await?;
    let has_waited = last.outlast_deletions(session).await?;
    if has_waited || last.has_work() || !last.planned().plan.steps.is_empty() {
        apply(session, writer, update, narrator).await?;
    }
    Ok(())
}

/// Returns whether the cluster had no machines.
pub(crate) async fn apply<N: Narrator>(
    session: &Session,
    writer: &Writer,
    request: &update::Request,
    narrator: &mut N,
) -> Result<bool> {
    let planned = Intent::new(session, request, &writer.state().await)?.plan(session).await?;
    narrator.planned(&planned.plan)?;
    let report = planned.apply(session, writer, narrator).await?;
    narrator.applied(&planned.plan, &report)?;
    Ok(planned.survey.machines().is_empty())
}

/// Returns what there was to do.
async fn replace<N: Narrator>(
    session: &Session,
    writer: &Writer,
    request: &roll::Request,
    narrator: &mut N,
) -> Result<Inspection> {
    let inspection = roll::inspect(session, request, &writer.state().await).await?;
    if inspection.has_work() {
        narrator.inspected(&inspection)?;
        inspection.roll(session, writer, narrator).await?;
    }
    Ok(inspection)
}
