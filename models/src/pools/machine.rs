//! A running machine, described the same way on every cloud.

use std::net::IpAddr;

use cloudup_api::Cloud;
use cloudup_engine::Key;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    /// Also the name of its Node.
    pub name: String,
    pub group: String,
    pub cloud: Cloud,
    /// The region, on a cloud without zones.
    pub zone: String,
    /// As in its Node's `spec.providerID`.
    pub provider_id: String,
    pub machine_type: String,
    pub state: MachineState,
    pub internal_address: Option<IpAddr>,
    pub public_address: Option<IpAddr>,
    /// The roll hash that it was made with.
    pub roll_hash: Option<String>,
    /// The machine's own resource, or the group resource that runs it.
    #[serde(skip)]
    pub resource: Key,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum MachineState {
    Starting,
    Running,
    Stopped,
    Deleting,
    Failed,
}
