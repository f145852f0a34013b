//! Connecting to the API server.

use std::{fmt::Debug, net::Ipv6Addr, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use cloudup_pki::Keyring;
use jiff::Timestamp;
use kube::{
    Api, Client, Config,
    api::ListParams,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde::de::DeserializeOwned;
use serde_json::json;

pub const API_PORT: u16 = 443;
/// In every API server's certificate, whatever address it is reached at.
pub(crate) const TLS_NAME: &str = "kubernetes";
/// Longer than any roll. The key never leaves this process.
const CREDENTIAL_LIFETIME: Duration = Duration::from_hours(7 * 24);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const PAGE: u32 = 500;

pub fn server_url(host: &str) -> String {
    match host.parse::<Ipv6Addr>() {
        Ok(address) => format!("https://[{address}]"),
        Err(_) => format!("https://{host}"),
    }
}

/// A client with a credential that it issues itself, so it needs no kubeconfig, and works when
/// the administrators' rights have been withdrawn.
pub async fn connect(server: &str, keyring: &Keyring, proxy: Option<&str>) -> Result<Client> {
    ensure!(server.starts_with("https://"), "the API server {server:?} must be an https:// URL");
    let authority = &keyring.kubernetes;
    let now = Timestamp::now();
    let own = authority.primary.client("cloudup", "system:masters", now, CREDENTIAL_LIFETIME)?;
    let kubeconfig = serde_json::from_value(json!({
        "clusters": [{"name": "it", "cluster": {
            "server": server,
            "tls-server-name": TLS_NAME,
            "certificate-authority-data": BASE64_STANDARD.encode(authority.bundle()),
        }}],
        "users": [{"name": "it", "user": {
            "client-certificate-data": BASE64_STANDARD.encode(own.certificate),
            "client-key-data": BASE64_STANDARD.encode(own.key),
        }}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    }))?;
    let mut config = configure(kubeconfig, "it").await?;
    config.proxy_url = proxy.map(str::parse).transpose().context("HTTPS_PROXY is not a URL")?;
    Ok(Client::try_from(config)?)
}

/// A client that uses one context of the user's kubeconfig.
pub async fn connect_with_kubeconfig(path: &Path, context: &str) -> Result<Client> {
    let client = async {
        anyhow::Ok(Client::try_from(configure(Kubeconfig::read_from(path)?, context).await?)?)
    };
    client.await.with_context(|| format!("cannot use context {context} of {}", path.display()))
}

async fn configure(kubeconfig: Kubeconfig, context: &str) -> Result<Config> {
    let options = KubeConfigOptions { context: Some(context.to_owned()), ..Default::default() };
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.read_timeout = Some(READ_TIMEOUT);
    // Callers decide what to repeat: a refused eviction is an answer, not an outage.
    config.default_retry = false;
    Ok(config)
}

/// Lists page by page, because one reply for a large cluster can exhaust the API server.
pub async fn list_all<K>(api: &Api<K>, params: ListParams) -> kube::Result<Vec<K>>
where
    K: Clone + Debug + DeserializeOwned,
{
    list_where(api, params, |_| true).await
}

/// For what the server cannot select. Only one page of the others is ever in memory.
pub(crate) async fn list_where<K>(
    api: &Api<K>,
    params: ListParams,
    is_wanted: fn(&K) -> bool,
) -> kube::Result<Vec<K>>
where
    K: Clone + Debug + DeserializeOwned,
{
    let mut params = params.limit(PAGE);
    let mut all = Vec::new();
    loop {
        let page = api.list(&params).await?;
        all.extend(page.items.into_iter().filter(is_wanted));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}
