//! A firewall for each role and one for the balancer. It filters VPC traffic too.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use cloudup_api::{Cloud, Role};
use cloudup_engine::{Graph, Ref, Text};
use cloudup_tasks::linode::{Firewall, FirewallRules, Opening};
use ipnet::IpNet;
use itertools::Itertools;

use super::{API_PORT, SHORT_LABEL, labels, network::Network};
use crate::{
    Context,
    bootstrap::{self, Access},
    pools::guards::is_server,
};

const MOST_RULES: usize = 25;
const MOST_SOURCES: usize = 255;
const ALL_PORTS: &str = "1-65535";
const ALL_BUT_ETCD: &str = "1-2378,2382-65535";
const ETCD: &str = "2379-2381";
const NODE_PORTS: &str = "30000-32767";

pub(super) fn of(context: &Context<'_>, role: Role) -> Ref<Firewall> {
    let purpose = match role {
        Role::ControlPlane | Role::ApiServer => "servers",
        Role::Node => "nodes",
        Role::Bastion => "bastions",
    };
    Ref::named(&context.names.resource(purpose, SHORT_LABEL))
}

pub(super) fn of_balancer(context: &Context<'_>) -> Ref<Firewall> {
    Ref::named(&context.names.resource("balancer", SHORT_LABEL))
}

/// Each firewall with a role that it serves. The balancer's has none.
fn wanted(context: &Context<'_>) -> BTreeMap<Ref<Firewall>, Option<Role>> {
    let config = context.config;
    let roles = config.groups_in(Cloud::Linode).map(|it| it.role).dedup();
    let has_balancer = config.cloud == Cloud::Linode && config.load_balancer.is_some();
    let balancer = has_balancer.then(|| (of_balancer(context), None));
    roles.map(|role| (of(context, role), Some(role))).chain(balancer).collect()
}

pub(super) fn add(context: &Context<'_>, graph: &mut Graph) {
    for firewall in wanted(context).keys() {
        let labels = labels(&context.config.spec.cloud_labels);
        graph.add(firewall.name(), Firewall { enabled: true, labels });
    }
}

pub(super) fn add_rules(context: &Context<'_>, all: &Access, graph: &mut Graph) -> Result<()> {
    let config = context.config;
    let network = Network::build(context, &mut Graph::default())?;
    let subnets = ranges(network.ranges(context.snapshot).map(IpNet::V4));
    let between_clouds = bootstrap::openings(context, Cloud::Linode, all);
    for (firewall, role) in wanted(context) {
        let mut rules = Rules::default();
        if role.is_none_or(is_server) {
            let sources = ranges(config.spec.kubernetes_api_access.iter().copied());
            rules.open("api", "tcp", Some(&API_PORT.to_string()), &sources);
        }
        if let Some(role) = role {
            rules.open_to_people(context, role);
            rules.open_within(role, &subnets, all);
        }
        for opening in &between_clouds {
            let applies = match role {
                Some(role) => {
                    opening.roles.iter().any(|one| of(context, *one) == of(context, role))
                }
                None => opening.port == API_PORT,
            };
            if applies {
                let (label, port) = (format!("clouds-{}", opening.name), opening.port.to_string());
                rules.open(&label, opening.protocol, Some(&port), &opening.sources);
            }
        }
        if rules.0.len() > MOST_RULES {
            let message = format!(
                "the access lists need {} rules in one firewall, and Linode allows {MOST_RULES} of {MOST_SOURCES} addresses each",
                rules.0.len()
            );
            bail!(
                config
                    .origin
                    .problem("spec.kubernetesApiAccess", message)
                    .help("list fewer and wider ranges")
            );
        }
        graph.add(firewall.name(), FirewallRules::admitting(firewall.clone(), rules.0));
    }
    Ok(())
}

#[derive(Default)]
struct Rules(BTreeMap<String, Opening>);

impl Rules {
    /// Without sources there is no rule, and too many for one rule get several.
    fn open(&mut self, label: &str, protocol: &str, ports: Option<&str>, sources: &[Text]) {
        for (at, sources) in sources.chunks(MOST_SOURCES).enumerate() {
            let label = if at == 0 { label.to_owned() } else { format!("{label}-{}", at + 1) };
            self.0.insert(label, Opening::new(protocol, ports, sources.iter().cloned().collect()));
        }
    }

    fn open_to_people(&mut self, context: &Context<'_>, role: Role) {
        let config = context.config;
        if role == Role::Bastion || !context.has_bastion(Cloud::Linode) {
            self.open("ssh", "tcp", Some("22"), &ranges(config.spec.ssh_access.iter().copied()));
        }
        if role == Role::Node {
            let sources = ranges(config.spec.node_port_access.iter().copied());
            self.open("node-ports-tcp", "tcp", Some(NODE_PORTS), &sources);
            self.open("node-ports-udp", "udp", Some(NODE_PORTS), &sources);
        }
    }

    fn open_within(&mut self, role: Role, subnets: &[Text], all: &Access) {
        if role == Role::Bastion {
            return;
        }
        let ports = if is_server(role) { ALL_BUT_ETCD } else { ALL_PORTS };
        self.open("vpc-tcp", "tcp", Some(ports), subnets);
        self.open("vpc-udp", "udp", Some(ALL_PORTS), subnets);
        self.open("vpc-icmp", "icmp", None, subnets);
        self.open("vpc-ipip", "ipencap", None, subnets);
        if is_server(role) {
            let servers = all.members.iter().map(|member| member.internal.clone().then("/32"));
            self.open("etcd", "tcp", Some(ETCD), &servers.collect_vec());
        }
    }
}

fn ranges(ranges: impl Iterator<Item = IpNet>) -> Vec<Text> {
    let distinct: BTreeSet<IpNet> = ranges.map(|range| range.trunc()).collect();
    distinct.iter().map(|range| range.to_string().into()).collect()
}
