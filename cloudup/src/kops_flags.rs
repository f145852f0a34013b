//! Reads a command line that was written for kops, or says what to write instead.

use std::ffi::OsString;

use clap::{
    Parser,
    error::{ContextKind, ContextValue, ErrorKind},
};
use itertools::Itertools;

const AWS_ONLY: &str = "it is for a cloud that cloudup does not support";
const NO_WAITING: &str = "cloudup waits for every deletion by itself; leave it out";
const NO_LOGS: &str =
    "cloudup lists the cloud's resources only; use ssh or `kubectl cluster-info dump` for logs";
const NO_TERRAFORM: &str = "run `update cluster --target terraform --out DIR` afterwards";

/// A word of the command, a flag or subcommand of kops's that cloudup lacks, and the way forward.
/// Commands are named without `cloudup`: this run's --state and --sandbox are not known yet, so
/// they must not look ready to paste.
const MISSING: &[(&str, &str, &str)] = &[
    ("", "--config", "set KOPS_STATE_STORE, or put kops_state_store in ~/.kops.yaml"),
    ("", "--logtostderr", "logs always go to standard error; leave it out"),
    ("", "--alsologtostderr", "logs always go to standard error; leave it out"),
    (
        "",
        "--allow-kops-downgrade",
        "a store's format has a version that cloudup checks; leave it out",
    ),
    (
        "",
        "--ignore-kubelet-version-skew",
        "workers follow once the control plane has rolled; use `reconcile cluster`",
    ),
    ("update", "--create-kube-config", "give --admin or --user, or run `export kubeconfig`"),
    ("update", "--internal", "run `export kubeconfig --internal` afterwards"),
    ("get", "--distrusted", "a key that is no longer trusted is not kept; leave it out"),
    ("toolbox", "clusterapi", "`cloudup convert` reads Cluster API's objects"),
    ("", "--auth-plugin", "use --admin with a lifetime, or --user"),
    ("", "--channel", "cloudup has no channels; give --kubernetes-version"),
    ("", "keypair", "use `rotate`"),
    ("", "promote", "use `rotate`"),
    ("", "distrust", "use `rotate`"),
    ("", "trust", "use `rotate`"),
    ("create", "--target", NO_TERRAFORM),
    ("create", "--out", NO_TERRAFORM),
    (
        "create",
        "--azure-route-table-name",
        "cloudup makes what its pod network needs; leave it out",
    ),
    (
        "create",
        "--kubernetes-feature-gates",
        "use --set spec.kubelet.featureGates.NAME=true, and likewise for kubeAPIServer",
    ),
    ("create", "--disable-subnet-tags", AWS_ONLY),
    ("create", "--node-security-groups", AWS_ONLY),
    ("create", "--control-plane-security-groups", AWS_ONLY),
    ("create", "--master-security-groups", AWS_ONLY),
    ("create", "--node-tenancy", AWS_ONLY),
    ("create", "--control-plane-tenancy", AWS_ONLY),
    ("create", "--master-tenancy", AWS_ONLY),
    ("create", "--api-ssl-certificate", AWS_ONLY),
    ("create", "--api-loadbalancer-class", AWS_ONLY),
    ("create", "--discovery-store", AWS_ONLY),
    ("create", "--encrypt-etcd-storage", "the clouds encrypt disks by default; leave it out"),
    ("create", "--instance-manager", AWS_ONLY),
    ("create", "--ipv6", AWS_ONLY),
    ("secret", "dockerconfig", "put the registry's settings in spec.containerd or spec.fileAssets"),
    ("secret", "encryptionconfig", "use spec.fileAssets and spec.kubeAPIServer"),
    ("secret", "ciliumpassword", "create the Secret with kubectl"),
    (
        "get",
        "--full",
        "`cloudup explain` gives each default, and `update cluster --full` each resource",
    ),
    (
        "get",
        "secrets",
        "cloudup never prints secrets; `export kubeconfig --admin` gives a credential",
    ),
    ("get", "assets", "point spec.assets at your mirrors"),
    (
        "delete",
        "--unregister",
        "cloudup forgets a cluster only when its resources are gone; `state move` takes it out of a store",
    ),
    ("delete", "--external", "use `state find -f FILE`, then --lost-id"),
    ("delete", "--region", "the state store knows the cluster's regions; leave it out"),
    ("delete", "--wait", NO_WAITING),
    ("delete", "--interval", NO_WAITING),
    ("delete", "--count", NO_WAITING),
    ("delete", "secret", "use `delete sshpublickey`"),
    ("dump", "--dir", NO_LOGS),
    ("dump", "--k8s-resources", NO_LOGS),
    ("dump", "--cloud-resources", "they are always listed; leave it out"),
    ("dump", "--max-nodes", NO_LOGS),
    ("dump", "--node-dump-timeout", NO_LOGS),
    ("dump", "--private-key", NO_LOGS),
    ("dump", "--ssh-user", NO_LOGS),
    (
        "toolbox",
        "template",
        "render with any template tool, kops's included, and pipe it to `update cluster -f -`",
    ),
    ("toolbox", "instance-selector", AWS_ONLY),
    ("toolbox", "addons", "install add-ons with kubectl or helm"),
    ("toolbox", "enroll", "cloudup manages only the machines that it makes"),
];

