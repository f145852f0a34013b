//! Cluster API: the objects that are the same on every cloud, in v1beta1 and v1beta2.

mod azure;
mod azure_cluster;
mod gcp;
mod kubeadm;

use cloudup_api::*;

use crate::{
    Options,
    draft::{Draft, Drafts},
    field::Field,
    input::{Input, Object},
    kubernetes,
};

const GROUP: &str = "cluster.x-k8s.io";
const SIZE_ANNOTATION: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group";
const MACHINE_KINDS: [&str; 4] =
    ["GCPMachinePool", "GCPMachineTemplate", "AzureMachinePool", "AzureMachineTemplate"];

/// What a pool takes from its cluster. Empty when the input has none.
#[derive(Default)]
struct Site<'a> {
    /// The `spec` of the GCPCluster or AzureCluster.
    source: Option<Field<'a>>,
    zones: Vec<String>,
    subnets: Vec<String>,
    node_subnet: Option<String>,
    control_plane_subnet: Option<String>,
}

impl Site<'_> {
    /// The subnet that a machine names, or else its role's.
    fn subnet(&self, named: &Field, role: Option<Role>) -> Vec<String> {
        let own = self.control_plane_subnet.clone().filter(|_| role == Some(Role::ControlPlane));
        match named.text() {
            Some(name) if self.subnets.contains(&name) => return vec![name],
            Some(name) => named.to_do(format!(
                "add the subnet {name} to the Cluster, and name it in the group's `subnets`"
            )),
            None => {}
        }
        own.or(self.node_subnet.clone()).into_iter().collect()
    }
}

pub fn convert(input: &Input, options: &Options, drafts: &mut Drafts) {
    let mut clusters = Vec::new();
    let mut site = Site::default();
    for object in input.all(GROUP, "Cluster") {
        let infrastructure = input.require(&object.at("spec.infrastructureRef"));
        let mut cluster = cluster(object);
        match infrastructure {
            Some(own) if own.is("GCPCluster") => site = gcp::cluster(own, &mut cluster),
            Some(own) if own.is("AzureCluster") => {
                site = azure_cluster::cluster(own, options, &mut cluster)
            }
            Some(other) => other
                .at("kind")
                .refuse("this kind cannot be converted", "give a GCPCluster or an AzureCluster"),
            None => {}
        }
        clusters.push((object, cluster));
    }
    let mut pools = Pools {
        input,
        site,
        drafts,
        version: None,
        cluster: clusters.first().map(|(it, _)| it.name()),
    };
    for plane in input.all(GROUP, "KubeadmControlPlane") {
        pools.control_plane(plane);
    }
    let all = [input.all(GROUP, "MachinePool"), input.all(GROUP, "MachineDeployment")].concat();
    if pools.version.is_none() {
        let versions =
            all.iter().filter_map(|it| kubernetes::version(&it.at("spec.template.spec.version")));
        pools.version = versions.max_by_key(|version| parse_version(version).ok());
    }
    all.into_iter().for_each(|pool| pools.pool(pool));
    for template in MACHINE_KINDS.into_iter().flat_map(|kind| input.all(GROUP, kind)) {
        pools.lone_template(template);
    }
    for (object, mut cluster) in clusters {
        pools.complete(object, &mut cluster.spec);
        pools.drafts.cluster(&object.at("metadata.name"), cluster);
    }
}

fn cluster(object: &Object) -> Draft<ClusterSpec> {
    let network = object.at("spec.clusterNetwork");
    let first = |name| network.at(name).at("cidrBlocks").items().first().and_then(Field::cidr);
    let spec = ClusterSpec {
        pod_cidr: first("pods"),
        service_cluster_ip_range: first("services"),
        cluster_dns_domain: network.at("serviceDomain").text(),
        networking: Networking { cni: Some(Empty {}), ..Default::default() },
        ..Default::default()
    };
    network
        .to_do("Cluster API installs no pod network; install yours, or change `cni` to `cilium`");
    let mut cluster =
        Draft::new(object.at("metadata.name").required(), &object.at("metadata.name"), spec);
    cluster.trace("podCIDR", &network.at("pods.cidrBlocks"));
    cluster.trace("serviceClusterIPRange", &network.at("services.cidrBlocks"));
    cluster
}

