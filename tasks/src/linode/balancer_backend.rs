use anyhow::{Context, Result};
use async_trait::async_trait;
use cloudup_clouds::linode::wire;
use cloudup_engine::{Auto, Found, Kind, Owner, Ref, Step, fields};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{Account, NodeBalancerPort, Subnet, account::Port, mark::group_of};

/// What Linode calls a NodeBalancer's node. It is named after its machine.
pub struct NodeBalancerBackend {
    pub port: Ref<NodeBalancerPort>,
    /// Linode takes this but does not give it back.
    pub subnet: Auto<Ref<Subnet>>,
    /// `ip:port`.
    pub address: String,
    pub mode: String,
}

fields!(NodeBalancerBackend { port: Replace, subnet: AtCreation, address: Update, mode: Update });

impl NodeBalancerBackend {
    fn body(&self, step: &Step<'_, Self>) -> Result<Value> {
        let subnet = step.live(self.subnet.get().context("the backend has no subnet")?)?;
        Ok(
            json!({"label": step.name, "address": self.address, "mode": self.mode, "subnet_id": subnet.id}),
        )
    }
}

async fn behind(account: &Account, port: &Port) -> Result<Vec<Found<NodeBalancerBackend>>> {
    let path = format!("{}/nodes", port.path);
    let nodes: Vec<wire::BalancerNode> = account.client.list(&path, None).await?;
    let instances = account.instances().await?;
    let read = |(at, node): (usize, &wire::BalancerNode)| {
        // Labels can repeat. The extra ones get names that nothing wants, and so are deleted.
        let is_first = nodes.iter().position(|other| other.label == node.label) == Some(at);
        let name =
            if is_first { node.label.clone() } else { format!("{}#{}", node.label, node.id) };
        let spec = NodeBalancerBackend {
            port: Ref::named(&NodeBalancerPort::name(&port.balancer, port.config.port)),
            subnet: Auto::Any,
            address: node.address.clone(),
            mode: node.mode.clone(),
        };
        let machine = instances.iter().find(|machine| machine.label == node.label);
        let group = machine.and_then(|machine| group_of(&machine.tags));
        Found::new(name, spec, format!("{path}/{}", node.id), Owner::Ours).in_group(group)
    };
    Ok(nodes.iter().enumerate().map(read).collect())
}

#[async_trait]
impl Kind for NodeBalancerBackend {
    const KIND: &'static str = "linode.NodeBalancerBackend";
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Account;
    /// Its path in the API.
    type Live = String;

    async fn list(account: &Account) -> Result<Vec<Found<Self>>> {
        let lists = account.ports().await?.iter().map(|port| behind(account, port));
        Ok(try_join_all(lists).await?.into_iter().flatten().collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<String> {
        let path = format!("{}/nodes", step.live(&self.port)?);
        let id = step.cloud.create_labelled(&path, &self.body(step)?).await?;
        Ok(format!("{path}/{id}"))
    }

    async fn update(&self, found: &Found<Self>, step: &Step<'_, Self>) -> Result<String> {
        step.cloud.put(&found.live, &self.body(step)?).await?;
        Ok(found.live.clone())
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&found.live).await?)
    }
}
