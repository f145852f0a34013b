//! `spec.azure`, from the manifest to the scale set's model.

use serde_json::json;

use super::*;
use crate::harness::edited;

const PROFILE: &str = "/properties/virtualMachineProfile";

fn elsewhere(path: &str) -> String {
    format!("{SUBSCRIPTION}/resourceGroups/Team/providers/{path}")
}

/// `~` stands for the profile's path.
#[track_caller]
fn assert_has(resource: &Value, profile: &str, expected: Value) {
    for (path, value) in expected.as_object().unwrap() {
        let found = resource.pointer(&path.replace('~', profile)).unwrap_or(&Value::Null);
        assert_eq!(found, value, "{path}");
    }
}

#[test]
fn every_option_that_can_change_is_set_and_cleared_again() {
    let world = World::new();
    let identity = elsewhere("Microsoft.ManagedIdentity/userAssignedIdentities/Reader");
    call(
        &world,
        "PUT",
        &format!("{SUBSCRIPTION}/resourceGroups/Team"),
        json!({"location": "eastus"}),
    );
    call(&world, "PUT", &identity, json!({"location": "eastus"}));
    let key = elsewhere("Microsoft.Compute/diskEncryptionSets/Key");
    let reservation = elsewhere("Microsoft.Compute/capacityReservationGroups/Ours");
    let image = elsewhere("Microsoft.Compute/galleries/G/images/I/versions/1.0.0");
    let options = format!(
        "machineType: Standard_D4s_v5, image: '{image}', rootVolumeSize: 200, azure: {{
          osDisk: {{caching: ReadOnly, diskEncryptionSetID: {key}}},
          dataDisks: [{{size: 64, type: UltraSSD_LRS, caching: None, lun: 3}}, {{size: 32, diskEncryptionSetID: {key}}}],
          encryptionAtHost: true, acceleratedNetworking: false,
          systemAssignedIdentity: true, userAssignedIdentities: [{identity}],
          bootDiagnostics: UserManaged, bootDiagnosticsStorageURI: 'https://logs.blob.core.windows.net/',
          terminateNotificationTimeout: 7, capacityReservationGroupID: {reservation}}}"
    );
    let zones = "zones: [eastus-1, eastus-2]";
    let with_options = manifests(&format!(
        "{zones}, {}",
        edited(&options, "azure: {", "azure: {zoneBalance: true,")
    ));
    world.converge(&edited(&with_options, "role: Master", &format!("role: Master, {options}")));
    let shared = json!({
        "~/storageProfile/imageReference": {"id": image},
        "~/storageProfile/osDisk/diskSizeGB": 200,
        "~/storageProfile/osDisk/caching": "ReadOnly",
        "~/storageProfile/osDisk/managedDisk/diskEncryptionSet/id": key,
        "~/storageProfile/dataDisks/0/managedDisk/diskEncryptionSet/id": key,
        "~/storageProfile/dataDisks/1/lun": 3,
        "~/storageProfile/dataDisks/1/managedDisk/storageAccountType": "UltraSSD_LRS",
        "/properties/additionalCapabilities/ultraSSDEnabled": true,
        "~/securityProfile/encryptionAtHost": true,
        "~/diagnosticsProfile/bootDiagnostics/storageUri": "https://logs.blob.core.windows.net/",
        "~/scheduledEventsProfile/terminateNotificationProfile": {"enable": true, "notBeforeTimeout": "PT7M"},
        "~/capacityReservation/capacityReservationGroup/id": reservation,
        "/identity/type": "SystemAssigned, UserAssigned",
    });
    let set = || one(&world, "virtualMachineScaleSets", "");
    let accelerated =
        "~/networkProfile/networkInterfaceConfigurations/0/properties/enableAcceleratedNetworking";
    assert_has(&set(), PROFILE, shared.clone());
    assert_has(
        &set(),
        PROFILE,
        json!({accelerated: false, "/properties/zoneBalance": true, "/zones": ["1", "2"]}),
    );
    let member = one(&world, "virtualMachines", "");
    assert_has(&member, "/properties", shared);
    assert_has(&member, "/properties", json!({"~/storageProfile/dataDisks/2/lun": 1}));

    world.converge(&manifests(&format!("{zones}, machineType: Standard_D4s_v5")));
    let cleared = json!({
        "~/storageProfile/imageReference/publisher": "Canonical",
        "~/storageProfile/osDisk/managedDisk/diskEncryptionSet": null,
        "~/storageProfile/dataDisks": [],
        "/properties/additionalCapabilities/ultraSSDEnabled": false,
        "~/securityProfile/encryptionAtHost": false,
        "~/diagnosticsProfile/bootDiagnostics": {"enabled": true},
        "~/scheduledEventsProfile/terminateNotificationProfile": {"enable": false},
        "~/capacityReservation/capacityReservationGroup": null,
        "/identity": null,
        "/properties/zoneBalance": false,
        accelerated: true,
    });
    assert_has(&set(), PROFILE, cleared);
    world.delete();
    assert_eq!(all(&world, "disks"), Vec::<Value>::new());
}

