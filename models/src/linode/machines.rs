//! The machines of each group.

use std::net::Ipv4Addr;

use anyhow::Result;
use cloudup_api::{Cloud, Group, Role};
use cloudup_engine::{Graph, Ref, Text, WriteOnly};
use cloudup_tasks::linode::{Instance, PlacementGroup};

use super::{firewalls, labels, network::Network, provider, servers::Server, storage};
use crate::{
    Context,
    bootstrap::{self, Access, Join, Joiner, Member, Site},
    names::fit,
    pools::{self, Slot},
};

/// A label is also a host name.
const LONGEST_NAME: usize = 63;
/// What is left of a placement group's label beside the cluster's id.
const PLACEMENT_NAME: usize = 19;

pub(super) struct Builder<'a> {
    context: &'a Context<'a>,
    network: &'a Network,
    servers: &'a [Server<'a>],
    graph: &'a mut Graph,
    pub access: Access,
}

impl<'a> Builder<'a> {
    pub fn new(
        context: &'a Context<'a>,
        network: &'a Network,
        servers: &'a [Server<'a>],
        graph: &'a mut Graph,
    ) -> Self {
        Self { context, network, servers, graph, access: Access::default() }
    }

    pub fn add_all(mut self) -> Result<Access> {
        self.servers.iter().try_for_each(|server| self.add_server(server))?;
        let existing = provider::machines(self.context.snapshot);
        let groups = self.context.config.groups_in(Cloud::Linode);
        for group in groups.filter(|group| !pools::guards::is_server(group.role)) {
            let roll_hash = pools::roll_hash(self.context, group);
            let slots = pools::slots(self.context, group, &existing, LONGEST_NAME);
            for (at, Slot { name, .. }) in slots.iter().enumerate() {
                // User data is slow to make and only a new machine takes it. The first is checked anyway.
                let user_data =
                    match at == 0 || self.context.snapshot.get::<Instance>(name).is_none() {
                        true => bootstrap::user_data(self.context, group, &self.site(name))?,
                        false => Text::default(),
                    };
                self.add_worker(group, name, user_data, &roll_hash)?;
            }
        }
        Ok(self.access)
    }

    fn add_server(&mut self, server: &Server<'_>) -> Result<()> {
        let (group, mut site) = (server.group, self.site(&server.name));
        site.data_device = server.volume.as_deref().map(storage::device);
        if server.volume.is_some() && self.context.config.load_balancer.is_none() {
            // The API's address is a member's own, which is known only once it exists.
            site.api_address = Text::default();
        }
        let roll_hash = pools::roll_hash(self.context, group);
        let user_data = bootstrap::user_data(self.context, group, &site)?;
        let machine = self.add(group, &server.name, user_data, &roll_hash, Some(server.address))?;
        let disk_id = storage::add_etcd(server, &machine, self.graph);
        self.access.members.push(Member {
            name: server.name.clone(),
            group: group.name.clone(),
            internal: server.address.to_string().into(),
            public: server.public_address(),
            machine_id: machine.output("id"),
            disk_id: disk_id.unwrap_or_else(|| machine.output("id")),
        });
        Ok(())
    }

    fn add_worker(
        &mut self,
        group: &Group,
        name: &str,
        user_data: Text,
        roll_hash: &str,
    ) -> Result<()> {
        let machine = self.add(group, name, user_data, roll_hash, None)?;
        // A stale machine may have been made without the public interface that its group now has.
        let found = self.context.snapshot.get::<Instance>(name);
        let is_public = found.map_or(group.public_ip, |found| found.spec.public_interface);
        let public = is_public.then(|| machine.output("publicAddress"));
        if group.role == Role::Bastion {
            self.access.bastion = self.access.bastion.take().or(public);
        } else if group.spec.user_data.is_none() {
            self.access.joiners.push(Joiner {
                name: name.to_owned(),
                group: group.name.clone(),
                machine_id: machine.output("id"),
                public,
            });
        }
        Ok(())
    }

    fn site(&self, name: &str) -> Site {
        let members = self.servers.iter().filter(|server| server.volume.is_some());
        Site {
            machine: Some(name.to_owned()),
            api_address: self.access.api_address.clone().unwrap_or_default(),
            members: members.map(|member| member.address.to_string().into()).collect(),
            data_device: None,
            join: Join::PerMachine,
        }
    }

    fn add(
        &mut self,
        group: &Group,
        name: &str,
        user_data: Text,
        roll_hash: &str,
        address: Option<Ipv4Addr>,
    ) -> Result<Ref<Instance>> {
        let (context, options) = (self.context, &group.linode);
        let found = context.snapshot.get::<Instance>(name);
        let has_backups = found.is_some_and(|found| found.spec.backups);
        let are_ours = found.is_some_and(|found| found.live.asked_for_backups());
        if has_backups && are_ours && !options.backups {
            self.graph
                .warn(format!("switching off the backups of {name} deletes those that exist"));
        }
        let instance = Instance {
            group: group.name.clone(),
            region: group.region.clone(),
            machine_type: group.machine_type.clone(),
            image: group.image.clone(),
            interface_generation: options.interface_generation.to_string(),
            public_interface: group.public_ip,
            subnet: Some(self.network.of(group)?.subnet.clone()),
            address: address.into(),
            firewall: Some(firewalls::of(context, group.role)),
            placement_group: self.placement_group(group),
            disk_encryption: options.disk_encryption.into(),
            backups: options.backups || (has_backups && !are_ours),
            ssh_keys: context.config.ssh_keys.iter().map(|key| key.trim().to_owned()).collect(),
            user_data: WriteOnly::new(user_data),
            roll_hash: Some(roll_hash.to_owned()),
            labels: labels(&group.cloud_labels),
        };
        let machine = self.graph.add_to(&group.name, name, instance);
        storage::add_extra(context, group, &machine, self.graph);
        Ok(machine)
    }

    fn placement_group(&mut self, group: &Group) -> Option<Ref<PlacementGroup>> {
        let reference = Ref::named(&placement_name(group)?);
        if !self.graph.contains(reference.key()) {
            let policy = group.linode.placement_group.as_ref()?.policy.to_string();
            self.graph
                .add(reference.name(), PlacementGroup { region: group.region.clone(), policy });
        }
        Some(reference)
    }
}

/// A placement group cannot change, so another policy or region gives another name.
pub(super) fn placement_name(group: &Group) -> Option<String> {
    let wanted = group.linode.placement_group.as_ref()?;
    let name = wanted.name.as_ref().unwrap_or(&group.name);
    Some(fit(&format!("{name}/{}/{}", wanted.policy, group.region), PLACEMENT_NAME))
}
