//! The three kinds. A Cluster's or a group's spec is the manifest's, plus `operator`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, Resource, ResourceExt, runtime::reflector::ObjectRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const API_GROUP: &str = "cloudup.dev";
pub const GROUP_LABEL: &str = "cloudup.dev/instance-group";

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "cloudup.dev", version = "v1alpha1", kind = "Cluster", namespaced)]
#[kube(status = "ClusterStatus", category = "cloudup", shortname = "cuc")]
#[kube(
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type=='Ready')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type=='Ready')].reason"}"#
)]
#[kube(printcolumn = r#"{"name":"Machines","type":"integer","jsonPath":".status.machines"}"#)]
#[kube(printcolumn = r#"{"name":"Version","type":"string","jsonPath":".spec.kubernetesVersion"}"#)]
#[kube(printcolumn = r#"{"name":"Plan","type":"string","jsonPath":".status.plan.digest"}"#)]
pub struct ClusterSpec {
    pub operator: ClusterControls,
    #[serde(flatten)]
    pub manifest: Map<String, Value>,
}

/// What the command line says with flags and variables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterControls {
    /// A Secret in this namespace that holds the clouds' credentials, by their variables' names.
    pub credentials_secret: String,
    /// OpenSSH public keys to put on the machines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ssh_public_keys: Vec<String>,
    /// Leave the cluster alone: no change, no roll and no deletion.
    #[serde(default)]
    pub paused: bool,
    /// Run a plan only once `approvedPlan` is its digest.
    #[serde(default)]
    pub manual_approval: bool,
    /// The `status.plan.digest` that may run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_plan: Option<String>,
    /// Allow held steps: deleting removed groups, and disks that hold data.
    #[serde(default)]
    pub prune: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterStatus {
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
    pub machines: usize,
    pub ready_machines: usize,
    /// What is still to be done, if anything is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanStatus>,
    /// The digest of the manifests whose approved plan included a roll that has not yet ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_roll: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PlanStatus {
    pub digest: String,
    pub summary: String,
    /// Each change, with the old and new value of its fields.
    pub changes: Vec<String>,
}

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "cloudup.dev", version = "v1alpha1", kind = "InstanceGroup", namespaced)]
#[kube(status = "GroupStatus", category = "cloudup", shortname = "cuig")]
#[kube(scale(spec_replicas_path = ".spec.replicas", status_replicas_path = ".status.replicas"))]
#[kube(
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type=='Ready')].reason"}"#
)]
#[kube(printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.machineType"}"#)]
#[kube(printcolumn = r#"{"name":"Machines","type":"integer","jsonPath":".status.replicas"}"#)]
#[kube(printcolumn = r#"{"name":"Ready","type":"integer","jsonPath":".status.readyReplicas"}"#)]
#[kube(printcolumn = r#"{"name":"Latest","type":"integer","jsonPath":".status.latestReplicas"}"#)]
pub struct GroupSpec {
    /// A fixed size, over `minSize` and `maxSize`. `kubectl scale` sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<GroupControls>,
    #[serde(flatten)]
    pub manifest: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupControls {
    /// Where the group's `userData` is kept. Changing it rolls the machines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap_secret: Option<SecretKey>,
}

/// One key of a Secret in this namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKey {
    pub name: String,
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupStatus {
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
    pub replicas: usize,
    pub ready_replicas: usize,
    pub latest_replicas: usize,
}

/// A cloud machine. The operator makes these; deleting one drains and replaces the machine.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "cloudup.dev", version = "v1alpha1", kind = "Machine", namespaced)]
#[kube(status = "MachineStatus", category = "cloudup")]
#[kube(printcolumn = r#"{"name":"Zone","type":"string","jsonPath":".status.zone"}"#)]
#[kube(printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.provisioningState"}"#)]
#[kube(printcolumn = r#"{"name":"Ready","type":"boolean","jsonPath":".status.ready"}"#)]
#[kube(printcolumn = r#"{"name":"Latest","type":"boolean","jsonPath":".status.latestModel"}"#)]
#[kube(printcolumn = r#"{"name":"Version","type":"string","jsonPath":".status.version"}"#)]
#[serde(rename_all = "camelCase")]
pub struct MachineSpec {
    /// The name in the cloud, which is also its Node's.
    pub machine_name: String,
    /// Differs between two machines that had the same name.
    pub machine_id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineStatus {
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
    #[serde(rename = "providerID")]
    pub provider_id: String,
    pub zone: String,
    pub provisioning_state: String,
    /// The Kubernetes version, once it is known.
    pub version: String,
    pub ready: bool,
    /// The `LatestModel` condition says why not.
    pub latest_model: bool,
}

impl InstanceGroup {
    /// Object names are unique in a namespace, so `nodes.prod.example` also names the group `nodes`.
    pub fn group_name(&self) -> String {
        let name = self.name_any();
        let suffix = cluster_of(self).map(|cluster| format!(".{}", cluster.name));
        suffix.and_then(|suffix| name.strip_suffix(&suffix).map(str::to_owned)).unwrap_or(name)
    }

    pub fn bootstrap_secret(&self) -> Option<&SecretKey> {
        self.spec.operator.as_ref()?.bootstrap_secret.as_ref()
    }
}

/// The Cluster that a group or a machine names in its label.
pub fn cluster_of(object: &impl Resource) -> Option<ObjectRef<Cluster>> {
    let name = object.labels().get(cloudup_api::CLUSTER_LABEL)?;
    Some(ObjectRef::new(name).within(&object.namespace()?))
}

pub fn is_deleting(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

pub fn generation(object: &impl Resource) -> i64 {
    object.meta().generation.unwrap_or_default()
}
