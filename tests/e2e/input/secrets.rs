//! Tokens reach only their own endpoints, and no error repeats a secret.

use cloudup_api::Cloud;
use serde_json::json;

use super::{
    cluster_on,
    impostor::{Impostor, reply},
    leaks::PLANTED,
};
use crate::harness::{Run, World, edited};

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
