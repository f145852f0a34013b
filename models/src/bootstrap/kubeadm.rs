//! kubeadm's configuration. A machine fills in each `__NAME__` when it boots.

use std::{collections::BTreeMap, path::Path};

use cloudup_api::{Config, Group, Role};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::{labels, network, script};

const VERSION: &str = "kubeadm.k8s.io/v1beta4";
const PKI: &str = "/etc/kubernetes/pki";
const ETCD_DATA: &str = "/var/lib/cloudup/disk/etcd";
/// Where kops keeps `fileAssets`, which the API server's own files may refer to.
const ASSETS: &str = "/srv/kubernetes";
const PROGRAMS: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];

type Flags = BTreeMap<String, String>;

/// By path under `/etc/cloudup`.
pub(super) fn templates(config: &Config, group: &Group) -> Vec<(String, String)> {
    let file = |path: &str, value: Value| (path.to_owned(), format!("{value}\n"));
    let mut files = kubelet_templates(group);
    if group.role == Role::Node {
        files.extend([
            file("kubeadm.yaml", join(config, group)),
            file("discovery.conf", discovery(config)),
        ]);
        return files;
    }
    let mut proxy = config.spec.kube_proxy.config();
    proxy.insert("apiVersion".into(), "kubeproxy.config.k8s.io/v1alpha1".into());
    proxy.insert("kind".into(), "KubeProxyConfiguration".into());
    let documents = [init(config, group), cluster(config, group), proxy.into()];
    files
        .push(("kubeadm.yaml".into(), documents.iter().map(|it| format!("---\n{it}\n")).collect()));
    if config.spec.bootstrap.timeout.is_some() {
        files.extend(
            PROGRAMS
                .map(|name| file(&format!("patches/{name}.json"), patient_probes(config, name))),
        );
    }
    files
}

/// The kubelet's settings that can change on a running machine.
pub(super) fn kubelet_templates(group: &Group) -> Vec<(String, String)> {
    let flags = group.node.kubelet.flags();
    let flags = flags.iter().map(|(name, value)| format!("--{name}={value}")).join(" ");
    vec![
        ("patches/kubeletconfiguration+merge.json".into(), format!("{}\n", kubelet_patch(group))),
        ("kubelet.env".into(), format!("GROUP_ARGS={}\n", json!(flags))),
    ]
}

/// A machine too slow for the usual timeout would also have its programs killed as they start.
fn patient_probes(config: &Config, name: &str) -> Value {
    let probe = json!({"failureThreshold": (script::timeout(config).as_secs() / 10).max(24)});
    json!({"spec": {"containers": [{"name": name, "startupProbe": probe, "livenessProbe": probe}]}})
}

/// The kubelet's shared configuration holds only kubeadm's defaults, so that one group's settings
/// never reach another.
fn kubelet_patch(group: &Group) -> Value {
    let mut patch = group.node.kubelet.config();
    patch.entry("resolvConf").or_insert("__RESOLV_CONF__".into());
    patch.insert("providerID".into(), "__PROVIDER_ID__".into());
    if group.role != Role::Node {
        patch.insert("registerWithTaints".into(), labels::taints(group).into());
    }
    patch.into()
}

fn common(kind: &str, config: &Config, group: &Group) -> Value {
    let mut flags = Flags::new();
    flags.insert("node-ip".into(), "__NODE_IP__".into());
    flags.insert("node-labels".into(), labels::at_registration(config, group));
    let timeout = format!("{}s", script::timeout(config).as_secs());
    let waits = [
        "controlPlaneComponentHealthCheck",
        "kubeletHealthCheck",
        "kubernetesAPICall",
        "tlsBootstrap",
        "discovery",
    ];
    json!({
        "apiVersion": VERSION,
        "kind": kind,
        "nodeRegistration": {
            "name": "__NODE_NAME__",
            "criSocket": "unix:///run/containerd/containerd.sock",
            "taints": labels::taints(group),
            "kubeletExtraArgs": arguments(flags),
            // The checks object to what an earlier attempt or machine left. They are still logged.
            "ignorePreflightErrors": ["all"],
        },
        "patches": {"directory": "/etc/cloudup/patches"},
        "timeouts": waits.into_iter().map(|wait| (wait, timeout.as_str())).collect::<Value>(),
    })
}

fn join(config: &Config, group: &Group) -> Value {
    let mut join = common("JoinConfiguration", config, group);
    join["discovery"] = json!({"file": {"kubeConfigPath": "/etc/cloudup/discovery.conf"}});
    join
}

fn discovery(config: &Config) -> Value {
    let server = format!("https://{}", endpoint(config));
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "it", "cluster": {"server": server, "certificate-authority-data": "__AUTHORITIES__"}}],
        "users": [{"name": "it", "user": {"token": "__JOIN_TOKEN__"}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "current-context": "it",
    })
}

fn init(config: &Config, group: &Group) -> Value {
    let mut init = common("InitConfiguration", config, group);
    init["localAPIEndpoint"] =
        json!({"advertiseAddress": "__NODE_IP__", "bindPort": network::API_PORT});
    // kubeadm insists on making a token, which nothing uses.
    init["bootstrapTokens"] = json!([{"ttl": "1s"}]);
    init
}

