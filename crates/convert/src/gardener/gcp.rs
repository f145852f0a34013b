//! A Gardener worker on GCP.

use cloudup_api::*;

use crate::field::Field;

pub fn machine(worker: &Field, group: &mut GroupSpec) {
    let config = worker.at("providerConfig");
    let key = config.at("volume.encryption").present(|key| GceDiskKey {
        kms_key_name: key.at("kmsKeyName").text(),
        kms_key_service_account: key.at("kmsKeyServiceAccount").text(),
        ..Default::default()
    });
    let boot = config.at("bootVolume");
    group.root_volume_iops = boot.at("provisionedIops").number();
    group.root_volume_throughput = boot.at("provisionedThroughput").number();
    group.guest_accelerators.extend(config.at("gpu").present(|gpu| Accelerator {
        accelerator_type: gpu.at("acceleratorType").required(),
        accelerator_count: gpu.at("count").number().unwrap_or_default(),
    }));
    let labels = group.node_labels.iter().map(|(key, value)| (as_label(key), as_label(value)));
    group.cloud_labels = labels.filter(|(key, _)| key.starts_with(char::is_lowercase)).collect();
    let mut gce = GceOptions {
        can_ip_forward: Some(true),
        min_cpu_platform: config.at("minCpuPlatform").text(),
        metadata: [("block-project-ssh-keys".into(), "TRUE".into())].into(),
        service_account: config.at("serviceAccount").present(crate::gcp::service_account),
        boot_disk: GceBootDisk {
            encryption_key: key.clone(),
            storage_pool: boot.at("storagePool").text(),
            ..Default::default()
        },
        ..Default::default()
    };
    let settings = config.at("dataVolumes").items();
    for volume in worker.at("dataVolumes").items().iter().take(MOST_DISKS) {
        let (name, r#type) = (volume.at("name").required(), volume.at("type").text());
        if r#type.as_deref() == Some("SCRATCH") {
            volume.at("size").skip();
            let local = gce.local_ssds.get_or_insert_default();
            local.count += 1;
            local.interface = config.at("volume.interface").parse().unwrap_or_default();
            continue;
        }
        let own =
            settings.iter().find(|it| it.node.and_then(|it| it.text_at("name")) == Some(&name));
        own.inspect(|own| own.at("name").skip());
        let setting = |name| own.map(|own| own.at(name));
        gce.disks.push(GceDisk {
            size: super::size(volume),
            r#type,
            iops: setting("provisionedIops").and_then(|it| it.number()),
            throughput: setting("provisionedThroughput").and_then(|it| it.number()),
            image: setting("sourceImage").and_then(|it| it.text()),
            storage_pool: setting("storagePool").and_then(|it| it.text()),
            encryption_key: key.clone(),
            name,
            ..Default::default()
        });
    }
    group.gce = Some(gce);
}

/// What one machine can attach, beside its boot disk.
const MOST_DISKS: usize = 127;

/// Gardener also puts a pool's node labels on its machines, rewritten to fit.
fn as_label(text: &str) -> String {
    let fit = |it: char| {
        if it.is_ascii_alphanumeric() || it == '-' { it.to_ascii_lowercase() } else { '_' }
    };
    text.chars().map(fit).take(63).collect()
}
