use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::{
    Class,
    gce::{Method, Service, entries, text},
    poll,
};
use cloudup_engine::{Found, Kind, Owner, Step, Text, fields};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{
    Identity, Project,
    resource::{compact, number, strings},
};

const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub struct DnsZone {
    pub name: String,
    pub id: String,
    /// Without the final dot.
    pub domain: String,
    pub is_private: bool,
    /// The networks that see a private zone.
    pub networks: BTreeSet<String>,
}

impl DnsZone {
    pub fn read(project: &Project, item: &Value) -> Self {
        let networks = entries(&item["privateVisibilityConfig"]["networks"]);
        Self {
            name: text(&item["name"]).to_owned(),
            id: text(&item["id"]).to_owned(),
            domain: text(&item["dnsName"]).trim_end_matches('.').to_owned(),
            is_private: item["visibility"] == "private",
            networks: networks.map(|it| project.name_at(&it["networkUrl"])).collect(),
        }
    }

    pub fn holds(&self, name: &str) -> bool {
        name.strip_suffix(&self.domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }
}

/// The project's Cloud DNS zones. They are read only for a cluster that has had records.
#[derive(Clone, Debug, Default)]
pub struct DnsZones(pub Vec<DnsZone>);

impl DnsZones {
    pub async fn read(project: &Project) -> Result<Self> {
        if project.reach.dns_names.is_empty() {
            return Ok(Self::default());
        }
        let list = || async {
            let path = format!("projects/{}/managedZones", project.id);
            let request = project.client.request(Service::Dns, Method::GET, &path);
            let zones = project.client.all(&request, "managedZones").await?;
            anyhow::Ok(Self(zones.iter().map(|zone| DnsZone::read(project, zone)).collect()))
        };
        project.lists.dns_zones.get_or_try_init(list).await.cloned()
    }
}

/// An A record, named `zone/domain name`. A TXT record of the same name marks it as ours.
pub struct DnsRecord {
    pub addresses: BTreeSet<Text>,
    pub ttl: u32,
}

fields!(DnsRecord { addresses: Update, ttl: Update });

impl DnsRecord {
    pub(super) fn mark(identity: &Identity) -> String {
        format!("\"cloudup={}/{}\"", identity.prefix, identity.id)
    }

    /// The zone's path and the record's full name.
    fn place(project: &Project, name: &str) -> (String, String) {
        let (zone, domain) = name.split_once('/').unwrap_or_default();
        (format!("projects/{}/managedZones/{zone}", project.id), format!("{domain}."))
    }

    async fn sets(project: &Project, name: &str) -> Result<Vec<Value>> {
        let (zone, domain) = Self::place(project, name);
        let request = project.client.request(Service::Dns, Method::GET, &format!("{zone}/rrsets"));
        Ok(project.client.all(&request.query("name", &domain), "rrsets").await?)
    }

    /// Reads the record sets that share one name.
    pub fn found(project: &Project, name: &str, sets: &[Value]) -> Option<Found<Self>> {
        let (a, texts) = (of_type(sets, "A"), strings(&of_type(sets, "TXT")["rrdatas"]));
        let owner = if texts.contains(&Self::mark(&project.identity)) {
            Owner::Ours
        } else if a.is_null() && of_type(sets, "CNAME").is_null() {
            return None;
        } else if texts.iter().any(|text| text.starts_with("\"cloudup=")) {
            Owner::Foreign("another cluster, or one made with another state store".into())
        } else {
            Owner::Foreign("someone else".into())
        };
        let addresses = strings(&a["rrdatas"]).into_iter().map(Text::from).collect();
        let record = Self { addresses, ttl: number(&a["ttl"]).unwrap_or_default() };
        Some(Found::new(name, record, (), owner))
    }

