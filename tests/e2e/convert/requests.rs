//! Sources with the options that no published sample uses.

use serde_json::json;

use super::*;

#[test]
fn a_cluster_api_pool_on_gcp_gets_the_machines_that_it_asked_for() {
    let applied = Applied::new(&World::new(), CAPG, None);
    assert_eq!(applied.sizes("vault"), ["us-central1-b 2", "us-central1-c 1"]);
    let key = "projects/shop-project/locations/us-central1/keyRings/r/cryptoKeys/data";
    applied.template("vault", json!({
        "machineType": "n2d-standard-4",
        "canIpForward": false,
        "labels": {"team": "shop"},
        "tags": {"items": ["vault"]},
        "metadata": {"items": [{"key": "tier", "value": "${not a placeholder}"}]},
        "resourceManagerTags": {"shop-project/env": "prod"},
        "disks": [
            {"boot": true, "diskEncryptionKey": null, "initializeParams": {"diskSizeGb": 80, "diskType": "pd-ssd"}},
            {"diskEncryptionKey": {"kmsKeyName": key}, "initializeParams": {"diskSizeGb": 200, "diskType": "pd-balanced"}},
            {"type": "SCRATCH", "interface": "NVME"},
        ],
        "networkInterfaces": [{"accessConfigs": [{"type": "ONE_TO_ONE_NAT"}]}],
        "serviceAccounts": [{"email": "vault-nodes@shop-project.iam.gserviceaccount.com", "scopes": ["auth/compute"]}],
        "scheduling": {"provisioningModel": "SPOT", "onHostMaintenance": "TERMINATE", "automaticRestart": false},
        "confidentialInstanceConfig": {"enableConfidentialCompute": true, "confidentialInstanceType": "SEV_SNP"},
        "shieldedInstanceConfig": {"enableSecureBoot": true, "enableVtpm": true, "enableIntegrityMonitoring": true},
    }));
    let run = convert(&World::new(), CAPG);
    run.says("maxSize: 9").says("tier: vault").says("vault=only:NoSchedule");
}

#[test]
fn openshift_machines_keep_openshifts_defaults() {
    let applied = Applied::new(&World::new(), OPENSHIFT, Some("us-central1"));
    assert_eq!(applied.sizes("render"), ["us-central1-b 2"]);
    let key = "projects/shop-project/locations/global/keyRings/ring/cryptoKeys/boot";
    applied.template("render", json!({
        "machineType": "n1-standard-4",
        "canIpForward": false,
        "guestAccelerators": [{"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": 1}],
        "scheduling": {"onHostMaintenance": "TERMINATE", "automaticRestart": false},
        "disks": [
            {
                "boot": true,
                "autoDelete": false,
                "diskEncryptionKey": {"kmsKeyName": key},
                "initializeParams": {"diskSizeGb": 64, "diskType": "pd-standard", "labels": {"keep": "forever"}},
            },
            {"autoDelete": true, "initializeParams": {"diskSizeGb": 500, "diskType": "pd-ssd"}},
        ],
    }));
    applied.asks(
        "instances",
        "pet",
        json!({
            "machineType": "e2-medium",
            "deletionProtection": true,
            "networkInterfaces": [{"accessConfigs": [{"type": "ONE_TO_ONE_NAT"}]}],
        }),
    );
}

#[test]
fn a_gardener_worker_is_spread_as_gardener_spreads_it_and_a_tebibyte_stays_one() {
    let applied = Applied::new(&World::new(), SHOOT, None);
    assert_eq!(applied.sizes("cache"), ["us-central1-a 2", "us-central1-b 2", "us-central1-c 1"]);
    applied.template(
        "cache",
        json!({
            "machineType": "n2-standard-8",
            "minCpuPlatform": "Intel Ice Lake",
            "canIpForward": true,
            "labels": {"example_com_tier": "cache"},
            "disks": [
                {"boot": true, "initializeParams": {"diskSizeGb": 1024, "diskType": "pd-balanced"}},
                {"type": "SCRATCH", "interface": "SCSI"},
            ],
        }),
    );
    let run = convert(&World::new(), SHOOT).says("maxSurge: 75%").says("expander: priority");
    run.says("evictionHard: memory.available<200Mi").says("maxPods: 64").says("cache:NoExecute");
}

#[test]
fn a_cluster_api_deployment_on_azure_gets_the_machines_that_it_asked_for() {
    Applied::new(&World::new(), CAPZ, None).asks("virtualMachineScaleSets", "batch", json!({
        "sku": {"name": "Standard_D4s_v3", "capacity": 3},
        "zones": ["2"],
        "tags": {"team": "batch"},
        "properties": {"virtualMachineProfile": {
            "priority": "Spot",
            "evictionPolicy": "Delete",
            "billingProfile": {"maxPrice": 0.04},
            "securityProfile": {
                "encryptionAtHost": true,
                "securityType": "TrustedLaunch",
                "uefiSettings": {"secureBootEnabled": true, "vTpmEnabled": true},
            },
            "diagnosticsProfile": {"bootDiagnostics": {"enabled": false}},
            "networkProfile": {"networkInterfaceConfigurations": [{"properties": {"enableAcceleratedNetworking": false}}]},
            "storageProfile": {
                "imageReference": {"publisher": "Canonical", "offer": "ubuntu-24_04-lts", "sku": "server"},
                "osDisk": {"diskSizeGB": 64, "diffDiskSettings": {"option": "Local", "placement": "CacheDisk"}},
                "dataDisks": [{"lun": 3, "diskSizeGB": 256, "caching": "ReadOnly", "managedDisk": {"storageAccountType": "Premium_LRS"}}],
            },
        }},
    }));
}
