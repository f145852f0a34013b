//! Puts each machine together from the lists that mention it.

use std::collections::HashMap;

use anyhow::Result;
use cloudup_clouds::linode::wire;
use cloudup_engine::{Auto, Found, Key, Kind, Ref, WriteOnly};

use super::{Instance, LiveInstance, NEWER_INTERFACES};
use crate::linode::{
    Account, NodeBalancer, Volume, balancer,
    firewall::protection,
    mark::{group_of, own_value},
    subnet,
};

pub(super) async fn all(account: &Account) -> Result<Vec<Found<Instance>>> {
    let (instances, vpcs, addresses, firewalls, volumes, balancers) = futures::try_join!(
        account.instances(),
        account.vpcs(),
        account.addresses(),
        account.firewalls(),
        account.volumes(),
        balancer::read_all(account),
    )?;
    let mut subnets = HashMap::new();
    for (vpc, subnet) in subnet::each(vpcs) {
        let reference = Ref::named(&subnet::identify(account, vpc, subnet).0);
        subnets.extend(subnet.linodes.iter().map(|machine| (machine.id, reference.clone())));
    }
    let addresses: HashMap<_, _> =
        addresses.iter().filter_map(|one| one.linode_id.zip(one.address)).collect();
    let guards = guards(firewalls);
    let mut attached: HashMap<Option<u64>, Vec<Key>> = HashMap::new();
    for volume in volumes {
        attached.entry(volume.linode_id).or_default().push(Key::new(Volume::KIND, &volume.label));
    }
    // While a machine runs, Kubernetes would make its balancers again.
    let kubernetes = balancers.iter().filter(|balancer| balancer.evidence.is_some());
    let kubernetes: Vec<Key> =
        kubernetes.map(|it| Key::new(NodeBalancer::KIND, &it.name)).collect();

    let read = |instance: &wire::Instance| {
        let mut spec = describe(account, instance);
        spec.subnet = subnets.get(&instance.id).cloned();
        spec.address = addresses.get(&instance.id).copied().into();
        let is_newer = spec.interface_generation == NEWER_INTERFACES;
        let devices = 1 + usize::from(is_newer && spec.public_interface);
        let guard = guards.get(&instance.id).filter(|(_, guarded)| *guarded >= devices);
        spec.firewall = guard.map(|(label, _)| Ref::named(label));
        let mut uses = protection(spec.firewall.as_ref());
        uses.extend(attached.get(&Some(instance.id)).into_iter().flatten().cloned());
        if account.owns(&instance.tags) {
            uses.extend(kubernetes.iter().cloned());
        }
        let found =
            Found::new(&instance.label, spec, live(instance), account.mark.owner(&instance.tags));
        Found { uses, group: group_of(&instance.tags), ..found }
    };
    Ok(instances.iter().map(read).collect())
}

/// For each machine, its firewall and how many of its devices that protects.
fn guards(firewalls: &[wire::Firewall]) -> HashMap<u64, (&str, usize)> {
    let mut guards = HashMap::new();
    for firewall in firewalls {
        for entity in &firewall.entities {
            let machine = entity.parent_entity.map(|parent| parent.id);
            if let Some(machine) = machine.or((entity.r#type == "linode").then_some(entity.id)) {
                guards.entry(machine).or_insert((firewall.label.as_str(), 0)).1 += 1;
            }
        }
    }
    guards
}

fn describe(account: &Account, instance: &wire::Instance) -> Instance {
    let placement =
        instance.placement_group.as_ref().and_then(|it| account.mark.name_in(&it.label));
    let generation = instance.interface_generation.as_deref().unwrap_or("legacy_config");
    Instance {
        group: group_of(&instance.tags).unwrap_or_default(),
        region: instance.region.clone(),
        machine_type: instance.r#type.clone().unwrap_or_default(),
        image: instance.image.clone().unwrap_or_default(),
        interface_generation: generation.to_owned(),
        public_interface: live(instance).public_address.is_some(),
        subnet: None,
        address: Auto::Any,
        firewall: None,
        placement_group: placement.map(Ref::named),
        disk_encryption: Auto::Is(instance.disk_encryption.as_deref() == Some("enabled")),
        backups: instance.backups.enabled,
        ssh_keys: Vec::new(),
        user_data: WriteOnly::stored(""),
        roll_hash: own_value(&instance.tags, "roll"),
        labels: account.mark.labels(&instance.tags),
    }
}

pub(super) fn live(instance: &wire::Instance) -> LiveInstance {
    // With the older interfaces a machine owns a public address even if nothing carries it.
    let is_private = own_value(&instance.tags, "network").is_some();
    let public = instance.ipv4.iter().find(|address| !address.is_private() && !is_private);
    LiveInstance {
        id: instance.id,
        status: instance.status.clone(),
        public_address: public.copied(),
        tags: instance.tags.clone(),
    }
}
