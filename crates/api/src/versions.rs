//! The spellings of kops's two API versions. A tree is read as v1alpha2, so v1alpha3 is a list of moves.

use crate::{
    Cloud, Kind,
    kops_fields::without_indexes,
    yaml::{Content, Node, after_prefix},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ApiVersion {
    #[default]
    V1Alpha2,
    V1Alpha3,
}

/// Each field's path under `spec` in v1alpha2, then in v1alpha3. A field comes before its parent.
const CLUSTER_MOVES: &[(&str, &str)] = &[
    ("project", "cloudProvider.gce.project"),
    ("cloudConfig.gceServiceAccount", "cloudProvider.gce.serviceAccount"),
    ("cloudConfig.gceUseStartupScript", "cloudProvider.gce.useStartupScript"),
    ("cloudConfig.multizone", "cloudProvider.gce.multizone"),
    ("cloudConfig.nodeTags", "cloudProvider.gce.nodeTags"),
    ("cloudConfig.nodeInstancePrefix", "cloudProvider.gce.nodeInstancePrefix"),
    ("cloudConfig.gcpPDCSIDriver", "cloudProvider.gce.pdCSIDriver"),
    ("cloudConfig.azure.subscriptionId", "cloudProvider.azure.subscriptionID"),
    ("cloudConfig.azure.tenantId", "cloudProvider.azure.tenantID"),
    ("cloudConfig.azure.storageAccountID", "cloudProvider.azure.storageAccountID"),
    ("cloudConfig.azure.resourceGroupName", "cloudProvider.azure.resourceGroupName"),
    ("cloudConfig.azure.routeTableName", "cloudProvider.azure.routeTableName"),
    ("cloudConfig.azure.adminUser", "cloudProvider.azure.adminUser"),
    ("configBase", "configStore.base"),
    ("keyStore", "configStore.keypairs"),
    ("secretStore", "configStore.secrets"),
    ("networkID", "networking.networkID"),
    ("networkCIDR", "networking.networkCIDR"),
    ("additionalNetworkCIDRs", "networking.additionalNetworkCIDRs"),
    ("subnets", "networking.subnets"),
    ("podCIDR", "networking.podCIDR"),
    ("serviceClusterIPRange", "networking.serviceClusterIPRange"),
    ("nonMasqueradeCIDR", "networking.nonMasqueradeCIDR"),
    ("egressProxy", "networking.egressProxy"),
    ("isolateMasters", "networking.isolateControlPlane"),
    ("networking.gce", "networking.gcp"),
    ("networking.kuberouter", "networking.kubeRouter"),
    ("networking.amazonvpc", "networking.amazonVPC"),
    ("topology.dns.type", "networking.topology.dns"),
    ("topology.bastion.bastionPublicName", "networking.topology.bastion.publicName"),
    ("topology.bastion.loadBalancer", "networking.topology.bastion.loadBalancer"),
    ("api.loadBalancer.useForInternalApi", "api.loadBalancer.useForInternalAPI"),
    ("kubernetesApiAccess", "api.access"),
    ("masterPublicName", "api.publicName"),
    ("additionalSans", "api.additionalSANs"),
    ("masterKubelet", "controlPlaneKubelet"),
    ("externalDns", "externalDNS"),
    ("etcdClusters[].etcdMembers[].volumeIops", "etcdClusters[].etcdMembers[].volumeIOPS"),
    ("etcdClusters[].etcdMembers[].kmsKeyId", "etcdClusters[].etcdMembers[].kmsKeyID"),
    ("kubeAPIServer.oidcIssuerURL", "authentication.oidc.issuerURL"),
    ("kubeAPIServer.oidcClientID", "authentication.oidc.clientID"),
    ("kubeAPIServer.oidcUsernameClaim", "authentication.oidc.usernameClaim"),
    ("kubeAPIServer.oidcUsernamePrefix", "authentication.oidc.usernamePrefix"),
    ("kubeAPIServer.oidcGroupsPrefix", "authentication.oidc.groupsPrefix"),
];

const GROUP_MOVES: &[(&str, &str)] = &[
    ("rootVolumeSize", "rootVolume.size"),
    ("rootVolumeType", "rootVolume.type"),
    ("rootVolumeIops", "rootVolume.iops"),
    ("rootVolumeThroughput", "rootVolume.throughput"),
    ("rootVolumeOptimization", "rootVolume.optimization"),
    ("rootVolumeEncryption", "rootVolume.encryption"),
    ("rootVolumeEncryptionKey", "rootVolume.encryptionKey"),
    ("associatePublicIp", "associatePublicIP"),
];

/// Spellings that kops's own examples use, though neither version has them.
const GROUP_ALIASES: &[(&str, &str)] = &[
    ("rootVolumeIops", "rootVolume.volumeIops"),
    ("rootVolumeThroughput", "rootVolume.volumeThroughput"),
];
const ETCD_MEMBER_DEFAULTS: &[(&str, &str)] = &[
    ("volumeType", "type"),
    ("volumeSize", "volumeSize"),
    ("volumeIops", "volumeIops"),
    ("volumeThroughput", "volumeThroughput"),
];

/// Maps that v1alpha2 lacks, and that moving their fields leaves empty.
const CLUSTER_HUSKS: &[&str] = &[
    "configStore",
    "networking.topology.bastion",
    "networking.topology",
    "authentication.oidc",
    "authentication",
];

/// A line, a path, and what is wrong there.
pub(crate) type Conflict = (usize, String, String);

impl ApiVersion {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::V1Alpha2 => "kops.k8s.io/v1alpha2",
            Self::V1Alpha3 => "kops.k8s.io/v1alpha3",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        match name {
            "kops.k8s.io/v1alpha2" | "kops/v1alpha2" => Some(Self::V1Alpha2),
            "kops.k8s.io/v1alpha3" => Some(Self::V1Alpha3),
            _ => None,
        }
    }

    /// How this version writes a v1alpha2 path.
    pub(crate) fn spell(self, kind: Kind, path: &str) -> String {
        match self {
            Self::V1Alpha2 => path.to_owned(),
            Self::V1Alpha3 => respell(path, moves(kind).iter().copied()),
        }
    }
}

