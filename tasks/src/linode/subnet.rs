use std::{collections::BTreeSet, net::Ipv4Addr, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use cloudup_clouds::{Error, linode::wire, optional, poll};
use cloudup_engine::{Found, Kind, Owner, Phase, Ref, Step, fields};
use ipnet::{Ipv4AddrRange, Ipv4Net};
use serde_json::json;

use super::{Account, Instance, NodeBalancer, Vpc, account::VPCS};
use crate::owners::stranger;

/// A machine can stay in its subnet for a while after its deletion was answered.
const RELEASE: Duration = Duration::from_secs(300);

pub struct Subnet {
    pub vpc: Ref<Vpc>,
    pub cidr: Ipv4Net,
}

fields!(Subnet { vpc: Replace, cidr: Replace });

#[derive(Clone)]
pub struct LiveSubnet {
    pub id: u64,
    pub label: String,
    /// The addresses of machines and balancers, whoever owns them.
    pub taken: BTreeSet<Ipv4Addr>,
    path: String,
}

/// Someone else's subnet is named with its VPC, since labels repeat between VPCs.
pub(super) fn identify(
    account: &Account,
    vpc: &wire::Vpc,
    subnet: &wire::Subnet,
) -> (String, Owner) {
    match account.mark.name_in(&subnet.label) {
        Some(name) => (name.to_owned(), Owner::Ours),
        None => (format!("{}/{}", vpc.label, subnet.label), stranger()),
    }
}

pub(super) fn each(vpcs: &[wire::Vpc]) -> impl Iterator<Item = (&wire::Vpc, &wire::Subnet)> {
    vpcs.iter().flat_map(|vpc| vpc.subnets.iter().map(move |subnet| (vpc, subnet)))
}

#[async_trait]
impl Kind for Subnet {
    const KIND: &'static str = "linode.Subnet";
    const PHASE: Phase = Phase::Network;
    const SECONDS: (u32, u32) = (1, 1);
    type Cloud = Account;
    type Live = LiveSubnet;

    async fn list(account: &Account) -> Result<Vec<Found<Self>>> {
        let (vpcs, addresses) = futures::try_join!(account.vpcs(), account.addresses())?;
        let read = |(vpc, subnet): (&wire::Vpc, &wire::Subnet)| {
            let machines = addresses.iter().filter(|one| one.subnet_id == Some(subnet.id));
            let ranges = subnet.nodebalancers.iter().filter_map(|one| one.ipv4_range);
            let balancers = ranges.flat_map(|it| Ipv4AddrRange::new(it.network(), it.broadcast()));
            let live = LiveSubnet {
                id: subnet.id,
                label: subnet.label.clone(),
                taken: machines.filter_map(|one| one.address).chain(balancers).collect(),
                path: format!("{VPCS}/{}/subnets/{}", vpc.id, subnet.id),
            };
            let spec = Self { vpc: Ref::named(&vpc.label), cidr: subnet.ipv4.unwrap_or_default() };
            let (name, owner) = identify(account, vpc, subnet);
            Found::new(name, spec, live, owner)
        };
        Ok(each(vpcs).map(read).collect())
    }

    async fn create(&self, step: &Step<'_, Self>) -> Result<LiveSubnet> {
        let subnets = format!("{VPCS}/{}/subnets", step.live(&self.vpc)?);
        let label = step.cloud.mark.label(step.name);
        let id = step
            .cloud
            .create_labelled(&subnets, &json!({"label": label, "ipv4": self.cidr}))
            .await?;
        Ok(LiveSubnet { id, label, taken: BTreeSet::new(), path: format!("{subnets}/{id}") })
    }

    async fn delete(found: &Found<Self>, step: &Step<'_, Self>) -> Result<()> {
        let (client, path) = (&step.cloud.client, &found.live.path);
        let machines: BTreeSet<u64> =
            step.snapshot().ours::<Instance>().map(|it| it.live.id).collect();
        let balancers: BTreeSet<u64> =
            step.snapshot().ours::<NodeBalancer>().map(|it| it.live.id).collect();
        let is_empty = || async {
            let Some(subnet) = optional(client.get::<wire::Subnet>(path).await)? else {
                return Ok(Some(()));
            };
            let machine = subnet.linodes.iter().find(|it| !machines.contains(&it.id));
            let balancer = subnet.nodebalancers.iter().find(|it| !balancers.contains(&it.id));
            let machine = machine.map(|it| format!("Linode {}", it.id));
            match machine.or(balancer.map(|it| format!("NodeBalancer {}", it.id))) {
                Some(user) => Err(Error::permanent(format!(
                    "{user} is in this subnet and is not the cluster's\n\
                     help: move or delete it, and run this again"
                ))),
                None => {
                    Ok((subnet.linodes.is_empty() && subnet.nodebalancers.is_empty()).then_some(()))
                }
            }
        };
        poll("the subnet to empty", RELEASE, is_empty).await?;
        Ok(client.delete(path).await?)
    }

    fn output(live: &LiveSubnet, output: &str) -> Option<String> {
        (output == "label").then(|| live.label.clone())
    }

    fn headline(&self) -> String {
        self.cidr.to_string()
    }
}
