//! The machines of Cluster API's provider for Azure.

use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_api::*;

use super::Site;
use crate::{NoteKind, draft::Drafts, field::Field, kubernetes};

/// A pool keeps its identity and tags in `outer` and the rest in `source`; a template has them
/// together. False for a pool that cloudup cannot run.
pub fn machine(
    outer: &Field,
    source: &Field,
    site: &Site,
    group: &mut GroupSpec,
    drafts: &mut Drafts,
) -> bool {
    let system = source.at("osDisk.osType");
    if system.choice(&[("Linux", false), ("Windows", true)]) == Some(true) {
        system.to_do("cloudup runs only Linux nodes, so this pool is left out");
        source.object.leave_out("is for Windows");
        return false;
    }
    group.machine_type = Some(source.at("vmSize").required());
    group.root_volume_size = source.at("osDisk.diskSizeGB").number().or(Some(30));
    group.root_volume_type = source.at("osDisk.managedDisk.storageAccountType").text();
    group.cloud_labels = outer.at("additionalTags").map();
    if let Some(location) = outer.at("location").text().filter(|_| site.source.is_none()) {
        outer.at("location").to_do(format!("give the Cluster a subnet in {location}"));
    }
    let interface =
        source.at("networkInterfaces").items().into_iter().next().unwrap_or(source.clone());
    group.subnets = site.subnet(&interface.at("subnetName"), group.role);
    if source.at("allocatePublicIP").flag() == Some(true) {
        group.associate_public_ip = Some(true);
        source.at("allocatePublicIP").to_do("make the group's subnet `type: Public`");
    }
    let mut azure = AzureOptions {
        accelerated_networking: interface.at("acceleratedNetworking").flag(),
        ..options(outer, source)
    };
    group.image = image(&source.at("image"), &mut azure);
    group.azure = Some(azure);
    ssh_key(&source.at("sshPublicKey"), drafts);
    source.at("vmExtensions").dropped("cloudup installs no extensions; a script can go in `hooks`");
    true
}

fn options(outer: &Field, source: &Field) -> AzureOptions {
    let (security, boot) = (source.at("securityProfile"), source.at("diagnostics.boot"));
    let identity = |identity: &Field| {
        identity.at("providerID").required().trim_start_matches("azure://").to_owned()
    };
    let identities = [("None", false), ("UserAssigned", false), ("SystemAssigned", true)];
    let system_assigned_identity = outer.at("identity").choice(&identities) == Some(true);
    if system_assigned_identity {
        outer
            .at("identity")
            .to_do("cloudup gives this identity no role; assign those that it needs");
    }
    let flexible = outer.at("orchestrationMode").choice(&[("Uniform", false), ("Flexible", true)]);
    if flexible == Some(true) {
        outer.at("orchestrationMode").dropped("cloudup makes uniform scale sets");
    }
    AzureOptions {
        os_disk: os_disk(&source.at("osDisk")),
        data_disks: source.at("dataDisks").items().iter().map(data_disk).collect(),
        ultra_ssd_enabled: source.at("additionalCapabilities.ultraSSDEnabled").flag() == Some(true),
        spot: source.at("spotVMOptions").present(|spot| AzureSpot {
            max_price: spot.at("maxPrice").read("a price", kubernetes::quantity),
            eviction_policy: spot.at("evictionPolicy").parse(),
        }),
        encryption_at_host: security.at("encryptionAtHost").flag() == Some(true),
        security_type: security.at("securityType").parse(),
        secure_boot: security.at("uefiSettings.secureBootEnabled").flag(),
        vtpm: security.at("uefiSettings.vTpmEnabled").flag(),
        system_assigned_identity,
        user_assigned_identities: outer
            .at("userAssignedIdentities")
            .items()
            .iter()
            .map(identity)
            .collect(),
        boot_diagnostics: boot.at("storageAccountType").parse().unwrap_or_default(),
        boot_diagnostics_storage_uri: boot.at("userManaged.storageAccountURI").text(),
        terminate_notification_timeout: source.at("terminateNotificationTimeout").number(),
        capacity_reservation_group_id: source.at("capacityReservationGroupID").text(),
        zone_balance: outer.at("zoneBalance").flag(),
        platform_fault_domain_count: outer.at("platformFaultDomainCount").number(),
        ..Default::default()
    }
}

fn os_disk(source: &Field) -> AzureOsDisk {
    let (managed, local) = (source.at("managedDisk"), source.at("diffDiskSettings"));
    local.at("option").skip();
    let ephemeral =
        local.present(|local| EphemeralDisk { placement: local.at("placement").parse() });
    let usual = if ephemeral.is_some() { Caching::ReadOnly } else { Caching::None };
    AzureOsDisk {
        caching: source.at("cachingType").parse().or(Some(usual)),
        ephemeral,
        disk_encryption_set_id: managed.at("diskEncryptionSet.id").text(),
        security_encryption_type: managed.at("securityProfile.securityEncryptionType").parse(),
        security_disk_encryption_set_id: managed.at("securityProfile.diskEncryptionSet.id").text(),
    }
}

fn data_disk(source: &Field) -> AzureDataDisk {
    source.at("nameSuffix").dropped("Azure names a scale set's disks");
    AzureDataDisk {
        lun: source.at("lun").number(),
        size: source.at("diskSizeGB").number().unwrap_or_default(),
        r#type: source.at("managedDisk.storageAccountType").text(),
        caching: source.at("cachingType").parse(),
        disk_encryption_set_id: source.at("managedDisk.diskEncryptionSet.id").text(),
    }
}

fn image(source: &Field, azure: &mut AzureOptions) -> Option<String> {
    let market = source.at("marketplace");
    let gallery = source.at("computeGallery").or(source.at("sharedGallery"));
    let plan = |source: &Field| AzurePlan {
        publisher: source.at("publisher").required(),
        product: source.at("offer").required(),
        name: source.at("sku").required(),
    };
    if market.exists() {
        azure.plan = (market.at("thirdPartyImage").flag() == Some(true)).then(|| plan(&market));
        return Some(
            ["publisher", "offer", "sku", "version"].map(|it| market.at(it).required()).join(":"),
        );
    }
    if gallery.exists() {
        azure.plan = gallery
            .at("plan")
            .present(plan)
            .or_else(|| gallery.at("publisher").present(|_| plan(&gallery)));
        let [name, image, version] =
            ["gallery", "name", "version"].map(|it| gallery.at(it).required());
        return Some(
            match gallery.at("subscriptionID").text().zip(gallery.at("resourceGroup").text()) {
                Some((subscription, group)) => format!(
                    "/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Compute/galleries/{name}/images/{image}/versions/{version}"
                ),
                None => format!("/CommunityGalleries/{name}/Images/{image}/Versions/{version}"),
            },
        );
    }
    let id = source.at("id").text();
    if id.is_none() {
        source.note(
            NoteKind::Change,
            "cloudup's default Ubuntu stands in for Cluster API's reference image",
        );
    }
    id
}

fn ssh_key(source: &Field, drafts: &mut Drafts) {
    let Some(encoded) = source.text() else { return };
    match BASE64_STANDARD.decode(encoded.trim()).ok().and_then(|it| String::from_utf8(it).ok()) {
        Some(key) if key.starts_with("ssh-") || key.starts_with("ecdsa-") => {
            drafts.key(source, key.trim().into())
        }
        // The text is never quoted, because it may be a private key given by mistake.
        _ => source.refuse("this is not an OpenSSH public key in base64", "encode a `.pub` file"),
    }
}
