//! What machines may do. A node may read the join token and nothing else, a bastion has no
//! account, and the control plane gets what its enabled controllers need.

use std::collections::BTreeSet;

use cloudup_api::{Cloud, Config, Group, PodNetwork, Role};
use cloudup_engine::{Graph, Key, Kind, Ref, Text, WriteOnly};
use cloudup_tasks::gce::{
    AccountUser, Catalog, Instance, Mig, ProjectBinding, Secret, ServiceAccount, Template,
    machine::Account, roles,
};

use super::names;
use crate::{Context, bootstrap};

/// Stands for the project's Compute Engine account.
pub const DEFAULT: &str = "default";
const SCOPE_ROOT: &str = "https://www.googleapis.com/auth/";

pub struct Accounts {
    pub join_secret: Ref<Secret>,
    control_plane: Option<Ref<ServiceAccount>>,
    node: Option<Ref<ServiceAccount>>,
}

pub fn makes_accounts(config: &Config) -> bool {
    config.spec.cloud_config.gce_service_account.is_none()
}

/// The existing account that the manifests name for a group.
pub fn given_account<'a>(config: &'a Config, group: &'a Group) -> Option<&'a str> {
    let own = group.gce.service_account.as_ref().and_then(|account| account.email.as_deref());
    own.or(config.spec.cloud_config.gce_service_account.as_deref())
}

pub fn build(context: &Context<'_>, graph: &mut Graph) -> Accounts {
    let config = context.config;
    let join_secret = Ref::named(&names::join_secret(&context.names));
    let mut accounts = Accounts { join_secret, control_plane: None, node: None };
    if makes_accounts(config) {
        let mut add = |role: Role| {
            let display_name = format!("{} of {:.80}", role.slug(), config.name);
            graph.add(&names::account(&context.names, role), ServiceAccount { display_name })
        };
        accounts.node = Some(add(Role::Node));
        let mut members = config.groups_in(Cloud::Gce).filter(|it| it.role == Role::ControlPlane);
        let is_used = members.any(|group| given_account(config, group).is_none());
        accounts.control_plane = is_used.then(|| add(Role::ControlPlane));
    }
    if let Some(user) = &accounts.control_plane {
        let roles = control_plane_roles(config);
        if roles.contains(roles::INSTANCES) {
            for account in accounts.node.iter().chain([user]) {
                graph.add(
                    account.name(),
                    AccountUser { account: account.clone(), user: user.clone() },
                );
            }
        }
        graph.add(user.name(), ProjectBinding { account: user.clone(), roles });
    } else {
        hold_roles_in_use(context, graph);
    }
    let joiners = config.groups_in(Cloud::Gce).filter(|group| group.role == Role::Node);
    let given = joiners.filter_map(|group| given_account(config, group));
    let given = given.chain(config.spec.cloud_config.gce_service_account.as_deref());
    let own = accounts.node.iter().map(|account| account.output("email"));
    let readers = given.map(|email| in_full(context, email)).chain(own);
    let readers = readers.chain(held_readers(context)).collect();
    let value = WriteOnly::new(bootstrap::join_token(context));
    graph.add(accounts.join_secret.name(), Secret { value, readers });
    accounts
}

/// The control plane's controllers run as its old account until its machines have rolled.
fn hold_roles_in_use(context: &Context<'_>, graph: &mut Graph) {
    let Context { snapshot, names, .. } = context;
    let [control, node] = [Role::ControlPlane, Role::Node].map(|it| names::account(names, it));
    let Some(email) = Ref::<ServiceAccount>::named(&control).output("email").known(snapshot) else {
        return;
    };
    let runs_as_it = |it: &Account| it.email.known(snapshot).as_ref() == Some(&email);
    let mut machines = snapshot.ours::<Instance>();
    if let Some(user) = machines.find(|it| it.spec.machine.service_account.iter().any(runs_as_it)) {
        let grants = [
            (ProjectBinding::KIND, &control),
            (AccountUser::KIND, &control),
            (AccountUser::KIND, &node),
        ];
        for (kind, name) in grants {
            graph
                .hold(&Key::new(kind, name), format!("{} needs it until it has rolled", user.name));
        }
    }
}

/// Google goes on repairing a held group, and the new machines must be able to join.
fn held_readers(context: &Context<'_>) -> impl Iterator<Item = Text> {
    let snapshot = context.snapshot;
    let held = context.held_in(Cloud::Gce, Role::Node).filter(|it| it.resource.kind() == Mig::KIND);
    held.filter_map(|machine| {
        let template = &snapshot.get::<Mig>(machine.resource.name())?.spec.template;
        let machine = &snapshot.get::<Template>(template.name())?.spec.machine;
        Some(machine.service_account.as_ref()?.email.clone())
    })
}

fn control_plane_roles(config: &Config) -> BTreeSet<String> {
    let has_volumes = config.spec.cloud_config.gcp_pd_csi_driver.enabled != Some(false);
    let needs = [
        (roles::VIEWER, true),
        (roles::BALANCERS, true),
        (roles::FIREWALLS, true),
        (roles::ROUTES, config.pod_network == PodNetwork::Kubenet),
        (roles::DISKS, has_volumes),
        (roles::INSTANCES, has_volumes || config.spec.cluster_autoscaler.enabled),
    ];
    needs.into_iter().filter(|(_, is_needed)| *is_needed).map(|(role, _)| role.into()).collect()
}

fn in_full(context: &Context<'_>, email: &str) -> Text {
    let default = context.snapshot.fact::<Catalog>().and_then(|it| it.default_account.as_deref());
    default.filter(|_| email == DEFAULT).unwrap_or(email).into()
}

impl Accounts {
    pub fn of(&self, context: &Context<'_>, group: &Group) -> Option<Account> {
        let email = match (given_account(context.config, group), group.role) {
            (Some(email), _) => in_full(context, email),
            (None, Role::Bastion) => return None,
            (None, Role::ControlPlane) => self.control_plane.as_ref()?.output("email"),
            (None, Role::Node | Role::ApiServer) => self.node.as_ref()?.output("email"),
        };
        Some(Account { email, scopes: scopes(group) })
    }
}

pub fn cloud_platform_scope() -> String {
    format!("{SCOPE_ROOT}cloud-platform")
}

pub fn scopes(group: &Group) -> BTreeSet<String> {
    let given = group.gce.service_account.iter().flat_map(|account| &account.scopes);
    let scopes: BTreeSet<String> = given.map(|scope| scope_url(scope)).collect();
    if scopes.is_empty() { [cloud_platform_scope()].into() } else { scopes }
}

/// Takes a URL, its last part, or one of gcloud's aliases.
fn scope_url(scope: &str) -> String {
    let name = match scope {
        url if url.starts_with("https://") => return url.to_owned(),
        "compute-ro" => "compute.readonly",
        "compute-rw" => "compute",
        "logging-write" => "logging.write",
        "monitoring-read" => "monitoring.read",
        "monitoring-write" => "monitoring.write",
        "service-control" => "servicecontrol",
        "service-management" => "service.management.readonly",
        "sql-admin" => "sqlservice.admin",
        "storage-full" => "devstorage.full_control",
        "storage-ro" => "devstorage.read_only",
        "storage-rw" => "devstorage.read_write",
        "trace" => "trace.append",
        "userinfo-email" => "userinfo.email",
        name => name,
    };
    format!("{SCOPE_ROOT}{name}")
}