    /// Writes the record and its mark in one change, or with no addresses removes both. Other
    /// texts under the name stay.
    async fn write(step: &Step<'_, Self>, addresses: BTreeSet<String>, ttl: u32) -> Result<()> {
        let (project, client) = (step.cloud, &step.cloud.client);
        let (zone, domain) = Self::place(project, step.name);
        let Some(change) = Self::change(project, step.name, &domain, &addresses, ttl).await? else {
            return Ok(());
        };
        let request = client.request(Service::Dns, Method::POST, &format!("{zone}/changes"));
        let change = match client.send(&request.json(&change).repeatable()).await {
            // A repeat of a change whose reply was lost fails, and leaves nothing to do.
            Err(error)
                if matches!(error.class, Class::Exists | Class::Conflict | Class::NotFound) =>
            {
                let left = Self::change(project, step.name, &domain, &addresses, ttl).await?;
                return left.map_or(Ok(()), |_| Err(error.into()));
            }
            reply => reply?,
        };
        let path = format!("{zone}/changes/{}", text(&change["id"]));
        let is_done = || async {
            Ok((client.get(Service::Dns, &path).await?["status"] == "done").then_some(()))
        };
        if change["status"] == "done" { Ok(()) } else { Ok(poll(&path, PATIENCE, is_done).await?) }
    }

    /// What is still to be done. A deletion must repeat the record set exactly as it is.
    async fn change(
        project: &Project,
        name: &str,
        domain: &str,
        addresses: &BTreeSet<String>,
        ttl: u32,
    ) -> Result<Option<Value>> {
        let sets = Self::sets(project, name).await?;
        let is_foreign = Self::found(project, name, &sets).is_some_and(|found| !found.is_ours());
        anyhow::ensure!(!is_foreign, "someone else has just written {domain}");
        let mut texts = strings(&of_type(&sets, "TXT")["rrdatas"]);
        texts.remove(&Self::mark(&project.identity));
        texts.extend((!addresses.is_empty()).then(|| Self::mark(&project.identity)));
        let text_ttl = number(&of_type(&sets, "TXT")["ttl"]).unwrap_or(ttl);
        let (mut deletions, mut additions) = (Vec::new(), Vec::new());
        for (kind, data, ttl) in [("A", addresses, ttl), ("TXT", &texts, text_ttl)] {
            let old = of_type(&sets, kind);
            if strings(&old["rrdatas"]) != *data || (!data.is_empty() && old["ttl"] != ttl) {
                let new = json!({"name": domain, "type": kind, "ttl": ttl, "rrdatas": data});
                deletions.extend((!old.is_null()).then_some(old));
                additions.extend((!data.is_empty()).then_some(new));
            }
        }
        let change = compact(json!({"deletions": deletions, "additions": additions}));
        Ok((change != json!({})).then_some(change))
    }
}

fn of_type<'a>(sets: &'a [Value], kind: &str) -> &'a Value {
    sets.iter().find(|set| set["type"] == kind).unwrap_or(&Value::Null)
}

#[async_trait]
impl Kind for DnsRecord {
    const KIND: &'static str = "gce.DnsRecord";
    type Cloud = Project;
    type Live = ();

    async fn list(project: &Project) -> Result<Vec<Found<Self>>> {
        let mut names = Vec::new();
        for zone in DnsZones::read(project).await?.0 {
            let held = project.reach.dns_names.iter().filter(|name| zone.holds(name));
            names.extend(held.map(|name| format!("{}/{name}", zone.name)));
        }
        let sets = try_join_all(names.iter().map(|name| Self::sets(project, name))).await?;
        let found = names.iter().zip(sets).map(|(name, sets)| Self::found(project, name, &sets));
        Ok(found.flatten().collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        let addresses = try_join_all(self.addresses.iter().map(|it| step.resolve(it))).await?;
        Self::write(step, addresses.into_iter().collect(), self.ttl).await
    }

    async fn update(&self, _found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        self.create(step).await
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Self::write(step, BTreeSet::new(), found.spec.ttl).await
    }
}