/// The v1alpha2 spelling of a path in either version.
pub(crate) fn canonical_path(kind: Kind, path: &str) -> String {
    respell(path, moves(kind).iter().map(|(old, new)| (*new, *old)))
}

fn respell<'a>(path: &str, mut moves: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let general = without_indexes(path);
    let moved = |(from, to): (&str, &str)| match to.rsplit_once("[].") {
        // A field of a list's items only changes its own name.
        Some((_, name)) if general.strip_prefix("spec.")? == from => {
            Some(format!("{}.{name}", path.rsplit_once('.')?.0))
        }
        _ => Some(format!("spec.{to}{}", after_prefix(path.strip_prefix("spec.")?, from)?)),
    };
    moves.find_map(moved).unwrap_or_else(|| path.to_owned())
}

pub(crate) fn moves(kind: Kind) -> &'static [(&'static str, &'static str)] {
    match kind {
        Kind::Cluster => CLUSTER_MOVES,
        Kind::InstanceGroup => GROUP_MOVES,
        Kind::SshCredential => &[],
    }
}

/// Rewrites a document as v1alpha2. Either version's spelling is read, whatever the document claims.
pub(crate) fn normalise(kind: Kind, root: &mut Node) -> Vec<Conflict> {
    let mut conflicts = Vec::new();
    let Some(spec) = root.child_mut("spec") else { return conflicts };
    let aliases = if kind == Kind::InstanceGroup { GROUP_ALIASES } else { &[] };
    for (old, new) in moves(kind).iter().chain(aliases) {
        if let Err(line) = relocate(spec, new, old) {
            conflicts.push((line, format!("spec.{new}"), format!("spec.{old} is the same field")));
        }
    }
    if kind == Kind::Cluster {
        CLUSTER_HUSKS.iter().for_each(|path| remove_if_empty(spec, path));
        spread_etcd_defaults(spec);
        conflicts.extend(name_cloud(spec));
    }
    remove_if_empty(spec, "rootVolume");
    conflicts
}

