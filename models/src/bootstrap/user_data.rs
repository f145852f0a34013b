//! Puts a machine's user data together.

use std::{io::Write, time::Duration};

use anyhow::{Context as _, Result, ensure};
use cloudup_api::{Cloud, Config, Group, Role};
use cloudup_engine::{Part, Text};
use cloudup_tasks::cluster::secrets;
use flate2::{Compression, write::GzEncoder};

use super::{Join, Site, cloud_config::CloudConfig, extras, kubeadm, runtime, script};
use crate::Context;

const DEFAULT_BACKUP_INTERVAL: Duration = Duration::from_hours(1);
/// The last six are what a kubelet with `protectKernelDefaults` insists on.
const KERNEL_SETTINGS: &str = "net.ipv4.ip_forward=1\nnet.bridge.bridge-nf-call-iptables=1\n\
    fs.inotify.max_user_instances=8192\nfs.inotify.max_user_watches=524288\nvm.max_map_count=262144\n\
    vm.overcommit_memory=1\nvm.panic_on_oom=0\nkernel.panic=10\nkernel.panic_on_oops=1\n\
    kernel.keys.root_maxkeys=1000000\nkernel.keys.root_maxbytes=25000000\n";
const UNITS: [(&str, &str); 3] = [
    ("cloudup.service", include_str!("scripts/cloudup.service")),
    ("containerd.service", include_str!("scripts/containerd.service")),
    ("kubelet.service", include_str!("scripts/kubelet.service")),
];

pub fn user_data(context: &Context<'_>, group: &Group, site: &Site) -> Result<Text> {
    let text = match &group.spec.user_data {
        Some(own) => Ok(own.as_str().into()),
        None => generated(context, group, site),
    };
    let checked = text.and_then(|text| check_size(group.cloud, &text).map(|()| text));
    checked.with_context(|| format!("{}: group {}", group.origin.place("spec"), group.name))
}

/// The token that machines join with when their cloud starts them by itself.
pub fn join_token(context: &Context<'_>) -> Text {
    secrets::lasting_token(context.ledger.cluster.revisions.unwrap_or_default())
}

/// Whom kops lets people log in as.
pub fn ssh_user(group: &Group) -> &'static str {
    if group.image.to_ascii_lowercase().contains("debian") { "admin" } else { "ubuntu" }
}

fn generated(context: &Context<'_>, group: &Group, site: &Site) -> Result<Text> {
    let mut files = CloudConfig::default();
    if group.role == Role::Bastion {
        add_bastion(group, &mut files)?;
    } else {
        add_node(context.config, group, site, &mut files)?;
        files.variables("/etc/cloudup/resolved", resolved(context, group, site)?);
    }
    files.finish(&group.spec.additional_user_data)
}

/// As in kops, the cluster's extras are not meant for a bastion unless they name the role.
fn add_bastion(group: &Group, files: &mut CloudConfig) -> Result<()> {
    let options = r#"restrict,port-forwarding,permitopen="*:22",command="false" "#;
    files.login = Some((Text::from(options).then(secrets::ssh_public_key()), None));
    files.packages.clone_from(&group.spec.packages);
    let (node, own) = (&group.node, &group.spec);
    let assets = node.file_assets.iter();
    for asset in
        assets.filter(|it| it.roles.contains(&Role::Bastion) || own.file_assets.contains(it))
    {
        extras::add_file(asset, files)?;
    }
    if !own.sysctl_parameters.is_empty() {
        files.file(extras::SYSCTL, "0644", own.sysctl_parameters.join("\n") + "\n");
        files.run(&["sysctl", "-p", extras::SYSCTL]);
    }
    let hooks =
        node.hooks.iter().filter(|it| it.roles.contains(&Role::Bastion) || own.hooks.contains(it));
    for unit in extras::add_hooks(hooks, files)? {
        files.run(&["systemctl", "add-wants", "multi-user.target", "--", &unit]);
        files.run(&["systemctl", "start", "--no-block", "--", &unit]);
    }
    Ok(())
}

