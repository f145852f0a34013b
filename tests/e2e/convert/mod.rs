//! `convert`: what it prints, and what the clouds are then asked for.

mod fuzz;
mod requests;
mod samples;

use regex::Regex;
use serde_json::{Value, json};

use crate::harness::{Run, World, edited, example};

const CAPG: &str = include_str!("capg.yaml");
const CAPZ: &str = include_str!("capz.yaml");
const SHOOT: &str = include_str!("shoot.yaml");
const OPENSHIFT: &str = include_str!("openshift.yaml");

fn convert(world: &World, source: &str) -> Run {
    world.write("source.yaml", source);
    world.run_bare("convert -f source.yaml")
}

#[test]
fn what_is_not_carried_over_is_listed_twice_and_never_quoted() {
    let world = World::new();
    let run = convert(&world, CAPG).ok();
    for note in [
        "dropped: source.yaml:58: spec.preKubeadmCommands",
        "dropped: source.yaml:59: spec.files",
        "spec.additionalMetadata[1]: cloudup writes its own user data",
        "spec.fromTheFuture: no counterpart",
        "Secret \"login\" has no counterpart",
    ] {
        let line = run.stderr.lines().find(|line| line.contains(note));
        assert!(
            line.is_some_and(|line| run.stdout.contains(&format!("# {line}\n"))),
            "{note}\n{run}"
        );
    }
    for bookkeeping in ["status", "managedFields", "uid", "namespace"] {
        assert!(!run.stderr.contains(bookkeeping), "{run}");
    }
    assert!(!format!("{run}{}", convert(&world, CAPZ).ok()).contains("planted"), "{run}");
}

#[test]
fn a_supplied_disk_key_becomes_the_name_of_a_variable() {
    let key = "rootDiskEncryptionKey: {keyType: Supplied, suppliedKey: {rawKey: planted}}";
    let run = convert(&World::new(), &edited(CAPG, "rootDeviceSize: 80", key)).ok();
    assert!(!run.to_string().contains("planted"));
    run.says("rawKeyEnv: DISK_KEY_VAULT_ROOT").says("mode: Standalone");
}

#[test]
fn references_are_followed_across_files_and_a_missing_object_is_named() {
    let world = World::new();
    let (pools, template) = CAPZ.rsplit_once("---\n").unwrap();
    world.write("pools.yaml", pools);
    world.write("template.yaml", template);
    world.run_bare("convert -f pools.yaml").fails("pools.yaml:27: spec.template.spec.infrastructureRef: AzureMachineTemplate \"batch\" is not in the input");
    world.run_bare("convert -f template.yaml pools.yaml").ok().says("Standard_D4s_v3");

    let elsewhere = edited(
        CAPG,
        "GCPMachinePool\n  metadata: {name: vault, namespace: prod}",
        "GCPMachinePool\n  metadata: {name: vault, namespace: test}",
    );
    convert(&world, &elsewhere).fails("GCPMachinePool \"vault\" is not in the input");
}

#[test]
fn pools_with_no_cluster_give_groups_alone() {
    let world = World::new();
    let run =
        convert(&world, OPENSHIFT).ok().says("Machine \"render-abcde\" is described by its owner");
    assert_eq!(run.stdout.matches("\nkind: InstanceGroup\n").count(), 2);
    assert!(!run.stdout.contains("\nkind: Cluster\n"));
    world.run_bare("convert -f source.yaml --name shop").ok().says("kops.k8s.io/cluster: shop");
}

#[test]
fn other_commands_say_to_convert_first() {
    World::new().update(SHOOT, "").fails("run `cloudup convert -f cluster.yaml`");
}

#[test]
fn a_kops_manifest_becomes_v1alpha3_and_plans_no_change() {
    let (world, old) = (World::new(), example("multi-cloud.yaml"));
    world.converge(&old);
    let new = convert(&world, &old).ok().says("comments are not carried over").stdout;
    assert!(new.contains("role: ControlPlane") && !new.contains("v1alpha2"), "{new}");
    world.update(&new, "--detailed-exitcode").ok();
}

/// The writes that applying a conversion sends.
struct Applied(Vec<cloudup_sandbox::Logged>);

impl Applied {
    /// `region` is for pools that come with no cluster, which get a small one there.
    #[track_caller]
    fn new(world: &World, source: &str, region: Option<&str>) -> Self {
        let mut manifests = convert(world, source).ok().stdout;
        if let Some(region) = region {
            manifests += &small_cluster(region);
        }
        world.write("cluster.yaml", &manifests);
        world.run_bare("check -f cluster.yaml").ok();
        provide_what_is_named(world, source);
        let requests = world.requests_during(|| world.converge(&manifests));
        Self(requests.into_iter().filter(|request| request.write && request.status < 300).collect())
    }

