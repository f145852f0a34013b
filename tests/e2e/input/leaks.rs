//! Known secrets reach no output and no file, whatever the command, format or log level.

use std::{
    collections::BTreeSet,
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_api::Cloud;
use cloudup_pki::Keyring;
use itertools::Itertools;
use regex::Regex;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::cluster_on;
use crate::{
    harness::{Fleet, Kubernetes, Run, World, edited},
    manual::helps,
    state::files_under,
};

const NAME: &str = "in.k8s.local";
const DISK_KEY: &str = "cGxhbnRlZC1kaXNrLWtleS0wMTIzNDU2Nzg5YWJjZGU=";
pub const PLANTED: [(&str, &str); 5] = [
    ("GOOGLE_OAUTH_ACCESS_TOKEN", "planted-google-token"),
    ("AZURE_ACCESS_TOKEN", "planted-azure-token"),
    ("LINODE_TOKEN", "planted-linode-token"),
    ("AWS_SECRET_ACCESS_KEY", "planted-bucket-key"),
    ("DISK_KEY", DISK_KEY),
];
/// The files whose job is to hold secrets.
const VAULTS: [&str; 4] = ["/secrets.json", "/.kube/config", ".auto.tfvars.json", "/ssh-input"];

// In these scripts `-o *` stands for each format in the command's help. A line must succeed, so
// that it has had its chance to leak, unless it starts with `!`.

const ON_EACH_CLOUD: &str = "
    check -f first.yaml
    convert -f first.yaml
    update cluster -f first.yaml --full --save-plan first.plan -o *
    update cluster -f first.yaml --plan first.plan --yes --admin
    graph -f second.yaml -o *
    update cluster -f second.yaml --full --save-plan second.plan -o *
    update cluster -f second.yaml -o json --yes
    get instances -o *
    toolbox dump -o *
    state find -f first.yaml
    ! validate cluster --api-server API -o *
    rollback --to 1 --full -o *
    rolling-update cluster -o *
    reconcile cluster --yes
    delete instance MACHINE --yes
    rotate credentials --only join-token --yes
    delete cluster in.k8s.local --full -o *
";

const ON_ANY_CLOUD: &str = "
    version
    completion bash
    man-pages man
    explain cluster
    explain -o *
    sandbox serve
    operator manifests --state gs://fleet
    get -o *
    get all -o *
    get clusters -o *
    get instancegroups -o *
    get keypairs -o *
    export kubeconfig --admin
    create cluster --name new.k8s.local --cloud linode --zones us-ord --dry-run -o *
    create instancegroup more --dry-run -o *
    create sshpublickey -i id.pub
    get sshpublickeys -o *
    delete sshpublickey
    create -f extra.yaml
    replace -f extra.yaml
    edit cluster --set spec.cloudLabels.a=b
    edit instancegroup extra --set spec.minSize=1
    update cluster --yes
    history -o *
    history --revision 2 --diff
    delete -f extra.yaml -o *
    delete instancegroup extra -o *
    delete instancegroup extra --yes
    rotate credentials --yes
    update cluster --yes --cloudonly=false --api-server API
    backup --cloudonly=false
    backup --list
    restore in.k8s.local --yes --cloudonly=false
    upgrade cluster --kubernetes-version 1.40.1 --yes
    state encrypt
    state move --to moved --yes
    operator adopt --state moved -n team --operator-state fleet --yes
    delete cluster in.k8s.local --state fleet/team --yes
";

const WITH_KUBERNETES: &str = "
    update cluster -f first.yaml --yes --cloudonly=false --api-server API --lifecycle-overrides cluster.Keys=Ignore
    ! validate cluster --api-server API -o *
    get instances --cloudonly=false --api-server API -o *
    rolling-update cluster --cloudonly=false --api-server API -o *
";

const DELETE: &str = "delete cluster in.k8s.local --yes";
const OPERATOR: &str = "operator run";

/// The command that a line of a script runs, with its help.
fn command_of<'a>(line: &str, helps: &'a [(String, String)]) -> &'a (String, String) {
    let line = format!(" {} ", line.trim().trim_start_matches("! "));
    helps.iter().rfind(|(command, _)| line.starts_with(&format!("{command} "))).unwrap()
}

fn formats(help: &str) -> Vec<String> {
    let listed = Regex::new(r"(?s)--output <FORMAT>.*?\[possible\s+values:([^\]]*)\]").unwrap();
    let listed = listed.captures(help).map(|it| it[1].to_owned()).unwrap_or_default();
    listed.split([',', ' ', '\n']).filter(|it| !it.is_empty()).map(Into::into).collect()
}

/// The private parts of the cluster's keys, line by line.
fn private_lines(value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| !["certificate", "public"].contains(&name.as_str()))
            .for_each(|(_, field)| private_lines(field, found)),
        Value::String(text) => found.extend(
            text.lines().filter(|line| line.len() >= 32 && !line.contains("--")).map(Into::into),
        ),
        _ => {}
    }
}

