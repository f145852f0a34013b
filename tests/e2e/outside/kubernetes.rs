//! cloudup, and the control plane's own loop, against a real API server and etcd.

use std::{fs, net::TcpListener};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    bootstrap::{NAME, files, small, user_data_of, with},
    harness::{Kubernetes, Run, World, edited, example, tool, tools},
    linode::{all, by_hand},
};

const SYSTEM: &str = "/api/v1/namespaces/kube-system";

struct Cluster {
    kubernetes: Kubernetes,
    world: World,
}

impl Cluster {
    fn new(manifests: &str) -> Self {
        let world = World::new();
        world.converge(manifests);
        let cluster = Self { kubernetes: Kubernetes::of(&world, NAME), world };
        cluster.update(manifests).ok();
        cluster
    }

    fn run(&self, arguments: &str) -> Run {
        self.world.run(&format!("{arguments} --name {NAME} --api-server {}", self.kubernetes.url))
    }

    /// There is no machine to give keys to.
    fn update(&self, manifests: &str) -> Run {
        self.world.write("cluster.yaml", manifests);
        self.run("update cluster -f cluster.yaml --yes --cloudonly=false --lifecycle-overrides cluster.Keys=Ignore")
    }

    /// With the user's own kubeconfig.
    fn kubectl(&self, arguments: &str) -> Run {
        Run::of(self.world.bare(tool("kubectl")).args(arguments.split_whitespace()))
    }

    fn register(&self, group: &str) -> String {
        let dump = self.world.dump();
        let mut paths = dump["gce"].as_object().unwrap().keys();
        let path = paths.find(|path| path.contains(&format!("/instances/{group}"))).unwrap();
        let name = path.rsplit('/').next().unwrap();
        let id = format!("gce://test-project/us-central1-a/{name}");
        let mut labels = json!({"cloudup.dev/group": group});
        if group == "control-plane" {
            labels["node-role.kubernetes.io/control-plane"] = "".into();
        }
        self.kubernetes.add_node(name, &id, &labels);
        name.to_owned()
    }

    fn start_control_loop(&mut self) {
        let program =
            &files(&user_data_of(&self.world, "control-plane"))["/opt/cloudup/reconcile.py"];
        let mut python = self.world.bare(tool("cloud-init-python"));
        python.arg(self.world.write("reconcile.py", program)).arg(self.world.path("inbox"));
        python
            .env("KUBECONFIG", self.kubernetes.path("kubeconfig"))
            .env("PATH", format!("{}:/usr/bin", tools().join("bin").display()));
        self.kubernetes.keep_running("reconcile", &mut python);
    }

    /// As the controller manager does when a kubelet stops reporting.
    fn silence(&self, node: &str) {
        let status = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
        self.kubernetes.request("PATCH", &format!("/api/v1/nodes/{node}/status"), &status).unwrap();
    }

    /// The join token of the one machine on Linode that has one.
    fn token(&self) -> String {
        let resolved = &files(&user_data_of(&self.world, "nodes"))["/etc/cloudup/resolved"];
        resolved.split("JOIN_TOKEN='").nth(1).unwrap().trim_end_matches("'\n").to_owned()
    }

    /// Asks for a certificate as a kubelet does, and returns the path of the request.
    fn ask_to_join(&self, name: &str) -> String {
        let make = "req -new -newkey ed25519 -nodes -keyout kubelet.key -subj".split(' ');
        let subject = format!("/O=system:nodes/CN=system:node:{name}");
        let pem = Run::of(self.world.bare("openssl").args(make).arg(subject)).ok().stdout;
        let spec = json!({
            "request": BASE64_STANDARD.encode(pem),
            "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
            "usages": ["digital signature", "client auth"],
        });
        let (version, kind) = ("certificates.k8s.io/v1", "CertificateSigningRequest");
        let request =
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        self.world.write("request.json", request.to_string());
        let create = format!("--token {} create --validate=false -f request.json", self.token());
        self.eventually("the token may ask", || self.kubectl(&create).stdout.contains("created"));
        format!("/apis/{version}/certificatesigningrequests/{name}")
    }

