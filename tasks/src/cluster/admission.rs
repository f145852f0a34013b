//! A short-lived join token for one machine.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_engine::{Found, Kind, Owner, Step, Text, fields};
use cloudup_kubernetes::objects;
use jiff::Timestamp;

use super::{Link, Route};

const LIFETIME: Duration = Duration::from_hours(1);

pub struct Admission {
    /// The machine's id, which changes when it is made again.
    pub machine: Text,
    pub route: Route,
}

fields!(Admission { machine: Update, route: AtCreation });

#[async_trait]
impl Kind for Admission {
    const KIND: &'static str = "cluster.JoinToken";
    const SECONDS: (u32, u32) = (1, 0);
    type Cloud = Link;
    type Live = ();

    async fn list(link: &Link) -> Result<Vec<Found<Self>>> {
        let found = |(name, id): (&String, &String)| {
            let spec = Self { machine: id.as_str().into(), route: Route::default() };
            Found::new(name, spec, (), Owner::Ours)
        };
        Ok(link.record().admitted.iter().map(found).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        let link = step.cloud;
        let id = step.resolve(&self.machine).await?;
        let keyring = link.keyring()?;
        let expires = Some(Timestamp::now().checked_add(LIFETIME.max(link.patience))?);
        // The machine may have been made before the latest stage of a rotation.
        let tokens = keyring.join.trusted().map(|key| key.for_machine(step.name));
        let secrets = tokens.map(|token| objects::join_token(&token, expires)).collect();
        link.write(step, &self.route, secrets).await?;
        let name = step.name.to_owned();
        link.edit(move |record| drop(record.admitted.insert(name.clone(), id.clone()))).await
    }

    async fn update(&self, _: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        self.create(step).await
    }

    /// The token itself expires.
    async fn delete(_: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        let name = step.name.to_owned();
        step.cloud.edit(move |record| drop(record.admitted.remove(&name))).await
    }
}
