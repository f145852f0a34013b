//! Cluster API's provider for GCP.

use cloudup_api::*;

use super::Site;
use crate::{NoteKind, draft::Draft, field::Field, gcp, input::Object};

pub fn cluster<'a>(object: &'a Object, cluster: &mut Draft<ClusterSpec>) -> Site<'a> {
    let source = object.at("spec");
    let (region, network) = (source.at("region").required(), source.at("network"));
    cluster.trace("cidr", &network.at("subnets"));
    let spec = &mut cluster.spec;
    spec.cloud_provider = Some(Cloud::Gce);
    spec.project = Some(source.at("project").required());
    spec.cloud_labels = labels(&source.at("additionalLabels"));
    spec.network_id = network.at("hostProject").text().map(|host| {
        format!("{host}/{}", network.at("name").text().as_deref().unwrap_or("default"))
    });
    let is_shared = spec.network_id.is_some();
    if !is_shared {
        network
            .at("name")
            .dropped("cloudup makes a network of its own; set `networkID` to use this one");
    }
    let subnet = |source: &Field| SubnetSpec {
        name: source.at("name").required(),
        r#type: Some(SubnetType::Private),
        region: source.at("region").text_or(&region),
        cidr: source.at("cidrBlock").cidr(),
        id: source.at("name").text().filter(|_| is_shared),
        secondary_ranges: (source.at("secondaryCidrBlocks").entries().into_iter())
            .filter_map(|(name, range)| Some((name.to_owned(), range.cidr()?)))
            .filter(|_| !is_shared)
            .collect(),
        ..Default::default()
    };
    spec.subnets = network.at("subnets").items().iter().map(subnet).collect();
    if spec.subnets.is_empty() {
        let (r#type, region) = (Some(SubnetType::Private), Some(region.clone()));
        spec.subnets.push(SubnetSpec { name: "main".into(), r#type, region, ..Default::default() });
    }
    let faces = [
        ("External", LoadBalancerType::Public),
        ("InternalExternal", LoadBalancerType::Public),
        ("Internal", LoadBalancerType::Internal),
    ];
    let r#type = source.at("loadBalancer.loadBalancerType").choice(&faces);
    spec.api.load_balancer = Some(LoadBalancerSpec { r#type });
    let local = spec.subnets.iter().find(|subnet| subnet.region.as_ref() == Some(&region));
    Site {
        zones: zones(object, &region),
        subnets: spec.subnets.iter().map(|subnet| subnet.name.clone()).collect(),
        node_subnet: local.map(|subnet| subnet.name.clone()),
        control_plane_subnet: None,
        source: Some(source),
    }
}

fn zones(object: &Object, region: &str) -> Vec<String> {
    let mut zones = object.at("spec.failureDomains").texts();
    if zones.is_empty() {
        zones = super::found_zones(object);
    }
    if zones.is_empty() {
        zones = gcp::usual_zones(region);
        let guess = format!("the cluster names no zones, so {} are assumed", zones.join(", "));
        object.at("spec.region").to_do(guess);
    }
    zones.sort();
    zones
}

fn labels(source: &Field) -> StringMap {
    source.map().iter().map(|(key, value)| (key.to_lowercase(), value.to_lowercase())).collect()
}

pub fn machine(source: &Field, site: &Site, group: &mut GroupSpec) {
    group.machine_type = Some(source.at("instanceType").required());
    group.image = source.at("image").text().or_else(|| source.at("imageFamily").text());
    if group.image.is_none() {
        source
            .at("image")
            .to_do("Cluster API's default image is Ubuntu 18.04, so cloudup's default is used");
    }
    group.root_volume_size = source.at("rootDeviceSize").number().or(Some(30));
    group.root_volume_type = source.at("rootDeviceType").text_or("pd-standard");
    group.subnets = site.subnet(&source.at("subnet"), group.role);
    group.associate_public_ip = source.at("publicIP").flag().or(Some(false));
    group.cloud_labels = labels(&source.at("additionalLabels"));
    group.guest_accelerators = gcp::accelerators(&source.at("guestAccelerators"));
    if group.zones.is_empty() {
        // A GPU's path names its zone.
        let paths = source
            .at("guestAccelerators")
            .items()
            .into_iter()
            .filter_map(|it| it.at("type").text());
        group.zones.extend(
            paths.filter_map(|it| Some(it.split_once("zones/")?.1.split('/').next()?.to_owned())),
        );
    }
    if group.zones.is_empty() {
        source.to_do("nothing names a zone; add `zones` to the group");
    }
    group.gce = Some(options(source));
    gcp::machine(source, group);
    let gce = group.gce.get_or_insert_default();
    disks(source, gce);
    let inherited =
        site.source.iter().flat_map(|it| gcp::resource_tags(&it.at("resourceManagerTags")));
    for tag in inherited {
        if !gce
            .resource_manager_tags
            .iter()
            .any(|own| (&own.parent_id, &own.key) == (&tag.parent_id, &tag.key))
        {
            gce.resource_manager_tags.push(tag);
        }
    }
}

fn options(source: &Field) -> GceOptions {
    let alias = |range: &Field| AliasIpRange {
        ip_cidr_range: range.at("ipCidrRange").required(),
        subnetwork_range_name: range.at("subnetworkRangeName").text(),
    };
    GceOptions {
        can_ip_forward: source.at("ipForwarding").enabled().or(Some(true)),
        nic_type: source.at("nicType").text(),
        alias_ip_ranges: source.at("aliasIPRanges").items().iter().map(alias).collect(),
        network_tags: source.at("additionalNetworkTags").texts(),
        metadata: gcp::metadata(&source.at("additionalMetadata")),
        service_account: Some(gcp::service_account(&source.at("serviceAccounts"))),
        ..Default::default()
    }
}

fn disks(source: &Field, gce: &mut GceOptions) {
    gce.boot_disk.encryption_key =
        source.at("rootDiskEncryptionKey").present(|key| disk_key(key, "ROOT"));
    for (number, disk) in (1..).zip(source.at("additionalDisks").items()) {
        let r#type = disk.at("deviceType").text_or("pd-standard");
        if r#type.as_deref() == Some("local-ssd") {
            disk.at("size").skip();
            gce.local_ssds.get_or_insert_default().count += 1;
            continue;
        }
        gce.disks.push(GceDisk {
            name: format!("disk-{number}"),
            size: disk.at("size").number().unwrap_or(30),
            r#type,
            encryption_key: disk
                .at("encryptionKey")
                .present(|key| disk_key(key, &number.to_string())),
            ..Default::default()
        });
    }
    let mut keys = gce
        .disks
        .iter()
        .map(|disk| &disk.encryption_key)
        .chain([&gce.boot_disk.encryption_key])
        .flatten();
    if keys.any(|key| key.raw_key_env.is_some() || key.rsa_encrypted_key_env.is_some()) {
        gce.mode = GceMode::Standalone;
    }
}

/// A supplied key is never read: the manifest names a variable for it.
fn disk_key(source: &Field, disk: &str) -> GceDiskKey {
    source.at("keyType").skip();
    let variable = |key: &Field| {
        let owner = source
            .object
            .name()
            .to_uppercase()
            .replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        let name = format!("DISK_KEY_{owner}_{disk}");
        key.note(NoteKind::Change, format!("put this key in the environment variable {name}"));
        name
    };
    GceDiskKey {
        kms_key_name: source.at("managedKey.kmsKeyName").text(),
        kms_key_service_account: source.at("kmsKeyServiceAccount").text(),
        raw_key_env: source.at("suppliedKey.rawKey").present(variable),
        rsa_encrypted_key_env: source.at("suppliedKey.rsaEncryptedKey").present(variable),
    }
}
