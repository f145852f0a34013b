//! The steps that contact machines or Kubernetes.

use std::{collections::BTreeMap, net::IpAddr};

use anyhow::Result;
use cloudup_api::{Cloud, Config, Group, PodNetwork, Role};
use cloudup_engine::{Graph, Key, Text, WriteOnly};
use cloudup_tasks::cluster::{Admission, Keys, Route, Settings, Target};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Access, Member, addons, labels};
use crate::Context;

pub(crate) fn add_steps(context: &Context<'_>, access: &Access, graph: &mut Graph) -> Result<()> {
    let config = context.config;
    let members = own_members(config, access).collect_vec();
    let addons = addons::wanted(context, access, graph);
    if members.iter().any(|(member, _)| lacks_keys(context, member)) {
        match require_ssh(config, access) {
            Err(problem) if context.cloud_only => graph.warn(problem.to_string()),
            outcome => outcome?,
        }
    }
    if context.cloud_only || members.is_empty() {
        return Ok(());
    }
    let revision = context.ledger.cluster.revisions.unwrap_or_default().control_plane;
    let add_keys = |(member, group): (&Member, &Group)| {
        let (disk, may_found) = (member.disk_id.clone(), group.role == Role::ControlPlane);
        let keys = Keys { disk, revision, machine: target(access, member), may_found };
        graph.add_to(&group.name, &member.name, keys).key().clone()
    };
    let keys: Vec<Key> = members.into_iter().map(add_keys).collect();

    let route = route(config, access);
    let settings = graph.add(Settings::NAME, settings(context, access, &addons, route.clone()));
    keys.iter().for_each(|first| graph.after(&settings, first));
    for joiner in &access.joiners {
        let admission = Admission { machine: joiner.machine_id.clone(), route: route.clone() };
        let admission = graph.add_to(&joiner.group, &joiner.name, admission);
        keys.iter().for_each(|first| graph.after(&admission, first));
    }
    Ok(())
}

/// The API, and SSH to each machine that runs etcd.
pub fn route(config: &Config, access: &Access) -> Route {
    let members = own_members(config, access).filter(|(_, group)| group.role == Role::ControlPlane);
    Route {
        api: access.api_address.clone().unwrap_or_default(),
        members: members.map(|(member, _)| target(access, member)).collect(),
    }
}

/// Machines with user data of their own have no use for cloudup's keys.
fn own_members<'a>(
    config: &'a Config,
    access: &'a Access,
) -> impl Iterator<Item = (&'a Member, &'a Group)> {
    let with_group = access.members.iter().filter_map(|it| Some((it, config.group(&it.group)?)));
    with_group.filter(|(_, group)| group.spec.user_data.is_none())
}

fn target(access: &Access, member: &Member) -> Target<Text> {
    let public = member.public.as_ref().filter(|_| access.bastion.is_none());
    Target {
        name: member.name.clone(),
        id: member.machine_id.clone(),
        address: public.unwrap_or(&member.internal).clone(),
        bastion: access.bastion.clone().unwrap_or_default(),
    }
}

fn lacks_keys(context: &Context<'_>, member: &Member) -> bool {
    let record = &context.ledger.cluster;
    let revision = record.revisions.unwrap_or_default().control_plane;
    let delivered = record.keys.get(&member.name).filter(|it| it.revision == revision);
    delivered.is_none_or(|it| Some(&it.disk) != member.disk_id.known(context.snapshot).as_ref())
}

fn require_ssh(config: &Config, access: &Access) -> Result<(), cloudup_api::Problem> {
    let allowed = &config.spec.ssh_access;
    let is_public = access.bastion.is_some() || access.members.iter().all(|it| it.public.is_some());
    // Allowing a private range says that cloudup runs inside the network, or over a VPN.
    let is_inside =
        allowed.iter().any(|range| matches!(range.addr(), IpAddr::V4(it) if it.is_private()));
    let (cause, help) = if allowed.is_empty() {
        (
            "it lets nobody in",
            "add this computer's address; you can remove it once the keys are there",
        )
    } else if !is_public && !is_inside {
        (
            "the control plane has no public address",
            "add a Bastion group, or add the private range from which you run cloudup",
        )
    } else {
        return Ok(());
    };
    let message = format!("there is no route for delivering the cluster's keys over SSH: {cause}");
    Err(config.origin.problem("spec.sshAccess", message).help(help))
}

fn settings(
    context: &Context<'_>,
    access: &Access,
    addons: &[addons::Addon],
    route: Route,
) -> Settings {
    let config = context.config;
    let groups = config.groups.iter().filter(|group| group.role != Role::Bastion).collect_vec();
    let wanted =
        groups.iter().map(|group| (labels::group_value(&group.name), labels::wanted(group)));
    let members = route.members.iter().map(|member| member.name.to_lowercase()).collect_vec();
    let document = json!({
        "version": 1,
        "groups": wanted.collect::<Value>(),
        "members": members,
        "addons": addons::document(addons),
    });
    let joins_later = |group: &&Group| group.role == Role::Node && group.cloud != Cloud::Linode;
    let revisions = context.ledger.cluster.revisions.unwrap_or_default();
    Settings {
        network: network(config),
        nodes: groups.iter().map(|group| (group.name.clone(), describe(group))).collect(),
        addons: addons.iter().map(|addon| (addon.name.to_owned(), addon.describe())).collect(),
        join_token: groups.iter().any(joins_later).then_some(revisions.join),
        document: WriteOnly::new(addons::fill(&document, access)),
        route,
    }
}

fn network(config: &Config) -> BTreeMap<String, String> {
    let plugin = match config.pod_network {
        PodNetwork::Cilium => "cilium",
        PodNetwork::Calico => "calico",
        PodNetwork::Flannel => "flannel",
        PodNetwork::Kubenet => "kubenet",
        PodNetwork::Gce => "gce",
        PodNetwork::Cni => Settings::OWN_PLUGIN,
    };
    BTreeMap::from([
        (Settings::PLUGIN.into(), plugin.into()),
        ("podCIDR".into(), config.pod_cidr.to_string()),
        ("serviceClusterIPRange".into(), config.service_cidr.to_string()),
        ("clusterDNSDomain".into(), config.cluster_dns_domain.clone()),
    ])
}

fn describe(group: &Group) -> String {
    let pair = |(key, value)| format!("{key}={value}");
    let annotations =
        group.spec.node_annotations.iter().map(|it| format!("annotation {}", pair(it)));
    let taints = group.taints.iter().map(|taint| format!("taint {taint}"));
    let labels = group.node_labels.iter().map(pair);
    [group.role.slug().to_owned()]
        .into_iter()
        .chain(labels)
        .chain(taints)
        .chain(annotations)
        .join(", ")
}
