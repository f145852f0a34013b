//! One look at a Linode account. Kinds that read the same list share it here.

use std::collections::BTreeSet;

use anyhow::Result;
use cloudup_clouds::linode::{Client, wire};
use cloudup_engine::Owner;
use futures::future::try_join_all;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::Mark;

pub(super) const INSTANCES: &str = "linode/instances";
pub(super) const FIREWALLS: &str = "networking/firewalls";
pub(super) const BALANCERS: &str = "nodebalancers";
pub(super) const VOLUMES: &str = "volumes";
pub(super) const VPCS: &str = "vpcs";
/// The filter travels in a header, so past this many terms the whole list is read instead.
const MOST_FILTER_TERMS: usize = 40;

/// What to look for besides the cluster's own resources.
#[derive(Clone, Debug, Default)]
pub struct Interests {
    /// Parts of the labels that machines and volumes could be given.
    pub labels: BTreeSet<String>,
    pub images: BTreeSet<String>,
    /// The label or id of a VPC that someone else made.
    pub shared_vpc: Option<String>,
    pub dns_names: BTreeSet<String>,
    pub ssh_keys: bool,
    /// Only when the cluster is being deleted: until then they are Kubernetes's to manage.
    pub made_by_kubernetes: bool,
}

pub struct Account {
    pub(super) client: Client,
    pub(super) mark: Mark,
    pub(super) interests: Interests,
    lists: Lists,
}

#[derive(Default)]
struct Lists {
    instances: OnceCell<Vec<wire::Instance>>,
    firewalls: OnceCell<Vec<wire::Firewall>>,
    balancers: OnceCell<Vec<wire::Balancer>>,
    ports: OnceCell<Vec<Port>>,
    volumes: OnceCell<Vec<wire::Volume>>,
    vpcs: OnceCell<Vec<wire::Vpc>>,
    addresses: OnceCell<Vec<wire::VpcAddress>>,
    domains: OnceCell<Vec<wire::Domain>>,
}

/// A port of one of the cluster's balancers.
pub(super) struct Port {
    pub balancer: String,
    pub path: String,
    pub config: wire::BalancerConfig,
}

impl Account {
    pub fn new(client: Client, mark: Mark, interests: Interests) -> Self {
        Self { client, mark, interests, lists: Lists::default() }
    }

    pub(super) async fn instances(&self) -> Result<&[wire::Instance]> {
        let filter = self.filter(self.interests.labels.iter().map(String::as_str));
        self.once(&self.lists.instances, INSTANCES, filter).await
    }

    pub(super) async fn volumes(&self) -> Result<&[wire::Volume]> {
        let filter = self.filter(self.interests.labels.iter().map(String::as_str));
        self.once(&self.lists.volumes, VOLUMES, filter).await
    }

    pub(super) async fn firewalls(&self) -> Result<&[wire::Firewall]> {
        self.once(&self.lists.firewalls, FIREWALLS, self.filter([&*self.mark.prefix])).await
    }

    pub(super) async fn balancers(&self) -> Result<&[wire::Balancer]> {
        let controllers = self.interests.made_by_kubernetes.then_some(super::balancer::CONTROLLERS);
        let filter = self.filter(controllers.into_iter().chain([&*self.mark.prefix]));
        self.once(&self.lists.balancers, BALANCERS, filter).await
    }

    /// An account has few VPCs, and ours could have been renamed.
    pub(super) async fn vpcs(&self) -> Result<&[wire::Vpc]> {
        self.once(&self.lists.vpcs, VPCS, None).await
    }

    /// The addresses in the VPCs that the cluster could have machines in.
    pub(super) async fn addresses(&self) -> Result<&[wire::VpcAddress]> {
        let read = || async {
            let (vpcs, instances) = futures::try_join!(self.vpcs(), self.instances())?;
            let ours = instances.iter().filter(|instance| self.owns(&instance.tags));
            let ours: BTreeSet<u64> = ours.map(|instance| instance.id).collect();
            let matters = |vpc: &&wire::Vpc| {
                let mut members = vpc.subnets.iter().flat_map(|subnet| &subnet.linodes);
                let shared = self.interests.shared_vpc.as_ref();
                shared.is_some_and(|name| *name == vpc.label || *name == vpc.id.to_string())
                    || members.any(|member| ours.contains(&member.id))
            };
            let lists = vpcs.iter().filter(matters).map(|vpc| async move {
                self.client.list(&format!("{VPCS}/{}/ips", vpc.id), None).await
            });
            anyhow::Ok(try_join_all(lists).await?.concat())
        };
        Ok(self.lists.addresses.get_or_try_init(read).await?)
    }

