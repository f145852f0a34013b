//! Opens a state store with the same logins as the clouds' clients.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::{Environment, TokenSource, Tokens, azure, gce};
use cloudup_state::{Access, Location, Store};
use secrecy::SecretString;

struct Cached(Tokens);

#[async_trait]
impl cloudup_state::TokenSource for Cached {
    async fn token(&self) -> Result<SecretString> {
        Ok(self.0.get(None).await?)
    }
}

pub fn open_store(location: Location, environment: &Environment) -> Result<Store> {
    let variables = environment.iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
    let mut access = Access { variables: variables.collect(), ..Access::default() };
    let cached = |source: Arc<dyn TokenSource>| Some(Arc::new(Cached(Tokens::new(source))) as _);
    match location {
        Location::Gcs { .. } if environment.get("STORAGE_EMULATOR_HOST").is_none() => {
            access.google = cached(gce::auth::token_source(environment)?);
        }
        Location::Azure { .. } => access.azure = cached(azure::storage_login(environment)?),
        _ => {}
    }
    Store::open(location, &access)
}
