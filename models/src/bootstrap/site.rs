//! What a cloud's builder tells the bootstrap, and what it hands back.

use std::collections::BTreeMap;

use cloudup_engine::Text;

/// What only the builder knows about a machine or a template.
#[derive(Clone, Debug)]
pub struct Site {
    /// The name of a standalone machine, which is also its Node's.
    pub machine: Option<String>,
    /// The balancer, or without one the first member.
    pub api_address: Text,
    /// The fixed internal addresses of all members. Empty in another cloud than theirs.
    pub members: Vec<Text>,
    /// Where a member finds its data disk.
    pub data_device: Option<String>,
    pub join: Join,
}

/// How a worker gets its join token.
#[derive(Clone, Debug)]
pub enum Join {
    /// From `projects/P/secrets/S`, because anyone who can view a project can read its user data.
    SecretManager { secret: String },
    /// A short-lived token of its own, in its user data.
    PerMachine,
    /// The cluster's token, in user data that the cloud never gives back.
    Lasting,
}

/// The ways into a cluster, as outputs of the builders' tasks.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub api_address: Option<Text>,
    pub members: Vec<Member>,
    /// The public address of a bastion in the control plane's cloud.
    pub bastion: Option<Text>,
    pub joiners: Vec<Joiner>,
    /// What cluster-autoscaler may resize in the control plane's cloud.
    pub scalable: Vec<Scalable>,
    /// The cloud controller's configuration in the control plane's cloud, by its own keys.
    pub controller: BTreeMap<&'static str, Text>,
}

/// A machine that runs an API server, and so is given the cluster's keys.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub group: String,
    pub internal: Text,
    pub public: Option<Text>,
    /// The two ids change when the machine or the disk is made again.
    pub machine_id: Text,
    pub disk_id: Text,
}

/// A worker that joins with [`Join::PerMachine`].
#[derive(Clone, Debug)]
pub struct Joiner {
    pub name: String,
    pub group: String,
    pub machine_id: Text,
    pub public: Option<Text>,
}

/// A managed instance group or a scale set.
#[derive(Clone, Debug)]
pub struct Scalable {
    pub group: String,
    /// As cluster-autoscaler's `--nodes` names it.
    pub name: String,
    pub min: u32,
    pub max: u32,
}

impl Access {
    /// Adds the machines of another cloud.
    pub fn merge(&mut self, other: Self) {
        self.joiners.extend(other.joiners);
    }
}
