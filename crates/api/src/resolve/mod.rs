//! Puts one cluster's documents together and fills in the defaults.

mod group;
pub(crate) mod machine;
mod network;

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;

pub(crate) use network::overlap;

use crate::{kops_fields::without_indexes, versions::canonical_path, yaml::after_prefix, *};
pub use network::region_of;

/// Checks the documents of one cluster, given in any order, against each other.
pub fn resolve(documents: &[Document]) -> Result<Config, Problems> {
    resolve_some(documents, true)
}

/// `whole` says that no document or field was left out for being unreadable.
pub(crate) fn resolve_some(documents: &[Document], whole: bool) -> Result<Config, Problems> {
    let (cluster, spec) = the_cluster(documents)?;
    let mut problems = Vec::new();
    check_membership(cluster, documents, &mut problems)?;
    let mut config = cluster_config(cluster, spec, &mut problems);
    let mut groups = Vec::new();
    for document in documents {
        if let Spec::InstanceGroup(spec) = &document.spec {
            groups.extend(group::resolve(&config, document, spec, &mut problems));
        }
    }
    let described = documents.iter().filter(|document| document.kind == Kind::InstanceGroup);
    let whole = whole && groups.len() == described.count();
    groups.sort_by(|one, other| one.name.cmp(&other.name));
    config.groups = groups;
    let control_plane = config.groups_with(Role::ControlPlane).next();
    config.cloud = control_plane.map_or(config.cloud, |group| group.cloud);
    resolve_dns(&mut config);
    config.ssh_keys = ssh_keys(documents, &mut problems);
    config.unsupported = unsupported(documents, &spec.ignore_unsupported);
    let findings = rules::check(&config, whole);
    problems.extend(findings.problems);
    config.warnings = findings.warnings;
    Problems::or(problems, config)
}

/// Reads `1.34.1`, `v1.34.1` or `1.34`.
pub fn parse_version(text: &str) -> Result<Version, String> {
    let bare = text.strip_prefix('v').unwrap_or(text);
    Version::parse(bare)
        .or_else(|_| Version::parse(&format!("{bare}.0")))
        .ok()
        .filter(|version| version.major == 1)
        .ok_or_else(|| format!("{text:?} is not a Kubernetes version"))
}

fn version_at(origin: &Origin, text: &str, problems: &mut Vec<Problem>) -> Option<Version> {
    let problem = |message| {
        origin.problem("spec.kubernetesVersion", message).help("write a release such as 1.34.1")
    };
    parse_version(text).map_err(|message| problems.push(problem(message))).ok()
}

fn the_cluster(documents: &[Document]) -> Result<(&Document, &ClusterSpec), Problem> {
    let mut clusters = documents.iter().filter_map(|document| match &document.spec {
        Spec::Cluster(spec) => Some((document, &**spec)),
        _ => None,
    });
    match (clusters.next(), clusters.next()) {
        (Some(cluster), None) => Ok(cluster),
        (Some((first, _)), Some((second, _))) => {
            let message =
                format!("a second Cluster; {:?} is at {}", first.name, first.origin.place(""));
            Err(second.origin.problem("metadata.name", message).help("give one cluster at a time"))
        }
        (None, _) => {
            let place = documents.first().map(|first| first.origin.place("")).unwrap_or_default();
            Err(Problem::new(place, "", "the manifests hold no Cluster")
                .help("add the file that holds the Cluster with another -f"))
        }
    }
}

/// Fails at once only past a limit.
fn check_membership(
    cluster: &Document,
    documents: &[Document],
    problems: &mut Vec<Problem>,
) -> Result<(), Problem> {
    let too_many = |origin: &Origin, path, limit, what| {
        let message = format!("a cluster has at most {limit} {what}");
        Err(origin.problem(path, message).help("split it into several clusters"))
    };
    if matches!(&cluster.spec, Spec::Cluster(spec) if spec.subnets.len() > limits::SUBNETS) {
        return too_many(&cluster.origin, "spec.subnets", limits::SUBNETS, "subnets");
    }
    let mut groups = BTreeMap::new();
    for Document { kind, name, cluster: named, origin, .. } in documents {
        if let Some(other) = named.as_ref().filter(|named| **named != cluster.name) {
            let message =
                format!("this belongs to {other:?}, but the Cluster is {:?}", cluster.name);
            let problem = origin.problem(&format!("metadata.labels.{CLUSTER_LABEL}"), message);
            problems.push(problem.help("correct the label, or leave this document out"));
        }
        if *kind == Kind::InstanceGroup
            && let Some(first) = groups.insert(name, origin)
        {
            let message = format!("the group {name:?} is also at {}", first.place("metadata.name"));
            problems.push(
                origin.problem("metadata.name", message).help("rename or remove one of them"),
            );
        }
        if groups.len() > limits::GROUPS {
            return too_many(origin, "metadata.name", limits::GROUPS, "groups");
        }
    }
    Ok(())
}

