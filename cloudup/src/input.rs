//! The manifests that the command line points at, and the cluster that they describe.

use std::{
    fs::{self, File},
    io::{Read, stdin},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use cloudup_api::{ApiVersion, Document, Kind, Manifest, Source, Spec, SshCredentialSpec, limits};
use cloudup_kubernetes::kubeconfig;

use crate::{globals::Globals, output, target::default_kubeconfig};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

#[derive(Clone, clap::Args)]
pub struct Subject {
    /// The cluster. With -f, the manifests name it
    pub name: Option<String>,

    /// Manifests: a file, a folder, or - for standard input. Without it, the stored ones
    #[arg(short, long = "filename", value_name = "PATH", value_delimiter = ',')]
    pub files: Vec<PathBuf>,
}

pub struct Input {
    pub cluster: String,
    pub documents: Vec<Document>,
}

impl Input {
    /// As in kops, a cluster that is not named is that of the current kubeconfig context.
    pub fn read(globals: &Globals, argument: Option<&str>, paths: &[PathBuf]) -> Result<Self> {
        Self::read_or(globals, argument, paths, current_cluster)
    }

    /// For creating and deleting, which must not guess.
    pub fn read_named(
        globals: &Globals,
        argument: Option<&str>,
        paths: &[PathBuf],
    ) -> Result<Self> {
        Self::read_or(globals, argument, paths, |_| {
            bail!("no cluster is named, and this command never guesses\nhelp: give its name")
        })
    }

    fn read_or(
        globals: &Globals,
        argument: Option<&str>,
        paths: &[PathBuf],
        default: fn(&Globals) -> Result<String>,
    ) -> Result<Self> {
        if let Some(file) =
            argument.filter(|it| is_manifest(Path::new(it)) && Path::new(it).is_file())
        {
            bail!(
                "{file} is a file, not a cluster's name\nhelp: manifests are given with -f {file}"
            );
        }
        let documents = documents(paths)?;
        let described = documents.iter().find(|document| document.kind == Kind::Cluster);
        let described = described.or_else(|| documents.iter().find(|it| it.cluster.is_some()));
        let described = described.and_then(|it| Some((it.cluster.clone()?, &it.origin)));
        let cluster = match (globals.named_cluster(argument)?, described) {
            (Some(named), Some((described, origin))) if named != described => bail!(
                "the command names {named}, but {} describes {described}",
                origin.place("metadata.name")
            ),
            (Some(name), _) | (None, Some((name, _))) => name,
            (None, None) => variable("KOPS_CLUSTER_NAME").map_or_else(|| default(globals), Ok)?,
        };
        output::hint::use_cluster(&cluster);
        Ok(Self { cluster, documents })
    }

    /// Adds the key as kops does, under the name `admin`.
    pub fn add_ssh_key(&mut self, path: &Path) -> Result<()> {
        let Source { name, text } = source(path, limits::INPUT_BYTES)?;
        let spec = Spec::SshCredential(SshCredentialSpec { public_key: text.trim().to_owned() });
        let key = Manifest { name: "admin".into(), cluster: Some(self.cluster.clone()), spec };
        let manifest = Source::new(name, key.to_yaml(ApiVersion::V1Alpha2));
        self.documents.extend(cloudup_api::parse(&[manifest])?);
        Ok(())
    }

    pub fn config_base(&self) -> Option<&str> {
        self.documents.iter().find_map(|document| match &document.spec {
            Spec::Cluster(spec) => spec.config_base.as_deref(),
            _ => None,
        })
    }
}

fn current_cluster(globals: &Globals) -> Result<String> {
    let path = default_kubeconfig(globals).ok();
    let cluster = path.and_then(|path| kubeconfig::current_cluster(&path)).context(
        "no cluster is named\n\
         help: give --name NAME, or set KOPS_CLUSTER_NAME; `cloudup get clusters` lists them",
    )?;
    let shown = output::printable(&cluster);
    output::note(format_args!("Using the cluster of the kubeconfig's context: {shown}"));
    Ok(cluster)
}

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn documents(paths: &[PathBuf]) -> Result<Vec<Document>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let documents = cloudup_api::parse(&sources(paths)?)?;
    // Otherwise an empty pipe would quietly apply the stored manifests.
    ensure!(!documents.is_empty(), "-f was given, but there is no manifest in it");
    Ok(documents)
}

/// Reads files, the manifests directly inside folders, and `-`.
pub fn sources(paths: &[PathBuf]) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    let mut room = limits::INPUT_BYTES;
    for path in paths {
        for file in if path.is_dir() { manifests_in(path)? } else { vec![path.clone()] } {
            let source = source(&file, room)?;
            room = room.saturating_sub(source.text.len());
            sources.push(source);
        }
    }
    Ok(sources)
}

fn manifests_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let shown = folder.display();
    let entries = fs::read_dir(folder).and_then(|it| it.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.with_context(|| format!("cannot read {shown}"))?;
    files.retain(|file| is_manifest(file));
    ensure!(!files.is_empty(), "the folder {shown} has no .yaml, .yml or .json file");
    files.sort();
    Ok(files)
}

fn is_manifest(file: &Path) -> bool {
    let is_hidden = file.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
    let extension = file.extension().unwrap_or_default();
    !is_hidden && EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn source(path: &Path, room: usize) -> Result<Source> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
    let read = || -> Result<String> {
        let reader: Box<dyn Read> =
            if is_stdin { Box::new(stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        reader.take(room as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= room, "the input is over {} MiB", limits::INPUT_BYTES >> 20);
        // A byte-order mark picks UTF-16, which PowerShell writes.
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!is_damaged, "it is not UTF-8 text; save it as UTF-8");
        // Files that were joined with `cat` keep their marks.
        Ok(text.replace("\n\u{feff}", "\n"))
    };
    let text = read().with_context(|| format!("cannot read {name}"))?;
    Ok(Source { name, text })
}