struct Pools<'a> {
    input: &'a Input,
    site: Site<'a>,
    drafts: &'a mut Drafts,
    cluster: Option<&'a str>,
    /// The control plane's Kubernetes version, or else the newest pool's.
    version: Option<String>,
}

impl Pools<'_> {
    fn control_plane(&mut self, object: &Object) {
        let (name, spec) = (object.at("metadata.name"), object.at("spec"));
        let template = spec.at("machineTemplate");
        let reference = template.at("infrastructureRef").or(template.at("spec.infrastructureRef"));
        let mut group = sized(object, Role::ControlPlane);
        group.spec.zones.clone_from(&self.site.zones);
        self.version = kubernetes::version(&spec.at("version"));
        kubeadm::node(&spec.at("kubeadmConfigSpec"), &mut group.spec);
        if let Some(cloud) =
            self.input.require(&reference).and_then(|it| self.machine(it, &mut group.spec))
        {
            self.drafts.control_plane(&name, cloud, &group);
        }
    }

    fn pool(&mut self, object: &Object) {
        let (spec, machine) = (object.at("spec"), object.at("spec.template.spec"));
        for named in [spec.at("clusterName"), machine.at("clusterName")] {
            if let Some((named_cluster, own)) =
                named.text().zip(self.cluster).filter(|(a, b)| a != b)
            {
                named.refuse(
                    format!("the Cluster is {own:?}, not {named_cluster:?}"),
                    "convert one cluster at a time",
                );
            }
        }
        spec.at("selector").skip();
        let mut group = sized(object, Role::Node);
        let bound =
            |end| object.at("metadata.annotations").key(&format!("{SIZE_ANNOTATION}-{end}-size"));
        if bound("min").exists() && bound("max").exists() {
            group.bounds(&bound("min"), &bound("max"));
        }
        group.spec.zones = spec.at("failureDomains").texts();
        group.spec.zones.extend(machine.at("failureDomain").text());
        let version = kubernetes::version(&machine.at("version"));
        group.spec.kubernetes_version = version.filter(|it| Some(it) != self.version.as_ref());
        if object.is("MachineDeployment") {
            group.spec.rolling_update =
                rolling(&spec.at("strategy").or(spec.at("rollout.strategy")));
        }
        group.spec.node_labels = node_labels(&spec.at("template.metadata.labels"));
        kubeadm::bootstrap(self.input, &machine.at("bootstrap"), &mut group.spec);
        let Some(template) = self.input.require(&machine.at("infrastructureRef")) else { return };
        if group.spec.zones.is_empty()
            && (template.is("GCPMachinePool") || template.is("GCPMachineTemplate"))
        {
            // A deployment with no zone runs in the cluster's first.
            let count = if object.is("MachinePool") { usize::MAX } else { 1 };
            group.spec.zones = self.site.zones.iter().take(count).cloned().collect();
        }
        if let Some(cloud) = self.machine(template, &mut group.spec) {
            self.drafts.group(&object.at("metadata.name"), cloud, group);
        }
    }

    fn lone_template(&mut self, object: &Object) {
        if object.is_used() {
            return;
        }
        if self.cluster.is_some() {
            return object.leave_out("is used by no pool");
        }
        let (name, mut group) = (object.at("metadata.name"), sized(object, Role::Node));
        if let Some(cloud) = self.machine(object, &mut group.spec) {
            name.to_do("no pool gives a size, so the group has one machine");
            self.drafts.group(&name, cloud, group);
        }
    }

    /// `None` if there is to be no group.
    fn machine(&mut self, object: &Object, group: &mut GroupSpec) -> Option<Cloud> {
        let (pool, template) = (object.at("spec"), object.at("spec.template.spec"));
        if object.is("GCPMachinePool") || object.is("GCPMachineTemplate") {
            gcp::machine(
                if object.is("GCPMachinePool") { &pool } else { &template },
                &self.site,
                group,
            );
            return Some(Cloud::Gce);
        }
        let (outer, inner) = if object.is("AzureMachinePool") {
            group.rolling_update = rolling(&pool.at("strategy"));
            (pool.clone(), pool.at("template"))
        } else if object.is("AzureMachineTemplate") {
            (template.clone(), template)
        } else {
            let help = format!("convert only pools that use {}", MACHINE_KINDS.join(", "));
            object.at("kind").refuse("this kind cannot be converted", &help);
            return None;
        };
        azure::machine(&outer, &inner, &self.site, group, self.drafts).then_some(Cloud::Azure)
    }

    /// Gives the cluster its version, and a control plane if the input has none.
    fn complete(&mut self, object: &Object, cluster: &mut ClusterSpec) {
        let reference = object.at("spec.controlPlaneRef");
        let missing = match reference.present(|reference| self.input.follow(reference)) {
            Some(Ok(plane)) if plane.is("KubeadmControlPlane") => None,
            Some(Ok(other)) => Some(format!("{} cannot be converted", other.title())),
            Some(Err(missing)) => Some(missing),
            None => Some("there is no control plane".into()),
        };
        if let Some(missing) = missing {
            reference.to_do(format!(
                "{missing}, so the control plane is one machine with cloudup's defaults"
            ));
            let spec = GroupSpec {
                zones: self.site.zones.clone(),
                subnets: self.site.subnet(&reference.at("subnet"), Some(Role::ControlPlane)),
                ..Default::default()
            };
            let cloud = cluster.cloud_provider.unwrap_or_default();
            self.drafts.control_plane(
                &reference,
                cloud,
                &Draft::new("control-plane", &reference, spec),
            );
        }
        match self.version.clone() {
            Some(version) => cluster.kubernetes_version = version,
            None => reference.refuse(
                "no object gives a Kubernetes version",
                "add the control plane or a pool with another -f",
            ),
        }
    }
}

