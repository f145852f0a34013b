//! Who may reach the machines. A list that admits nobody gives no rule at all.

use std::collections::BTreeSet;

use cloudup_api::{Cloud, PodNetwork, Role};
use cloudup_engine::{Graph, Ref, Text};
use cloudup_tasks::gce::{Firewall, Network};
use ipnet::IpNet;
use serde_json::Value;

use super::names::{self, LIMIT};
use crate::{
    Context,
    bootstrap::{self, API_PORT, Access},
};

const SERVERS: [Role; 2] = [Role::ControlPlane, Role::ApiServer];
const NODES: [Role; 3] = [Role::ControlPlane, Role::ApiServer, Role::Node];
const ALL_BUT_ETCD: [&str; 8] =
    ["tcp:1-2378", "tcp:2382-65535", "udp", "icmp", "esp", "ah", "sctp", "ipip"];
const HEALTH_CHECKERS: [&str; 4] =
    ["35.191.0.0/16", "130.211.0.0/22", "209.85.152.0/22", "209.85.204.0/22"];
const NODE_PORTS: &str = "30000-32767";

struct Rules<'a> {
    context: &'a Context<'a>,
    network: Ref<Network>,
    graph: &'a mut Graph,
}

pub fn build(context: &Context<'_>, network: &Ref<Network>, graph: &mut Graph) {
    let (config, spec) = (context.config, &context.config.spec);
    let mut rules = Rules { context, network: network.clone(), graph };
    let is_routed = matches!(config.pod_network, PodNetwork::Kubenet | PodNetwork::Gce);
    let pods = Vec::from_iter(is_routed.then(|| Text::from(config.pod_cidr.to_string())));
    rules.allow("to-nodes", &["all"], &[Role::Node], &NODES, &pods);

    if context.has_bastion(Cloud::Gce) {
        rules.allow_ranges("ssh", &["tcp:22"], &[Role::Bastion], &spec.ssh_access);
        rules.allow("from-bastion", &["tcp:22"], &NODES, &[Role::Bastion], &[]);
    } else {
        rules.allow_ranges("ssh", &["tcp:22"], &NODES, &spec.ssh_access);
    }
    let ports = spec.kube_api_server.get("serviceNodePortRange").and_then(Value::as_str);
    let ports = ports.unwrap_or(NODE_PORTS);
    let allowed = [&*format!("tcp:{ports}"), &format!("udp:{ports}")];
    rules.allow_ranges("node-ports", &allowed, &[Role::Node], &spec.node_port_access);

    if config.cloud == Cloud::Gce {
        let api = [&*format!("tcp:{API_PORT}")];
        rules.allow("among-servers", &["all"], &SERVERS, &SERVERS, &[]);
        rules.allow("to-servers", &ALL_BUT_ETCD, &SERVERS, &[Role::Node], &pods);
        // A passthrough balancer keeps the client's address, so this guards it too.
        rules.allow_ranges("api", &api, &SERVERS, &spec.kubernetes_api_access);
        if config.load_balancer.is_some() {
            rules.allow("health-checks", &api, &SERVERS, &[], &HEALTH_CHECKERS.map(Text::from));
        }
    }
}

pub fn between_clouds(context: &Context<'_>, all: &Access, graph: &mut Graph) {
    let network = Ref::named(&names::network(context.config, &context.names));
    let mut rules = Rules { context, network, graph };
    for opening in bootstrap::openings(context, Cloud::Gce, all) {
        let allowed = format!("{}:{}", opening.protocol, opening.port);
        rules.allow(opening.name, &[&allowed], &opening.roles, &[], &opening.sources);
    }
}

impl Rules<'_> {
    /// One rule cannot hold ranges of both families.
    fn allow_ranges(&mut self, purpose: &str, allowed: &[&str], to: &[Role], ranges: &[IpNet]) {
        for (suffix, is_ipv6) in [("", false), ("-ipv6", true)] {
            let family = ranges.iter().filter(|range| range.addr().is_ipv6() == is_ipv6);
            let family: Vec<Text> = family.map(|range| range.trunc().to_string().into()).collect();
            self.allow(&format!("{purpose}{suffix}"), allowed, to, &[], &family);
        }
    }

    fn allow(
        &mut self,
        purpose: &str,
        allowed: &[&str],
        to: &[Role],
        from: &[Role],
        ranges: &[Text],
    ) {
        if from.is_empty() && ranges.is_empty() {
            return;
        }
        let Context { config, names: cluster, .. } = self.context;
        let tags = |roles: &[Role]| -> BTreeSet<String> {
            roles.iter().map(|role| names::role_tag(cluster, *role)).collect()
        };
        let allowed = allowed.iter().map(ToString::to_string).collect();
        let rule = Firewall {
            source_tags: tags(from),
            source_ranges: ranges.iter().cloned().collect(),
            ..Firewall::new(self.network.clone(), allowed, tags(to))
        };
        self.graph
            .add(&names::beside_network(config, None, &cluster.resource(purpose, LIMIT)), rule);
    }
}
