//! What a machine is built from, and the hash of it that the machine carries.
//!
//! Only resolved manifest fields go in, never anything that cloudup generates, so a new cloudup
//! rolls nothing. A field that is not set is left out, so adding a field to the types is safe too.

use std::collections::{BTreeMap, BTreeSet};

use cloudup_api::{Cloud, Config, FileAsset, GceMode, Group, Hook, PodNetwork, Role};
use cloudup_engine::{FieldChange, digest_of};
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Context;

pub(super) const KUBERNETES_VERSION: &str = "kubernetesVersion";
pub(super) const BALANCER: &str = "api.loadBalancer.type";
pub(super) const CREDENTIALS: &str = "credentialRotation";

/// Options that belong to the group as a whole, or that change on a running machine.
const NOT_BUILT_IN: [&str; 7] = [
    "gce.mode",
    "gce.distributionShape",
    "gce.deletionProtection",
    "gce.targetPools",
    "linode.backups",
    "azure.zoneBalance",
    "etcd.etcdMembers",
];

/// Free text that may hold a secret, and is known only by its digest.
const OPAQUE: [&str; 9] = [
    "userData",
    "additionalUserData",
    "hooks",
    "fileAssets",
    "sshKeys",
    "containerd.configOverride",
    "gce.metadata",
    "egressProxy",
    "etcd.manager.env",
];

/// Values by their path in the manifest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inputs(BTreeMap<String, Value>);

/// The label value that tells whether a machine was made from the group as it is now.
pub fn roll_hash(context: &Context<'_>, group: &Group) -> String {
    context.ledger.rolls.inputs_of(context.config, group).hash()
}

impl Inputs {
    /// `credentials` counts the stages of rotation that the group has been asked to follow.
    pub(super) fn new(config: &Config, group: &Group, credentials: u32) -> Self {
        let mut inputs = Self::default();
        inputs.add_all(&machine(config, group));
        if group.gce.mode == GceMode::Standalone {
            // An update changes these on the running machine.
            inputs.0.remove("gce.networkTags");
        }
        if group.role == Role::Bastion {
            inputs.add_all(&bastion(group));
        } else {
            inputs.add_all(&node(config, group));
            inputs.add(CREDENTIALS, &json!((credentials > 0).then_some(credentials)));
        }
        if matches!(group.role, Role::ControlPlane | Role::ApiServer) {
            inputs.add_all(&server(config, group));
        }
        inputs
    }

    pub fn hash(&self) -> String {
        format!("v1-{:.16}", digest_of(&self.0))
    }

    pub fn kubernetes_version(&self) -> Option<Version> {
        self.0.get(KUBERNETES_VERSION)?.as_str()?.parse().ok()
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.0.get("role").is_some_and(|it| it == role.slug())
    }

    pub(super) fn credentials(&self) -> u64 {
        self.0.get(CREDENTIALS).and_then(Value::as_u64).unwrap_or(0)
    }

    pub fn changes_to(&self, new: &Self) -> Vec<FieldChange> {
        let paths: BTreeSet<&String> = self.0.keys().chain(new.0.keys()).collect();
        let at = |inputs: &Self, path| inputs.0.get(path).cloned().unwrap_or_default();
        let changes = paths.into_iter().map(|it| FieldChange::new(it, at(self, it), at(new, it)));
        changes.filter(|change| change.old != change.new).collect()
    }

    fn add_all(&mut self, fields: &Value) {
        fields.as_object().into_iter().flatten().for_each(|(path, value)| self.add(path, value));
    }

