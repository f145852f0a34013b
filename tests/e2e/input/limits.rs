//! Input past the stated limits is refused within 256 MB.

use std::io::Write;

use cloudup_api::{Cloud, limits};
use serde_json::{Value, json};

use super::{
    cluster_on,
    impostor::{Impostor, reply},
};
use crate::harness::{Run, World, edited};

#[test]
fn a_file_that_is_too_large_deep_or_explosive_is_refused_by_both_readers() {
    let world = World::new();
    let laughs = (1..12)
        .map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{}, ", level - 1).repeat(9)));
    for (text, words) in [
        ("#".repeat(limits::INPUT_BYTES + 1), "over 4 MiB"),
        (format!("a: {}{}", "[".repeat(100), "]".repeat(100)), "limit of 64 levels"),
        ("- ".repeat(100_000), "limit of 64 levels"),
        (format!("l0: &l0 ha\n{}", laughs.collect::<String>()), "limit of 48 MiB"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(1000)), "limit of 48 MiB"),
    ] {
        world.write("big.yaml", text);
        for command in ["check", "convert"] {
            Run::of(&mut world.capped(&format!("{command} -f big.yaml"))).fails(words);
        }
    }
    Run::of(&mut world.capped("check -f /dev/zero")).fails("over 4 MiB");
}

#[test]
fn too_many_groups_machines_or_problems_are_refused() {
    let (world, text) = (World::new(), cluster_on(Cloud::Gce));
    let group = |number, size| {
        let spec = json!({"role": "Node", "minSize": size, "zones": ["us-central1-a"]});
        let metadata = json!({"name": format!("g{number}")});
        let version = "kops.k8s.io/v1alpha2";
        format!(
            "---\n{}\n",
            json!({"apiVersion": version, "kind": "InstanceGroup", "metadata": metadata, "spec": spec})
        )
    };
    let with =
        |count, size| (0..count).fold(text.clone(), |all, number| all + &group(number, size));
    let unknown: String = (0..1000).map(|number| format!("  field{number}: 1\n")).collect();
    for (text, words) in [
        (with(limits::GROUPS, 0), "at most 5000 groups"),
        (with(2, limits::MACHINES), "over the limit of"),
        (edited(&text, "maxSize: 3", "maxSize: 4000000000"), "over the limit of"),
        (text.clone() + &unknown, "the first 200 problems"),
    ] {
        world.write("big.yaml", text);
        Run::of(&mut world.capped("update cluster -f big.yaml")).fails(words);
    }
    assert!(world.sandbox.requests().is_empty());
}

fn assert_refused_on(clouds: &[Cloud], impostor: &Impostor, words: &str) {
    let world = World::new();
    for cloud in clouds {
        world.write("cluster.yaml", cluster_on(*cloud));
        let mut command = world.capped("update cluster -f cluster.yaml");
        impostor.replace_clouds(&world, &mut command);
        Run::of(&mut command).fails(words);
    }
}

#[test]
fn a_reply_that_never_ends_is_refused() {
    for (start, more) in [("\"", "endless "), ("[", "{\"a\":0},")] {
        let impostor = Impostor::new(move |_, _, stream| {
            reply(stream, "200 OK", start)?;
            let more = more.repeat(1 << 12);
            loop {
                stream.write_all(more.as_bytes())?;
            }
        });
        assert_refused_on(Cloud::ALL, &impostor, "pass the limit of 160 MiB");
    }
}

fn pages(items: usize, token: fn(usize) -> usize) -> Impostor {
    pages_of(&json!(vec![json!({"a": 0}); items]), token)
}

/// Every cloud's list at once, with another page always to come.
fn pages_of(items: &Value, token: fn(usize) -> usize) -> Impostor {
    let items = items.to_string();
    Impostor::new(move |head, count, stream| {
        let token = token(count);
        let host = head.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
        let next =
            format!(r#""nextPageToken":"{token}","nextLink":"http://{host}/more?at={token}""#);
        reply(
            stream,
            "200 OK",
            format!(r#"{{{next},"pages":9999,"results":1,"data":[],"value":[],"more":{items}}}"#),
        )
    })
}

#[test]
fn a_list_that_never_ends_is_refused() {
    let by_token = [Cloud::Gce, Cloud::Azure];
    assert_refused_on(&by_token, &pages(0, |_| 1), "the list never ends");
    assert_refused_on(&by_token, &pages(5000, |count| count), "pass the limit of 160 MiB");
    let text = json!("text ".repeat(200_000));
    assert_refused_on(&by_token, &pages_of(&text, |count| count), "pass the limit of 160 MiB");
    assert_refused_on(&[Cloud::Linode], &pages(0, |_| 1), "has over 200 pages");
}
