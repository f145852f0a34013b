//! One look at everything that a cluster has in its clouds.

use anyhow::{Context, Result};
use cloudup_api::{Cloud, Config};
use cloudup_clouds::is_access_denied;
use cloudup_engine::{Finder, Lifecycles, Snapshot};
use cloudup_models::{Connection, Ledger, Provider, pools::Machine};

use crate::Session;

pub struct Survey {
    pub providers: Vec<Box<dyn Provider>>,
    pub snapshot: Snapshot,
}

impl Survey {
    pub async fn take(
        session: &Session,
        cluster: &str,
        config: Option<&Config>,
        ledger: &Ledger,
        lifecycles: &Lifecycles,
    ) -> Result<Self> {
        let (environment, limiters) = (&session.environment, &session.limiters);
        let connection = Connection { cluster, ledger, config, environment, limiters };
        let providers = cloudup_models::connect(&connection)?;
        let mut survey = Self { providers, snapshot: Snapshot::default() };
        survey.refresh(session, lifecycles).await?;
        Ok(survey)
    }

    pub async fn refresh(&mut self, session: &Session, lifecycles: &Lifecycles) -> Result<()> {
        let mut finder = Finder::default();
        self.providers.iter().for_each(|provider| provider.find(&mut finder));
        let found = session.stop.run_until_cancelled(finder.run(lifecycles, is_access_denied));
        self.snapshot = found.await.context("interrupted")??;
        Ok(())
    }

    pub fn machines(&self) -> Vec<Machine> {
        self.providers.iter().flat_map(|provider| provider.machines(&self.snapshot)).collect()
    }

    pub fn provider(&self, cloud: Cloud) -> Option<&dyn Provider> {
        self.providers.iter().map(Box::as_ref).find(|provider| provider.cloud() == cloud)
    }
}
