//! The control plane, its balancer, and the bastions.

use std::{collections::BTreeSet, net::Ipv4Addr};

use anyhow::Result;
use cloudup_api::{Cloud, Group, LoadBalancerType, Role};
use cloudup_engine::{Auto, Graph, Ref, Text, WriteOnly};
use cloudup_tasks::azure::{
    Disk, Frontend, Identity, LastingDisk, LoadBalancer, NetworkInterface, PublicIp, Tagged,
    VirtualMachine,
};

use super::{
    MACHINE_NAME_LIMIT, Place,
    firewall::Firewall,
    hardware, identity,
    network::{Network, fixed_addresses},
    provider, zone_number,
};
use crate::{
    bootstrap::{self, API_PORT, Access, Join, Member, Site},
    pools::{self, Slot},
};

/// A machine whose addresses have their tasks.
struct Seat<'a> {
    group: &'a Group,
    slot: Slot,
    interface: Ref<Tagged<NetworkInterface>>,
    internal: Text,
    public: Option<Text>,
}

struct Balancer {
    reference: Ref<Tagged<LoadBalancer>>,
    address: Text,
}

pub fn build(
    place: &Place<'_>,
    network: &Network,
    firewall: &Firewall,
    control_plane: Option<&Access>,
    graph: &mut Graph,
) -> Result<Access> {
    let is_home = control_plane.is_none();
    let balancer = if is_home { balancer(place, network, graph) } else { None };
    let identity = is_home.then(|| identity::build(place, network, graph));
    let seats = seats(place, network, firewall, balancer.as_ref(), graph);
    let with = |role| seats.iter().filter(move |seat| seat.group.role == role);
    let first =
        with(Role::ControlPlane).next().map(|it| it.public.clone().unwrap_or(it.internal.clone()));
    let mut access = Access {
        api_address: balancer.map(|balancer| balancer.address).or(first),
        bastion: with(Role::Bastion).find_map(|seat| seat.public.clone()),
        ..Access::default()
    };
    let site = Site {
        machine: None,
        api_address: control_plane.unwrap_or(&access).api_address.clone().unwrap_or_default(),
        members: with(Role::ControlPlane).map(|seat| seat.internal.clone()).collect(),
        data_device: None,
        join: Join::Lasting,
    };
    for seat in &seats {
        let identity = identity.clone().filter(|_| seat.group.role == Role::ControlPlane);
        let member = machine(place, seat, site.clone(), identity, graph)?;
        access.members.extend((seat.group.role != Role::Bastion).then_some(member));
    }
    Ok(access)
}

fn machine(
    place: &Place<'_>,
    seat: &Seat<'_>,
    mut site: Site,
    identity: Option<Ref<Tagged<Identity>>>,
    graph: &mut Graph,
) -> Result<Member> {
    let Seat { group, slot, .. } = seat;
    let data_disk = etcd_disk(place, seat, graph);
    site.machine = Some(slot.name.clone());
    site.data_device = data_disk.as_ref().map(|it| format!("/dev/disk/azure/scsi1/lun{}", it.lun));
    let disk_id = data_disk.as_ref().map(|it| it.disk.output("id"));
    let task = VirtualMachine {
        common: place.common(Some(group)),
        zone: zone_number(&slot.zone),
        machine: hardware::of(place, group),
        interface: Some(seat.interface.clone()),
        accelerated_networking: group.azure.accelerated_networking.into(),
        data_disk,
        identity,
        identities: hardware::identities(group),
        user_data: WriteOnly::new(bootstrap::user_data(place.context, group, &site)?),
        roll_hash: Some(pools::roll_hash(place.context, group)),
    };
    let machine_id = graph.add_to(&group.name, &slot.name, task).output("id");
    Ok(Member {
        name: slot.name.clone(),
        group: group.name.clone(),
        internal: seat.internal.clone(),
        public: seat.public.clone(),
        disk_id: disk_id.unwrap_or(machine_id.clone()),
        machine_id,
    })
}