    fn has(&self, path: &str) -> bool {
        self.kubernetes.request("GET", path, &Value::Null).is_ok()
    }

    fn eventually(&self, what: &str, is_so: impl Fn() -> bool) {
        self.kubernetes.wait_until(what, is_so);
    }
}

fn without_plugin() -> String {
    with(&small("gce"), "cluster", "networking: {cni: {}}")
}

#[test]
#[ignore = "needs tests/tools/install"]
fn an_exported_certificate_names_the_person_and_its_rights_can_be_withdrawn() {
    let cluster = Cluster::new(&without_plugin());
    cluster.run("export kubeconfig --admin").ok();
    cluster.kubectl("auth whoami").ok().says("cloudup:tester");
    cluster.kubectl("delete clusterrolebinding cloudup:admins --wait=false").ok();
    cluster.update(&with(&without_plugin(), "nodes", "nodeLabels: {a: b}")).ok();
    cluster.eventually("the rights are gone", || {
        cluster.kubectl("get nodes").stderr.contains("Forbidden")
    });
    cluster.run("validate cluster").exits(1).says("has not joined");
}

#[test]
#[ignore = "needs tests/tools/install"]
fn validation_passes_once_every_machine_is_a_ready_node_with_its_labels() {
    let labelled = |fields| with(&without_plugin(), "nodes", fields);
    let mut cluster = Cluster::new(&labelled(
        "nodeLabels: {node-role.kubernetes.io/batch: '', old: x}\ntaints: ['a:NoSchedule']",
    ));
    let member = cluster.register("control-plane");
    cluster.kubernetes.add_control_plane_pods(&member);
    cluster.run("validate cluster").exits(1).says("has not joined");
    let node = format!("/api/v1/nodes/{}", cluster.register("nodes"));
    cluster.run("validate cluster").exits(1).says("has not been given its group's labels");
    cluster.start_control_loop();
    let result =
        cluster.run("validate cluster --wait 3m --interval 1s --count 2 -o json").ok().json();
    assert_eq!(result["nodes"].as_array().unwrap().len(), 2);
    assert!(cluster.kubernetes.get(&node)["spec"]["taints"].to_string().contains(r#""a""#));

    let labels = || cluster.kubernetes.get(&node)["metadata"]["labels"].clone();
    assert_eq!(labels()["node-role.kubernetes.io/batch"], "");
    cluster
        .kubernetes
        .request("PATCH", &node, &json!({"metadata": {"labels": {"mine": "1"}}}))
        .unwrap();
    cluster.update(&labelled("nodeLabels: {new: x}")).ok();
    cluster.eventually("the labels follow the manifest", || labels()["new"] == "x");
    assert!(labels()["old"].is_null() && labels()["mine"] == "1");
    assert!(!cluster.kubernetes.get(&node)["spec"]["taints"].to_string().contains(r#""a""#));

    cluster.kubernetes.set_ready(&node, false);
    cluster.run("validate cluster").exits(1).says("is not ready");
    cluster.run("validate cluster --max-unready-nodes 1").ok();

    let pod = json!({
        "metadata": {"name": "elected", "labels": {"component": "kube-scheduler"}},
        "spec": {"nodeName": member, "containers": [{"name": "it", "image": "it", "command": ["--leader-elect=true"]}]},
    });
    cluster.kubernetes.request("POST", &format!("{SYSTEM}/pods"), &pod).unwrap();
    let validate = "validate cluster --max-unready-nodes 1";
    cluster.run(validate).exits(1).says("no kube-scheduler has won its election yet");
    cluster.kubernetes.start("kube-scheduler", "--kubeconfig=kubeconfig --secure-port=0");
    cluster.run(&format!("{validate} --wait 3m --interval 1s")).ok();
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_machines_own_token_works_and_expires_and_is_encrypted_in_etcd() {
    let cluster = Cluster::new(&small("linode"));
    let token = cluster.token();
    cluster.run("export kubeconfig").ok();
    let whoami = || cluster.kubectl(&format!("--token {token} auth whoami")).stdout;
    cluster
        .eventually("the token is accepted", || whoami().contains("system:bootstrappers:kubeadm"));
    let tokens = cluster.kubernetes.get(&format!("{SYSTEM}/secrets"));
    assert_eq!(tokens["items"].as_array().unwrap().len(), 1, "there is no lasting token");
    assert!(tokens["items"][0]["data"]["expiration"].is_string());
    let in_etcd = |text: &str| {
        Run::of(
            cluster.world.bare("grep").args(["-rqF", text]).arg(cluster.kubernetes.path("data")),
        )
    };
    in_etcd("k8s:enc:secretbox").ok();
    in_etcd(token.split_once('.').unwrap().1).exits(1);
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_join_token_gets_only_a_free_name_or_that_of_a_silent_worker() {
    let mut cluster = Cluster::new(&small("linode"));
    cluster.run("export kubeconfig").ok();
    // kubeadm makes these.
    let approval = "system:certificates.k8s.io:certificatesigningrequests:nodeclient";
    for role in ["system:node-bootstrapper", approval] {
        let group = "--group system:bootstrappers:kubeadm:default-node-token";
        let bind = format!("create clusterrolebinding test:{role} --clusterrole {role} {group}");
        cluster.kubernetes.kubectl(&bind).ok();
    }
    cluster.kubernetes.add_node("working", "linode://1", &json!({}));
    cluster.kubernetes.add_node("silent", "linode://2", &json!({}));
    cluster.silence("silent");
    cluster.start_control_loop();
    let role = format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{approval}");
    cluster.eventually("Kubernetes's own approval ends", || {
        cluster.kubernetes.get(&role)["rules"].as_array().is_none_or(Vec::is_empty)
    });
    cluster.kubernetes.start(
        "kube-controller-manager",
        "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --controllers=csrapproving,csrsigning \
         --cluster-signing-cert-file=ca.crt --cluster-signing-key-file=ca.key",
    );

    let instances = all(&cluster.world, "instances");
    let mut labels = instances.iter().map(|it| it["label"].as_str().unwrap());
    let member = labels.find(|label| label.contains("control-plane")).unwrap();
    let [member, working, silent, new] =
        [member, "working", "silent", "new"].map(|name| cluster.ask_to_join(name));
    let status = |request: &str| cluster.kubernetes.get(request)["status"].clone();
    let is_signed = |request: &str| status(request)["certificate"].is_string();
    cluster.eventually("two are admitted", || is_signed(&silent) && is_signed(&new));
    assert_eq!([status(&member), status(&working)], [json!({}), json!({})]);
    assert!(cluster.has("/api/v1/nodes/working") && !cluster.has("/api/v1/nodes/silent"));
}

#[test]
#[ignore = "needs tests/tools/install"]
fn an_update_deletes_a_node_only_if_it_is_ours_and_its_machine_is_gone() {
    let manifests = edited(&example("multi-cloud.yaml"), "demo.k8s.local", NAME);
    let cluster = Cluster::new(&manifests);
    let add = |name: &str, id: &str, cloud: &str, group: &str| {
        let labels = json!({"cloudup.dev/cloud": cloud, "cloudup.dev/group": group});
        cluster.kubernetes.add_node(name, id, &labels);
    };
    let linodes = all(&cluster.world, "instances");
    for (name, linode) in ["gone", "stopped"].iter().zip(&linodes) {
        add(name, &format!("linode://{}", linode["id"]), "linode", "edge");
    }
    by_hand(
        &cluster.world,
        "DELETE",
        &format!("linode/instances/{}", linodes[0]["id"]),
        Value::Null,
    );
    add("scaled-in", "gce://my-project/us-central1-a/scaled-in", "gce", "nodes");
    add("reporting", "gce://my-project/us-central1-a/reporting", "gce", "nodes");
    add("elsewhere", "gce://other-project/us-central1-a/elsewhere", "gce", "nodes");
    cluster.kubernetes.add_node("strangers", "linode://1", &json!({}));
    for node in ["gone", "stopped", "scaled-in", "elsewhere", "strangers"] {
        cluster.silence(node);
    }
    let nodes = || cluster.kubernetes.kubectl("get nodes -o name").ok().stdout.replace("node/", "");
    let before = nodes();
    cluster.run("update cluster --cloudonly=false").ok().says("cluster.Node");
    cluster.update(&manifests).ok();
    assert_eq!(nodes(), before, "neither a preview nor a partial look deletes one");

    cluster.run("update cluster --yes --cloudonly=false --instance-group edge").ok();
    assert_eq!(nodes(), "elsewhere\nreporting\nstopped\nstrangers\n");

    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("--api-server https://{}", mute.local_addr().unwrap());
    let preview = cluster.world.run(&format!("update cluster {NAME} --cloudonly=false {server}"));
    preview.ok().says("were not looked for: it did not answer in time");
}

#[test]
#[ignore = "needs tests/tools/install"]
fn add_ons_follow_the_manifest() {
    let mut cluster = Cluster::new(&without_plugin());
    cluster.start_control_loop();
    let driver = "/apis/storage.k8s.io/v1/csidrivers/pd.csi.storage.gke.io";
    let class = "/apis/storage.k8s.io/v1/storageclasses/balanced-csi";
    let controller = "/apis/apps/v1/namespaces/kube-system/daemonsets/cloud-controller-manager";
    cluster.eventually("the charts are installed", || {
        [driver, class, controller].iter().all(|it| cluster.has(it))
    });

    let fewer =
        with(&without_plugin(), "cluster", "cloudConfig: {gcpPDCSIDriver: {enabled: false}}");
    cluster.update(&fewer).ok().says("gcp-disk-driver");
    cluster.eventually("the driver is removed", || !cluster.has(driver) && !cluster.has(class));
    assert!(cluster.has(controller));
    cluster
        .update(&with(&fewer, "cluster", "serviceClusterIPRange: 100.72.0.0/16"))
        .fails("make a new cluster");
    cluster.update(&edited(&fewer, "cni: {}", "flannel: {}")).ok();
    cluster.update(&edited(&fewer, "cni: {}", "calico: {}")).fails("make a new cluster");
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_chart_from_a_repository_is_installed_and_a_missing_one_fails_validation() {
    let mut cluster = Cluster::new(&without_plugin());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let world = &cluster.world;
    world.write("tiny/Chart.yaml", "{apiVersion: v2, name: tiny, version: 1.2.3}");
    world.write(
        "tiny/templates/all.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Values.name }}\n",
    );
    Run::of(world.bare(tool("helm")).args(["package", "tiny", "-d", "charts"])).ok();
    Run::of(world.bare(tool("helm")).args(["repo", "index", "charts"])).ok();
    let mut server = world.bare(tool("cloud-init-python"));
    server
        .args(["-m", "http.server", &port, "--bind", "127.0.0.1", "--directory"])
        .arg(world.path("charts"));
    cluster.kubernetes.keep_running("charts", &mut server);

    let release = |version| {
        let repository = format!("http://127.0.0.1:{port}");
        json!({"chart": "tiny", "repository": repository, "version": version, "namespace": "own", "values": {"name": "made"}})
    };
    let addons = json!({"present": release("1.2.3"), "missing": release("9.9.9")});
    let mut settings = cloudup_kubernetes::objects::settings(
        &json!({"version": 1, "groups": {}, "joinTokens": [], "addons": addons}),
    );
    settings["metadata"]["annotations"] = json!({"cloudup.dev/written": "9999"});
    // As if it had come over SSH.
    let left = cluster.world.write("inbox/1.json", json!([settings]).to_string());
    cluster.start_control_loop();
    cluster.eventually("the chart is installed", || {
        cluster.has("/api/v1/namespaces/own/configmaps/made")
    });
    assert!(!fs::exists(left).unwrap());
    cluster.eventually("validation reports the other", || {
        cluster.run("validate cluster").stdout.contains("9.9.9")
    });
    let tokens =
        || cluster.kubernetes.get(&format!("{SYSTEM}/secrets?labelSelector=cloudup.dev/join"));
    cluster.eventually("the unlisted token is withdrawn", || tokens()["items"] == json!([]));
}
