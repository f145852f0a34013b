//! Builds a cluster on Linode, or the Linode groups of a cluster in another cloud.

mod balancer;
mod checks;
mod dns;
mod firewalls;
mod machines;
mod network;
mod provider;
mod servers;
mod storage;

use anyhow::Result;
use cloudup_api::{Cloud, Config, Role};
use cloudup_engine::{Graph, Labels, digest};
use cloudup_tasks::linode::SshKey;

use self::{machines::Builder, network::Network, servers::Server};
use crate::{
    Connection, Context, Model, Provider, Scope,
    bootstrap::{API_PORT, Access},
};

/// The longest label of a firewall, a volume, a balancer or a backend.
const SHORT_LABEL: usize = 32;

pub(crate) struct Linode;

impl Model for Linode {
    fn scope(&self, config: &Config) -> Scope {
        Scope {
            account: String::new(),
            regions: config.subnets_in(Cloud::Linode).map(|subnet| subnet.region.clone()).collect(),
            places: dns::name(config)
                .map(|name| format!("{}{name}", dns::PLACE))
                .into_iter()
                .collect(),
        }
    }

    fn build(
        &self,
        context: &Context<'_>,
        control_plane: Option<&Access>,
        graph: &mut Graph,
    ) -> Result<Access> {
        checks::check(context, graph)?;
        let network = Network::build(context, graph)?;
        ssh_keys(context, graph);
        firewalls::add(context, graph);
        let servers = servers::place(context, &network)?;
        let balancer = balancer::add(context, &network, &servers, graph)?;
        let mut builder = Builder::new(context, &network, &servers, graph);
        builder.access.api_address = match control_plane {
            Some(access) => access.api_address.clone(),
            None => balancer.clone().or_else(|| servers.first().map(Server::reachable_address)),
        };
        let mut access = builder.add_all()?;
        storage::keep_mounted(context, graph);
        if control_plane.is_none() {
            dns::add(context, balancer, &servers, graph)?;
            let tag = firewalls::of(context, Role::ControlPlane).output("kubernetesTag");
            access.controller = network.controller_settings();
            access.controller.insert("tag", tag);
        }
        Ok(access)
    }

    fn link(&self, context: &Context<'_>, all: &Access, graph: &mut Graph) -> Result<()> {
        firewalls::add_rules(context, all, graph)
    }

    fn connect(&self, connection: &Connection<'_>, scope: &Scope) -> Result<Box<dyn Provider>> {
        Ok(Box::new(provider::Link::new(connection, scope)?))
    }
}

fn ssh_keys(context: &Context<'_>, graph: &mut Graph) {
    for key in &context.config.ssh_keys {
        let name = context.names.resource(&format!("key-{:.8}", digest(key)), 51);
        graph.add(&name, SshKey { public_key: key.trim().to_owned() });
    }
}

fn labels<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Labels {
    Labels(pairs.into_iter().map(|(key, value)| (key.clone(), value.clone())).collect())
}
