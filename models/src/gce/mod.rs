//! A cluster on Google Cloud.
//!
//! The API balancer is built beside the network, from groups that start empty, and every address
//! that user data needs is reserved first. So all machines are made at the same time.

mod api;
mod checks;
mod dns;
mod firewall;
mod groups;
mod iam;
mod labels;
mod machine;
mod names;
mod network;
mod provider;
mod quota;
mod reach;
mod servers;

use std::collections::BTreeMap;

use anyhow::Result;
use cloudup_api::{Cloud, Config, Role};
use cloudup_engine::{Graph, Text};
use cloudup_export::terraform::Module;
use cloudup_tasks::gce::{Identity, Name, Secret};

use crate::{
    Connection, Context, Ledger, Model, Provider, Scope,
    bootstrap::{Access, Join, Site},
    names::Names,
};

pub struct Gce;

/// What the builders of machines need from the earlier ones.
struct Ground<'a> {
    context: &'a Context<'a>,
    network: network::Networking,
    accounts: iam::Accounts,
    site: Site,
}

impl Model for Gce {
    fn scope(&self, config: &Config) -> Scope {
        reach::scope(config)
    }

    fn build(
        &self,
        context: &Context<'_>,
        control_plane: Option<&Access>,
        graph: &mut Graph,
    ) -> Result<Access> {
        checks::before_spending(context, graph)?;
        let network = network::build(context, graph)?;
        firewall::build(context, &network.network, graph);
        let accounts = iam::build(context, graph);
        let seats = servers::reserve(context, &network, graph)?;
        let balancer = api::build(context, &network, &seats, graph)?;

        let members = seats.iter().filter(|seat| seat.group.role == Role::ControlPlane);
        let api_address = control_plane
            .and_then(|access| access.api_address.clone())
            .or(balancer.as_ref().map(|balancer| balancer.address.clone()))
            .or(members.clone().next().map(servers::Seat::address));
        let secret = Secret::path(&context.config.project, &names::join_secret(&context.names));
        let site = Site {
            machine: None,
            api_address: api_address.clone().unwrap_or_default(),
            members: members.map(|seat| seat.internal.output("address")).collect(),
            data_device: None,
            join: Join::SecretManager { secret },
        };
        dns::build(context, &network, balancer.as_ref(), &seats, graph)?;

        let ground = Ground { context, network, accounts, site };
        let mut access =
            Access { api_address, controller: controller(&ground), ..Access::default() };
        access.members = servers::build(&ground, &seats, balancer.as_ref(), graph)?;
        groups::build(&ground, &mut access, graph)?;
        quota::warn(context, graph);
        Ok(access)
    }

    fn link(&self, context: &Context<'_>, all: &Access, graph: &mut Graph) -> Result<()> {
        firewall::between_clouds(context, all, graph);
        Ok(())
    }

    fn connect(&self, connection: &Connection<'_>, scope: &Scope) -> Result<Box<dyn Provider>> {
        Ok(Box::new(provider::Google::new(connection, scope)?))
    }
}

fn identity(cluster: &str, ledger: &Ledger) -> Identity {
    let prefix = Names::new(cluster).prefix().to_owned();
    Identity { cluster: cluster.to_owned(), id: ledger.id.clone(), prefix }
}

/// The graph's tasks on Google Cloud, for Terraform to carry out.
pub fn terraform(config: &Config, ledger: &Ledger, graph: &Graph) -> Result<Module> {
    cloudup_tasks::gce::terraform::module(graph, &config.project, &identity(&config.name, ledger))
}

/// The settings of Kubernetes' cloud controller.
fn controller(ground: &Ground<'_>) -> BTreeMap<&'static str, Text> {
    let Context { config, names, .. } = ground.context;
    let network = Name::parse(ground.network.network.name());
    let home = config.groups_with(Role::ControlPlane).find(|group| group.cloud == Cloud::Gce);
    let subnet = home.and_then(|group| ground.network.subnet(group).ok());
    let settings = [
        ("project-id", Some(config.project.as_str())),
        ("network-name", Some(network.short)),
        ("network-project-id", network.project),
        ("subnetwork-name", subnet.as_ref().map(|subnet| Name::parse(subnet.name()).short)),
        ("node-tags", Some(&names::cluster_tag(names))),
    ];
    // These two mark what Kubernetes makes, so that `delete cluster` can prove it is the cluster's.
    let secret = &ground.accounts.join_secret;
    let marks = [
        ("cluster-name", secret.output("controllerName")),
        ("disk-labels", secret.output("diskLabel")),
    ];
    settings
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?.into())))
        .chain(marks)
        .collect()
}
