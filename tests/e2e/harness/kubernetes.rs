//! A real etcd and API server on loopback, with a cluster's own keys. There are no kubelets.

use std::{
    fs::{self, File},
    net::TcpListener,
    path::PathBuf,
    process::{Child, Command},
    thread::sleep,
    time::{Duration, Instant},
};

use cloudup_kubernetes::{
    Client,
    kubeconfig::{self, Entry, User},
};
use cloudup_pki::{Credential, Keyring};
use cloudup_state::{Access, Location, Store};
use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Run, World, tool};

const DAY: Duration = Duration::from_hours(24);
const PATIENCE: Duration = Duration::from_mins(3);

pub struct Kubernetes {
    /// For `--api-server`.
    pub url: String,
    client: Client,
    programs: Vec<Child>,
    folder: TempDir,
}

impl World {
    pub fn keyring(&self, cluster: &str) -> Keyring {
        let store = Store::open(Location::Local(self.path("state")), &Access::default()).unwrap();
        let state = World::block_on(store.cluster(cluster).unwrap().read()).unwrap();
        cloudup_workflows::access::keyring(&state).unwrap()
    }
}

impl Kubernetes {
    /// With the keys of a cluster that has been applied in this world.
    pub fn of(world: &World, cluster: &str) -> Self {
        Self::with(&world.keyring(cluster))
    }

    /// With keys that no cluster has.
    pub fn unrelated() -> Self {
        Self::with(&Keyring::generate(Timestamp::now()).unwrap())
    }

