//! Repeated looks at the machines and their Nodes. Pools that roll together share them.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::{Context, Result};
use cloudup_api::Role;
use cloudup_clouds::is_access_denied;
use cloudup_engine::{Finder, Lifecycles, Snapshot};
use cloudup_kubernetes::{
    Client,
    nodes::{self, Node},
    validate::{provider_id, unready_reason},
};
use cloudup_models::pools::{Machine, MachineState};
use cloudup_rollout::Health;
use cloudup_state::State;

use super::{Inspection, lock};
use crate::{Session, access, roster::Rosters, update::Planned};

pub(super) async fn connect(session: &Session, state: &State, planned: &Planned) -> Result<Client> {
    let Planned { intent, survey, .. } = planned;
    let context = cloudup_models::Context::new(
        &intent.config,
        &intent.ledger,
        &survey.snapshot,
        session.cloud_only,
    );
    access::client(session, state, survey, &cloudup_models::access(&context)?).await
}

pub(super) struct Nodes {
    /// By provider id, or by name while a Node has none.
    all: HashMap<String, Node>,
    ready_components: HashSet<(String, String)>,
}

impl Nodes {
    pub async fn list(session: &Session, client: &Client) -> Result<Self> {
        let why = || Some("Kubernetes has not listed its Nodes".to_owned());
        Ok(Self::new(session.waiting(why, nodes::list(client)).await?))
    }

    pub fn new(nodes: Vec<Node>) -> Self {
        let key = |node: &Node| provider_id(node).unwrap_or_else(|| nodes::name(node).to_owned());
        let all = nodes.into_iter().map(|node| (key(&node), node)).collect();
        Self { all, ready_components: HashSet::new() }
    }

    pub fn of(&self, machine: &Machine) -> Option<&Node> {
        self.all.get(&machine.provider_id.to_lowercase()).or_else(|| self.all.get(&machine.name))
    }

    fn problem(&self, machine: &Machine, role: Role) -> Option<String> {
        let Some(node) = self.of(machine) else { return Some("has not joined".to_owned()) };
        let needed: &[&str] = match role {
            Role::ControlPlane => {
                &["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"]
            }
            Role::ApiServer => &["kube-apiserver"],
            Role::Node | Role::Bastion => &[],
        };
        let is_ready =
            |it: &str| self.ready_components.contains(&(nodes::name(node).into(), it.into()));
        let missing = needed.iter().find(|component| !is_ready(component));
        let unready = unready_reason(node).map(|reason| format!("is not ready: {reason}"));
        unready.or(missing.map(|component| format!("has no ready {component} pod")))
    }
}

pub(super) struct Look {
    began: Instant,
    pub snapshot: Snapshot,
    pub rosters: Rosters,
    /// Absent when Kubernetes is not asked.
    pub nodes: Option<Result<Nodes>>,
}

impl Look {
    pub fn node(&self, machine: &Machine) -> Option<&Node> {
        self.nodes.as_ref()?.as_ref().ok()?.of(machine)
    }

    pub fn kubernetes_failure(&self) -> Option<&anyhow::Error> {
        self.nodes.as_ref()?.as_ref().err()
    }

    pub fn health(&self, machine: &Machine, role: Role) -> Health {
        let nodes = self.nodes.as_ref().filter(|_| role != Role::Bastion);
        match (machine.state, nodes) {
            (MachineState::Deleting, _) => Health::Deleting,
            (MachineState::Stopped | MachineState::Failed, _) => Health::Down,
            (MachineState::Starting, _) => Health::Unready("has not started".to_owned()),
            (MachineState::Running, None) => Health::Ready,
            (MachineState::Running, Some(Ok(nodes))) => {
                nodes.problem(machine, role).map_or(Health::Ready, Health::Unready)
            }
            (MachineState::Running, Some(Err(error))) => {
                Health::Unready(format!("cannot be checked: {}", error.root_cause()))
            }
        }
    }
}

pub(super) struct Watch<'a> {
    session: &'a Session,
    inspection: &'a Inspection,
    client: Mutex<Option<Client>>,
    latest: tokio::sync::Mutex<Option<Arc<Look>>>,
}

impl<'a> Watch<'a> {
    pub fn new(session: &'a Session, inspection: &'a Inspection) -> Self {
        let client = Mutex::new(inspection.client.clone());
        Self { session, inspection, client, latest: tokio::sync::Mutex::default() }
    }

    pub fn client(&self) -> Result<Client> {
        lock(&self.client).clone().context("the API server has no address yet")
    }

    /// Without a balancer, the API's address can change with its machine.
    pub fn reconnect(&self, client: Client) {
        *lock(&self.client) = Some(client);
    }

    /// A look that began after this call did.
    pub async fn look(&self) -> Result<Arc<Look>> {
        let asked = Instant::now();
        let mut latest = self.latest.lock().await;
        if let Some(look) = latest.as_ref().filter(|look| look.began > asked) {
            return Ok(look.clone());
        }
        let began = Instant::now();
        let providers = &self.inspection.planned.survey.providers;
        let mut finder = Finder::default();
        providers.iter().for_each(|provider| provider.find_machines(&mut finder));
        let lifecycles = Lifecycles::default();
        let (snapshot, nodes) = tokio::join!(finder.run(&lifecycles, is_access_denied), async {
            if self.session.cloud_only { None } else { Some(self.nodes().await) }
        });
        let snapshot = snapshot?;
        let machines = providers.iter().flat_map(|it| it.machines(&snapshot)).collect();
        let fleets = providers.iter().flat_map(|it| it.fleets(&snapshot)).collect();
        let rosters = Rosters::new(machines, fleets);
        Ok(latest.insert(Arc::new(Look { began, snapshot, rosters, nodes })).clone())
    }

    async fn nodes(&self) -> Result<Nodes> {
        let client = self.client()?;
        let (all, ready_components) =
            tokio::try_join!(nodes::list(&client), nodes::ready_components(&client))?;
        Ok(Nodes { ready_components, ..Nodes::new(all) })
    }
}
