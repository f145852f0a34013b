//! The names that more than one builder, or a reader, must agree on.

use cloudup_api::{Cloud, Config, GceInterface, Group, Role, Subnet};
use cloudup_engine::digest_of;
use cloudup_tasks::gce::{Name, ServiceAccount};

use crate::names::{Names, fit};

pub const LIMIT: usize = 63;
const ACCOUNT_LIMIT: usize = 30;
const BASE_NAME_LIMIT: usize = 58;

pub fn located(location: &str, short: &str) -> String {
    format!("{location}/{short}")
}

fn in_project(
    config: &Config,
    project: Option<&str>,
    location: Option<&str>,
    short: &str,
) -> String {
    Name { location, short, project: project.filter(|it| *it != config.project) }.to_string()
}

/// Splits `project/name`.
fn split(id: &str) -> (Option<&str>, &str) {
    id.split_once('/').map_or((None, id), |(project, name)| (Some(project), name))
}

/// The project that holds the network, when it is not the cluster's.
pub fn host_project(config: &Config) -> Option<&str> {
    split(config.network_id(Cloud::Gce)?).0.filter(|host| *host != config.project)
}

/// Subnets, routers and firewall rules must be in their network's project.
pub fn beside_network(config: &Config, region: Option<&str>, short: &str) -> String {
    in_project(config, host_project(config), region, short)
}

pub fn network(config: &Config, names: &Names) -> String {
    match config.network_id(Cloud::Gce) {
        Some(id) => beside_network(config, None, split(id).1),
        None => names.resource("network", LIMIT),
    }
}

pub fn subnet(config: &Config, names: &Names, subnet: &Subnet) -> String {
    let region = Some(subnet.region.as_str());
    match subnet.id.as_deref().map(split) {
        Some((project, name)) => in_project(config, project.or(host_project(config)), region, name),
        None => beside_network(config, region, &names.resource(&subnet.name, LIMIT)),
    }
}

/// The network and the subnet of an additional interface.
pub fn interface(config: &Config, group: &Group, interface: &GceInterface) -> (String, String) {
    let project = interface.project.as_deref();
    let subnet = in_project(config, project, Some(&group.region), &interface.subnetwork);
    (in_project(config, project, None, &interface.network), subnet)
}

/// On every machine that is a Node.
pub fn cluster_tag(names: &Names) -> String {
    names.resource("kubernetes", LIMIT)
}

pub fn role_tag(names: &Names, role: Role) -> String {
    names.resource(role.slug(), LIMIT)
}

/// The control plane has an account of its own, and all other Nodes share one.
pub fn account(names: &Names, role: Role) -> String {
    names.resource(if role == Role::ControlPlane { "control" } else { "node" }, ACCOUNT_LIMIT)
}

pub fn account_email(names: &Names, role: Role, project: &str) -> String {
    ServiceAccount::email(&account(names, role), project)
}

pub fn join_secret(names: &Names) -> String {
    names.resource("join", LIMIT)
}

/// Differs for each managed group, because Google keeps machine names apart only within a zone.
pub fn base_instance_name(names: &Names, group: &str, location: &str) -> String {
    let digest = digest_of(&(names.prefix(), group, location));
    fit(&format!("{group}-{digest:.8}"), BASE_NAME_LIMIT)
}
