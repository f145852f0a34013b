//! What changed from one stored revision to the next, and who changed it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use cloudup_api::{ApiVersion, Document};
use cloudup_state::{Manifest, Revision, State};
use itertools::Itertools;
use serde_json::Value;

use crate::{Session, manifests::parse_stored};

/// How far back a preview looks for an edit that it would undo.
const RECENT: u64 = 20;

/// A manifest's fields by path. A list counts as one field.
type Fields = BTreeMap<String, Value>;

/// Every revision, oldest first.
pub async fn revisions(session: &Session, cluster: &str) -> Result<Vec<Revision>> {
    let revisions = session.require_store()?.cluster(cluster)?.history().await?;
    if revisions.is_empty() { Err(session.not_found(cluster)) } else { Ok(revisions) }
}

pub async fn documents_at(session: &Session, cluster: &str, number: u64) -> Result<Vec<Document>> {
    let revision = session.require_store()?.cluster(cluster)?.revision(number).await?;
    let revision = revision.with_context(|| {
        format!("{cluster} has no revision {number}\nhelp: `cloudup history {cluster}` lists them")
    })?;
    parse_stored(&revision.manifests)
}

/// The manifests that differ between two revisions, each as it was before and after.
pub fn differences<'a>(
    before: &'a [Manifest],
    after: &'a [Manifest],
) -> Vec<(String, Option<&'a str>, Option<&'a str>)> {
    let texts = |all: &'a [Manifest]| -> BTreeMap<String, &'a str> {
        all.iter().map(|it| (format!("{}/{}", it.kind, it.name), it.text.as_str())).collect()
    };
    let (before, after) = (texts(before), texts(after));
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let pair = |name: &String| (name.clone(), before.get(name).copied(), after.get(name).copied());
    names.into_iter().map(pair).filter(|(_, old, new)| old != new).collect()
}

/// Says which later edits `given` would undo: fields that it sets back to what they were before
/// someone else's revision, or before one that was made in the store and so may be in no file.
pub async fn undone_edits(
    session: &Session,
    cluster: &str,
    given: &[Document],
    state: &State,
) -> Result<Vec<String>> {
    let Some(current) = &state.revision else { return Ok(Vec::new()) };
    let stored_text =
        |it: &Document| current.manifest(it.kind.as_str(), &it.name).map(|it| &it.text);
    let changed = given.iter().filter(|it| stored_text(it) != Some(&it.text)).collect_vec();
    if changed.is_empty() {
        return Ok(Vec::new());
    }
    let first = current.number.saturating_sub(RECENT).max(1);
    let mut revisions =
        session.require_store()?.cluster(cluster)?.archived_in(first..current.number).await?;
    revisions.push(current.clone());
    let undone =
        changed.into_iter().flat_map(|document| undone_in(document, &revisions, &session.who));
    Ok(undone.collect())
}

fn undone_in<'a>(document: &Document, revisions: &'a [Revision], me: &str) -> Vec<String> {
    let Document { kind, name, .. } = document;
    let wanted = fields(document);
    let stored = |revision: &Revision| match revision.manifest(kind.as_str(), name) {
        Some(manifest) => parse_stored([manifest]).ok()?.first().map(fields),
        None => Some(Fields::new()),
    };
    let text = |it: &'a Revision| it.manifest(kind.as_str(), name).map(|it| &it.text);
    let edits = revisions.iter().dedup_by(|one, next| text(one) == text(next)).collect_vec();
    // A revision that this cloudup cannot read ends the search.
    let versions = edits.into_iter().rev().map_while(|it| Some((it, stored(it)?))).collect_vec();
    let mut settled = BTreeSet::new();
    let mut warnings = Vec::new();
    for ((revision, after), (_, before)) in versions.iter().tuple_windows() {
        let paths = before.keys().chain(after.keys());
        let edited =
            paths.filter(|path| before.get(*path) != after.get(*path) && settled.insert(*path));
        let undone = edited.filter(|path| before.get(*path) == wanted.get(*path)).collect_vec();
        let is_own_apply = revision.saved.by == me && revision.reason.starts_with("update cluster");
        if undone.is_empty() || is_own_apply || before.is_empty() {
            continue;
        }
        let what = match after.is_empty() {
            true => "the removal".to_owned(),
            false => format!("the change to {}", undone.iter().sorted().format(", ")),
        };
        warnings.push(format!(
            "this undoes {what} of {kind}/{name} that {} made with `{}` at {:.0} (revision {})",
            revision.saved.by, revision.reason, revision.saved.at, revision.number
        ));
    }
    warnings
}

fn fields(document: &Document) -> Fields {
    fn walk(path: String, value: Value, fields: &mut Fields) {
        match value {
            Value::Null => {}
            Value::Object(map) if !map.is_empty() => {
                map.into_iter()
                    .for_each(|(key, value)| walk(format!("{path}.{key}"), value, fields));
            }
            value => _ = fields.insert(path, value),
        }
    }
    let mut fields = Fields::new();
    let spec = document.to_value(ApiVersion::V1Alpha2).get_mut("spec").map(Value::take);
    walk("spec".into(), spec.unwrap_or_default(), &mut fields);
    fields
}
