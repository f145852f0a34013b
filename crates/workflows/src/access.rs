//! The cluster's keys, and the applies and connections that need them.

use anyhow::{Context, Result};
use async_trait::async_trait;
use cloudup_engine::{Finder, Lifecycles};
use cloudup_kubernetes::Client;
use cloudup_models::{Ledger, bootstrap::Access};
use cloudup_pki::Keyring;
use cloudup_state::{State, Writer};
use cloudup_tasks::cluster::{Edit, Home, Record, Revisions};
use jiff::Timestamp;
use secrecy::ExposeSecret;

use crate::{Session, Survey};

/// The name of the keys among the cluster's secrets.
pub const KEYRING: &str = "keyring";

pub fn keyring(state: &State) -> Result<Keyring> {
    let stored = state.secrets.get(KEYRING)?.context(
        "the state store has no keys for this cluster\n\
         help: `cloudup update cluster --yes` makes them for a new cluster; for one that has run, \
         bring the store's secrets back from a backup",
    )?;
    Keyring::from_bytes(stored.expose_secret())
}

/// Stores the keys, and then tells the ledger, from which plans learn that they have changed.
pub async fn save_keyring(writer: &Writer, keyring: &Keyring) -> Result<()> {
    writer.save_secrets(&[(KEYRING, &keyring.to_bytes()?)]).await?;
    edit_record(writer, |record| record.revisions = Some(Revisions::of(keyring))).await
}

async fn edit_record(writer: &Writer, change: impl FnOnce(&mut Record) + Send) -> Result<()> {
    writer.edit_ledger(|ledger: &mut Ledger| change(&mut ledger.cluster)).await
}

/// New keys are made only for a cluster that has never had any: others would lock its machines out.
pub(crate) async fn keyring_or_new(writer: &Writer) -> Result<Keyring> {
    let state = writer.state().await;
    let had_keys = state.ledger::<Ledger>()?.is_some_and(|it| it.cluster.revisions.is_some());
    let keyring = if had_keys || state.secrets.contains(KEYRING) {
        keyring(&state)?
    } else {
        let new = Keyring::generate(Timestamp::now())?;
        writer.save_secrets(&[(KEYRING, &new.to_bytes()?)]).await?;
        new
    };
    edit_record(writer, |record| record.revisions = Some(Revisions::of(&keyring))).await?;
    Ok(keyring)
}

/// Lets `work` use the survey's link.
pub(crate) async fn with_keys<T>(
    writer: &Writer,
    survey: &Survey,
    keyring: Keyring,
    work: impl Future<Output = T>,
) -> T {
    survey.link.serve(keyring, &Locked { writer, survey }, work).await
}

/// Connects to the API server. Sends no request.
pub async fn client(
    session: &Session,
    state: &State,
    survey: &Survey,
    access: &Access,
) -> Result<Client> {
    let dialer = &survey.link.dialer;
    crate::validate::require_kubernetes(session)?;
    let address = if dialer.is_directed() { String::new() } else { api_address(survey, access)? };
    dialer.connect(&address, &keyring(state)?).await
}

pub(crate) fn api_address(survey: &Survey, access: &Access) -> Result<String> {
    let address = access.api_address.as_ref().and_then(|it| it.known(&survey.snapshot));
    address
        .context("the cluster's API has no address yet\nhelp: run `cloudup update cluster --yes`")
}

/// A cluster under its lock.
struct Locked<'a> {
    writer: &'a Writer,
    survey: &'a Survey,
}

#[async_trait]
impl Home for Locked<'_> {
    /// Looks afresh, because the machine may be newer than the survey.
    async fn host_keys(&self, name: &str) -> Result<Option<Vec<String>>> {
        for provider in &self.survey.providers {
            let mut finder = Finder::default();
            provider.find_machines(&mut finder);
            let found =
                finder.run(&Lifecycles::default(), cloudup_clouds::is_access_denied).await?;
            if let Some(machine) = provider.machines(&found).iter().find(|it| it.name == name) {
                return provider.host_keys(machine).await;
            }
        }
        Ok(Some(Vec::new()))
    }

    async fn save(&self, edits: &[Edit]) -> Result<()> {
        edit_record(self.writer, |record| edits.iter().for_each(|edit| edit(record))).await
    }
}
