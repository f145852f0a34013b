//! Single documents, read from text.

use std::{fmt, sync::Arc};

use serde_json::Value;

use crate::{
    ApiVersion, ClusterSpec, GroupSpec, Place, Problem, Problems, SshCredentialSpec, Unsupported,
    decode::Decoder,
    limits,
    resolve::resolve_some,
    spelling::{nearest, same_word},
    versions,
    yaml::{self, Node, Parsed, after_prefix},
};

/// The label by which a group or a key names its cluster.
pub const CLUSTER_LABEL: &str = "kops.k8s.io/cluster";

/// API groups whose documents `cloudup convert` reads.
const PEER_GROUPS: &[&str] = &["x-k8s.io", "openshift.io", "gardener.cloud"];

/// A file's name, as errors should give it, and its YAML or JSON.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Cluster,
    InstanceGroup,
    SshCredential,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Cluster, Self::InstanceGroup, Self::SshCredential];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cluster => "Cluster",
            Self::InstanceGroup => "InstanceGroup",
            Self::SshCredential => "SSHCredential",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| same_word(kind.as_str(), name))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Spec {
    Cluster(Box<ClusterSpec>),
    InstanceGroup(Box<GroupSpec>),
    SshCredential(SshCredentialSpec),
}

impl Spec {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Cluster(_) => Kind::Cluster,
            Self::InstanceGroup(_) => Kind::InstanceGroup,
            Self::SshCredential(_) => Kind::SshCredential,
        }
    }

    fn from_value(kind: Kind, value: Value) -> serde_json::Result<Self> {
        match kind {
            Kind::Cluster => serde_json::from_value(value).map(Self::Cluster),
            Kind::InstanceGroup => serde_json::from_value(value).map(Self::InstanceGroup),
            Kind::SshCredential => serde_json::from_value(value).map(Self::SshCredential),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Document {
    pub kind: Kind,
    /// `admin` for a key that has no name.
    pub name: String,
    /// A Cluster's own name, or the cluster that a group or a key names in its label.
    pub cluster: Option<String>,
    /// The document as written, comments included. Parsing it gives the same document.
    pub text: String,
    pub spec: Spec,
    pub unsupported: Vec<Unsupported>,
    pub origin: Origin,
}

impl Document {
    /// Reads one document that lies among those of other tools.
    pub fn read(parsed: Parsed<'_>, problems: &mut Vec<Problem>) -> Option<Self> {
        read(parsed, problems)
    }
}

/// Where a document's fields are in its file.
#[derive(Clone)]
pub struct Origin {
    file: Arc<str>,
    kind: Kind,
    pub(crate) version: ApiVersion,
    /// The whole document as v1alpha2.
    pub(crate) root: Arc<Node>,
}

impl Origin {
    /// The place of a v1alpha2 path such as `spec.subnets[1].cidr`, or of its nearest parent.
    pub fn place(&self, path: &str) -> Place {
        Place { file: self.file.clone(), line: self.root.line_of(path) }
    }

    pub fn problem(&self, path: &str, message: impl Into<String>) -> Problem {
        Problem::new(self.place(path), self.version.spell(self.kind, path), message)
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.place(""))
    }
}

/// Reads every document of every source, in order.
pub fn parse(sources: &[Source]) -> Result<Vec<Document>, Problems> {
    let mut problems = Vec::new();
    let parsed = yaml::read(sources, &mut problems);
    // Documents of other tools lie among Secrets and ConfigMaps, which would only be noise.
    if let Some(peer) = parsed.iter().find(|document| is_from_peer(&document.root)) {
        let place = Place { file: peer.file.clone(), line: peer.root.line_of("apiVersion") };
        let message = "this describes machines for Cluster API, OpenShift or Gardener";
        let help = format!("run `cloudup convert -f {}` to get a cloudup manifest", peer.file);
        return Err(Problem::new(place, "", message).help(help).into());
    }
    let mut documents = Vec::new();
    for document in parsed {
        if problems.len() < limits::PROBLEMS {
            documents.extend(read(document, &mut problems));
        }
    }
    if !problems.is_empty() {
        problems.extend(further_problems(&documents, &problems));
    }
    Problems::or(problems, documents)
}

/// What else is wrong with the fields that could be read, so that one run reports everything.
fn further_problems(documents: &[Document], known: &[Problem]) -> Vec<Problem> {
    // Every group depends on these, so nothing sound can be said without them.
    let is_basic = |problem: &Problem| {
        let path = versions::canonical_path(Kind::Cluster, &problem.path);
        ["spec.subnets", "spec.cloudProvider"].iter().any(|it| after_prefix(&path, it).is_some())
    };
    let has_cluster = documents.iter().any(|document| document.kind == Kind::Cluster);
    if !has_cluster || known.len() >= limits::PROBLEMS || known.iter().any(is_basic) {
        return Vec::new();
    }
    let Err(Problems(mut found)) = resolve_some(documents, false) else { return Vec::new() };
    // A field that is missing, or on the line of a known problem, may only be misspelt.
    found.retain(|problem| {
        let paths = Kind::ALL.map(|kind| (kind, versions::canonical_path(kind, &problem.path)));
        let is_written = |Document { kind, origin, .. }: &Document| {
            let mut own = paths.iter().filter(|(of, _)| of == kind);
            own.any(|(_, path)| {
                origin.root.get(path).is_some() && origin.place(path) == problem.place
            })
        };
        !known.iter().any(|it| it.place == problem.place) && documents.iter().any(is_written)
    });
    found
}

fn is_from_peer(root: &Node) -> bool {
    let group = root.text_at("apiVersion").and_then(|version| version.split('/').next());
    group.is_some_and(|group| PEER_GROUPS.iter().any(|peer| group.ends_with(peer)))
}

/// A document with problems comes back without the fields that are at fault.
fn read(parsed: Parsed<'_>, problems: &mut Vec<Problem>) -> Option<Document> {
    let (kind, version) = identify(&parsed).map_err(|problem| problems.push(problem)).ok()?;
    let Parsed { file, mut root, text } = parsed;
    let problems_before = problems.len();
    for (line, path, message) in versions::normalise(kind, &mut root) {
        let help = "`cloudup explain` gives each field's spelling in both versions";
        problems.push(Problem::new(Place { file: file.clone(), line }, path, message).help(help));
    }
    let mut decoder = Decoder { file: &file, kind, version, problems, unsupported: Vec::new() };
    let mut value = decoder.document(&mut root);
    let unsupported = decoder.unsupported;
    let is_sound = problems.len() == problems_before;
    let origin = Origin { file, kind, version, root: Arc::new(root) };
    let spec = Spec::from_value(kind, value.get_mut("spec")?.take())
        .map_err(|error| {
            problems.extend(is_sound.then(|| origin.problem("spec", error.to_string())))
        })
        .ok()?;
    let name = value["metadata"]["name"].as_str();
    let name = name.or((kind == Kind::SshCredential).then_some("admin"))?.to_owned();
    let cluster = match kind {
        Kind::Cluster => Some(name.clone()),
        _ => value["metadata"]["labels"][CLUSTER_LABEL].as_str().map(str::to_owned),
    };
    let mut document =
        Document { kind, name, cluster, text: String::new(), spec, unsupported, origin };
    document.text = text.map_or_else(|| document.to_yaml(version), str::to_owned);
    Some(document)
}

fn identify(Parsed { file, root, .. }: &Parsed<'_>) -> Result<(Kind, ApiVersion), Problem> {
    let problem = |path, message: String| {
        Problem::new(Place { file: file.clone(), line: root.line_of(path) }, path, message)
    };
    let field = |path| {
        root.text_at(path).ok_or_else(|| {
            problem(path, "this field is required".into())
                .help("a manifest starts with `apiVersion: kops.k8s.io/v1alpha2` and a `kind`")
        })
    };
    let (version, kind) = (field("apiVersion")?, field("kind")?);
    let kind = Kind::named(kind).ok_or_else(|| {
        let help = match nearest(kind, Kind::ALL.map(Kind::as_str)) {
            Some(meant) => format!("did you mean {meant}?"),
            None => {
                "cloudup reads Cluster, InstanceGroup and SSHCredential; apply others with kubectl"
                    .into()
            }
        };
        problem("kind", format!("unknown kind {kind:?}")).help(help)
    })?;
    let version = ApiVersion::named(version).ok_or_else(|| {
        problem("apiVersion", format!("unknown version {version:?}"))
            .help("use kops.k8s.io/v1alpha2 or kops.k8s.io/v1alpha3")
    })?;
    Ok((kind, version))
}