fn sized(object: &Object, role: Role) -> Draft<GroupSpec> {
    let spec =
        GroupSpec { role: Some(role), min_size: Some(1), max_size: Some(1), ..Default::default() };
    let name = object.at("metadata.name");
    let mut group = Draft::new(name.required(), &name, spec);
    group.bounds(&object.at("spec.replicas"), &object.at("spec.replicas"));
    group
}

fn rolling(strategy: &Field) -> RollingUpdateSpec {
    if strategy.at("type").text().is_some_and(|kind| !kind.eq_ignore_ascii_case("RollingUpdate")) {
        strategy.at("type").dropped("machines are replaced by `cloudup rolling-update`");
    }
    RollingUpdateSpec {
        max_surge: strategy.at("rollingUpdate.maxSurge").parse().or(Some(Amount::Count(1))),
        max_unavailable: strategy
            .at("rollingUpdate.maxUnavailable")
            .parse()
            .or(Some(Amount::Count(0))),
        ..Default::default()
    }
}

/// Cluster API copies only these labels from a Machine to its Node.
fn node_labels(labels: &Field) -> StringMap {
    let domains =
        ["node-role.kubernetes.io/", "node-restriction.kubernetes.io/", "node.cluster.x-k8s.io/"];
    let copied =
        labels.entries().into_iter().filter(|(key, _)| domains.iter().any(|it| key.contains(it)));
    copied.map(|(key, value)| (key.to_owned(), value.text().unwrap_or_default())).collect()
}

/// The zones that the provider has found: a map in v1beta1, and a list in v1beta2.
fn found_zones(infrastructure: &Object) -> Vec<String> {
    let Some(domains) = infrastructure.root.get("status.failureDomains") else { return Vec::new() };
    let listed = domains.items().iter().filter_map(|domain| domain.text_at("name"));
    let keys = domains.entries().iter().map(|(name, _)| name.as_str());
    keys.chain(listed).map(str::to_owned).collect()
}