/// Rewrites a normalised document in the given version.
pub(crate) fn restate(kind: Kind, root: &mut Node, version: ApiVersion) {
    let line = root.line;
    root.take("apiVersion");
    root.put("apiVersion", Node { line, content: Content::Text(version.as_str().into()) });
    let Some(spec) = root.child_mut("spec") else { return };
    let (old_role, new_role) = ("Master", "ControlPlane");
    if version == ApiVersion::V1Alpha2 {
        return rename_role(spec, new_role, old_role);
    }
    rename_role(spec, old_role, new_role);
    let cloud = spec.take("cloudProvider").and_then(|name| name.text().map(str::to_owned));
    for (old, new) in moves(kind) {
        // A normalised document holds nothing at the new path.
        _ = relocate(spec, old, new);
    }
    for path in ["cloudConfig.azure", "cloudConfig", "topology.dns", "topology.bastion", "topology"]
    {
        remove_if_empty(spec, path);
    }
    if let Some(cloud) = cloud {
        spec.put(
            &format!("cloudProvider.{cloud}"),
            Node { line, content: Content::Map(Vec::new()) },
        );
        if spec.get("cloudProvider").is_some_and(|clouds| clouds.entries().len() > 1) {
            spec.put("cloudProvider.default", Node { line, content: Content::Text(cloud) });
        }
    }
}

fn rename_role(spec: &mut Node, from: &str, to: &str) {
    let rename = |role: &mut Node| {
        if role.text() == Some(from) {
            role.content = Content::Text(to.into());
        }
    };
    spec.child_mut("role").map(rename);
    for list in ["hooks", "fileAssets"] {
        let items = spec.child_mut(list).into_iter().flat_map(Node::items_mut);
        items.filter_map(|item| item.child_mut("roles")).flat_map(Node::items_mut).for_each(rename);
    }
}

/// Fails with the field's line if its new place is taken.
fn relocate(node: &mut Node, from: &str, to: &str) -> Result<(), usize> {
    if let (Some((list, from)), Some((_, to))) = (from.split_once("[]."), to.split_once("[].")) {
        let mut items = node.child_mut(list).into_iter().flat_map(Node::items_mut);
        return items.try_for_each(|item| relocate(item, from, to));
    }
    let Some(moved) = node.take(from).filter(|moved| !moved.is_null()) else { return Ok(()) };
    let line = moved.line;
    if node.put(to, moved) { Ok(()) } else { Err(line) }
}

fn is_empty(node: &Node) -> bool {
    node.is_null() || node.content == Content::Map(Vec::new())
}

fn remove_if_empty(node: &mut Node, path: &str) {
    if node.get(path).is_none_or(is_empty) {
        node.take(path);
    }
}

fn spread_etcd_defaults(spec: &mut Node) {
    for etcd in spec.child_mut("etcdClusters").into_iter().flat_map(Node::items_mut) {
        for (field, alias) in ETCD_MEMBER_DEFAULTS {
            if etcd.text_at(alias).is_none_or(|text| text.len() > 63) {
                continue;
            }
            let default = etcd.take(alias).unwrap_or_default();
            for member in etcd.child_mut("etcdMembers").into_iter().flat_map(Node::items_mut) {
                member.put(field, default.clone());
            }
        }
    }
}

/// Turns v1alpha3's map of clouds, now rid of its settings, into the name of the cluster's own.
fn name_cloud(spec: &mut Node) -> Vec<Conflict> {
    let Some(clouds) = spec.child_mut("cloudProvider") else { return Vec::new() };
    let default = clouds.take("default");
    let mut conflicts = Vec::new();
    for (cloud, settings) in
        clouds.entries().iter().filter(|(cloud, _)| cloud.parse::<Cloud>().is_ok())
    {
        for (key, value) in settings.entries() {
            let help = "unknown field".to_owned();
            conflicts.push((value.line, format!("spec.cloudProvider.{cloud}.{key}"), help));
        }
    }
    match (default, clouds.entries()) {
        (Some(default), _) => *clouds = default,
        (None, []) => {}
        (None, [(first, _), others @ ..]) => {
            if !others.is_empty() {
                let message = format!(
                    "with several clouds, add `default: {first}` to name the cluster's own"
                );
                conflicts.push((clouds.line, "spec.cloudProvider".into(), message));
            }
            clouds.content = Content::Text(first.clone());
        }
    }
    conflicts
}
