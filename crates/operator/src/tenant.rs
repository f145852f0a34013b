//! What one namespace may use: its own Secrets, and its own part of the state store.

use std::collections::BTreeMap;

use anyhow::Result;
use cloudup_api::Cloud;
use cloudup_clouds::Environment;
use cloudup_state::Location;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use serde_json::Value;

use crate::{conditions::Verdict, resources::SecretKey};

/// None of these can name a file, a program or a server.
const FROM_TENANT: [&str; 9] = [
    "GOOGLE_CREDENTIALS",
    "GOOGLE_OAUTH_ACCESS_TOKEN",
    "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",
    "GOOGLE_CLOUD_QUOTA_PROJECT",
    "LINODE_TOKEN",
    "AZURE_TENANT_ID",
    "AZURE_CLIENT_ID",
    "AZURE_CLIENT_SECRET",
    "AZURE_SUBSCRIPTION_ID",
];
const DISK_KEY_PREFIX: &str = "DISK_KEY_";
/// Where requests go is the operator's choice.
const FROM_OPERATOR: [&str; 5] = [
    "LINODE_URL",
    "AZURE_AUTHORITY_HOST",
    "AZURE_RESOURCE_MANAGER_ENDPOINT",
    "HTTPS_PROXY",
    "NO_PROXY",
];
const GOOGLE_TOKEN_URI: &str = "https://oauth2.googleapis.com/token";

/// Each namespace has a store of its own inside the operator's, so that no name can cross over.
pub fn store_of(root: &Location, namespace: &str) -> Result<Location> {
    format!("{root}/{namespace}").parse()
}

/// An absent Secret is a [`Verdict`]; a failed lookup is an ordinary error, and is tried again.
async fn read(
    client: &Client,
    namespace: &str,
    name: &str,
    reason: &'static str,
) -> Result<BTreeMap<String, Vec<u8>>> {
    let is_name =
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    let api: Api<Secret> = Api::namespaced(client.clone(), namespace);
    let secret = if is_name { api.get_opt(name).await? } else { None };
    let missing = || Verdict::no(reason, format!("there is no Secret {name:?} in {namespace}"));
    let data = secret.ok_or_else(missing)?.data.unwrap_or_default();
    Ok(data.into_iter().map(|(key, value)| (key, value.0)).collect())
}

pub async fn bootstrap_data(client: &Client, namespace: &str, from: &SecretKey) -> Result<String> {
    const REASON: &str = "BootstrapDataMissing";
    let SecretKey { name, key } = from;
    let refuse = |why| Verdict::no(REASON, format!("the key {key:?} of the Secret {name} {why}"));
    let bytes = read(client, namespace, name, REASON).await?.remove(key);
    let text = String::from_utf8(bytes.ok_or_else(|| refuse("is missing"))?);
    let text = text.map_err(|_| refuse("is not UTF-8 text"))?;
    if text.trim().is_empty() { Err(refuse("is empty").into()) } else { Ok(text) }
}

pub struct Credentials {
    secret: String,
    pub environment: Environment,
}

impl Credentials {
    const REASON: &str = "CredentialsMissing";

    pub async fn read(
        client: &Client,
        namespace: &str,
        secret: &str,
        operator: &Environment,
    ) -> Result<Self> {
        let data = read(client, namespace, secret, Self::REASON).await?;
        Ok(Self::new(secret, &data, operator)?)
    }

    fn new(
        secret: &str,
        data: &BTreeMap<String, Vec<u8>>,
        operator: &Environment,
    ) -> Result<Self, Verdict> {
        let own = data.iter().filter(|(key, _)| {
            FROM_TENANT.contains(&key.as_str()) || key.starts_with(DISK_KEY_PREFIX)
        });
        let own = own
            .map(|(key, value)| (key.as_str(), String::from_utf8_lossy(value).trim().to_owned()));
        let routes = operator
            .iter()
            .filter(|(name, _)| FROM_OPERATOR.contains(name) || name.ends_with("_CUSTOM_ENDPOINT"));
        let environment: Environment =
            own.chain(routes.map(|(name, value)| (name, value.to_owned()))).collect();
        if environment.get("GOOGLE_CREDENTIALS").is_some_and(|text| !is_plain_key(text)) {
            let message = format!(
                "GOOGLE_CREDENTIALS in the Secret {secret} must be a service account's key, as Google gave it"
            );
            return Err(Verdict::no(Self::REASON, message));
        }
        Ok(Self { secret: secret.to_owned(), environment })
    }

    /// A client with no credentials would go on to look for the operator's own.
    pub fn require(&self, clouds: impl IntoIterator<Item = Cloud>) -> Result<(), Verdict> {
        let needs = clouds.into_iter().flat_map(|cloud| -> &[&[&str]] {
            match cloud {
                Cloud::Gce => &[&["GOOGLE_CREDENTIALS", "GOOGLE_OAUTH_ACCESS_TOKEN"]],
                Cloud::Linode => &[&["LINODE_TOKEN"]],
                Cloud::Azure => {
                    &[&["AZURE_TENANT_ID"], &["AZURE_CLIENT_ID"], &["AZURE_CLIENT_SECRET"]]
                }
            }
        });
        let missing: Vec<String> = needs
            .filter(|any| self.environment.first(any).is_none())
            .map(|any| any.join(" or "))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let message =
            format!("the Secret {} has no value for {}", self.secret, missing.join(", nor "));
        Err(Verdict::no(Self::REASON, message))
    }
}

/// A path, or another type of login, could make the operator read a file or call any server.
fn is_plain_key(text: &str) -> bool {
    let key: Value = serde_json::from_str(text).unwrap_or_default();
    key["type"] == "service_account" && key["token_uri"] == GOOGLE_TOKEN_URI
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn credentials(keys: &[(&str, &str)]) -> Result<Credentials, Verdict> {
        let operator = [
            ("LINODE_TOKEN", "operators"),
            ("HOME", "/root"),
            ("LINODE_URL", "http://127.0.0.1:1"),
        ];
        let data = keys.iter().map(|(key, value)| (key.to_string(), value.as_bytes().to_vec()));
        Credentials::new("login", &data.collect(), &operator.into_iter().collect())
    }

    #[test]
    fn a_tenant_gets_the_operators_endpoints_but_not_its_credentials_or_files() {
        let keys =
            [("LINODE_URL", "http://127.0.0.1:2"), ("GOOGLE_APPLICATION_CREDENTIALS", "key.json")];
        let credentials = credentials(&keys).unwrap();
        assert_eq!(
            Vec::from_iter(credentials.environment.iter()),
            [("LINODE_URL", "http://127.0.0.1:1")]
        );
        for cloud in Cloud::ALL {
            assert!(credentials.require([*cloud]).unwrap_err().message.contains("login"));
        }
    }

    #[test]
    fn only_a_service_account_key_that_logs_in_at_google_is_taken() {
        let key = |kind: &str, uri: &str| json!({"type": kind, "token_uri": uri}).to_string();
        let is_taken = |text: &str| credentials(&[("GOOGLE_CREDENTIALS", text)]).is_ok();
        assert!(is_taken(&key("service_account", GOOGLE_TOKEN_URI)));
        assert!(!is_taken(&key("service_account", "http://127.0.0.1:2")));
        assert!(!is_taken(&key("external_account", GOOGLE_TOKEN_URI)));
        assert!(!is_taken("key.json"));
    }
}
