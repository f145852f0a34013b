//! Where things are kept. Every name that becomes part of a path is checked here.

use anyhow::{Result, ensure};

pub const ROOT: &str = "_cloudup";
pub const HEAD: &str = "cluster.json";
pub const SECRETS: &str = "secrets.json";
pub const LOCK: &str = "lock.json";
pub const REVISIONS: &str = "revisions";
pub const BACKUPS: &str = "backups";

pub fn revision(number: u64) -> String {
    format!("{REVISIONS}/{number:08}.json")
}

pub fn revision_number(file: &str) -> Option<u64> {
    file.strip_suffix(".json")?.parse().ok()
}

pub fn backup(name: &str) -> Result<String> {
    // kops takes any file called `config`, at any depth, for one of its clusters.
    ensure!(name != "config", "a backup cannot be called \"config\"");
    Ok(format!("{BACKUPS}/{}", checked("backup", name)?))
}

pub fn is_name(name: &str) -> bool {
    name.len() <= 253
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

pub fn checked<'a>(what: &str, name: &'a str) -> Result<&'a str> {
    ensure!(
        is_name(name),
        "{name:?} is not a {what} name: use up to 253 letters, digits, dots and dashes, starting with a letter or digit"
    );
    Ok(name)
}
