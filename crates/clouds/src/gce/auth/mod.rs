//! Logging in to Google Cloud.

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::{Environment, StaticToken, TokenSource};

pub fn token_source(environment: &Environment) -> Result<Arc<dyn TokenSource>> {
    let token = environment.get("GOOGLE_OAUTH_ACCESS_TOKEN").context(
        "no Google Cloud credentials\n\
         help: set GOOGLE_OAUTH_ACCESS_TOKEN, or try cloudup without a cloud with --sandbox",
    )?;
    Ok(Arc::new(StaticToken::new(token)))
}

pub fn quota_project(environment: &Environment) -> Option<String> {
    environment.get("GOOGLE_CLOUD_QUOTA_PROJECT").map(str::to_owned)
}