    /// The bodies sent to a collection, for resources that have `name` in their names.
    fn sent(&self, collection: &str, name: &str) -> Vec<&Value> {
        let matching = self.0.iter().filter(|request| {
            match request.path.split_once(&format!("/{collection}")) {
                Some((_, "")) => request.body["name"].as_str().is_some_and(|it| it.contains(name)),
                Some((_, rest)) => request.method == "PUT" && rest.contains(name),
                None => false,
            }
        });
        matching.map(|request| &request.body).collect()
    }

    #[track_caller]
    fn asks(&self, collection: &str, name: &str, expected: Value) {
        let bodies = self.sent(collection, name);
        assert!(!bodies.is_empty(), "no {collection} for {name}");
        bodies.into_iter().for_each(|body| assert_includes(body, &expected, name));
    }

    #[track_caller]
    fn template(&self, group: &str, properties: Value) {
        self.asks("instanceTemplates", group, json!({"properties": properties}));
    }

    /// Each managed instance group's zone and size, as in `us-east4-a 2`.
    fn sizes(&self, group: &str) -> Vec<String> {
        let is_group = |it: &&cloudup_sandbox::Logged| {
            it.path.ends_with("/instanceGroupManagers")
                && it.body["name"].as_str().unwrap().contains(group)
        };
        let size = |it: &cloudup_sandbox::Logged| {
            format!("{} {}", it.path.rsplit('/').nth(1).unwrap(), it.body["targetSize"])
        };
        let mut sizes: Vec<_> = self.0.iter().filter(is_group).map(size).collect();
        sizes.sort();
        sizes
    }
}

/// Makes the images, accounts and identities that the source's authors had in their clouds.
fn provide_what_is_named(world: &World, source: &str) {
    let call = |method, path: String, body| {
        let reply = world.sandbox.call(method, &path, body);
        assert!(reply.status < 300 || reply.status == 409, "{path}: {:?}", reply.body);
    };
    let named = |pattern| {
        let pattern = Regex::new(pattern).unwrap();
        let found = pattern.captures_iter(source).map(|it| (it[1].to_owned(), it[2].to_owned()));
        found.collect::<std::collections::BTreeSet<_>>()
    };
    for (project, name) in named(r#"projects/([-\w]+)/global/images/([-\w]+)["\s]"#) {
        let image = json!({"name": name, "rawDisk": {"source": "gs://images/disk.tar.gz"}});
        call("POST", format!("/compute/v1/projects/{project}/global/images"), image);
    }
    for (name, project) in named(r"([-\w]+)@([-\w]+)\.iam\.gserviceaccount\.com") {
        call("POST", format!("/v1/projects/{project}/serviceAccounts"), json!({"accountId": name}));
    }
    for (group, identity) in named(r"azure://(/subscriptions/\S+/resourceGroups/[-\w]+)(\S+)") {
        call("PUT", format!("{group}?api-version=2024-11-01"), json!({"location": "eastus"}));
        let path = format!("{group}{identity}?api-version=2024-11-30");
        call("PUT", path, json!({"location": "eastus"}));
    }
}

fn small_cluster(region: &str) -> String {
    let (cloud, zones) = match region.contains('-') {
        true => (json!({"gce": {"project": "shop-project"}}), vec![format!("{region}-a")]),
        false => {
            (json!({"azure": {"subscriptionID": "00000000-0000-0000-0000-000000000000"}}), vec![])
        }
    };
    let subnets = json!([{"name": "main", "region": region}]);
    let cluster = json!({"cloudProvider": cloud, "kubernetesVersion": "1.34.1", "subnets": subnets, "api": {"loadBalancer": {}}});
    [
        ("Cluster", "small.k8s.local", cluster),
        ("InstanceGroup", "cp", json!({"role": "ControlPlane", "zones": zones})),
    ]
    .map(|(kind, name, spec)| {
        let version = "kops.k8s.io/v1alpha3";
        format!(
            "---\n{}\n",
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
        )
    })
    .concat()
}

/// Every expected field is there, null meaning absent. Each expected item of a list matches some
/// item. A link matches the end of it, `*` any start, and a number its text.
fn includes(actual: &Value, expected: &Value) -> bool {
    match (expected, actual) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().all(|(name, value)| includes(&actual[name], value))
        }
        (Value::Array(wanted), Value::Array(items)) => {
            wanted.iter().all(|one| items.iter().any(|item| includes(item, one)))
        }
        (Value::String(end), Value::String(text)) if end.starts_with('*') => {
            text.ends_with(&end[1..])
        }
        (Value::String(end), Value::String(text)) => {
            text == end || text.ends_with(&format!("/{end}"))
        }
        (Value::Number(number), Value::String(text)) => number.to_string() == *text,
        _ => actual == expected,
    }
}

/// Narrows a mismatch down to the innermost object, for a readable failure.
#[track_caller]
fn assert_includes(actual: &Value, expected: &Value, path: &str) {
    if let (Value::Object(fields), true) = (expected, actual.is_object()) {
        for (name, value) in fields {
            assert_includes(&actual[name], value, &format!("{path}.{name}"));
        }
    }
    assert!(
        includes(actual, expected),
        "{path}: expected {expected}, got {actual:.3000}",
        actual = actual.to_string()
    );
}
