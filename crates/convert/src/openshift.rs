//! OpenShift's MachineSets and Machines on GCP. They never describe a cluster.

use cloudup_api::*;

use crate::{
    draft::{Draft, Drafts},
    field::Field,
    gcp,
    input::{Input, Object},
    kubernetes,
};

const GROUP: &str = "openshift.io";
const ROLE_LABEL: &str = "machine.openshift.io/cluster-api-machine-role";

pub fn convert(input: &Input, drafts: &mut Drafts) {
    let autoscalers = input.all(GROUP, "MachineAutoscaler").into_iter();
    let autoscalers: Vec<_> = autoscalers
        .filter_map(|it| Some((input.require(&it.at("spec.scaleTargetRef"))?, it)))
        .collect();
    for set in input.all(GROUP, "MachineSet") {
        let mut group =
            group(set, &set.at("spec.template.metadata"), &set.at("spec.template.spec"));
        set.at("spec.selector").skip();
        group.bounds(&set.at("spec.replicas"), &set.at("spec.replicas"));
        let autoscaler = autoscalers.iter().find(|(target, _)| std::ptr::eq(*target, set));
        if let Some((_, autoscaler)) = autoscaler {
            group.bounds(&autoscaler.at("spec.minReplicas"), &autoscaler.at("spec.maxReplicas"));
            autoscaler.at("spec").to_do("set `clusterAutoscaler.enabled: true` in the Cluster");
        }
        group.spec.cluster_autoscaler.capacity = capacity(&set.at("metadata.annotations"));
        drafts.group(&set.at("metadata.name"), Cloud::Gce, group);
    }
    for machine in input.all(GROUP, "Machine") {
        let owners = machine.at("metadata.ownerReferences").items();
        if owners.iter().any(|owner| input.follow(owner).is_ok()) {
            machine.leave_out("is described by its owner");
            continue;
        }
        let mut group = group(machine, &machine.at("metadata"), &machine.at("spec"));
        group.spec.gce.get_or_insert_default().mode = GceMode::Standalone;
        drafts.group(&machine.at("metadata.name"), Cloud::Gce, group);
    }
}

fn group(object: &Object, metadata: &Field, machine: &Field) -> Draft<GroupSpec> {
    let source = machine.at("providerSpec.value");
    if source
        .at("kind")
        .text()
        .is_none_or(|kind| !kind.eq_ignore_ascii_case("GCPMachineProviderSpec"))
    {
        source
            .at("kind")
            .refuse("this is not a GCPMachineProviderSpec", "convert only machines on GCP");
        return Draft::new(object.name(), &source, GroupSpec::default());
    }
    let is_master = metadata.at("labels").key(ROLE_LABEL).text().as_deref() == Some("master");
    let mut group = GroupSpec {
        role: Some(if is_master { Role::ControlPlane } else { Role::Node }),
        min_size: Some(1),
        max_size: Some(1),
        machine_type: source.at("machineType").text_or("n1-standard-4"),
        zones: vec![source.at("zone").required()],
        guest_accelerators: gcp::accelerators(&source.at("gpus")),
        cloud_labels: source.at("labels").map(),
        node_labels: machine.at("metadata.labels").map(),
        node_annotations: machine.at("metadata.annotations").map(),
        taints: kubernetes::taints(&machine.at("taints")),
        gce: Some(options(&source)),
        ..Default::default()
    };
    gcp::machine(&source, &mut group);
    let project = source.at("projectID").text();
    disks(&source.at("disks"), project.as_deref(), &mut group);
    interfaces(&source, project.as_deref(), &mut group);
    source.at("userDataSecret").dropped("cloudup writes its own user data");
    source.at("credentialsSecret").dropped("cloudup uses your own Google login");
    Draft::new(object.at("metadata.name").required(), &object.at("metadata.name"), group)
}

