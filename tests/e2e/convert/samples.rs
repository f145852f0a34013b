//! Files that the other projects wrote, read from `../shared`.

use std::fs;

use regex::{Captures, Regex};
use serde_json::json;

use super::*;
use crate::harness::shared;

fn sample(name: &str) -> Option<String> {
    Some(fs::read_to_string(shared("peer-manifests")?.join(name)).unwrap())
}

fn apply(name: &str, region: Option<&str>) -> Option<Applied> {
    Some(Applied::new(&World::new(), &sample(name)?, region))
}

fn boot_disk(size: u32, kind: &str, image: Option<&str>) -> Value {
    let mut disk = json!({"boot": true, "autoDelete": true, "initializeParams": {"diskSizeGb": size, "diskType": kind}});
    if let Some(image) = image {
        disk["initializeParams"]["sourceImage"] = image.into();
    }
    disk
}

fn cluster_api_machine(machine_type: &str, image: &str) -> Value {
    json!({
        "machineType": machine_type,
        "canIpForward": true,
        "disks": [boot_disk(30, "pd-standard", Some(image))],
        "networkInterfaces": [{"accessConfigs": null}],
        "serviceAccounts": [{"email": "*-compute@developer.gserviceaccount.com", "scopes": ["auth/cloud-platform"]}],
    })
}

const NODE_IMAGE: &str = "projects/example-project/global/images/node-v1-33-3";

#[test]
fn capg_machine_deployment() {
    let Some(applied) = apply("capg-machinedeployment.yaml", None) else { return };
    assert_eq!(applied.sizes("demo-md-0"), ["us-east4-a 2"]);
    applied.template("demo-md-0", cluster_api_machine("n2-standard-4", NODE_IMAGE));
    applied.asks("instances", "control-plane", cluster_api_machine("n2-standard-2", NODE_IMAGE));
    assert_eq!(applied.sent("instances", "control-plane").len(), 3);
}

#[test]
fn capg_machine_pool_with_alias_ranges() {
    let Some(applied) = apply("capg-machinepool-alias-ip.yaml", None) else { return };
    let alias = |range| json!({"networkInterfaces": [{"aliasIpRanges": [{"ipCidrRange": "/24", "subnetworkRangeName": range}]}]});
    assert_eq!(applied.sizes("demo-md-0"), ["us-east4-a 3"]);
    applied.template("demo-md-0", cluster_api_machine("n2-standard-4", NODE_IMAGE));
    applied.template("demo-md-0", alias("worker-nodes"));
    applied.asks("instances", "control-plane", alias("control-plane"));
    applied.asks(
        "subnetworks",
        "demo-net",
        json!({"secondaryIpRanges": [
            {"rangeName": "control-plane", "ipCidrRange": "10.4.0.0/14"},
            {"rangeName": "worker-nodes", "ipCidrRange": "10.8.0.0/14"},
        ]}),
    );
}

#[test]
fn capg_lone_template_with_a_gpu() {
    let Some(applied) = apply("capg-machinetemplate-gpu.yaml", Some("us-central1")) else { return };
    assert_eq!(applied.sizes("mygcp"), ["us-central1-c 1"]);
    applied.template(
        "mygcp",
        cluster_api_machine("n1-standard-2", "projects/myproject/global/images/myimage"),
    );
    applied.template(
        "mygcp",
        json!({
            "guestAccelerators": [{"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": 1}],
            "scheduling": {"onHostMaintenance": "TERMINATE"},
        }),
    );
}

const RHCOS: &str = "projects/rhcos-cloud/global/images/rhcos-418-94-202501221327-0-gcp-x86-64";

#[test]
fn openshift_infra_set() {
    let Some(text) = sample("openshift-machineset-infra.yaml") else { return };
    let world = World::new();
    convert(&world, &text)
        .says("boot with Ignition")
        .says("node-role.kubernetes.io/infra:NoSchedule");
    let applied = Applied::new(&world, &text, Some("us-central1"));
    assert_eq!(applied.sizes("infra"), ["us-central1-a 1"]);
    applied.template("infra", json!({
        "machineType": "n2-highmem-32",
        "canIpForward": false,
        "disks": [boot_disk(300, "pd-ssd", Some(RHCOS))],
        "networkInterfaces": [{"accessConfigs": null}],
        "serviceAccounts": [{"email": "build02-fmpjh-w@example-project.iam.gserviceaccount.com"}],
        "tags": {"items": ["build02-fmpjh-worker"]},
    }));
}

