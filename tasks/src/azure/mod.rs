//! Azure's resource kinds.
//!
//! A cluster lives in one resource group, so each kind is one list. Every write reads the resource
//! first and changes only cloudup's part of it, because a PUT replaces the whole.

mod address;
mod balancer;
mod catalog;
mod cloud;
mod disk;
mod identity;
mod ids;
mod interface;
mod json;
mod machine;
mod mark;
mod network;
#[cfg(test)]
mod recordings;
mod resource_group;
mod role_assignment;
mod security_rule;
mod subnet;
mod tagged;

use std::sync::Arc;

use cloudup_engine::Finder;

pub use self::{
    address::{NatGateway, PublicIp},
    balancer::{Frontend, LoadBalancer},
    catalog::Catalog,
    cloud::{Azure, Cluster},
    disk::Disk,
    identity::Identity,
    interface::NetworkInterface,
    machine::*,
    network::{ApplicationSecurityGroup, NetworkSecurityGroup, VirtualNetwork},
    resource_group::{OtherResource, ResourceGroup},
    role_assignment::{Role, RoleAssignment},
    security_rule::SecurityRule,
    subnet::Subnet,
    tagged::{Common, Part, Tagged},
};

pub fn find_all(cloud: &Arc<Azure>, finder: &mut Finder) {
    find_machines(cloud, finder);
    finder
        .kind::<ResourceGroup>(cloud)
        .kind::<OtherResource>(cloud)
        .kind::<Tagged<VirtualNetwork>>(cloud)
        .kind::<Subnet>(cloud)
        .kind::<Tagged<NetworkSecurityGroup>>(cloud)
        .kind::<Tagged<ApplicationSecurityGroup>>(cloud)
        .kind::<SecurityRule>(cloud)
        .kind::<Tagged<NatGateway>>(cloud)
        .kind::<Tagged<LoadBalancer>>(cloud)
        .kind::<Tagged<Identity>>(cloud)
        .kind::<RoleAssignment>(cloud)
        .kind::<Tagged<Disk>>(cloud)
        .fact(Catalog::read(cloud.clone()));
}

/// The machines, and what holds their addresses.
pub fn find_machines(cloud: &Arc<Azure>, finder: &mut Finder) {
    finder
        .kind::<VirtualMachine>(cloud)
        .kind::<ScaleSet>(cloud)
        .kind::<Tagged<NetworkInterface>>(cloud)
        .kind::<Tagged<PublicIp>>(cloud);
}
