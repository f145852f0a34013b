//! `--save-plan` and `--plan`: the file that carries a reviewed plan to its apply.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use cloudup_api::Role;
use cloudup_state::State;
use cloudup_workflows::{saved_plan::Fingerprint, update::Planned};
use serde::{Deserialize, Serialize};

use super::{filter::Filter, update::Args};
use crate::input::Subject;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedPlan {
    format_version: u32,
    flags: Flags,
    plan: Fingerprint,
}

/// The flags that shaped the plan, so that the apply need not repeat them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Flags {
    files: Vec<PathBuf>,
    ssh_public_key: Option<PathBuf>,
    prune: bool,
    ignore_unsupported: bool,
    phase: Option<String>,
    lifecycle_overrides: Vec<(String, String)>,
    groups: Vec<String>,
    roles: Vec<Role>,
}

/// `args` with what `--plan` holds.
pub fn complete(args: &Args) -> Result<Args> {
    args.plan
        .as_ref()
        .map_or_else(|| Ok(args.clone()), |path| SavedPlan::read(path)?.complete(args))
}

pub fn check_or_save(args: &Args, planned: &Planned, state: &State) -> Result<()> {
    match (&args.reviewed, &args.save_plan) {
        (Some(reviewed), _) => reviewed.require_same(&Fingerprint::of(planned, state)?),
        (_, Some(path)) => SavedPlan::write(path, args, Fingerprint::of(planned, state)?),
        _ => Ok(()),
    }
}

impl SavedPlan {
    fn write(path: &Path, args: &Args, plan: Fingerprint) -> Result<()> {
        let overrides = args.lifecycle_overrides.iter();
        let flags = Flags {
            files: args.subject.files.clone(),
            ssh_public_key: args.ssh_public_key.clone(),
            prune: args.prune,
            ignore_unsupported: args.ignore_unsupported,
            phase: args.phase.map(|phase| format!("{phase:?}")),
            lifecycle_overrides: overrides
                .map(|(kind, it)| (kind.clone(), format!("{it:?}")))
                .collect(),
            groups: args.filter.groups.clone(),
            roles: args.filter.roles.clone(),
        };
        let is_manifest = |file: &PathBuf| {
            fs::canonicalize(file)
                .is_ok_and(|it| fs::canonicalize(path).is_ok_and(|plan| plan == it))
        };
        ensure!(
            !args.subject.files.iter().any(is_manifest),
            "--save-plan would overwrite the manifests\nhelp: choose another file"
        );
        let text =
            serde_json::to_string_pretty(&Self { format_version: FORMAT_VERSION, flags, plan })?;
        fs::write(path, text + "\n").with_context(|| format!("cannot write {}", path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        let shown = path.display();
        let bytes = fs::read(path).with_context(|| format!("cannot read {shown}"))?;
        let not_a_plan = || format!("{shown} is not a saved plan\nhelp: make one with --save-plan");
        let value: serde_json::Value =
            serde_json::from_slice(&bytes).ok().with_context(not_a_plan)?;
        ensure!(
            value["formatVersion"].as_u64() <= Some(FORMAT_VERSION.into()),
            "{shown} was saved by a newer cloudup\nhelp: apply it with the version that saved it"
        );
        serde_json::from_value(value).ok().with_context(not_a_plan)
    }

    /// `args` with the saved flags. The manifests may have moved, so `-f` can say where they are.
    fn complete(&self, args: &Args) -> Result<Args> {
        let (flags, args) = (&self.flags, args.clone());
        let overrides =
            flags.lifecycle_overrides.iter().map(|(kind, it)| Ok((kind.clone(), it.parse()?)));
        let Subject { name, files } = args.subject;
        Ok(Args {
            subject: Subject {
                name: name.or(Some(self.plan.cluster.clone())),
                files: if files.is_empty() { flags.files.clone() } else { files },
            },
            ssh_public_key: args.ssh_public_key.clone().or(flags.ssh_public_key.clone()),
            prune: flags.prune,
            ignore_unsupported: args.ignore_unsupported || flags.ignore_unsupported,
            phase: flags.phase.as_deref().map(str::parse).transpose()?,
            lifecycle_overrides: overrides.collect::<Result<_>>()?,
            filter: Filter { groups: flags.groups.clone(), roles: flags.roles.clone() },
            reviewed: Some(self.plan.clone()),
            ..args
        })
    }
}