#[test]
fn openshift_autoscaled_sets() {
    let Some(text) = sample("openshift-machinesets-autoscaled.yaml") else { return };
    let world = World::new();
    assert_eq!(convert(&world, &text).stdout.matches("maxSize: 120").count(), 3);
    let applied = Applied::new(&world, &text, Some("us-central1"));
    assert_eq!(applied.sizes("build02"), ["us-central1-a 0", "us-central1-b 0", "us-central1-c 0"]);
    applied.template("build02", json!({
        "machineType": "e2-custom-16-32768",
        "disks": [boot_disk(200, "pd-ssd", Some(RHCOS))],
        "labels": {"app-code": "dptp-001", "service-phase": "prod"},
        "networkInterfaces": [{"accessConfigs": [{"type": "ONE_TO_ONE_NAT"}]}],
        "tags": {"items": ["build02-fmpjh-worker", "ci-cluster-build02", "ci-workload-prowjobs"]},
    }));
}

#[test]
fn openshift_preemptible_set_with_built_in_gpus() {
    let name = "openshift-machineset-gpu-preemptible.json";
    let Some(applied) = apply(name, Some("us-central1")) else { return };
    assert_eq!(applied.sizes("myclustername"), ["us-central1-a 1"]);
    applied.template("myclustername", json!({
        "machineType": "a2-highgpu-1g",
        "disks": [boot_disk(128, "pd-ssd", Some("rhcos-412-86-202212081411-0-gcp-x86-64"))],
        "scheduling": {"preemptible": true, "onHostMaintenance": "TERMINATE", "automaticRestart": false},
    }));
}

fn gardener_machine(machine_type: &str, size: u32, kind: &str) -> Value {
    json!({
        "machineType": machine_type,
        "canIpForward": true,
        "disks": [boot_disk(size, kind, None)],
        "networkInterfaces": [{"accessConfigs": null}],
        "metadata": {"items": [{"key": "block-project-ssh-keys", "value": "TRUE"}]},
    })
}

#[test]
fn gardener_three_zones() {
    let Some(applied) = apply("gardener-gcp-three-zones.yaml", None) else { return };
    assert_eq!(
        applied.sizes("cpu-worker"),
        ["europe-west3-a 2", "europe-west3-b 1", "europe-west3-c 1"]
    );
    applied.template("cpu-worker", gardener_machine("n2-standard-4", 50, "pd-balanced"));
    applied.asks("subnetworks", "nodes", json!({"ipCidrRange": "10.250.0.0/16"}));
    assert_eq!(applied.sent("instances", "control-plane").len(), 3);
}

#[test]
fn gardener_two_pools() {
    let Some(applied) = apply("gardener-gcp-two-pools.yaml", None) else { return };
    assert_eq!(applied.sizes("worker"), ["europe-west1-c 2"]);
    assert_eq!(applied.sizes("image-builder"), ["europe-west1-c 0"]);
    applied.template("worker", gardener_machine("n2d-standard-4", 50, "pd-ssd"));
    applied.template("image-builder", gardener_machine("n2d-standard-16", 200, "pd-ssd"));
    applied.template("image-builder", json!({"labels": {"dedicated": "high-cpu"}}));
}

#[test]
fn gardener_worker_config_on_gcp() {
    let Some(text) = sample("gardener-gcp-workerconfig.yaml") else { return };
    // No account can have the sample's name: Google wants six letters or more.
    let applied = Applied::new(&World::new(), &edited(&text, "nodes@", "workers@"), None);
    let key = json!({
        "kmsKeyName": "projects/example-project/locations/europe-west1/keyRings/demo/cryptoKeys/alpha",
        "kmsKeyServiceAccount": "kms-user@example-project.iam.gserviceaccount.com",
    });
    let image = "gardenlinux-gcp-gardener-prod-amd64-1443-3-c261f887";
    assert_eq!(applied.sizes("worker"), ["europe-west1-b 2"]);
    applied.template("worker", gardener_machine("n1-standard-4", 50, "pd-standard"));
    applied.template("worker", json!({
        "disks": [
            {"boot": true, "diskEncryptionKey": key},
            {"diskEncryptionKey": key, "initializeParams": {"diskSizeGb": 100, "diskType": "pd-balanced", "sourceImage": image}},
        ],
        "guestAccelerators": [{"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": 1}],
        "scheduling": {"onHostMaintenance": "TERMINATE"},
        "serviceAccounts": [{"email": "workers@example-project.iam.gserviceaccount.com"}],
    }));
}

const SCALE_SETS: &str = "virtualMachineScaleSets";

