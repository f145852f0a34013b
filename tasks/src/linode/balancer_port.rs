use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::linode::wire;
use cloudup_engine::{Found, Kind, Owner, Ref, Step, fields};
use serde_json::{Value, json};

use super::{
    Account, NodeBalancer,
    account::{BALANCERS, Port},
};

/// What Linode calls a NodeBalancer's config.
pub struct NodeBalancerPort {
    balancer: Ref<NodeBalancer>,
    port: u16,
    protocol: String,
    proxy_protocol: String,
    check: String,
    check_interval: u32,
    check_timeout: u32,
}

fields!(NodeBalancerPort {
    balancer: Replace,
    port: Replace,
    protocol: Update,
    proxy_protocol: Update,
    check: Update,
    check_interval: Update,
    check_timeout: Update,
});

impl NodeBalancerPort {
    /// Passes connections through, to the backends that accept one.
    pub fn tcp(balancer: Ref<NodeBalancer>, port: u16) -> Self {
        let [protocol, proxy_protocol, check] = ["tcp", "none", "connection"].map(str::to_owned);
        Self {
            balancer,
            port,
            protocol,
            proxy_protocol,
            check,
            check_interval: 5,
            check_timeout: 3,
        }
    }

    pub fn name(balancer: &str, port: u16) -> String {
        format!("{balancer}:{port}")
    }

    fn body(&self) -> Value {
        json!({
            "port": self.port,
            "protocol": self.protocol,
            "proxy_protocol": self.proxy_protocol,
            "check": self.check,
            "check_interval": self.check_interval,
            "check_timeout": self.check_timeout,
        })
    }
}

#[async_trait]
impl Kind for NodeBalancerPort {
    const KIND: &'static str = "linode.NodeBalancerPort";
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Account;
    /// Its path in the API.
    type Live = String;

    async fn list(account: &Account) -> Result<Vec<Found<Self>>> {
        let read = |Port { balancer, path, config }: &Port| {
            let spec = Self {
                balancer: Ref::named(balancer),
                port: config.port,
                protocol: config.protocol.clone(),
                proxy_protocol: config.proxy_protocol.clone(),
                check: config.check.clone(),
                check_interval: config.check_interval,
                check_timeout: config.check_timeout,
            };
            Found::new(Self::name(balancer, config.port), spec, path.clone(), Owner::Ours)
        };
        Ok(account.ports().await?.iter().map(read).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<String> {
        let path = format!("{BALANCERS}/{}/configs", step.live(&self.balancer)?.id);
        let is_it = |config: &wire::BalancerConfig| config.port == self.port;
        let config = step.cloud.client.create(&path, &self.body(), None, is_it).await?;
        Ok(format!("{path}/{}", config.id))
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<String> {
        step.cloud.put(&found.live, &self.body()).await?;
        Ok(found.live.clone())
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&found.live).await?)
    }

    fn headline(&self) -> String {
        format!("{} {}", self.protocol, self.port)
    }
}
