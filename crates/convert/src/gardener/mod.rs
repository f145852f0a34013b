//! A Gardener Shoot. Gardener hosts the control plane elsewhere, so one is added.

mod azure;
mod gcp;
mod kubelet;

use cloudup_api::*;

use crate::{
    NoteKind, Options,
    draft::{Draft, Drafts},
    field::Field,
    input::{Input, Object},
    kubernetes,
};

const SUBNET: &str = "nodes";

pub fn convert(input: &Input, options: &Options, drafts: &mut Drafts) {
    for shoot in input.all("gardener.cloud", "Shoot") {
        let provider = shoot.at("spec.provider");
        provider.at("type").required();
        let Some(cloud) =
            provider.at("type").choice(&[("gcp", Cloud::Gce), ("azure", Cloud::Azure)])
        else {
            continue;
        };
        let cluster = cluster(shoot, cloud, options);
        let mut zones = Vec::new();
        for worker in provider.at("workers").items() {
            let group = group(&worker, cloud);
            zones.extend(group.spec.zones.clone());
            drafts.group(&worker.at("name"), cloud, group);
        }
        control_plane(shoot, cloud, zones, drafts);
        drafts.cluster(&shoot.at("metadata.name"), cluster);
    }
}

fn cluster(shoot: &Object, cloud: Cloud, options: &Options) -> Draft<ClusterSpec> {
    let (source, name) = (shoot.at("spec"), shoot.at("metadata.name"));
    let (networking, networks) =
        (source.at("networking"), source.at("provider.infrastructureConfig.networks"));
    let nodes = networks.at("workers").or(networking.at("nodes"));
    networking.at("nodes").skip();
    source.at("kubernetes.version").required();
    let subnet = SubnetSpec {
        name: SUBNET.into(),
        r#type: Some(SubnetType::Private),
        region: Some(source.at("region").required()),
        cidr: nodes.cidr(),
        ..Default::default()
    };
    let mut spec = ClusterSpec {
        cloud_provider: Some(cloud),
        kubernetes_version: kubernetes::version(&source.at("kubernetes.version"))
            .unwrap_or_default(),
        pod_cidr: networking.at("pods").cidr(),
        service_cluster_ip_range: networking.at("services").cidr(),
        networking: pod_network(&networking.at("type")),
        kubelet: kubelet::settings(&source.at("kubernetes.kubelet")),
        ..Default::default()
    };
    let mode = source.at("kubernetes.kubeProxy.mode").text();
    spec.kube_proxy.0.extend(mode.map(|mode| ("proxyMode".into(), mode.to_lowercase().into())));
    let binding = source.at("credentialsBindingName").or(source.at("secretBindingName"));
    binding.dropped("cloudup uses your own login");
    let account = |given: &Option<String>, flag: &str, placeholder: &str| {
        given.clone().unwrap_or_else(|| {
            binding.to_do(format!(
                "a Shoot does not name its account, so {placeholder} stands in; give {flag}"
            ));
            placeholder.to_owned()
        })
    };
    if cloud == Cloud::Gce {
        spec.project = Some(account(&options.project, "--project", "your-project-id"));
        spec.network_id = networks.at("vpc.name").text();
    } else {
        let subscription_id = account(
            &options.subscription,
            "--azure-subscription-id",
            "00000000-0000-0000-0000-000000000000",
        );
        spec.cloud_config.azure = Some(AzureCluster { subscription_id, ..Default::default() });
        spec.network_cidr = networks.at("vnet.cidr").cidr().or(subnet.cidr);
        networks
            .at("zones")
            .dropped("a group has one subnet for all its zones, with one NAT gateway");
    }
    spec.subnets.push(subnet);
    let mut cluster = Draft::new(name.required(), &name, spec);
    cluster.trace("cidr", &nodes);
    cluster.trace("podCIDR", &networking.at("pods"));
    cluster.trace("serviceClusterIPRange", &networking.at("services"));
    cluster
}

fn pod_network(kind: &Field) -> Networking {
    match kind.text().map(|kind| kind.to_lowercase()).as_deref() {
        Some("calico") => Networking { calico: Some(Calico::default()), ..Default::default() },
        Some("cilium") => Networking { cilium: Some(Cilium::default()), ..Default::default() },
        _ => {
            kind.to_do("install the pod network yourself, or change `cni` to `cilium`");
            Networking { cni: Some(Empty {}), ..Default::default() }
        }
    }
}

