use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Context, Result};
use async_trait::async_trait;
use cloudup_clouds::linode::wire;
use cloudup_engine::{Found, Kind, Owner, Step, Text, fields};
use futures::future::try_join_all;
use serde_json::json;

use super::Account;
use crate::owners::stranger;

/// Linode rounds a TTL up to one of a few values. This is one of them.
const TTL: u32 = 120;

/// The A records of one name. A TXT record beside them, made first and deleted last, marks them.
pub struct DnsRecord {
    pub domain: String,
    pub addresses: BTreeSet<Text>,
}

fields!(DnsRecord { domain: Replace, addresses: Update });

/// The account's primary domains that could hold the cluster's names.
pub struct Domains(Vec<wire::Domain>);

impl Domains {
    pub(super) async fn read(account: Arc<Account>) -> Result<Self> {
        let domains = account.domains().await.context("cannot list Linode Domains")?;
        Ok(Self(domains.iter().filter(|domain| domain.r#type == "master").cloned().collect()))
    }

    /// The closest domain around `name`, or the one that `zone` gives by name or id.
    pub fn holding(&self, name: &str, zone: Option<&str>) -> Option<&str> {
        let is_chosen = |domain: &&wire::Domain| {
            zone.is_none_or(|zone| {
                zone.trim_end_matches('.') == domain.domain || zone == domain.id.to_string()
            })
        };
        let around = self.0.iter().filter(is_chosen).map(|domain| domain.domain.as_str());
        around.filter(|domain| relative(name, domain).is_some()).max_by_key(|domain| domain.len())
    }
}

fn relative<'a>(name: &'a str, domain: &str) -> Option<&'a str> {
    let rest = name.strip_suffix(domain)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_suffix('.') }
}

/// One name in one domain.
struct Place<'a> {
    account: &'a Account,
    path: String,
    name: &'a str,
}

impl<'a> Place<'a> {
    fn new(account: &'a Account, domain: &wire::Domain, name: &'a str) -> Option<Self> {
        let path = format!("domains/{}/records", domain.id);
        Some(Self { account, path, name: relative(name, &domain.domain)? })
    }

    async fn of(step: &Step<'a, DnsRecord>, domain: &str) -> Result<Self> {
        let found = step.cloud.domains().await?.iter().find(|one| one.domain == domain);
        let place = found.and_then(|found| Self::new(step.cloud, found, step.name));
        place.with_context(|| format!("the domain {domain} does not exist"))
    }

    /// The marks, and the records that answer for the name.
    async fn read(&self) -> Result<(Vec<wire::Record>, Vec<wire::Record>)> {
        let filter = json!({"name": self.name});
        let mut records: Vec<wire::Record> =
            self.account.client.list(&self.path, Some(&filter)).await?;
        records.retain(|record| record.name.eq_ignore_ascii_case(self.name));
        let is_mark =
            |it: &mut wire::Record| it.r#type == "TXT" && it.target.starts_with("cloudup cluster ");
        let marks = records.extract_if(.., is_mark).collect();
        records.retain(|record| matches!(record.r#type.as_str(), "A" | "CNAME"));
        Ok((marks, records))
    }

    async fn add(&self, kind: &str, target: &str) -> Result<()> {
        let body = json!({"type": kind, "name": self.name, "target": target, "ttl_sec": TTL});
        let is_it =
            |it: &wire::Record| it.r#type == kind && it.name == self.name && it.target == target;
        self.account
            .client
            .create(&self.path, &body, Some(&json!({"name": self.name})), is_it)
            .await?;
        Ok(())
    }

    async fn remove(&self, record: &wire::Record) -> Result<()> {
        Ok(self.account.client.delete(&format!("{}/{}", self.path, record.id)).await?)
    }
}

async fn look(
    account: &Account,
    domain: &wire::Domain,
    name: &str,
) -> Result<Option<Found<DnsRecord>>> {
    let Some(place) = Place::new(account, domain, name) else { return Ok(None) };
    let (marks, records) = place.read().await?;
    let owners = marks.iter().map(|mark| account.mark.owner_by_description(&mark.target));
    let owner = owners.max_by_key(|owner| *owner == Owner::Ours);
    let owner = owner.or_else(|| (!records.is_empty()).then(stranger));
    let addresses = records.iter().map(|record| record.target.as_str().into()).collect();
    let spec = DnsRecord { domain: domain.domain.clone(), addresses };
    Ok(owner.map(|owner| Found::new(name, spec, (), owner)))
}

#[async_trait]
impl Kind for DnsRecord {
    const KIND: &'static str = "linode.DNSRecord";
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Account;
    type Live = ();

    async fn list(account: &Account) -> Result<Vec<Found<Self>>> {
        let names = &account.interests.dns_names;
        let mut looks = Vec::new();
        for domain in account.domains().await? {
            looks.extend(names.iter().map(|name| look(account, domain, name)));
        }
        Ok(try_join_all(looks).await?.into_iter().flatten().collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        let place = Place::of(step, &self.domain).await?;
        place.add("TXT", &step.cloud.mark.description()).await?;
        for address in &self.addresses {
            place.add("A", &step.resolve(address).await?).await?;
        }
        Ok(())
    }

    async fn update(&self, _: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        let place = Place::of(step, &self.domain).await?;
        let (_, records) = place.read().await?;
        let wanted =
            try_join_all(self.addresses.iter().map(|address| step.resolve(address))).await?;
        for address in wanted.iter().filter(|it| records.iter().all(|record| record.target != **it))
        {
            place.add("A", address).await?;
        }
        for record in records.iter().filter(|record| !wanted.contains(&record.target)) {
            place.remove(record).await?;
        }
        Ok(())
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        let place = Place::of(step, &found.spec.domain).await?;
        let (mut marks, records) = place.read().await?;
        marks.retain(|mark| step.cloud.mark.owner_by_description(&mark.target) == Owner::Ours);
        for record in records.iter().chain(&marks) {
            place.remove(record).await?;
        }
        Ok(())
    }
}