pub fn parse<T: Parser>(arguments: impl IntoIterator<Item = OsString>) -> Result<T, clap::Error> {
    let mut arguments: Vec<OsString> = arguments.into_iter().collect();
    // Common in scripts, and what cloudup does anyway.
    arguments.retain(|argument| argument != "--create-kube-config=false");
    loop {
        match T::try_parse_from(&arguments) {
            Err(error) if spell_out_boolean(&error, &mut arguments) => {}
            Err(error) => {
                let explained = explained(&error, &arguments);
                return Err(explained.unwrap_or_else(|| with_subcommands::<T>(error, &arguments)));
            }
            parsed => return parsed,
        }
    }
}

/// kops takes `--yes=true` and `--bastion=false`. Says whether it rewrote one.
fn spell_out_boolean(error: &clap::Error, arguments: &mut Vec<OsString>) -> bool {
    let flag =
        error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::TooManyValues);
    let Some(ContextValue::String(flag)) = flag else { return false };
    let given = |value: &str| {
        arguments.iter().position(|it| it.eq_ignore_ascii_case(format!("{flag}={value}")))
    };
    match (given("true"), given("false")) {
        (Some(at), None) => _ = arguments.splice(at..=at, [flag.into()]),
        (None, Some(at)) => _ = arguments.remove(at),
        _ => return false,
    }
    true
}

fn explained(error: &clap::Error, arguments: &[OsString]) -> Option<clap::Error> {
    let word = match error.kind() {
        ErrorKind::UnknownArgument => error.get(ContextKind::InvalidArg)?,
        ErrorKind::InvalidSubcommand => error.get(ContextKind::InvalidSubcommand)?,
        _ => return None,
    };
    let command: Vec<_> = arguments.iter().filter_map(|it| it.to_str()).collect();
    let message = refusal(&command, &word.to_string())?;
    Some(clap::Error::raw(error.kind(), message + "\n"))
}

/// In `update NAME`, clap would call the name an unknown subcommand and not say what is missing.
fn with_subcommands<T: Parser>(mut error: clap::Error, arguments: &[OsString]) -> clap::Error {
    let root = T::command();
    let verb = arguments.iter().skip(1).find_map(|word| root.find_subcommand(word));
    if let Some(verb) = verb.filter(|_| error.kind() == ErrorKind::InvalidSubcommand) {
        let shown = verb.get_subcommands().filter(|it| !it.is_hide_set());
        let names = shown.map(clap::Command::get_name).join(", ");
        let tip = format!("after '{}' comes: {names}", verb.get_name());
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// Why a flag or subcommand of kops's is refused, if it is one.
pub fn refusal(command: &[&str], word: &str) -> Option<String> {
    let applies = |within: &str| within.is_empty() || command.contains(&within);
    let (.., help) = MISSING.iter().find(|(within, name, _)| *name == word && applies(within))?;
    Some(format!("cloudup does not have kops's `{word}`\nhelp: {help}"))
}
