//! The machines that run an API server. Their addresses are chosen here, so nothing waits to
//! learn them.

use std::{collections::BTreeSet, net::Ipv4Addr};

use anyhow::Result;
use cloudup_api::{Cloud, Group, Role};
use cloudup_engine::{Ref, Text};
use cloudup_tasks::linode::{Instance, Volume};

use super::{SHORT_LABEL, network::Network, provider, storage};
use crate::{Context, pools};

pub(super) struct Server<'a> {
    pub group: &'a Group,
    pub name: String,
    pub address: Ipv4Addr,
    /// The name of its etcd volume, if it is a member.
    pub volume: Option<String>,
}

impl Server<'_> {
    pub fn public_address(&self) -> Option<Text> {
        self.group.public_ip.then(|| Ref::<Instance>::named(&self.name).output("publicAddress"))
    }

    pub fn reachable_address(&self) -> Text {
        self.public_address().unwrap_or_else(|| self.address.to_string().into())
    }
}

/// The members of etcd come first.
pub(super) fn place<'a>(context: &Context<'a>, network: &Network) -> Result<Vec<Server<'a>>> {
    let (snapshot, on_linode) = (context.snapshot, |group: &&Group| group.cloud == Cloud::Linode);
    let mut named = Vec::new();
    for group in context.config.groups_with(Role::ControlPlane).filter(on_linode) {
        for number in 0..group.min_size {
            let name = context.names.machine(&group.name, number, SHORT_LABEL);
            named.push((group, name, Some(storage::etcd_name(context, group, number))));
        }
    }
    let existing = provider::machines(snapshot);
    for group in context.config.groups_with(Role::ApiServer).filter(on_linode) {
        let slots = pools::slots(context, group, &existing, SHORT_LABEL);
        named.extend(slots.into_iter().map(|slot| (group, slot.name, None)));
    }

    let mut promised: BTreeSet<_> =
        snapshot.ours::<Volume>().filter_map(|it| it.spec.address).collect();
    let mut servers = Vec::new();
    for (group, name, volume) in named {
        let place = network.of(group)?;
        let recorded = volume.as_ref().and_then(|name| snapshot.get::<Volume>(name)?.spec.address);
        let running = snapshot.get::<Instance>(&name).and_then(|it| it.spec.address.get().copied());
        let known = recorded.or(running).filter(|address| place.cidr.contains(address));
        let address = known.or_else(|| place.free_from_top().find(|it| !promised.contains(it)));
        let address = address.ok_or_else(|| {
            let message = format!("subnet {} has no address left for this group", group.subnet);
            group.origin.problem("spec.subnets", message).help("use a larger subnet")
        })?;
        promised.insert(address);
        servers.push(Server { group, name, address, volume });
    }
    Ok(servers)
}
