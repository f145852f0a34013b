//! Microsoft's Python SDK reads what cloudup made, and changes it.

use serde_json::json;

use crate::{
    azure::{assert_empty, manifests, one, running},
    harness::{Run, project, tools},
};

#[test]
#[ignore = "needs tests/tools/install"]
fn microsofts_sdk_reads_the_cluster_and_its_changes_are_seen() {
    let manifests = manifests("minSize: 55, maxSize: 60");
    let world = running(&manifests);
    let group = one(&world, "resourceGroups", "");
    let sdk = |action| {
        let mut python = world.program("python3");
        python
            .env("PYTHONPATH", tools().join("azure"))
            .arg(project("tests/e2e/outside/azure_sdk.py"));
        Run::of(python.args([action, group["name"].as_str().unwrap()])).ok()
    };
    let mut expected = json!({
        "team": "one", "capacity": 55, "instances": 55, "latest": true, "size": "Standard_B2s",
        "etcd": [20, "Attached"], "ports": [443], "ranges": ["10.0.0.0/24"], "web": false, "grants": 2,
    });
    assert_eq!(sdk("read").json(), expected);

    sdk("change");
    assert_eq!(
        world.converge(&manifests).actions(),
        ["create azure.SecurityRule", "update azure.ScaleSet"]
    );
    expected["web"] = json!(true);
    expected["latest"] = json!(false);
    assert_eq!(sdk("read").json(), expected);
    world.delete();
    assert_empty(&world);
}
