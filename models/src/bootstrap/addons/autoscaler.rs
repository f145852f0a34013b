//! cluster-autoscaler, which resizes groups with the control plane's own cloud identity.

use cloudup_api::{Cloud, Config};
use cloudup_engine::Graph;
use itertools::Itertools;
use serde_json::json;

use super::{Addon, charts, controller_settings, on_control_plane, stop_before_starting};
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
    let mut values = on_control_plane(chart_values(config, &access.scalable)?);
    values["image"] = json!({
        "repository": format!("{}/autoscaling/cluster-autoscaler", kubeadm::registry(config)),
        "tag": charts::autoscaler_tag(config.kubernetes_version.minor),
    });
    // Only the host's own network reaches the metadata service.
    values["hostNetwork"] = true.into();
    values["dnsPolicy"] = "Default".into();
    values["updateStrategy"] = stop_before_starting();
    if config.cloud == Cloud::Azure {
        let settings = controller_settings(access);
        values["azureVMType"] = "vmss".into();
        values["azureUseManagedIdentityExtension"] = true.into();
        values["azureSubscriptionID"] = settings["subscriptionId"].clone();
        values["azureResourceGroup"] = settings["resourceGroup"].clone();
        values["azureUserAssignedIdentityID"] = settings["userAssignedIdentityID"].clone();
        values["extraEnv"] = json!({"ARM_CLOUD": settings["cloud"]});
    }
    Some(Addon::upstream(charts::AUTOSCALER, values))
}