struct Search<'a> {
    world: &'a World,
    helps: Vec<(String, String)>,
    age_key: age::pq::Identity,
    api: String,
    keys: BTreeSet<String>,
    tokens: BTreeSet<String>,
    /// Everything printed or written so far, each with where it came from.
    texts: BTreeSet<(String, String)>,
}

impl<'a> Search<'a> {
    fn new(world: &'a World) -> Self {
        world.stand_in_for_ssh();
        // The sandbox speaks no TLS, so this is an API server that cannot be talked to.
        let api = world.sandbox.url().replace("http:", "https:");
        let (helps, age_key) = (helps(world, ""), age::pq::Identity::generate());
        let mut tokens = BTreeSet::from(PLANTED.map(|(_, value)| value.to_owned()));
        tokens.insert(age_key.to_string().expose_secret().to_owned());
        Self { world, helps, age_key, api, keys: BTreeSet::new(), tokens, texts: BTreeSet::new() }
    }

    /// `first.yaml` and `second.yaml`, each with more fields for its nodes.
    fn manifests(&mut self, cloud: Cloud, first: &str, second: &str) -> &mut Self {
        let text = edited(&cluster_on(cloud), "  api:", "  sshAccess: [203.0.113.0/24]\n  api:");
        self.world.write("first.yaml", text.clone() + first);
        self.world.write("second.yaml", text + second + "  packages: [nfs-common]\n");
        self
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.world.command(&format!("{arguments} -v 3"));
        command.envs(PLANTED).env("KOPS_CLUSTER_NAME", NAME).env("RUST_LOG", "trace");
        command.env("CLOUDUP_AGE_KEY", self.age_key.to_string().expose_secret());
        if arguments == "state encrypt" {
            command.env("CLOUDUP_AGE_RECIPIENTS", self.age_key.to_public().to_string());
        }
        command
    }

    fn run(&mut self, script: &str) -> &mut Self {
        for line in script.trim().lines().map(str::trim) {
            let mut arguments = line.trim_start_matches("! ").replace("API", &self.api);
            if line.contains("MACHINE") {
                let all = self.world.run(&format!("get instances {NAME} -o json")).ok().json();
                arguments = arguments.replace("MACHINE", all[1]["name"].as_str().unwrap());
            }
            let formats = formats(&command_of(line, &self.helps).1);
            assert!(!line.ends_with('*') || !formats.is_empty(), "{line}");
            let each = formats.iter().map(|format| arguments.replace('*', format));
            let each = if line.ends_with('*') { each.collect() } else { vec![arguments.clone()] };
            for arguments in each {
                let mut command = self.command(&arguments);
                let text = match line {
                    "sandbox serve" => self.serve(&mut command),
                    _ => Run::of(&mut command).exits(line.starts_with('!').into()).to_string(),
                };
                self.texts.insert((arguments, text));
            }
            self.read_files();
        }
        self
    }

    /// What it logs until it is ready. Its results are among the files.
    fn serve(&self, command: &mut Command) -> String {
        command.env("TMPDIR", self.world.path("")).stderr(Stdio::piped());
        command.stdout(fs::File::create(self.world.path("sandbox.env")).unwrap());
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let said = lines.take_while_inclusive(|line| !line.contains("Ctrl-C")).join("\n");
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(said.contains("Ctrl-C"), "{said}");
        said
    }

    fn read_files(&mut self) {
        for (path, bytes) in files_under(&self.world.path("")) {
            if path.ends_with(VAULTS[0]) {
                self.learn_secrets(&serde_json::from_slice(&bytes).unwrap());
            } else if !VAULTS.iter().any(|name| path.ends_with(name)) {
                self.texts.insert((path, String::from_utf8_lossy(&bytes).into_owned()));
            }
        }
    }

    fn learn_secrets(&mut self, file: &Value) {
        let stored = file["values"]["keyring"].as_str().unwrap();
        let bytes = BASE64_STANDARD.decode(stored).unwrap();
        // Once it is encrypted, there is nothing new to learn.
        let Ok(keyring) = Keyring::from_bytes(&bytes) else { return };
        private_lines(&serde_json::from_slice(&bytes).unwrap(), &mut self.keys);
        self.keys.insert(stored[..64].to_owned());
        for token in keyring.join.trusted().map(|key| key.lasting()) {
            let plain = [token.expose(), token.secret];
            self.tokens.extend(plain.iter().map(|it| BASE64_STANDARD.encode(it)));
            self.tokens.extend(plain);
        }
    }

