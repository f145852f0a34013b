//! A cluster that has been made, as its stored manifests and its clouds describe it.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use cloudup_api::Config;
use cloudup_engine::Lifecycles;
use cloudup_kubernetes::{
    kubeconfig::{Entry, User},
    objects::ADMIN_GROUP,
    server_url,
};
use cloudup_models::{Context, Ledger, bootstrap::Access};
use cloudup_state::State;
use jiff::Timestamp;

use crate::{
    Session, Survey, access,
    update::{Intent, Request},
};

pub struct Running {
    pub config: Config,
    pub ledger: Ledger,
    pub state: State,
    pub survey: Survey,
    pub access: Access,
}

/// Whom an exported kubeconfig signs in as.
pub enum Identity {
    /// Whoever its context already names.
    Unchanged,
    User(String),
    Admin(Duration),
}

impl Running {
    pub async fn read(session: &Session, cluster: &str) -> Result<Self> {
        Self::of(session, cluster, session.read(cluster).await?).await
    }

    pub async fn of(session: &Session, cluster: &str, state: State) -> Result<Self> {
        let Intent { config, ledger, .. } =
            Intent::new(session, &Request::stored(cluster), &state)?;
        let survey =
            Survey::take(session, cluster, Some(&config), &ledger, &Lifecycles::default()).await?;
        let access =
            cloudup_models::access(&Context::new(&config, &ledger, &survey.snapshot, true))?;
        Ok(Self { config, ledger, state, survey, access })
    }

    /// With `internal`, the address is one that works only inside the cluster's network.
    pub fn kubeconfig(
        &self,
        session: &Session,
        identity: &Identity,
        internal: bool,
    ) -> Result<Entry> {
        let address = access::api_address(&self.survey, &self.access)?;
        let keyring = access::keyring(&self.state)?;
        let name =
            self.config.api_name.as_ref().filter(|_| !internal && session.api_server.is_none());
        let server = match &session.api_server {
            Some(server) => server.clone(),
            None if internal => server_url(&self.internal_address()?),
            None => server_url(name.unwrap_or(&address)),
        };
        let user = match identity {
            Identity::Unchanged => User::Unchanged,
            Identity::User(name) => User::Existing(name.clone()),
            Identity::Admin(lifetime) => {
                ensure!(!lifetime.is_zero(), "--admin needs a lifetime, such as --admin=8h");
                // The prefix keeps a person's name from being one that Kubernetes gives rights to.
                let person = format!("cloudup:{}", session.who);
                User::Admin(keyring.kubernetes.primary.client(
                    &person,
                    ADMIN_GROUP,
                    Timestamp::now(),
                    *lifetime,
                )?)
            }
        };
        Ok(Entry {
            name: self.config.name.clone(),
            server,
            server_is_certified: name.is_some(),
            authorities: keyring.kubernetes.bundle(),
            user,
        })
    }

    fn internal_address(&self) -> Result<String> {
        let mut members = self.access.members.iter();
        let address = members.find_map(|member| member.internal.known(&self.survey.snapshot));
        address.context("the cluster has no control-plane machine")
    }
}
