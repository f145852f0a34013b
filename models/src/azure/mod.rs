//! Azure's builders.
//!
//! Nodes run in one scale set for each group. The other roles are standalone machines, because
//! each needs an address, and a control-plane member a disk, that outlives it.

mod checks;
mod firewall;
mod hardware;
mod identity;
mod network;
mod provider;
mod scale_sets;
mod standalone;

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
use cloudup_api::{AzureCluster, Cloud, Config, Group, StringMap};
use cloudup_clouds::azure::Id;
use cloudup_engine::{Graph, Labels, Ref};
use cloudup_tasks::azure::{Common, Part, ResourceGroup, Tagged};

use crate::{
    Connection, Context, Model, Provider, Scope,
    bootstrap::{self, Access},
    names::Names,
};

/// Within the limit of every type that cloudup names.
const NAME_LIMIT: usize = 64;
/// Leaves room in a host name for the hyphen and the six characters that a scale set adds.
const MACHINE_NAME_LIMIT: usize = 56;
const TENANT: &str = "tenant/";
const NETWORK: &str = "network/";

pub struct AzureModel;

impl Model for AzureModel {
    fn scope(&self, config: &Config) -> Scope {
        let tenant = config.azure.as_ref().and_then(|azure| azure.tenant_id.as_ref());
        let tenant = tenant.map(|tenant| format!("{TENANT}{tenant}"));
        let network = existing_network(config).map(|id| format!("{NETWORK}{id}").to_lowercase());
        Scope {
            account: resource_group(config).to_string(),
            regions: config.subnets_in(Cloud::Azure).map(|it| it.region.clone()).collect(),
            places: tenant.into_iter().chain(network).collect(),
        }
    }

    fn build(
        &self,
        context: &Context<'_>,
        control_plane: Option<&Access>,
        graph: &mut Graph,
    ) -> Result<Access> {
        checks::refuse(context)?;
        let place = Place::new(context, graph)?;
        let network = network::build(&place, graph);
        let firewall = firewall::Firewall::of(&place);
        firewall.build(&place, graph);
        let mut access = standalone::build(&place, &network, &firewall, control_plane, graph)?;
        let servers = control_plane.unwrap_or(&access);
        let scalable = scale_sets::build(&place, &network, &firewall, servers, graph)?;
        if control_plane.is_none() {
            access.scalable = scalable;
            access.controller = identity::controller_settings(&place, &network, &firewall);
        }
        checks::warn(context, graph);
        Ok(access)
    }

    fn link(&self, context: &Context<'_>, all: &Access, graph: &mut Graph) -> Result<()> {
        let firewall = firewall::Firewall::of(&Place::without_tasks(context)?);
        for opening in bootstrap::openings(context, Cloud::Azure, all) {
            firewall.open(opening, graph);
        }
        Ok(())
    }

    fn connect(&self, connection: &Connection<'_>, scope: &Scope) -> Result<Box<dyn Provider>> {
        Ok(Box::new(provider::AzureProvider::new(connection, scope)?))
    }
}

fn resource_group(config: &Config) -> Id {
    let azure = config.azure.clone().unwrap_or_default();
    let name =
        azure.resource_group_name.unwrap_or_else(|| Names::new(&config.name).prefix().to_owned());
    Id::subscription(&azure.subscription_id.to_lowercase())
        .child("resourceGroups", &name.to_lowercase())
}

/// `networkID` is a name in the cluster's resource group, `group/name`, or a whole id.
fn existing_network(config: &Config) -> Option<Id> {
    let (written, own) = (config.network_id(Cloud::Azure)?, resource_group(config));
    let (group, name) = match written.split_once('/') {
        Some(("", _)) => return Some(Id::new(written)),
        Some((group, name)) => {
            (Id::subscription(own.subscription_id()).child("resourceGroups", group), name)
        }
        None => (own, written),
    };
    Some(group.child("providers/Microsoft.Network/virtualNetworks", name))
}

/// Where the cluster's resources go.
struct Place<'a> {
    context: &'a Context<'a>,
    config: &'a Config,
    azure: &'a AzureCluster,
    region: &'a str,
    group: Ref<ResourceGroup>,
}

impl<'a> Place<'a> {
    fn without_tasks(context: &'a Context<'a>) -> Result<Self> {
        let config = context.config;
        Ok(Self {
            context,
            config,
            azure: config.azure.as_ref().context("spec.cloudConfig.azure is missing")?,
            region: &config
                .subnets_in(Cloud::Azure)
                .next()
                .context("no subnet is on Azure")?
                .region,
            group: Ref::named(resource_group(config).name()),
        })
    }

    fn new(context: &'a Context<'a>, graph: &mut Graph) -> Result<Self> {
        let place = Self::without_tasks(context)?;
        let tags = tags(&place.config.spec.cloud_labels);
        match place.azure.resource_group_name {
            Some(_) => graph.existing::<ResourceGroup>(place.group.name()),
            None => graph
                .add(place.group.name(), ResourceGroup { region: place.region.to_owned(), tags }),
        };
        Ok(place)
    }

    fn name(&self, purpose: &str) -> String {
        self.context.names.resource(purpose, NAME_LIMIT)
    }

    fn common(&self, group: Option<&Group>) -> Common {
        Common {
            resource_group: self.group.clone(),
            region: self.region.to_owned(),
            instance_group: group.map(|group| group.name.clone()),
            tags: tags(group.map_or(&self.config.spec.cloud_labels, |group| &group.cloud_labels)),
            provisioned: true,
        }
    }

    fn add<T: Part>(&self, purpose: &str, part: T, graph: &mut Graph) -> Ref<Tagged<T>> {
        graph.add(&self.name(purpose), Tagged { common: self.common(None), part })
    }

    /// Adds something that belongs to one standalone machine.
    fn add_for<T: Part>(
        &self,
        group: &Group,
        machine: &str,
        part: T,
        graph: &mut Graph,
    ) -> Ref<Tagged<T>> {
        graph.add_to(
            &group.name,
            &self.name(machine),
            Tagged { common: self.common(Some(group)), part },
        )
    }
}

/// A tag's name cannot hold a slash, so kops's underscore stands in for it.
fn tags(labels: &StringMap) -> Labels {
    Labels(labels.iter().map(|(name, value)| (name.replace('/', "_"), value.clone())).collect())
}

/// Azure's own name for `eastus-1` is `1`.
fn zone_number(zone: &str) -> Option<String> {
    zone.rsplit_once('-').map(|(_, number)| number.to_owned())
}

fn zone_numbers(group: &Group) -> BTreeSet<String> {
    group.zones.iter().filter_map(|zone| zone_number(zone)).collect()
}
