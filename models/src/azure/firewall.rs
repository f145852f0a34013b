//! One security group for the cluster. Its rules name machines by role.

use std::collections::BTreeSet;

use cloudup_api::{Cloud, Group, Role};
use cloudup_engine::{Graph, Ref, Text};
use cloudup_tasks::azure::{
    ApplicationSecurityGroup, Attachment, NetworkSecurityGroup, SecurityRule, Subnet, Tagged,
};
use ipnet::IpNet;

use super::Place;
use crate::bootstrap::{API_PORT, Opening};

const ALL: &str = "*";
const ALL_BUT_ETCD: [&str; 2] = ["0-2378", "2382-65535"];
const NODE_PORTS: &str = "30000-32767";

type Machines = BTreeSet<Ref<Tagged<ApplicationSecurityGroup>>>;

/// A role that has no machines on Azure has an empty set.
pub struct Firewall {
    pub group: Ref<Tagged<NetworkSecurityGroup>>,
    servers: Machines,
    nodes: Machines,
    bastions: Machines,
}

impl Firewall {
    pub fn of(place: &Place<'_>) -> Self {
        let role = |purpose, exists: bool| {
            exists.then(|| Ref::named(&place.name(purpose))).into_iter().collect()
        };
        Self {
            group: Ref::named(&place.name("firewall")),
            servers: role("control-plane", place.config.cloud == Cloud::Azure),
            nodes: role("nodes", true),
            bastions: role("bastions", place.context.has_bastion(Cloud::Azure)),
        }
    }

    pub fn build(&self, place: &Place<'_>, graph: &mut Graph) {
        let Self { servers, nodes, bastions, .. } = self;
        let (spec, kubernetes) = (&place.config.spec, &(servers | nodes));
        let everyone = &(kubernetes | bastions);
        place.add("firewall", NetworkSecurityGroup {}, graph);
        for role in everyone {
            graph.add(
                role.name(),
                Tagged { common: place.common(None), part: ApplicationSecurityGroup {} },
            );
        }
        let rule = |protocol, ports: &[&str], to| self.rule(protocol, ports, to);
        let outside = |ranges: &[IpNet], rule| SecurityRule { sources: sources(ranges), ..rule };
        let inside = |from: &Machines, rule| SecurityRule { from: from.clone(), ..rule };
        let tagged = |tag: &str, rule| SecurityRule { sources: [tag.into()].into(), ..rule };
        let entrance = if bastions.is_empty() { everyone } else { bastions };
        let rules = [
            ("ssh", outside(&spec.ssh_access, rule("tcp", &["22"], entrance))),
            (
                "api",
                outside(
                    &spec.kubernetes_api_access,
                    rule("tcp", &[&API_PORT.to_string()], servers),
                ),
            ),
            ("node-ports", outside(&spec.node_port_access, rule(ALL, &[NODE_PORTS], nodes))),
            ("bastions", inside(bastions, rule("tcp", &["22"], kubernetes))),
            ("control-plane", inside(servers, rule(ALL, &[ALL], kubernetes))),
            ("nodes", inside(nodes, rule(ALL, &[ALL], nodes))),
            ("nodes-to-control-plane", inside(nodes, rule(ALL, &ALL_BUT_ETCD, servers))),
            ("health-probes", tagged("AzureLoadBalancer", rule(ALL, &[ALL], kubernetes))),
        ];
        for (purpose, rule) in rules {
            self.add(purpose, rule, graph);
        }
        // Azure's default rules admit the whole network, and every network peered with it.
        let others = SecurityRule { access: "Deny".to_owned(), ..rule(ALL, &[ALL], everyone) };
        self.add("others", tagged(ALL, others), graph);
    }

    pub fn open(&self, opening: Opening, graph: &mut Graph) {
        let to = opening.roles.iter().flat_map(|role| self.machines(*role)).cloned().collect();
        let rule = self.rule(opening.protocol, &[&opening.port.to_string()], &to);
        self.add(
            opening.name,
            SecurityRule { sources: opening.sources.into_iter().collect(), ..rule },
            graph,
        );
    }

    /// The security group goes on each interface too, because an existing subnet is never changed.
    pub fn attachment(&self, group: &Group, subnet: Ref<Subnet>) -> Attachment {
        Attachment {
            subnet: Some(subnet),
            security_group: Some(self.group.clone()),
            roles: self.machines(group.role).clone(),
            balancers: BTreeSet::new(),
        }
    }

    fn machines(&self, role: Role) -> &Machines {
        match role {
            Role::ControlPlane | Role::ApiServer => &self.servers,
            Role::Node => &self.nodes,
            Role::Bastion => &self.bastions,
        }
    }

    fn rule(&self, protocol: &str, ports: &[&str], to: &Machines) -> SecurityRule {
        SecurityRule {
            security_group: self.group.clone(),
            access: "Allow".to_owned(),
            direction: "Inbound".to_owned(),
            protocol: protocol.to_owned(),
            ports: ports.iter().map(|&port| port.to_owned()).collect(),
            sources: BTreeSet::new(),
            from: Machines::new(),
            to: to.clone(),
            provisioned: true,
        }
    }

    /// A rule from nobody, or to nobody, is no rule.
    fn add(&self, purpose: &str, rule: SecurityRule, graph: &mut Graph) {
        if !rule.to.is_empty() && (!rule.sources.is_empty() || !rule.from.is_empty()) {
            graph.add(&SecurityRule::name(&self.group, purpose), rule);
        }
    }
}

/// Azure refuses ranges that overlap. The machines have no IPv6 addresses to admit anyone to.
fn sources(ranges: &[IpNet]) -> BTreeSet<Text> {
    let is_within_another =
        |range: &IpNet| ranges.iter().any(|other| other != range && other.contains(range));
    let needed = ranges.iter().filter(|range| range.addr().is_ipv4() && !is_within_another(range));
    needed.map(|range| range.to_string().into()).collect()
}