fn cluster_config(cluster: &Document, spec: &ClusterSpec, problems: &mut Vec<Problem>) -> Config {
    let origin = cluster.origin.clone();
    let mut spec = spec.clone();
    for list in [&mut spec.kubernetes_api_access, &mut spec.ssh_access, &mut spec.node_port_access]
    {
        list.sort();
        list.dedup();
    }
    let pod_network = network::pod_network(&spec, &origin, problems);
    let addresses = network::addresses(&mut spec, pod_network, &origin, problems);
    let uses = |cloud| addresses.subnets.iter().any(|subnet| subnet.cloud == cloud);
    let azure = spec.cloud_config.azure.clone().filter(|_| uses(Cloud::Azure));
    Config {
        name: cluster.name.clone(),
        cloud: spec.cloud_provider.unwrap_or_default(),
        kubernetes_version: version_at(&origin, &spec.kubernetes_version, problems)
            .unwrap_or(Version::new(0, 0, 0)),
        project: spec.project.clone().filter(|_| uses(Cloud::Gce)).unwrap_or_default(),
        azure: azure.map(|azure| AzureCluster {
            admin_user: azure.admin_user.or_else(|| Some("kops".into())),
            ..azure
        }),
        subnets: addresses.subnets,
        groups: Vec::new(),
        pod_network,
        pod_cidr: addresses.pods,
        service_cidr: addresses.services,
        non_masquerade_cidr: addresses.non_masquerade,
        cluster_dns_domain: spec
            .cluster_dns_domain
            .clone()
            .unwrap_or_else(|| "cluster.local".into()),
        dns: DnsType::None,
        api_name: None,
        load_balancer: spec
            .api
            .load_balancer
            .as_ref()
            .map(|balancer| balancer.r#type.unwrap_or_default()),
        ssh_keys: Vec::new(),
        unsupported: Vec::new(),
        warnings: Vec::new(),
        spec,
        origin,
    }
}

fn resolve_dns(config: &mut Config) {
    config.dns = match (config.spec.topology.dns.r#type, config.cloud) {
        _ if config.name.ends_with(".k8s.local") => DnsType::None,
        (Some(given), _) => given,
        (None, Cloud::Gce) => DnsType::Public,
        (None, _) => DnsType::None,
    };
    let name =
        config.spec.master_public_name.clone().unwrap_or_else(|| format!("api.{}", config.name));
    config.api_name = Some(name).filter(|_| config.dns != DnsType::None);
}

fn ssh_keys(documents: &[Document], problems: &mut Vec<Problem>) -> Vec<String> {
    let mut keys = BTreeSet::new();
    for document in documents {
        let Spec::SshCredential(spec) = &document.spec else { continue };
        let key = spec.public_key.trim();
        // The text is never quoted, because it may be a private key given by mistake.
        if key.contains(char::is_control) || ssh_key::PublicKey::from_openssh(key).is_err() {
            let problem =
                document.origin.problem("spec.publicKey", "this is not one OpenSSH public key");
            problems.push(
                problem.help("use the one line of a `.pub` file, such as ~/.ssh/id_ed25519.pub"),
            );
        }
        keys.insert(key.to_owned());
    }
    keys.into_iter().collect()
}

fn unsupported(documents: &[Document], acknowledged: &[String]) -> Vec<Unsupported> {
    let mut found = Vec::new();
    for document in documents {
        let general =
            |path: &str| without_indexes(&canonical_path(document.kind, path)).replace("[]", "");
        for field in &document.unsupported {
            let path = general(&field.path);
            let acknowledged =
                acknowledged.iter().any(|given| after_prefix(&path, &general(given)).is_some());
            found.push(Unsupported { acknowledged, ..field.clone() });
        }
    }
    found
}