fn options(source: &Field) -> GceOptions {
    let deletion_protection = source.at("deletionProtection").flag() == Some(true);
    GceOptions {
        mode: if deletion_protection { GceMode::Standalone } else { GceMode::Zonal },
        deletion_protection,
        can_ip_forward: source.at("canIPForward").flag().or(Some(false)),
        automatic_restart: source.at("restartPolicy").choice(&[("Always", true), ("Never", false)]),
        network_tags: source.at("tags").texts(),
        target_pools: source.at("targetPools").texts(),
        metadata: gcp::metadata(&source.at("gcpMetadata")),
        service_account: source.at("serviceAccounts").items().first().map(gcp::service_account),
        ..Default::default()
    }
}

fn disks(list: &Field, project: Option<&str>, group: &mut GroupSpec) {
    group.root_volume_size = Some(128);
    let gce = group.gce.get_or_insert_default();
    for (index, source) in list.items().iter().enumerate() {
        let image = source.at("image").text().map(|image| match project {
            Some(project) if !image.contains('/') => format!("{project}/{image}"),
            _ => image,
        });
        let disk = GceDisk {
            name: format!("disk-{index}"),
            size: source.at("sizeGb").number().unwrap_or(128),
            r#type: source.at("type").text_or("pd-standard"),
            image,
            auto_delete: source.at("autoDelete").flag().or(Some(false)),
            labels: source.at("labels").map(),
            encryption_key: source.at("encryptionKey").present(|key| disk_key(key, project)),
            ..Default::default()
        };
        if source.at("boot").flag() != Some(true) {
            gce.disks.push(disk);
            continue;
        }
        let GceDisk { size, r#type, image, auto_delete, labels, encryption_key, .. } = disk;
        gce.boot_disk = GceBootDisk { auto_delete, labels, encryption_key, storage_pool: None };
        (group.root_volume_size, group.root_volume_type, group.image) = (Some(size), r#type, image);
        source.at("image").to_do(
            "OpenShift's images boot with Ignition, and cloudup needs cloud-init; remove `image` to get Ubuntu",
        );
    }
}

fn disk_key(source: &Field, project: Option<&str>) -> GceDiskKey {
    let path = |key: &Field| {
        let own = key.at("projectID");
        let project = own.text().or(project.map(Into::into)).unwrap_or_else(|| own.required());
        let [location, ring, name] =
            ["location", "keyRing", "name"].map(|it| key.at(it).required());
        format!("projects/{project}/locations/{location}/keyRings/{ring}/cryptoKeys/{name}")
    };
    GceDiskKey {
        kms_key_name: source.at("kmsKey").present(path),
        kms_key_service_account: source.at("kmsKeyServiceAccount").text(),
        ..Default::default()
    }
}

/// The first interface is the group's subnet, which only the Cluster can describe.
fn interfaces(source: &Field, project: Option<&str>, group: &mut GroupSpec) {
    let interface = |source: &Field| GceInterface {
        network: source.at("network").required(),
        subnetwork: source.at("subnetwork").required(),
        project: source.at("projectID").text(),
        public_ip: source.at("publicIP").flag() == Some(true),
        ..Default::default()
    };
    let mut all = source.at("networkInterfaces").items().into_iter().map(|it| interface(&it));
    let first = all.next().unwrap_or_default();
    group.associate_public_ip = Some(first.public_ip);
    group.gce.get_or_insert_default().additional_network_interfaces = all.collect();
    let host = first.project.map(|host| format!("{host}/")).unwrap_or_default();
    source.at("networkInterfaces").to_do(format!(
        "for the same network, give the Cluster the project {}, `networkID: {host}{}` and a subnet with `id: {}` in {}",
        project.unwrap_or("that holds it"),
        first.network,
        first.subnetwork,
        source.at("region").required(),
    ));
}

fn capacity(annotations: &Field) -> StringMap {
    let resources =
        [("vCPU", "cpu", ""), ("memoryMb", "memory", "Mi"), ("GPU", "nvidia.com/gpu", "")];
    let amount = |(annotation, resource, unit): (&str, &str, &str)| {
        let count: u32 = annotations.key(&format!("machine.openshift.io/{annotation}")).number()?;
        (count > 0).then(|| (resource.to_owned(), format!("{count}{unit}")))
    };
    resources.into_iter().filter_map(amount).collect()
}