fn control_plane(shoot: &Object, cloud: Cloud, mut zones: Vec<String>, drafts: &mut Drafts) {
    let source = shoot.at("spec.controlPlane");
    let members =
        if source.at("highAvailability.failureTolerance.type").text().is_some() { 3 } else { 1 };
    zones.sort();
    zones.dedup();
    if zones.is_empty() {
        zones.extend(shoot.at("spec.provider.controlPlaneConfig.zone").text());
    }
    source.to_do(format!("Gardener hosts the control plane; here it is {members} more of your machines, with cloudup's defaults"));
    let spec = GroupSpec {
        min_size: Some(members),
        subnets: vec![SUBNET.into()],
        zones,
        ..Default::default()
    };
    drafts.control_plane(&source, cloud, &Draft::new("control-plane", &source, spec));
}

fn group(worker: &Field, cloud: Cloud) -> Draft<GroupSpec> {
    let sysctls =
        worker.at("sysctls").map().into_iter().map(|(name, value)| format!("{name}={value}"));
    let mut spec = GroupSpec {
        role: Some(Role::Node),
        machine_type: Some(worker.at("machine.type").required()),
        subnets: vec![SUBNET.into()],
        zones: worker.at("zones").texts(),
        associate_public_ip: Some(false),
        root_volume_size: kubernetes::gibibytes(&worker.at("volume.size")),
        root_volume_type: worker.at("volume.type").text(),
        node_labels: worker.at("labels").map(),
        node_annotations: worker.at("annotations").map(),
        taints: kubernetes::taints(&worker.at("taints")),
        kubernetes_version: kubernetes::version(&worker.at("kubernetes.version")),
        kubelet: kubelet::settings(&worker.at("kubernetes.kubelet")),
        sysctl_parameters: sysctls.collect(),
        rolling_update: rolling(worker),
        autoscale_priority: worker.at("priority").number(),
        cluster_autoscaler: autoscaler(worker),
        ..Default::default()
    };
    // The machine type decides the processor, and the runtime is always containerd.
    worker.at("machine.architecture").skip();
    worker.at("cri.name").choice(&[("containerd", ())]);
    let image =
        "only Gardener's CloudProfile knows this image, so cloudup's default Ubuntu is used";
    worker.at("machine.image").note(NoteKind::Change, image);
    if spec.root_volume_size.is_none() {
        worker
            .at("volume")
            .to_do("only Gardener's CloudProfile knows the disk, so cloudup's default is used");
    }
    if cloud == Cloud::Gce {
        gcp::machine(worker, &mut spec)
    } else {
        azure::machine(worker, &mut spec)
    }
    let mut group = Draft::new(worker.at("name").required(), worker, spec);
    let (least, most) = (worker.at("minimum"), worker.at("maximum"));
    least.required();
    most.required();
    group.bounds(&least, &most);
    group
}

/// The budgets stay whole-pool figures, which cloudup does not split over zones.
fn rolling(worker: &Field) -> RollingUpdateSpec {
    let strategy = worker.at("updateStrategy").choice(&[
        ("AutoRollingUpdate", RollStrategy::Replace),
        ("AutoInPlaceUpdate", RollStrategy::InPlace),
        ("ManualInPlaceUpdate", RollStrategy::InPlace),
    ]);
    let in_place = strategy == Some(RollStrategy::InPlace);
    RollingUpdateSpec {
        max_surge: worker.at("maxSurge").parse().or(Some(Amount::Count((!in_place).into()))),
        max_unavailable: worker
            .at("maxUnavailable")
            .parse()
            .or(Some(Amount::Count(in_place.into()))),
        strategy,
        ..Default::default()
    }
}

fn autoscaler(worker: &Field) -> GroupAutoscaler {
    let (source, node) = (worker.at("clusterAutoscaler"), worker.at("providerConfig.nodeTemplate"));
    let resources = node.at("capacity").map().into_iter().chain(node.at("virtualCapacity").map());
    let rename = |(name, amount): (String, _)| {
        (if name == "gpu" { "nvidia.com/gpu".into() } else { name }, amount)
    };
    GroupAutoscaler {
        scale_down_utilization_threshold: source.at("scaleDownUtilizationThreshold").parse(),
        scale_down_gpu_utilization_threshold: source.at("scaleDownGpuUtilizationThreshold").parse(),
        scale_down_unneeded_time: source.at("scaleDownUnneededTime").parse(),
        scale_down_unready_time: source.at("scaleDownUnreadyTime").parse(),
        max_node_provision_time: source.at("maxNodeProvisionTime").parse(),
        capacity: resources.map(rename).collect(),
    }
}

/// A data volume's size in GiB.
fn size(volume: &Field) -> u32 {
    volume.at("size").required();
    kubernetes::gibibytes(&volume.at("size")).unwrap_or_default()
}
