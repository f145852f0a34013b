//! Refuses clusters whose machines could be made but would never join.

use cloudup_api::{
    Cloud, Config, FlannelBackend, Group, LoadBalancerType, PodNetwork, Problem, Problems, Role,
};

use super::{kubeadm, network};

/// The first release with the kubeadm configuration that cloudup writes.
const OLDEST_MINOR: u64 = 31;
/// Words of an image's name that show it to be neither Ubuntu nor Debian.
const OTHER_SYSTEMS: [&str; 18] = [
    "almalinux",
    "alpine",
    "arch",
    "azurelinux",
    "centos",
    "coreos",
    "cos",
    "fedora",
    "flatcar",
    "gentoo",
    "opensuse",
    "redhat",
    "rhel",
    "rocky",
    "slackware",
    "sles",
    "talos",
    "windows",
];
/// Releases whose C library is too old for containerd.
const OLD_RELEASES: [&str; 17] = [
    "ubuntu-1604",
    "ubuntu-1804",
    "ubuntu-2004",
    "ubuntu16",
    "ubuntu18",
    "ubuntu20",
    "xenial",
    "bionic",
    "focal",
    "debian-9",
    "debian-10",
    "debian-11",
    "debian9",
    "debian10",
    "debian11",
    "buster",
    "bullseye",
];

pub(crate) fn check(config: &Config) -> Result<(), Problems> {
    let mut problems = Vec::new();
    let groups = config.groups.iter().filter(|group| group.spec.user_data.is_none());
    for group in groups {
        problems.extend(version(config, group).into_iter().chain(image(group)));
    }
    if config
        .etcd()
        .and_then(|etcd| etcd.image.as_deref())
        .is_some_and(|it| kubeadm::etcd_image(it).is_none())
    {
        let problem =
            config.origin.problem("spec.etcdClusters", "kubeadm cannot use this image name");
        problems.push(problem.help("write it as REGISTRY/etcd:TAG"));
    }
    if config.spec.metrics_server.enabled && config.spec.metrics_server.insecure == Some(false) {
        let problem = config.origin.problem(
            "spec.metricsServer.insecure",
            "kubelets sign their own serving certificates, which cannot be checked",
        );
        problems.push(problem.help("remove the field"));
    }
    problems.extend(pod_network(config).into_iter().chain(autoscaler(config)));
    if network::spans_clouds(config) {
        problems.extend(routes_between_clouds(config));
    }
    Problems::or(problems, ())
}

fn version(config: &Config, group: &Group) -> Option<Problem> {
    let version = &group.kubernetes_version;
    let origin =
        if group.spec.kubernetes_version.is_some() { &group.origin } else { &config.origin };
    ((version.major, version.minor) < (1, OLDEST_MINOR)).then(|| {
        let problem = origin.problem(
            "spec.kubernetesVersion",
            format!("cloudup cannot set up Kubernetes {version}"),
        );
        problem.help(format!("use 1.{OLDEST_MINOR} or later"))
    })
}

/// Only the publishers' own images are judged: the name of a private one proves nothing.
fn image(group: &Group) -> Option<Problem> {
    let image = group.image.to_ascii_lowercase();
    let (is_public, instead) = match group.cloud {
        Cloud::Gce => {
            let project = image.split('/').nth(1).unwrap_or_default();
            let is_public = project.ends_with("-cloud") || project == "kinvolk-public";
            (is_public, "ubuntu-os-cloud/family/ubuntu-2404-lts-amd64")
        }
        Cloud::Linode => (image.starts_with("linode/"), "linode/ubuntu24.04"),
        Cloud::Azure => (!image.starts_with('/'), "Canonical:ubuntu-24_04-lts:server:latest"),
    };
    let mut words = image.split(|c: char| !c.is_ascii_alphabetic());
    let reason = if words.any(|word| OTHER_SYSTEMS.contains(&word) || word == "windowsserver") {
        "is neither Ubuntu nor Debian"
    } else if OLD_RELEASES.iter().any(|old| image.contains(old)) {
        "is older than Ubuntu 22.04 and Debian 12"
    } else {
        return None;
    };
    is_public.then(|| {
        let problem = group
            .origin
            .problem("spec.image", format!("{} {reason}, so it would not join", group.image));
        problem.help(format!("use {instead}, or give the group its own userData"))
    })
}

