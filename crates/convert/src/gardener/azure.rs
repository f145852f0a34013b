//! A Gardener worker on Azure.

use cloudup_api::*;

use crate::field::Field;

pub fn machine(worker: &Field, group: &mut GroupSpec) {
    let config = worker.at("providerConfig");
    let data_disk = |volume: &Field| {
        volume.at("name").dropped("Azure names a scale set's disks");
        AzureDataDisk {
            size: super::size(volume),
            r#type: volume.at("type").text(),
            ..Default::default()
        }
    };
    config.at("dataVolumes").dropped("data disks start blank; they cannot be filled from an image");
    let enabled = config.at("diagnosticsProfile.enabled").flag() == Some(true);
    let storage = enabled.then(|| config.at("diagnosticsProfile.storageURI").text()).flatten();
    let caching = config.at("volume.caching").parse().or(Some(Caching::None));
    group.azure = Some(AzureOptions {
        os_disk: AzureOsDisk { caching, ..Default::default() },
        data_disks: worker.at("dataVolumes").items().iter().map(data_disk).collect(),
        boot_diagnostics: match (enabled, &storage) {
            (false, _) => BootDiagnostics::Disabled,
            (true, None) => BootDiagnostics::Managed,
            (true, Some(_)) => BootDiagnostics::UserManaged,
        },
        boot_diagnostics_storage_uri: storage,
        capacity_reservation_group_id: config
            .at("capacityReservation.capacityReservationGroupID")
            .text(),
        ..Default::default()
    });
}
