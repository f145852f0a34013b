//! Deleting groups and keys: the part of an update that concerns them, and nothing else.

use anyhow::{Result, ensure};
use cloudup_api::{Kind, Role, Spec};
use cloudup_engine::{Change, Report};
use cloudup_models::Ledger;
use cloudup_state::{Manifest, State, Writer};

use crate::{
    Observer, Session,
    manifests::parse_stored,
    stored,
    update::{Intent, Planned, Request},
};

pub struct Removal {
    /// Absent when there can be nothing in a cloud to delete.
    pub planned: Option<Planned>,
    remaining: Vec<Manifest>,
}

impl Removal {
    /// Writes nothing. With `prune`, the groups' data goes too.
    pub async fn plan(
        session: &Session,
        cluster: &str,
        parts: &[(Kind, String)],
        prune: bool,
        state: &State,
    ) -> Result<Self> {
        let mut remaining = state.manifests().to_vec();
        for (kind, name) in parts {
            stored::find(session, cluster, state, *kind, name)?;
            remaining.retain(|other| !stored::is(other, *kind, name));
        }
        let documents = parse_stored(&remaining)?;
        let groups: Vec<&String> =
            parts.iter().filter(|it| it.0 == Kind::InstanceGroup).map(|it| &it.1).collect();
        let is_control_plane = |spec: &Spec| matches!(spec, Spec::InstanceGroup(it) if it.role == Some(Role::ControlPlane));
        ensure!(
            groups.is_empty() || documents.iter().any(|document| is_control_plane(&document.spec)),
            "{cluster} would be left with no control plane\nhelp: to delete it all, use `cloudup delete cluster`"
        );
        stored::review(state, &remaining)?;
        if groups.is_empty() || state.ledger::<Ledger>()?.is_none() {
            return Ok(Self { planned: None, remaining });
        }
        let request =
            Request { cluster: cluster.to_owned(), documents, prune, ..Request::default() };
        let mut intent = Intent::new(session, &request, state)?;
        // Asking for a group's deletion by name is all the consent that its machines need.
        intent.options.groups.extend(groups.iter().copied().cloned());
        intent.options.only_groups = Some(groups.iter().copied().cloned().collect());
        let mut planned = intent.plan(session).await?;
        let is_theirs =
            |change: &Change| change.group.as_ref().is_some_and(|it| groups.contains(&it));
        let mut part = planned.plan.part(|_, change| is_theirs(change), |_| false);
        part.changes.extend(planned.plan.held().filter(|change| is_theirs(change)).cloned());
        planned.plan = part;
        Ok(Self { planned: Some(planned), remaining })
    }

    /// Gives the report if it did not finish. The manifests go last, so it can be run again.
    pub async fn apply(
        &self,
        session: &Session,
        writer: &Writer,
        observer: &mut dyn Observer,
    ) -> Result<Option<Report>> {
        if let Some(planned) = &self.planned {
            let report = planned.apply(session, writer, observer).await?;
            if !report.is_complete() {
                return Ok(Some(report));
            }
        }
        writer.save_manifests(self.remaining.clone(), writer.purpose()).await?;
        Ok(None)
    }
}
