//! The cluster's keys on one control-plane disk.

use std::sync::atomic::Ordering;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_engine::{Found, Kind, Owner, Step, Text, fields};

use super::{Link, Record, Target, record::Delivery};

pub struct Keys {
    /// The id of the disk that keeps them.
    pub disk: Text,
    pub revision: u32,
    pub machine: Target<Text>,
    /// False for a machine that runs no etcd.
    pub may_found: bool,
}

fields!(Keys { disk: Update, revision: Update, machine: AtCreation, may_found: AtCreation });

#[async_trait]
impl Kind for Keys {
    const KIND: &'static str = "cluster.Keys";
    const SECONDS: (u32, u32) = (45, 0);
    type Cloud = Link;
    type Live = ();

    async fn list(link: &Link) -> Result<Vec<Found<Self>>> {
        let found = |(name, delivery): (&String, &Delivery)| {
            let (disk, revision) = (delivery.disk.as_str().into(), delivery.revision);
            let spec = Self { disk, revision, machine: Target::default(), may_found: false };
            Found::new(name, spec, (), Owner::Ours)
        };
        Ok(link.record().keys.iter().map(found).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        let link = step.cloud;
        let disk = step.resolve(&self.disk).await?;
        let files = serde_json::to_vec(&link.keyring()?.control_plane_files())?;
        let shell = link.log_in(&self.machine.resolve(step).await?, link.patience).await?;
        let founds = self.may_found && claim_founding(&mut link.record(), &disk);
        if founds {
            let founder = Some(disk.clone());
            link.edit(move |record| record.founder.clone_from(&founder)).await?;
        }
        link.api_is_down.fetch_or(founds, Ordering::Relaxed);
        shell.run(if founds { "keys first" } else { "keys" }, &files, link.patience).await?;
        let (name, delivery) = (step.name.to_owned(), Delivery { disk, revision: self.revision });
        link.edit(move |record| {
            record.founded |= founds;
            record.keys.insert(name.clone(), delivery.clone());
        })
        .await
    }

    async fn update(&self, _: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        self.create(step).await
    }

    async fn delete(_: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        let name = step.name.to_owned();
        let forget = move |record: &mut Record| {
            record.keys.remove(&name);
            record.host_keys.remove(&name);
        };
        step.cloud.edit(forget).await
    }

    fn headline(&self) -> String {
        "over SSH".into()
    }
}

/// The first disk to answer founds the cluster, and no other ever does.
fn claim_founding(record: &mut Record, disk: &str) -> bool {
    !record.founded && record.founder.get_or_insert_with(|| disk.into()) == disk
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blank_disk_never_founds_a_second_cluster() {
        let mut record = Record::default();
        assert!(claim_founding(&mut record, "a"));
        assert!(!claim_founding(&mut record, "b"));
        assert!(claim_founding(&mut record, "a"), "an interrupted delivery is repeated");
        record.founded = true;
        assert!(!claim_founding(&mut record, "a"));
    }
}
