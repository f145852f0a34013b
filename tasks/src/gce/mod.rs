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
