//! `create`, `edit` and `replace`: changes to the stored manifests that touch no cloud.

use anyhow::{Result, ensure};
use cloudup_api::{Document, Kind, Problem};
use cloudup_state::{Manifest, State, Writer};

use crate::{
    Session,
    manifests::{parse_stored, storable},
};

/// What [`put`] expects to find.
#[derive(Clone, Copy, PartialEq)]
pub enum Expect {
    Absent,
    Present,
    Either,
}

/// Stores what `change` makes of the cluster's manifests, under its lock. Returns warnings.
pub async fn change(
    session: &Session,
    cluster: &str,
    reason: &str,
    change: impl FnOnce(&State) -> Result<Vec<Manifest>>,
) -> Result<Vec<Problem>> {
    let save = async |writer: &Writer| {
        let state = writer.state().await;
        let manifests = change(&state)?;
        if !manifests.iter().any(|manifest| manifest.kind == Kind::Cluster.as_str()) {
            return Err(session.not_found(cluster));
        }
        let warnings = review(&state, &manifests)?;
        writer.save_manifests(manifests, reason).await?;
        Ok(warnings)
    };
    session.locked(cluster, reason, save).await
}

/// The stored manifests with these documents among them.
pub fn put(state: &State, documents: &[Document], expect: Expect) -> Result<Vec<Manifest>> {
    let mut manifests = state.manifests().to_vec();
    for Document { kind, name, .. } in documents {
        let before = manifests.len();
        manifests.retain(|stored| !is(stored, *kind, name));
        let was_there = manifests.len() < before;
        ensure!(
            !was_there || expect != Expect::Absent,
            "the {kind} {name} already exists\nhelp: change it with `cloudup edit` or `cloudup replace -f`"
        );
        let is_repeated =
            documents.iter().filter(|it| (it.kind, &it.name) == (*kind, name)).count() > 1;
        ensure!(
            !is_repeated,
            "the {kind} {name} is given twice\nhelp: rename or remove one of them"
        );
        ensure!(
            was_there || expect != Expect::Present,
            "there is no {kind} {name} to replace\nhelp: add --force to create it"
        );
    }
    manifests.extend(documents.iter().map(storable));
    Ok(manifests)
}

pub fn is(stored: &Manifest, kind: Kind, name: &str) -> bool {
    stored.kind == kind.as_str() && stored.name == name
}

/// One stored manifest, or an error that names the ones there are.
pub fn find<'a>(
    session: &Session,
    cluster: &str,
    state: &'a State,
    kind: Kind,
    name: &str,
) -> Result<&'a Manifest> {
    if state.manifests().is_empty() {
        return Err(session.not_found(cluster));
    }
    state.manifests().iter().find(|stored| is(stored, kind, name)).ok_or_else(|| {
        let others = state.manifests().iter().filter(|stored| stored.kind == kind.as_str());
        let others: Vec<&str> = others.map(|stored| stored.name.as_str()).take(20).collect();
        let others = if others.is_empty() { "none".to_owned() } else { others.join(", ") };
        anyhow::anyhow!("{cluster} has no {kind} {name}\nhelp: it has {others}")
    })
}

/// A valid cluster must stay valid. One that is still being put together from several files, as
/// kops allows, only gets warnings; `update cluster` refuses it until it is whole.
pub fn review(before: &State, after: &[Manifest]) -> Result<Vec<Problem>> {
    let documents = parse_stored(after)?;
    let problems = match cloudup_api::resolve(&documents) {
        Ok(config) => return Ok(config.warnings),
        Err(problems) => problems,
    };
    let has_groups =
        |all: &[Manifest]| all.iter().any(|it| it.kind == Kind::InstanceGroup.as_str());
    let must_be_valid = match before.manifests() {
        [] => has_groups(after),
        stored => parse_stored(stored).is_ok_and(|stored| cloudup_api::resolve(&stored).is_ok()),
    };
    if must_be_valid { Err(problems.into()) } else { Ok(problems.0) }
}
