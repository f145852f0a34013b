//! Machines that run an API server. Each has a name, addresses and, in the control plane, a disk
//! that all outlive it.

use anyhow::Result;
use cloudup_api::{Cloud, Group};
use cloudup_engine::{Graph, Labels, Ref, Text, digest};
use cloudup_tasks::gce::{Address, Disk, GroupMember, Instance, machine::Unshown};

use super::{
    Ground,
    api::Balancer,
    groups, labels, machine,
    names::{LIMIT, located},
    network::Networking,
};
use crate::{
    Context,
    bootstrap::{Member, Site},
    pools::{guards::is_server, spread},
};

/// A server's place, whichever machine holds it.
pub struct Seat<'a> {
    pub group: &'a Group,
    pub name: String,
    pub zone: String,
    pub internal: Ref<Address>,
    pub public: Option<Ref<Address>>,
}

impl Seat<'_> {
    /// How people reach it without a balancer.
    pub fn address(&self) -> Text {
        self.public.as_ref().unwrap_or(&self.internal).output("address")
    }
}

pub fn reserve<'a>(
    context: &Context<'a>,
    networking: &Networking,
    graph: &mut Graph,
) -> Result<Vec<Seat<'a>>> {
    let (config, names) = (context.config, &context.names);
    let mut seats = Vec::new();
    for group in config.groups_in(Cloud::Gce).filter(|group| is_server(group.role)) {
        let labels = Labels(labels::of_group(group)?);
        for (zone, size) in spread(group.min_size, &group.zones) {
            for number in (0..size).map(|index| first_number(&zone) + index) {
                let name = names.machine(&group.name, number, LIMIT);
                let mut address = |purpose: &str, subnet| {
                    let short = names.resource(&format!("{name}-{purpose}"), LIMIT);
                    let address = Address { subnet, labels: labels.clone() };
                    graph.add_to(&group.name, &located(&group.region, &short), address)
                };
                let internal = address("internal", Some(networking.subnet(group)?));
                // Certificates, DNS and other clouds' firewalls all name it.
                let public = group.public_ip.then(|| address("public", None));
                seats.push(Seat { group, name, zone: zone.clone(), internal, public });
            }
        }
    }
    Ok(seats)
}

/// Each zone numbers its own seats, so adding a zone renames nothing.
fn first_number(zone: &str) -> u32 {
    u32::from_str_radix(&format!("{:.7}", digest(zone)), 16).unwrap_or_default()
}

pub fn build(
    ground: &Ground<'_>,
    seats: &[Seat<'_>],
    balancer: Option<&Balancer>,
    graph: &mut Graph,
) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for seat in seats {
        let (group, name) = (seat.group, located(&seat.zone, &seat.name));
        let disk = data_disk(ground.context, seat, graph)?;
        let site = Site {
            machine: Some(seat.name.clone()),
            data_device: disk
                .as_ref()
                .map(|_| format!("/dev/disk/by-id/google-{}", Instance::DATA_DEVICE)),
            ..ground.site.clone()
        };
        let instance = Instance {
            internal_address: Some(seat.internal.clone()),
            public_address: seat.public.clone(),
            data_disk: disk.clone(),
            ..Instance::new(&group.name, machine::describe(ground, group, &site, graph)?)
        };
        let instance = groups::add_instance(group, &name, instance, graph);
        if let Some(backend) = balancer.and_then(|balancer| balancer.groups.get(&seat.zone)) {
            let member = GroupMember { group: backend.clone(), instance: instance.clone() };
            graph.add_to(&group.name, &name, member);
        }
        members.push(Member {
            name: seat.name.clone(),
            group: group.name.clone(),
            internal: seat.internal.output("address"),
            public: seat.public.as_ref().map(|_| instance.output("public")),
            machine_id: instance.output("id"),
            disk_id: disk.map_or_else(|| instance.output("id"), |disk| disk.output("id")),
        });
    }
    Ok(members)
}

fn data_disk(
    context: &Context<'_>,
    seat: &Seat<'_>,
    graph: &mut Graph,
) -> Result<Option<Ref<Disk>>> {
    let group = seat.group;
    let Some(volume) = &group.etcd_volume else { return Ok(None) };
    let disk = Disk {
        size_gb: volume.size_gb,
        disk_type: volume.kind.clone(),
        iops: volume.iops.into(),
        throughput: volume.throughput.into(),
        key: group.gce.boot_disk.encryption_key.as_ref().map(machine::disk_key),
        labels: Labels(labels::of_group(group)?),
        group: Unshown(group.name.clone()),
    };
    let short = context.names.resource(&format!("{}-etcd", seat.name), LIMIT);
    Ok(Some(graph.add_to(&group.name, &located(&seat.zone, &short), disk)))
}
