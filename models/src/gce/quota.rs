//! Warns when a plan would pass a quota. A managed group is accepted all the same, and its machines
//! then never appear.

use std::collections::BTreeMap;

use cloudup_engine::{Graph, Kind};
use cloudup_tasks::gce::{
    Address, Catalog, Disk, Firewall, HealthCheck, Instance, Mig, Name, Network, Quota, Router,
    Subnet, Template,
    machine::{LOCAL_SSD_GB, Machine},
};

use crate::Context;

/// How much more of each metric the plan needs, by region. The project's own quotas have no region.
struct Demand<'a> {
    catalog: &'a Catalog,
    more: BTreeMap<(Option<&'a str>, String), i64>,
}

pub fn warn(context: &Context<'_>, graph: &mut Graph) {
    let Some(catalog) = context.snapshot.fact::<Catalog>() else { return };
    let mut demand = Demand { catalog, more: BTreeMap::new() };
    demand.add_machines(context, graph);
    demand.add_the_rest(context, graph);
    let warnings: Vec<String> = demand.warnings(&context.config.project).collect();
    warnings.into_iter().for_each(|warning| graph.warn(warning));
}

fn region_of(name: &str) -> Option<&str> {
    let name = Name::parse(name);
    let location = name.location?;
    Some(if name.is_regional() { location } else { location.rsplit_once('-')?.0 })
}

fn created<'a, T: Kind>(context: &Context<'_>, graph: &'a Graph) -> Vec<(&'a str, &'a T)> {
    let is_here = |name: &str| Name::parse(name).project.is_none();
    let is_new = |name: &str| context.snapshot.get::<T>(name).is_none();
    graph.tasks::<T>().filter(|(name, _)| is_here(name) && is_new(name)).collect()
}

impl<'a> Demand<'a> {
    fn add(&mut self, region: Option<&'a str>, metric: &str, amount: i64) {
        let total = self.more.entry((region, metric.to_owned())).or_default();
        *total = total.saturating_add(amount);
    }

    fn quota(&self, region: Option<&str>, metric: &str) -> Option<Quota> {
        let quotas = match region {
            Some(region) => &self.catalog.regions.get(region)?.quotas,
            None => &self.catalog.project_quotas,
        };
        quotas.get(metric).copied()
    }

    fn add_machines(&mut self, context: &Context<'_>, graph: &'a Graph) {
        for (name, mig) in graph.tasks::<Mig>() {
            if let Some(template) = graph.get(&mig.template) {
                self.add_machine(region_of(name), &template.machine, mig.size.into());
            }
            let old = context.snapshot.get::<Mig>(name).map(|found| &found.spec);
            let template =
                old.and_then(|old| context.snapshot.get::<Template>(old.template.name()));
            if let Some((old, template)) = old.zip(template) {
                self.add_machine(region_of(name), &template.spec.machine, -i64::from(old.size));
            }
        }
        for (name, instance) in created::<Instance>(context, graph) {
            self.add_machine(region_of(name), &instance.machine, 1);
        }
    }

    fn add_machine(&mut self, region: Option<&'a str>, machine: &Machine, count: i64) {
        let times = |each: u32| count.saturating_mul(each.into());
        // Spot machines draw on quotas of their own, where the project has been given any.
        let spot = |this: &Self, metric: &str| {
            let has_own = this.quota(region, metric).is_some_and(|quota| quota.limit > 0.0);
            (machine.options.scheduling.preemptible && has_own).then(|| metric.to_owned())
        };
        let cpus = match machine.machine_type.split('-').next().unwrap_or_default() {
            "e2" | "n1" | "f1" | "g1" | "custom" => "CPUS".to_owned(),
            series => format!("{}_CPUS", series.to_uppercase()),
        };
        let vcpus = times(self.catalog.vcpus(&machine.machine_type));
        self.add(region, &spot(self, "PREEMPTIBLE_CPUS").unwrap_or(cpus), vcpus);
        self.add(None, "CPUS_ALL_REGIONS", vcpus);
        self.add(region, "INSTANCES", count);
        for gpu in self.catalog.gpus(machine) {
            let model = gpu.accelerator_type.replace("tesla-", "").replace('-', "_");
            let metric = format!("{}_GPUS", model.to_uppercase());
            let metric = spot(self, &format!("PREEMPTIBLE_{metric}")).unwrap_or(metric);
            self.add(region, &metric, times(gpu.accelerator_count));
            self.add(None, "GPUS_ALL_REGIONS", times(gpu.accelerator_count));
        }
        for disk in machine.persistent_disks() {
            self.add(region, disk_metric(&disk.disk_type), times(disk.size_gb));
        }
        for _ in &machine.local_ssds {
            self.add(region, "LOCAL_SSD_TOTAL_GB", times(LOCAL_SSD_GB));
        }
        for _ in machine.interfaces.iter().filter(|interface| interface.public_ip) {
            self.add(region, "IN_USE_ADDRESSES", count);
        }
    }

    fn add_the_rest(&mut self, context: &Context<'_>, graph: &'a Graph) {
        for (name, disk) in created::<Disk>(context, graph) {
            self.add(region_of(name), disk_metric(&disk.disk_type), disk.size_gb.into());
        }
        for (name, address) in created::<Address>(context, graph) {
            let is_internal = address.subnet.is_some();
            let metric = if is_internal { "INTERNAL_ADDRESSES" } else { "STATIC_ADDRESSES" };
            self.add(region_of(name), metric, 1);
        }
        for (name, _) in created::<Mig>(context, graph) {
            let is_regional = Name::parse(name).is_regional();
            let prefix = if is_regional { "REGIONAL_" } else { "" };
            self.add(region_of(name), &format!("{prefix}INSTANCE_GROUP_MANAGERS"), 1);
            self.add(region_of(name), "INSTANCE_GROUPS", 1);
        }
        let counts = [
            ("NETWORKS", created::<Network>(context, graph).len()),
            ("SUBNETWORKS", created::<Subnet>(context, graph).len()),
            ("FIREWALLS", created::<Firewall>(context, graph).len()),
            ("ROUTERS", created::<Router>(context, graph).len()),
            ("HEALTH_CHECKS", created::<HealthCheck>(context, graph).len()),
            ("INSTANCE_TEMPLATES", created::<Template>(context, graph).len()),
        ];
        for (metric, count) in counts {
            self.add(None, metric, count.try_into().unwrap_or(i64::MAX));
        }
    }

    fn warnings(&self, project: &str) -> impl Iterator<Item = String> {
        self.more.iter().filter_map(move |((region, metric), more)| {
            let Quota { limit, usage } = self.quota(*region, metric)?;
            // A negative limit means none.
            (*more > 0 && limit >= 0.0 && usage + *more as f64 > limit).then(|| {
                format!(
                    "this needs {more} more of the quota {metric} in {}, where {usage} of {limit} \
                     are in use; ask Google to raise it first",
                    region.unwrap_or(project)
                )
            })
        })
    }
}

fn disk_metric(disk_type: &str) -> &'static str {
    match disk_type {
        "pd-standard" => "DISKS_TOTAL_GB",
        "pd-ssd" | "pd-balanced" => "SSD_TOTAL_GB",
        "hyperdisk-balanced" => "HDB_TOTAL_GB",
        _ => "",
    }
}
