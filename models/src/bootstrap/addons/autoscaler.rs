//! cluster-autoscaler, which resizes groups with the control plane's own cloud identity.

use cloudup_api::{Cloud, Config};
use cloudup_engine::Graph;
use itertools::Itertools;
use serde_json::json;

use super::{Addon, charts, controller_settings, on_control_plane};
use crate::{
    bootstrap::{Access, kubeadm},
    pools::autoscaler::{chart_values, is_autoscaled},
};

pub(super) fn addon(config: &Config, access: &Access, graph: &mut Graph) -> Option<Addon> {
    if !config.spec.cluster_autoscaler.enabled {
        return None;
    }
    let groups = config.groups.iter().filter(|group| is_autoscaled(group));
    let beyond = groups.filter(|group| access.scalable.iter().all(|it| it.group != group.name));
    let beyond = beyond.map(|group| &group.name).join(", ");
    if !beyond.is_empty() {
        graph.warn(format!(
            "cluster-autoscaler cannot resize {beyond}: it works only on zonal managed groups and \
             scale sets in the control plane's cloud"
        ));
    }
    let mut values = chart_values(config, &access.scalable)?;
    values.as_object_mut()?.append(on_control_plane().as_object_mut()?);
    // Each release simulates the scheduler of one minor version of Kubernetes.
    values["image"] = json!({
        "repository": format!("{}/autoscaling/cluster-autoscaler", kubeadm::registry(config)),
        "tag": format!("v1.{}.0", config.kubernetes_version.minor),
    });
    // Only the host's own network reaches the metadata service.
    values["hostNetwork"] = true.into();
    values["dnsPolicy"] = "Default".into();
    if config.cloud == Cloud::Azure {
        let settings = controller_settings(access);
        values["azureVMType"] = "vmss".into();
        values["azureUseManagedIdentityExtension"] = true.into();
        values["azureSubscriptionID"] = settings["subscriptionId"].clone();
        values["azureResourceGroup"] = settings["resourceGroup"].clone();
        if let Some(identity) = settings.get("userAssignedIdentityID") {
            values["azureUserAssignedIdentityID"] = identity.clone();
        }
    } else {
        // The chart's default names a file that no machine has. Without one, the project is the machine's.
        values["extraArgs"]["cloud-config"] = "".into();
    }
    Some(Addon::upstream(charts::AUTOSCALER, values))
}
