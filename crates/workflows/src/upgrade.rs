//! `upgrade cluster`, which edits the stored version, and `reconcile cluster`, which brings the
//! cloud and its machines to the manifests in the one order that Kubernetes allows.

use anyhow::{Context, Result};
use cloudup_api::{Document, Kind, Role};
use cloudup_engine::{Plan, Report};
use cloudup_state::{Manifest, State, Writer};
use semver::Version;

use crate::{
    Observer, Session,
    manifests::{parse_stored, storable},
    roll::{self, Inspection},
    update::{self, Intent, Planned},
};

/// A change of version that the running machines can take.
pub struct Upgrade {
    pub from: Version,
    pub to: Version,
    pub planned: Planned,
}

impl Upgrade {
    /// Writes nothing.
    pub async fn plan(session: &Session, cluster: &str, state: &State, to: &str) -> Result<Self> {
        let mut request =
            update::Request { cluster: cluster.to_owned(), ..update::Request::default() };
        let from = Intent::new(session, &request, state)?.config.kubernetes_version;
        request.documents = with_version(state, to)?;
        let planned = Intent::new(session, &request, state)?.plan(session).await?;
        Ok(Self { from, to: planned.intent.config.kubernetes_version.clone(), planned })
    }

    pub fn pinned_groups(&self) -> impl Iterator<Item = (&str, &str)> {
        let groups = self.planned.intent.config.groups.iter();
        groups.filter_map(|group| {
            Some((group.name.as_str(), group.spec.kubernetes_version.as_deref()?))
        })
    }

    /// Changes only the store.
    pub async fn save(&self, writer: &Writer) -> Result<()> {
        let manifests = &self.planned.intent.manifests;
        writer.save_manifests(manifests.to_store(|_| true), writer.purpose()).await.map(drop)
    }
}

fn with_version(state: &State, version: &str) -> Result<Vec<Document>> {
    let stored =
        parse_stored(state.manifests().iter().filter(|it| it.kind == Kind::Cluster.as_str()))?;
    let cluster = stored.first().context("the cluster has no stored manifest")?;
    let text = cluster.changed(&[format!("spec.kubernetesVersion={version}")], &[])?;
    parse_stored([&Manifest { text, ..storable(cluster) }])
}

/// Follows the updates and the rolls of [`reconcile`].
pub trait Narrator: Observer + roll::Observer {
    fn planned(&mut self, _plan: &Plan) -> Result<()> {
        Ok(())
    }

    /// An error ends the run.
    fn applied(&mut self, plan: &Plan, report: &Report) -> Result<()> {
        report.require_complete(plan)
    }

    fn inspected(&mut self, _inspection: &Inspection) -> Result<()> {
        Ok(())
    }
}

impl Narrator for () {}

/// Updates and rolls the control plane, and only then updates and rolls everything else.
///
/// An update holds nodes at the control plane's running version, so the first one may cover the
/// whole cluster. The last one removes the templates that the roll has freed.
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
    if replace(session, writer, &roll::Request { roles, ..roll.clone() }, narrator).await? {
        apply(session, writer, update, narrator).await?;
    }
    if replace(session, writer, roll, narrator).await? {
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

/// Returns whether there was anything to do.
async fn replace<N: Narrator>(
    session: &Session,
    writer: &Writer,
    request: &roll::Request,
    narrator: &mut N,
) -> Result<bool> {
    let inspection = roll::inspect(session, request, &writer.state().await).await?;
    if inspection.has_work() {
        narrator.inspected(&inspection)?;
        inspection.roll(session, writer, narrator).await?;
    }
    Ok(inspection.has_work())
}
