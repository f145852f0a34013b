//! Runs commands on a control-plane machine through the system's OpenSSH.

use std::{fs, io::Write, net::IpAddr, path::Path, process::Stdio, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use cloudup_engine::{Kind, Snapshot, Step, Text};
use cloudup_pki::SshKey;
use serde::Serialize;
use tempfile::NamedTempFile;
use tokio::{
    io::AsyncWriteExt,
    process::Command,
    time::{Instant, sleep, timeout},
};

use super::link::PAUSE;

const ALIAS: &str = "machine";

/// A machine and the way to it, as [`Text`] in a task and as strings once that is known.
#[derive(Clone, Default, Serialize)]
pub struct Target<T> {
    pub name: String,
    pub id: T,
    pub address: T,
    /// Empty when the machine is dialled directly.
    pub bastion: T,
}

impl Target<Text> {
    pub(super) async fn resolve<T: Kind>(&self, step: &Step<'_, T>) -> Result<Target<String>> {
        Ok(Target {
            name: self.name.clone(),
            id: step.resolve(&self.id).await?,
            address: step.resolve(&self.address).await?,
            bastion: step.resolve(&self.bastion).await?,
        })
    }

    pub fn known(&self, snapshot: &Snapshot) -> Option<Target<String>> {
        Some(Target {
            name: self.name.clone(),
            id: self.id.known(snapshot)?,
            address: self.address.known(snapshot)?,
            bastion: self.bastion.known(snapshot)?,
        })
    }
}

pub struct Shell {
    description: String,
    config: NamedTempFile,
    known_hosts: NamedTempFile,
    _key: NamedTempFile,
}

impl Shell {
    /// With no host keys, the first one offered is trusted.
    pub(super) fn new(target: &Target<String>, key: &SshKey, host_keys: &[String]) -> Result<Self> {
        let key = private_file(&key.private)?;
        let lines: String = host_keys.iter().map(|key| format!("{ALIAS} {key}\n")).collect();
        let known_hosts = private_file(&lines)?;
        let config = config(target, key.path(), known_hosts.path(), !host_keys.is_empty())?;
        let description = format!("{} at {}", target.name, target.address);
        Ok(Self { description, config: private_file(&config)?, known_hosts, _key: key })
    }

    pub(super) fn host_keys(&self) -> Result<Vec<String>> {
        let lines = fs::read_to_string(self.known_hosts.path())?;
        Ok(lines.lines().filter_map(|line| Some(line.split_once(' ')?.1.to_owned())).collect())
    }

    /// A booting machine refuses connections and then our key, so only a wrong host key is final.
    pub(super) async fn wait_until_up(&self, deadline: Instant, attempt: Duration) -> Result<()> {
        loop {
            let Err(error) = self.run("ping", &[], attempt).await else { return Ok(()) };
            if error.downcast_ref::<std::io::Error>().is_some() {
                return Err(error);
            }
            ensure!(
                !error.to_string().contains("Host key verification failed"),
                "{} offered a host key that is not its own, so nothing was sent to it",
                self.description
            );
            ensure!(
                Instant::now() < deadline,
                "{error}\nhelp: check that sshAccess includes this computer's address"
            );
            sleep(PAUSE).await;
        }
    }

    /// Runs one of the few commands that the machine allows our key, and returns its output.
    pub async fn run(&self, command: &str, input: &[u8], limit: Duration) -> Result<Vec<u8>> {
        let mut child = Command::new("ssh")
            .arg("-F")
            .arg(self.config.path())
            .args([ALIAS, command])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .context("cannot run ssh, which cloudup needs to reach the control plane")?;
        let mut stdin = child.stdin.take().context("ssh has no input")?;
        let feed = async move { stdin.write_all(input).await };
        let both = async { tokio::join!(feed, child.wait_with_output()) };
        let Ok((fed, output)) = timeout(limit, both).await else {
            bail!("{} did not answer in {} seconds", self.description, limit.as_secs());
        };
        let output = output?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let last = complaint.lines().last().unwrap_or("ssh failed");
        ensure!(output.status.success(), "{}: {last}", self.description);
        fed?;
        Ok(output.stdout)
    }
}

fn private_file(content: &str) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    file.write_all(content.as_bytes())?;
    Ok(file)
}

/// A bastion only carries the connection, which is checked from end to end, so its own host key
/// protects nothing.
fn config(target: &Target<String>, key: &Path, known_hosts: &Path, strict: bool) -> Result<String> {
    let address = |text: &str| {
        text.parse::<IpAddr>().with_context(|| format!("{text:?} is not an IP address"))
    };
    let mut config = format!(
        "Host {ALIAS}\n HostName {}\n HostKeyAlias {ALIAS}\n UserKnownHostsFile \"{}\"\n \
         StrictHostKeyChecking {}\n",
        address(&target.address)?,
        known_hosts.display(),
        if strict { "yes" } else { "accept-new" },
    );
    if !target.bastion.is_empty() {
        config += &format!(
            " ProxyJump bastion\nHost bastion\n HostName {}\n StrictHostKeyChecking no\n \
             UserKnownHostsFile /dev/null\n",
            address(&target.bastion)?
        );
    }
    config += &format!(
        "Host *\n User cloudup\n IdentityFile \"{}\"\n IdentitiesOnly yes\n IdentityAgent none\n \
         BatchMode yes\n GlobalKnownHostsFile /dev/null\n CheckHostIP no\n UpdateHostKeys no\n \
         ConnectTimeout 30\n ServerAliveInterval 30\n LogLevel ERROR\n",
        key.display()
    );
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_from_the_cloud_cannot_add_ssh_options() {
        let address = "127.0.0.1\n ProxyCommand true".to_owned();
        let target = Target { address, ..Target::default() };
        assert!(config(&target, Path::new("k"), Path::new("h"), true).is_err());
    }
}
