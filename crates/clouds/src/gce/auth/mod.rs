//! Logging in to Google Cloud, in the order that Terraform and Google's libraries use.
//!
//! The source is picked here from the [`Environment`], because the libraries' own search would
//! read the process's variables and probe the metadata address.

mod exchange;
mod federated;

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use self::{
    exchange::{Impersonation, ServiceAccountKey},
    federated::Login,
};
use crate::{Environment, StaticToken, TokenSource};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const HOW_TO_LOG_IN: &str = "help: run `gcloud auth application-default login`, or set \
    GOOGLE_APPLICATION_CREDENTIALS or GOOGLE_OAUTH_ACCESS_TOKEN; or try cloudup without a cloud by \
    adding --sandbox";

/// Sends no request.
pub fn token_source(environment: &Environment) -> Result<Arc<dyn TokenSource>> {
    let own = own_identity(environment)?;
    match environment.get("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT") {
        Some(account) => Ok(Arc::new(Impersonation::new(environment, own, account)?)),
        None => Ok(own),
    }
}

/// The project that pays for a person's requests.
pub fn quota_project(environment: &Environment) -> Option<String> {
    let from_file = || {
        let uses_file = environment.get("GOOGLE_OAUTH_ACCESS_TOKEN").is_none()
            && environment.get("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT").is_none();
        let (_, file) = uses_file.then(|| credentials(environment))?.ok()??;
        file["quota_project_id"].as_str().map(str::to_owned)
    };
    environment.get("GOOGLE_CLOUD_QUOTA_PROJECT").map(str::to_owned).or_else(from_file)
}

fn own_identity(environment: &Environment) -> Result<Arc<dyn TokenSource>> {
    if let Some(token) = environment.get("GOOGLE_OAUTH_ACCESS_TOKEN") {
        return Ok(Arc::new(StaticToken::new(token)));
    }
    if let Some((origin, file)) = credentials(environment)? {
        let source: Result<Arc<dyn TokenSource>> = match file["type"].as_str() {
            Some("service_account") => {
                ServiceAccountKey::new(environment, &file).map(|key| Arc::new(key) as _)
            }
            _ => Login::from_file(file).map(|login| Arc::new(login) as _),
        };
        return source.with_context(|| format!("cannot use the Google credentials in {origin}"));
    }
    match environment.get("GCE_METADATA_HOST") {
        Some(host) => Ok(Arc::new(Login::Metadata(host.to_owned()))),
        None => bail!("there are no Google Cloud credentials\n{HOW_TO_LOG_IN}"),
    }
}

/// A credentials file, and where it came from.
fn credentials(environment: &Environment) -> Result<Option<(String, Value)>> {
    let variables = ["GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"];
    let named = variables.into_iter().find_map(|name| Some((name, environment.get(name)?)));
    // Errors name the variable and not its value, which may be a key where a path was meant.
    let (origin, text) = match named {
        Some((name, json)) if json.trim_start().starts_with('{') => (name.into(), Ok(json.into())),
        Some((name, path)) => {
            (format!("the file that {name} names"), std::fs::read_to_string(path))
        }
        None => match gcloud_file(environment).filter(|path| path.exists()) {
            Some(path) => (path.display().to_string(), std::fs::read_to_string(path)),
            None => return Ok(None),
        },
    };
    let parsed = || -> Result<Value> { Ok(serde_json::from_str(&text?)?) };
    let file =
        parsed().with_context(|| format!("cannot read the Google credentials in {origin}"))?;
    Ok(Some((origin, file)))
}

fn gcloud_file(environment: &Environment) -> Option<PathBuf> {
    let in_home = || Some(PathBuf::from(environment.get("HOME")?).join(".config/gcloud"));
    let folder = environment.get("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(in_home)?;
    Some(folder.join("application_default_credentials.json"))
}
