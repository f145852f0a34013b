//! What the cluster made without cloudup: Kubernetes' balancers, firewall rules, routes and
//! volumes, and disks that were kept when their machine went. Only `delete cluster` looks for them.
//!
//! A balancer carries no mark. Its firewall rule does name it, and is aimed at a network tag that
//! only this cluster's Nodes have. So the rule is the evidence, and is deleted last.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use async_trait::async_trait;
use cloudup_clouds::gce::{Query, entries, relative, text};
use cloudup_engine::{Found, Holds, Key, Kind, Lookup, Owner, Step, Usage, fields};
use futures::{future::try_join_all, try_join};
use serde_json::Value;

use super::{
    Network, Project, Secret, Subnet,
    mark::ID_LABEL,
    resource::{Lists, last, number, strings},
};

const NAMES: &str = "name eq '(a[0-9a-f]{31}|k8s-).*'";
/// Each collection that a balancer has a part in, and the fields by which it uses others.
const PARTS: [(&str, Lists, &str); 8] = [
    ("forwardingRules", Lists::Regional, ",target,backendService,network,subnetwork"),
    ("addresses", Lists::Regional, ",subnetwork"),
    ("targetPools", Lists::Regional, ",healthChecks"),
    ("backendServices", Lists::Regional, ",healthChecks,backends/group,network"),
    ("healthChecks", Lists::Global, ""),
    ("healthChecks", Lists::Regional, ""),
    ("httpHealthChecks", Lists::Global, ""),
    ("instanceGroups", Lists::Aggregated, ",network,subnetwork"),
];

/// Named `collection/` and then as any other resource.
pub struct Leftover {
    path: String,
    disk_gb: u32,
}

fields!(Leftover { path: Replace, disk_gb: Replace });

/// A resource, and why it is the cluster's.
pub(super) struct Claim {
    item: Value,
    evidence: String,
    /// The firewall rules that prove it.
    proofs: Vec<Value>,
}

impl Leftover {
    /// The name that the cloud controller is given, and puts at the start of its routes' names.
    pub fn controller_name(id: &str) -> String {
        format!("cloudup-{id}")
    }

    /// What must wait for a machine to go: its volumes, and anything that a controller on it
    /// would make again.
    pub(super) async fn waiting_for(
        project: &Project,
        runs_controllers: bool,
        is_machine: impl Fn(&str) -> bool,
    ) -> Result<Vec<Key>> {
        let is_attached =
            |claim: &Claim| entries(&claim.item["users"]).any(|user| is_machine(last(user)));
        let waiting =
            claims(project).await?.iter().filter(|it| runs_controllers || is_attached(it));
        Ok(waiting.map(|claim| key(project, &claim.item["selfLink"])).collect())
    }
}

fn collection(link: &Value) -> &str {
    text(link).rsplit('/').nth(1).unwrap_or_default()
}

fn key(project: &Project, link: &Value) -> Key {
    let name = project.name_at(link);
    match collection(link) {
        "networks" => Key::new(Network::KIND, &name),
        "subnetworks" => Key::new(Subnet::KIND, &name),
        other => Key::new(Leftover::KIND, &format!("{other}/{name}")),
    }
}

async fn claims(project: &Project) -> Result<&[Claim]> {
    let Some(node_tag) = &project.reach.node_tag else { return Ok(&[]) };
    let read = || async {
        let (balancers, routes, disks) =
            try_join!(balancers(project, node_tag), routes(project), disks(project))?;
        anyhow::Ok([balancers, routes, disks].into_iter().flatten().collect())
    };
    Ok(project.lists.leftovers.get_or_try_init(read).await?)
}

async fn disks(project: &Project) -> Result<Vec<Claim>> {
    let id = &project.identity.id;
    let filter = format!("labels.{ID_LABEL} = \"{id}\"");
    let query = Query { filter: &filter, fields: "selfLink,sizeGb,users" };
    let evidence = format!("it has the label {ID_LABEL}={id}");
    let claim = |item| Claim { item, evidence: evidence.clone(), proofs: Vec::new() };
    Ok(project.list("disks", Lists::Aggregated, query).await?.into_iter().map(claim).collect())
}

async fn routes(project: &Project) -> Result<Vec<Claim>> {
    let filter = format!("name eq {}-.*", Leftover::controller_name(&project.identity.id));
    let query = Query { filter: &filter, fields: "selfLink,description,network" };
    let routes = project.list("routes", Lists::GlobalWithHosts, query).await?.into_iter();
    let evidence = "Kubernetes made this route, and named it with the cluster's id";
    let claim = |item| Claim { item, evidence: evidence.into(), proofs: Vec::new() };
    Ok(routes.filter(|route| route["description"] == "k8s-node-route").map(claim).collect())
}