fn cluster(config: &Config, group: &Group) -> Value {
    let spec = &config.spec;
    let names = ["__API_ADDRESS__", "127.0.0.1"].into_iter();
    let names =
        names.chain(config.api_name.iter().chain(&spec.additional_sans).map(String::as_str));
    let mut api = spec.kube_api_server.flags();
    let volumes = api_volumes(&api);
    api.insert("encryption-provider-config".into(), format!("{PKI}/encryption.json"));
    // The only admission plugin that kubeadm adds is what confines a kubelet to its own Node.
    api.entry("enable-admission-plugins".into())
        .and_modify(|list| list.push_str(",NodeRestriction"));
    if group.role == Role::ApiServer {
        api.insert("etcd-servers".into(), "__ETCD_SERVERS__".into());
    }
    let mut controllers = spec.kube_controller_manager.flags();
    controllers.insert("cluster-signing-cert-file".into(), format!("{PKI}/signer.crt"));
    if network::is_routed(config) {
        controllers.insert("allocate-node-cidrs".into(), "false".into());
    }
    let mut cluster = json!({
        "apiVersion": VERSION,
        "kind": "ClusterConfiguration",
        "clusterName": config.name,
        "kubernetesVersion": format!("v{}", group.kubernetes_version),
        "controlPlaneEndpoint": endpoint(config),
        "encryptionAlgorithm": "ECDSA-P256",
        "imageRepository": registry(config),
        "networking": {
            "podSubnet": config.pod_cidr,
            "serviceSubnet": config.service_cidr,
            "dnsDomain": config.cluster_dns_domain,
        },
        "proxy": {"disabled": !spec.kube_proxy.enabled()},
        "etcd": {"local": etcd(config)},
        "apiServer": {"certSANs": names.collect_vec(), "extraArgs": arguments(api), "extraVolumes": volumes},
        "controllerManager": {"extraArgs": arguments(controllers)},
        "scheduler": {"extraArgs": arguments(spec.kube_scheduler.flags())},
    });
    // kubeadm drops this folder from the image's name, but a proxy has the registry's own layout.
    if let (None, Some(proxy)) = (&spec.assets.container_registry, &spec.assets.container_proxy) {
        cluster["dns"] = json!({"imageRepository": format!("{proxy}/coredns")});
    }
    cluster
}

pub(super) fn registry(config: &Config) -> &str {
    let assets = &config.spec.assets;
    let mirror = assets.container_registry.as_ref().or(assets.container_proxy.as_ref());
    mirror.map_or("registry.k8s.io", |mirror| mirror.trim_end_matches('/'))
}

fn etcd(config: &Config) -> Value {
    let given = config.etcd().cloned().unwrap_or_default();
    let mut flags = Flags::from([
        ("initial-cluster".into(), "__ETCD_CLUSTER__".into()),
        ("initial-cluster-state".into(), "__ETCD_STATE__".into()),
    ]);
    let times = [
        ("heartbeat-interval", given.heartbeat_interval),
        ("election-timeout", given.leader_election_timeout),
    ];
    flags.extend(
        times
            .into_iter()
            .filter_map(|(flag, time)| Some((flag.into(), time?.0.as_millis().to_string()))),
    );
    let variables = given.manager.env.iter().map(|it| json!({"name": it.name, "value": it.value}));
    let mut etcd = Map::new();
    etcd.insert("dataDir".into(), ETCD_DATA.into());
    etcd.insert("extraArgs".into(), arguments(flags));
    etcd.insert("extraEnvs".into(), variables.collect());
    // kops names a release, and the images add a build number.
    let tag = |version: String| {
        if version.contains('-') {
            version
        } else {
            format!("{}-0", version.trim_start_matches('v'))
        }
    };
    etcd.extend(given.version.map(|version| ("imageTag".into(), tag(version).into())));
    if let Some((repository, tag)) = given.image.as_deref().and_then(etcd_image) {
        etcd.insert("imageRepository".into(), repository.into());
        etcd.insert("imageTag".into(), tag.into());
    }
    etcd.into()
}

/// The repository and the tag. kubeadm can only name an image `etcd`.
pub(super) fn etcd_image(image: &str) -> Option<(&str, &str)> {
    image.split_once("/etcd:")
}

/// The API server runs in a container, which sees only the files that are mounted into it.
fn api_volumes(flags: &Flags) -> Vec<Value> {
    let mut mounts = BTreeMap::from([(ASSETS, ("DirectoryOrCreate", true))]);
    for (flag, path) in flags.iter().filter(|(_, value)| value.starts_with('/')) {
        let is_mounted = [ASSETS, PKI].iter().any(|folder| Path::new(path).starts_with(folder));
        if flag == "audit-log-path" {
            let folder = Path::new(path).parent().and_then(Path::to_str);
            mounts.extend(folder.map(|folder| (folder, ("DirectoryOrCreate", false))));
        } else if !is_mounted && (flag.ends_with("-file") || flag.ends_with("-config")) {
            mounts.insert(path, ("File", true));
        }
    }
    let volume = |(at, (path, (kind, read_only)))| json!({"name": format!("extra-{at}"), "hostPath": path, "mountPath": path, "pathType": kind, "readOnly": read_only});
    mounts.into_iter().enumerate().map(volume).collect()
}

fn endpoint(config: &Config) -> String {
    format!("{}:{}", network::internal_api_name(config), network::API_PORT)
}

fn arguments(flags: Flags) -> Value {
    flags.into_iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
}
