//! Files as people, editors and other tools save them.

use cloudup_api::{Cloud, Source, yaml};
use itertools::Itertools;
use serde_json::json;

use super::cluster_on;
use crate::harness::{World, edited};

const SHOOT: &str = include_str!("../convert/shoot.yaml");
const MACHINE_SETS: &str = include_str!("../convert/openshift.yaml");

/// The same documents, saved in ways that do not depend on what they say.
fn saved_forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let sources = [Source::new("", text)];
    let values =
        yaml::read(&sources, &mut Vec::new()).iter().map(|it| it.root.to_value()).collect_vec();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": values});
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        ("CRLF", text.replace('\n', "\r\n")),
        ("a byte-order mark", format!("\u{feff}{text}")),
        ("files with marks, joined", text.replace("---\n", "---\n\u{feff}")),
        ("comments", text.replace("---\n", "\n---\n").replace('\n', " # é: [\n# and\n")),
        (
            "empty documents",
            format!("---\n# none\n---\n{}\n---\n", text.replace("---\n", "---\n---\n")),
        ),
        ("no last line break", text.trim_end().to_owned()),
        ("reversed", text.split("---\n").collect_vec().into_iter().rev().join("---\n")),
        ("a JSON list", format!("{list:#}").replace("  ", "\t")),
        ("JSON documents", values.iter().join("\n---\n")),
    ];
    let forms = forms.into_iter().map(|(name, text)| (name, text.into_bytes()));
    forms.chain([("UTF-16", utf16)]).collect()
}

fn reworded(text: &str, edits: &[(&'static str, &'static str)]) -> Vec<(&'static str, Vec<u8>)> {
    edits.iter().map(|(from, to)| (*to, edited(text, from, to).into_bytes())).collect()
}

#[test]
fn a_manifest_gives_the_same_plan_however_it_is_saved() {
    let (world, text) = (World::new(), cluster_on(Cloud::Gce));
    world.converge(&text);
    let edits = [
        ("minSize: 2", "minSize: \"2\""),
        ("kubernetesVersion: 1.40.0", "kubernetesVersion: 1.40"),
        ("role: Master", "role: controlplane"),
        ("type: Public", "type: PUBLIC"),
        ("associatePublicIp: true", "associatePublicIP: yes"),
        (
            "spec:\n  role: Node\n  minSize: 2",
            "x-base: &base {role: Node, minSize: 2, maxSize: 2}\nspec:\n  <<: *base",
        ),
    ];
    for (form, bytes) in [saved_forms(&text), reworded(&text, &edits)].concat() {
        world.write("saved.yaml", bytes);
        let run = world.run("update cluster -f saved.yaml --detailed-exitcode");
        assert_eq!(run.status, Some(0), "{form}: {run}");
    }
}

#[test]
fn an_unquoted_version_keeps_its_last_zero() {
    let text = edited(&cluster_on(Cloud::Gce), "1.40.0", "1.30");
    World::new().update(&text, "").fails("cannot set up Kubernetes 1.30.0");
}

#[test]
fn a_peer_manifest_converts_the_same_however_it_is_saved() {
    let world = World::new();
    let converted = |bytes: &[u8]| {
        world.write("saved.yaml", bytes);
        let run = world.run_bare("convert -f saved.yaml");
        let manifests = run.stdout.lines().filter(|line| !line.starts_with('#')).join("\n");
        (run.status, if run.status == Some(0) { manifests } else { run.stderr })
    };
    let shoot = [
        ("minimum: 5", "minimum: '5'"),
        ("type: gcp", "type: GCP"),
        ("effect: NoExecute", "effect: noexecute"),
        ("minimum: 5", "<<: &sizes {minimum: 5, maximum: 6}"),
    ];
    for (text, edits) in [(SHOOT, &shoot[..]), (MACHINE_SETS, &[("boot: true", "boot: \"True\"")])]
    {
        let expected = converted(text.as_bytes());
        assert_eq!(expected.0, Some(0));
        for (form, bytes) in [saved_forms(text), reworded(text, edits)].concat() {
            assert_eq!(converted(&bytes), expected, "{form}");
        }
    }
    let unquoted = converted(edited(SHOOT, "1.34.1", "1.40").as_bytes());
    assert!(unquoted.1.contains("1.40.0"), "{unquoted:?}");
}

#[test]
fn a_manifest_that_could_be_misread_is_refused_with_its_line() {
    let (world, text) = (World::new(), cluster_on(Cloud::Gce));
    let second_subnet = "10.0.16.0/20}\n  - {name: more, region: us-central1, cidr: 10.0.0.0/16}";
    for (from, to, words) in [
        ("  maxSize: 3", "  maxSize: 3\n  minSize: 1", ":32: minSize: this key is given twice"),
        (
            "name: control-plane",
            "name: nodes",
            ":27: metadata.name: the group \"nodes\" is also at",
        ),
        ("  minSize", "\tminSize", ":30: not valid YAML"),
        ("minSize: 2", "minSize: ${COUNT}", ":30: spec.minSize: ${COUNT} is an unrendered"),
        ("minSize: 2", "minSize: {{ .count }}", ":30: {{ .count }} is an unrendered"),
        ("minSize: 2", "minSize: 010", ":30: spec.minSize: \"010\" is not a whole number"),
        ("minSize: 2", "minSize: 4", ":30: spec.minSize: 4 is above maxSize"),
        ("10.0.16.0/20}", second_subnet, ":15: spec.subnets[1].cidr: 10.0.0.0/16 overlaps"),
    ] {
        world.update(&edited(&text, from, to), "--yes").fails(&format!("cluster.yaml{words}"));
    }
    assert!(world.sandbox.requests().is_empty());
}

#[test]
fn a_peer_manifest_that_could_be_misread_is_refused_with_its_line() {
    let world = World::new();
    let twin =
        "    workers:\n    - {name: cache, minimum: 1, maximum: 1, machine: {type: e2-small}}";
    for (from, to, words) in [
        ("maximum: 8", "maximum: 8\n      maximum: 9", ":23: maximum: this key is given twice"),
        ("    workers:", twin, ":21: spec.provider.workers[1].name: a second pool"),
        ("      minimum", "\tminimum", ":21: not valid YAML"),
        ("minimum: 5", "minimum: ${LEAST:=5}", ":21: ${LEAST} is an unrendered"),
        ("minimum: 5", "minimum: 9", ":21: as spec.minSize of InstanceGroup/cache: 9 is above"),
        (
            "100.96.0.0/11",
            "10.0.0.0/8",
            ":16: as spec.networking.podCIDR of Cluster/shop: 10.0.0.0/8 overlaps",
        ),
        (
            "size: 1Ti",
            "size: 1TB",
            ":28: spec.provider.workers[0].volume.size: \"1TB\" is not a size",
        ),
    ] {
        world.write("shoot.yaml", edited(SHOOT, from, to));
        assert_eq!(
            world.run_bare("convert -f shoot.yaml").fails(&format!("shoot.yaml{words}")).stdout,
            ""
        );
    }
}