fn add_node(config: &Config, group: &Group, site: &Site, files: &mut CloudConfig) -> Result<()> {
    let hooks = extras::add_hooks(group.node.hooks.iter(), files)?;
    files.stock_file(script::PATH, "0700", &script::script(group));
    files.file(script::SETTINGS, "0600", script::settings(config, group, site, &hooks)?);
    for (path, content) in kubeadm::templates(config, group) {
        files.file(&format!("/etc/cloudup/templates/{path}"), "0600", content);
    }
    runtime::add(config, group, files)?;
    let own: String = group.node.sysctl_parameters.iter().flat_map(|line| [line, "\n"]).collect();
    files.file(extras::SYSCTL, "0644", format!("{KERNEL_SETTINGS}{own}"));
    for (name, content) in UNITS {
        files.stock_file(&unit_path(name), "0644", content);
    }
    if group.role != Role::Node {
        add_server(config, group, files);
    }
    for asset in &group.node.file_assets {
        extras::add_file(asset, files)?;
    }
    files.run(&["systemctl", "enable", "--now", "--no-block", "cloudup"]);
    Ok(())
}

fn add_server(config: &Config, group: &Group, files: &mut CloudConfig) {
    let main = script::PATH;
    let options = format!(r#"restrict,command="sudo {main} remote $SSH_ORIGINAL_COMMAND" "#);
    let key = Text::from(options).then(secrets::ssh_public_key());
    files.login = Some((key, Some(format!("{main} remote *"))));

    let mut upkeep = format!("[Service]\nType=oneshot\nExecStart=-{main} renew\n");
    if group.role == Role::ControlPlane {
        upkeep += &format!("ExecStart={main} snapshot\n");
        let program = script::without_comments(include_str!("scripts/reconcile.py"));
        files.stock_file("/opt/cloudup/reconcile.py", "0600", &program);
    }
    let interval = config.etcd().and_then(|etcd| etcd.manager.backup_interval);
    let seconds = interval.map_or(DEFAULT_BACKUP_INTERVAL, |it| it.0).as_secs().max(60);
    let timer = format!("[Timer]\nOnActiveSec=1\nOnUnitActiveSec={seconds}\n");
    files.stock_file(&unit_path("cloudup-upkeep.service"), "0644", &upkeep);
    files.file(&unit_path("cloudup-upkeep.timer"), "0644", timer);
}

fn unit_path(name: &str) -> String {
    format!("/etc/systemd/system/{name}")
}

/// The values that are known only when the plan is applied.
fn resolved(
    context: &Context<'_>,
    group: &Group,
    site: &Site,
) -> Result<Vec<(&'static str, Text)>> {
    let is_needed = group.role != Role::Node || site.members.is_empty();
    let address = if is_needed { site.api_address.clone() } else { Text::default() };
    let members =
        site.members.iter().fold(Text::default(), |all, it| all.then(it.clone()).then(" "));
    let mut values = vec![("API_ADDRESS", address), ("MEMBER_ADDRESSES", members)];
    if group.role == Role::Node {
        let token = match site.join {
            Join::SecretManager { .. } => Text::default(),
            Join::PerMachine => {
                secrets::machine_token(site.machine.as_ref().context("the machine has no name")?)
            }
            Join::Lasting => join_token(context),
        };
        let authorities =
            secrets::authorities(context.ledger.cluster.revisions.unwrap_or_default());
        values.extend([("AUTHORITIES", authorities), ("JOIN_TOKEN", token)]);
    }
    Ok(values)
}

fn check_size(cloud: Cloud, text: &Text) -> Result<()> {
    let limit = match cloud {
        Cloud::Gce => 262_144,
        Cloud::Azure => 65_535,
        Cloud::Linode => 16_384,
    };
    let mut size = text.max_len();
    if cloud == Cloud::Linode && size > limit / 10 * 9 {
        size = compressed_size(text)?;
    }
    ensure!(
        size <= limit,
        "its user data can reach {size} bytes, and {cloud} takes {limit}\n\
         help: shorten fileAssets, hooks or additionalUserData, or have a hook download large files"
    );
    Ok(())
}

/// The holes count as if they did not compress.
fn compressed_size(text: &Text) -> Result<usize> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    let mut holes = text.max_len();
    for part in text.parts() {
        if let Part::Literal(literal) | Part::Stock(literal) = part {
            packed.write_all(literal.as_bytes())?;
            holes -= literal.len();
        }
    }
    Ok(packed.finish()?.len() + holes)
}
