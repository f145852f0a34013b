use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Subcommand;
use cloudup_api::{Document, Kind, Source};
use cloudup_workflows::{
    Session,
    stored::{self, Expect},
};

use super::{editor, store};
use crate::{globals::Globals, input::Input, output, target::Target};

#[derive(Subcommand)]
pub enum Edit {
    /// Change the stored Cluster, in $KUBE_EDITOR or $EDITOR, or with --set
    #[command(after_help = "\
Example:
  cloudup edit cluster prod.example.com
  cloudup edit cluster prod.example.com --set spec.kubernetesVersion=1.34.3")]
    Cluster {
        /// The cluster
        name: Option<String>,
        #[command(flatten)]
        fields: Fields,
    },

    /// Change a stored group, in $KUBE_EDITOR or $EDITOR, or with --set
    #[command(
        visible_alias = "ig",
        alias = "instancegroups",
        after_help = "\
Example:
  cloudup edit ig nodes --name prod.example.com
  cloudup edit ig nodes --name prod.example.com --set spec.maxSize=9"
    )]
    Instancegroup {
        /// The group
        group: String,
        #[command(flatten)]
        fields: Fields,
    },
}

#[derive(clap::Args)]
pub struct Fields {
    /// Set a field. A list is replaced by the comma-separated values
    #[arg(long, alias = "override", value_name = "PATH=VALUE")]
    set: Vec<String>,

    /// Remove a field
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    unset: Vec<String>,
}

impl Fields {
    fn is_empty(&self) -> bool {
        self.set.is_empty() && self.unset.is_empty()
    }

    pub fn apply(&self, document: &Document) -> Result<Document> {
        if self.is_empty() {
            return Ok(document.clone());
        }
        let Document { kind, name, .. } = document;
        let set: Vec<String> = self.set.iter().flat_map(|flag| assignments(flag)).collect();
        let text = document.changed(&set, &self.unset)?;
        editor::same_manifest(Source::new(format!("{kind}/{name}"), text), *kind, name)
    }
}

/// As in kops, one flag may hold several assignments. Any other comma belongs to a value.
fn assignments(flag: &str) -> Vec<String> {
    let mut assignments: Vec<String> = Vec::new();
    for part in flag.split(',') {
        let is_new = part.contains('=')
            && ["spec.", "cluster.spec.", "metadata."].iter().any(|it| part.starts_with(it));
        match assignments.last_mut() {
            Some(last) if !is_new => last.extend([",", part]),
            _ => assignments.push(part.to_owned()),
        }
    }
    assignments
}

pub async fn run(what: &Edit, globals: &Globals) -> Result<ExitCode> {
    let (cluster, group, fields) = match what {
        Edit::Cluster { name, fields } => (name.as_deref(), None, fields),
        Edit::Instancegroup { group, fields } => (None, Some(group.as_str()), fields),
    };
    let input = Input::read(globals, cluster, &[])?;
    let target = Target::open(globals, Some(&input)).await?;
    let outcome = edit(&target.session, &input.cluster, group, fields).await;
    target.close(outcome)
}

async fn edit(
    session: &Session,
    cluster: &str,
    group: Option<&str>,
    fields: &Fields,
) -> Result<ExitCode> {
    let (kind, name, reason) = match group {
        Some(group) => (Kind::InstanceGroup, group, format!("edit instancegroup {group}")),
        None => (Kind::Cluster, cluster, "edit cluster".to_owned()),
    };
    let text_in =
        |state: &_| anyhow::Ok(stored::find(session, cluster, state, kind, name)?.text.clone());
    if !fields.is_empty() {
        let change = |state: &_| {
            let document =
                editor::one_document(Source::new(format!("{kind}/{name}"), text_in(state)?))?;
            stored::put(state, &[fields.apply(&document)?], Expect::Present)
        };
        return Ok(store::announce(&stored::change(session, cluster, &reason, change).await?));
    }
    // The lock is not held while a person thinks, so the manifest may change in the meantime.
    let opened = text_in(&session.read(cluster).await?)?;
    let save = async |document: Document| {
        if document.text.trim_end() == opened.trim_end() {
            output::note("Nothing was changed.");
            return Ok(ExitCode::SUCCESS);
        }
        let change = |state: &_| {
            ensure!(
                text_in(state)? == opened,
                "someone else changed {kind}/{name} while you were editing it\n\
                 help: see `cloudup history --diff`, then edit it again"
            );
            stored::put(state, &[document], Expect::Present)
        };
        Ok(store::announce(&stored::change(session, cluster, &reason, change).await?))
    };
    editor::edit(&opened, kind, name, save).await
}
