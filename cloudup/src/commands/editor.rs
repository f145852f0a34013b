//! Editing a manifest in the user's editor, until it is valid or they give up.

use std::{fs, io::Write, path::Path, process::Command};

use anyhow::{Context, Result, bail, ensure};
use cloudup_api::{Document, Kind, Problem, Problems, Source};
use itertools::Itertools;

use crate::input::variable;

/// Starts the lines that cloudup adds, and takes out again.
const REMARK: &str = "#! ";

/// Gives the edited manifest to `save`, and reopens it with whatever is wrong with it.
pub async fn edit<T>(
    text: &str,
    kind: Kind,
    name: &str,
    save: impl AsyncFn(Document) -> Result<T>,
) -> Result<T> {
    let mut file = tempfile::Builder::new().prefix("cloudup-").suffix(".yaml").tempfile()?;
    file.write_all(text.as_bytes())?;
    let path = file.into_temp_path();
    let mut rejected = None;
    let error = loop {
        if let Err(error) = open(&path) {
            break error;
        }
        let text =
            without_remarks(&fs::read_to_string(&path).context("cannot read the edited file")?);
        ensure!(!text.trim().is_empty(), "the file is empty, so nothing was changed");
        let source = Source::new(format!("{kind}/{name}"), &text);
        let error = match same_manifest(source, kind, name) {
            Ok(document) => match save(document).await {
                Ok(saved) => return Ok(saved),
                Err(error) => error,
            },
            Err(error) => error,
        };
        let can_be_fixed = error.is::<Problems>() || error.is::<Problem>();
        if !can_be_fixed || rejected.as_ref() == Some(&text) {
            break error;
        }
        // The remarks go last, so that the line numbers in them are right.
        let remarks =
            format!("This is not valid. Correct it, or quit without a change to give up.\n{error}");
        let remarks = remarks.lines().map(|line| format!("{REMARK}{line}\n")).join("");
        fs::write(&path, format!("{text}{remarks}"))?;
        rejected = Some(text);
    };
    let kept = path.keep()?;
    Err(error.context(format!("nothing was stored, and your text is kept in {}", kept.display())))
}

fn open(path: &Path) -> Result<()> {
    let editor = variable("KUBE_EDITOR").or(variable("EDITOR")).unwrap_or_else(|| "vi".into());
    let words = shlex::split(&editor).unwrap_or_default();
    let (program, arguments) =
        words.split_first().context("KUBE_EDITOR or EDITOR is not a command")?;
    let status = Command::new(program).args(arguments).arg(path).status();
    let status = status
        .with_context(|| format!("cannot start the editor {program}; set EDITOR, or use --set"))?;
    ensure!(status.success(), "the editor ended with {status}");
    Ok(())
}

fn without_remarks(text: &str) -> String {
    let mut lines = text.lines().collect_vec();
    let start =
        lines.iter().position(|line| line.starts_with(&format!("{REMARK}This is not valid.")));
    if let Some(start) = start {
        let rest = lines.split_off(start);
        lines.extend(rest.into_iter().filter(|line| !line.starts_with(REMARK.trim_end())));
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

pub fn one_document(source: Source) -> Result<Document> {
    match <[Document; 1]>::try_from(cloudup_api::parse(&[source])?) {
        Ok([document]) => Ok(document),
        Err(_) => bail!(
            Problem::new(Default::default(), "", "the file must hold exactly one manifest")
                .help("add others with `cloudup create -f`")
        ),
    }
}

/// The one document of a source, which must still have this kind and name.
pub fn same_manifest(source: Source, kind: Kind, name: &str) -> Result<Document> {
    let document = one_document(source)?;
    ensure!(
        (document.kind, document.name.as_str()) == (kind, name),
        document
            .origin
            .problem("metadata.name", format!("this must stay the {kind} {name}"))
            .help("to rename a group, create a new one and delete the old")
    );
    Ok(document)
}
