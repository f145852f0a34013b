//! Known secrets reach no output, and tokens reach only their own endpoints.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_api::Cloud;
use regex::Regex;
use serde_json::{Value, json};

use super::{
    cluster_on,
    impostor::{Impostor, reply},
};
use crate::harness::{Run, World, edited};

const DISK_KEY: &str = "cGxhbnRlZC1kaXNrLWtleS0wMTIzNDU2Nzg5YWJjZGU=";
const PLANTED: [(&str, &str); 4] = [
    ("GOOGLE_OAUTH_ACCESS_TOKEN", "planted-google-token"),
    ("AZURE_ACCESS_TOKEN", "planted-azure-token"),
    ("AWS_SECRET_ACCESS_KEY", "planted-bucket-key"),
    ("DISK_KEY", DISK_KEY),
];

/// Each runs in turn, and must succeed so that it has had its chance to leak.
const COMMANDS: &str = "
    check -f first.yaml
    convert -f first.yaml
    update cluster -f first.yaml
    update cluster -f first.yaml -o json --save-plan first.plan
    update cluster -f first.yaml --plan first.plan --yes
    graph -f second.yaml
    update cluster -f second.yaml
    update cluster -f second.yaml -o markdown --save-plan second.plan
    update cluster -f second.yaml -o json --yes
    get all -o yaml
    get clusters -o json
    get instances -o json
    get keypairs -o json
    export kubeconfig --admin
    history
    rollback --to 1
    toolbox dump -o json
    rolling-update cluster --yes
    rotate credentials
    delete cluster in.k8s.local -o json
";

/// The private parts of the cluster's keys, line by line.
fn private_lines(value: &Value, found: &mut Vec<String>) {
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

fn stored_secrets(world: &World) -> Vec<String> {
    let file = fs::read(world.path("state/_cloudup/in.k8s.local/secrets.json")).unwrap();
    let (file, mut found): (Value, _) = (serde_json::from_slice(&file).unwrap(), Vec::new());
    for value in file["values"].as_object().unwrap().values() {
        let bytes = BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
        private_lines(&serde_json::from_slice(&bytes).unwrap(), &mut found);
    }
    assert!(found.len() > 20, "the keys were not found");
    found
}

fn assert_no_command_leaks(cloud: Cloud, more: &str) {
    let (world, text) = (World::new(), cluster_on(cloud) + more);
    world.write("first.yaml", &text);
    world.write("second.yaml", text + "  packages: [nfs-common]\n");
    let run = |arguments: &str| {
        let mut command = world.command(&format!("{arguments} -v 3"));
        command.envs(PLANTED).env("KOPS_CLUSTER_NAME", "in.k8s.local").env("RUST_LOG", "trace");
        (arguments.to_owned(), Run::of(&mut command).ok().to_string())
    };
    let mut outputs: Vec<_> = COMMANDS.trim().lines().map(run).collect();
    let mut secrets = stored_secrets(&world);
    for name in ["first.plan", "second.plan", "state/_cloudup/in.k8s.local/cluster.json"] {
        outputs.push((name.to_owned(), fs::read_to_string(world.path(name)).unwrap()));
    }
    outputs.push(run("delete cluster in.k8s.local --yes"));
    assert!(outputs.iter().any(|(_, output)| output.contains("DEBUG")), "nothing was logged");

    let sent = json!(world.sandbox.requests()).to_string();
    assert_eq!(sent.contains(DISK_KEY), more.contains("DISK_KEY"));
    assert!(!secrets.iter().any(|secret| sent.contains(secret)), "a private key went to the cloud");
    secrets.extend(PLANTED.map(|(_, value)| value.to_owned()));
    secrets.push(world.sandbox.variables()["LINODE_TOKEN"].clone());
    let join_token = Regex::new(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b").unwrap();
    for (name, output) in outputs {
        let leaked = secrets.iter().find(|secret| output.contains(*secret)).map(String::as_str);
        assert_eq!(leaked.or(join_token.find(&output).map(|it| it.as_str())), None, "{name}");
    }
}

#[test]
fn no_command_leaks_a_secret_on_gcp() {
    let key = "  gce: {mode: Standalone, bootDisk: {encryptionKey: {rawKeyEnv: DISK_KEY}}}\n";
    assert_no_command_leaks(Cloud::Gce, key);
}

#[test]
fn no_command_leaks_a_secret_on_linode() {
    assert_no_command_leaks(Cloud::Linode, "");
}

#[test]
fn no_command_leaks_a_secret_on_azure() {
    assert_no_command_leaks(Cloud::Azure, "");
}

fn preview_through(endpoint: &Impostor, cloud: Cloud) -> Run {
    let world = World::new();
    world.write("cluster.yaml", cluster_on(cloud));
    let mut command = world.command("update cluster -f cluster.yaml -v 3");
    endpoint.replace_clouds(&world, &mut command);
    Run::of(command.envs(PLANTED))
}

#[test]
fn a_token_follows_neither_a_redirect_nor_a_link_to_another_server() {
    let elsewhere = Impostor::new(|_, _, stream| reply(stream, "200 OK", "{}"));
    let url = elsewhere.url.clone();
    let redirecting = Impostor::new(move |_, _, stream| {
        reply(stream, &format!("307 Temporary Redirect\r\nlocation: {url}/moved"), "")
    });
    for cloud in Cloud::ALL {
        preview_through(&redirecting, *cloud).fails("307");
    }
    let url = elsewhere.url.clone();
    let linking = Impostor::new(move |head, _, stream| {
        let link = Some(format!("{url}/second-page")).filter(|_| !head.contains("second-page"));
        reply(stream, "200 OK", json!({"value": [], "nextLink": link}))
    });
    preview_through(&linking, Cloud::Azure);
    assert!(linking.heard().iter().any(|head| head.contains("/second-page")));
    assert_eq!(elsewhere.heard(), Vec::<String>::new());
}

#[test]
fn a_token_that_a_server_echoes_in_its_error_is_not_printed() {
    let echoing = Impostor::new(|head, _, stream| {
        let errors = json!({"error": {"code": 400, "message": head}, "errors": [{"reason": head}]});
        reply(stream, "400 Bad Request", errors)
    });
    for cloud in Cloud::ALL {
        let run = preview_through(&echoing, *cloud).fails("authorization: Bearer");
        assert!(!run.stderr.contains("-token"), "{run}");
    }
}

#[test]
fn a_secret_pasted_in_the_wrong_place_is_not_repeated() {
    let world = World::new();
    world.write("id_ed25519", "-----BEGIN OPENSSH PRIVATE KEY-----\nplanted\n");
    let text = cluster_on(Cloud::Gce);
    let raw_key = "  gce: {bootDisk: {encryptionKey: {rawKey: planted}}}\n";
    let proxy = "  egressProxy: {httpProxy: {host: 'user:planted@proxy.example'}}\n  api:";
    let runs = [
        world.update(&text, "--ssh-public-key id_ed25519"),
        world.update(&(text.clone() + raw_key), ""),
        world.update(&edited(&text, "  api:", proxy), ""),
        world.run("check -f id_ed25519"),
    ];
    for run in runs {
        assert!(!run.exits(1).to_string().contains("planted"));
    }
}
