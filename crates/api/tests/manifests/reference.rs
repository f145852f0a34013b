//! The generated documents, and `explain`.

use std::{env, fs, path::Path};

use cloudup_api::{reference::*, *};

fn assert_current(name: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(name);
    if env::var_os("CLOUDUP_UPDATE_DOCS").is_some() {
        fs::write(&path, generated).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == generated,
        "docs/{name} is stale: run `CLOUDUP_UPDATE_DOCS=1 cargo test -p cloudup-api`"
    );
}

#[test]
fn the_field_reference_and_the_schema_match_the_types() {
    assert_current("fields.md", &format!("{}\n", markdown()));
    assert_current("cloudup.schema.json", &format!("{:#}\n", json_schema()));
}

#[test]
fn every_field_is_described() {
    fn walk(path: &str, field: &serde_json::Value) {
        let item = field.get("items").unwrap_or(field);
        for (name, child) in item["properties"].as_object().into_iter().flatten() {
            assert!(child["description"].is_string(), "{path}.{name}");
            walk(&format!("{path}.{name}"), child);
        }
    }
    Kind::ALL.into_iter().for_each(|kind| walk(kind.as_str(), schema::of(kind)));
}

#[test]
fn a_field_is_explained_in_either_spelling_and_so_is_one_that_is_not_honoured() {
    let says = |subject, words| {
        let text = explain(subject, false).unwrap_or_else(|problem| problem.to_string());
        assert!(text.contains(words), "{text}");
    };
    says("instancegroup.spec.gce", "confidentialCompute <SEV | SEV_SNP | TDX>");
    says("ig.spec.rootVolume.size", "InstanceGroup.spec.rootVolumeSize <integer>");
    says("ig.spec.rootVolume", "size: see spec.rootVolumeSize");
    says("cluster.spec.subnets.cidr", "In v1alpha3: spec.networking.subnets[].cidr");
    says("cluster.spec.ntp", "Unsupported: ");
    says("cluster.spec.channel", "No effect: ");
    says("cluster.spec.subnet", "did you mean cluster.spec.subnets?");
}
