//! The balancer in front of the API servers.

use std::collections::BTreeMap;

use anyhow::Result;
use cloudup_api::LoadBalancerType;
use cloudup_engine::{Graph, Labels, Ref, Text};
use cloudup_tasks::gce::{
    Address, BackendService, ForwardingRule, HealthCheck, InstanceGroup, Scheme,
};

use super::{
    labels,
    names::{LIMIT, located},
    network::Networking,
    servers::Seat,
};
use crate::{Context, bootstrap::API_PORT};

pub struct Balancer {
    pub address: Text,
    /// By zone.
    pub groups: BTreeMap<String, Ref<InstanceGroup>>,
}

pub fn build(
    context: &Context<'_>,
    networking: &Networking,
    seats: &[Seat<'_>],
    graph: &mut Graph,
) -> Result<Option<Balancer>> {
    let Context { config, names, .. } = context;
    let (Some(kind), Some(first)) = (config.load_balancer, seats.first()) else { return Ok(None) };
    let region = &first.group.region;
    if let Some(apart) = seats.iter().find(|seat| seat.group.region != *region) {
        let cause = format!("the API's balancer is in {region} and serves no other region");
        let problem = apart.group.origin.problem("spec.subnets", cause);
        return Err(problem.help("put all API servers in one region").into());
    }
    let network = &networking.network;
    let (scheme, purpose, subnet) = match kind {
        LoadBalancerType::Public => (Scheme::External, "api-public", None),
        LoadBalancerType::Internal => {
            (Scheme::Internal, "api-internal", Some(networking.subnet(first.group)?))
        }
    };
    let mut groups = BTreeMap::new();
    for Seat { zone, .. } in seats {
        let name = located(zone, &names.resource(InstanceGroup::PURPOSE, LIMIT));
        let add = || graph.add(&name, InstanceGroup { network: network.clone() });
        groups.entry(zone.clone()).or_insert_with(add);
    }
    let probe = HealthCheck { port: API_PORT, path: "/readyz".into() };
    let probe = graph.add(&located(region, &names.resource("api", LIMIT)), probe);

    let name = located(region, &names.resource(purpose, LIMIT));
    let labels =
        Labels(labels::fitted(&config.spec.cloud_labels, &config.origin, "spec.cloudLabels")?);
    let address = graph.add(&name, Address { subnet: subnet.clone(), labels: labels.clone() });
    let address = address.output("address");
    let service = BackendService {
        scheme,
        network: subnet.as_ref().map(|_| network.clone()),
        health_checks: [probe].into(),
        groups: groups.values().cloned().collect(),
    };
    let service = graph.add(&name, service);
    let ports = [API_PORT].into();
    graph.add(
        &name,
        ForwardingRule { scheme, address: address.clone(), ports, service, subnet, labels },
    );
    Ok(Some(Balancer { address, groups }))
}
