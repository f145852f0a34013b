//! Where a cluster's resources may be. The ledger remembers it, so that nothing is lost from view
//! when the manifests stop mentioning it.

use std::collections::BTreeSet;

use cloudup_api::{Cloud, Config, GceMode, Group, Role};
use cloudup_tasks::gce::{Questions, Reach};

use super::{iam, machine, names};
use crate::{Scope, names::Names};

const HOST_PROJECT: &str = "project/";
const DNS_NAME: &str = "dns/";
const TARGET_POOL: &str = "targetPool/";
const OWN_ACCOUNTS: &str = "iam/serviceAccounts";

pub fn scope(config: &Config) -> Scope {
    let mut places = BTreeSet::new();
    places.extend(names::host_project(config).map(|host| format!("{HOST_PROJECT}{host}")));
    let api_name = config.api_name.as_ref().filter(|_| config.cloud == Cloud::Gce);
    places.extend(api_name.map(|name| format!("{DNS_NAME}{name}")));
    let standalone = config.groups_in(Cloud::Gce).filter(|it| it.gce.mode == GceMode::Standalone);
    places.extend(standalone.flat_map(target_pools).map(|pool| format!("{TARGET_POOL}{pool}")));
    places.extend(iam::makes_accounts(config).then(|| OWN_ACCOUNTS.to_owned()));
    Scope {
        account: config.project.clone(),
        regions: config.subnets_in(Cloud::Gce).map(|subnet| subnet.region.clone()).collect(),
        places,
    }
}

pub fn target_pools(group: &Group) -> impl Iterator<Item = String> {
    group.gce.target_pools.iter().map(|pool| names::located(&group.region, pool))
}

pub fn reach(scope: &Scope, cluster: &Names, config: Option<&Config>) -> Reach {
    let places = |kind: &str| {
        scope.places.iter().filter_map(|it| it.strip_prefix(kind)).map(String::from).collect()
    };
    let email = |role| {
        let has_accounts = scope.places.contains(OWN_ACCOUNTS);
        has_accounts.then(|| names::account_email(cluster, role, &scope.account))
    };
    let mut reach = Reach {
        regions: scope.regions.clone(),
        host_projects: places(HOST_PROJECT),
        dns_names: places(DNS_NAME),
        target_pools: places(TARGET_POOL),
        accounts: [Role::ControlPlane, Role::Node].into_iter().filter_map(email).collect(),
        controller: email(Role::ControlPlane),
        node_tag: config.is_none().then(|| names::cluster_tag(cluster)),
        secrets: [names::join_secret(cluster)].into(),
        ..Reach::default()
    };
    let Some(config) = config else { return reach };
    reach
        .shared_networks
        .extend(config.network_id(Cloud::Gce).map(|_| names::network(config, cluster)));
    let existing = config.subnets_in(Cloud::Gce).filter(|subnet| subnet.id.is_some());
    reach.shared_subnets.extend(existing.map(|subnet| names::subnet(config, cluster, subnet)));
    for group in config.groups_in(Cloud::Gce) {
        let interfaces = group.gce.additional_network_interfaces.iter();
        reach.shared_subnets.extend(interfaces.map(|it| names::interface(config, group, it).1));
    }
    reach
}

pub fn questions(config: &Config) -> Questions {
    let mut questions = Questions::default();
    questions.regions.extend(config.subnets_in(Cloud::Gce).map(|subnet| subnet.region.clone()));
    for group in config.groups_in(Cloud::Gce) {
        questions.machine_types.insert(group.machine_type.clone());
        questions.images.insert(group.image.clone());
        questions.images.extend(group.gce.disks.iter().filter_map(|disk| disk.image.clone()));
        questions.target_pools.extend(target_pools(group));
        let account = iam::given_account(config, group).filter(|it| *it != iam::DEFAULT);
        questions.accounts.extend(account.map(String::from));
        questions.key_variables.extend(machine::key_variables(group).cloned());
    }
    questions
}
