//! Linode's resource kinds.

mod account;
mod attachment;
mod balancer;
mod balancer_backend;
mod balancer_port;
mod catalog;
mod dns_record;
mod firewall;
mod firewall_rules;
mod instance;
mod mark;
mod placement_group;
mod ssh_key;
mod subnet;
mod volume;
mod vpc;

use std::sync::Arc;

use cloudup_engine::Finder;

pub use self::{
    account::{Account, Interests},
    attachment::Attachment,
    balancer::NodeBalancer,
    balancer_backend::NodeBalancerBackend,
    balancer_port::NodeBalancerPort,
    catalog::Catalog,
    dns_record::{DnsRecord, Domains},
    firewall::Firewall,
    firewall_rules::{FirewallRules, Opening},
    instance::{Instance, LiveInstance},
    mark::{LONGEST_TAG, Mark, is_reserved_tag},
    placement_group::PlacementGroup,
    ssh_key::SshKey,
    subnet::Subnet,
    volume::{Contents, Volume},
    vpc::Vpc,
};

/// Asks for every kind and fact. An [`Account`] keeps what it has listed, so each look needs a
/// new one.
pub fn find(account: Account, finder: &mut Finder) {
    let account = Arc::new(account);
    finder
        .kind::<Vpc>(&account)
        .kind::<Subnet>(&account)
        .kind::<SshKey>(&account)
        .kind::<Firewall>(&account)
        .kind::<FirewallRules>(&account)
        .kind::<NodeBalancer>(&account)
        .kind::<NodeBalancerPort>(&account)
        .kind::<NodeBalancerBackend>(&account)
        .kind::<PlacementGroup>(&account)
        .kind::<Volume>(&account)
        .kind::<Attachment>(&account)
        .kind::<Instance>(&account)
        .kind::<DnsRecord>(&account)
        .fact(Catalog::read(account.clone()))
        .fact(Domains::read(account));
}
