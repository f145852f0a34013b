//! What the user adds to a machine: files, systemd units and kernel settings.

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_api::{ExecContainer, FileAsset, Hook};
use itertools::Itertools;

use super::{cloud_config::CloudConfig, script::quote};

pub(super) const SYSCTL: &str = "/etc/sysctl.d/99-cloudup.conf";
const UNIT_KINDS: [&str; 8] =
    ["service", "timer", "socket", "path", "mount", "automount", "swap", "target"];

pub(super) fn add_file(asset: &FileAsset, files: &mut CloudConfig) -> Result<()> {
    let name = &asset.name;
    let path = asset.path.clone().unwrap_or_else(|| format!("/srv/kubernetes/assets/{name}"));
    ensure!(
        path.starts_with('/') && path.chars().all(|c| !c.is_control()),
        "fileAssets {name:?}: {path:?} is not an absolute path"
    );
    let content = if asset.is_base64 {
        let joined: String = asset.content.split_whitespace().collect();
        BASE64_STANDARD
            .decode(joined)
            .ok()
            .with_context(|| format!("fileAssets {name:?}: its content is not base64"))?
    } else {
        asset.content.clone().into_bytes()
    };
    files.file(&path, asset.mode.as_deref().unwrap_or("0440"), content);
    Ok(())
}

/// Returns the units to start at each boot.
pub(super) fn add_hooks<'a>(
    hooks: impl Iterator<Item = &'a Hook>,
    files: &mut CloudConfig,
) -> Result<Vec<String>> {
    let mut units = Vec::new();
    for (index, hook) in hooks.enumerate() {
        let mut name = hook.name.clone().unwrap_or_else(|| format!("cloudup-hook-{index}"));
        if !name.rsplit_once('.').is_some_and(|(_, kind)| UNIT_KINDS.contains(&kind)) {
            name += ".service";
        }
        for unit in [&name].into_iter().chain(&hook.requires).chain(&hook.before) {
            let valid = unit.chars().all(|c| c.is_ascii_alphanumeric() || ":-_.@\\".contains(c));
            ensure!(valid, "hooks: {unit:?} is not the name of a systemd unit");
        }
        if hook.disabled {
            files.run(&["systemctl", "mask", "--now", "--", &name]);
            continue;
        }
        let unit = unit(&name, hook, files)?;
        files.file(&format!("/etc/systemd/system/{name}"), "0644", unit);
        units.push(name);
    }
    Ok(units)
}

fn unit(name: &str, hook: &Hook, files: &mut CloudConfig) -> Result<String> {
    let manifest = hook.manifest.as_deref().unwrap_or_default();
    if hook.use_raw_manifest {
        return Ok(manifest.to_owned());
    }
    let mut unit = "[Unit]\n".to_owned();
    unit.extend(hook.requires.iter().map(|other| format!("Requires={other}\n")));
    unit.extend(hook.before.iter().map(|other| format!("Before={other}\n")));
    let Some(container) = &hook.exec_container else {
        return Ok(format!("{unit}[Service]\n{}\n", manifest.trim_end()));
    };
    // A script, because systemd would expand `%` and `$` in the user's words.
    let path = format!("/opt/cloudup/hooks/{name}");
    files.file(&path, "0700", container_script(name, container)?);
    Ok(format!(
        "{unit}Requires=containerd.service\nAfter=containerd.service\n[Service]\nType=oneshot\n\
         EnvironmentFile=-/etc/cloudup/proxy\nExecStart={path}\n"
    ))
}

/// As in kops, the container sees the host's files under `/rootfs`, and can talk to systemd.
fn container_script(name: &str, container: &ExecContainer) -> Result<String> {
    let image = full_image_name(&container.image);
    let mounts =
        [("/", "/rootfs"), ("/run/dbus", "/var/run/dbus"), ("/run/systemd", "/run/systemd")];
    let mounts =
        mounts.map(|(from, to)| format!("--mount=type=bind,src={from},dst={to},options=rbind:rw"));
    let variables =
        container.environment.iter().map(|(name, value)| format!("--env={name}={value}"));
    let words = mounts
        .into_iter()
        .chain(variables)
        .chain([image.clone(), name.to_owned()])
        .chain(container.command.clone());
    let words: Vec<_> = words.map(|word| quote(&word)).try_collect()?;
    Ok(format!(
        "#!/bin/sh -e\nctr -n k8s.io images pull --hosts-dir /etc/containerd/certs.d {} >/dev/null\n\
         exec ctr -n k8s.io run --rm --privileged --net-host {}\n",
        quote(&image)?,
        words.join(" ")
    ))
}

/// `ctr` knows none of Docker's abbreviations.
fn full_image_name(image: &str) -> String {
    let registry = match image.split_once('/') {
        None => "docker.io/library/",
        Some((first, _)) if first.contains(['.', ':']) || first == "localhost" => "",
        Some(_) => "docker.io/",
    };
    let has_tag = image.rsplit('/').next().is_some_and(|last| last.contains(':'));
    format!("{registry}{image}{}", if has_tag { "" } else { ":latest" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_image_names_mean_what_they_do_to_docker() {
        assert_eq!(full_image_name("busybox"), "docker.io/library/busybox:latest");
        assert_eq!(full_image_name("kopeio/x:1"), "docker.io/kopeio/x:1");
        assert_eq!(full_image_name("localhost:5000/x"), "localhost:5000/x:latest");
    }
}
