//! Google Cloud's resource kinds.
//!
//! A task is named `name`, `region/name` or `zone/name`, followed by `@project` when it is in
//! another project than the cluster's.

mod account;
mod account_user;
mod address;
mod backend_service;
mod catalog;
mod disk;
mod dns_record;
mod firewall;
mod fleet;
mod forwarding_rule;
mod group_member;
mod health_check;
mod instance;
mod instance_group;
mod leftover;
pub mod machine;
mod mark;
mod members;
mod mig;
mod network;
mod pool_member;
mod project;
mod project_binding;
mod relabel;
mod resource;
mod router;
mod secret;
mod subnet;
mod template;
pub mod terraform;

use std::sync::Arc;

use cloudup_engine::Finder;

pub use account::ServiceAccount;
pub use account_user::AccountUser;
pub use address::Address;
pub use backend_service::{BackendService, Scheme};
pub use catalog::{Catalog, Questions, Quota};
pub use disk::Disk;
pub use dns_record::{DnsRecord, DnsZone, DnsZones};
pub use firewall::Firewall;
pub use forwarding_rule::ForwardingRule;
pub use group_member::GroupMember;
pub use health_check::HealthCheck;
pub use instance::Instance;
pub use instance_group::InstanceGroup;
pub use leftover::Leftover;
pub use mark::{Identity, LABEL_PREFIX};
pub use members::{Members, Vm};
pub use mig::Mig;
pub use network::Network;
pub use pool_member::PoolMember;
pub use project::{Project, Reach};
pub use project_binding::{ProjectBinding, roles};
pub use resource::{Name, Resource};
pub use router::Router;
pub use secret::Secret;
pub use subnet::{POD_RANGE, Subnet};
pub use template::Template;

pub fn find_all(project: &Arc<Project>, finder: &mut Finder) {
    find_machines(project, finder);
    finder
        .kind::<Network>(project)
        .kind::<Subnet>(project)
        .kind::<Router>(project)
        .kind::<Firewall>(project)
        .kind::<Address>(project)
        .kind::<Disk>(project)
        .kind::<HealthCheck>(project)
        .kind::<BackendService>(project)
        .kind::<ForwardingRule>(project)
        .kind::<InstanceGroup>(project)
        .kind::<GroupMember>(project)
        .kind::<PoolMember>(project)
        .kind::<ServiceAccount>(project)
        .kind::<ProjectBinding>(project)
        .kind::<AccountUser>(project)
        .kind::<Secret>(project)
        .kind::<DnsRecord>(project)
        .kind::<Leftover>(project);
}

/// The machines, and what makes them.
pub fn find_machines(project: &Arc<Project>, finder: &mut Finder) {
    finder.kind::<Instance>(project).kind::<Mig>(project).kind::<Template>(project);
    let project = project.clone();
    finder.fact(async move { Members::read(&project).await });
}