#[test]
fn the_options_that_are_fixed_for_life_reach_their_scale_sets() {
    let key = elsewhere("Microsoft.Compute/diskEncryptionSets/Key");
    let confidential = format!(
        "role: Node, machineType: Standard_DC2as_v5, image: /SharedGalleries/G/Images/I/Versions/latest, azure: {{
          securityType: ConfidentialVM, secureBoot: true, vtpm: true,
          osDisk: {{securityEncryptionType: DiskWithVMGuestState, securityDiskEncryptionSetID: {key}}}}}"
    );
    let trusted = "role: Node, image: 'maker:offer:sku:1.2.3', azure: {securityType: TrustedLaunch, secureBoot: false,
          plan: {publisher: maker, product: offer, name: sku}, bootDiagnostics: Disabled, platformFaultDomainCount: 2}";
    let spot = "image: /CommunityGalleries/G/Images/I, azure: {spot: {maxPrice: 0.05}, osDisk: {ephemeral: {}}}";
    let groups = [
        ("confidential", confidential.as_str()),
        ("trusted", trusted),
        ("cheap", "role: Node, azure: {spot: {}}"),
    ];
    let world =
        running(&(manifests(spot) + &groups.map(|(name, fields)| group(name, fields)).concat()));
    let expected = json!({
        "nodes": {
            "~/priority": "Spot", "~/evictionPolicy": "Delete", "~/billingProfile/maxPrice": 0.05,
            "~/storageProfile/osDisk/diffDiskSettings/option": "Local",
            "~/storageProfile/imageReference": {"communityGalleryImageId": "/CommunityGalleries/G/Images/I"},
        },
        "cheap": {"~/priority": "Spot", "~/evictionPolicy": "Deallocate", "~/billingProfile/maxPrice": -1.0},
        "confidential": {
            "~/securityProfile": {"securityType": "ConfidentialVM", "uefiSettings": {"secureBootEnabled": true, "vTpmEnabled": true}},
            "~/storageProfile/osDisk/managedDisk/securityProfile": {"securityEncryptionType": "DiskWithVMGuestState", "diskEncryptionSet": {"id": key}},
            "~/storageProfile/imageReference": {"sharedGalleryImageId": "/SharedGalleries/G/Images/I/Versions/latest"},
        },
        "trusted": {
            "~/securityProfile": {"securityType": "TrustedLaunch", "uefiSettings": {"secureBootEnabled": false}},
            "/plan": {"publisher": "maker", "product": "offer", "name": "sku"},
            "~/storageProfile/imageReference/version": "1.2.3",
            "~/diagnosticsProfile/bootDiagnostics/enabled": false,
            "/properties/platformFaultDomainCount": 2,
        },
    });
    for (name, expected) in expected.as_object().unwrap() {
        assert_has(
            &one(&world, "virtualMachineScaleSets", &format!("/{name}-")),
            PROFILE,
            expected.clone(),
        );
    }
}

#[test]
fn an_etcd_disk_grows_in_place_and_never_shrinks() {
    let with_disk = |size: u32| {
        let member = format!(
            "{{name: a, instanceGroup: control, volumeSize: {size}, volumeType: PremiumV2_LRS, volumeIops: 4000}}"
        );
        let etcd = format!("  etcdClusters: [{{name: main, etcdMembers: [{member}]}}]\n  subnets:");
        edited(&manifests("minSize: 0"), "  subnets:", &etcd)
    };
    let world = running(&with_disk(20));
    assert_eq!(world.converge(&with_disk(40)).actions(), ["update azure.Disk"]);
    assert_has(
        &one(&world, "disks", "/disks/az-"),
        "",
        json!({"/properties/diskSizeGB": 40, "/properties/diskIOPSReadWrite": 4000}),
    );
    world.update(&with_disk(30), "").fails("a disk can only grow");
}
