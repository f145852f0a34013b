//! Compares the machines that the clouds have with what Kubernetes knows of them.

mod assess;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ConfigMap, Node, Pod},
};
use kube::{Api, Client, api::ListParams};
use serde::Serialize;

pub use assess::{assess, is_ready, provider_id, unready_reason};

use crate::{client::list_where, list_all, objects};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    ControlPlane,
    #[serde(rename = "apiserver")]
    ApiServer,
    Node,
    Bastion,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ControlPlane => "control-plane",
            Self::ApiServer => "apiserver",
            Self::Node => "node",
            Self::Bastion => "bastion",
        }
    }
}

/// An instance group, as its manifest and its cloud describe it.
#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub role: Role,
    /// How many machines it should have now.
    pub size: usize,
    pub machines: Vec<Machine>,
    /// Why the cloud could not make machines, in its own words.
    pub errors: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub name: String,
    pub provider_id: String,
    /// Why it cannot have joined, where that is known.
    pub problem: Option<String>,
}

/// What Kubernetes reports.
#[derive(Debug, Default)]
pub struct Observed {
    pub nodes: Vec<Node>,
    pub pods: Vec<Pod>,
    /// Those of `kube-system`.
    pub leases: Vec<Lease>,
    /// Helm's errors, by add-on.
    pub failed_addons: BTreeMap<String, String>,
}

/// `failures` and `nodes` have the form that kops prints.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    pub failures: Vec<Failure>,
    pub nodes: Vec<NodeStatus>,
    pub warnings: Vec<String>,
    pub last_snapshot: Option<Timestamp>,
    /// When each certificate expires.
    pub certificates: BTreeMap<String, Timestamp>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub name: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_group: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct NodeStatus {
    pub name: String,
    pub zone: String,
    pub role: Role,
    pub hostname: String,
    /// `True`, `False` or `Unknown`, from the Node's `Ready` condition.
    pub status: String,
}

pub async fn observe(client: &Client) -> Result<Observed> {
    let (nodes, pods) = (Api::all(client.clone()), Api::all(client.clone()));
    let maps: Api<ConfigMap> = Api::namespaced(client.clone(), objects::NAMESPACE);
    let leases = Api::namespaced(client.clone(), objects::NAMESPACE);
    let (nodes, pods, leases, status) = tokio::try_join!(
        list_all(&nodes, ListParams::default()),
        list_where(&pods, ListParams::default().fields("status.phase!=Succeeded"), assess::matters),
        list_all(&leases, ListParams::default()),
        maps.get_opt(objects::STATUS),
    )?;
    Ok(Observed {
        nodes,
        pods,
        leases,
        failed_addons: status.and_then(|map| map.data).unwrap_or_default(),
    })
}
