//! Nodes and bastions: managed groups with their templates, or single instances.

use std::collections::HashMap;

use anyhow::Result;
use cloudup_api::{Cloud, GceMode, Group, Role};
use cloudup_engine::{Found, Graph, Key, Kind, Labels, Ref, Snapshot};
use cloudup_tasks::gce::{Instance, Members, Mig, Name, PoolMember, Template, machine::Unshown};
use itertools::Itertools;

use super::{
    Ground, machine,
    names::{self, LIMIT, located},
    provider, reach,
};
use crate::{
    bootstrap::{Access, Scalable, Site},
    pools::{Machine, ZoneSizes, autoscaler, guards::is_server, locations, slots, wanted_sizes},
};

type ByGroup<'a, T> = HashMap<Option<&'a str>, Vec<&'a Found<T>>>;

pub fn build(ground: &Ground<'_>, access: &mut Access, graph: &mut Graph) -> Result<()> {
    let context = ground.context;
    let (templates, migs) = (by_group(context.snapshot), by_group(context.snapshot));
    let instances = provider::standalone_machines(context.snapshot, &context.config.project);
    for group in context.config.groups_in(Cloud::Gce).filter(|group| !is_server(group.role)) {
        if group.gce.mode == GceMode::Standalone {
            standalone(ground, group, &instances, access, graph)?;
        } else {
            let migs = of_group(&migs, group);
            let template = template(ground, group, of_group(&templates, group), migs, graph)?;
            managed(ground, group, &template, migs, access, graph);
        }
    }
    Ok(())
}

fn by_group<T: Kind>(snapshot: &Snapshot) -> ByGroup<'_, T> {
    snapshot.ours::<T>().into_group_map_by(|found| found.group.as_deref())
}

fn of_group<'a, T: Kind>(all: &'a ByGroup<'a, T>, group: &'a Group) -> &'a [&'a Found<T>] {
    all.get(&Some(group.name.as_str())).map_or(&[], Vec::as_slice)
}

fn standalone(
    ground: &Ground<'_>,
    group: &Group,
    existing: &[Machine],
    access: &mut Access,
    graph: &mut Graph,
) -> Result<()> {
    for slot in slots(ground.context, group, existing, LIMIT) {
        let site = Site { machine: Some(slot.name.clone()), ..ground.site.clone() };
        let instance = Instance::new(&group.name, machine::describe(ground, group, &site, graph)?);
        let instance = add_instance(group, &located(&slot.zone, &slot.name), instance, graph);
        if group.role == Role::Bastion && group.public_ip {
            access.bastion.get_or_insert_with(|| instance.output("public"));
        }
    }
    Ok(())
}

pub fn add_instance(
    group: &Group,
    name: &str,
    instance: Instance,
    graph: &mut Graph,
) -> Ref<Instance> {
    let deletion_protection = group.gce.deletion_protection;
    let instance = graph.add_to(&group.name, name, Instance { deletion_protection, ..instance });
    for pool in reach::target_pools(group) {
        let member = PoolMember { pool, instance: instance.clone() };
        graph.add_to(&group.name, &member.name(), member);
    }
    instance
}

fn template(
    ground: &Ground<'_>,
    group: &Group,
    existing: &[&Found<Template>],
    migs: &[&Found<Mig>],
    graph: &mut Graph,
) -> Result<Ref<Template>> {
    let context = ground.context;
    let template =
        Template::new(&group.name, machine::describe(ground, group, &ground.site, graph)?);
    let stem = context.names.resource(&group.name, LIMIT - Template::SUFFIX_LENGTH);
    let name = template.name(&stem, existing, context.snapshot);
    let template = graph.add_to(&group.name, &name, template);
    if let Some(old) = migs.iter().map(|mig| &mig.spec.template).find(|old| **old != template) {
        graph.succeeds(&template, old.name());
    }
    // An old template stays for as long as a machine that was made from it.
    let members = context.snapshot.fact::<Members>();
    let running = migs.iter().filter_map(|mig| Some(members?.of(&mig.spec))).flatten();
    for old in running.filter_map(|vm| vm.template.as_deref()).dedup().filter(|it| *it != name) {
        graph.keep(&Key::new(Template::KIND, old));
    }
    Ok(template)
}

fn managed(
    ground: &Ground<'_>,
    group: &Group,
    template: &Ref<Template>,
    existing: &[&Found<Mig>],
    access: &mut Access,
    graph: &mut Graph,
) {
    let context = ground.context;
    let is_regional = group.gce.mode == GceMode::Regional;
    let locations = locations(group);
    let size = |mig: &&Found<Mig>| Some((Name::parse(&mig.name).location?.into(), mig.spec.size));
    let live: ZoneSizes = existing.iter().filter_map(size).collect();
    let sizes = wanted_sizes(context, group, locations, live.clone());
    let (mut growing, mut shrinking) = (Vec::new(), Vec::new());
    let bounds = autoscaler::bounds(group, locations).into_values();
    let short = context.names.resource(&format!("group-{}", group.name), LIMIT);
    for ((location, size), (min, max)) in sizes.into_iter().zip(bounds) {
        let mig = Mig {
            template: template.clone(),
            size,
            base_instance_name: names::base_instance_name(&context.names, &group.name, &location),
            zones: group.zones.iter().filter(|_| is_regional).cloned().collect(),
            distribution_shape: group.gce.distribution_shape.map(|shape| shape.to_string()),
            target_pools: reach::target_pools(group).collect(),
            update_policy: Mig::OPPORTUNISTIC.into(),
            machine_labels: graph.get(template).map(|it| Labels(it.machine.labels.clone())),
            group: Unshown(group.name.clone()),
        };
        let mig = graph.add_to(&group.name, &located(&location, &short), mig);
        let was = live.get(&location).copied().unwrap_or(0);
        growing.extend((size > was).then(|| mig.key().clone()));
        shrinking.extend((size < was).then(|| mig.clone()));
        // cluster-autoscaler cannot resize a regional group.
        if !is_regional {
            let path = Name::parse(mig.name()).path(&context.config.project, "instanceGroups");
            let name = format!("https://www.googleapis.com/compute/v1/{path}");
            access.scalable.push(Scalable { group: group.name.clone(), name, min, max });
        }
    }
    // A zone gives up machines only once the others have been granted theirs.
    for (mig, first) in shrinking.iter().cartesian_product(&growing) {
        graph.after(mig, first);
    }
}