async fn balancers(project: &Project, node_tag: &str) -> Result<Vec<Claim>> {
    let query = Query { filter: NAMES, fields: "selfLink,network,targetTags" };
    let (mut rules, secrets) =
        try_join!(project.list("firewalls", Lists::GlobalWithHosts, query), Secret::list(project))?;
    rules.retain(|rule| strings(&rule["targetTags"]) == BTreeSet::from([node_tag.to_owned()]));
    // The tag comes from the cluster's name alone, which another state store's cluster may share.
    if rules.is_empty() || secrets.iter().any(|secret| !secret.is_ours()) {
        return Ok(Vec::new());
    }
    let list = |(collection, lists, links): (&'static str, Lists, &str)| {
        let fields = format!("selfLink{links}");
        async move { project.list(collection, lists, Query { filter: NAMES, fields: &fields }).await }
    };
    let parts = try_join_all(PARTS.map(list)).await?;
    let mut rules_by_subject = BTreeMap::<&str, Vec<Value>>::new();
    for link in rules.iter().map(|rule| &rule["selfLink"]) {
        if let Some(subject) = subject(last(link)) {
            rules_by_subject.entry(subject).or_default().push(link.clone());
        }
    }
    let mut claims = Vec::new();
    for item in parts.into_iter().flatten() {
        let proofs = subject(last(&item["selfLink"])).and_then(|it| rules_by_subject.get(it));
        if let Some(proofs @ [first, ..]) = proofs.map(Vec::as_slice) {
            let evidence = format!("its firewall rule {} is aimed at {node_tag}", last(first));
            claims.push(Claim { item, evidence, proofs: proofs.to_vec() });
        }
    }
    rules.retain(|rule| subject(last(&rule["selfLink"])).is_some());
    let evidence = format!("Kubernetes aimed this rule at {node_tag} alone");
    claims.extend(rules.into_iter().map(|item| Claim {
        item,
        evidence: evidence.clone(),
        proofs: Vec::new(),
    }));
    Ok(claims)
}

/// What a name that Kubernetes chose is about: one Service's balancer, as in `k8s-fw-a<uid>`, or
/// all of a cluster's, as in `k8s-<cluster>-node-hc` and `k8s-ig--<cluster>`.
fn subject(name: &str) -> Option<&str> {
    name.split('-').find(|part| {
        let is_hex = part.chars().all(|c| c.is_ascii_hexdigit());
        is_hex && (part.len() == 16 || (part.len() == 32 && part.starts_with('a')))
    })
}

#[async_trait]
impl Kind for Leftover {
    const KIND: &'static str = "gce.Leftover";
    const SECONDS: (u32, u32) = (8, 8);
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        let found = |Claim { item, evidence, proofs }: &Claim| {
            let link = &item["selfLink"];
            let disk_gb = number(&item["sizeGb"]).unwrap_or_default();
            let leftover = Self { path: relative(text(link)).to_owned(), disk_gb };
            let single = ["target", "backendService", "network", "subnetwork"].map(|it| &item[it]);
            let groups = entries(&item["backends"]).map(|backend| &backend["group"]);
            let links = single.into_iter().chain(groups).chain(entries(&item["healthChecks"]));
            let links = links.chain(proofs).filter(|link| link.is_string());
            let mut uses: Vec<Key> = links.map(|link| key(project, link)).collect();
            if collection(link) == "forwardingRules" {
                uses.push(Key::new(Self::KIND, &format!("addresses/{}", project.name_at(link))));
            }
            Found {
                holds: if collection(link) == "disks" { Holds::UserData } else { Holds::Nothing },
                uses,
                evidence: Some(evidence.clone()),
                ..Found::new(key(project, link).name(), leftover, (), Owner::Ours)
            }
        };
        Ok(claims(project).await?.iter().map(found).collect())
    }

    async fn create(&self, _step: &Step<'_, Self>) -> Result<()> {
        bail!("cloudup does not make {}", self.path)
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&found.spec.path).await?)
    }

    fn headline(&self) -> String {
        if self.disk_gb > 0 { format!("{} GB", self.disk_gb) } else { String::new() }
    }

    fn usage(&self, _lookup: &Lookup<'_>) -> Usage {
        let balancers = self.path.contains("/forwardingRules/").into();
        Usage { disk_gb: self.disk_gb.into(), balancers, ..Usage::default() }
    }
}
