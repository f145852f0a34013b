//! What a cluster has in its clouds, also when its state store is lost.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use cloudup_api::Document;
use cloudup_engine::{Lifecycles, Owner, Snapshot};
use cloudup_models::Ledger;
use cloudup_tasks::owners;

use crate::{Session, Survey};

pub struct Inventory {
    pub survey: Survey,
    pub ledger: Ledger,
}

impl Inventory {
    pub async fn take(session: &Session, cluster: &str) -> Result<Self> {
        let state = session.read(cluster).await?;
        if !state.exists() {
            return Err(session.not_found(cluster));
        }
        let ledger = state.ledger()?.unwrap_or_default();
        let survey = Survey::take(session, cluster, None, &ledger, &Lifecycles::default()).await?;
        Ok(Self { survey, ledger })
    }
}

/// A ledger in place of a lost one: the manifests say where to look, and the id what is ours.
pub fn rebuilt_ledger(documents: &[Document], id: &str) -> Result<Ledger> {
    ensure!(
        id.len() == 12 && id.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f')),
        "{id:?} is not a cluster's id\nhelp: `cloudup state find -f FILE` gives it"
    );
    let mut ledger = Ledger { id: id.to_owned(), ..Ledger::default() };
    cloudup_models::record_intent(&cloudup_api::resolve(documents)?, &mut ledger)?;
    Ok(ledger)
}

/// The ids of the clusters of this name in the manifests' clouds, with their counts of resources.
pub async fn find_ids(
    session: &Session,
    cluster: &str,
    documents: &[Document],
) -> Result<BTreeMap<String, usize>> {
    let nobody = rebuilt_ledger(documents, "000000000000")?;
    let survey = Survey::take(session, cluster, None, &nobody, &Lifecycles::default()).await?;
    let mut ids = BTreeMap::new();
    for id in namesakes(&survey.snapshot, cluster) {
        *ids.entry(id.to_owned()).or_default() += 1;
    }
    Ok(ids)
}

/// A first apply must not build a second cluster beside one of the same name, whether that is
/// kops's or one whose store is elsewhere or lost.
pub(crate) fn refuse_namesakes(snapshot: &Snapshot, cluster: &str) -> Result<()> {
    if snapshot.resources().any(|(_, owner, _)| *owner == Owner::Ours) {
        return Ok(());
    }
    let kops = owners::kops_cluster(cluster);
    if let Some((key, ..)) = snapshot.resources().find(|(_, owner, _)| **owner == kops) {
        bail!(
            "{key} belongs to the kops cluster {cluster}, which cloudup leaves alone\n\
             help: give the new cluster another name, or see \"Moving a cluster\" in docs/from-kops.md"
        );
    }
    match namesakes(snapshot, cluster).next() {
        None => Ok(()),
        Some(id) => bail!(
            "the cloud already has the cloudup cluster {cluster} (id {id}), which is not in this state store\n\
             help: give the --state that it was made with, or see \"If the store is lost\" in docs/state.md"
        ),
    }
}

fn namesakes<'a>(snapshot: &'a Snapshot, cluster: &'a str) -> impl Iterator<Item = &'a str> {
    snapshot.resources().filter_map(move |(_, owner, _)| owners::namesake(owner, cluster))
}
