//! The controller, the disk driver and the StorageClass of the control plane's cloud.
//!
//! Kubelets give their own provider id and zone, so no Node waits for a controller. With several
//! clouds, no controller may delete the Nodes that it does not know.

use cloudup_api::{Cloud, Config, PodNetwork};
use cloudup_engine::Graph;
use serde_json::{Value, json};

use super::{Addon, charts, controller_settings, on_control_plane, stop_before_starting};
use crate::{
    Context,
    bootstrap::{Access, kubeadm, labels, network},
};

const LINODE_SECRET: &str = "linode";
const AZURE_SECRET: &str = "azure-cloud-provider";

pub(super) fn integration(context: &Context<'_>, access: &Access, graph: &mut Graph) -> Vec<Addon> {
    let config = context.config;
    match config.cloud {
        Cloud::Gce => gce(config, access),
        Cloud::Azure => azure(config, access),
        Cloud::Linode if network::spans_clouds(config) => {
            graph.warn("Linode's controller would delete the other clouds' Nodes, so this cluster gets no LoadBalancer Services or volumes");
            Vec::new()
        }
        Cloud::Linode => linode(config, access),
    }
}

fn gce(config: &Config, access: &Access) -> Vec<Addon> {
    let image = |path: &str| format!("{}/{path}", kubeadm::registry(config));
    let (routes, ranges) = (config.pod_network == PodNetwork::Kubenet, network::is_routed(config));
    let controllers = [
        ("service", true),
        ("cloud-node-lifecycle", !network::spans_clouds(config)),
        ("route", routes),
        ("nodeipam", ranges),
    ];
    let controllers: Vec<_> = controllers.iter().filter(|it| it.1).map(|it| it.0).collect();
    let allocator =
        if config.pod_network == PodNetwork::Gce { "CloudAllocator" } else { "RangeAllocator" };
    let controller = image(&charts::gce_controller_image(config.kubernetes_version.minor));
    let mut values = on_control_plane(json!({"image": controller}));
    let mut settings = controller_settings(access);
    let mut take = |key: &str| settings.as_object_mut().and_then(|settings| settings.remove(key));
    let (cluster_name, disk_labels) = (take("cluster-name"), take("disk-labels"));
    values["settings"] = settings;
    values["flags"] = json!({
        "cluster-name": cluster_name,
        "cluster-cidr": config.pod_cidr,
        "controllers": controllers.join(","),
        "configure-cloud-routes": routes,
        "allocate-node-cidrs": ranges,
        "cidr-allocator-type": allocator,
    });
    let mut addons = vec![Addon::own(
        "gcp-cloud-controller",
        include_str!("templates/gce-controller.yaml"),
        values,
    )];

    let driver = &config.spec.cloud_config.gcp_pd_csi_driver;
    if driver.enabled != Some(false) {
        let mut values = on_control_plane(json!({"diskLabels": disk_labels}));
        values["images"] =
            charts::GCE_DISK_IMAGES.into_iter().map(|(name, path)| (name, image(path))).collect();
        values["nodes"] = json!({labels::CLOUD: "gce"});
        addons.push(Addon::own(
            "gcp-disk-driver",
            include_str!("templates/gce-disks.yaml"),
            values,
        ));
        let classes = json!({"balanced-csi": {"type": "pd-balanced"}, "ssd-csi": {"type": "pd-ssd"}, "standard-csi": {"type": "pd-standard"}});
        let default = driver.default_storage_class_name.as_deref().unwrap_or("balanced-csi");
        addons.extend(storage_classes(config, "pd.csi.storage.gke.io", classes, default));
    }
    addons
}

fn azure(config: &Config, access: &Access) -> Vec<Addon> {
    let mut settings = controller_settings(access);
    settings["vmType"] = "vmss".into();
    settings["loadBalancerSku"] = "standard".into();
    // The control plane's machines are in no scale set.
    settings["disableAvailabilitySetNodes"] = false.into();
    settings["useManagedIdentityExtension"] = true.into();
    settings["useInstanceMetadata"] = true.into();
    // The chart always runs the part that deletes Nodes. It spares those with a label that the
    // other clouds' kubelets register with.
    let mut manager = on_control_plane(json!({
        "cloudConfig": "",
        "cloudConfigSecretName": AZURE_SECRET,
        // Without this, the Secret is never read.
        "enableDynamicReloading": "true",
        "allocateNodeCidrs": "false",
        "configureCloudRoutes": "false",
        "clusterCIDR": config.pod_cidr,
        "updateStrategy": stop_before_starting(),
    }));
    if let Some(tag) = charts::azure_controller_tag(config.kubernetes_version.minor) {
        manager["imageTag"] = tag.into();
    }
    let controller = json!({
        "infra": {"clusterName": config.name.replace('.', "-")},
        "cloudNodeManager": {"enabled": false},
        "cloudControllerManager": manager,
    });
    let disks = json!({
        "controller": on_control_plane(json!({"hostNetwork": true, "replicas": 1})),
        "linux": {"hostNetwork": true, "nodeSelector": {labels::CLOUD: "azure"}},
        "windows": {"enabled": false},
    });
    // The tag is what lets `delete cluster` find the volumes in a shared resource group.
    let class = |sku| json!({"skuName": sku, "tags": settings["tags"]});
    let secret = json!({"name": AZURE_SECRET, "settings": settings});
    let mut addons = vec![
        Addon::own("azure-settings", include_str!("templates/azure-settings.yaml"), secret),
        Addon::upstream(charts::AZURE_CONTROLLER, controller),
        Addon::upstream(charts::AZURE_DISKS, disks),
    ];
    let classes = json!({"managed-csi": class("StandardSSD_LRS"), "managed-csi-premium": class("Premium_LRS")});
    addons.extend(storage_classes(config, "disk.csi.azure.com", classes, "managed-csi"));
    addons
}

/// Linode has no machine identities, and the user's own token is never copied.
fn linode(config: &Config, access: &Access) -> Vec<Addon> {
    let secret = json!({"name": LINODE_SECRET, "apiTokenRef": "token", "regionRef": "region"});
    let settings = controller_settings(access);
    // `delete cluster` knows their balancers and volumes by this tag.
    let tags = json!([settings["tag"]]);
    let controller = on_control_plane(json!({
        "secretRef": secret,
        "vpcNames": settings["vpcNames"],
        "subnetNames": settings["subnetNames"],
        "nodeBalancerTags": tags,
        // Its node controller would keep rewriting the addresses that the kubelets report.
        "extraArgs": ["--controllers=service,cloud-node-lifecycle"],
    }));
    // There the token stays off the workers, and the driver reaches the metadata service.
    let provisioner = on_control_plane(json!({"hostNetwork": true}));
    let mut disks = json!({"secretRef": secret, "volumeTags": tags, "controller": provisioner});
    if config.spec.cloud_config.manage_storage_classes == Some(false) {
        disks["defaultStorageClass"] = "".into();
    }
    let addons = [
        Addon::upstream(charts::LINODE_CONTROLLER, controller),
        Addon::upstream(charts::LINODE_DISKS, disks),
    ];
    addons.into_iter().map(|addon| Addon { needs_secret: Some(LINODE_SECRET), ..addon }).collect()
}

fn storage_classes(config: &Config, driver: &str, classes: Value, default: &str) -> Option<Addon> {
    let values = json!({"driver": driver, "classes": classes, "default": default});
    let is_wanted = config.spec.cloud_config.manage_storage_classes != Some(false);
    is_wanted.then(|| {
        Addon::own("storage-classes", include_str!("templates/storage-classes.yaml"), values)
    })
}
