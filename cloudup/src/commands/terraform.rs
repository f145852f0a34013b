//! `update cluster --target terraform`.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use cloudup_state::Writer;
use cloudup_workflows::{
    Session,
    terraform::{Files, render, require_gcp},
    update::{Intent, Request},
};

use super::update;
use crate::output;

const CONFIGURATION: &str = "kubernetes.tf";
const SECRETS: &str = "cloudup.auto.tfvars.json";
const HEADER: &str = "# Written by `cloudup update cluster --target terraform`. Change the manifests, not this file.\n\n";

#[derive(Clone, clap::Args)]
pub struct Destination {
    /// With terraform, write files for Terraform instead of changing the cloud. GCP only
    #[arg(long, default_value = "direct")]
    target: Target,

    /// The folder for those files. Default: out/terraform
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Target {
    Direct,
    Terraform,
}

impl Destination {
    pub fn folder(&self) -> Result<Option<&Path>> {
        let is_terraform = self.target == Target::Terraform;
        ensure!(is_terraform || self.out.is_none(), "--out needs --target terraform");
        Ok(is_terraform.then(|| self.out.as_deref().unwrap_or(Path::new("out/terraform"))))
    }
}

pub async fn run(
    args: &update::Args,
    session: &Session,
    request: &Request,
    folder: &Path,
) -> Result<ExitCode> {
    require_gcp(&Intent::new(session, request, &session.read(&request.cluster).await?)?)?;
    ensure!(
        request.lifecycles.is_default()
            && request.groups.is_empty()
            && request.roles.is_empty()
            && !request.prune,
        "Terraform's files describe the whole cluster\n\
         help: leave out --phase, --lifecycle-overrides, --instance-group, --instance-group-roles and --prune"
    );
    ensure!(
        args.wait.is_none() && !args.login.is_wanted(),
        "there is no cluster to wait for or sign in to until Terraform has run\n\
         help: give --wait, --admin, --user and --kubeconfig to the update after `terraform apply`"
    );
    ensure!(
        args.yes,
        "the files refer to the cluster's id and keys, which must be stored first\n\
         help: add --yes; with --target terraform it changes no cloud"
    );
    let path = folder.join(CONFIGURATION);
    ensure!(
        !path.exists()
            || fs::read_to_string(&path).is_ok_and(|text| text.starts_with(HEADER.trim_end())),
        "{} was not written by cloudup\nhelp: give --out another folder",
        path.display()
    );
    let files = async |writer: &Writer| {
        let planned = update::preview(args, session, request, &writer.state().await).await?;
        render(&planned, writer).await
    };
    let files =
        session.locked(&request.cluster, "update cluster --target terraform", files).await?;
    write(&files, folder).with_context(|| format!("cannot write to {}", folder.display()))?;
    output::note(format_args!(
        "Wrote {}. Run `terraform init` and `terraform apply` there.",
        path.display()
    ));
    output::next_step(
        "Then, to give the control plane its keys and resize the groups",
        "update cluster --yes",
    );
    Ok(ExitCode::SUCCESS)
}

fn write(files: &Files, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let ignore = folder.join(".gitignore");
    let ignored = if ignore.exists() { fs::read_to_string(&ignore)? } else { String::new() };
    let missing = [SECRETS, "*.tfstate*"]
        .into_iter()
        .filter(|name| ignored.lines().all(|line| line != *name));
    fs::write(
        &ignore,
        ignored.lines().chain(missing).map(|line| format!("{line}\n")).collect::<String>(),
    )?;
    // A temporary file is readable only by its owner.
    let mut secrets = tempfile::NamedTempFile::new_in(folder)?;
    secrets.write_all(&serde_json::to_vec_pretty(&files.secrets)?)?;
    secrets.persist(folder.join(SECRETS))?;
    Ok(fs::write(folder.join(CONFIGURATION), format!("{HEADER}{}", files.configuration))?)
}
