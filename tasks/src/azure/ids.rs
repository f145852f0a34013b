//! Between Azure's ids and the names of tasks.
//!
//! A name is in lower case, and is `group/name` for a resource outside the cluster's group. A
//! subnet's or a rule's follows its parent's.

use cloudup_clouds::azure::Id;
use cloudup_engine::{Key, Kind, Ref};
use serde_json::Value;

use super::{Azure, json::Json};

pub const MACHINES: &str = "Microsoft.Compute/virtualMachines";
pub const SCALE_SETS: &str = "Microsoft.Compute/virtualMachineScaleSets";
pub const DISKS: &str = "Microsoft.Compute/disks";
pub const INTERFACES: &str = "Microsoft.Network/networkInterfaces";
pub const BALANCERS: &str = "Microsoft.Network/loadBalancers";
pub const NETWORKS: &str = "Microsoft.Network/virtualNetworks";
pub const NAT_GATEWAYS: &str = "Microsoft.Network/natGateways";
pub const ADDRESSES: &str = "Microsoft.Network/publicIPAddresses";
pub const SECURITY_GROUPS: &str = "Microsoft.Network/networkSecurityGroups";
pub const APPLICATION_GROUPS: &str = "Microsoft.Network/applicationSecurityGroups";
pub const IDENTITIES: &str = "Microsoft.ManagedIdentity/userAssignedIdentities";

/// The types that have a kind. Each can use only later ones: a reference the other way is just
/// Azure noting who its users are.
pub const TYPES: [(&str, &str); 11] = [
    (MACHINES, "azure.VirtualMachine"),
    (SCALE_SETS, "azure.ScaleSet"),
    (INTERFACES, "azure.NetworkInterface"),
    (BALANCERS, "azure.LoadBalancer"),
    (NETWORKS, "azure.Subnet"),
    (NAT_GATEWAYS, "azure.NatGateway"),
    (ADDRESSES, "azure.PublicIp"),
    (SECURITY_GROUPS, "azure.NetworkSecurityGroup"),
    (APPLICATION_GROUPS, "azure.ApplicationSecurityGroup"),
    (DISKS, "azure.Disk"),
    (IDENTITIES, "azure.Identity"),
];

/// The place in [`TYPES`] of the resource, or of the one that it is part of.
pub fn rank(id: &Id) -> Option<usize> {
    let path = id.as_str().to_lowercase();
    TYPES.iter().position(|(name, _)| path.contains(&format!("/{}/", name.to_lowercase())))
}

impl Azure {
    pub(super) fn collection(&self, of_type: &str) -> Id {
        self.cluster.group.child("providers", of_type)
    }

    pub(super) fn id_of(&self, of_type: &str, name: &str) -> Id {
        match name.split_once('/') {
            Some((group, name)) => {
                let group = self.subscription().child("resourceGroups", group);
                group.child("providers", of_type).join(name)
            }
            None => self.collection(of_type).join(name),
        }
    }

    pub(super) fn child_id(&self, of_type: &str, children: &str, name: &str) -> Id {
        let (parent, child) = name.rsplit_once('/').unwrap_or((name, ""));
        self.id_of(of_type, parent).child(children, child)
    }

    /// The name of the resource, or of the one that it is part of.
    pub(super) fn name_of(&self, id: &Id) -> String {
        let name = id.as_str().split('/').nth(8).unwrap_or_default();
        match id.is_within(&self.cluster.group) {
            true => name.to_lowercase(),
            false => format!("{}/{name}", id.resource_group()).to_lowercase(),
        }
    }

    pub(super) fn child_name(&self, id: &Id) -> String {
        format!("{}/{}", self.name_of(id), id.name().to_lowercase())
    }

    pub(super) fn reference<T: Kind>(&self, id: &Id) -> Ref<T> {
        Ref::named(&self.name_of(id))
    }

    /// Whether cloudup would have given this name. Never evidence on its own.
    pub(super) fn is_named_as_ours(&self, id: &Id) -> bool {
        id.is_within(&self.cluster.group) && self.name_of(id).starts_with(&self.cluster.prefix)
    }

    /// Everything that a resource refers to.
    pub(super) fn used_by(&self, resource: &Value) -> Vec<Key> {
        let own = resource.id("").as_ref().and_then(rank);
        let mut ids = Vec::new();
        collect_ids(resource.at("/properties"), &mut ids);
        let key = |id: &Id| {
            let (of_type, kind) = TYPES.get(rank(id).filter(|rank| Some(*rank) > own)?)?;
            let name = if *of_type == NETWORKS { self.child_name(id) } else { self.name_of(id) };
            Some(Key::new(kind, &name))
        };
        ids.iter().filter_map(key).collect()
    }
}

fn collect_ids(value: &Value, into: &mut Vec<Id>) {
    into.extend(value.id(""));
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_ids(item, into)),
        // A network's subnets are kinds of their own.
        Value::Object(fields) => {
            let own = fields.iter().filter(|(name, _)| *name != "subnets");
            own.for_each(|(_, field)| collect_ids(field, into));
        }
        _ => {}
    }
}