    fn add(&mut self, path: &str, value: &Value) {
        let is_within = |root: &&str| {
            path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let kept = match value {
            _ if NOT_BUILT_IN.contains(&path) || is_default(path, value) => return,
            Value::Null => return,
            Value::Array(items) if items.is_empty() => return,
            Value::Object(fields) => {
                return fields
                    .iter()
                    .for_each(|(name, it)| self.add(&format!("{path}.{name}"), it));
            }
            _ if OPAQUE.iter().any(is_within) => {
                format!("(digest {:.12})", digest_of(value)).into()
            }
            _ => value.clone(),
        };
        self.0.insert(path.to_owned(), kept);
    }
}

/// Defaults that resolving a manifest does not fill in, because another program owns them.
fn is_default(path: &str, value: &Value) -> bool {
    match path {
        "kubelet.maxPods" => *value == 110,
        "kubelet.anonymousAuth" | "containerd.skipInstall" | "spot" => *value == false,
        "kubelet.authenticationTokenWebhook" | "kubeProxy.enabled" => *value == true,
        "kubelet.authorizationMode" => *value == "Webhook",
        "kubelet.cgroupDriver" => *value == "systemd",
        "kubelet.cpuManagerPolicy" => *value == "none",
        "containerd.logLevel" => *value == "info",
        "clusterDNSDomain" => *value == "cluster.local",
        _ => false,
    }
}

fn machine(config: &Config, group: &Group) -> Value {
    let on = |cloud| group.cloud == cloud;
    let own_account = group.gce.service_account.as_ref().and_then(|it| it.email.as_ref());
    let shared_account = config.spec.cloud_config.gce_service_account.as_ref();
    json!({
        "role": group.role.slug(),
        "machineType": group.machine_type,
        "image": group.image,
        "subnet": group.subnet,
        "associatePublicIp": group.public_ip,
        "spot": group.spot,
        "rootVolumeSize": group.root_volume.size_gb,
        "rootVolumeType": group.root_volume.kind,
        "rootVolumeIops": group.root_volume.iops,
        "rootVolumeThroughput": group.root_volume.throughput,
        "guestAccelerators": group.spec.guest_accelerators,
        "gce": on(Cloud::Gce).then_some(&group.gce),
        "gceServiceAccount": shared_account.filter(|_| on(Cloud::Gce) && own_account.is_none()),
        "linode": on(Cloud::Linode).then_some(&group.linode),
        // Switched on by being there, even when empty.
        "linode.placementGroup.enabled": group.linode.placement_group.as_ref().map(|_| true),
        "azure": on(Cloud::Azure).then_some(&group.azure),
        "azure.osDisk.ephemeral.enabled": group.azure.os_disk.ephemeral.as_ref().map(|_| true),
        "sshKeys": config.ssh_keys,
        "userData": group.spec.user_data,
        "additionalUserData": group.spec.additional_user_data,
    })
}

fn node(config: &Config, group: &Group) -> Value {
    let (spec, node) = (&config.spec, &group.node);
    let is_routed = matches!(config.pod_network, PodNetwork::Kubenet | PodNetwork::Gce);
    // Of two settings with one name, the later wins.
    let sysctls = node.sysctl_parameters.iter().filter_map(|it| it.split_once('='));
    let sysctls: BTreeMap<_, _> =
        sysctls.map(|(name, value)| (name.trim(), value.trim())).collect();
    json!({
        KUBERNETES_VERSION: group.kubernetes_version,
        "kubelet": node.kubelet,
        "containerd": node.containerd,
        "hooks": node.hooks.iter().map(hook).collect::<BTreeMap<_, _>>(),
        "fileAssets": node.file_assets.iter().map(file).collect::<BTreeMap<_, _>>(),
        "sysctlParameters": sysctls,
        "packages": node.packages,
        "assets": spec.assets,
        "nonMasqueradeCIDR": is_routed.then_some(config.non_masquerade_cidr),
        "egressProxy": spec.egress_proxy,
        "clusterDNSDomain": config.cluster_dns_domain,
        // Machines in a cluster that spans clouds announce their public addresses when they boot.
        "spansClouds": (config.clouds().len() > 1).then_some(true),
    })
}

/// Of the cluster's extras, a bastion gets only those that name its role.
fn bastion(group: &Group) -> Value {
    let (node, own) = (&group.node, &group.spec);
    let hooks =
        node.hooks.iter().filter(|it| it.roles.contains(&Role::Bastion) || own.hooks.contains(it));
    let files = node
        .file_assets
        .iter()
        .filter(|it| it.roles.contains(&Role::Bastion) || own.file_assets.contains(it));
    json!({
        "hooks": hooks.map(hook).collect::<BTreeMap<_, _>>(),
        "fileAssets": files.map(file).collect::<BTreeMap<_, _>>(),
        "sysctlParameters": own.sysctl_parameters,
        "packages": own.packages.iter().collect::<BTreeSet<_>>(),
    })
}

fn hook(hook: &Hook) -> (String, String) {
    let digest = digest_of(&Hook { roles: Vec::new(), ..hook.clone() });
    (hook.name.clone().unwrap_or_else(|| format!("{digest:.8}")), digest)
}

fn file(file: &FileAsset) -> (String, String) {
    let mode = file.mode.as_deref().unwrap_or("0440").trim_start_matches('0');
    let usual = format!("/srv/kubernetes/assets/{}", file.name);
    let path = file.path.as_ref().unwrap_or(&usual);
    (file.name.clone(), digest_of(&(path, mode, &file.content, file.is_base64)))
}

fn server(config: &Config, group: &Group) -> Value {
    let spec = &config.spec;
    let is_member = group.role == Role::ControlPlane;
    let etcd = config.etcd().filter(|_| is_member);
    json!({
        "kubeAPIServer": spec.kube_api_server,
        "additionalSans": spec.additional_sans.iter().collect::<BTreeSet<_>>(),
        "masterPublicName": config.api_name,
        // Its address is in the server's certificate.
        BALANCER: config.load_balancer,
        "podCIDR": config.pod_cidr,
        "serviceClusterIPRange": config.service_cidr,
        "kubeControllerManager": is_member.then_some(&spec.kube_controller_manager),
        "kubeScheduler": is_member.then_some(&spec.kube_scheduler),
        "kubeProxy": is_member.then_some(&spec.kube_proxy),
        "etcd": etcd.map(|etcd| cloudup_api::EtcdCluster { name: String::new(), ..etcd.clone() }),
    })
}
