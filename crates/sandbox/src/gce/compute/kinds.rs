//! What differs between the kinds that can be created, as data.

use super::{addresses, balancers, disks, groups, instances, machines, networks, store::Resource};
use crate::gce::{Gce, error::Result};

/// Checks a body, adds the server's defaults, and notes what the resource uses and claims. It runs
/// again after each update.
pub type Prepare = fn(&mut Gce, &str, &mut Resource) -> Result<()>;

#[derive(Clone, Copy, PartialEq)]
pub enum Labels {
    None,
    Kept,
    /// Silently left out of an insert: only `setLabels` sets them.
    Dropped,
}

#[derive(Clone, Copy)]
pub struct Kind {
    pub collection: &'static str,
    pub name: &'static str,
    pub levels: &'static [&'static str],
    /// To create, to update and to delete.
    pub seconds: [f64; 3],
    /// The fields that refer to other resources, each with the collections that it may name.
    pub links: &'static [(&'static str, &'static str)],
    /// The methods that update it whole.
    pub methods: &'static [&'static str],
    /// The fields that they cannot change.
    pub fixed: &'static [&'static str],
    pub fingerprint: bool,
    pub labels: Labels,
    pub prepare: Prepare,
}

const USUAL: Kind = Kind {
    collection: "",
    name: "",
    levels: &["global"],
    seconds: [5.0; 3],
    links: &[],
    methods: &[],
    fixed: &[],
    fingerprint: false,
    labels: Labels::None,
    prepare: |_, _, _| Ok(()),
};
const NETWORK: (&str, &str) = ("network", "networks");
const SUBNET: (&str, &str) = ("subnetwork", "subnetworks");

const KINDS: &[Kind] = &[
    Kind {
        collection: "networks",
        name: "network",
        seconds: [18.0, 5.0, 20.0],
        methods: &["PATCH"],
        fixed: &["description", "autoCreateSubnetworks"],
        prepare: networks::network,
        ..USUAL
    },
    Kind {
        collection: "subnetworks",
        name: "subnetwork",
        levels: &["regions"],
        seconds: [15.0, 5.0, 15.0],
        links: &[NETWORK],
        methods: &["PATCH"],
        fixed: &["description", "network", "ipCidrRange"],
        fingerprint: true,
        prepare: networks::subnet,
        ..USUAL
    },
    Kind {
        collection: "firewalls",
        name: "firewall",
        seconds: [10.0, 5.0, 8.0],
        links: &[NETWORK],
        methods: &["PATCH", "PUT"],
        fixed: &["network", "direction"],
        prepare: networks::firewall,
        ..USUAL
    },
    Kind {
        collection: "routers",
        name: "router",
        levels: &["regions"],
        seconds: [8.0, 5.0, 5.0],
        links: &[NETWORK, ("nats.subnetworks.name", "subnetworks"), ("nats.natIps", "addresses")],
        methods: &["PATCH", "PUT"],
        fixed: &["network"],
        prepare: networks::router,
        ..USUAL
    },
    Kind {
        collection: "routes",
        name: "route",
        links: &[NETWORK],
        prepare: networks::route,
        ..USUAL
    },
    Kind {
        collection: "addresses",
        name: "address",
        levels: &["global", "regions"],
        seconds: [3.0; 3],
        links: &[NETWORK, SUBNET],
        labels: Labels::Dropped,
        prepare: addresses::address,
        ..USUAL
    },
    Kind {
        collection: "healthChecks",
        name: "healthCheck",
        levels: &["global", "regions"],
        seconds: [3.0, 5.0, 3.0],
        methods: &["PATCH", "PUT"],
        prepare: balancers::health_check,
        ..USUAL
    },
    Kind {
        collection: "httpHealthChecks",
        name: "httpHealthCheck",
        seconds: [3.0, 5.0, 3.0],
        methods: &["PATCH", "PUT"],
        ..USUAL
    },
    Kind {
        collection: "targetPools",
        name: "targetPool",
        levels: &["regions"],
        links: &[("healthChecks", "httpHealthChecks")],
        ..USUAL
    },
    Kind {
        collection: "backendServices",
        name: "backendService",
        levels: &["global", "regions"],
        seconds: [12.0, 12.0, 8.0],
        links: &[NETWORK, ("healthChecks", "healthChecks"), ("backends.group", "instanceGroups")],
        methods: &["PATCH", "PUT"],
        fixed: &["loadBalancingScheme"],
        fingerprint: true,
        prepare: balancers::backend_service,
        ..USUAL
    },
    Kind {
        collection: "forwardingRules",
        name: "forwardingRule",
        levels: &["global", "regions"],
        seconds: [12.0, 5.0, 12.0],
        links: &[NETWORK, SUBNET, ("backendService", "backendServices"), ("target", "targetPools")],
        methods: &["PATCH"],
        fixed: &[
            "IPAddress",
            "IPProtocol",
            "backendService",
            "description",
            "loadBalancingScheme",
            "network",
            "portRange",
            "ports",
            "subnetwork",
        ],
        fingerprint: true,
        labels: Labels::Dropped,
        prepare: balancers::forwarding_rule,
    },
    Kind {
        collection: "images",
        name: "image",
        labels: Labels::Kept,
        prepare: disks::image,
        ..USUAL
    },
    Kind {
        collection: "disks",
        name: "disk",
        levels: &["zones"],
        seconds: [3.0, 5.0, 2.0],
        methods: &["PATCH"],
        fixed: &["type", "sourceImage", "description"],
        labels: Labels::Kept,
        prepare: disks::disk,
        ..USUAL
    },
    Kind {
        collection: "instanceTemplates",
        name: "instanceTemplate",
        levels: &["global", "regions"],
        seconds: [3.0; 3],
        prepare: machines::template,
        ..USUAL
    },
    Kind {
        collection: "instances",
        name: "instance",
        levels: &["zones"],
        seconds: [20.0, 5.0, 40.0],
        labels: Labels::Kept,
        prepare: instances::instance,
        ..USUAL
    },
    Kind {
        collection: "instanceGroups",
        name: "instanceGroup",
        levels: &["zones", "regions"],
        links: &[NETWORK],
        fingerprint: true,
        ..USUAL
    },
    Kind {
        collection: "instanceGroupManagers",
        name: "instanceGroupManager",
        levels: &["zones", "regions"],
        seconds: [15.0, 5.0, 45.0],
        links: &[
            ("instanceTemplate", "instanceTemplates"),
            ("versions.instanceTemplate", "instanceTemplates"),
            ("targetPools", "targetPools"),
            ("autoHealingPolicies.healthCheck", "healthChecks"),
        ],
        methods: &["PATCH"],
        fixed: &["distributionPolicy.zones"],
        fingerprint: true,
        prepare: groups::manager,
        ..USUAL
    },
    Kind {
        collection: "autoscalers",
        name: "autoscaler",
        levels: &["zones", "regions"],
        links: &[("target", "instanceGroupManagers")],
        ..USUAL
    },
];

pub fn of(collection: &str) -> Option<&'static Kind> {
    KINDS.iter().find(|kind| kind.collection == collection)
}