fn balancer(place: &Place<'_>, network: &Network, graph: &mut Graph) -> Option<Balancer> {
    let port = Some(API_PORT.into());
    if place.config.load_balancer? == LoadBalancerType::Public {
        let public_ip = place.add("api", PublicIp {}, graph);
        let address = public_ip.output("address");
        let frontend = Frontend { public_ip: Some(public_ip), ..Frontend::default() };
        return Some(Balancer {
            reference: place.add("api", LoadBalancer { frontend, port }, graph),
            address,
        });
    }
    // A balancer cannot change sides, so this one has a name of its own.
    let subnet = &place.config.groups_with(Role::ControlPlane).next()?.subnet;
    let fixed = fixed_addresses(place, subnet).next();
    let frontend = Frontend {
        public_ip: None,
        subnet: Some(network.subnet(place, subnet)),
        address: fixed.into(),
    };
    let reference = place.add("internal-api", LoadBalancer { frontend, port }, graph);
    Some(Balancer { address: address_or(fixed, reference.output("address")), reference })
}

fn seats<'a>(
    place: &Place<'a>,
    network: &Network,
    firewall: &Firewall,
    balancer: Option<&Balancer>,
    graph: &mut Graph,
) -> Vec<Seat<'a>> {
    let snapshot = place.context.snapshot;
    let address_of = |found: &cloudup_engine::Found<Tagged<NetworkInterface>>| {
        found.spec.part.address.get().copied()
    };
    let mut taken: BTreeSet<Ipv4Addr> = snapshot.all().filter_map(address_of).collect();
    let mut seats = Vec::new();
    for group in place.config.groups_in(Cloud::Azure).filter(|group| group.role != Role::Node) {
        for slot in slots(place, group) {
            // The first address is kept for an internal balancer.
            let mut free = fixed_addresses(place, &group.subnet).skip(1).peekable();
            let is_fixed = group.role == Role::ControlPlane && free.peek().is_some();
            let found = snapshot.get(&place.name(&slot.name)).and_then(address_of);
            let fixed =
                is_fixed.then(|| found.or_else(|| free.find(|it| taken.insert(*it)))).flatten();

            let public_ip =
                group.public_ip.then(|| place.add_for(group, &slot.name, PublicIp {}, graph));
            let public = public_ip.as_ref().map(|it| it.output("address"));
            let mut network = firewall.attachment(group, network.subnet(place, &group.subnet));
            let balancer = balancer.filter(|_| group.role != Role::Bastion);
            network.balancers.extend(balancer.map(|balancer| balancer.reference.clone()));
            let task = NetworkInterface { network, address: fixed.into(), public_ip };
            let interface = place.add_for(group, &slot.name, task, graph);
            let internal = address_or(fixed, interface.output("address"));
            seats.push(Seat { group, slot, interface, internal, public });
        }
    }
    seats
}

fn slots(place: &Place<'_>, group: &Group) -> Vec<Slot> {
    let context = place.context;
    if group.role == Role::Bastion {
        return pools::slots(
            context,
            group,
            &provider::machines(context.snapshot),
            MACHINE_NAME_LIMIT,
        );
    }
    let slot = |(number, zone)| Slot {
        name: context.names.machine(&group.name, number, MACHINE_NAME_LIMIT),
        zone,
    };
    (0..group.min_size).zip(pools::zones_of(group).iter().cloned().cycle()).map(slot).collect()
}

fn etcd_disk(place: &Place<'_>, seat: &Seat<'_>, graph: &mut Graph) -> Option<LastingDisk> {
    let (group, volume) = (seat.group, seat.group.etcd_volume.as_ref()?);
    let lun = (0..).find(|lun| group.azure.data_disks.iter().all(|disk| disk.lun != Some(*lun)))?;
    let disk = Disk {
        size_gb: volume.size_gb,
        r#type: volume.kind.clone(),
        // A zone-redundant disk is in every zone.
        zone: zone_number(&seat.slot.zone).filter(|_| !volume.kind.ends_with("_ZRS")),
        iops: Auto::from(volume.iops),
        throughput: Auto::from(volume.throughput),
    };
    Some(LastingDisk { disk: place.add_for(group, &seat.slot.name, disk, graph), lun })
}

/// An address that is known beforehand spares its users the wait.
fn address_or(fixed: Option<Ipv4Addr>, assigned: Text) -> Text {
    fixed.map_or(assigned, |address| address.to_string().into())
}
