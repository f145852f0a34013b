//! How this computer reaches one cluster's API server.

use std::path::PathBuf;

use anyhow::Result;
use cloudup_pki::Keyring;
use hyper_util::client::proxy::matcher::Matcher;
use kube::Client;

use crate::client::{connect, connect_with_kubeconfig, server_url};

#[derive(Clone, Default)]
pub struct Dialer {
    /// The URL to use instead of the cluster's own address.
    pub server: Option<String>,
    /// A kubeconfig and its context, to use instead of the cluster's own address and keys.
    pub kubeconfig: Option<(PathBuf, String)>,
    pub proxy: Option<String>,
    pub no_proxy: String,
}

impl Dialer {
    /// Whether the user has said where the API server is.
    pub fn is_directed(&self) -> bool {
        self.server.is_some() || self.kubeconfig.is_some()
    }

    /// Sends no request.
    pub async fn connect(&self, address: &str, keyring: &Keyring) -> Result<Client> {
        if let Some((path, context)) = &self.kubeconfig {
            return connect_with_kubeconfig(path, context).await;
        }
        let server = self.server.clone().unwrap_or_else(|| server_url(address));
        connect(&server, keyring, self.proxy_for(&server)).await
    }

    fn proxy_for(&self, server: &str) -> Option<&str> {
        let proxy = self.proxy.as_deref()?;
        let matcher = Matcher::builder().https(proxy).no(&self.no_proxy).build_lossy();
        matcher.intercept(&server.parse().ok()?).map(|_| proxy)
    }
}
