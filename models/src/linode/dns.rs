//! The API's records in Linode Domains.

use anyhow::Result;
use cloudup_api::{Cloud, Config};
use cloudup_engine::{Graph, Text};
use cloudup_tasks::linode::{DnsRecord, Domains};

use super::servers::Server;
use crate::Context;

/// How the ledger's entry for a name starts.
pub(super) const PLACE: &str = "dns/";

pub(super) fn name(config: &Config) -> Option<String> {
    let name = config.api_name.as_ref().filter(|_| config.cloud == Cloud::Linode)?;
    Some(name.trim_end_matches('.').to_lowercase())
}

pub(super) fn add(
    context: &Context<'_>,
    balancer: Option<Text>,
    servers: &[Server<'_>],
    graph: &mut Graph,
) -> Result<()> {
    let (config, domains) = (context.config, context.snapshot.fact::<Domains>());
    let Some((name, domains)) = name(config).zip(domains) else { return Ok(()) };
    let domain = domains.holding(&name, config.spec.dns_zone.as_deref()).ok_or_else(|| {
        let problem =
            config.origin.problem("spec.topology.dns", format!("no Linode Domain holds {name}"));
        problem.help(
            "make the domain first, or set topology.dns.type to None and use api.loadBalancer",
        )
    })?;
    let addresses = match balancer {
        Some(address) => [address].into(),
        None => servers.iter().map(Server::reachable_address).collect(),
    };
    graph.add(&name, DnsRecord { domain: domain.to_owned(), addresses });
    Ok(())
}
