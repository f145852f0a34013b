//! Writes cloud-init's formats.

use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_api::UserDataPart;
use cloudup_engine::{Part, Text};
use serde_json::json;

/// No line of a part can equal this: cloudup's are indented, and the user's are in base64.
const BOUNDARY: &str = "cloudup.part";
/// Without this, cloudup's lists would replace those in the user's own cloud-config parts.
const MERGE: &str = "merge_how: list(append)+dict(no_replace,recurse_list)+str()\n";

#[derive(Default)]
pub(super) struct CloudConfig {
    files: Text,
    commands: Vec<Vec<String>>,
    pub packages: Vec<String>,
    /// cloudup's own login: its `authorized_keys` line, and the one command that it may `sudo`.
    pub login: Option<(Text, Option<String>)>,
}

impl CloudConfig {
    pub fn file(&mut self, path: &str, mode: &str, content: impl AsRef<[u8]>) {
        self.files.push(entry(path, mode, content.as_ref()));
    }

    /// A file that no manifest has a say in, which a later release may change.
    pub fn stock_file(&mut self, path: &str, mode: &str, content: &str) {
        self.files.push(Part::Stock(entry(path, mode, content.as_bytes())));
    }

    /// A private file of shell variables whose values are addresses, tokens or base64.
    pub fn variables(&mut self, path: &str, variables: Vec<(&str, Text)>) {
        self.files.push(heading(path, "0600")).push("  content: |\n");
        for (name, value) in variables {
            self.files.push(format!("    {name}='")).push(value).push("'\n");
        }
    }

    pub fn run(&mut self, command: &[&str]) {
        self.commands.push(command.iter().map(ToString::to_string).collect());
    }

    pub fn finish(self, more: &[UserDataPart]) -> Result<Text> {
        let mut text = Text::from("#cloud-config\n");
        if let Some((key, sudo)) = self.login {
            text.push("users:\n- default\n- name: cloudup\n  shell: /bin/sh\n");
            if let Some(command) = sudo {
                text.push(format!("  sudo: 'ALL=(root) NOPASSWD: {command}'\n"));
            }
            text.push("  ssh_authorized_keys:\n  - '").push(key).push("'\n");
        }
        if !self.files.is_empty() {
            text.push("write_files:\n").push(self.files);
        }
        if !self.packages.is_empty() {
            text.push(format!("packages: {}\n", json!(self.packages)));
        }
        if !self.commands.is_empty() {
            text.push(format!("runcmd: {}\n", json!(self.commands)));
        }
        if more.is_empty() { Ok(text) } else { multipart(more, text.then(MERGE)) }
    }
}

fn heading(path: &str, mode: &str) -> String {
    format!("- path: {}\n  permissions: {}\n", json!(path), json!(mode))
}

fn entry(path: &str, mode: &str, content: &[u8]) -> String {
    let body = match str::from_utf8(content).ok().filter(|text| fits_a_block(text)) {
        Some(text) => text.lines().fold("  content: |\n".into(), |all: String, line| {
            all + if line.is_empty() { "" } else { "    " } + line + "\n"
        }),
        None => format!("  encoding: b64\n  content: \"{}\"\n", BASE64_STANDARD.encode(content)),
    };
    heading(path, mode) + &body
}

/// Whether a YAML block gives the text back exactly.
fn fits_a_block(text: &str) -> bool {
    text.bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte))
        && !text.starts_with([' ', '\n'])
        && text.strip_suffix('\n').is_some_and(|rest| !rest.ends_with(['\n', ' ']))
}

fn multipart(parts: &[UserDataPart], own: Text) -> Result<Text> {
    let mut text =
        format!("Content-Type: multipart/mixed; boundary={BOUNDARY}\nMIME-Version: 1.0\n");
    for UserDataPart { name, r#type, content } in parts {
        let plain = |c: char| c.is_ascii_alphanumeric() || "._-+/ ".contains(c);
        ensure!(
            name.chars().chain(r#type.chars()).all(plain),
            "additionalUserData {name:?} has a name or a type that cannot go in a MIME header\n\
             help: use letters, digits, dots and hyphens"
        );
        text += &format!(
            "\n--{BOUNDARY}\nContent-Type: {type}; charset=utf-8\nContent-Transfer-Encoding: base64\n\
             Content-Disposition: attachment; filename=\"{name}\"\n\n{}\n",
            BASE64_STANDARD.encode(content)
        );
    }
    text += &format!("\n--{BOUNDARY}\nContent-Type: text/cloud-config\n\n");
    Ok(Text::from(text).then(own).then(format!("\n--{BOUNDARY}--\n")))
}