fn pod_network(config: &Config) -> Option<Problem> {
    let plain_flannel = config
        .spec
        .networking
        .flannel
        .as_ref()
        .is_some_and(|it| it.backend == Some(FlannelBackend::Vxlan));
    let is_encrypted =
        matches!(config.pod_network, PodNetwork::Flannel | PodNetwork::Cni) && !plain_flannel;
    let (message, help) = if network::spans_clouds(config) && !is_encrypted {
        (
            "this pod network cannot carry encrypted traffic between clouds",
            "use `flannel: {}`, which runs over WireGuard there, or `cni: {}` with your own",
        )
    } else if network::is_routed(config) && config.cloud != Cloud::Gce {
        (
            "this pod network needs the routes of GCP",
            "use `cilium: {}`, `calico: {}` or `flannel: {}`",
        )
    } else if !config.spec.kube_proxy.enabled()
        && !matches!(config.pod_network, PodNetwork::Cilium | PodNetwork::Cni)
    {
        (
            "without kube-proxy, nothing would serve Services",
            "use `cilium: {}`, or remove kubeProxy.enabled",
        )
    } else {
        return None;
    };
    Some(config.origin.problem("spec.networking", message).help(help))
}

/// Its GCP part gives up at a provider id that has not three parts. Linode's happen to have.
fn autoscaler(config: &Config) -> Option<Problem> {
    let is_on_gce = config.spec.cluster_autoscaler.enabled && config.cloud == Cloud::Gce;
    let group = config.groups_in(Cloud::Azure).find(|it| is_on_gce && it.role == Role::Node)?;
    let message = format!(
        "on GCP, cluster-autoscaler resizes nothing while there are Nodes on Azure, as in {}",
        group.name
    );
    let problem = config.origin.problem("spec.clusterAutoscaler.enabled", message);
    Some(problem.help("turn it off, or put the control plane on Azure"))
}

/// Clouds meet over the internet, so both ends need public addresses.
fn routes_between_clouds(config: &Config) -> Vec<Problem> {
    let mut problems = Vec::new();
    if config.load_balancer == Some(LoadBalancerType::Internal) {
        let problem = config.origin.problem(
            "spec.api.loadBalancer.type",
            "there is no route from the other clouds to an internal balancer",
        );
        problems.push(problem.help("make it Public, and limit it with kubernetesApiAccess"));
    }
    if config.cloud == Cloud::Linode && config.load_balancer.is_none() {
        let problem = config.origin.problem(
            "spec.api",
            "the other clouds would lose the API at every roll, which changes a Linode's address",
        );
        problems.push(problem.help("add `api.loadBalancer: {type: Public}`"));
    }
    for group in config.groups.iter().filter(|group| group.role != Role::Bastion) {
        let is_abroad = network::is_abroad(config, group);
        if !group.public_ip {
            let problem = group.origin.problem(
                "spec.subnets",
                "there is no route between clouds for machines without public addresses",
            );
            problems.push(problem.help("put the group in a Public subnet"));
        } else if is_abroad && group.role != Role::Node {
            let problem = group.origin.problem(
                "spec.subnets",
                format!("API servers must be on {}, with etcd", config.cloud),
            );
            problems.push(problem.help("move the group to a subnet there"));
        } else if is_abroad && group.cloud != Cloud::Linode && !network::is_open_to_all(config) {
            let message = format!(
                "there is no route to the API: {} picks the addresses of these machines as it starts them",
                group.cloud
            );
            let problem = group.origin.problem("spec.subnets", message);
            problems.push(problem.help("add 0.0.0.0/0 to the cluster's kubernetesApiAccess"));
        }
    }
    problems
}
