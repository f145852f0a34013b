//! The API's NodeBalancer.

use anyhow::Result;
use cloudup_engine::{Auto, Graph, Key, Kind, Text};
use cloudup_tasks::linode::{Instance, NodeBalancer, NodeBalancerBackend, NodeBalancerPort};
use ipnet::Ipv4Net;
use itertools::Itertools;

use super::{API_PORT, SHORT_LABEL, firewalls, labels, network::Network, servers::Server};
use crate::Context;

/// Gives the balancer's address, if the cluster has one here.
pub(super) fn add(
    context: &Context<'_>,
    network: &Network,
    servers: &[Server<'_>],
    graph: &mut Graph,
) -> Result<Option<Text>> {
    let config = context.config;
    let Some(first) = servers.first().filter(|_| config.load_balancer.is_some()) else {
        return Ok(None);
    };
    let (name, place) = (context.names.resource("api", SHORT_LABEL), network.of(first.group)?);
    let free =
        place.free_from_top().filter(|it| servers.iter().all(|server| server.address != *it));
    let mut blocks = free.tuple_windows().filter_map(|(last, _, _, first)| {
        Ipv4Net::new(first, 30)
            .ok()
            .filter(|block| block.network() == first && block.broadcast() == last)
    });
    let range = context.snapshot.get::<NodeBalancer>(&name).and_then(|found| found.spec.range);
    let range = range.or_else(|| blocks.next()).ok_or_else(|| {
        let message = format!("subnet {} has no free /30 for the balancer", first.group.subnet);
        config.origin.problem("spec.api.loadBalancer", message).help("use a larger subnet")
    })?;
    let balancer = NodeBalancer {
        region: first.group.region.clone(),
        subnet: Some(place.subnet.clone()),
        range: Some(range),
        firewall: Some(firewalls::of_balancer(context)),
        labels: labels(&config.spec.cloud_labels),
    };
    let balancer = graph.add(&name, balancer);
    let port = NodeBalancerPort::tcp(balancer.clone(), API_PORT);
    let port = graph.add(&NodeBalancerPort::name(&name, API_PORT), port);
    for server in servers {
        let backend = NodeBalancerBackend {
            port: port.clone(),
            subnet: Auto::Is(network.of(server.group)?.subnet.clone()),
            address: format!("{}:{API_PORT}", server.address),
            mode: "accept".to_owned(),
        };
        let backend = graph.add_to(&server.group.name, &server.name, backend);
        graph.after(&backend, &Key::new(Instance::KIND, &server.name));
    }
    Ok(Some(balancer.output("address")))
}
