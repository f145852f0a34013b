//! Turns the objects of Cluster API, OpenShift and Gardener into manifests.
//!
//! A converter only says what it carries over. The input remembers which fields were read, and
//! every other field is listed afterwards, so none can be dropped by being forgotten.

mod capi;
mod draft;
mod field;
mod gardener;
mod gcp;
mod input;
mod kubernetes;
mod openshift;

use std::{collections::BTreeSet, fmt};

use cloudup_api::{ApiVersion, Problem, Problems, Source};
use itertools::Itertools;

use crate::{draft::Drafts, input::Input};

/// What the source files do not say.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// In place of the source's name for the cluster.
    pub cluster: Option<String>,
    pub project: Option<String>,
    pub subscription: Option<String>,
}

/// Something that the user should know about a field. It never quotes a field that was not read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Note {
    pub kind: NoteKind,
    pub about: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NoteKind {
    /// The result needs an edit or a check before it is applied.
    Change,
    Dropped,
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self.kind {
            NoteKind::Change => "to do",
            NoteKind::Dropped => "dropped",
        };
        write!(formatter, "{label}: {}", self.about)
    }
}

pub struct Conversion {
    /// v1alpha3 manifests, with the notes as comments.
    pub text: String,
    pub notes: Vec<Note>,
}

pub fn convert(sources: &[Source], options: &Options) -> Result<Conversion, Problems> {
    let input = Input::read(sources)?;
    let mut drafts = Drafts::default();
    capi::convert(&input, options, &mut drafts);
    openshift::convert(&input, &mut drafts);
    gardener::convert(&input, options, &mut drafts);
    Problems::or(input.problems(), ())?;

    let kops = input.kops.iter().map(|document| document.to_yaml(ApiVersion::V1Alpha3));
    let documents = kops.chain(drafts.finish(options.cluster.as_deref())?).collect_vec();
    let notes: BTreeSet<Note> = input.notes().collect();
    if documents.is_empty() {
        let reasons = notes.iter().take(10).map(|note| note.about.clone());
        let problem = Problem::new(Default::default(), "", "the input holds no pool or cluster")
            .help("docs/convert.md lists the kinds that can be converted");
        return Err(Problems(reasons.chain([problem]).collect()));
    }
    let comments: String = notes.iter().map(|note| format!("# {note}\n")).collect();
    let text = comments + &documents.join("---\n");
    Ok(Conversion { text, notes: notes.into_iter().collect() })
}
