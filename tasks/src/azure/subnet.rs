//! Subnets, which have neither tags nor a description.

use std::future::ready;

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::azure::Id;
use cloudup_engine::{Found, Kind, Owner, Phase, Ref, Step, fields};
use ipnet::IpNet;
use serde_json::Value;

use super::{
    Azure, NatGateway, NetworkSecurityGroup, Part, Tagged, VirtualNetwork,
    cloud::{is_provisioned, taken, writable},
    ids,
    json::{Json, link},
};
use crate::owners::stranger;

pub(super) const READ_ONLY: &[&str] = &[
    "ipConfigurations",
    "ipConfigurationProfiles",
    "privateEndpoints",
    "resourceNavigationLinks",
    "serviceAssociationLinks",
    "purpose",
];
const NAT: &str = "/properties/natGateway";
const SECURITY_GROUP: &str = "/properties/networkSecurityGroup";

pub struct Subnet {
    pub network: Ref<Tagged<VirtualNetwork>>,
    pub cidr: Option<IpNet>,
    pub security_group: Option<Ref<Tagged<NetworkSecurityGroup>>>,
    /// Only a gateway of cloudup's. One that the user attached stays unless this replaces it.
    pub nat_gateway: Option<Ref<Tagged<NatGateway>>>,
    pub provisioned: bool,
}

fields!(Subnet {
    network: Replace,
    cidr: Replace,
    security_group: Update,
    nat_gateway: Update,
    provisioned: Update,
});

impl Subnet {
    pub(super) fn id(name: &str, cloud: &Azure) -> Id {
        cloud.child_id(ids::NETWORKS, "subnets", name)
    }

    pub(super) fn reference(id: &Id, cloud: &Azure) -> Ref<Self> {
        Ref::named(&cloud.child_name(id))
    }

    fn read(subnet: &Value, cloud: &Azure) -> Self {
        let single = subnet.string("/properties/addressPrefix");
        let ranges = single.into_iter().chain(subnet.strings("/properties/addressPrefixes"));
        let nat = subnet.id(NAT).filter(|id| cloud.is_named_as_ours(id));
        Self {
            network: cloud.reference(&subnet.id("").unwrap_or_default()),
            cidr: ranges.filter_map(|range| range.parse().ok()).next().map(IpNet::V4),
            security_group: subnet.id(SECURITY_GROUP).map(|id| cloud.reference(&id)),
            nat_gateway: nat.map(|id| cloud.reference(&id)),
            provisioned: is_provisioned(subnet),
        }
    }

    async fn save(&self, is_known: bool, step: &Step<'_, Self>) -> Result<()> {
        let (cloud, id) = (step.cloud, Self::id(step.name, step.cloud));
        let group = self.security_group.as_ref();
        let group = group.map(|group| cloud.id_of(ids::SECURITY_GROUPS, group.name()));
        let nat = self.nat_gateway.as_ref().map(|nat| cloud.id_of(ids::NAT_GATEWAYS, nat.name()));
        let merge = |current: Option<Value>| {
            if !is_known && current.as_ref().is_some_and(|it| it.id(SECURITY_GROUP) != group) {
                return ready(Err(taken(&id, "someone else")));
            }
            let mut body = writable(current, READ_ONLY);
            if body.items("/properties/addressPrefixes").is_empty() {
                body.set("/properties/addressPrefix", self.cidr);
            }
            body.set(SECURITY_GROUP, group.as_ref().map(link));
            if nat.is_some() || body.id(NAT).is_some_and(|id| cloud.is_named_as_ours(&id)) {
                body.set(NAT, nat.as_ref().map(link));
            }
            ready(Ok(Some(body)))
        };
        cloud.client.write(&id, merge).await?;
        Ok(())
    }
}

#[async_trait]
impl Kind for Subnet {
    const KIND: &'static str = "azure.Subnet";
    const PHASE: Phase = Phase::Network;

    type Cloud = Azure;
    type Live = ();

    /// One is ours if it has a name that we give, and either its network or the security group
    /// that it was made with carries our mark.
    async fn list(cloud: &Azure) -> Result<Vec<Found<Self>>> {
        let (networks, groups) =
            futures::try_join!(VirtualNetwork::resources(cloud), cloud.all(ids::SECURITY_GROUPS))?;
        let is_ours = |resource: &Value| cloud.owner(resource) == Owner::Ours;
        let mut all = Vec::new();
        for network in networks.iter() {
            for subnet in network.items("/properties/subnets") {
                let id = subnet.id("").unwrap_or_default();
                let group = groups.iter().find(|group| group.id("") == subnet.id(SECURITY_GROUP));
                let owner = match id.name().to_lowercase().starts_with(&cloud.cluster.prefix) {
                    true if is_ours(network) => Owner::Ours,
                    true => cloud.owner(group.unwrap_or(network)),
                    false => stranger(),
                };
                all.push(Found::new(cloud.child_name(&id), Self::read(subnet, cloud), (), owner));
            }
        }
        Ok(all)
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<()> {
        self.save(false, step).await
    }

    async fn update(&self, _found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        self.save(true, step).await
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        Ok(step.cloud.client.delete(&Self::id(&found.name, step.cloud)).await?)
    }

    fn headline(&self) -> String {
        self.cidr.map(|cidr| cidr.to_string()).unwrap_or_default()
    }

    fn lock_key(&self) -> Option<String> {
        Some(self.network.key().to_string())
    }
}
