//! What cloudup meant to do, written before the cloud is. Losing it can only make cloudup
//! remove less.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use cloudup_api::Cloud;
use cloudup_tasks::cluster::Record;
use serde::{Deserialize, Serialize};

use crate::{Provider, pools::Rolls};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    /// Twelve random hex digits, part of the mark on every resource. A first preview has one of
    /// its own, so it must stay out of names and task fields.
    pub id: String,
    /// Everywhere that the cluster has ever had resources.
    pub scopes: BTreeMap<Cloud, Scope>,
    /// The keys, tokens and settings that the cluster has been given.
    pub cluster: Record,
    /// See [`Provider::login`].
    pub logins: BTreeMap<Cloud, String>,
    pub label_keys: BTreeSet<String>,
    /// Resources that the cluster uses but did not make, so that deletion can say it left them.
    pub shared: BTreeSet<String>,
    pub rolls: Rolls,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scope {
    /// The project or subscription.
    pub account: String,
    pub regions: BTreeSet<String>,
    /// Other containers written to, such as DNS zones and resource groups, as `kind/name`.
    pub places: BTreeSet<String>,
}

impl Ledger {
    pub fn record_login(&mut self, provider: &dyn Provider) {
        self.logins.extend(provider.login().map(|login| (provider.cloud(), login.to_owned())));
    }

    /// In another account an update would build a second cluster, and a deletion would find
    /// nothing and then erase the keys of the first.
    pub fn check_login(&self, provider: &dyn Provider) -> Result<()> {
        let cloud = provider.cloud();
        if let Some((known, found)) = self.logins.get(&cloud).zip(provider.login()) {
            ensure!(
                known == found,
                "the cluster is in the {cloud} account {known:?}, but the token is for {found:?}\n\
                 help: use a token of the cluster's account"
            );
        }
        Ok(())
    }

    pub(crate) fn widen(&mut self, cloud: Cloud, scope: Scope) -> Result<()> {
        let known = self.scopes.entry(cloud).or_insert_with(|| scope.clone());
        ensure!(
            known.account == scope.account,
            "the cluster is in {} and cannot move to {}\n\
             help: restore the old value, or make a new cluster there",
            known.account,
            scope.account
        );
        known.regions.extend(scope.regions);
        known.places.extend(scope.places);
        Ok(())
    }
}
