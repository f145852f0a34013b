//! Makes a suggested command act on the cluster of the run that prints it.
//!
//! The workflows know no flags, so they write `cloudup update cluster --yes` on a `help:` line.
//! Pasted like that, it would take the kubeconfig's cluster, and leave the sandbox for a real cloud.

use std::sync::OnceLock;

use itertools::Itertools;

use super::printable;
use crate::globals::Globals;

// Each is learnt at another point of the run, and an error can come before any of them.
static SANDBOX: OnceLock<&str> = OnceLock::new();
static STORE: OnceLock<String> = OnceLock::new();
static CLUSTER: OnceLock<String> = OnceLock::new();
static KUBERNETES: OnceLock<String> = OnceLock::new();

/// Variables are left out: the shell that a hint is pasted into still has them.
pub fn use_flags(globals: &Globals) {
    globals.state.iter().for_each(|store| use_store(store));
    if globals.sandbox {
        let _ = SANDBOX.set("--sandbox");
    }
    if let Some(url) = &globals.api_server {
        let _ = KUBERNETES.set(format!("--api-server {}", quoted_url(url)));
    } else if globals.use_kubeconfig {
        let _ = KUBERNETES.set("--use-kubeconfig".to_owned());
    }
}

pub fn use_store(url: &str) {
    let _ = STORE.set(format!("--state {}", quoted_url(url)));
}

pub fn use_cluster(name: &str) {
    let _ = CLUSTER.set(quoted(name));
}

/// `cloudup` with these arguments. What is added goes before their flags, so that a line that is
/// copied only in part loses `--yes` before it loses `--sandbox`.
pub fn command(arguments: &str) -> String {
    let words = arguments.split(' ').collect_vec();
    let (verbs, flags) = words.split_at(words.iter().take_while(|it| !it.starts_with('-')).count());
    let cluster = match verbs {
        ["check" | "convert" | "explain" | "sandbox", ..] => return format!("cloudup {arguments}"),
        ["create", ..] | ["get", "clusters"] | ["history", _] => None,
        _ if flags.contains(&"-f") => None,
        [_, "cluster" | "instances" | "kubeconfig"] => CLUSTER.get().cloned(),
        _ => CLUSTER.get().map(|name| format!("--name {name}")),
    };
    let kubernetes = KUBERNETES.get().filter(|_| cluster.is_some());
    let added = cluster.iter().chain(STORE.get()).chain(kubernetes).map(String::as_str);
    let all = verbs.iter().copied().chain(added).chain(SANDBOX.get().copied());
    printable(format_args!("cloudup {}", all.chain(flags.iter().copied()).format(" ")))
}

/// Completes each command in backticks. Only for text that quotes no user.
pub fn within(text: &str) -> String {
    let complete = |(index, part): (usize, &str)| match part.strip_prefix("cloudup ") {
        Some(arguments) if index % 2 == 1 => command(arguments),
        _ => part.to_owned(),
    };
    text.split('`').enumerate().map(complete).join("`")
}

/// The other lines of a message may quote a manifest or a cloud, and stay as they are.
pub fn on_help_lines(text: &str) -> String {
    let is_help = |line: &str| line.trim_start().starts_with("help: ");
    text.split('\n').map(|line| if is_help(line) { within(line) } else { line.into() }).join("\n")
}

/// A URL with a part that may hold credentials is left for the reader to fill in.
fn quoted_url(text: &str) -> String {
    if text.contains(':') && text.contains(['@', '?', '#']) { "URL".into() } else { quoted(text) }
}

fn quoted(text: &str) -> String {
    // Only a NUL cannot be quoted, and no argument can hold one.
    shlex::try_quote(text).unwrap_or_default().into_owned()
}
