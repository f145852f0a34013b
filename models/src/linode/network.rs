//! One VPC for each region, and the subnets in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use anyhow::{Context as _, Result, bail};
use cloudup_api::{Cloud, Group};
use cloudup_engine::{Found, Graph, Ref, Snapshot, Text};
use cloudup_tasks::linode::{Catalog, Instance, Subnet, Vpc};
use ipnet::{IpNet, Ipv4Net};

use crate::Context;

/// A subnet's label also holds the cluster's id.
const SUBNET_NAME: usize = 51;

pub(super) struct Network(BTreeMap<String, Place>);

pub(super) struct Place {
    pub vpc: Ref<Vpc>,
    pub subnet: Ref<Subnet>,
    pub cidr: Ipv4Net,
    pub taken: BTreeSet<Ipv4Addr>,
}

impl Network {
    pub fn build(context: &Context<'_>, graph: &mut Graph) -> Result<Self> {
        let mut places = BTreeMap::new();
        for wanted in context.config.subnets_in(Cloud::Linode) {
            let vpc = vpc(context, wanted, graph)?;
            let IpNet::V4(cidr) = wanted.cidr else { bail!("subnet {} is not IPv4", wanted.name) };
            let subnet = match &wanted.id {
                Some(id) => graph.existing(&shared_subnet(context, wanted, &vpc, id)?),
                None => graph.add(
                    &context.names.resource(&wanted.name, SUBNET_NAME),
                    Subnet { vpc: vpc.clone(), cidr },
                ),
            };
            let found = context.snapshot.get::<Subnet>(subnet.name());
            let cidr = found.filter(|_| wanted.id.is_some()).map_or(cidr, |found| found.spec.cidr);
            let taken = found.map(|found| found.live.taken.clone()).unwrap_or_default();
            places.insert(wanted.name.clone(), Place { vpc, subnet, cidr, taken });
        }
        Ok(Self(places))
    }

    pub fn of(&self, group: &Group) -> Result<&Place> {
        self.0.get(&group.subnet).with_context(|| format!("there is no subnet {}", group.subnet))
    }

    /// What the cloud controller needs to know the nodes' addresses and to put balancers beside them.
    pub fn controller_settings(&self) -> BTreeMap<&'static str, Text> {
        let Some(first) = self.0.values().next() else { return BTreeMap::new() };
        let more = self.0.values().skip(1).map(|place| place.subnet.output("label"));
        let subnets = more.fold(first.subnet.output("label"), |all, next| all.then(",").then(next));
        [("vpcNames", first.vpc.name().into()), ("subnetNames", subnets)].into()
    }

    /// With those of subnets that the manifests have dropped, while held or stale machines run there.
    pub fn ranges(&self, snapshot: &Snapshot) -> impl Iterator<Item = Ipv4Net> {
        let in_use = snapshot.ours::<Instance>().filter_map(|it| it.spec.subnet.as_ref());
        let in_use = BTreeSet::from_iter(in_use).into_iter();
        let in_use = in_use.filter_map(|subnet| snapshot.get::<Subnet>(subnet.name()));
        let near = in_use.filter(|it| self.0.values().any(|place| place.vpc == it.spec.vpc));
        self.0.values().map(|place| place.cidr).chain(near.map(|it| it.spec.cidr))
    }
}

impl Place {
    /// Fixed addresses come from the top, far from those that Linode hands out. It keeps the
    /// first two and the last two for itself.
    pub fn free_from_top(&self) -> impl Iterator<Item = Ipv4Addr> {
        let mut hosts = self.cidr.hosts();
        hosts.next();
        hosts.rev().skip(1).filter(|address| !self.taken.contains(address))
    }
}

fn vpc(context: &Context<'_>, subnet: &cloudup_api::Subnet, graph: &mut Graph) -> Result<Ref<Vpc>> {
    let (config, region) = (context.config, &subnet.region);
    let Some(id) = config.network_id(Cloud::Linode) else {
        let own = Ref::named(&context.names.resource(region, 64));
        if !graph.contains(own.key()) {
            graph.add(own.name(), Vpc { region: region.clone() });
        }
        return Ok(own);
    };
    let found = context.snapshot.all::<Vpc>().find(|it| it.name == id || it.live.to_string() == id);
    if let Some(found) = found.filter(|found| found.spec.region != *region) {
        let message = format!("the VPC {id} is in {}, and not in {region}", found.spec.region);
        let problem =
            config.origin.problem(&format!("spec.subnets[{}].region", subnet.index), message);
        bail!(problem.help("a VPC and its subnets are in one region"));
    }
    Ok(graph.existing(found.map_or(id, |found| &found.name)))
}

/// The name under which an existing subnet was found. The manifest gives its label or its id.
fn shared_subnet(
    context: &Context<'_>,
    wanted: &cloudup_api::Subnet,
    vpc: &Ref<Vpc>,
    id: &str,
) -> Result<String> {
    let is_it = |it: &&Found<Subnet>| {
        it.spec.vpc == *vpc && (it.live.label == id || it.live.id.to_string() == id)
    };
    let problem = |field: &str, message: String| {
        context.config.origin.problem(&format!("spec.subnets[{}].{field}", wanted.index), message)
    };
    match context.snapshot.all().find(is_it) {
        Some(found) if wanted.cidr_given && IpNet::V4(found.spec.cidr) != wanted.cidr => {
            let message = format!("the existing subnet {id} has the range {}", found.spec.cidr);
            bail!(problem("cidr", message).help("write that range, or leave cidr out"))
        }
        Some(found) => Ok(found.name.clone()),
        None if context.snapshot.fact::<Catalog>().is_some() => {
            let message = format!("there is no subnet {id} in a VPC {}", vpc.name());
            bail!(problem("id", message).help("give labels or ids from `linode-cli vpcs list`"))
        }
        None => Ok(format!("{}/{id}", vpc.name())),
    }
}
