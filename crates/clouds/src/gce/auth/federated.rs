//! The logins that gcp_auth lacks or cannot point elsewhere, through Google's own library.

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use google_cloud_auth::credentials::{
    AccessTokenCredentials, external_account, impersonated, mds, user_account,
};
use serde_json::Value;

use super::{HOW_TO_LOG_IN, SCOPE};
use crate::{Class, Error, Token, TokenSource, gce::text};

pub enum Login {
    User(Value),
    Federated(Value),
    Impersonated(Value),
    Metadata(String),
}

impl Login {
    pub fn from_file(file: Value) -> Result<Self> {
        let login = match text(&file["type"]) {
            "authorized_user" => Self::User(file),
            "external_account" => Self::Federated(file),
            "impersonated_service_account" => Self::Impersonated(file),
            other => bail!("cloudup cannot log in with the type {other:?}\n{HOW_TO_LOG_IN}"),
        };
        login.credentials()?;
        Ok(login)
    }

    fn credentials(&self) -> Result<AccessTokenCredentials> {
        Ok(match self {
            Self::User(file) => {
                user_account::Builder::new(file.clone()).build_access_token_credentials()
            }
            Self::Federated(file) => external_account::Builder::new(file.clone())
                .with_scopes([SCOPE])
                .build_access_token_credentials(),
            Self::Impersonated(file) => impersonated::Builder::new(file.clone())
                .with_scopes([SCOPE])
                .build_access_token_credentials(),
            Self::Metadata(host) => mds::Builder::default()
                .with_endpoint(format!("http://{host}"))
                .build_access_token_credentials(),
        }?)
    }
}

#[async_trait]
impl TokenSource for Login {
    /// Starts afresh each time, because the library would give a rejected token again.
    async fn fetch(&self) -> Result<Token> {
        let token = self.credentials()?.access_token().await.map_err(|error| {
            // A metadata server that does not answer is more likely absent than busy.
            let passes = error.is_transient() && !matches!(self, Self::Metadata(_));
            let class = if passes { Class::Transient } else { Class::Unauthenticated };
            let error = anyhow::Error::new(error);
            // The outer causes only say, several times, that the login failed.
            let reason =
                error.chain().map(ToString::to_string).find(|it| it.contains("HTTP transport"));
            let reason = reason.unwrap_or_else(|| error.root_cause().to_string());
            Error::new(class, "", format!("{reason}\n{HOW_TO_LOG_IN}"))
        });
        let token = token.context("cannot log in to Google Cloud")?;
        // The library keeps the expiry to itself, so the token is used until it is rejected.
        Ok(Token { value: token.token.into(), lifetime: None })
    }
}
