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
    /// The cloud's own id, which differs between two machines that had the same name.
    pub id: String,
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

impl Machine {
    /// Whether it is a resource of its own, and not one of a [`super::Fleet`].
    pub fn is_standalone(&self) -> bool {
        self.resource
            .name()
            .rsplit('/')
            .next()
            .is_some_and(|it| it.eq_ignore_ascii_case(&self.name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum MachineState {
    Starting,
    Running,
    Stopped,
    Deleting,
    Failed,
}
