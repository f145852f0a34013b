//! kops's own manifests and field list, read from `../shared` when it is there.

use std::{fs, path::PathBuf};

use cloudup_api::*;
use serde_json::{Value, json};

fn shared(folder: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(folder);
    if !path.exists() {
        eprintln!("skipped: {} is missing", path.display());
    }
    Some(path).filter(|path| path.exists())
}

fn samples() -> Vec<Source> {
    let folders = ["kops-manifests", "benchmark"].into_iter().filter_map(shared);
    folders
        .flat_map(|folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()))
        .filter(|path| path.extension().is_some_and(|extension| extension == "yaml"))
        .map(|path| Source::new(path.display().to_string(), fs::read_to_string(&path).unwrap()))
        .collect()
}

#[test]
fn kops_manifests_load_with_no_unsupported_field() {
    for source in samples() {
        let config = load(&[source]).unwrap_or_else(|problems| panic!("{problems}"));
        assert_eq!(config.unsupported, []);
        assert!(config.groups.len() >= 2);
    }
}

#[test]
fn a_document_is_the_same_in_either_version_and_from_its_own_text() {
    for source in samples().into_iter().filter(|source| source.text.len() < 10_000) {
        for document in parse(&[source]).unwrap() {
            let versions = [ApiVersion::V1Alpha2, ApiVersion::V1Alpha3];
            for text in
                versions.map(|version| document.to_yaml(version)).iter().chain([&document.text])
            {
                let again = parse(&[Source::new("again", text)])
                    .unwrap_or_else(|error| panic!("{error}\n{text}"));
                assert_eq!(again.len(), 1);
                assert_eq!(
                    again[0].to_yaml(versions[0]).replace("  cloudConfig: {}\n", ""),
                    document.to_yaml(versions[0]).replace("  cloudConfig: {}\n", "")
                );
            }
        }
    }
}

/// A spec that sets only the field at `path`, in which `a[]` is a list and `*` is any key.
fn with_only(path: &str, kind: &str) -> Value {
    let leaf = match kind {
        "boolean" => json!(true),
        "integer" | "number" => json!(7),
        "object" => json!({}),
        _ => json!("7"),
    };
    path.rsplit('.').fold(leaf, |inner, name| match name.strip_suffix("[]") {
        Some(list) => json!({list: [inner]}),
        None => json!({name: inner}),
    })
}

#[test]
fn every_kops_field_is_known_and_has_the_shape_that_kops_gives_it() {
    let Some(folder) = shared("kops-manifests") else { return };
    let table = fs::read_to_string(folder.join("fields.v1alpha2.tsv")).unwrap();
    let mut wrong = Vec::new();
    for (field, kind) in table.lines().filter_map(|line| line.split_once('\t')) {
        let (document_kind, path) = field.split_once('.').unwrap();
        let mut document = with_only(path, kind);
        document["apiVersion"] = "kops.k8s.io/v1alpha2".into();
        document["kind"] = document_kind.into();
        let problems = parse(&[Source::new(field, document.to_string())]).err();
        let is_about_shape = |problem: &Problem| {
            ["unknown", "expected "].iter().any(|start| problem.message.starts_with(start))
        };
        wrong.extend(problems.into_iter().flat_map(|all| all.0).filter(is_about_shape));
    }
    assert!(table.lines().count() > 1000);
    assert!(wrong.is_empty(), "{}", Problems(wrong));
}
