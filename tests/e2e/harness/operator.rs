//! The operator, installed from its own manifests and running with their RBAC alone.

use std::{
    fs::{self, File},
    process::{Child, Command},
};

use serde_json::{Value, json};

use super::{Kubernetes, Run, World};

pub struct Fleet {
    pub replicas: Vec<Child>,
    pub kubernetes: Kubernetes,
    pub world: World,
}

impl Fleet {
    /// With the namespace `team`, its Secret `login`, and no replica yet.
    pub fn install(world: World) -> Self {
        let fleet = Self { replicas: Vec::new(), kubernetes: Kubernetes::unrelated(), world };
        fleet.apply(&fleet.world.run("operator manifests --state gs://fleet").ok().stdout);
        fleet.kubectl("wait --for=condition=Established crd --all");
        let token = fleet.kubectl("create token cloudup-operator -n cloudup-system");
        let mut config = fleet.get("config view --raw --minify");
        config["users"][0]["user"] = json!({"token": token.trim()});
        config["contexts"][0]["context"]["namespace"] = "cloudup-system".into();
        fleet.world.write("operator.kubeconfig", config.to_string());
        fleet.add_tenant("team", "login");
        fleet
    }

    pub fn add_tenant(&self, namespace: &str, secret: &str) {
        self.apply(
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
                .to_string(),
        );
        self.put_secret(namespace, secret, json!(self.world.sandbox.variables()));
    }

    pub fn put_secret(&self, namespace: &str, name: &str, data: Value) {
        let metadata = json!({"name": name, "namespace": namespace});
        self.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}).to_string());
    }

    pub fn start(&mut self, flags: &str) {
        let level = if flags.contains("-v ") { "" } else { "-v 1" };
        let arguments = format!("operator run --listen 127.0.0.1:0 {level} {flags}");
        let log = File::create(self.log(self.replicas.len())).unwrap();
        let mut command = self.world.command(&arguments);
        command.env("KUBECONFIG", self.world.path("operator.kubeconfig"));
        self.replicas.push(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    }

    fn log(&self, replica: usize) -> std::path::PathBuf {
        self.kubernetes.path(&format!("operator-{replica}.log"))
    }

    pub fn said(&self, replica: usize) -> String {
        fs::read_to_string(self.log(replica)).unwrap()
    }

    /// The body of a replica's reply on its own port.
    pub fn fetch(&self, replica: usize, path: &str) -> String {
        let said = self.said(replica);
        let url = said.split_whitespace().find(|word| word.starts_with("http://")).unwrap();
        Run::of(Command::new("curl").args(["-fsS", "--noproxy", "*", &format!("{url}{path}")]))
            .ok()
            .stdout
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        self.kubernetes.kubectl(arguments).ok().stdout
    }

    #[track_caller]
    pub fn get(&self, arguments: &str) -> Value {
        self.kubernetes.kubectl(&format!("{arguments} -o json")).ok().json()
    }

    #[track_caller]
    pub fn apply(&self, objects: &str) {
        let file = self.world.write("objects.yaml", objects);
        self.kubectl(&format!("apply --server-side -f {}", file.display()));
    }

    #[track_caller]
    pub fn patch(&self, object: &str, spec: Value) {
        self.kubectl(&format!("patch -n team {object} --type merge -p {}", json!({"spec": spec})));
    }

    /// The objects of one of cloudup's kinds, in every namespace.
    pub fn all(&self, plural: &str) -> Vec<Value> {
        let mut list = self.kubernetes.get(&format!("/apis/cloudup.dev/v1alpha1/{plural}"));
        serde_json::from_value(list["items"].take()).unwrap()
    }

    /// Waits until `plural/name` in `team` gives this reason for its latest generation.
    #[track_caller]
    pub fn wait_for(&self, object: &str, reason: &str) -> Value {
        self.wait_in("team", object, reason)
    }

    #[track_caller]
    pub fn wait_in(&self, namespace: &str, object: &str, reason: &str) -> Value {
        let mut seen = Value::Null;
        self.kubernetes.wait_until(&format!("{object} is {reason}"), || {
            seen = self
                .kubernetes
                .get(&format!("/apis/cloudup.dev/v1alpha1/namespaces/{namespace}/{object}"));
            seen["status"]["conditions"][0]["reason"] == reason
                && seen["status"]["observedGeneration"] == seen["metadata"]["generation"]
        });
        seen["status"].take()
    }

    /// A GCP cluster with a control plane and `groups` groups of two nodes, called `nodes-0` and on.
    pub fn cluster(namespace: &str, name: &str, groups: usize, operator: Value) -> String {
        let object = |kind: &str, own_name: &str, spec: Value| {
            let labels = json!({"kops.k8s.io/cluster": name});
            let metadata = json!({"name": own_name, "namespace": namespace, "labels": labels});
            json!({"apiVersion": "cloudup.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
        };
        let group = |group: &str, role: &str, size: u32| {
            let spec = json!({
                "role": role, "machineType": "e2-medium", "minSize": size, "maxSize": size,
                "subnets": ["main"], "zones": ["us-central1-a"],
            });
            object("InstanceGroup", &format!("{group}.{name}"), spec)
        };
        let spec = json!({
            "cloudProvider": "gce", "project": format!("project-{namespace}"), "kubernetesVersion": "1.34.1",
            "subnets": [{"name": "main", "region": "us-central1", "type": "Public"}],
            "sshAccess": ["203.0.113.0/24"], "kubernetesApiAccess": ["203.0.113.0/24"],
            "operator": operator,
        });
        let nodes = (0..groups).map(|number| group(&format!("nodes-{number}"), "Node", 2));
        let objects =
            nodes.chain([group("control-plane", "Master", 1), object("Cluster", name, spec)]);
        objects.map(|object| format!("---\n{object}\n")).collect()
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for replica in &mut self.replicas {
            // It may have ended already.
            let _ = replica.kill();
            let _ = replica.wait();
        }
    }
}
