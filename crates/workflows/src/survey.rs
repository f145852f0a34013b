//! One look at everything that a cluster has in its clouds.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use cloudup_api::{Cloud, Config};
use cloudup_clouds::is_access_denied;
use cloudup_engine::{Finder, Lifecycles, Snapshot};
use cloudup_models::{
    Connection, Ledger, Provider, bootstrap,
    pools::{Fleet, Machine, MachineState},
};
use cloudup_tasks::cluster::{self, Link};

use crate::{Session, roster::Rosters};

const MOST_GROUPS_ASKED: usize = 3;

pub struct Survey {
    pub providers: Vec<Box<dyn Provider>>,
    pub snapshot: Snapshot,
    pub link: Arc<Link>,
    /// False for a deletion, which takes the machines away with all that they were given.
    has_manifests: bool,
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
        let patience = config.map_or(Duration::ZERO, bootstrap::timeout);
        let link = Arc::new(Link::new(session.dialer(cluster), ledger.cluster.clone(), patience));
        let mut survey = Self {
            providers,
            snapshot: Snapshot::default(),
            link,
            has_manifests: config.is_some(),
        };
        survey.refresh(session, lifecycles).await?;
        survey.providers.iter().try_for_each(|provider| ledger.check_login(provider.as_ref()))?;
        Ok(survey)
    }

    pub async fn refresh(&mut self, session: &Session, lifecycles: &Lifecycles) -> Result<()> {
        let mut finder = Finder::default();
        self.providers.iter().for_each(|provider| provider.find(&mut finder));
        if self.has_manifests && !session.cloud_only {
            cluster::find(&self.link, &mut finder);
        }
        let why = || Some("a cloud is slow or failing; -v 2 shows each request".to_owned());
        let found = session.waiting(why, finder.run(lifecycles, is_access_denied));
        let found = session.stop.run_until_cancelled(found);
        self.snapshot = found.await.context("interrupted")??;
        Ok(())
    }

    pub fn machines(&self) -> Vec<Machine> {
        self.providers.iter().flat_map(|provider| provider.machines(&self.snapshot)).collect()
    }

    pub fn fleets(&self) -> Vec<Fleet> {
        self.providers.iter().flat_map(|provider| provider.fleets(&self.snapshot)).collect()
    }

    pub(crate) fn rosters(&self) -> Rosters {
        Rosters::new(self.machines(), self.fleets())
    }

    /// The clouds' own words on why some groups have fewer machines than were asked for.
    pub(crate) async fn refusals(&self, config: &Config) -> Vec<String> {
        let rosters = self.rosters();
        let short = config.groups.iter().filter(|group| {
            let roster = rosters.of(&group.name);
            let made = roster.machines.iter().filter(|it| it.state != MachineState::Failed);
            made.count() < roster.fleets.iter().map(|fleet| fleet.target as usize).sum()
        });
        let mut warnings = Vec::new();
        for group in short.take(MOST_GROUPS_ASKED).collect::<Vec<_>>() {
            let Some(provider) = self.provider(group.cloud) else { continue };
            // A plan must not fail for want of a warning.
            let reasons = provider.group_errors(&self.snapshot, &group.name).await;
            let first = reasons.unwrap_or_default().into_iter().next();
            warnings.extend(first.map(|it| format!("group {} lacks machines: {it}", group.name)));
        }
        warnings
    }

    pub fn provider(&self, cloud: Cloud) -> Option<&dyn Provider> {
        self.providers.iter().map(Box::as_ref).find(|provider| provider.cloud() == cloud)
    }
}