    fn assert_nothing_leaked(&self) {
        assert!(self.keys.len() > 20, "the keys were not found");
        assert!(self.texts.iter().any(|(_, text)| text.contains("DEBUG")), "nothing was logged");
        let requests = self.world.sandbox.requests();
        let sent = json!(requests).to_string();
        assert!(!self.keys.iter().any(|key| sent.contains(key)), "a private key went to the cloud");

        let passwords = requests.iter().filter_map(|request| request.body["root_pass"].as_str());
        let known = self.keys.iter().chain(&self.tokens).map(String::as_str).chain(passwords);
        let encoded_key = BASE64_STANDARD.encode("-----BEGIN PRIVATE");
        let shapes = [r"(?-u)\b[a-z0-9]{6}\.[a-z0-9]{16}\b", "PRIVATE KEY", &encoded_key];
        let patterns = known.map(regex::escape).chain(shapes.map(Into::into));
        let any = patterns.map(|it| format!("(?:{it})")).join("|");
        let any = Regex::new(&any).unwrap();
        for (source, text) in &self.texts {
            assert_eq!(any.find(text).map(|it| it.as_str()), None, "{source}");
        }
    }
}

#[test]
fn the_search_runs_every_command_in_every_format() {
    let helps = helps(&World::new(), "");
    let lines = [ON_EACH_CLOUD, ON_ANY_CLOUD, OPERATOR].map(str::trim).map(str::lines);
    let lines = lines.into_iter().flatten().collect_vec();
    let missed = helps.iter().filter(|(command, help)| {
        let mut own = lines.iter().filter(|line| command_of(line, &helps).0 == *command);
        !command.is_empty() && !own.any(|line| line.ends_with('*') || !help.contains("--output"))
    });
    assert_eq!(missed.map(|(command, _)| command).collect_vec(), [""; 0]);
}

#[test]
fn no_command_leaks_a_secret_on_gcp() {
    let world = World::new();
    let key = "  gce: {mode: Standalone, bootDisk: {encryptionKey: {rawKeyEnv: DISK_KEY}}}\n";
    let terraform = "update cluster -f first.yaml --target terraform --out infra --yes --full -o *
                     ! update cluster -f second.yaml --target terraform --out infra --yes";
    let mut search = Search::new(&world);
    search.manifests(Cloud::Gce, "", key).run(terraform).run(DELETE);
    search.manifests(Cloud::Gce, "  gce: {mode: Standalone}\n", key);
    search.run(ON_EACH_CLOUD).run(DELETE).assert_nothing_leaked();
    assert!(json!(world.sandbox.requests()).to_string().contains(DISK_KEY));
}

#[test]
fn no_command_leaks_a_secret_on_linode() {
    let world = World::new();
    let group = cluster_on(Cloud::Linode).rsplit("---\n").next().unwrap().to_owned();
    world.write("extra.yaml", edited(&group, "name: nodes", "name: extra"));
    world.write("id.pub", cloudup_pki::SshKey::generate().unwrap().public);
    let mut search = Search::new(&world);
    search.manifests(Cloud::Linode, "", "");
    search.run(ON_EACH_CLOUD).run(ON_ANY_CLOUD).assert_nothing_leaked();
    assert!(fs::read_to_string(world.path("ssh-input")).unwrap().contains("PRIVATE KEY"));
}

#[test]
fn no_command_leaks_a_secret_on_azure() {
    let world = World::new();
    let mut search = Search::new(&world);
    search.manifests(Cloud::Azure, "", "");
    search.run(ON_EACH_CLOUD).run(DELETE).assert_nothing_leaked();
}

#[test]
#[ignore = "needs tests/tools/install"]
fn no_command_leaks_a_secret_when_kubernetes_answers() {
    let world = World::new();
    let mut search = Search::new(&world);
    search.manifests(Cloud::Gce, "", "");
    search.run("update cluster -f first.yaml --yes");
    let kubernetes = Kubernetes::of(&world, NAME);
    search.api.clone_from(&kubernetes.url);
    search.run(WITH_KUBERNETES).assert_nothing_leaked();
}

#[test]
#[ignore = "needs tests/tools/install"]
fn the_operator_leaks_no_secret_to_its_log_objects_events_or_metrics() {
    let mut fleet = Fleet::install(World::new());
    let mut login = fleet.world.sandbox.variables();
    login.extend(PLANTED.map(|(name, value)| (name.to_owned(), value.to_owned())));
    fleet.put_secret("team", "login", json!(login));
    fleet.start("-v 3");
    fleet.apply(&Fleet::cluster("team", NAME, 1, json!({"credentialsSecret": "login"})));
    fleet.wait_for(&format!("clusters/{NAME}"), "Ready");

    let mut search = Search::new(&fleet.world);
    search.read_files();
    let objects = fleet.kubectl("get cloudup,events -n team -o yaml");
    let texts = [fleet.said(0), objects, fleet.fetch(0, "/metrics")];
    search.texts.extend(texts.map(|text| (OPERATOR.to_owned(), text)));
    search.assert_nothing_leaked();
}
