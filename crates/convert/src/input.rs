//! The source objects, the references between them, and what was left unread.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cloudup_api::{
    Document, Place, Problem, Problems, Source, limits,
    yaml::{self, Content, Node},
};

use crate::{Note, NoteKind, field::Field};

const PEER_GROUPS: &[&str] = &["cluster.x-k8s.io", "openshift.io", "gardener.cloud"];

/// Labels and annotations by which the source system keeps its own books.
const BOOKKEEPING: &[&str] =
    &["cluster.x-k8s.io/", "machine.openshift.io/", "kubectl.kubernetes.io/", "gardener.cloud/"];

/// Fields that hold scripts or files, in which `${…}` is the shell's.
const VERBATIM: &[&str] = &[
    "additionalMetadata",
    "annotations",
    "bootCommands",
    "content",
    "gcpMetadata",
    "managedFields",
    "postKubeadmCommands",
    "preKubeadmCommands",
    "status",
    "vmExtensions",
];

pub struct Input {
    pub kops: Vec<Document>,
    objects: Vec<Object>,
    /// Positions in `objects`, by kind and name.
    index: BTreeMap<(String, String), Vec<usize>>,
}

pub struct Object {
    pub file: Arc<str>,
    pub root: Node,
    pub log: RefCell<Log>,
}

#[derive(Default)]
pub struct Log {
    /// Paths that were dealt with, each with everything under it.
    pub read: BTreeSet<String>,
    pub problems: BTreeSet<Problem>,
    pub notes: BTreeSet<Note>,
}

impl Input {
    pub fn read(sources: &[Source]) -> Result<Self, Problems> {
        let mut problems = Vec::new();
        let mut input = Self { kops: Vec::new(), objects: Vec::new(), index: BTreeMap::new() };
        let mut variables = BTreeMap::new();
        for parsed in yaml::read(sources, &mut problems) {
            if problems.len() >= limits::PROBLEMS {
                break;
            }
            let version = parsed.root.text_at("apiVersion").unwrap_or_default();
            if version.is_empty() || version.starts_with("kops") {
                input.kops.extend(Document::read(parsed, &mut problems));
                continue;
            }
            let object = Object { file: parsed.file, root: parsed.root, log: RefCell::default() };
            if object.is_in(PEER_GROUPS) {
                object.find_variables(&object.root, &mut variables);
            }
            problems.extend(input.add(object).err());
        }
        problems.extend(variables.into_iter().map(|(name, place)| {
            Problem::new(place, "", format!("${{{name}}} is an unrendered placeholder"))
                .help("run `clusterctl generate yaml` or envsubst first")
        }));
        Problems::or(problems, input)
    }

    fn add(&mut self, object: Object) -> Result<(), Problem> {
        let place = object.place(object.root.line_of("metadata.name"));
        let key = (object.kind().to_lowercase(), object.name().to_owned());
        let namesakes = self.index.entry(key).or_default();
        let is_same = |other: &&Object| {
            other.namespace() == object.namespace() && other.group() == object.group()
        };
        let same = namesakes.iter().filter_map(|index| self.objects.get(*index)).find(is_same);
        if let Some(first) = same {
            let message = format!("{} is also at {}", object.title(), first.place(first.root.line));
            return Err(Problem::new(place, "metadata.name", message).help("remove one of them"));
        }
        if self.objects.len() >= 4 * limits::GROUPS || namesakes.len() >= limits::PROBLEMS {
            let message = "there are more objects than one cluster can have";
            return Err(Problem::new(place, "", message).help("convert one cluster at a time"));
        }
        namesakes.push(self.objects.len());
        self.objects.push(object);
        Ok(())
    }

    /// The objects of a kind in an API group or a subgroup of it, by name.
    pub fn all(&self, group: &str, kind: &str) -> Vec<&Object> {
        let is_wanted = |it: &&Object| it.is_in(&[group]) && it.is(kind);
        let mut all: Vec<_> = self.objects.iter().filter(is_wanted).collect();
        all.sort_by_key(|object| object.name());
        all
    }

    /// The object that another, in the same namespace, calls by this kind and name.
    pub fn named(&self, from: &Object, kind: &str, name: &str) -> Option<&Object> {
        let namesakes = self.index.get(&(kind.to_lowercase(), name.to_owned()))?;
        let is_near = |other: &&Object| match (from.namespace(), other.namespace()) {
            (Some(one), Some(another)) => one == another,
            _ => true,
        };
        namesakes.iter().filter_map(|index| self.objects.get(*index)).find(is_near)
    }

    /// Follows a reference. The error says what is missing.
    pub fn follow(&self, reference: &Field) -> Result<&Object, String> {
        let (kind, name) = (reference.at("kind").required(), reference.at("name").required());
        reference.skip();
        self.named(reference.object, &kind, &name)
            .ok_or_else(|| format!("{kind} {name:?} is not in the input"))
    }

    /// Follows a reference without which there is nothing to convert.
    pub fn require(&self, reference: &Field) -> Option<&Object> {
        if !reference.exists() {
            reference.required();
            return None;
        }
        let refuse = |missing: String| reference.refuse(missing, "add its file with another -f");
        self.follow(reference).map_err(refuse).ok()
    }