    pub(super) async fn ports(&self) -> Result<&[Port]> {
        let read = || async {
            let ours = self.balancers().await?.iter().filter(|one| self.owns(&one.tags));
            let lists = ours.map(|balancer| async move {
                let path = format!("{BALANCERS}/{}/configs", balancer.id);
                let configs = self.client.list::<wire::BalancerConfig>(&path, None).await?;
                anyhow::Ok(configs.into_iter().map(move |config| Port {
                    balancer: balancer.label.clone(),
                    path: format!("{path}/{}", config.id),
                    config,
                }))
            });
            anyhow::Ok(try_join_all(lists).await?.into_iter().flatten().collect())
        };
        Ok(self.lists.ports.get_or_try_init(read).await?)
    }

    /// The domains that could hold the cluster's names. A cluster without any reads none.
    pub(super) async fn domains(&self) -> Result<&[wire::Domain]> {
        let names = self.interests.dns_names.iter().map(String::as_str);
        let parents = names.flat_map(|name| {
            std::iter::successors(Some(name), |name| Some(name.split_once('.')?.1))
        });
        let terms: Vec<Value> = parents.map(|parent| json!({"domain": parent})).collect();
        if terms.is_empty() {
            return Ok(&[]);
        }
        self.once(&self.lists.domains, "domains", Some(json!({"+or": terms}))).await
    }

    pub(super) fn owns(&self, tags: &[String]) -> bool {
        self.mark.owner(tags) == Owner::Ours
    }

    /// Why a resource with these tags counts as one that the cluster's Kubernetes made.
    pub(super) fn kubernetes_evidence(&self, tags: &[String]) -> Option<String> {
        let tag = self.mark.kubernetes_tag();
        let is_tagged = tags.iter().any(|one| one.eq_ignore_ascii_case(&tag));
        (is_tagged && self.interests.made_by_kubernetes)
            .then(|| format!("Kubernetes made it: it has the tag {tag}"))
    }

    /// Makes a resource whose label is unique in the account, exactly once.
    pub(super) async fn create_tagged(&self, path: &str, body: &Value) -> Result<Value> {
        let filter = json!({"label": body["label"]});
        let is_it = |one: &Value| {
            let tags = serde_json::from_value::<Vec<String>>(one["tags"].clone());
            one["label"] == body["label"] && tags.is_ok_and(|tags| self.owns(&tags))
        };
        Ok(self.client.create(path, body, Some(&filter), is_it).await?)
    }

    /// Makes a resource whose label is evidence enough, exactly once, and gives its id.
    pub(super) async fn create_labelled(&self, path: &str, body: &Value) -> Result<u64> {
        let is_it = |one: &Value| one["label"] == body["label"];
        id_of(self.client.create(path, body, None, is_it).await?)
    }

    pub(super) async fn put(&self, path: &str, body: &Value) -> Result<()> {
        Ok(self.client.put(path, body).await?)
    }

    fn filter<'a>(&self, labels: impl IntoIterator<Item = &'a str>) -> Option<Value> {
        let tags = [self.mark.cluster_tag(), self.mark.kubernetes_tag(), self.mark.kops_tag()];
        let tags = tags.into_iter().filter(|tag| tag.len() <= super::LONGEST_TAG);
        let labels = labels.into_iter().map(|part| json!({"label": {"+contains": part}}));
        let terms: Vec<Value> = tags.map(|tag| json!({"tags": tag})).chain(labels).collect();
        (terms.len() <= MOST_FILTER_TERMS).then(|| json!({"+or": terms}))
    }

    async fn once<'a, T: DeserializeOwned>(
        &self,
        cell: &'a OnceCell<Vec<T>>,
        path: &str,
        filter: Option<Value>,
    ) -> Result<&'a [T]> {
        Ok(cell.get_or_try_init(|| self.client.list(path, filter.as_ref())).await?)
    }
}

pub(super) fn id_of(made: Value) -> Result<u64> {
    Ok(serde_json::from_value::<wire::Id>(made)?.id)
}
