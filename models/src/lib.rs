//! Builders that turn manifests into tasks. Building is pure: all that it knows of the cloud is
//! the snapshot that it is given.

mod azure;
pub mod bootstrap;
mod context;
mod gce;
mod ledger;
mod linode;
pub mod names;
pub mod pools;
mod provider;

use anyhow::Result;
use cloudup_api::{Cloud, Config, Role};
use cloudup_engine::Graph;

pub use context::Context;
pub use gce::terraform;
pub use ledger::{Ledger, Scope};
pub use provider::{Connection, Model, Provider};

fn model(cloud: Cloud) -> &'static dyn Model {
    match cloud {
        Cloud::Gce => &gce::Gce,
        Cloud::Linode => &linode::Linode,
        Cloud::Azure => &azure::AzureModel,
    }
}

/// Adds to the ledger what must be known before the manifests are applied.
pub fn record_intent(config: &Config, ledger: &mut Ledger) -> Result<()> {
    for cloud in config.clouds() {
        ledger.widen(cloud, model(cloud).scope(config))?;
    }
    Ok(())
}

/// A provider for every cloud that the cluster has ever used. Sends no request.
pub fn connect(connection: &Connection<'_>) -> Result<Vec<Box<dyn Provider>>> {
    let scopes = connection.ledger.scopes.iter();
    scopes.map(|(cloud, scope)| model(*cloud).connect(connection, scope)).collect()
}

pub fn build(context: &Context<'_>) -> Result<Graph> {
    bootstrap::check(context.config)?;
    let (mut graph, access) = build_clouds(context)?;
    bootstrap::add_steps(context, &access, &mut graph)?;
    Ok(graph)
}

/// The ways into the cluster.
pub fn access(context: &Context<'_>) -> Result<bootstrap::Access> {
    Ok(build_clouds(context)?.1)
}

fn build_clouds(context: &Context<'_>) -> Result<(Graph, bootstrap::Access)> {
    let config = context.config;
    let mut graph = Graph::default();
    let mut access = model(config.cloud).build(context, None, &mut graph)?;
    let held = context.held_in(config.cloud, Role::Bastion).find_map(|it| it.public_address);
    access.bastion = access.bastion.or(held.map(|it| it.to_string().into()));
    for cloud in config.clouds().into_iter().filter(|cloud| *cloud != config.cloud) {
        let more = model(cloud).build(context, Some(&access), &mut graph)?;
        access.merge(more);
    }
    for cloud in config.clouds() {
        model(cloud).link(context, &access, &mut graph)?;
    }
    Ok((graph, access))
}
