//! How the manifests that are given combine with those that are stored.
//!
//! A Cluster together with groups is the whole cluster: a stored group that it leaves out is no
//! longer wanted. Anything less is laid over what is stored, so it never removes a group.

use std::collections::BTreeSet;

use anyhow::Result;
use cloudup_api::{Document, Kind, Source, Spec};
use cloudup_state::{Manifest, State};

pub struct Manifests {
    pub wanted: Vec<Document>,
    /// Stored groups that are no longer wanted. They stay stored until they are pruned.
    left_out: Vec<Manifest>,
    /// The names of those that cannot stay, as when their subnet is gone too.
    misfits: Vec<String>,
}

impl Manifests {
    /// With `is_exact`, nothing that is only stored is wanted.
    pub fn merge(given: &[Document], is_exact: bool, state: &State) -> Result<Self> {
        let gives = |kind: Kind| given.iter().any(|document| document.kind == kind);
        let is_whole = is_exact || (gives(Kind::Cluster) && gives(Kind::InstanceGroup));
        let replaces_keys = is_exact || (is_whole && gives(Kind::SshCredential));
        let named: BTreeSet<_> = given.iter().map(|it| (it.kind.as_str(), &*it.name)).collect();

        let (mut kept, mut left_out) = (Vec::new(), Vec::new());
        for stored in state.manifests() {
            let is = |kind: Kind| stored.kind == kind.as_str();
            if named.contains(&(&*stored.kind, &*stored.name))
                || (replaces_keys && is(Kind::SshCredential))
            {
                continue;
            }
            let list = if is_whole && is(Kind::InstanceGroup) { &mut left_out } else { &mut kept };
            list.push(stored.clone());
        }
        let mut wanted = given.to_vec();
        wanted.extend(parse_stored(&kept)?);
        Ok(Self { wanted, left_out, misfits: Vec::new() })
    }

    /// Keeps the stored manifests valid, since every later command reads them. The wanted ones
    /// must be valid already.
    pub(crate) fn forget_misfits(&mut self) {
        while !self.left_out.is_empty() {
            let groups = cloudup_api::parse(&sources(&self.left_out));
            let all = groups.map(|groups| [self.wanted.clone(), groups].concat());
            let Err(problems) = all.and_then(|all| cloudup_api::resolve(&all)) else { return };
            let blamed: BTreeSet<&str> = problems.0.iter().map(|it| &*it.place.file).collect();
            let is_blamed = |group: &Manifest| blamed.contains(&*source_name(group));
            let blames_no_group = !self.left_out.iter().any(is_blamed);
            let misfits = self.left_out.extract_if(.., |it| blames_no_group || is_blamed(it));
            self.misfits.extend(misfits.map(|group| group.name));
        }
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = String> {
        let why = "no longer fits the Cluster, so only the history keeps its manifest";
        self.misfits.iter().map(move |group| format!("group {group} {why}"))
    }

    pub fn has_cluster(&self) -> bool {
        self.wanted.iter().any(|document| document.kind == Kind::Cluster)
    }

    /// The wanted manifests, and those of the left-out groups that `keep` accepts.
    pub fn to_store(&self, keep: impl Fn(&str) -> bool) -> Vec<Manifest> {
        let left_out = self.left_out.iter().filter(|group| keep(&group.name)).cloned();
        self.wanted.iter().map(storable).chain(left_out).collect()
    }
}

pub fn storable(document: &Document) -> Manifest {
    let Document { kind, name, text, .. } = document;
    Manifest { kind: kind.to_string(), name: name.clone(), text: text.clone() }
}

pub fn parse_stored<'a>(stored: impl IntoIterator<Item = &'a Manifest>) -> Result<Vec<Document>> {
    let sources = sources(stored);
    Ok(if sources.is_empty() { Vec::new() } else { cloudup_api::parse(&sources)? })
}

fn sources<'a>(stored: impl IntoIterator<Item = &'a Manifest>) -> Vec<Source> {
    stored.into_iter().map(|it| Source::new(source_name(it), &it.text)).collect()
}

fn source_name(stored: &Manifest) -> String {
    format!("stored {}/{}", stored.kind, stored.name)
}

/// Either the given or the stored Cluster is enough to protect it.
pub fn protects_from_deletion(given: &[Document], state: &State) -> Result<bool> {
    let stored = state.manifests().iter().filter(|it| it.kind == Kind::Cluster.as_str());
    let protects = |it: &Document| matches!(&it.spec, Spec::Cluster(it) if it.deletion_protection);
    Ok(given.iter().chain(&parse_stored(stored)?).any(protects))
}