fn profile(fields: Value) -> Value {
    json!({"properties": {"virtualMachineProfile": fields}})
}

fn scale_set(size: &str, capacity: u32, disk: (u32, &str, &str)) -> Value {
    let disk = json!({"diskSizeGB": disk.0, "caching": disk.2, "managedDisk": {"storageAccountType": disk.1}});
    let mut set = profile(json!({"storageProfile": {"osDisk": disk}}));
    set["sku"] = json!({"name": size, "capacity": capacity});
    set
}

#[test]
fn gardener_worker_config_on_azure() {
    let Some(applied) = apply("gardener-azure-workerconfig.yaml", None) else { return };
    applied.asks(
        SCALE_SETS,
        "worker",
        scale_set("Standard_D4_v3", 2, (50, "Standard_LRS", "ReadWrite")),
    );
    applied.asks(SCALE_SETS, "worker", json!({"location": "westeurope", "zones": ["1", "2"]}));
    applied.asks(SCALE_SETS, "worker", profile(json!({
        "diagnosticsProfile": {"bootDiagnostics": {"enabled": true}},
        "storageProfile": {"dataDisks": [{"diskSizeGB": 25, "managedDisk": {"storageAccountType": "Standard_LRS"}}]},
    })));
}

#[test]
fn capz_lone_spot_pool() {
    let Some(applied) = apply("capz-azuremachinepool-spot.yaml", Some("westus2")) else { return };
    applied.asks(
        SCALE_SETS,
        "capz-mp-0",
        scale_set("Standard_B2s", 1, (30, "Premium_LRS", "None")),
    );
    applied.asks(
        SCALE_SETS,
        "capz-mp-0",
        profile(json!({"priority": "Spot", "evictionPolicy": "Deallocate"})),
    );
}

#[test]
fn capz_pool_in_three_zones() {
    let Some(applied) = apply("capz-machinepool-multi-zone.yaml", None) else { return };
    let identity = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/capz-ci/providers/Microsoft.ManagedIdentity/userAssignedIdentities/cloud-provider-user-identity";
    applied.asks(
        SCALE_SETS,
        "demo-mp-0",
        scale_set("Standard_D4s_v3", 5, (30, "Premium_LRS", "None")),
    );
    applied.asks(
        SCALE_SETS,
        "demo-mp-0",
        json!({
            "zones": ["1", "2", "3"],
            "tags": {"jobName": "example"},
            "identity": {"userAssignedIdentities": {identity: {}}},
        }),
    );
    let image = json!({"communityGalleryImageId": "Images/capi-ubun2-2404/Versions/latest"});
    applied.asks(
        SCALE_SETS,
        "demo-mp-0",
        profile(json!({"storageProfile": {"imageReference": image}})),
    );
}

#[test]
fn capz_windows_pool_is_left_out_aloud() {
    let Some(text) = sample("capz-machinepool-windows.yaml") else { return };
    let world = World::new();
    convert(&world, &text).says("cloudup runs only Linux nodes");
    let applied = Applied::new(&world, &text, None);
    applied.asks(
        SCALE_SETS,
        "demo-mp-0",
        scale_set("Standard_D4s_v3", 2, (30, "Premium_LRS", "None")),
    );
    assert!(applied.sent(SCALE_SETS, "demo-mp-win").is_empty());
}

#[test]
fn capz_template_is_refused_until_it_is_rendered() {
    let Some(mut text) = sample("capz-machinepool.template.yaml") else { return };
    let world = World::new();
    convert(&world, &text)
        .fails("source.yaml:5: ${CLUSTER_NAME} is")
        .fails("${WORKER_MACHINE_COUNT}");
    let variable = Regex::new(r"\$\{(\w+)(?::[=-]([^${}]*))?\}").unwrap();
    while variable.is_match(&text) {
        let value = |found: &Captures| match &found[1] {
            "AZURE_LOCATION" => "eastus".to_owned(),
            "AZURE_SUBSCRIPTION_ID" => "00000000-0000-0000-0000-000000000000".to_owned(),
            "KUBERNETES_VERSION" => "v1.34.1".to_owned(),
            name if name.ends_with("MACHINE_TYPE") => "Standard_D4s_v3".to_owned(),
            _ => found.get(2).map_or("demo", |default| default.as_str()).to_owned(),
        };
        text = variable.replace_all(&text, value).into_owned();
    }
    let applied = Applied::new(&world, &text, None);
    applied.asks(
        SCALE_SETS,
        "demo-mp-0",
        scale_set("Standard_D4s_v3", 2, (30, "Premium_LRS", "None")),
    );
}