    pub fn problems(&self) -> Vec<Problem> {
        self.objects
            .iter()
            .flat_map(|it| std::mem::take(&mut it.log.borrow_mut().problems))
            .collect()
    }

    pub fn notes(&self) -> impl Iterator<Item = Note> {
        let unsupported =
            self.kops.iter().flat_map(|document| &document.unsupported).map(|field| {
                let message = format!("unsupported: {}", field.reason);
                let about = Problem::new(field.place.clone(), &field.path, message);
                Note { kind: NoteKind::Change, about }
            });
        let commented = self.kops.iter().filter(|document| {
            document.text.lines().any(|line| line.trim_start().starts_with('#'))
        });
        let comments = commented.map(|document| Note {
            kind: NoteKind::Dropped,
            about: document.origin.problem("", "comments are not carried over"),
        });
        unsupported.chain(comments).chain(self.objects.iter().flat_map(Object::notes))
    }
}

impl Object {
    pub fn kind(&self) -> &str {
        self.root.text_at("kind").unwrap_or_default()
    }

    pub fn is(&self, kind: &str) -> bool {
        self.kind().eq_ignore_ascii_case(kind)
    }

    pub fn name(&self) -> &str {
        self.root.text_at("metadata.name").unwrap_or_default()
    }

    pub fn title(&self) -> String {
        format!("{} {:?}", self.kind(), self.name())
    }

    pub fn at(&self, path: &str) -> Field<'_> {
        Field::root(self).at(path)
    }

    pub fn place(&self, line: usize) -> Place {
        Place { file: self.file.clone(), line }
    }

    pub fn is_used(&self) -> bool {
        !self.log.borrow().read.is_empty()
    }

    /// Leaves the whole object out, with one note in place of one for each field.
    pub fn leave_out(&self, reason: &str) {
        Field::root(self).note(NoteKind::Dropped, format!("{} {reason}", self.title()));
    }

    fn namespace(&self) -> Option<&str> {
        self.root.text_at("metadata.namespace")
    }

    fn group(&self) -> &str {
        self.root.text_at("apiVersion").and_then(|it| it.split('/').next()).unwrap_or_default()
    }

    fn is_in(&self, groups: &[&str]) -> bool {
        groups.iter().any(|group| self.group().ends_with(group))
    }

    /// Only names are kept, because a variable's default may be a secret.
    fn find_variables(&self, node: &Node, found: &mut BTreeMap<String, Place>) {
        let keys = node.entries().iter().map(|(key, child)| (key.as_str(), child.line));
        for (text, line) in keys.chain(node.text().map(|text| (text, node.line))) {
            for rest in text.split("${").skip(1) {
                let name = rest.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').next();
                if found.len() < limits::PROBLEMS {
                    found.entry(name.unwrap_or_default().into()).or_insert(self.place(line));
                }
            }
        }
        let entries = node.entries().iter().filter(|(key, _)| !VERBATIM.contains(&key.as_str()));
        for child in entries.map(|(_, child)| child).chain(node.items()) {
            self.find_variables(child, found);
        }
    }

    fn notes(&self) -> BTreeSet<Note> {
        if self.is_used() {
            self.list_unread(&Field::root(self));
        } else {
            self.leave_out("has no counterpart");
        }
        std::mem::take(&mut self.log.borrow_mut().notes)
    }

    /// Notes the largest parts of a field of which nothing was read.
    fn list_unread(&self, field: &Field) {
        let Some(node) = field.node else { return };
        if self.log.borrow().read.contains(&field.path)
            || is_bookkeeping(&field.path)
            || is_blank(node)
        {
            return;
        }
        let is_partly_read = [".", "["].into_iter().any(|separator| {
            let (log, prefix) = (self.log.borrow(), format!("{}{separator}", field.path));
            log.read.range(prefix.clone()..).next().is_some_and(|path| path.starts_with(&prefix))
        });
        let is_mixed = ["", "spec"].contains(&field.path.as_str())
            || ["metadata", "metadata.labels", "metadata.annotations"]
                .iter()
                .any(|it| field.path.ends_with(it));
        match &node.content {
            Content::Map(_) if is_partly_read || is_mixed => {
                field.entries().iter().for_each(|(_, child)| self.list_unread(child));
            }
            Content::List(_) if is_partly_read => {
                field.items().iter().for_each(|it| self.list_unread(it))
            }
            _ => field.dropped("no counterpart"),
        }
    }
}

fn is_bookkeeping(path: &str) -> bool {
    let last = path.rsplit('.').next().unwrap_or_default();
    let marks = ["metadata.labels.", "metadata.annotations."];
    match marks.iter().find_map(|mark| path.split_once(mark)) {
        Some((_, key)) => BOOKKEEPING.iter().any(|prefix| key.contains(prefix)),
        None if path.starts_with("metadata.") => !["labels", "annotations"].contains(&last),
        None => {
            path == "status" || path.starts_with("x-") || ["apiVersion", "kind"].contains(&last)
        }
    }
}

/// Whether a field asks for nothing.
fn is_blank(node: &Node) -> bool {
    match &node.content {
        Content::Null => true,
        Content::Plain(text) | Content::Text(text) => text.is_empty(),
        Content::List(items) => items.is_empty(),
        Content::Map(entries) => entries.iter().all(|(key, child)| {
            is_blank(child) || (key == "enabled" && child.text() == Some("false"))
        }),
    }
}
