//! cloudup, and the control plane's own loop, against a real API server and etcd.

use std::{fs, net::TcpListener};

use serde_json::{Value, json};

use crate::{
    bootstrap::{NAME, files, small, user_data_of, with},
    harness::{Kubernetes, Run, World, edited, tool, tools},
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
            .env("PATH", tools().join("bin"));
        self.kubernetes.keep_running("reconcile", &mut python);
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
}

#[test]
#[ignore = "needs tests/tools/install"]
fn a_machines_own_token_works_and_expires_and_is_encrypted_in_etcd() {
    let cluster = Cluster::new(&small("linode"));
    let resolved = &files(&user_data_of(&cluster.world, "nodes"))["/etc/cloudup/resolved"];
    let token = resolved.split("JOIN_TOKEN='").nth(1).unwrap().trim_end_matches("'\n");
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
