//! One look at a cluster's Google Cloud project.

use std::collections::BTreeSet;

use cloudup_clouds::{Environment, gce::Client};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{DnsZones, Identity, Members, leftover::Claim};

/// Where to look for the cluster's resources and for those that it borrows.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    pub regions: BTreeSet<String>,
    /// The hosts of shared networks, where subnets, routers and firewall rules must be.
    pub host_projects: BTreeSet<String>,
    pub dns_names: BTreeSet<String>,
    /// Target pools that single instances were put in, as `region/name`.
    pub target_pools: BTreeSet<String>,
    /// The addresses of the accounts that the cluster may have made.
    pub accounts: BTreeSet<String>,
    /// The account among those that is given roles.
    pub controller: Option<String>,
    pub secrets: BTreeSet<String>,
    pub shared_networks: BTreeSet<String>,
    pub shared_subnets: BTreeSet<String>,
    /// The network tag of all Nodes. With it, what Kubernetes made is looked for too.
    pub node_tag: Option<String>,
}

pub struct Project {
    pub client: Client,
    pub id: String,
    pub identity: Identity,
    pub reach: Reach,
    /// Holds customer-supplied keys.
    pub(super) environment: Environment,
    pub(super) lists: SharedLists,
}

/// Lists that several kinds need, each read once.
#[derive(Default)]
pub(super) struct SharedLists {
    pub accounts: OnceCell<Vec<Value>>,
    pub instances: OnceCell<Vec<Value>>,
    pub instance_groups: OnceCell<Vec<Value>>,
    pub members: OnceCell<Members>,
    pub leftovers: OnceCell<Vec<Claim>>,
    pub dns_zones: OnceCell<DnsZones>,
}

impl Project {
    pub fn new(
        client: Client,
        id: String,
        identity: Identity,
        reach: Reach,
        environment: Environment,
    ) -> Self {
        Self { client, id, identity, reach, environment, lists: SharedLists::default() }
    }

    /// The same project, with nothing remembered of earlier lists.
    pub fn afresh(&self) -> Self {
        let Self { client, id, identity, reach, environment, lists: _ } = self;
        Self::new(client.clone(), id.clone(), identity.clone(), reach.clone(), environment.clone())
    }
}
