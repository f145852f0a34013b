//! What Cluster API and OpenShift say of a GCP machine in the same words.

use cloudup_api::*;

use crate::field::Field;

/// Reads the fields that both systems share into the group and its `gce` options.
pub fn machine(source: &Field, group: &mut GroupSpec) {
    let spot = [("Standard", ProvisioningModel::Standard), ("Spot", ProvisioningModel::Spot)];
    group.gcp_provisioning_model = source.at("provisioningModel").choice(&spot);
    let is_spot = group.gcp_provisioning_model == Some(ProvisioningModel::Spot);
    let gce = group.gce.get_or_insert_default();
    gce.preemptible = source.at("preemptible").flag() == Some(true) && !is_spot;
    // Left unset, it is MIGRATE wherever the machine can migrate, as in both systems.
    let maintenance = source.at("onHostMaintenance").parse();
    gce.on_host_maintenance = maintenance.filter(|it| *it == HostMaintenance::Terminate);
    gce.min_cpu_platform = source.at("minCpuPlatform").text();
    gce.shielded_vm = shielded(&source.at("shieldedInstanceConfig"));
    gce.confidential_compute = source
        .at("confidentialCompute")
        .choice(&[
            ("Disabled", None),
            ("Enabled", Some(ConfidentialType::Sev)),
            ("AMDEncryptedVirtualization", Some(ConfidentialType::Sev)),
            ("AMDEncryptedVirtualizationNestedPaging", Some(ConfidentialType::SevSnp)),
            ("IntelTrustedDomainExtensions", Some(ConfidentialType::Tdx)),
        ])
        .flatten();
    gce.reservation_affinity = source.at("reservationAffinity").present(|it| ReservationAffinity {
        consume_reservation_type: it.at("consumeReservationType").parse(),
        key: it.at("key").text(),
        values: it.at("values").texts(),
    });
    gce.resource_manager_tags = resource_tags(&source.at("resourceManagerTags"));
}

fn shielded(source: &Field) -> Option<ShieldedVm> {
    let options = ShieldedVm {
        secure_boot: source.at("secureBoot").enabled(),
        vtpm: source.at("virtualizedTrustedPlatformModule").enabled(),
        integrity_monitoring: source.at("integrityMonitoring").enabled(),
    };
    Some(options).filter(|options| *options != ShieldedVm::default())
}

pub fn resource_tags(list: &Field) -> Vec<ResourceManagerTag> {
    let tag = |tag: &Field| ResourceManagerTag {
        parent_id: tag.at("parentID").required(),
        key: tag.at("key").required(),
        value: tag.at("value").required(),
    };
    list.items().iter().map(tag).collect()
}

/// A GPU's type may be a whole path.
pub fn accelerators(list: &Field) -> Vec<Accelerator> {
    let accelerator = |gpu: &Field| Accelerator {
        accelerator_type: last_part(&gpu.at("type").required()),
        accelerator_count: gpu.at("count").number().unwrap_or(1),
    };
    list.items().iter().map(accelerator).collect()
}

fn last_part(path: &str) -> String {
    path.rsplit('/').next().unwrap_or_default().to_owned()
}

pub fn service_account(source: &Field) -> GceServiceAccount {
    GceServiceAccount {
        email: source.at("email").text_or("default"),
        scopes: source.at("scopes").texts(),
    }
}

pub fn metadata(list: &Field) -> StringMap {
    let entry = |item: &Field| {
        let key = item.at("key").required();
        if key == "user-data" {
            item.dropped("cloudup writes its own user data, and this one may hold secrets");
            return None;
        }
        Some((key, item.at("value").verbatim()))
    };
    list.items().iter().filter_map(entry).collect()
}

/// The zones that a region most likely has. Only the cloud knows for sure.
pub fn usual_zones(region: &str) -> Vec<String> {
    let letters = if ["us-east1", "europe-west1"].contains(&region) { "bcd" } else { "abc" };
    letters.chars().map(|letter| format!("{region}-{letter}")).collect()
}
