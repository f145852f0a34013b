//! The API's record in Cloud DNS.

use anyhow::Result;
use cloudup_api::{Cloud, Config, DnsType, Problem};
use cloudup_engine::Graph;
use cloudup_tasks::gce::{DnsRecord, DnsZone, DnsZones};

use super::{api::Balancer, network::Networking, servers::Seat};
use crate::Context;

const TTL: u32 = 60;

pub fn build(
    context: &Context<'_>,
    networking: &Networking,
    balancer: Option<&Balancer>,
    seats: &[Seat<'_>],
    graph: &mut Graph,
) -> Result<()> {
    let config = context.config;
    let Some(name) = config.api_name.as_ref().filter(|_| config.cloud == Cloud::Gce) else {
        return Ok(());
    };
    let is_private = config.dns == DnsType::Private;
    let zone = match context.snapshot.fact::<DnsZones>() {
        Some(DnsZones(zones)) => {
            let network = networking.network.name();
            let zone = choose(config, zones, name, network)?;
            if is_private && !zone.networks.contains(network) {
                graph.warn(format!(
                    "the private DNS zone {} is not visible in the network {network}, so {name} \
                     resolves only in the zone's other networks",
                    zone.name
                ));
            }
            &zone.name
        }
        None => config.spec.dns_zone.as_deref().unwrap_or("zone"),
    };
    let address = |seat: &Seat<'_>| match is_private {
        true => seat.internal.output("address"),
        false => seat.address(),
    };
    let addresses = match balancer {
        Some(balancer) => [balancer.address.clone()].into(),
        None => seats.iter().map(address).collect(),
    };
    graph.add(&format!("{zone}/{name}"), DnsRecord { addresses, ttl: TTL });
    Ok(())
}

/// The closest parent of the name, and of two such the one that the network sees.
fn choose<'a>(
    config: &Config,
    zones: &'a [DnsZone],
    name: &str,
    network: &str,
) -> Result<&'a DnsZone, Problem> {
    let is_private = config.dns == DnsType::Private;
    let asked = config.spec.dns_zone.as_deref().map(|zone| zone.trim_end_matches('.'));
    let is_asked = |zone: &DnsZone| {
        asked.is_none_or(|asked| [&zone.name, &zone.domain, &zone.id].iter().any(|it| *it == asked))
    };
    let fitting =
        zones.iter().filter(|it| it.is_private == is_private && it.holds(name) && is_asked(it));
    fitting.max_by_key(|zone| (zone.domain.len(), zone.networks.contains(network))).ok_or_else(
        || {
            let visibility = if is_private { "private" } else { "public" };
            let named = asked.map(|zone| format!(" {zone}")).unwrap_or_default();
            let cause = format!(
                "project {} has no {visibility} DNS zone{named} that holds {name}",
                config.project
            );
            let path = if asked.is_some() { "spec.dnsZone" } else { "spec.topology.dns.type" };
            config.origin.problem(path, cause).help(
                "create the zone, or do without DNS: set `topology.dns.type: None` and add a \
             balancer with `api.loadBalancer: {type: Public}`",
            )
        },
    )
}