    pub fn with(keyring: &Keyring) -> Self {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, etcd, peer] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let url = format!("https://127.0.0.1:{port}");
        let client = World::block_on(cloudup_kubernetes::connect(&url, keyring, None)).unwrap();
        let mut it = Self { url, client, programs: Vec::new(), folder: TempDir::new().unwrap() };
        it.write_keys(keyring);
        let etcd = format!("https://127.0.0.1:{etcd}");
        it.start(
            "etcd",
            &format!(
                "--data-dir=data --unsafe-no-fsync --listen-client-urls={etcd} --advertise-client-urls={etcd} \
                 --listen-peer-urls=http://127.0.0.1:{peer} --client-cert-auth --trusted-ca-file=etcd/ca.crt \
                 --cert-file=etcd/server.crt --key-file=etcd/server.key"
            ),
        );
        it.start(
            "kube-apiserver",
            &format!(
                "--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
                 --endpoint-reconciler-type=none --service-cluster-ip-range=100.64.0.0/13 \
                 --etcd-servers={etcd} --etcd-cafile=etcd/ca.crt --etcd-certfile=etcd/client.crt \
                 --etcd-keyfile=etcd/client.key --tls-cert-file=server.crt --tls-private-key-file=server.key \
                 --client-ca-file=ca.crt --service-account-key-file=sa.pub --service-account-signing-key-file=sa.key \
                 --service-account-issuer=https://kubernetes --encryption-provider-config=encryption.json \
                 --authorization-mode=Node,RBAC --enable-bootstrap-token-auth --allow-privileged \
                 --disable-admission-plugins=ServiceAccount"
            ),
        );
        it.wait_until("the API server is ready", || {
            let ready = http::Request::get("/readyz").body(Vec::new()).unwrap();
            World::block_on(it.client.request_text(ready)).is_ok()
                && it.request("GET", "/api/v1/namespaces/kube-system", &Value::Null).is_ok()
        });
        it
    }

    /// Starts one of the tools in the folder with the keys, and stops it with the API server. As in
    /// `start("kube-scheduler", "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0")`.
    pub fn start(&mut self, name: &str, arguments: &str) {
        let mut command = Command::new(tool(name));
        self.keep_running(name, command.env_clear().args(arguments.split_whitespace()));
    }

    pub fn keep_running(&mut self, name: &str, command: &mut Command) {
        let log = File::create(self.path(&format!("{name}.log"))).unwrap();
        command.current_dir(self.folder.path()).stdout(log.try_clone().unwrap()).stderr(log);
        self.programs.push(command.spawn().unwrap());
    }

    /// A file beside the keys. `kubeconfig` has every right.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn kubectl(&self, arguments: &str) -> Run {
        let mut command = Command::new(tool("kubectl"));
        command
            .env_clear()
            .env("HOME", self.folder.path())
            .env("KUBECONFIG", self.path("kubeconfig"));
        Run::of(command.args(arguments.split_whitespace()))
    }

    /// A `PATCH` is a merge patch.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        let kind =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request =
            http::Request::builder().method(method).uri(path).header("content-type", kind);
        World::block_on(self.client.request(request.body(body).unwrap()))
            .map_err(|it| it.to_string())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.request("GET", path, &Value::Null).unwrap()
    }

    /// Registers a ready Node, as a kubelet would.
    #[track_caller]
    pub fn add_node(&self, name: &str, provider_id: &str, labels: &Value) {
        let node = json!({"metadata": {"name": name, "labels": labels}, "spec": {"providerID": provider_id}});
        self.request("POST", "/api/v1/nodes", &node).unwrap();
        self.set_ready(&format!("/api/v1/nodes/{name}"), true);
    }

    /// Adds the pods that a control-plane machine runs.
    #[track_caller]
    pub fn add_control_plane_pods(&self, node: &str) {
        let pods = "/api/v1/namespaces/kube-system/pods";
        for component in ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"] {
            let name = format!("{component}-{node}");
            let mirror = json!({"kubernetes.io/config.mirror": component});
            let metadata =
                json!({"name": name, "labels": {"component": component}, "annotations": mirror});
            let spec =
                json!({"nodeName": node, "containers": [{"name": "it", "image": component}]});
            self.request("POST", pods, &json!({"metadata": metadata, "spec": spec})).unwrap();
            self.set_ready(&format!("{pods}/{name}"), true);
        }
    }

    /// Sets the `Ready` condition of the Node or the pod at this path.
    #[track_caller]
    pub fn set_ready(&self, path: &str, ready: bool) {
        let conditions = json!([{"type": "Ready", "status": if ready { "True" } else { "False" }}]);
        let status = json!({"status": {"phase": "Running", "conditions": conditions}});
        self.request("PATCH", &format!("{path}/status"), &status).unwrap();
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, mut is_so: impl FnMut() -> bool) {
        let started = Instant::now();
        while !is_so() {
            assert!(started.elapsed() < PATIENCE, "never true: {what}\n{}", self.last_logs());
            sleep(Duration::from_millis(200));
        }
    }

    fn last_logs(&self) -> String {
        Run::of(
            Command::new("sh").args(["-c", "tail -n 12 ./*.log"]).current_dir(self.folder.path()),
        )
        .stdout
    }

    fn write_keys(&self, keyring: &Keyring) {
        fs::create_dir(self.path("etcd")).unwrap();
        let write = |name: &str, content: &str| fs::write(self.path(name), content).unwrap();
        keyring.control_plane_files().iter().for_each(|(name, content)| write(name, content));
        let pair = |name: &str, credential: Credential| {
            write(&format!("{name}.crt"), &credential.certificate);
            write(&format!("{name}.key"), &credential.key);
        };
        // The first is the subject, which OpenSSL needs to differ from the authority's.
        let (now, names) = (Timestamp::now(), ["127.0.0.1", "kubernetes"]);
        let (main, etcd) = (&keyring.kubernetes.primary, &keyring.etcd.primary);
        pair("server", main.server(&names, now, DAY).unwrap());
        pair("etcd/server", etcd.server(&names, now, DAY).unwrap());
        pair("etcd/client", etcd.client("apiserver", "apiserver", now, DAY).unwrap());
        let entry = Entry {
            name: "test".into(),
            server: self.url.clone(),
            server_is_certified: true,
            authorities: keyring.kubernetes.bundle(),
            user: User::Admin(main.client("test", "system:masters", now, DAY).unwrap()),
        };
        kubeconfig::merge_into(&self.path("kubeconfig"), &entry).unwrap();
    }
}

impl Drop for Kubernetes {
    fn drop(&mut self) {
        for program in self.programs.iter_mut().rev() {
            // It may have ended already.
            let _ = program.kill();
            let _ = program.wait();
        }
    }
}
